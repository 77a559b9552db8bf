//! Generates the blocks that `import` blocks lack, as `plan -generate-config-out` does, and changes nothing.

use std::collections::BTreeMap;

use super::context::PlanContext;
use super::resource_blocks::{self, Unwritten};
use super::single_instances::{after_pass, read_each};
use crate::address::{InstanceAddr, InstanceKey, ModuleAddr, Target};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::engine::moves::Moves;
use crate::engine::providers::Timing;
use crate::engine::run::Run;
use crate::engine::scope::Phase;
use crate::engine::walk::Walk;
use crate::plan::{Action, PlanMode, Request};
use crate::rules::Activity;
use crate::state::State;

/// The text of each block, and warnings about them. `targets` limits the other objects that they may refer to.
pub async fn generate(
    run: &Run,
    mut state: State,
    targets: &[Target],
) -> Result<(BTreeMap<InstanceAddr, String>, Diagnostics)> {
    let names = run.config().root().unwritten.iter();
    let addresses: Vec<_> =
        names.map(|name| ModuleAddr::default().resource(name).instance(InstanceKey::None)).collect();
    let mut request = Request { skip_refresh: true, targets: targets.to_vec(), ..Request::default() };
    if !targets.is_empty() {
        request.targets.extend(addresses.iter().cloned().map(Target::Resource));
    }
    let moves = Moves::apply(run.config(), &mut state)?;
    let walk = Walk::new(run, Phase::Plan(PlanMode::Normal), state, jiff::Timestamp::now())?;
    let mut blocks = None;
    after_pass(&walk, &request, &moves, async |context| {
        // The plan that follows gives these warnings again.
        walk.take_diagnostics();
        blocks = write(context, &addresses).await;
    })
    .await;
    let diagnostics = walk.take_diagnostics();
    match blocks {
        Some(blocks) if !diagnostics.has_errors() => Ok((addresses.into_iter().zip(blocks).collect(), diagnostics)),
        _ => Err(diagnostics),
    }
}

async fn write(context: &PlanContext<'_, '_>, addresses: &[InstanceAddr]) -> Option<Vec<String>> {
    let walk = context.walk;
    let (mut imports, mut others) = (BTreeMap::new(), Vec::new());
    context.draft.each_change(|change| {
        if walk.run.config().is_unwritten(&change.address.resource.block()) {
            imports
                .extend(change.importing.clone().map(|key| (change.address.clone(), (change.provider.clone(), key))));
        } else if matches!(change.action, Action::NoOp | Action::Update) && change.deposed.is_none() {
            others.extend(resource_blocks::known(walk, &change.address, &change.provider, change.after.clone()));
        }
    });

    let unwritten = read_each(walk, addresses, async |address| {
        let resource = &walk.run.config().root().resources[&address.resource.name];
        let Some((provider, key)) = imports.get(address) else {
            let detail = "Its import has to wait for changes that are not applied yet. Apply those first.";
            return Err(Diagnostic::error(format!("Cannot generate {address} yet"), detail).at(&resource.span).into());
        };
        let client = walk.providers.client(address, provider, Timing::AsPlanned, Activity::Read)?;
        // The pass has read it, so this makes no call.
        let object = context.refresher.import(&client, key, 1).await?;
        let known = resource_blocks::known(walk, address, provider, object.value.clone());
        let known = known.expect("it is a managed resource of the root module");
        Ok(Unwritten { known, object, provider_name: resource.provider_name.clone() })
    });
    let unwritten: Vec<_> = unwritten.await.into_iter().collect::<Option<_>>()?;
    resource_blocks::write(walk, &unwritten, &others).await
}
