//! What a request to Vault does, and what its answer says was made.
//!
//! Vault reads, writes and revokes with the same methods, so the path decides. Invariant: a token is known only by its
//! accessor, so no name that is shown can be used to log in.

use http::Method;
use serde_json::Value as Json;

use super::fields::Fields;
use super::request::{Effect, Made, Name, Protocol, Request, segments};
use super::{Answer, Sent};

/// The parts of an answer that change with the time or with the call.
pub const NOISE: [&str; 3] = ["request_id", "data.ttl", "lease_duration"];
/// The fields of a request that name what Vault has issued.
const ACCESSORS: [&str; 2] = ["accessor", "secret_id_accessor"];
/// Where an answer names what was issued, and the kind of that.
const ISSUED: [(&str, &str); 3] = [
    ("/auth/accessor", "token"),
    ("/wrap_info/wrapped_accessor", "wrapped credential"),
    ("/data/secret_id_accessor", "secret ID"),
];
/// The last segments of the paths that change an object, or do something with it, and make none.
const SETTINGS: [&str; 6] = ["config", "tune", "renew", "role-id", "remount", "password"];

pub fn read(sent: &Sent) -> Request {
    let segments = segments(sent);
    let path: Vec<&str> = segments.iter().map(String::as_str).skip_while(|segment| *segment != "v1").skip(1).collect();
    let body: Json = serde_json::from_slice(sent.body()).unwrap_or_default();
    let last = path.last().copied().unwrap_or_default();
    let accessor = ACCESSORS.iter().find_map(|field| body[field].as_str());
    let is_session = is_session(&path, &body);
    let is_lookup = matches!(path[..], ["auth", .., "lookup" | "lookup-accessor"] | ["identity", "lookup", _]);
    let is_upkeep = matches!(path[..], ["auth", "token", operation] if !operation.starts_with("create"));
    let effect = match *sent.method() {
        Method::DELETE => Effect::Delete,
        Method::POST | Method::PUT if is_lookup || is_session => Effect::Read,
        Method::POST | Method::PUT if accessor.is_some() && ["revoke-accessor", "destroy"].contains(&last) => {
            Effect::Delete
        }
        Method::POST | Method::PUT if !SETTINGS.contains(&last) && !is_upkeep => Effect::Create,
        Method::POST | Method::PUT | Method::PATCH => Effect::Update,
        _ => Effect::Read,
    };

    // Only these parts of a path are Vault's own words. The others may be the user's names.
    let (subject, container) = match path[..] {
        ["auth", "token", operation, ..] => (format!("auth/token/{operation}"), None),
        [root @ ("sys" | "identity"), kind, ..] => (format!("{root}/{kind}"), None),
        ["auth", mount, ..] => ("auth method".into(), Some(format!("auth/{mount}"))),
        _ => ("secrets engine".into(), path.first().map(ToString::to_string)),
    };
    let mut request = Request::new(Protocol::Vault, sent, &subject, effect);
    // Version 2 of the key-value store has several paths for one secret.
    let own = accessor.map_or_else(|| path.join("/").replacen("/metadata/", "/data/", 1), String::from);
    request.names.push(Name::own(&own));
    request.names.extend(path.iter().map(|segment| Name::other(segment)));
    if effect != Effect::Read {
        let mut fields = Fields::default();
        fields.add_body(sent.body());
        request.set_fields(fields, sent);
    }
    let noun = match path[..] {
        ["sys" | "identity", ..] => subject,
        [.., collection, _] => collection.into(),
        _ => last.into(),
    };
    Request { noun, container, is_incidental: is_session, ..request }
}

/// Whether the provider asks for its own sake. Each of its processes logs in and takes a token that it leaves to expire.
fn is_session(path: &[&str], body: &Json) -> bool {
    match path {
        ["auth", "token", "create"] => {
            body["policies"].is_null()
                && body["renewable"] == false
                && body["ttl"].is_string()
                && body["ttl"] == body["explicit_max_ttl"]
        }
        ["auth", "token", "lookup-self"] | ["sys", "seal-status" | "health"] => true,
        ["auth", _, "login"] | ["auth", _, "login", _] => true,
        _ => false,
    }
}

pub fn made(request: &Request, answer: &Answer) -> Option<Made> {
    let path = request.own_name()?;
    let reply: Json = serde_json::from_slice(answer.body()).unwrap_or_default();
    let text = |pointer: &str| reply.pointer(pointer)?.as_str().filter(|text| !text.is_empty()).map(String::from);
    if let Some((accessor, kind)) = ISSUED.iter().find_map(|(pointer, kind)| Some((text(pointer)?, *kind))) {
        return Some(Made { kind: kind.into(), ids: vec![accessor.clone()], assigned: vec![accessor], chosen: vec![] });
    }
    let kind = request.noun.clone();
    // Entities, groups and their aliases get an id, under which they are then found.
    if let Some(id) = text("/data/id").filter(|_| kind.starts_with("identity/")) {
        let at = format!("{kind}/id/{id}");
        return Some(Made { kind, ids: vec![at.clone(), id.clone()], assigned: vec![at, id], chosen: vec![] });
    }
    // A resource's id is the path, or the end of it.
    let ends = path.match_indices('/').map(|(at, _)| &path[at + 1..]);
    let ids = std::iter::once(path).chain(ends).map(String::from).collect();
    Some(Made { kind, ids, assigned: vec![], chosen: vec![path.into()] })
}
