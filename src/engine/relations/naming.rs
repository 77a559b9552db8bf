//! What the rules can say of the name of an object that is being created, which is all that a doubt has to go by.

use super::locations::ask_location;
use crate::Str;
use crate::engine::providers::ResourceClient;
use crate::engine::run::Run;
use crate::engine::walk::Walk;
use crate::plan::Change;
use crate::rules::RelationKind;
use crate::value::{Step, Value};

/// How far the cloud's clock may be behind ours, in seconds, before a new object looks older than its request.
const CLOCK_SKEW: i64 = 60;

#[derive(Default)]
pub struct Naming {
    /// The id by which the object could be imported.
    pub import_id: Option<String>,
    /// What any import id needs at its end, where the object is not where its provider is.
    pub import_suffix: Option<Str>,
    /// The request names its object, so sending it again cannot make a second one.
    pub is_unique: bool,
}

pub async fn naming(run: &Run, client: &ResourceClient<'_>, planned: &Value) -> Naming {
    let Some(entry) = run.rules().type_entry(client.source(), client.address().type_name()) else {
        return Naming::default();
    };
    let location = ask_location(run, &client.connection).await;
    let view = location.view(entry, &location.as_requested(entry, planned));
    Naming {
        import_id: view.import_id().map(|id| id.to_string()),
        import_suffix: view.import_suffix(),
        is_unique: entry.can_be_predicted() && !view.ids().is_empty(),
    }
}

/// The same suffix for a planned change, from what its provider has said already.
pub fn import_suffix(walk: &Walk<'_>, change: &Change) -> Option<Str> {
    let rules = walk.run.rules();
    let entry = rules.type_entry(&change.provider.config.source, change.address.type_name())?;
    let connection = walk.providers.as_planned(&change.provider)?;
    let mut location = rules.location(&change.provider, Some(&connection.config));
    location.learn(connection.facts.get()?);
    location.view(entry, &change.after).import_suffix()
}

/// The arguments' values by which a create names the objects that the rules say it lies in.
pub async fn containers(run: &Run, client: &ResourceClient<'_>, config: &Value) -> Vec<Str> {
    let Some(entry) = run.rules().type_entry(client.source(), client.address().type_name()) else { return Vec::new() };
    let location = ask_location(run, &client.connection).await;
    let containers_of = |config: &Value| {
        let links = location.view(entry, config).links().into_iter();
        let inside =
            links.filter(|link| !link.contains && matches!(link.kind, RelationKind::Blocks | RelationKind::Cascades));
        inside.filter(|link| link.other.is_some()).count()
    };
    // A global ID has a form of its own, so the argument is found as the one without which a container is lost.
    let all = containers_of(config);
    let mut ids = Vec::new();
    for (name, value) in config.fields().into_iter().flat_map(|fields| fields.iter()) {
        let Some(id) = value.as_str() else { continue };
        let hidden = config.map_children(|step, part| match step {
            Step::Attribute(each) if each == *name => Value::unknown(part.ty()),
            _ => part.clone(),
        });
        if containers_of(&hidden) < all {
            ids.push(id.clone());
        }
    }
    ids
}

/// Whether anything shows that `found` was there before a create that was sent at `sent_at`.
pub fn predates(run: &Run, client: &ResourceClient<'_>, found: &Value, sent_at: i64) -> bool {
    let Some(entry) = run.rules().type_entry(client.source(), client.address().type_name()) else { return false };
    let created_at = run.rules().location(client.provider, None).view(entry, found).created_at();
    created_at.is_some_and(|created_at| created_at.as_second() < sent_at.saturating_sub(CLOCK_SKEW))
}
