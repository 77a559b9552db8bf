//! What an expression refers to, found without evaluating it.

use super::syntax::{Access, Body, Expr, ExprKind, with_stack};
use super::walk::Walk;
use crate::Str;
use crate::address::{InstanceKey, Mode, ResourceName};
use crate::diagnostic::{Diagnostic, Span, did_you_mean};
use crate::value::{Path, Step};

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
    /// The attributes that follow `rest`, behind a splat or a computed key.
    pub later_attributes: Vec<Str>,
    /// It stands in the content of a `dynamic` block, which may never be produced.
    pub is_in_content: bool,
    pub span: Span,
}

impl Subject {
    /// The subject that a traversal starts with, and how many steps name it. For a module that is one: the call's name.
    pub fn parse(root: &Str, steps: &[Access], span: &Span) -> Result<(Self, usize), Diagnostic> {
        let invalid = |detail: String| Diagnostic::error("Invalid reference", detail).at(span);
        let name = |position: usize, form: &str| match steps.get(position) {
            Some(Access::Attribute(name, _)) => Ok(name.clone()),
            _ => Err(invalid(format!("{root} cannot be used this way. Write {root}.{form}."))),
        };
        let resource = |mode| {
            let (type_name, name) = (name(0, "TYPE.NAME")?, name(1, "TYPE.NAME")?);
            Ok((Self::Resource(ResourceName { mode, type_name, name }), 2))
        };
        let one_of = |choices: &[(&str, Self)]| {
            let given = name(0, choices[0].0)?;
            let found = choices.iter().find(|(name, _)| **name == *given);
            found.map(|(_, subject)| (subject.clone(), 1)).ok_or_else(|| {
                let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
                let hint = did_you_mean(&given, &names);
                invalid(format!("{root} has no attribute {given:?}, only {}.{hint}", names.join(", ")))
            })
        };
        match &**root {
            "var" => Ok((Self::Variable(name(0, "NAME")?), 1)),
            "local" => Ok((Self::Local(name(0, "NAME")?), 1)),
            "module" => Ok((Self::module(name(0, "NAME")?, &steps[1..]), 1)),
            "self" => Ok((Self::SelfObject, 0)),
            "data" => resource(Mode::Data),
            "ephemeral" => resource(Mode::Ephemeral),
            "resource" => resource(Mode::Managed),
            "count" => one_of(&[("index", Self::CountIndex)]),
            "each" => one_of(&[("key", Self::EachKey), ("value", Self::EachValue)]),
            "path" => one_of(&[("module", Self::PathModule), ("root", Self::PathRoot), ("cwd", Self::PathCwd)]),
            "terraform" | "tofu" if &*name(0, "workspace")? == "env" => {
                Err(invalid(format!("{root}.env has been removed from the language. Use {root}.workspace.")))
            }
            "terraform" | "tofu" => one_of(&[("workspace", Self::Workspace), ("applying", Self::Applying)]),
            "template" | "lazy" | "arg" => Err(invalid(format!(
                "The name {root} is reserved. For a resource of that type, write resource.{root}.NAME."
            ))),
            _ => match steps.first() {
                Some(Access::Attribute(name, _)) => {
                    let name = ResourceName { mode: Mode::Managed, type_name: root.clone(), name: name.clone() };
                    Ok((Self::Resource(name), 1))
                }
                _ => Err(invalid(format!(
                    "{root} alone refers to nothing. Write var.{root} for a variable, local.{root} for a local value, \
                     {root}.NAME for a resource, or \"{root}\" for text."
                ))),
            },
        }
    }

    fn module(call: Str, steps: &[Access]) -> Self {
        let key = match steps.first() {
            Some(Access::Index(key)) => key.as_instance_key().unwrap_or_default(),
            _ => InstanceKey::None,
        };
        let output = match steps.get(usize::from(key != InstanceKey::None)) {
            Some(Access::Attribute(output, _)) => Some(output.clone()),
            _ => None,
        };
        Self::Module { call, key, output }
    }

    /// What calling a function of this name refers to, if it is a provider's.
    pub(super) fn of_function(name: &str) -> Option<Self> {
        let (provider, _function) = name.strip_prefix("provider::")?.rsplit_once("::")?;
        Some(match provider.split_once("::") {
            Some((provider, alias)) => Self::ProviderFunction { provider: provider.into(), alias: Some(alias.into()) },
            None => Self::ProviderFunction { provider: provider.into(), alias: None },
        })
    }
}

impl Reference {
    pub(super) fn parse(root: &Str, steps: &[Access], span: &Span) -> Result<Self, Diagnostic> {
        let (subject, taken) = Subject::parse(root, steps, span)?;
        let rest = Path(steps[taken..].iter().map_while(Access::as_step).collect());
        let mut later_attributes = Vec::new();
        add_attributes(&steps[taken + rest.0.len()..], &mut later_attributes);
        Ok(Self { subject, rest, later_attributes, is_in_content: false, span: span.clone() })
    }

    /// The attributes that it takes one after the other, whatever keys stand between them.
    pub fn attributes(&self) -> impl Iterator<Item = &Str> {
        let literal = self.rest.0.iter().filter_map(|step| match step {
            Step::Attribute(name) => Some(name),
            Step::Key(_) | Step::Index(_) => None,
        });
        literal.chain(&self.later_attributes)
    }
}

fn add_attributes(steps: &[Access], names: &mut Vec<Str>) {
    for step in steps {
        match step {
            Access::Attribute(name, _) => names.push(name.clone()),
            Access::Index(_) => {}
            Access::Splat(inner, _) => with_stack(|| add_attributes(inner, names)),
        }
    }
}

impl Access {
    /// This step, if it is known without evaluating anything.
    pub(super) fn as_step(&self) -> Option<Step> {
        match self {
            Self::Attribute(name, _) => Some(Step::Attribute(name.clone())),
            Self::Index(key) => match key.as_instance_key()? {
                InstanceKey::Int(index) => Some(Step::Index(index)),
                InstanceKey::Str(key) => Some(Step::Key(key)),
                InstanceKey::None => None,
            },
            Self::Splat(..) => None,
        }
    }
}

impl Expr {
    /// In source order. Symbols of `for` are left out, and so are malformed references, which loading reports.
    pub fn references(&self) -> Vec<Reference> {
        let mut walk = Walk::default();
        walk.expr(self);
        walk.references
    }

    /// The names that it uses without binding them, in source order.
    pub fn free_names(&self) -> Vec<(Str, Span)> {
        let mut walk = Walk::default();
        walk.expr(self);
        walk.roots
    }

    /// Whether this is a name followed by literal steps, such as `var.a`, which is ambiguous as an object key.
    pub fn is_bare_reference(&self) -> bool {
        let ExprKind::Traverse(base, steps) = &self.kind else { return false };
        matches!(base.kind, ExprKind::Name(_)) && steps.iter().all(|step| step.as_step().is_some())
    }

    /// The key that this is, if it is a literal string or whole number.
    pub(super) fn as_instance_key(&self) -> Option<InstanceKey> {
        let ExprKind::Literal(key) = &self.kind else { return None };
        match key.as_str() {
            Some(text) => Some(InstanceKey::Str(text.clone())),
            None => key.as_number()?.to_i64()?.try_into().ok().map(InstanceKey::Int),
        }
    }
}

impl Body {
    /// Those of all attributes and nested blocks. Iterators of `dynamic` blocks are left out.
    pub fn references(&self) -> Vec<Reference> {
        let mut walk = Walk::default();
        walk.body(self);
        walk.references
    }
}
