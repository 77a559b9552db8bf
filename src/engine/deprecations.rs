//! Warns where the configuration reads what a provider, or another configuration, has deprecated.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::Str;
use crate::address::InstanceAddr;
use crate::config::{Config, Reference, Subject};
use crate::diagnostic::{Diagnostic, Diagnostics, Severity, Span};
use crate::provider::Problem;
use crate::schema::{Block, Schema};
use crate::value::{Data, Step, Type, Value};

/// What is deprecated in the schemas of the configuration's resources.
#[derive(Default)]
pub struct Deprecations {
    /// For the references that name something deprecated, whether or not they are ever evaluated.
    pub warnings: Diagnostics,
    /// The schemas, by the name of each attribute or block that they deprecate at the top level.
    owners: BTreeMap<Str, Vec<Arc<Schema>>>,
}

impl Deprecations {
    pub fn add_schema(&mut self, schema: &Arc<Schema>) {
        let attributes = schema.block.attributes.iter().filter(|(_, it)| it.deprecated).map(|(name, _)| name);
        let blocks = schema.block.blocks.iter().filter(|(_, it)| it.block.deprecated).map(|(name, _)| name);
        for name in attributes.chain(blocks) {
            let owners = self.owners.entry(name.clone()).or_default();
            if !owners.iter().any(|owner| Arc::ptr_eq(owner, schema)) {
                owners.push(schema.clone());
            }
        }
    }

    /// Warns if a reference to an object of this schema leads to or through something deprecated.
    pub fn add_reference(&mut self, mut block: &Block, reference: &Reference) {
        for name in reference.attributes() {
            if let Some(warning) = warning(block, name, &reference.span) {
                return self.warnings.push(warning);
            }
            let Some(nested) = block.nested(name) else { return };
            block = &nested.block;
        }
    }

    /// The schema that deprecates `attribute`, if `object` is one of its. An object that has come through locals, loops
    /// or modules does not say where it is from, but only a resource's has just these attributes.
    pub fn owner(&self, object: &Value, attribute: &str) -> Option<&Block> {
        self.owners.get(attribute)?.iter().map(|schema| &schema.block).find(|block| {
            let Type::Object(wanted) = block.ty() else { return false };
            match object.data() {
                Data::Object(fields) => fields.keys().eq(wanted.attributes.keys()),
                Data::Unknown(Type::Object(given), _) => given.attributes.keys().eq(wanted.attributes.keys()),
                _ => false,
            }
        })
    }

    /// The warning for a read that evaluation has met, unless its reference has one already.
    pub fn of_read(&self, owner: &Block, attribute: &str, span: &Span) -> Diagnostics {
        let is_known = self.warnings.iter().filter_map(|known| known.span.as_ref()).any(|known| known.contains(span));
        warning(owner, attribute, span).into_iter().filter(|_| !is_known).collect()
    }
}

fn warning(block: &Block, name: &str, span: &Span) -> Option<Diagnostic> {
    let (is_deprecated, advice) = match block.attributes.get(name) {
        Some(attribute) => (attribute.deprecated, &attribute.deprecation),
        None => block.blocks.get(name).map(|nested| (nested.block.deprecated, &nested.block.deprecation))?,
    };
    let advice = if advice.is_empty() { "Its documentation says what to use instead." } else { advice.trim() };
    let detail = || format!("The provider has deprecated {name:?}. {advice}");
    is_deprecated.then(|| Diagnostic::warning("Deprecated attribute", detail()).at(span))
}

/// `terraform_remote_state` warns of each deprecated output that it finds. This takes those warnings out of `problems`,
/// and gives them back at each reference that may read the output.
pub fn of_remote_outputs(config: &Config, reader: &InstanceAddr, problems: &mut Vec<Problem>) -> Diagnostics {
    let mut warnings = Diagnostics::default();
    let block = reader.resource.block();
    let Some(module) = config.modules.get(&block.module) else { return warnings };
    let subject = Subject::Resource(block.name);
    problems.retain(|problem| {
        let path = problem.path.as_ref().filter(|_| problem.severity == Severity::Warning);
        let Some([Step::Attribute(outputs), Step::Attribute(name)]) = path.map(|path| path.0.as_slice()) else {
            return true;
        };
        for reference in module.provided.iter().filter(|it| it.subject == subject && !module.ignores_deprecations) {
            if reference.attributes().zip([outputs, name]).all(|(read, deprecated)| read == deprecated) {
                warnings.push(Diagnostic::warning(&problem.summary, &problem.detail).at(&reference.span));
            }
        }
        false
    });
    warnings
}
