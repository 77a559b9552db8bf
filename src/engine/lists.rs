//! Evaluates `list` blocks, whose expressions see the root module and the results of other lists.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::error::{Error, Result};
use super::providers::describe_all;
use super::scope::{EvalScope, RepetitionData};
use super::walk::Walk;
use crate::Str;
use crate::address::ProviderSource;
use crate::config::syntax::{Attribute, Expr};
use crate::config::{List, QueryStep, Subject};
use crate::diagnostic::{Diagnostic, Diagnostics, Span, did_you_mean};
use crate::eval::{self, CheckedBody, Environment, Expansion, ProviderFunction, Scope};
use crate::provider::{ListRequest, Provider};
use crate::value::{Type, Value};

/// The results of one instance, unless it sets `limit`. It is Terraform's number.
const DEFAULT_LIMIT: u64 = 100;

/// What the steps of a query have given so far.
pub struct QueryValues<'w, 'e> {
    walk: &'w Walk<'e>,
    /// By type, then name.
    lists: BTreeMap<Str, BTreeMap<Str, Value>>,
    locals: BTreeMap<Str, Value>,
}

impl<'w, 'e> QueryValues<'w, 'e> {
    pub fn new(walk: &'w Walk<'e>) -> Self {
        Self { walk, lists: BTreeMap::new(), locals: BTreeMap::new() }
    }

    pub fn set_list(&mut self, list: &List, value: Value) {
        self.lists.entry(list.name.type_name.clone()).or_default().insert(list.name.name.clone(), value);
    }

    /// A failure is reported, and leaves the local unknown.
    pub fn add_local(&mut self, local: &Attribute) {
        let value = self.walk.reporter.keep(eval::evaluate(&local.value, &self.scope(RepetitionData::unknown())));
        self.locals.insert(local.name.clone(), value.unwrap_or_else(|_| Value::unknown(Type::Dynamic)));
    }

    pub fn expand(&self, list: &List) -> Result<Expansion> {
        Ok(Expansion::of(&list.repetition, &self.scope(RepetitionData::unknown()))?)
    }

    /// The configuration keeps its marks, and may have unknown parts only while validating.
    pub fn request(&self, list: &List, body: &CheckedBody, repetition: RepetitionData) -> Result<ListRequest> {
        let scope = self.scope(repetition);
        let config = body.evaluate(&scope)?;
        self.walk.run.secrets.learn(&config);
        if !config.is_wholly_known() && !scope.root.phase().is_validating() {
            return Err(not_known("Its config", &list.span));
        }
        let include_resource = scope.argument(&list.include_resource, &Type::Bool, "true or false", Value::as_bool)?;
        let whole = |value: &Value| u64::try_from(value.as_number()?.to_i64()?).ok();
        let limit = scope.argument(&list.limit, &Type::Number, "a whole number, zero or more", whole)?;
        Ok(ListRequest {
            config,
            include_resource: include_resource == Some(true),
            limit: limit.unwrap_or(DEFAULT_LIMIT),
        })
    }

    fn scope(&self, repetition: RepetitionData) -> QueryScope<'_, 'e> {
        QueryScope { values: self, root: self.walk.names.root_scope().with_repetition(repetition) }
    }
}

pub fn not_known(what: &str, span: &Span) -> Error {
    let detail = format!("{what} depends on values that are not known until an apply, and a query applies nothing.");
    Diagnostic::error("Invalid list block", detail).at(span).into()
}

struct QueryScope<'s, 'e> {
    values: &'s QueryValues<'s, 'e>,
    root: EvalScope<'s, 'e>,
}

impl QueryScope<'_, '_> {
    /// `None` if it is not set, or not known while validating.
    fn argument<T>(
        &self,
        expr: &Option<Arc<Expr>>,
        ty: &Type,
        wanted: &str,
        read: impl Fn(&Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(expr) = expr else { return Ok(None) };
        let invalid = || Diagnostic::error("Invalid list argument", format!("It must be {wanted}.")).at(&expr.span);
        let value = eval::evaluate(expr, self)?.convert(ty).map_err(|_| invalid())?;
        if value.is_null() || (!value.is_known() && self.root.phase().is_validating()) {
            return Ok(None);
        }
        if !value.is_known() {
            return Err(not_known("This", &expr.span));
        }
        Ok(Some(read(&value).ok_or_else(invalid)?))
    }
}

impl Scope for QueryScope<'_, '_> {
    fn environment(&self) -> &Environment {
        self.root.environment()
    }

    fn resolve(&self, subject: &Subject, span: &Span) -> Result<Value, Diagnostics> {
        if let Some(type_name) = subject.listed_type() {
            return Ok(Value::object(self.values.lists.get(type_name).cloned().unwrap_or_default()));
        }
        match subject {
            Subject::Local(name) if self.values.locals.contains_key(name) => Ok(self.values.locals[name].clone()),
            _ => self.root.resolve(subject, span),
        }
    }

    fn provider_function(
        &self,
        provider: &Str,
        alias: Option<&Str>,
        name: &str,
        span: &Span,
    ) -> Result<ProviderFunction, Diagnostics> {
        self.root.provider_function(provider, alias, name, span)
    }
}

/// The `config` of a block, checked against its provider's schema.
pub fn checked_body(walk: &Walk<'_>, list: &List) -> Result<CheckedBody> {
    let (run, type_name) = (walk.run, &list.name.type_name);
    let source = list.provider(run.config().root()).config.source;
    let schemas = &run.prepared.schemas[&source];
    let Some(schema) = schemas.list(type_name) else {
        let (source, version) = run.setup.providers.installed(&source);
        let version = version.map(|version| format!(" v{version}")).unwrap_or_default();
        let hint = did_you_mean(type_name, schemas.list_names());
        let detail = format!("The provider {source}{version} cannot list objects of the type {type_name:?}.{hint}");
        return Err(Diagnostic::error("Invalid list resource", detail).at(&list.span).into());
    };
    Ok(CheckedBody::new(&list.body, &schema.block)?)
}

/// Checks each step with all results unknown. `start` gives an unconfigured provider.
pub async fn validate(walk: &Walk<'_>, mut start: impl AsyncFnMut(&ProviderSource) -> Result<Arc<dyn Provider>>) {
    let root = walk.run.config().root();
    let mut values = QueryValues::new(walk);
    for step in root.query.iter().flatten() {
        let list = match step {
            QueryStep::List(list) => list,
            QueryStep::Local(local) => {
                values.add_local(local);
                continue;
            }
        };
        let checked: Result<()> = async {
            let body = checked_body(walk, list)?;
            values.expand(list)?;
            let mut request = values.request(list, &body, RepetitionData::unknown())?;
            request.config = request.config.unmarked_deep();
            let provider = start(&list.provider(root).config.source).await?;
            let reply = provider.validate_list(&list.name.type_name, &request).await;
            walk.reporter.report(describe_all(&reply.problems, Some(&body), &list.address()));
            Ok(())
        }
        .await;
        walk.reporter.keep(checked).ok();
        values.set_list(list, Value::unknown(Type::Dynamic));
    }
}
