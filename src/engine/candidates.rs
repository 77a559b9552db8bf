//! Finds the objects that a create in doubt may have made, and compares each with the configuration.
//!
//! Invariant: it only reads. An object that the state holds is never a candidate.

use std::fmt;

use super::error::{Cause, Error, Result};
use super::providers::ResourceClient;
use super::relations;
use super::walk::Walk;
use crate::address::Mode;
use crate::provider::Remote;
use crate::rules::Activity;
use crate::state::{Doubt, State};
use crate::value::Value;

/// Each takes a few calls to compare, and a longer list would help nobody.
const MOST_CANDIDATES: usize = 20;

pub enum Sighting {
    /// With the reason. Nothing is known of whether the object exists.
    NotSought(String),
    /// Exact matches come first. A new object may be slow to show, so an empty list proves nothing.
    Sought(Vec<Candidate>),
}

pub struct Candidate {
    /// For an import.
    pub id: String,
    pub is_secret: bool,
    /// What speaks against it. `None` for an exact match.
    pub objection: Option<String>,
    pub(super) object: Remote,
}

impl Sighting {
    pub fn sole_match(&self) -> Option<&Candidate> {
        let Self::Sought(candidates) = self else { return None };
        let mut matches = candidates.iter().filter(|candidate| candidate.objection.is_none());
        matches.next().filter(|_| matches.next().is_none())
    }
}

impl fmt::Display for Sighting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let candidates = match self {
            Self::NotSought(why) => return write!(f, "Its object could not be looked for: {why}."),
            Self::Sought(candidates) => candidates,
        };
        if candidates.is_empty() {
            return write!(f, "No such object shows outside the state. A new one can be slow to show.");
        }
        write!(f, "Candidates that are not in the state:")?;
        for Candidate { id, is_secret, objection, .. } in candidates {
            let id = if *is_secret { "(sensitive id)" } else { id };
            write!(f, "\n  {id}: {}", objection.as_deref().unwrap_or("it matches the configuration"))?;
        }
        Ok(())
    }
}

/// Whether a managed object has this id. A name is unique only within `type_name`, and a server's id among all types.
pub fn is_held(state: &State, type_name: Option<&str>, id: &str) -> bool {
    let mut resources = state.resources.iter().filter(|(address, _)| {
        address.name.mode == Mode::Managed && type_name.is_none_or(|name| *address.name.type_name == *name)
    });
    // The text is searched first, which spares parsing nearly every object.
    let stored_as = serde_json::Value::from(id).to_string();
    let is_plain = !stored_as.contains(['\\', '<', '>', '&']) && stored_as.is_ascii();
    resources.any(|(_, resource)| {
        let mut objects = resource.instances.values().flat_map(|it| it.current.iter().chain(it.deposed.values()));
        objects.any(|it| (!is_plain || it.attributes.contains(id)) && it.id().as_deref() == Some(id))
    })
}

/// `config` is wholly known.
pub async fn look_for(walk: &Walk<'_>, client: &ResourceClient<'_>, config: &Value, doubt: &Doubt) -> Result<Sighting> {
    let (ids, namespace) = match &doubt.import_id {
        Some(id) => (vec![id.clone()], Some(&**client.address().type_name())),
        None => match search(walk, client, config).await {
            Ok(ids) => (ids, None),
            Err(why) => return Ok(Sighting::NotSought(walk.run.secrets.redact(&why))),
        },
    };

    let mut candidates = Vec::new();
    for id in ids {
        match compare(walk, client, config, doubt, &id).await {
            Ok(Some(candidate)) => candidates.push(candidate),
            Ok(None) => {}
            // The one that cannot be read may be the very object, so the others prove nothing.
            Err(Error::Provider(error)) if error.cause == Cause::Answer && !error.is_overload() => {
                let said = if doubt.sensitive { "an error".into() } else { walk.run.secrets.redact(&error.message) };
                return Ok(Sighting::NotSought(format!(
                    "the provider answered a read with {}",
                    said.trim_end_matches('.')
                )));
            }
            Err(error) => return Err(error),
        }
    }

    // This comes after the last wait, since another instance may have taken one meanwhile.
    let state = walk.state.borrow();
    candidates.retain(|candidate| {
        let id = candidate.object.value.get("id").and_then(Value::as_str);
        id.is_none_or(|id| !is_held(&state, namespace, id))
    });
    candidates.sort_by_key(|candidate| candidate.objection.is_some());
    Ok(Sighting::Sought(candidates))
}

/// The import ids that the type's data source lists, or why there is no such list.
async fn search(walk: &Walk<'_>, client: &ResourceClient<'_>, config: &Value) -> Result<Vec<String>, String> {
    let (run, type_name) = (walk.run, client.address().type_name());
    let search = run.rules().search(client.source(), type_name);
    let search = search.ok_or_else(|| format!("the rules have no search for {type_name}"))?;
    let naming = relations::naming(run, client, config).await;
    // The doubt would have had the id, unless another object held the name.
    if naming.import_id.is_some() {
        return Err("an object with its name may be older than the request".into());
    }

    let source = &search.data_source;
    let result = relations::read_for_rules(run, &client.connection, source, |block| search.arguments(config, block));
    let result = result.await.map_err(|error| format!("{source} said: {}", error.to_string().trim_end_matches('.')))?;
    let mut ids = search.found(&result.ok_or_else(|| format!("{source} cannot be asked with these arguments"))?);
    ids.sort();
    ids.dedup();
    ids.retain(|id| !is_held(&walk.state.borrow(), None, id));
    if ids.len() > MOST_CANDIDATES {
        return Err(format!("{source} lists {} objects, which are too many to compare", ids.len()));
    }
    let suffix = naming.import_suffix.unwrap_or_default();
    Ok(ids.iter().map(|id| format!("{id}{suffix}")).collect())
}

/// `None` if no object has the id.
async fn compare(
    walk: &Walk<'_>,
    client: &ResourceClient<'_>,
    config: &Value,
    doubt: &Doubt,
    id: &str,
) -> Result<Option<Candidate>> {
    let found = client.import(id).await?;
    if found.value.is_null() {
        return Ok(None);
    }
    let objection = if relations::predates(walk.run, client, &found.value, doubt.sent_at) {
        Some("it is older than the request".into())
    } else {
        let mismatches = client.classify(Activity::Read, client.calls.mismatches(&found, config).await)?;
        (!mismatches.is_empty()).then(|| format!("it differs from the configuration in {}", mismatches.join(", ")))
    };
    let is_secret = doubt.sensitive || walk.run.secrets.redact(id) != id;
    let object = Remote { value: client.calls.marked_like(&found.value, config), ..found };
    Ok(Some(Candidate { id: id.into(), is_secret, objection, object }))
}
