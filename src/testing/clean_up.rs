//! Destroys one state of a test, after settling the creates that are in doubt.
//!
//! Invariant: an object that only looks like the test's is deleted only if the user has said so.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use crate::address::{InstanceAddr, Mode, Target};
use crate::config::Config;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::engine::{Engine, Setup, Sighting};
use crate::plan::{PlanMode, Request};
use crate::state::State;
use crate::store::Recorder;

pub struct Job<'a> {
    pub recorder: &'a dyn Recorder,
    /// Of the state, if it is on disk.
    pub path: Option<&'a Path>,
    pub ignores_prevent_destroy: bool,
    pub skips_relations: bool,
    pub takes_matches: bool,
}

pub fn has_objects(state: &State) -> bool {
    !state.doubts.is_empty() || state.resources.keys().any(|address| address.name.mode == Mode::Managed)
}

fn is_about_a_doubt(state: &State, diagnostic: &Diagnostic) -> bool {
    let address = diagnostic.subject.as_ref().and_then(|subject| subject.parse::<InstanceAddr>().ok());
    address.is_some_and(|address| state.doubts.contains_key(&address))
}

/// The commands that the engine advises for a doubt would change the directory's real state.
pub fn redirect_doubts(state: &State, diagnostics: &mut Diagnostics) {
    for diagnostic in diagnostics.iter_mut().filter(|each| is_about_a_doubt(state, each)) {
        diagnostic.detail +=
            "\n\nThis is a test's own state, so run none of those commands. The clean-up says what to do.";
    }
}

impl Job<'_> {
    /// What is left of the state, and why.
    pub async fn destroy(&self, mut setup: Setup, mut state: State) -> (State, Diagnostics) {
        if self.ignores_prevent_destroy {
            setup.config = without_prevent_destroy(&setup.config).into();
        }
        let engine = match Engine::new(setup, &state).await {
            Ok(engine) => engine,
            Err(errors) => return (state, errors),
        };
        let sightings = self.settle_doubts(&engine, &mut state).await;
        let mut diagnostics = self.converge(&engine, &mut state, PlanMode::Destroy, Vec::new()).await;
        engine.close().await;

        // The runs have given the module's warnings.
        diagnostics.retain(|it| it.is_error() && !is_about_a_doubt(&state, it));
        diagnostics.extend(state.doubts.keys().map(|address| self.doubt(address, sightings.get(address))));
        (state, diagnostics)
    }

    async fn converge(&self, engine: &Engine, state: &mut State, mode: PlanMode, targets: Vec<Target>) -> Diagnostics {
        let request = Request { mode, targets, skip_relations: self.skips_relations, ..Request::default() };
        let (plan, diagnostics) = engine.plan(state.clone(), &request).await;
        if diagnostics.has_errors() {
            return diagnostics;
        }
        let applied = engine.apply_all(Arc::new(plan), self.recorder).await;
        *state = applied.state;
        applied.diagnostics
    }

    /// Gives what was seen of the doubts. Whatever goes wrong here leaves them standing, which is then reported.
    async fn settle_doubts(&self, engine: &Engine, state: &mut State) -> BTreeMap<InstanceAddr, Sighting> {
        let doubted: Vec<_> = state.doubts.keys().cloned().collect();
        let sightings = engine.look_for_doubted(state, &doubted).await.map(|(seen, _)| seen).unwrap_or_default();
        let sole_match = |address| sightings.get(address).and_then(Sighting::sole_match);

        // Creates with the same arguments have the same match, and only one of them can have made it.
        let mut taken = BTreeSet::new();
        for address in doubted.iter().filter(|_| self.takes_matches) {
            if let Some(found) = sole_match(address).filter(|found| taken.insert((address.type_name(), &found.id)))
                && let Ok((with_object, _)) = engine.import(state.clone(), address, &found.id).await
            {
                *state = with_object;
            }
        }

        // A second apply adopts what is plainly ours, and can safely send a create again whose name is unique.
        let may_settle = |address: &&InstanceAddr| {
            state.doubts.get(*address).is_some_and(|doubt| {
                doubt.import_id.is_some() || sightings.get(*address).is_some_and(|seen| seen.sole_match().is_some())
            })
        };
        let targets: Vec<_> = doubted.iter().filter(may_settle).cloned().map(Target::Resource).collect();
        if !targets.is_empty() {
            self.converge(engine, state, PlanMode::Normal, targets).await;
        }
        sightings
    }

    fn doubt(&self, address: &InstanceAddr, sighting: Option<&Sighting>) -> Diagnostic {
        let mut detail =
            "A request to create it was sent, and may have made an object that the state lacks.".to_owned();
        if let Some(sighting) = sighting {
            detail += &format!("\n{sighting}");
        }
        if let Some(path) = self.path {
            if sighting.is_some_and(|seen| seen.sole_match().is_some()) {
                detail += "\n\nIf the match is the test's own, destroy it with:\n  settle test -cleanup -adopt-matches";
            }
            let clear = ["settle", "doubts", "clear", &format!("-state={}", path.display()), &address.to_string()];
            detail += &format!("\n\nIf there is no object, or you have deleted it:\n  {}", shell_words::join(clear));
        }
        Diagnostic::error(format!("A create is in doubt: {address}"), detail).about(address)
    }
}

fn without_prevent_destroy(config: &Config) -> Config {
    let mut config = config.clone();
    for resource in config.modules.values_mut().flat_map(|module| module.resources.values_mut()) {
        resource.prevent_destroy = None;
    }
    config
}
