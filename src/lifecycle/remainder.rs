//! Finds out how far a failed update got, and plans what remains of it.
//!
//! An update is a hidden list of calls, and its reply says little: SDKv2 answers with the planned values, whatever
//! happened. Only a read can tell, and a read leaves what it cannot see, such as a password, as it is told.

use std::collections::BTreeSet;

use super::diff::{Diff, Wanted, same};
use super::{CallError, Client};
use crate::Str;
use crate::plan::Action;
use crate::provider::{Problem, Remote};
use crate::schema::{Block, Nesting};
use crate::value::{Data, Step, Value};

/// An update as it was first sent.
#[derive(Clone)]
pub struct Update {
    pub before: Remote,
    pub planned: Value,
    /// The legacy SDK leaves a value unknown only if it expects the update to change it.
    pub legacy: bool,
}

/// What is left to send of an update.
pub struct Remainder {
    pub prior: Remote,
    pub diff: Diff,
    /// Computed values, such as a version number, that the update was to change and that no remaining change explains.
    /// The step that sets them may have been refused after the step that calls for it was accepted.
    pub overdue: Vec<Str>,
}

impl Remainder {
    pub fn is_empty(&self) -> bool {
        same(&self.prior.value, &self.diff.planned.value)
    }
}

impl Update {
    /// The attributes to which the plan gives a new, known value. The id is left out, since it locates the object.
    pub fn changed(&self) -> Vec<Str> {
        let is_changed = |name: &str, planned: &Value| {
            name != "id" && planned.is_known() && self.before.value.get(name).is_some_and(|old| !same(old, planned))
        };
        attributes(&self.planned).filter(|(name, planned)| is_changed(name, planned)).map(|it| it.0.clone()).collect()
    }

    /// Whether `found` shows that some part of the update was accepted.
    pub fn has_begun(&self, found: &Value) -> bool {
        self.changed().iter().any(|name| !agree(name, &self.before.value, found))
    }

    /// Those of `names` that `object` still has as they were before the update.
    pub fn unmoved(&self, names: &[Str], object: &Value) -> Vec<Str> {
        names.iter().filter(|name| agree(name, &self.before.value, object)).cloned().collect()
    }

    /// The arguments that `diff` would change in `prior`, although this update leaves them alone.
    pub fn exceeded_by(&self, block: &Block, prior: &Value, diff: &Diff) -> Vec<Str> {
        let exceeds = |name: &str, planned: &Value| {
            planned.is_known()
                && !is_providers_own(block, name)
                && !agree(name, prior, &diff.planned.value)
                && agree(name, &self.before.value, &self.planned)
        };
        let planned = attributes(&diff.planned.value);
        planned.filter(|(name, planned)| exceeds(name, planned)).map(|(name, _)| name.clone()).collect()
    }

    /// `object` with the old values of these attributes.
    fn reverted(&self, object: &Remote, names: &[Str]) -> Remote {
        let old = |name: &Str| self.before.value.get(name).filter(|_| names.contains(name));
        let value = map_attributes(&object.value, |name, value| old(name).unwrap_or(value).clone());
        Remote { value, ..object.clone() }
    }
}

/// The object as it really is after `update` failed with `reply`. Its value is null if it cannot be found.
///
/// Whatever a read cannot see has its old value, so that the next plan sends it again.
pub async fn observe(client: &Client<'_>, update: &Update, reply: &Remote) -> Result<Remote, CallError> {
    let changed = update.changed();

    // Most providers find an object by its id, which the reply has right, also after a rename.
    let found = client.refresh(&update.reverted(reply, &changed)).await?;
    if !found.value.is_null() {
        return Ok(found);
    }

    // Others find it by an argument, which the update has changed. The rest can still be tried one by one.
    let mut found = client.refresh(reply).await?;
    if !found.value.is_null() {
        for name in &changed {
            let probed = client.refresh(&update.reverted(&found, std::slice::from_ref(name))).await?;
            if !probed.value.is_null() {
                found = probed;
            }
        }
        return Ok(found);
    }

    // The reply may also have a new id for a rename that was never made.
    client.refresh(&update.before).await
}

/// Plans from what was `found`, within what `update` was approved to do.
pub async fn plan_remainder(
    client: &Client<'_>,
    update: &Update,
    found: &Remote,
    wanted: &Wanted<'_>,
) -> Result<Remainder, CallError> {
    let block = &client.schema.block;
    let value = progress_of_object(block, &update.before.value, &update.planned, &found.value);
    let prior = Remote { value, ..found.clone() };
    let mut diff = plan_within(client, update, &prior, wanted).await?;

    let mut overdue = Vec::new();
    for (name, planned) in attributes(&update.planned).filter(|_| update.legacy) {
        let had_a_value = update.before.value.get(name).is_some_and(is_telling);
        let is_settled = diff.planned.value.get(name).is_some_and(Value::is_known);
        if !planned.is_known() && had_a_value && is_settled && agree(name, &update.before.value, &found.value) {
            overdue.push(name.clone());
        }
    }
    if !overdue.is_empty() {
        // Left unknown, as the approved plan had them, they give the provider a reason to take its last steps.
        let open = |name: &Str| update.planned.get(name).filter(|_| overdue.contains(name));
        diff.planned.value = map_attributes(&diff.planned.value, |name, value| open(name).unwrap_or(value).clone());
        diff.action = Action::Update;
    }
    Ok(Remainder { prior, diff, overdue })
}

/// Plans the whole of `update` again, for the object that was `found`. Only for types where a repeat is harmless.
pub async fn plan_repeat(
    client: &Client<'_>,
    update: &Update,
    found: &Remote,
    wanted: &Wanted<'_>,
) -> Result<Remainder, CallError> {
    let block = &client.schema.block;
    let arguments = attributes(&found.value).map(|(name, _)| name.clone());
    let arguments: Vec<Str> = arguments.filter(|name| !is_providers_own(block, name)).collect();
    let prior = update.reverted(found, &arguments);
    let diff = plan_within(client, update, &prior, wanted).await?;
    Ok(Remainder { prior, diff, overdue: Vec::new() })
}

async fn plan_within(
    client: &Client<'_>,
    update: &Update,
    prior: &Remote,
    wanted: &Wanted<'_>,
) -> Result<Diff, CallError> {
    let diff = client.diff(prior, wanted).await?;
    let excess = if diff.action.is_replace() {
        "replace it".to_owned()
    } else {
        match update.exceeded_by(&client.schema.block, &prior.value, &diff) {
            names if names.is_empty() => return Ok(diff),
            names => format!("change {}", names.join(", ")),
        }
    };
    let detail = format!(
        "An attempt at the update failed partway. Going on from there would {excess}, which the approved plan does \
         not do. The state has the object as it is now: plan again."
    );
    Err(CallError::Objection(Problem::error("Cannot finish the update within the plan", detail)))
}

/// What was `found` wherever the plan changes something, and the old value wherever it does not.
///
/// A first attempt does not see drift that came after the plan, and so does not undo it. Nor may a later one.
pub(super) fn progress_of_object(block: &Block, before: &Value, planned: &Value, found: &Value) -> Value {
    map_attributes(found, |name, found| {
        let Some((before, planned)) = before.get(name).zip(planned.get(name)) else { return found.clone() };
        if is_providers_own(block, name) {
            return found.clone();
        }
        if same(before, planned) {
            return before.clone();
        }
        match block.nested(name) {
            Some(nested) if nested.nesting.is_single() => progress_of_object(&nested.block, before, planned, found),
            Some(nested) if nested.nesting == Nesting::List && have_one_length([before, planned, found]) => found
                .map_children(|step, found| match before.child(&step).zip(planned.child(&step)) {
                    Some((before, planned)) => progress_of_object(&nested.block, before, planned, found),
                    None => found.clone(),
                }),
            _ => progress_of_map(before, planned, found),
        }
    })
}

/// The same for the keys of a map, such as tags. Elements of other collections cannot be told apart.
fn progress_of_map(before: &Value, planned: &Value, found: &Value) -> Value {
    let Data::Map(element, _) = found.data() else { return found.clone() };
    if !planned.is_known() {
        return found.clone();
    }
    let keys: BTreeSet<&Str> = attributes(before).chain(attributes(found)).map(|(key, _)| key).collect();
    let mut entries = Vec::new();
    for key in keys {
        let source = if agree(key, before, planned) { before } else { found };
        if let Some(value) = source.get(key) {
            entries.push((key.clone(), value.clone()));
        }
    }
    Value::map(element.clone(), entries).marked(found.marks())
}

fn have_one_length(lists: [&Value; 3]) -> bool {
    let [a, b, c] = lists.map(|list| list.items().map(<[_]>::len));
    a.is_some() && a == b && b == c
}

/// Whether no configuration sets the attribute. The legacy SDK declares `id` as optional all the same.
fn is_providers_own(block: &Block, name: &str) -> bool {
    block.attributes.get(name).is_some_and(|it| it.is_read_only() || (name == "id" && it.computed))
}

/// Whether a computed value is one that would show a change. An empty one or a flag may well stay as it is.
fn is_telling(value: &Value) -> bool {
    value.as_number().is_some() || value.as_str().is_some_and(|text| !text.is_empty())
}

fn agree(name: &str, one: &Value, other: &Value) -> bool {
    match (one.get(name), other.get(name)) {
        (Some(one), Some(other)) => same(one, other),
        (one, other) => one.is_none() && other.is_none(),
    }
}

fn attributes(object: &Value) -> impl Iterator<Item = &(Str, Value)> {
    object.fields().into_iter().flat_map(|fields| fields.iter())
}

fn map_attributes(object: &Value, mut change: impl FnMut(&Str, &Value) -> Value) -> Value {
    object.map_children(|step, value| match &step {
        Step::Attribute(name) | Step::Key(name) => change(name, value),
        Step::Index(_) => value.clone(),
    })
}
