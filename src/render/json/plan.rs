//! A plan as JSON. What only settle knows has top-level keys of its own, so that the rest equals OpenTofu's.

use std::rc::Rc;

use super::checks::checks;
use super::configuration::configuration;
use super::document::{Document, Json, View};
use super::state;
use crate::COMPATIBLE_VERSION;
use crate::address::{InstanceAddr, Target};
use crate::config::{Config, Dialect};
use crate::diagnostic::Result;
use crate::plan::{Action, Change, Deferral, Invocation, OutputChange, Plan, PlanMode, Postponed, Why};
use crate::provider::ImportKey;
use crate::render::objects::{AllSchemas, ModuleTree, in_display_order, instance_and_path, schema_of};
use crate::render::plan::{is_sensitive, postponed};
use crate::state::State;
use crate::value::{Step, Value};

const FORMAT_VERSION: &str = "1.2";

pub fn plan_json(plan: &Plan, config: &Config, schemas: &AllSchemas) -> Result<Document> {
    let changes = in_display_order(&plan.changes);
    let is_drift = |change: &&Change| change.action != Action::NoOp || plan.request.mode == PlanMode::RefreshOnly;
    let drift = in_display_order(&plan.drift).into_iter().filter(is_drift);
    let variables = plan.variables.iter().map(|(name, value)| (name, Json::object().with("value", Json::known(value))));
    let outputs = plan.outputs.iter().map(|(name, output)| (name, output_change(output)));
    let identified = changes.iter().filter(|change| change.deposed.is_none() && !change.global_ids.is_empty());
    let global_ids = identified.map(|change| (&change.address, Json::list(&change.global_ids)));
    // As they are written, whichever side of the change they are on.
    let mut invocations: Vec<_> = plan.invocations.iter().collect();
    invocations.sort_by_key(|&invocation| &invocation.address.trigger);
    let prior = Rc::new(plan.prior_state.clone());
    let later = |change: &Change| {
        let (change, prior) = (change.clone(), prior.clone());
        let generated = plan.request.generated.get(&change.address).cloned();
        // OpenTofu's changes have no identities.
        let has_identities = config.dialect == Dialect::Terraform;
        Json::later(move || resource_change(&change, has_identities.then_some(&*prior), generated.as_deref()))
    };
    let document = Json::object()
        .with("format_version", FORMAT_VERSION)
        .with("terraform_version", COMPATIBLE_VERSION)
        .with_any("variables", Json::map(variables))
        .with("planned_values", planned_values(plan, &changes, schemas)?)
        .with_any("resource_drift", Json::list(drift.map(later)))
        .with_any("resource_changes", Json::list(changes.iter().copied().map(later)))
        .with_any("deferred_changes", Json::list(plan.deferred.iter().map(|each| deferral(each, plan, config))))
        .with_any("action_invocations", Json::list(invocations.into_iter().map(invocation)))
        .with_any("output_changes", Json::map(outputs))
        .with("prior_state", prior_state(plan, schemas)?)
        .with("configuration", configuration(config, schemas)?)
        .with_any("relevant_attributes", relevant(plan))
        .with_any("checks", checks(&plan.checks))
        .with_any("global_ids", Json::map(global_ids))
        .with("timestamp", jiff::Timestamp::from_second(plan.planned_at).ok().map(Json::text))
        .with_any("minimal_refresh", plan.request.minimal_refresh)
        .with("applyable", plan.is_applyable())
        .with("complete", plan.is_complete())
        .with("errored", plan.errored);
    Ok(Document(document))
}

/// As in OpenTofu, it has no check results, and its outputs are the planned ones wherever those are known.
fn prior_state(plan: &Plan, schemas: &AllSchemas) -> Result<Option<Json>> {
    let mut outputs = plan.prior_state.outputs.clone();
    for (name, output) in &plan.outputs {
        if output.action != Action::Delete && output.after.is_wholly_known() {
            outputs.insert(name.clone(), output.after.clone());
        }
    }
    outputs.retain(|_, value| !value.is_null());
    state::document(&plan.prior_state, &outputs, schemas)
}

fn planned_values(plan: &Plan, changes: &[&Change], schemas: &AllSchemas) -> Result<Json> {
    let remains = |change: &&Change| change.deposed.is_none() && change.action != Action::Delete;
    let mut remaining: Vec<_> = changes.iter().copied().filter(remains).collect();
    remaining.sort_by_cached_key(|change| change.address.to_string());
    let mut tree = ModuleTree::default();
    for change @ Change { address, provider, action, after, .. } in remaining {
        let source = &provider.config.source;
        let schema = schema_of(schemas, source, &address.resource.name)?;
        // Here OpenTofu leaves the schema's marks off replacements and reads. We do so only where no secret is shown.
        let is_fresh = action.is_replace() || *action == Action::Read;
        let after = if is_fresh { &schema.block.unmark_vacant(after) } else { after };
        let (own, source, after) = (address.clone(), source.clone(), after.clone());
        let identity = identity_after(change, &plan.prior_state).cloned();
        let instance = move || state::with_values(state::instance(&own, &source), schema.version, &after);
        tree.add(&address.resource.module, Json::later(move || state::with_identity(instance(), identity.as_ref())));
    }
    let outputs = plan.outputs.iter().filter(|(_, output)| output.action != Action::Delete);
    let outputs = outputs.map(|(name, output)| (name, state::output(&output.after, is_sensitive(output), None)));
    Ok(Json::object()
        .with_any("outputs", Json::map(outputs))
        .with("root_module", state::module(None, tree, &|each| each)))
}

/// `all_known` is what `after_unknown` holds when nothing is unknown.
fn values(action: Action, before: &Value, after: &Value, all_known: Json) -> Json {
    let actions: &[_] = match action {
        Action::NoOp => &["no-op"],
        Action::Create => &["create"],
        Action::Read => &["read"],
        Action::Update => &["update"],
        Action::DeleteThenCreate => &["delete", "create"],
        Action::CreateThenDelete => &["create", "delete"],
        Action::ForgetThenCreate => &["forget", "create"],
        Action::Delete => &["delete"],
        Action::Forget => &["forget"],
    };
    let unknown = if after.is_wholly_known() { all_known } else { Json::Value(View::Unknown, after.clone()) };
    Json::object()
        .with("actions", Json::list(actions.iter().copied()))
        .with("before", Json::known(before))
        .with("after", after.is_known().then(|| Json::known(after)))
        .with("after_unknown", unknown)
}

fn output_change(output: &OutputChange) -> Json {
    values(output.action, &output.before, &output.after, false.into())
        .with("before_sensitive", is_sensitive(output))
        .with("after_sensitive", is_sensitive(output))
}

/// The identity of the object that a change starts from, as refreshing left it, with the version of its schema.
fn identity_before<'p>(change: &Change, prior: &'p State) -> Option<&'p (u64, String)> {
    let instance = prior.instance(&change.address)?;
    change.deposed.as_ref().map_or(instance.current.as_ref(), |key| instance.deposed.get(key))?.identity.as_ref()
}

/// An object keeps its identity. That of a new one is not known yet.
fn identity_after<'p>(change: &Change, prior: &'p State) -> Option<&'p (u64, String)> {
    identity_before(change, prior).filter(|_| matches!(change.action, Action::NoOp | Action::Update))
}

fn resource_change(change: &Change, identities: Option<&State>, generated: Option<&str>) -> Json {
    let details = values(change.action, &change.before, &change.after, Json::object())
        .with("before_sensitive", Json::Value(View::Sensitive, change.before.clone()))
        .with("after_sensitive", Json::Value(View::Sensitive, change.after.clone()))
        .with_any("replace_paths", Json::list(change.replace_paths.iter().map(|path| Json::list(&path.0))))
        .with("before_identity", identities.and_then(|prior| state::identity(identity_before(change, prior)?)))
        .with("after_identity", identities.and_then(|prior| state::identity(identity_after(change, prior)?)))
        .with("importing", change.importing.as_ref().map(importing))
        .with("generated_config", generated.map(|block| Json::text(block.trim_end())));
    state::instance(&change.address, &change.provider.config.source)
        .with("previous_address", change.moved_from.as_ref().map(Json::text))
        .with_any("module_address", Json::text(&change.address.resource.module))
        .with("deposed", change.deposed.as_ref())
        .with("change", details)
        .with("action_reason", change.why.as_ref().map(action_reason))
}

fn importing(key: &ImportKey) -> Json {
    match key {
        ImportKey::Id(id) => Json::object().with_any("id", id),
        ImportKey::Identity(identity) => Json::object().with("identity", Json::known(identity)),
    }
}

fn invocation(Invocation { address, provider, config }: &Invocation) -> Json {
    let name = &address.action.resource.name;
    let json = Json::object()
        .with("address", Json::text(&address.action))
        .with("type", &name.type_name)
        .with("name", &name.name)
        .with("config_values", Json::known(config))
        .with("config_sensitive", Json::Value(View::Sensitive, config.clone()))
        .with("config_unknown", Json::Value(View::Unknown, config.clone()))
        .with("provider_name", Json::text(&provider.config.source));
    let Some(trigger) = &address.trigger else { return json.with("invoke_action_trigger", Json::object()) };
    let trigger = Json::object()
        .with("triggering_resource_address", Json::text(&trigger.resource))
        .with("action_trigger_event", format!("{:?}", trigger.event))
        .with("action_trigger_block_index", trigger.block_index as u64)
        .with("actions_list_index", trigger.list_index as u64);
    json.with("lifecycle_action_trigger", trigger)
}

/// The format says that readers must pass over reasons that they do not know.
pub fn action_reason(why: &Why) -> &'static str {
    match why {
        Why::Tainted => "replace_because_tainted",
        Why::Requested => "replace_by_request",
        Why::Triggered => "replace_by_triggers",
        Why::CannotUpdate => "replace_because_cannot_update",
        Why::ContainerReplaced(_) => "replace_because_container_replaced",
        Why::AttachmentReplaced(_) => "replace_because_attachment_replaced",
        Why::NoResourceConfig => "delete_because_no_resource_config",
        Why::NoModule => "delete_because_no_module",
        Why::WrongRepetition => "delete_because_wrong_repetition",
        Why::CountIndex => "delete_because_count_index",
        Why::EachKey => "delete_because_each_key",
        Why::Disabled => "delete_because_enabled_false",
        Why::NoMoveTarget => "delete_because_no_move_target",
        Why::SharedWith(_) => "forget_because_object_shared",
        Why::DestroyIsOff => "forgot_because_lifecycle_destroy_in_config",
        Why::DestroyWasOff => "forgot_because_lifecycle_destroy_in_state",
        Why::ConfigUnknown => "read_because_config_unknown",
        Why::DependencyPending => "read_because_dependency_pending",
        Why::InCheckBlock => "read_because_check_nested",
    }
}

pub fn deferral_reason(why: &Postponed) -> &'static str {
    match why {
        Postponed::InstancesUnknown(_) => "instance_count_unknown",
        Postponed::ProviderConfigUnknown => "provider_config_unknown",
        Postponed::ResourceConfigUnknown => "resource_config_unknown",
        Postponed::AbsentPrerequisite => "absent_prereq",
        Postponed::Behind(_) | Postponed::InUseBy(_) => "deferred_prereq",
    }
}

/// What is deferred is not in `resource_changes`, so a policy check must find here what kinds of object are to come.
fn deferral(deferral: &Deferral, plan: &Plan, config: &Config) -> Json {
    let mut change = match &deferral.target {
        Target::Resource(address) => deferred_resource(address, plan, config),
        Target::Module(_) => {
            let blocks =
                config.modules.iter().flat_map(|(path, module)| module.resources.keys().map(|name| path.block(name)));
            let inside = blocks.filter(|block| deferral.target.touches(block));
            let resources = inside.map(|block| deferred_resource(&block.without_keys(), plan, config));
            Json::object().with("address", Json::text(&deferral.target)).with("resources", Json::list(resources))
        }
    };
    // Of the others, it is not known yet what will be done.
    if matches!(deferral.why, Postponed::InUseBy(_)) {
        change = change.with("change", Json::object().with("actions", Json::list(["delete"])));
    }
    Json::object()
        .with("reason", deferral_reason(&deferral.why))
        .with("detail", postponed(&deferral.why))
        .with("resource_change", change)
}

fn deferred_resource(address: &InstanceAddr, plan: &Plan, config: &Config) -> Json {
    let (module, name) = (&address.resource.module, &address.resource.name);
    let block = config.modules.get(&module.path()).and_then(|module| module.resources.get(name));
    let stored = plan.prior_state.instance(address).map(|instance| &instance.provider.config.source);
    match block.map(|block| &block.provider.config.source).or(stored) {
        Some(provider) => state::instance(address, provider).with_any("module_address", Json::text(module)),
        None => Json::object().with("address", Json::text(address)),
    }
}

fn relevant(plan: &Plan) -> Json {
    let parts = plan.relevant.iter().map(instance_and_path);
    let mut parts: Vec<_> = parts.map(|(instance, path)| (instance.to_string(), path)).collect();
    parts.sort();
    let part = |(resource, path): (String, &[Step])| {
        Json::object().with("resource", resource).with("attribute", Json::list(path))
    };
    Json::list(parts.into_iter().map(part))
}
