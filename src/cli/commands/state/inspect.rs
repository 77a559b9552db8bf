//! The `state` commands that only read.

use std::collections::{BTreeMap, BTreeSet};

use clap::Args;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::selection::{covered, no_match};
use crate::address::{InstanceAddr, Target};
use crate::cli::args::{StateFile, VariableFlags};
use crate::cli::commands::show::schemas_for;
use crate::cli::context::Context;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::engine::stored_ids;
use crate::render::state_text;
use crate::state::{Instance, State};

#[derive(Args)]
pub struct ListFlags {
    /// List only what is in these modules and resources
    addresses: Vec<Target>,
    /// List only objects with this id
    #[arg(long)]
    id: Option<String>,
    #[command(flatten)]
    state: StateFile,
    #[command(flatten)]
    variables: VariableFlags,
}

#[derive(Args)]
#[command(after_help = "Example:\n  settle state identities -json module.network")]
pub struct IdentityFlags {
    /// Print JSON, which is the only form
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    listed: ListFlags,
}

#[derive(Args)]
pub struct ShowFlags {
    /// An instance of a resource
    address: InstanceAddr,
    /// Show sensitive values
    #[arg(long)]
    show_sensitive: bool,
    #[command(flatten)]
    state: StateFile,
    #[command(flatten)]
    variables: VariableFlags,
}

async fn stored(file: &StateFile, context: &Context) -> Result<State> {
    let state = context.find_state(file.path.as_deref()).await?.read(context).await?;
    let detail = "Nothing has been applied in this directory and workspace.";
    Ok(state.ok_or_else(|| Diagnostic::error("No state file was found", detail))?)
}

fn selected<'a>(flags: &ListFlags, state: &'a State) -> Result<Vec<(InstanceAddr, &'a Instance)>> {
    let (mut named, mut unmatched) = (BTreeSet::new(), Diagnostics::default());
    for target in &flags.addresses {
        match covered(target, state) {
            found if found.is_empty() => unmatched.push(no_match(target)),
            found => named.extend(found),
        }
    }
    unmatched.or(())?;
    let mut instances: Vec<_> = state.instances().collect();
    instances.retain(|(address, _)| flags.addresses.is_empty() || named.contains(address));
    instances.retain(|(_, instance)| flags.id.is_none() || flags.id == id_of(instance));
    Ok(instances)
}

pub async fn identities(flags: IdentityFlags, context: Context) -> Result<()> {
    if !flags.json {
        return Err(Diagnostic::error("Invalid flags", "\"state identities\" needs -json.").into());
    }
    let context = &context.with_variables(&flags.listed.variables);
    let state = stored(&flags.listed.state, context).await?;
    let identity = |(address, instance): (InstanceAddr, &Instance)| {
        let (_, json) = instance.current.as_ref()?.identity.as_ref()?;
        // As it is stored, so that its numbers stay exact.
        Some((address.to_string(), RawValue::from_string(json.clone()).ok()?))
    };
    context.view.json(&selected(&flags.listed, &state)?.into_iter().filter_map(identity).collect::<BTreeMap<_, _>>());
    Ok(())
}

pub async fn list(flags: ListFlags, context: Context) -> Result<()> {
    let context = &context.with_variables(&flags.variables);
    let state = stored(&flags.state, context).await?;
    let mut instances = selected(&flags, &state)?;
    // OpenTofu lists shallower modules first.
    instances.sort_by_key(|(address, _)| address.resource.module.0.len());
    instances.iter().for_each(|(address, _)| context.view.data(&address.to_string()));

    let doubts = state.doubts.keys().map(|address| {
        let detail = "A create was sent, and whether it made an object is not known. \"settle plan\" says what to do.";
        Diagnostic::warning(format!("{address} is in doubt"), detail)
    });
    context.view.report(&doubts.collect());
    Ok(())
}

fn id_of(instance: &Instance) -> Option<String> {
    #[derive(Deserialize)]
    struct Attributes {
        id: String,
    }
    serde_json::from_str(&instance.current.as_ref()?.attributes).ok().map(|Attributes { id }| id)
}

pub async fn show(flags: ShowFlags, context: Context) -> Result<()> {
    let context = &context.with_variables(&flags.variables);
    let mut state = stored(&flags.state, context).await?;
    let ids = stored_ids(&context.load_rules()?.1, &state, &flags.address);
    let instance = state.take(&flags.address);
    // With the instance alone, no other provider need be installed or started.
    let mut alone = State::default();
    alone.put(&flags.address, instance.ok_or_else(|| no_match(&Target::Resource(flags.address.clone())))?);
    let schemas = schemas_for(&alone, context).await?;
    context.view.terminal.print(&state_text(&alone, Some(&flags.address), &schemas, flags.show_sensitive)?);
    ids.iter().for_each(|id| context.view.data(&format!("# global ID: {id}")));
    Ok(())
}

pub async fn pull(context: &Context) -> Result<()> {
    if let Some(state) = context.find_state(None).await?.read(context).await? {
        context.view.terminal.print_exactly(&state.encode());
    }
    Ok(())
}
