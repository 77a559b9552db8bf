//! Runs the `list` blocks, as `settle query` does, and changes nothing.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::resource_blocks::{self, Unwritten};
use super::single_instances::{after_pass, read_each};
use crate::Str;
use crate::address::{InstanceAddr, InstanceKey, ModuleAddr, ProviderInstanceAddr, ResourceName, Target};
use crate::config::{List, QueryStep};
use crate::diagnostic::{Diagnostic, Diagnostics, Severity};
use crate::engine::error::{Error, Result};
use crate::engine::holders::Held;
use crate::engine::lists::{self, QueryValues};
use crate::engine::moves::Moves;
use crate::engine::providers::{Timing, describe_all};
use crate::engine::run::Run;
use crate::engine::scope::{Phase, RepetitionData, in_shape_of};
use crate::engine::walk::Walk;
use crate::eval::{CheckedBody, Expansion};
use crate::generate::{self, Known};
use crate::lifecycle;
use crate::order::{Node, referent};
use crate::plan::{PlanMode, Request};
use crate::provider::{ImportKey, ListRequest, Listed};
use crate::rules::Activity;
use crate::state::State;
use crate::value::{Type, Value};

/// What one instance of a `list` block has found.
pub struct Listing {
    pub address: String,
    pub name: ResourceName,
    /// With its marks.
    pub request: ListRequest,
    pub identity_version: u64,
    pub found: Vec<Found>,
}

pub struct Found {
    pub listed: Listed,
    /// Its `resource` block and its `import` block, if they were asked for and it needs them.
    pub blocks: Option<(String, String)>,
}

/// An instance of a `list` block.
struct Asking<'e> {
    list: &'e List,
    key: InstanceKey,
    /// Among the instances of its block.
    position: usize,
    provider: ProviderInstanceAddr,
    request: ListRequest,
}

/// The lists that got their answers. The diagnostics have an error if any did not.
pub async fn query(run: &Run, mut state: State, generates: bool) -> (Vec<Listing>, Diagnostics) {
    let begun = Moves::apply(run.config(), &mut state)
        .and_then(|moves| Ok((moves, Walk::new(run, Phase::Plan(PlanMode::Normal), state, jiff::Timestamp::now())?)));
    let (moves, walk) = match begun {
        Ok(begun) => begun,
        Err(errors) => return (Vec::new(), errors),
    };
    let mut bodies = BTreeMap::new();
    for list in lists_in(run.config().root().query.iter().flatten()) {
        bodies.extend(walk.reporter.keep(lists::checked_body(&walk, list)).map(|body| (&list.name, body)));
    }

    let mut listings = Vec::new();
    let mut work = async || {
        check_variables(&walk);
        let askings = run_stages(&walk, &bodies, &mut listings).await;
        if generates && !walk.reporter.has_errors() {
            add_blocks(&walk, &askings, &mut listings).await;
        }
    };
    // Without targets, the whole configuration would be planned.
    let request = Request { skip_refresh: true, targets: prerequisites(&walk), ..Request::default() };
    if request.targets.is_empty() {
        work().await;
    } else {
        after_pass(&walk, &request, &moves, async |_| work().await).await;
    }
    (listings, walk.take_diagnostics())
}

fn lists_in<'e>(steps: impl IntoIterator<Item = &'e QueryStep>) -> impl Iterator<Item = &'e List> {
    steps.into_iter().filter_map(|step| if let QueryStep::List(list) = step { Some(&**list) } else { None })
}

/// The resources that the lists and their providers refer to, at any distance.
fn prerequisites(walk: &Walk<'_>) -> Vec<Target> {
    let (config, references) = (walk.run.config(), &walk.references);
    let steps = || config.root().query.iter().flatten();
    let named = steps().flat_map(QueryStep::references).filter_map(|it| referent(config, config.root(), &it.subject));
    let providers = lists_in(steps()).map(|list| Node::Provider(list.provider(config.root()).config));
    let ids = named.chain(providers).filter_map(|node| references.id(&node));
    let reached: BTreeSet<_> = ids.flat_map(|id| references.reached(id).chain([id])).collect();
    let mut targets = Vec::new();
    for block in reached.into_iter().filter_map(|id| references.node(id).block()) {
        // Only a whole module stands for all instances of its call.
        targets.push(match block.module.0.first() {
            Some(call) => Target::Module(ModuleAddr::default().child(call, InstanceKey::None)),
            None => Target::Resource(root_instance(&block.name)),
        });
    }
    targets
}

fn check_variables(walk: &Walk<'_>) {
    let config = walk.run.config();
    for name in config.root().variables.keys() {
        let node = Node::Variable(config.root().path.clone(), name.clone());
        walk.checks.evaluate_node(&walk.names, config, &node, Severity::Error).ok();
    }
}

/// Gives the instance that each of `listings` came from. A stage with an error is the last.
async fn run_stages<'e>(
    walk: &Walk<'e>,
    bodies: &BTreeMap<&ResourceName, CheckedBody>,
    listings: &mut Vec<Listing>,
) -> Vec<Asking<'e>> {
    let (mut values, mut answered) = (QueryValues::new(walk), Vec::new());
    for stage in &walk.run.config().root().query {
        if walk.reporter.has_errors() {
            break;
        }
        let (mut expansions, mut askings) = (Vec::new(), Vec::new());
        for step in stage {
            match step {
                QueryStep::Local(local) => values.add_local(local),
                QueryStep::List(list) => {
                    let expanded = instances(walk, &values, list, &bodies[&list.name], &mut askings);
                    expansions.extend(walk.reporter.keep(expanded).map(|expansion| (list, expansion)));
                }
            }
        }
        let answers = read_each(walk, &askings, async |asking| ask(walk, asking, &bodies[&asking.list.name]).await);
        let first = listings.len();
        for (listing, asking) in answers.await.into_iter().zip(askings) {
            if let Some(listing) = listing {
                listings.push(listing);
                answered.push(asking);
            }
        }
        for (list, expansion) in expansions {
            let own = listings[first..].iter().filter(|listing| listing.name == list.name);
            values.set_list(list, in_shape_of(&expansion, own.map(Listing::value).collect()));
        }
    }
    answered
}

fn instances<'e>(
    walk: &Walk<'e>,
    values: &QueryValues,
    list: &'e List,
    body: &CheckedBody,
    askings: &mut Vec<Asking<'e>>,
) -> Result<Expansion> {
    let expansion = values.expand(list)?;
    if matches!(expansion, Expansion::Unknown) {
        return Err(lists::not_known("Its count or for_each", &list.span));
    }
    for (position, key) in expansion.keys().into_iter().enumerate() {
        let repetition = RepetitionData::of(&expansion, &key);
        let scope = walk.names.root_scope().with_repetition(repetition.clone());
        let provider = match walk.providers.instance_for(&scope, &list.provider(walk.run.config().root()))? {
            Some(provider) if walk.providers.is_known(&provider)? => provider,
            _ => return Err(lists::not_known("Its provider", &list.span)),
        };
        askings.push(Asking { list, key, position, provider, request: values.request(list, body, repetition)? });
    }
    Ok(expansion)
}

async fn ask(walk: &Walk<'_>, asking: &Asking<'_>, body: &CheckedBody) -> Result<Listing> {
    let Asking { list, key, provider, request, .. } = asking;
    let (address, stand_in) = (format!("{}{key}", list.address()), root_instance(&list.name));
    let client = walk.providers.client(&stand_in, provider, Timing::AsPlanned, Activity::Read)?;
    let found = client.classify(Activity::Read, client.calls.list(request).await);
    walk.reporter.report(describe_all(&client.calls.warnings.take(), Some(body), &address));
    let found = found.map_err(|mut error| {
        if let Error::Provider(error) = &mut error {
            for diagnostic in error.diagnostics.iter_mut() {
                *diagnostic = diagnostic.clone().at(&list.span).about(&address);
            }
        }
        error
    })?;
    found.iter().filter_map(|listed| listed.object.as_ref()).for_each(|object| walk.run.secrets.learn(object));
    Ok(Listing {
        address,
        name: list.name.clone(),
        request: request.clone(),
        identity_version: client.schema().identity.as_ref().map_or(0, |identity| identity.version),
        found: found.into_iter().map(|listed| Found { listed, blocks: None }).collect(),
    })
}

fn root_instance(name: &ResourceName) -> InstanceAddr {
    ModuleAddr::default().resource(name).instance(InstanceKey::None)
}

impl Listing {
    /// What a reference to its instance gives.
    fn value(&self) -> Value {
        let result = |Found { listed, .. }: &Found| {
            Value::object([
                ("display_name", listed.display_name.as_str().into()),
                ("identity", listed.identity.clone()),
                ("state", listed.object.clone().unwrap_or_else(|| Value::null(Type::Dynamic))),
            ])
        };
        Value::object([("config", self.request.config.clone()), ("data", Value::tuple(self.found.iter().map(result)))])
    }
}

/// A result that is to get blocks.
struct Newcomer<'a> {
    asking: &'a Asking<'a>,
    /// Of its listing, and of itself in that.
    place: (usize, usize),
    address: InstanceAddr,
    identity: Value,
}

/// An object that is managed already, or that two lists have found, must not get a second owner.
async fn add_blocks(walk: &Walk<'_>, askings: &[Asking<'_>], listings: &mut [Listing]) {
    let newcomers = newcomers(walk, askings, listings);
    let objects = read_each(walk, &newcomers, async |Newcomer { asking, address, identity, .. }| {
        // A list may show an object otherwise than the import that the next plan makes.
        let client = walk.providers.client(address, &asking.provider, Timing::AsPlanned, Activity::Read)?;
        client.import_by(&ImportKey::Identity(identity.clone())).await
    })
    .await;

    let pending = PendingImports::of(walk);
    let (mut unwritten, mut places) = (Vec::new(), Vec::new());
    for (newcomer, object) in newcomers.iter().zip(objects) {
        let (Newcomer { asking, address, .. }, Some(object)) = (newcomer, object) else { return };
        // A state that OpenTofu wrote has no identities.
        let id = object.value.get("id").and_then(Value::as_str).map(|id| &**id);
        let is_held = id.is_some_and(|id| is_held_without_identity(walk, newcomer, id));
        if object.value.is_null() || is_held || pending.names(newcomer, id) {
            continue;
        }
        walk.run.secrets.learn(&object.value);
        let known = resource_blocks::known(walk, address, &asking.provider, object.value.clone());
        let known = known.expect("it is a managed resource of the root module");
        unwritten.push(Unwritten { known, object, provider_name: asking.list.provider_name.clone() });
        places.push(newcomer);
    }
    let passed_over = listings.iter().map(|listing| listing.found.len()).sum::<usize>() - unwritten.len();
    if passed_over > 0 {
        let detail = "Each is in the state or has an import block, was found by another list too, or has gone since.";
        walk.reporter.report(Diagnostic::warning(format!("No blocks for {passed_over} of the results"), detail));
    }

    let blocks = resource_blocks::write(walk, &unwritten, &stored_objects(walk)).await.unwrap_or_default();
    for ((block, unwritten), Newcomer { place, address, identity, .. }) in
        blocks.into_iter().zip(&unwritten).zip(places)
    {
        let import = generate::import_block(address, unwritten.provider_argument().as_deref(), identity);
        listings[place.0].found[place.1].blocks = Some((block, import));
    }
}

/// An object with the same id is another if it differs in a part of the identity, such as the region.
fn is_held_without_identity(walk: &Walk<'_>, newcomer: &Newcomer, id: &str) -> bool {
    let holds = |holder: &InstanceAddr, held: Held| {
        let agrees = |stored: Value| {
            newcomer
                .identity
                .given_fields()
                .all(|(name, part)| stored.get(name).is_none_or(|it| it.is_null() || it == part))
        };
        holder.type_name() == newcomer.address.type_name()
            && held.object.identity.is_none()
            && Value::from_plain_json(&held.object.attributes).ok().is_none_or(agrees)
    };
    walk.holders.find(id, holds).is_some()
}

/// The literal ids and identities of the `import` blocks, by type.
struct PendingImports(BTreeMap<Str, Vec<Value>>);

impl PendingImports {
    fn of(walk: &Walk<'_>) -> Self {
        let mut by_type: BTreeMap<Str, Vec<Value>> = BTreeMap::new();
        for (block, imports) in &walk.run.config().root().imports {
            let literals = imports.iter().filter(|import| import.id.references().into_iter().next().is_none());
            let keys = literals.filter_map(|import| walk.names.root_scope().evaluate(&import.id).ok());
            by_type.entry(block.name.type_name.clone()).or_default().extend(keys);
        }
        Self(by_type)
    }

    fn names(&self, newcomer: &Newcomer, id: Option<&str>) -> bool {
        self.0.get(newcomer.address.type_name()).into_iter().flatten().any(|key| match key.as_str() {
            Some(text) => Some(&**text) == id,
            None => key.given_fields().all(|(name, part)| newcomer.identity.get(name) == Some(part)),
        })
    }
}

/// Named as Terraform names them: after the block, the position of its instance if it repeats, and their own.
fn newcomers<'a>(walk: &Walk<'_>, askings: &'a [Asking<'a>], listings: &[Listing]) -> Vec<Newcomer<'a>> {
    let state = walk.state.borrow();
    let mut taken: BTreeSet<ResourceName> = walk.run.config().root().resources.keys().cloned().collect();
    taken.extend(state.resources.keys().filter(|it| it.module.is_root()).map(|it| it.name.clone()));
    let (mut newcomers, mut seen) = (Vec::new(), HashSet::new());
    for (outer, (asking, listing)) in askings.iter().zip(listings).enumerate() {
        let type_name = &listing.name.type_name;
        let instance = if asking.key == InstanceKey::None { String::new() } else { format!("_{}", asking.position) };
        let mut names = (0..).map(|number| ResourceName {
            name: format!("{}{instance}_{number}", listing.name.name).into(),
            ..listing.name.clone()
        });
        for (inner, Found { listed: Listed { identity, .. }, .. }) in listing.found.iter().enumerate() {
            if seen.insert((type_name, identity)) && !walk.holders.has_identity(type_name, identity) {
                let name = names.find(|name| taken.insert(name.clone())).expect("the numbers do not end");
                newcomers.push(Newcomer {
                    asking,
                    place: (outer, inner),
                    address: root_instance(&name),
                    identity: identity.clone(),
                });
            }
        }
    }
    newcomers
}

/// Those that the root module still has a block for.
fn stored_objects(walk: &Walk<'_>) -> Vec<Known> {
    let state = walk.state.borrow();
    let mut objects = Vec::new();
    for (address, instance) in state.instances() {
        let block = address.resource.block();
        let prepared = walk.run.prepared.resources.get(&block).filter(|_| !walk.run.config().is_unwritten(&block));
        let current = instance.current.as_ref().filter(|object| !object.tainted);
        if let Some(object) = prepared.zip(current).and_then(|(it, object)| lifecycle::decode(&it.schema, object)) {
            objects.extend(resource_blocks::known(walk, &address, &instance.provider, object.value));
        }
    }
    objects
}
