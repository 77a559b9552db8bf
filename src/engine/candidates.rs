//! Finds the objects that a create in doubt may have made, and compares each with the configuration.
//!
//! Invariant: it only reads. An object that the state holds is never a candidate.

use std::fmt;

use super::error::{Cause, Error, Result};
use super::providers::ResourceClient;
use super::relations;
use super::walk::Walk;
use crate::lifecycle::FoundBy;
use crate::provider::{ImportKey, ListRequest, Remote};
use crate::rules::Activity;
use crate::state::Doubt;
use crate::value::Value;

/// Each takes a few calls to compare, and a longer list would help nobody.
const MOST_CANDIDATES: usize = 20;

/// A list is read this far. Most of a long one is in the state, and is passed over at no cost.
const MOST_LISTED: u64 = 1000;

pub enum Sighting {
    /// With the reason. Nothing is known of whether the object exists.
    NotSought(String),
    /// Exact matches come first. A new object may be slow to show, so an empty list proves nothing.
    Sought(Vec<Candidate>),
}

pub struct Candidate {
    /// For people, and for an import unless the object was found by its identity.
    pub id: String,
    pub key: ImportKey,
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

/// Whether there is a way to look for an object of this type whose id the server picks.
pub fn can_search(walk: &Walk<'_>, client: &ResourceClient<'_>) -> bool {
    let (source, type_name) = (client.source(), client.address().type_name());
    walk.run.rules().search(source, type_name).is_some() || walk.run.prepared.schemas[source].list(type_name).is_some()
}

/// `config` is wholly known.
pub async fn look_for(walk: &Walk<'_>, client: &ResourceClient<'_>, config: &Value, doubt: &Doubt) -> Result<Sighting> {
    let (keys, namespace) = match &doubt.import_id {
        Some(id) => (vec![ImportKey::Id(id.as_str().into())], Some(&**client.address().type_name())),
        None => match search(walk, client, config).await {
            Ok(keys) => (keys, None),
            Err(why) => return Ok(Sighting::NotSought(walk.run.secrets.redact(&why))),
        },
    };

    let mut candidates = Vec::new();
    for key in keys {
        match compare(walk, client, config, doubt, key).await {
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
    candidates.retain(|candidate| {
        let id = candidate.object.value.get("id").and_then(Value::as_str);
        let identity = candidate.object.identity.as_ref();
        id.is_none_or(|id| !walk.holders.is_held(namespace, id))
            && identity.is_none_or(|identity| !walk.holders.has_identity(client.address().type_name(), identity))
    });
    candidates.sort_by_key(|candidate| candidate.objection.is_some());
    Ok(Sighting::Sought(candidates))
}

/// The objects that the rules' data source lists, or else the provider's list resource, or why there is no such list.
async fn search(walk: &Walk<'_>, client: &ResourceClient<'_>, config: &Value) -> Result<Vec<ImportKey>, String> {
    let (run, type_name) = (walk.run, client.address().type_name());
    if !can_search(walk, client) {
        return Err(format!("the rules have no search for {type_name}, and its provider cannot list that type"));
    }
    let naming = relations::naming(run, client, config).await;
    // The doubt would have had the id, unless another object held the name.
    if naming.import_id.is_some() {
        return Err("an object with its name may be older than the request".into());
    }

    let Some(search) = run.rules().search(client.source(), type_name) else { return list(walk, client, config).await };
    let source = &search.data_source;
    let result = relations::read_for_rules(run, &client.connection, source, |block| search.arguments(config, block));
    let result = result.await.map_err(|error| format!("{source} said: {}", error.to_string().trim_end_matches('.')))?;
    let mut ids = search.found(&result.ok_or_else(|| format!("{source} cannot be asked with these arguments"))?);
    ids.sort();
    ids.dedup();
    ids.retain(|id| !walk.holders.is_held(None, id));
    if ids.len() > MOST_CANDIDATES {
        return Err(format!("{source} lists {} objects, which are too many to compare", ids.len()));
    }
    let suffix = naming.import_suffix.unwrap_or_default();
    Ok(ids.iter().map(|id| ImportKey::Id(format!("{id}{suffix}").into())).collect())
}

/// The list is asked with the create's own value for each argument that they share, such as a region or a parent.
async fn list(walk: &Walk<'_>, client: &ResourceClient<'_>, config: &Value) -> Result<Vec<ImportKey>, String> {
    let type_name = client.address().type_name();
    let schema = walk.run.prepared.schemas[client.source()].list(type_name).expect("the type can be searched");
    let arguments = schema.block.empty().map_children(|step, unset| {
        let shared = config.child(&step).filter(|value| unset.ty().is_primitive() && value.has_type(&unset.ty()));
        shared.unwrap_or(unset).clone()
    });
    let lacks = |name: &str| arguments.get(name).is_none_or(Value::is_null);
    if let Some((name, _)) = schema.block.attributes.iter().find(|(name, it)| it.required && lacks(name)) {
        return Err(format!("a list of {type_name} needs the argument {name}"));
    }

    let request = ListRequest { config: arguments, include_resource: false, limit: MOST_LISTED };
    let listed = client.classify(Activity::Read, client.calls.list(&request).await);
    let listed =
        listed.map_err(|error| format!("a list of {type_name} said: {}", error.message().trim_end_matches('.')))?;
    let is_cut_short = listed.len() as u64 >= MOST_LISTED;
    let mut identities: Vec<Value> = Vec::new();
    for identity in listed.into_iter().map(|it| it.identity) {
        if !identities.contains(&identity) && !walk.holders.has_identity(type_name, &identity) {
            identities.push(identity);
        }
    }
    if is_cut_short || identities.len() > MOST_CANDIDATES {
        return Err(format!("the provider lists too many objects of the type {type_name} to compare"));
    }
    Ok(identities.into_iter().map(ImportKey::Identity).collect())
}

/// `None` if there is no such object.
async fn compare(
    walk: &Walk<'_>,
    client: &ResourceClient<'_>,
    config: &Value,
    doubt: &Doubt,
    key: ImportKey,
) -> Result<Option<Candidate>> {
    let found = client.import_by(&key).await?;
    if found.value.is_null() {
        return Ok(None);
    }
    let objection = if relations::predates(walk.run, client, &found.value, doubt.sent_at) {
        Some("it is older than the request".into())
    } else {
        let by = if doubt.import_id.is_some() { FoundBy::Name } else { FoundBy::Search };
        let mismatches = client.classify(Activity::Read, client.calls.mismatches(&found, config, by).await)?;
        (!mismatches.is_empty()).then(|| format!("it differs from the configuration in {}", mismatches.join(", ")))
    };
    let own_id = found.value.get("id").filter(|id| id.marks().is_empty() && matches!(key, ImportKey::Identity(_)));
    let id = own_id.and_then(Value::as_str).map_or_else(|| key.label().1.to_string(), ToString::to_string);
    let is_secret = doubt.sensitive || walk.run.secrets.redact(&id) != id;
    let object = Remote { value: client.calls.marked_like(&found.value, config), ..found };
    Ok(Some(Candidate { id, key, is_secret, objection, object }))
}
