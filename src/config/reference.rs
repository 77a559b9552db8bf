//! What an expression refers to, found without evaluating it.

use super::syntax::{Access, Body, Expr};
use crate::Str;
use crate::address::{InstanceKey, ResourceName};
use crate::diagnostic::{Diagnostic, Span};
use crate::value::Path;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Subject {
    Variable(Str),
    Local(Str),
    Resource(ResourceName),
    /// `key` is a literal index after the call. `output` is the attribute after the call or after that index.
    Module {
        call: Str,
        key: InstanceKey,
        output: Option<Str>,
    },
    CountIndex,
    EachKey,
    EachValue,
    SelfObject,
    PathModule,
    PathRoot,
    PathCwd,
    /// `terraform.workspace` or `tofu.workspace`.
    Workspace,
    /// `terraform.applying` or `tofu.applying`.
    Applying,
    /// A call of `provider::NAME::f` or `provider::NAME::ALIAS::f`.
    ProviderFunction {
        provider: Str,
        alias: Option<Str>,
    },
}

#[derive(Clone, Debug)]
pub struct Reference {
    pub subject: Subject,
    /// The literal steps after the subject, an instance key included. For a module, those after the call's name.
    pub rest: Path,
    pub span: Span,
}

impl Subject {
    /// The subject that a traversal starts with, and how many steps name it. For a module that is one: the call's name.
    pub fn parse(root: &Str, steps: &[Access], span: &Span) -> Result<(Self, usize), Diagnostic> {
        todo!()
    }
}

impl Expr {
    /// In source order. Symbols of `for` are left out, and so are malformed references, which loading reports.
    pub fn references(&self) -> Vec<Reference> {
        todo!()
    }
}

impl Body {
    /// Those of all attributes and nested blocks. Iterators of `dynamic` blocks are left out.
    pub fn references(&self) -> Vec<Reference> {
        todo!()
    }
}
