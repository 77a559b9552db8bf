//! The checks that a plan had to leave out, because an ID became known only during the apply.
//!
//! Invariant: what the plan knew is not judged again before a create, so a check that was lowered stays lowered.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use tokio::sync::OnceCell;

use super::collisions;
use super::findings::Findings;
use super::graph::{MOST_OWNERS, ManagedObject, Profile, RelationGraph};
use super::locations::ProviderLocations;
use crate::Str;
use crate::address::InstanceAddr;
use crate::diagnostic::Diagnostic;
use crate::engine::error::{Cause, ClassifiedError, Error, Result};
use crate::engine::providers::ResourceClient;
use crate::engine::walk::Walk;
use crate::plan::{Action, Change, Plan, Why};
use crate::rules::{Check, Class, GlobalId, Level, RelationKind, Ruling};
use crate::scheduler::Reason;
use crate::value::Value;

pub struct LateChecks<'a, 'e> {
    walk: &'a Walk<'e>,
    plan: &'a Plan,
    /// Worked out when the first create needs it.
    planned: OnceCell<Planned<'e>>,
    /// The member that was first to be sent with each ID that the plan did not know.
    claims: RefCell<HashMap<Str, usize>>,
    /// The whole lists as they were sent. What a provider reads back also has the entries that others have added.
    sent_lists: RefCell<HashMap<InstanceAddr, Value>>,
}

/// What the plan knew.
struct Planned<'e> {
    locations: ProviderLocations<'e>,
    graph: RelationGraph<'e>,
    /// The members that the plan creates.
    creates: HashMap<InstanceAddr, usize>,
}

impl<'a, 'e> LateChecks<'a, 'e> {
    pub fn new(walk: &'a Walk<'e>, plan: &'a Plan) -> Self {
        Self { walk, plan, planned: OnceCell::new(), claims: RefCell::default(), sent_lists: RefCell::default() }
    }

    /// Refuses a create whose object turns out to be another block's, and parks one that a delete would take along.
    /// `has_deleted` is asked about positions in the plan's changes.
    pub async fn before_create(
        &self,
        client: &ResourceClient<'_>,
        request: &Value,
        has_deleted: impl Fn(usize) -> bool,
    ) -> Result<()> {
        let (run, address) = (self.walk.run, client.address());
        let entry = run.rules().type_entry(client.source(), address.type_name());
        let Some(entry) = entry.filter(|_| !self.plan.request.skip_relations) else { return Ok(()) };
        let Planned { locations, graph, creates } = self.planned.get_or_init(|| Box::pin(self.recall_plan())).await;
        let (Some(&own), Some(location)) = (creates.get(address), locations.get(client.provider)) else {
            return Ok(());
        };
        let member = &graph.members[own];
        let request = location.as_requested(entry, request);
        let mut now = Profile::of(location, Some(entry), address.type_name(), &request, None);
        now.ids.retain(|id| !member.after.has(&id.text));
        if entry.is_whole_list() {
            self.sent_lists.borrow_mut().insert(address.clone(), request);
        }

        let mut findings = Findings::new(run.rules(), run.config());
        if member.action == Action::CreateThenDelete {
            let is_tainted = member.change.is_some_and(|index| self.plan.changes[index].why == Some(Why::Tainted));
            collisions::check_successor(member, &now, is_tainted, &mut findings);
        }
        if !now.may_share {
            self.claim(graph, own, &now.ids, &mut findings);
        }
        if findings.diagnostics.has_errors() {
            return Err(findings.diagnostics.into());
        }
        if let Some(doomed) = doomed_holder(graph, own, &now, &findings, &has_deleted) {
            return Err(wait_for_delete(client, doomed));
        }
        self.walk.reporter.report(findings.diagnostics);
        Ok(())
    }

    async fn recall_plan(&self) -> Planned<'e> {
        let locations = ProviderLocations::of_plan(self.walk, self.plan).await;
        let graph = RelationGraph::of_plan(self.plan, &self.plan.prior_state, &locations);
        let made = graph.members.iter().enumerate().filter(|(_, member)| member.action.creates());
        let creates = made.map(|(index, member)| (member.address.clone(), index)).collect();
        Planned { locations, graph, creates }
    }

    /// Takes the IDs for `own`, unless another member has one. A collision that is only a warning is left to the end.
    fn claim(&self, graph: &RelationGraph<'_>, own: usize, ids: &[GlobalId], findings: &mut Findings<'_>) {
        let mut claims = self.claims.borrow_mut();
        for id in ids {
            let owners = graph.planned.get(&id.text).iter().take(MOST_OWNERS).chain(claims.get(&id.text));
            for rival in owners.filter(|&&rival| rival != own).copied() {
                let both = [rival.min(own), rival.max(own)].map(|index| &graph.members[index]);
                let rival = &graph.members[rival];
                if !rival.deferred && !rival.after.may_share && findings.level(Check::Collision, &both) == Level::Error
                {
                    let detail = format!(
                        "{}\n\nThe plan could not know that. {} has not been created.",
                        collisions::explain(&both),
                        graph.members[own]
                    );
                    findings.report(Check::Collision, &both, &summary(&both), detail);
                    return;
                }
            }
        }
        for id in ids {
            claims.entry(id.text.clone()).or_insert(own);
        }
    }

    /// Warns of the collisions that only the written objects show, since the next plan would be the first to tell.
    pub async fn after_apply(&self, has_deleted: impl Fn(usize) -> bool) {
        let (walk, plan) = (self.walk, self.plan);
        let is_write = |change: &Change| change.action.creates() || change.action == Action::Update;
        // A run that has stopped short, or a round with another to come, may still have to delete one of the owners.
        let is_whole = !walk.reporter.has_errors()
            && !walk.run.is_interrupted()
            && plan.deferred.is_empty()
            && (0..plan.changes.len()).all(has_deleted);
        if plan.request.skip_relations || !is_whole || !plan.changes.iter().any(is_write) {
            return;
        }
        let locations = ProviderLocations::of_plan(walk, plan).await;
        if locations.is_empty() {
            return;
        }
        let written = plan.changes.iter().enumerate().filter(|(_, change)| is_write(change));
        let written: HashMap<&InstanceAddr, usize> = written.map(|(index, it)| (&it.address, index)).collect();
        let mut graph = RelationGraph::of_state(&walk.state.borrow(), &locations);
        for member in graph.members.iter_mut().filter(|member| member.deposed.is_none()) {
            member.change = written.get(&member.address).copied();
            if let Some(sent) = self.sent_lists.borrow().get(&member.address)
                && let Some(location) = locations.get(&member.provider)
            {
                member.after = Rc::new(Profile::of(location, member.entry, member.address.type_name(), sent, None));
            }
        }

        let mut findings = Findings::new(locations.rules, walk.run.config());
        for owners in collisions::rivals(&graph, &findings) {
            findings.push(Diagnostic::warning(summary(&owners), collisions::explain(&owners)), &owners);
        }
        collisions::check_lists(&graph, &mut findings);
        walk.reporter.report(findings.diagnostics);
    }
}

fn summary(owners: &[&ManagedObject<'_>]) -> String {
    let named: Vec<String> = owners.iter().take(2).map(ToString::to_string).collect();
    format!("{} own one object", named.join(" and "))
}

/// A member that is still to be deleted, and that turns out to have the new object's name or to be its container.
fn doomed_holder<'g, 'r>(
    graph: &'g RelationGraph<'r>,
    own: usize,
    now: &Profile,
    findings: &Findings<'_>,
    has_deleted: &impl Fn(usize) -> bool,
) -> Option<&'g ManagedObject<'r>> {
    let member = &graph.members[own];
    let was_known = |id: &GlobalId| member.after.links.iter().flat_map(|link| &link.other).any(|it| it.text == id.text);
    let containers = now.links.iter().filter(|link| link.kind == RelationKind::Cascades && !link.contains);
    let containers = containers.flat_map(|link| &link.other).filter(|id| !was_known(id));
    let names = now.ids.iter().map(|id| (id, Check::Collision));
    for (id, check) in names.chain(containers.map(|id| (id, Check::Containment))) {
        for &index in graph.stored.get(&id.text).iter().take(MOST_OWNERS) {
            let holder = &graph.members[index];
            let is_doomed = holder.goes() && holder.change.is_some_and(|change| !has_deleted(change));
            if is_doomed && holder.address != member.address && findings.is_on(check, &[holder, member]) {
                return Some(holder);
            }
        }
    }
    None
}

fn wait_for_delete(client: &ResourceClient<'_>, doomed: &ManagedObject<'_>) -> Error {
    let message = format!("{doomed} is still to be deleted, and its delete would remove the new object");
    let diagnostics = client.error("Create has to wait for a delete", format!("{message}.")).into();
    ClassifiedError::new(Cause::Objection, Ruling::of_class(Class::Retry(Reason::Blocked)), message, diagnostics).into()
}
