//! What the `-json` stream says of actions, in Terraform's form.

use serde_json::{Value as Json, json};

use super::stream_address::{action, resource};
use crate::address::InvocationAddr;
use crate::engine::{Event, Verb};

pub fn planned(address: &InvocationAddr) -> Json {
    let Some(trigger) = &address.trigger else {
        return json!({"action_addr": action(&address.action), "action_trigger": {}});
    };
    let trigger = json!({
        "triggering_resource": resource(&trigger.resource),
        "triggering_event": format!("{:?}", trigger.event),
        "action_trigger_block_index": trigger.block_index,
        "actions_list_index": trigger.list_index,
    });
    json!({"action_addr": action(&address.action), "lifecycle_trigger": trigger})
}

/// The type, the text and the hook of the event's message, if Terraform has one for it.
pub fn hook(event: &Event) -> Option<(&'static str, String, Json)> {
    let (kind, task, more) = match event {
        Event::Started { task, attempt: 1, .. } => ("action_start", task, None),
        Event::ActionProgress { task, message } => ("action_progress", task, Some(("message", message))),
        Event::Done { task, .. } => ("action_complete", task, None),
        Event::Failed { task, message, .. } => ("action_errored", task, Some(("error", message))),
        _ => return None,
    };
    if task.verb != Verb::Invoke {
        return None;
    }
    let mut hook = json!({"action": action(&task.address)});
    let mut text = match event {
        Event::Started { .. } => format!("Action started: {}", task.address),
        Event::Done { .. } => format!("Action complete: {}", task.address),
        Event::Failed { .. } => format!("Action errored: {}", task.address),
        _ => task.address.to_string(),
    };
    if let Some((name, words)) = more {
        hook[name] = json!(words);
        text += &format!(" - {words}");
    }
    let Some(trigger) = &task.trigger else {
        hook["invoke"] = json!({});
        return Some((kind, text, hook));
    };
    hook["lifecycle"] = json!({
        "resource": resource(&trigger.resource),
        "trigger_index": trigger.block_index,
        "actions_index": trigger.list_index,
        "trigger_event": format!("{:?}", trigger.event),
    });
    let text = match event {
        Event::Started { .. } => format!("{}.trigger[{}]: {text}", trigger.resource, trigger.block_index),
        _ => format!("{} ({}): {text}", trigger.resource, trigger.block_index),
    };
    Some((kind, text, hook))
}
