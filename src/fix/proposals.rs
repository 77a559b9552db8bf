//! The edits that would state a missing dependency, the best first.

use std::collections::{HashMap, HashSet};

use crate::Str;
use crate::address::{BlockAddr, ModulePath};
use crate::config::syntax::{Body, Expr, ExprKind};
use crate::config::{Config, Edit, ModuleCall, Reference, Repetition, Resource, Subject};
use crate::plan::{Change, MissingDependency, Plan};
use crate::rules::{Rules, mentioned_in_value};
use crate::value::Value;

/// How many locals and module inputs a name is followed through.
const MOST_STEPS: usize = 8;

/// Why a missing dependency is not written down.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("Both are within {0}, which is downloaded. Mend it at its source.")]
    Downloaded(ModulePath),
    #[error("{0} is a link to a file that is downloaded, or that another module has too.")]
    SharedFile(String),
    #[error("It would make a cycle.")]
    Cycle,
    #[error("It would change the plan for {0}.")]
    ChangesPlan(String),
    #[error("With it, a first apply could not plan {0} in one round.")]
    DefersFirstApply(String),
    #[error("It would cause an error: {0}")]
    Fails(String),
}

pub struct Proposer<'a> {
    config: &'a Config,
    rules: &'a Rules,
    /// The instances that the plan keeps.
    instances: HashMap<BlockAddr, Vec<&'a Change>>,
}

/// An attribute by which others may know an object.
struct Name<'a> {
    /// Such as `name` or `metadata[0].name`.
    attribute: String,
    text: &'a Str,
    /// What the configuration sets it to. `None` if the cloud picks it.
    written: Option<&'a Expr>,
}

impl<'a> Proposer<'a> {
    pub fn new(config: &'a Config, rules: &'a Rules, plan: &'a Plan) -> Self {
        let mut instances: HashMap<BlockAddr, Vec<&Change>> = HashMap::new();
        for change in plan.changes.iter().filter(|change| change.deposed.is_none() && !change.after.is_null()) {
            instances.entry(change.address.resource.block()).or_default().push(change);
        }
        Self { config, rules, instances }
    }

    /// Whether what an earlier run found is still so: the argument that named the other object may have been changed.
    pub fn still_holds(&self, missing: &MissingDependency) -> bool {
        let (Some(argument), Some(dependents), Some(dependencies)) =
            (&missing.argument, self.instances.get(&missing.dependent), self.instances.get(&missing.dependency))
        else {
            return true;
        };
        let names_of =
            |it: &&Change| self.rules.names_of(&it.provider.config.source, it.address.type_name(), &it.after);
        let names: HashSet<_> = dependencies.iter().flat_map(names_of).collect();
        let mut holds = false;
        for value in dependents.iter().filter_map(|change| change.after.get(argument)) {
            holds |= !value.is_wholly_known();
            mentioned_in_value(value, &mut |name| holds |= names.contains(&name));
        }
        holds
    }

    /// Each is in the innermost module that holds both blocks.
    pub fn edits(&self, missing: &MissingDependency) -> Result<Vec<Edit>, Obstacle> {
        let (dependent, dependency) = (&missing.dependent, &missing.dependency);
        let depth = dependent.module.0.iter().zip(&*dependency.module.0).take_while(|(a, b)| a == b).count();
        let shared = ModulePath(dependent.module.0[..depth].into());
        for outer in (1..=depth).map(|depth| ModulePath(shared.0[..depth].into())) {
            if self.call_of(&outer).is_some_and(|(_, call)| !call.is_local()) {
                return Err(Obstacle::Downloaded(outer));
            }
        }

        let module = &self.config.modules[&shared];
        let header = match dependent.module.0.get(depth) {
            Some(call) => &module.calls[call].span,
            None => &module.resources[&dependent.name].span,
        };
        let entry = match dependency.module.0.get(depth) {
            Some(call) => format!("module.{call}"),
            None => dependency.name.to_string(),
        };
        let depends_on = Edit::DependsOn { header: header.clone(), entry };
        Ok(self.reference(missing, depth).into_iter().chain([depends_on]).collect())
    }

    /// A reference in the place of the one literal that spells out the other object's name.
    fn reference(&self, missing: &MissingDependency, depth: usize) -> Option<Edit> {
        // A key in a reference would break once `count` or `for_each` gave other instances.
        let target = self.config.resource(&missing.dependency).filter(|it| is_single(&it.repetition))?;
        let [change] = self.instances.get(&missing.dependency)?[..] else { return None };
        let names = self.names(target, change);
        let mut literals = self.values_given(missing, depth)?;
        literals.retain(|literal| {
            literal.span.text().starts_with('"') && names.iter().any(|name| literal.as_text() == Some(name.text))
        });
        let [literal] = literals[..] else { return None };

        let (written, picked): (Vec<&Name>, Vec<&Name>) =
            names.iter().filter(|name| literal.as_text() == Some(name.text)).partition(|name| name.written.is_some());
        // Under other variables such a name would differ from the literal, and that plan cannot be checked here.
        let is_constant = |expr: &Expr| self.is_constant(&missing.dependency.module, expr, MOST_STEPS);
        if !names.iter().filter_map(|name| name.written).all(is_constant) {
            return None;
        }
        let reference = written.iter().chain(&picked).find_map(|name| {
            self.through_outputs(format!("{}.{}", target.name, name.attribute), &missing.dependency.module, depth)
        })?;
        Some(Edit::Reference { literal: literal.span.clone(), reference })
    }

    /// The parts of the dependent's argument, followed up through module inputs to the module at `depth`.
    fn values_given(&self, missing: &MissingDependency, depth: usize) -> Option<Vec<&'a Expr>> {
        let resource = self.config.resource(&missing.dependent)?;
        let is_label = |name: &str| name == "//" || self.rules.is_label(&resource.provider.config.source, name);
        let mut values = Vec::new();
        let argument = missing.argument.as_ref()?;
        parts_of_body(&resource.body, &|name| name == &**argument, &is_label, &mut values);

        let mut module = missing.dependent.module.clone();
        while module.0.len() > depth {
            let (parent, call) = self.call_of(&module)?;
            for value in std::mem::take(&mut values).into_iter().filter(|value| value.is_bare_reference()) {
                if let [Reference { subject: Subject::Variable(name), .. }] = &value.references()[..]
                    && let Some(given) = call.arguments.get(name)
                {
                    parts_of(&given.value, &is_label, &mut values);
                }
            }
            module = parent;
        }
        Some(values)
    }

    fn names(&self, resource: &'a Resource, change: &'a Change) -> Vec<Name<'a>> {
        let (source, type_name, object) = (&change.provider.config.source, change.address.type_name(), &change.after);
        let texts = self.rules.name_texts(source, type_name, object);
        let is_name = |value: &Value| value.as_str().is_some_and(|text| texts.contains(&&**text));
        let attributes = object.fields().into_iter().flat_map(|fields| fields.iter());
        let by_value = attributes.filter(|(_, value)| is_name(value)).map(|(name, _)| name);
        // A description may happen to equal the name, and is no way to refer to the object.
        let by_value = by_value.filter(|name| ["id", "name"].contains(&&***name) || !resource.body.sets(name));
        let named_by = self.rules.type_entry(source, type_name).into_iter().flat_map(|entry| &entry.named_by);
        let mut names: Vec<Name> =
            named_by.chain(by_value).filter_map(|path| name_at(resource, object, path)).collect();
        names.sort_by_key(|name| name.attribute != "id" && name.written.is_none());
        names
    }

    /// Whether it is the same whatever the root's variables and the workspace are.
    fn is_constant(&self, path: &ModulePath, expr: &Expr, steps_left: usize) -> bool {
        let Some(steps_left) = steps_left.checked_sub(1) else { return false };
        let module = &self.config.modules[path];
        expr.references().iter().all(|reference| match (&reference.subject, self.call_of(path)) {
            (Subject::Local(name), _) => self.is_constant(path, &module.locals[name].value, steps_left),
            (Subject::Variable(name), Some((parent, call))) => {
                call.arguments.get(name).is_none_or(|given| self.is_constant(&parent, &given.value, steps_left))
            }
            _ => false,
        })
    }

    /// What `reference`, in `module`, is called in the module at `depth`, if outputs pass it on as it is.
    fn through_outputs(&self, mut reference: String, module: &ModulePath, depth: usize) -> Option<String> {
        let mut module = module.clone();
        while module.0.len() > depth {
            let (parent, call) = self.call_of(&module).filter(|(_, call)| is_single(&call.repetition))?;
            let mut outputs = self.config.modules[&module].outputs.iter();
            let (name, _) = outputs.find(|(_, it)| it.value.span.text() == reference && it.deprecated.is_none())?;
            reference = format!("module.{}.{name}", call.name);
            module = parent;
        }
        Some(reference)
    }

    fn call_of(&self, module: &ModulePath) -> Option<(ModulePath, &'a ModuleCall)> {
        let (parent, name) = module.parent()?;
        let call = self.config.modules.get(&parent)?.calls.get(name)?;
        Some((parent, call))
    }
}

fn is_single(repetition: &Repetition) -> bool {
    matches!(repetition, Repetition::Single)
}

/// `path` is an argument, such as `name` or `metadata.name`.
fn name_at<'a>(resource: &'a Resource, object: &'a Value, path: &str) -> Option<Name<'a>> {
    let Some((block, inner)) = path.split_once('.') else {
        let written = resource.body.attribute(path).map(|attribute| &*attribute.value);
        return Some(Name { attribute: path.into(), text: object.get(path)?.as_str()?, written });
    };
    let text = object.get(block)?.items()?.first()?.get(inner)?.as_str()?;
    let body = &resource.body.blocks.iter().find(|it| *it.kind == *block)?.body;
    Some(Name { attribute: format!("{block}[0].{inner}"), text, written: Some(&*body.attribute(inner)?.value) })
}

/// The parts of those arguments and nested blocks that are `wanted`.
fn parts_of_body<'a>(
    body: &'a Body,
    wanted: &dyn Fn(&str) -> bool,
    is_label: &dyn Fn(&str) -> bool,
    found: &mut Vec<&'a Expr>,
) {
    for attribute in body.attributes.iter().filter(|attribute| wanted(&attribute.name)) {
        parts_of(&attribute.value, is_label, found);
    }
    for block in body.blocks.iter().filter(|block| wanted(&block.kind) && &*block.kind != "dynamic") {
        parts_of_body(&block.body, &|name| !is_label(name), is_label, found);
    }
}

/// The expressions that become parts of the value as they are: the elements of lists, and the values of objects.
fn parts_of<'a>(expr: &'a Expr, is_label: &dyn Fn(&str) -> bool, found: &mut Vec<&'a Expr>) {
    match &expr.kind {
        ExprKind::Tuple(items) => items.iter().for_each(|item| parts_of(item, is_label, found)),
        ExprKind::Object(items) => {
            for (_, value) in items.iter().filter(|(key, _)| !key.as_text().is_some_and(|key| is_label(key))) {
                parts_of(value, is_label, found);
            }
        }
        _ => found.push(expr),
    }
}
