//! An address in the `-json` stream, with its parts.

use serde_json::{Value as Json, json};

use crate::address::{InstanceAddr, InstanceKey};

pub fn resource(address: &InstanceAddr) -> Json {
    parts(address, "resource")
}

pub fn action(address: &InstanceAddr) -> Json {
    parts(address, "action")
}

fn parts(address: &InstanceAddr, kind: &str) -> Json {
    let name = &address.resource.name;
    json!({
        "addr": address,
        "module": address.resource.module,
        kind: format!("{name}{}", address.key),
        "implied_provider": name.type_name.split('_').next(),
        format!("{kind}_type"): name.type_name,
        format!("{kind}_name"): name.name,
        format!("{kind}_key"): match &address.key {
            InstanceKey::None => Json::Null,
            InstanceKey::Int(index) => json!(index),
            InstanceKey::Str(key) => json!(key),
        },
    })
}
