//! What `.tfquery.hcl` files declare, beyond the providers, variables and locals that join the root module's own.

use std::sync::Arc;

use super::reference::{Reference, Subject};
use super::syntax::{Attribute, Body, Expr};
use super::{Module, ProviderBinding, ProviderKey, Repetition};
use crate::Str;
use crate::address::{Mode, ResourceName};
use crate::diagnostic::Span;
use crate::value::Step;

/// The root name of references to `list` blocks. They are parsed as if it were a resource's type.
const LIST: &str = "list";

#[derive(Clone, Debug)]
pub enum QueryStep {
    List(Box<List>),
    /// One that is made from the results of a list.
    Local(Attribute),
}

#[derive(Clone, Debug)]
pub struct List {
    /// The type that it lists, and its own name.
    pub name: ResourceName,
    /// Its `config` block.
    pub body: Body,
    pub repetition: Repetition,
    /// The local name and alias.
    pub provider_name: (Str, Option<Str>),
    pub provider_key: Option<Arc<Expr>>,
    pub include_resource: Option<Arc<Expr>>,
    pub limit: Option<Arc<Expr>>,
    pub span: Span,
}

impl QueryStep {
    /// As a reference spells it.
    pub fn address(&self) -> String {
        match self {
            Self::List(list) => list.address(),
            Self::Local(local) => format!("local.{}", local.name),
        }
    }

    pub fn span(&self) -> &Span {
        match self {
            Self::List(list) => &list.span,
            Self::Local(local) => &local.name_span,
        }
    }

    pub fn references(&self) -> Vec<Reference> {
        match self {
            Self::List(list) => {
                let exprs = list.repetition.expr().into_iter().chain(list.arguments());
                exprs.flat_map(Expr::references).chain(list.body.references()).collect()
            }
            Self::Local(local) => local.value.references(),
        }
    }
}

impl List {
    pub fn address(&self) -> String {
        format!("{LIST}.{}", self.name)
    }

    /// Those outside `config` that each instance evaluates.
    pub fn arguments(&self) -> impl Iterator<Item = &Expr> {
        [&self.provider_key, &self.include_resource, &self.limit].into_iter().filter_map(Option::as_deref)
    }

    pub fn provider(&self, root: &Module) -> ProviderBinding {
        let config = root.provider_bindings[&self.provider_name].config.clone();
        ProviderBinding { config, key: self.provider_key.clone().map(ProviderKey::Resource) }
    }
}

impl Subject {
    /// `TYPE`, if this is `list.TYPE`.
    pub fn listed_type(&self) -> Option<&Str> {
        match self {
            Self::Resource(ResourceName { mode: Mode::Managed, type_name, name }) if &**type_name == LIST => Some(name),
            _ => None,
        }
    }
}

/// The address of the step that a reference in a query file would name.
pub(super) fn step_named(reference: &Reference) -> Option<String> {
    if let Subject::Local(name) = &reference.subject {
        return Some(format!("local.{name}"));
    }
    let type_name = reference.subject.listed_type()?;
    Some(match reference.rest.0.first() {
        Some(Step::Attribute(name)) => format!("{LIST}.{type_name}.{name}"),
        _ => format!("{LIST}.{type_name}"),
    })
}
