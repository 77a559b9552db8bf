//! Looks into each container that is about to go, for contents that are not ours.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::Duration;

use futures_util::future::try_join_all;
use futures_util::{StreamExt, stream};

use super::findings::{Findings, listed};
use super::graph::RelationGraph;
use super::locations::{ProviderLocations, ReadError, read};
use crate::Str;
use crate::diagnostic::Diagnostic;
use crate::engine::walk::Walk;
use crate::plan::Change;
use crate::rules::{Check, GlobalId, Lookup, Rules};

/// A listing may lag behind a delete, so an object counts only if it is in this many, a pause apart.
const SIGHTINGS: usize = 3;
const PAUSE: Duration = Duration::from_secs(1);

/// What our own objects account for.
struct Ours<'w> {
    graph: &'w RelationGraph<'w>,
    /// What they say that they contain, such as a default security group.
    contained: HashSet<&'w str>,
    /// The strings in the objects that go, by the container that each is tied to. Those may take along what they name.
    mentioned: HashSet<(usize, &'w str)>,
    /// The same for types that the rules do not describe, which may be tied to anything.
    mentioned_loosely: HashSet<&'w str>,
    /// How many objects the cloud made for them without telling which, by container and by the lookup that finds those.
    unnamed: HashMap<(usize, &'w str), usize>,
}

pub async fn check(
    walk: &Walk<'_>,
    graph: &RelationGraph<'_>,
    changes: &[Change],
    locations: &ProviderLocations<'_>,
    findings: &mut Findings<'_>,
) {
    let is_checked = |&index: &usize| {
        let member = &graph.members[index];
        member.goes() && member.has_lookups() && findings.is_on(Check::ForeignContents, &[member])
    };
    let containers: Vec<usize> = (0..graph.members.len()).filter(is_checked).collect();
    if containers.is_empty() {
        return;
    }
    let ours = &Ours::new(graph, changes, locations.rules);
    let scripted = scripted_blocks(walk, changes);
    let looks = stream::iter(&containers).map(|&container| strangers_in(walk, locations, ours, container));
    let outcomes: Vec<_> = looks.buffered(walk.run.reads_at_once()).collect().await;

    let mut unseen = Vec::new();
    for (container, outcome) in containers.iter().map(|&index| &graph.members[index]).zip(outcomes) {
        match outcome {
            Ok(strangers) if strangers.is_empty() => {}
            Ok(strangers) => {
                let detail = format!(
                    "{}, which holds objects that are not in this state:\n{}\n\
                     They would block the delete or go with it. Remove or import them, then plan again.",
                    container.removal(),
                    listed(strangers.iter()),
                );
                let summary = "Container holds foreign objects";
                if scripted.contains(container.address.resource.block().to_string().as_str()) {
                    findings.push(Diagnostic::warning(summary, detail), &[container]);
                } else {
                    findings.report(Check::ForeignContents, &[container], summary, detail);
                }
            }
            Err(error) => unseen.push((container, error)),
        }
    }
    if let Some((first, error)) = unseen.first() {
        let containers = listed(unseen.iter().map(|(container, _)| container));
        let detail =
            format!("These may hold objects that are not in this state:\n{containers}\nThe lookup failed: {error}");
        findings.push(Diagnostic::warning("Cannot check for foreign objects", detail), &[first]);
    }
}

/// The blocks whose delete comes after a destroy-time provisioner, which may be there to empty them.
fn scripted_blocks(walk: &Walk<'_>, changes: &[Change]) -> HashSet<Str> {
    let deleted: BTreeMap<_, _> = changes
        .iter()
        .filter(|it| it.action.deletes())
        .map(|it| (it.address.resource.block(), &it.dependencies))
        .collect();
    let has_script =
        |block: &_| walk.run.config().resource(block).is_some_and(|it| it.provisioners.iter().any(|it| it.on_destroy));
    let scripted = deleted.into_iter().filter(|(block, _)| has_script(block));
    scripted.flat_map(|(block, dependencies)| dependencies.iter().cloned().chain([block.to_string().into()])).collect()
}

async fn strangers_in(
    walk: &Walk<'_>,
    locations: &ProviderLocations<'_>,
    ours: &Ours<'_>,
    container: usize,
) -> Result<BTreeSet<Str>, ReadError> {
    let member = &ours.graph.members[container];
    let (location, connection) = (locations.get(&member.provider), walk.providers.as_planned(&member.provider));
    let (Some(location), Some(connection), Some(entry)) = (location, connection, member.entry) else {
        return Ok(BTreeSet::new());
    };
    let view = location.view(entry, &member.value);
    if view.force_destroy() {
        return Ok(BTreeSet::new());
    }
    let list = async |lookups: Vec<&Lookup>| {
        // Each name, with the data source that gave it.
        let mut names = BTreeMap::new();
        let view = &view;
        let reads = lookups
            .iter()
            .map(|&it| read(walk.run, &connection, &it.data_source, move |block| view.arguments(it, block)));
        for (result, &lookup) in try_join_all(reads).await?.into_iter().zip(&lookups) {
            let found = result.map(|result| view.found(lookup, &result)).unwrap_or_default();
            let is_stranger = |(name, ids): &(Str, Vec<GlobalId>)| {
                !ours.accounts_for(container, name, ids) && !walk.run.recent.has_deleted(name)
            };
            names.extend(found.into_iter().filter(is_stranger).map(|(name, _)| (name, lookup.data_source.clone())));
        }
        Ok(names)
    };
    let (ignoring, finding): (Vec<_>, Vec<_>) = entry.lookups.iter().partition(|lookup| lookup.ignore);
    let mut strangers = list(finding.clone()).await?;
    if !strangers.is_empty() {
        let ignored = list(ignoring).await?;
        strangers.retain(|name, _| !ignored.contains_key(name));
    }
    ours.drop_unnamed(container, &mut strangers);
    for _ in 1..SIGHTINGS {
        if !strangers.is_empty() {
            tokio::time::sleep(PAUSE).await;
            let seen_again = list(finding.clone()).await?;
            strangers.retain(|name, _| seen_again.contains_key(name));
            ours.drop_unnamed(container, &mut strangers);
        }
    }
    Ok(strangers.into_keys().collect())
}

impl<'w> Ours<'w> {
    fn new(graph: &'w RelationGraph<'w>, changes: &'w [Change], rules: &Rules) -> Self {
        let links = graph.members.iter().flat_map(|member| &member.before.links);
        let contained =
            links.filter(|link| link.contains).filter_map(|link| Some(&*link.other.as_ref()?.text)).collect();
        let (mut mentioned, mut mentioned_loosely) = (HashSet::new(), HashSet::new());
        let mut unnamed = HashMap::new();
        for relation in graph.stored_relations() {
            let (dependent, target) = graph.ends(relation);
            if target.has_lookups() && dependent.goes() {
                dependent.value.each_string(&mut |text| _ = mentioned.insert((relation.target, text)));
                if let Some(data_source) = &dependent.before.unnamed_part {
                    *unnamed.entry((relation.target, &**data_source)).or_default() += 1;
                }
            }
        }
        for change in changes.iter().filter(|change| change.action.deletes()) {
            if rules.type_entry(&change.provider.config.source, change.address.type_name()).is_none() {
                change.before.each_string(&mut |text| _ = mentioned_loosely.insert(text));
            }
        }
        Self { graph, contained, mentioned, mentioned_loosely, unnamed }
    }

    /// Drops what a lookup found, if it is no more than our objects have had made without learning the IDs.
    fn drop_unnamed(&self, container: usize, strangers: &mut BTreeMap<Str, Str>) {
        let mut counts: HashMap<Str, usize> = HashMap::new();
        for data_source in strangers.values() {
            *counts.entry(data_source.clone()).or_default() += 1;
        }
        let ours = |data_source: &str| self.unnamed.get(&(container, data_source)).copied().unwrap_or(0);
        strangers.retain(|_, data_source| counts[&*data_source] > ours(data_source));
    }

    fn accounts_for(&self, container: usize, name: &str, ids: &[GlobalId]) -> bool {
        ids.is_empty()
            || ids.iter().any(|id| !self.graph.stored.get(&id.text).is_empty() || self.contained.contains(&*id.text))
            || self.mentioned.contains(&(container, name))
            || self.mentioned_loosely.contains(name)
    }
}
