//! The results of `query`, as Terraform gives them, but without secrets.

use serde_json::{Value as Json, json};

use super::stream::info;
use super::text::{CAUTION, inert};
use crate::engine::{Found, Listing};
use crate::provider::ImportKey;
use crate::value::Value;

/// A line for each result: its list, its identity and its name.
pub fn text(listings: &[Listing]) -> String {
    let mut out = String::new();
    for Listing { address, found, .. } in listings.iter().filter(|listing| !listing.found.is_empty()) {
        let identity = |found: &Found| inert(&ImportKey::Identity(found.listed.identity.clone()).label().1).to_string();
        let identities: Vec<_> = found.iter().map(identity).collect();
        let width = identities.iter().map(|text| text.chars().count()).max().unwrap_or(0);
        for (found, identity) in found.iter().zip(identities) {
            out += &format!("{address}   {identity:width$}   {}\n", inert(&found.listed.display_name));
        }
        out.push('\n');
    }
    let empty: Vec<_> = listings.iter().filter(|it| it.found.is_empty()).map(|it| it.address.as_str()).collect();
    if !empty.is_empty() {
        out += &format!("{CAUTION}Warning:{CAUTION:#} list block(s) [{}] returned 0 results.\n\n", empty.join(", "));
    }
    out
}

pub fn stream(listings: &[Listing]) -> String {
    let mut out = String::new();
    for Listing { address, name, request, identity_version, found } in listings {
        let mut say = |kind: &str, news: &str, mut fields: Json| {
            fields["address"] = json!(address);
            fields["resource_type"] = json!(name.type_name);
            out += &info(kind, &format!("{address}: {news}"), json!({ kind: fields }));
        };
        let is_set = |part: &Value| !part.is_null() && part.items().is_none_or(|items| !items.is_empty());
        let has_config = request.config.children().any(is_set);
        say(
            "list_start",
            "Starting query...",
            if has_config { json!({"input_config": shown(&request.config)}) } else { json!({}) },
        );
        for Found { listed, blocks } in found {
            let mut fields = json!({
                "display_name": listed.display_name,
                "identity": shown(&listed.identity),
                "identity_version": identity_version,
            });
            if let Some(object) = &listed.object {
                fields["resource_object"] = shown(object);
            }
            if let Some((resource, import)) = blocks {
                fields["config"] = json!(resource.trim_end());
                fields["import_config"] = json!(import.trim_end());
            }
            say("list_resource_found", "Result found", fields);
        }
        say("list_complete", "List complete", json!({"total": found.len()}));
    }
    out
}

/// With null for what is sensitive.
fn shown(value: &Value) -> Json {
    let text = without_secrets(value).unknown_as_null().to_plain_json();
    text.ok().and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
}

fn without_secrets(value: &Value) -> Value {
    if value.marks_deep().is_empty() {
        value.clone()
    } else if value.marks().is_empty() {
        value.map_children(|_, part| without_secrets(part))
    } else {
        Value::null(value.ty())
    }
}
