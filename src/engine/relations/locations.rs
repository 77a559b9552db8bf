//! Finds out where each provider configuration's objects are, and reads data sources for the rules.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::join_all;

use crate::Str;
use crate::address::{Mode, ProviderInstanceAddr};
use crate::engine::pool::Connection;
use crate::engine::providers::message_of;
use crate::engine::run::Run;
use crate::engine::walk::Walk;
use crate::plan::Plan;
use crate::provider::Call;
use crate::rules::{Fact, ProviderLocation, Rules};
use crate::schema::Block;
use crate::state::{Object, State};
use crate::value::{Marks, Value};

/// No read that is only for a check may hold a run up for longer. Providers retry a dead endpoint for minutes.
const READ_TIMEOUT: Duration = Duration::from_secs(20);

/// The provider configurations that have an object of which the rules know something.
pub struct ProviderLocations<'r> {
    pub rules: &'r Rules,
    locations: BTreeMap<ProviderInstanceAddr, ProviderLocation<'r>>,
}

impl<'r> ProviderLocations<'r> {
    pub async fn of_plan(walk: &Walk<'r>, plan: &Plan) -> Self {
        let rules = walk.run.rules();
        let mut providers = described_providers(rules, &walk.state.borrow());
        let managed = plan.changes.iter().filter(|change| change.address.mode() == Mode::Managed);
        for change in managed.filter(|change| change.action.creates()) {
            if rules.describes(&change.provider.config.source, change.address.type_name()) {
                providers.insert(change.provider.clone());
            }
        }
        let locate = async |provider: ProviderInstanceAddr| {
            // A provider that the plan has had no use for is not started for our sake.
            let mut location = match walk.providers.as_planned(&provider) {
                Some(connection) => ask_location(walk.run, &connection).await,
                None => rules.location(&provider, None),
            };
            recall(&mut location, &provider, &walk.state.borrow());
            (provider, location)
        };
        Self { rules, locations: join_all(providers.into_iter().map(locate)).await.into_iter().collect() }
    }

    pub fn of_state(rules: &'r Rules, state: &State) -> Self {
        let locate = |provider| {
            let mut location = rules.location(&provider, None);
            recall(&mut location, &provider, state);
            (provider, location)
        };
        Self { rules, locations: described_providers(rules, state).into_iter().map(locate).collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.locations.is_empty()
    }

    pub fn get(&self, provider: &ProviderInstanceAddr) -> Option<&ProviderLocation<'r>> {
        self.locations.get(provider)
    }
}

fn described_providers(rules: &Rules, state: &State) -> BTreeSet<ProviderInstanceAddr> {
    let mut providers = BTreeSet::new();
    for (address, resource) in state.resources.iter().filter(|(address, _)| address.name.mode == Mode::Managed) {
        let Some(first) = resource.instances.values().next() else { continue };
        let has_identity = first.current.as_ref().is_some_and(|object| object.identity.is_some());
        if has_identity || rules.describes(&first.provider.config.source, &address.name.type_name) {
            providers.extend(resource.instances.values().map(|instance| instance.provider.clone()));
        }
    }
    providers
}

/// A stored object as plain values, which is all that formulas need.
pub fn stored_value(object: &Object) -> Option<Value> {
    Some(Value::from_plain_json(&object.attributes).ok()?.marked_at(&object.sensitive_paths, Marks::SENSITIVE))
}

/// Fills in from stored objects what the provider has not said.
fn recall(location: &mut ProviderLocation<'_>, provider: &ProviderInstanceAddr, state: &State) {
    if location.lacks_facts() {
        let own = state.instances().filter(|(address, it)| address.mode() == Mode::Managed && it.provider == *provider);
        location.recall(&own.filter_map(|(_, instance)| stored_value(instance.current.as_ref()?)).collect::<Vec<_>>());
    }
}

/// The location with what the provider says of itself. It is asked once for each connection.
pub async fn ask_location<'r>(run: &'r Run, connection: &Connection) -> ProviderLocation<'r> {
    let mut location = run.rules().location(&connection.address, Some(&connection.config));
    // What a provider that is not up yet cannot say must not be remembered as its answer.
    if connection.facts.get().is_none() && connection.provider().is_err() {
        location.learn(&vec![None; location.facts().len()]);
        return location;
    }
    let ask = async |fact: &'r Fact| {
        let source = location.source_of(fact)?;
        read(run, connection, source, |block| Some(block.empty())).await.ok().flatten()
    };
    let results = connection.facts.get_or_init(|| join_all(location.facts().iter().map(ask))).await;
    location.learn(results);
    location
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("{0}")]
    Refused(String),
    #[error("there was no answer in {} seconds", READ_TIMEOUT.as_secs())]
    TimedOut,
}

/// Reads a data source once. `None` if it cannot be asked, as when this version of the provider lacks it.
pub async fn read(
    run: &Run,
    connection: &Connection,
    data_source: &Str,
    configure: impl FnOnce(&Block) -> Option<Value>,
) -> Result<Option<Value>, ReadError> {
    let schemas = run.prepared.schemas.get(&connection.address.config.source);
    let schema = schemas.and_then(|schemas| schemas.resource(Mode::Data, data_source));
    let running = connection.provider().ok().filter(|_| connection.config.is_wholly_known() && !run.is_interrupted());
    let Some((config, running)) = schema.and_then(|schema| configure(&schema.block)).zip(running) else {
        return Ok(None);
    };
    let _turn = run.side_reads.acquire().await;
    let call = Call { type_name: data_source, address: None, meta: None, may_defer: true };
    let reply =
        tokio::time::timeout(READ_TIMEOUT, running.read_data(call, &config)).await.or(Err(ReadError::TimedOut))?;
    if reply.crashed {
        connection.lose(&running);
    }
    if reply.has_errors() { Err(ReadError::Refused(message_of(&reply.problems))) } else { Ok(reply.value) }
}
