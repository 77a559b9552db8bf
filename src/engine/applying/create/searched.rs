//! Decides whether an object whose id the server picked may be adopted for a create in doubt, with nobody asked.
//!
//! An adopted object is deleted by a later destroy, and another state may have its very twin. So matching is not enough.

use crate::engine::applying::write::Write;
use crate::engine::candidates;
use crate::engine::error::Result;
use crate::engine::relations;
use crate::provider::Remote;
use crate::state::Doubt;

/// The object, or else what to tell the user of the search. That is empty if the type has none.
pub async fn own_object(write: &Write<'_, '_>, doubt: &Doubt) -> Result<Result<Remote, String>> {
    let Write { walk, client, config, change, .. } = write;
    if !candidates::can_search(walk, client) {
        return Ok(Err(String::new()));
    }
    let sighting = candidates::look_for(walk, client, config, doubt).await?;
    let Some(candidate) = sighting.sole_match() else { return Ok(Err(sighting.to_string())) };

    let containers = match walk.run.rules().search(client.source(), change.address.type_name()) {
        Some(search) => Vec::from_iter(search.container(config)),
        None => relations::containers(walk.run, client, config).await,
    };
    let reservation = if !containers.iter().any(|id| walk.holders.is_held(None, id)) {
        "nothing shows that it is not somebody else's"
    } else if has_twin(write) {
        "this apply has another create with the same arguments"
    } else if !write.marks().finish_in_place {
        // Remaking it would rest a delete on a likeness.
        "its create may have been cut short, and an update cannot finish it"
    } else {
        return Ok(Ok(candidate.object.clone()));
    };
    Ok(Err(format!("{sighting}\nThe match was not adopted, since {reservation}.")))
}

/// Such a create may have made the candidate a moment ago, and not have had its answer yet.
fn has_twin(write: &Write) -> bool {
    let names: Vec<_> = write.config.given_fields().map(|(name, _)| name).collect();
    write.attempt.context.twins.has_twin(write.change, &names)
}
