//! The `repository_template` of an `oci_mirror`, which gives each provider its repository.

use crate::address::ProviderSource;
use crate::config::parse_template;
use crate::config::syntax::Expr;
use crate::diagnostic::{Diagnostics, Source};
use crate::eval::{self, Environment};
use crate::value::Value;

/// The parts of a provider's address, in order.
pub const SYMBOLS: [&str; 3] = ["hostname", "namespace", "type"];

#[derive(Clone, Debug)]
pub struct RepositoryTemplate(Expr);

impl RepositoryTemplate {
    /// An error completes a sentence about the template.
    pub fn parse(text: &str) -> Result<Self, String> {
        let template = parse_template(&Source::new("repository_template", text)).map_err(invalid)?;
        match template.free_names().into_iter().find(|(name, _)| !SYMBOLS.contains(&&**name)) {
            Some((name, _)) => Err(format!("uses {name:?}, and may use only {}", SYMBOLS.join(", "))),
            None => Ok(Self(template)),
        }
    }

    pub fn uses(&self, symbol: &str) -> bool {
        self.0.free_names().into_iter().any(|(name, _)| &*name == symbol)
    }

    pub fn address_of(&self, source: &ProviderSource) -> Result<String, String> {
        let parts = [&source.host, &source.namespace, &source.name].map(|part| Value::from(part.clone()));
        let symbols: Vec<_> = SYMBOLS.into_iter().map(Into::into).zip(parts).collect();
        let address = eval::evaluate_with(&self.0, &Environment::default(), &symbols).map_err(invalid)?;
        address.as_str().map(ToString::to_string).ok_or_else(|| "does not give a string".into())
    }
}

fn invalid(errors: Diagnostics) -> String {
    format!("is not valid: {}", errors.first().map_or("", |error| error.detail.trim_end_matches('.')))
}
