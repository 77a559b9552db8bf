//! Takes existing objects into the state, for `import` blocks and for the `import` command.

use std::collections::BTreeMap;

use super::expand::Expansions;
use super::managed::Stop;
use super::refresh::Observed;
use super::{Brief, Planner};
use crate::Str;
use crate::address::{BlockAddr, InstanceAddr, InstanceKey, Mode, ModuleAddr, Target};
use crate::config::Import;
use crate::config::syntax::Expr;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::engine::Engine;
use crate::engine::connections::Timing;
use crate::engine::event::{Event, Task, Verb};
use crate::engine::moves::Moves;
use crate::engine::rounds::Earlier;
use crate::engine::visit::Visit;
use crate::engine::world::{Each, Phase, Site, World};
use crate::eval::Expansion;
use crate::lifecycle::Placement;
use crate::order::NodeId;
use crate::plan::{PlanMode, Request};
use crate::provider::Remote;
use crate::state::State;
use crate::value::{Data, Type, Value};

impl<'e> Planner<'_, 'e> {
    /// The id that an `import` block gives for each instance of the block.
    pub(super) fn imports_into(&self, id: NodeId, expansions: &Expansions<'e>) -> Result<BTreeMap<InstanceAddr, Str>> {
        let mut found = BTreeMap::new();
        let block = self.block(id);
        for import in self.world.config.root().imports.get(block).into_iter().flatten() {
            for each in self.repetitions(import)? {
                let site = self.world.site(&self.world.root()).with_each(each);
                let address = destination(block, import, &site)?;
                let refuse = |summary, detail: String| Err(Diagnostic::error(summary, detail).at(&import.span).into());
                if !expansions
                    .get(&address.resource.module)
                    .is_some_and(|(_, expansion)| expansion.contains(&address.key))
                {
                    return refuse(
                        "Configuration for import target does not exist",
                        format!("The configuration has no instance {address}."),
                    );
                }
                let id =
                    plain(&site, &import.id, "id")?.convert(&Type::String).ok().and_then(|id| id.as_str().cloned());
                let Some(id) = id.filter(|id| !id.is_empty()) else {
                    return refuse("Invalid import id argument", "The id must be a string that is not empty.".into());
                };
                if found.insert(address.clone(), id).is_some() {
                    return refuse("Duplicate import configuration", format!("{address} is imported twice."));
                }
            }
        }
        Ok(found)
    }

    fn repetitions(&self, import: &Import) -> Result<Vec<Each>> {
        let Some(for_each) = &import.for_each else { return Ok(vec![Each::unknown()]) };
        let each = |key: Value, value: &Value| Each { key, value: value.clone() };
        Ok(match plain(&self.world.site(&self.world.root()), for_each, "for_each")?.data() {
            Data::Set(_, items) => items.iter().map(|item| each(item.clone(), item)).collect(),
            Data::List(_, items) | Data::Tuple(items) => {
                items.iter().enumerate().map(|(at, item)| each(at.into(), item)).collect()
            }
            Data::Map(_, fields) | Data::Object(fields) => {
                fields.iter().map(|(key, item)| each(key.clone().into(), item)).collect()
            }
            _ => {
                return Err(Diagnostic::error("Invalid import for_each argument", "It must be a collection.")
                    .at(&for_each.span)
                    .into());
            }
        })
    }

    pub(super) async fn import(&self, visit: &Visit<'_, 'e>, id: &Str, attempt: u32) -> Result<Remote, Stop> {
        let key = (visit.address.clone(), None);
        if let Some((_, found)) = self.brief.observed.objects.borrow().get(&key) {
            return Ok(found.clone());
        }
        let (task, began) = (Task::new(visit.address, Verb::Import), tokio::time::Instant::now());
        let label = Some(("id", id.clone()));
        self.world.engine.emit(Event::Started { task: task.clone(), attempt, label: label.clone() });
        let found = visit.import(id).await?;
        if found.value.is_null() {
            let detail = format!(
                "The provider found no object with the id {id:?}. Check the id, and the provider's region or endpoint."
            );
            return Err(Stop::Invalid(visit.error("Cannot import non-existent remote object", detail).into()));
        }
        self.world.engine.emit(Event::Done { task, label, took: began.elapsed() });
        self.brief.observed.objects.borrow_mut().insert(key, (found.value.clone(), found.clone()));
        Ok(found)
    }

    async fn import_one(&self, address: &InstanceAddr, id: &Str) -> Result<()> {
        let world = self.world;
        let absent = || {
            Diagnostic::error(
                "Import target does not exist",
                format!("The configuration has no managed instance {address}. Add it first."),
            )
        };
        let resource = world
            .config
            .resource(&address.resource.block())
            .filter(|_| address.mode() == Mode::Managed)
            .ok_or_else(absent)?;
        let frame = world.frame(&address.resource.module)?.ok_or_else(absent)?;
        let expansion = world.expansion(&frame, resource)?;
        if !matches!(*expansion, Expansion::Unknown) && !expansion.contains(&address.key) {
            return Err(absent().into());
        }
        let provider = world.site(&frame).with_each(Each::of(&expansion, &address.key)).provider(&resource.provider)?;
        let Some(provider) = provider.filter(|provider| world.is_provider_known(provider).unwrap_or(true)) else {
            return Err(Diagnostic::error(
                "Invalid provider configuration",
                "It depends on values that are not known until apply.",
            )
            .about(address)
            .into());
        };
        let visit = world.visit(address, &provider, Timing::AsPlanned).await?;
        let kept = self
            .import(&visit, id, 1)
            .await
            .and_then(|found| Ok(self.keep(&visit, None, &found, Placement::default(), None)?));
        kept.map_err(|stop| match stop {
            Stop::Provider(trouble) => self.setback(&visit, trouble).diagnostics,
            Stop::Invalid(diagnostics) => diagnostics,
        })
    }
}

/// A value that may be shown and used while planning.
fn plain(site: &Site, expr: &Expr, what: &str) -> Result<Value> {
    let value = site.evaluate(expr)?;
    if value.is_known() && !value.is_null() && value.marks().is_empty() {
        return Ok(value);
    }
    let detail = "It must be known while planning, and not null, sensitive or ephemeral.";
    Err(Diagnostic::error(format!("Invalid import {what} argument"), detail).at(&expr.span).into())
}

fn destination(block: &BlockAddr, import: &Import, site: &Site) -> Result<InstanceAddr> {
    let key = |expr: &Option<Expr>| {
        let Some(expr) = expr else { return Ok(InstanceKey::None) };
        let value = plain(site, expr, "to")?;
        let index = value.as_number().and_then(|number| u64::try_from(number.to_i64()?).ok()).map(InstanceKey::Int);
        let invalid = || {
            Diagnostic::error("Invalid import to argument", "A key must be a string or a whole number.")
                .at(&expr.span)
                .into()
        };
        index.or_else(|| value.as_str().cloned().map(InstanceKey::Str)).ok_or_else(invalid)
    };
    let mut keys = import.keys.iter().map(key).collect::<Result<Vec<_>>>()?;
    let last = keys.pop().unwrap_or_default();
    Ok(ModuleAddr(block.module.0.iter().cloned().zip(keys).collect()).resource(&block.name).instance(last))
}

/// Walks just far enough to configure the instance's provider, and changes nothing else in the state.
pub async fn import(
    engine: &Engine,
    mut state: State,
    address: &InstanceAddr,
    id: &str,
) -> Result<(State, Diagnostics)> {
    if state.instance(address).is_some_and(|instance| instance.current.is_some()) {
        let detail = format!("The state has an object at {address}. To import another, first run `settle state rm`.");
        return Err(Diagnostic::error("Resource already managed", detail).into());
    }
    let world = World::new(engine, Phase::Plan, state.clone(), jiff::Timestamp::now())?;
    let targets = vec![Target::Resource(address.clone())];
    let request = Request { mode: PlanMode::RefreshOnly, skip_refresh: true, targets, ..Request::default() };
    let brief = Brief {
        request: &request,
        earlier: &Earlier::default(),
        observed: &Observed::default(),
        forced: &BTreeMap::new(),
    };
    let walk = async {
        let planner = Planner::new(&world, brief, Moves::default()).walk().await;
        if !world.has_errors() {
            world.reported(planner.import_one(address, &id.into()).await).ok();
        }
    };
    world.leasing(walk).await;
    let diagnostics = world.take_diagnostics();
    let Some(instance) = world.state.take().take(address).filter(|_| !diagnostics.has_errors()) else {
        return Err(diagnostics);
    };
    state.put(address, instance);
    state.doubts.remove(address);
    Ok((state, diagnostics))
}
