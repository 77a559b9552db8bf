//! What the rules can say of a create that may or may not have taken effect.

use super::sites::asked_site;
use crate::engine::visit::Visit;
use crate::engine::world::World;
use crate::value::Value;

/// How far the cloud's clock may be behind ours, in seconds, before a new object looks older than its request.
const CLOCK_SKEW: i64 = 60;

#[derive(Default)]
pub struct Clues {
    /// The id by which the object could be imported.
    pub import_id: Option<String>,
    /// The request names its object, so sending it again cannot make a second one.
    pub is_unique: bool,
    /// What any import id needs at its end, where the object is not where its provider is.
    pub import_suffix: Option<crate::Str>,
}

pub async fn clues(world: &World<'_>, visit: &Visit<'_, '_>, planned: &Value) -> Clues {
    let provider = visit.provider_address;
    let entry = world.engine.setup.rules.type_entry(&provider.config.source, visit.address.type_name());
    let Some(entry) = entry else { return Clues::default() };
    let site = asked_site(world, provider, visit.connection()).await;
    let view = site.view(entry, planned);
    let is_unique = entry.can_be_predicted() && !view.ids().is_empty();
    Clues { import_id: view.import_id().map(|id| id.to_string()), is_unique, import_suffix: view.import_suffix() }
}

/// The same suffix for a planned change, from what its provider has said already.
pub fn import_suffix(world: &World<'_>, change: &crate::plan::Change) -> Option<crate::Str> {
    let (rules, connection) = (&world.engine.setup.rules, world.links.as_planned(&change.provider)?);
    let mut site = rules.site(&change.provider, Some(connection.config()));
    site.learn(connection.facts.get()?);
    site.view(rules.type_entry(&change.provider.config.source, change.address.type_name())?, &change.after)
        .import_suffix()
}

/// Whether anything shows that `found` was there before a create that was sent at `sent_at`.
pub fn predates(world: &World<'_>, visit: &Visit<'_, '_>, found: &Value, sent_at: i64) -> bool {
    let (rules, provider) = (&world.engine.setup.rules, visit.provider_address);
    let entry = rules.type_entry(&provider.config.source, visit.address.type_name());
    let created_at = entry.and_then(|entry| rules.site(provider, None).view(entry, found).created_at());
    created_at.is_some_and(|created_at| created_at.as_second() < sent_at.saturating_sub(CLOCK_SKEW))
}
