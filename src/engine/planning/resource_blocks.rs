//! Writes `resource` blocks for objects that have been read, with references among them and to what the root module has.

use std::sync::Arc;

use super::single_instances::read_each;
use crate::Str;
use crate::address::{InstanceAddr, Mode, ProviderInstanceAddr};
use crate::diagnostic::Diagnostic;
use crate::engine::providers::Timing;
use crate::engine::secrets::Secrets;
use crate::engine::walk::Walk;
use crate::generate::{self, Draft, Known, Referents};
use crate::lifecycle;
use crate::provider::Remote;
use crate::rules::Activity;
use crate::value::{Marks, Value};

/// Providers call some values sensitive whatever they hold, such as a parameter that says `production`. So another
/// object's secret is looked for in plain arguments only from this many bytes on.
const SHORTEST_FOREIGN_SECRET: usize = 12;

pub struct Unwritten {
    pub known: Known,
    pub object: Remote,
    /// The local name and alias of its provider.
    pub provider_name: (Str, Option<Str>),
}

impl Unwritten {
    /// `None` if the type implies it.
    pub fn provider_argument(&self) -> Option<String> {
        match &self.provider_name {
            (name, Some(alias)) => Some(format!("{name}.{alias}{}", self.known.provider.key)),
            (name, None) if self.known.address.type_name().split('_').next() == Some(name) => None,
            (name, None) => Some(name.to_string()),
        }
    }
}

/// `None` unless a block in the root module could refer to the object.
pub fn known(walk: &Walk<'_>, address: &InstanceAddr, provider: &ProviderInstanceAddr, value: Value) -> Option<Known> {
    let block = address.resource.block();
    if !block.module.is_root() || address.mode() != Mode::Managed {
        return None;
    }
    let schema =
        walk.run.prepared.schemas.get(&provider.config.source)?.resource(Mode::Managed, address.type_name())?;
    let dependencies =
        walk.references.block_id(block).map_or_else(Arc::default, |id| walk.references.dependencies(id).clone());
    let value = schema.block.mark_sensitive(&value);
    Some(Known { address: address.clone(), provider: provider.clone(), schema, value, dependencies })
}

/// One block for each of `unwritten`, or `None` if any has failed, which is reported.
pub async fn write(walk: &Walk<'_>, unwritten: &[Unwritten], others: &[Known]) -> Option<Vec<String>> {
    let all = || unwritten.iter().map(|each| &each.known).chain(others);
    let mut referents = Referents::new(all());
    let secrets = secrets(walk, all(), &referents);
    let is_secret = |value: &Value| value.to_plain_json().is_ok_and(|text| secrets.redact(&text) != text);
    let drafts = read_each(walk, unwritten, async |Unwritten { known, object, .. }| {
        let client = walk.providers.client(&known.address, &known.provider, Timing::AsPlanned, Activity::Read)?;
        client.calls.may_defer.set(false);
        let first = Draft::new(&known.schema.block, &object.value, &is_secret);
        client.classify(Activity::Read, generate::fit(&client.calls, object, first).await)
    })
    .await;

    let mut blocks = Vec::new();
    for (each, draft) in unwritten.iter().zip(drafts) {
        let draft = draft?;
        let ignored = Vec::from_iter(draft.ignored());
        if !ignored.is_empty() {
            let detail = format!(
                "These are secret, or an import does not read them: {}. Where the provider needs a value, the block has a \
                 placeholder. Set each before the object is ever made anew, and take it out of ignore_changes.",
                ignored.join(", ")
            );
            let summary = format!("The block for {} ignores some arguments", each.known.address);
            walk.reporter.report(Diagnostic::warning(summary, detail));
        }
        blocks.push(generate::resource_block(&each.known, each.provider_argument().as_deref(), &draft, &mut referents));
    }
    Some(blocks)
}

/// The texts that must not be written, wherever they turn up.
fn secrets<'k>(walk: &Walk<'_>, objects: impl Iterator<Item = &'k Known>, referents: &Referents) -> Secrets {
    let secrets = Secrets::default();
    let run = walk.run;
    for variable in run.config().root().variables.values().filter(|it| it.sensitive || it.ephemeral) {
        let given = run.setup.inputs.get(&variable.name).map(|(given, _)| given.clone());
        crate::eval::variable(variable, given, None).iter().for_each(|value| secrets.learn(value));
    }
    let state = walk.state.borrow();
    let stored = state.instances().filter_map(|(address, instance)| {
        let schema = run.prepared.schemas.get(&instance.provider.config.source)?;
        let schema = schema.resource(address.mode(), address.type_name())?;
        Some(lifecycle::decode(&schema, instance.current.as_ref()?)?.value)
    });
    for value in objects.map(|known| known.value.clone()).chain(stored) {
        // A set takes on the marks of its elements, whose other parts are no secrets.
        let marked = value.paths_marked(Marks::SENSITIVE);
        let is_set = |part: &Value| matches!(part.data(), crate::value::Data::Set(..));
        for part in marked.iter().filter_map(|path| value.at(path)).filter(|part| !is_set(part)) {
            part.each_string(&mut |text| {
                if text.len() >= SHORTEST_FOREIGN_SECRET && !referents.shows(text) {
                    secrets.learn(&Value::from(text).marked(Marks::SENSITIVE));
                }
            });
        }
    }
    secrets
}
