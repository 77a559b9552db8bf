//! What a request to a Kubernetes API server does, and what its answer says was made.

use http::{Method, StatusCode};
use serde_json::Value as Json;

use super::fields::Fields;
use super::request::{Effect, Made, Name, Protocol, Request, segments};
use super::{Answer, Sent};

/// The parts of an object that the server and its controllers write in their own time.
pub const NOISE: [&str; 5] =
    ["status.", "metadata.managedFields", "metadata.resourceVersion", "metadata.creationTimestamp", "metadata.uid"];
/// What a namespace has beside its contents.
const OF_A_NAMESPACE: [&str; 2] = ["status", "finalize"];
/// How the names of the secrets begin in which Helm keeps its releases.
const HELM_RECORD: &str = "sh.helm.release.";
const PROTOBUF_MAGIC: &[u8] = b"k8s\0";

/// What a path such as `/apis/apps/v1/namespaces/shop/deployments/web/scale` names.
struct Target<'a> {
    namespace: Option<&'a str>,
    /// In the plural.
    kind: &'a str,
    name: Option<&'a str>,
    part: Option<&'a str>,
}

impl<'a> Target<'a> {
    /// `None` for discovery. The server's URL may have a path of its own.
    fn of(path: &'a [&'a str]) -> Option<Self> {
        let root = path.iter().position(|segment| ["api", "apis", "openapi"].contains(segment))?;
        let (["api", _, rest @ ..] | ["apis", _, _, rest @ ..]) = &path[root..] else { return None };
        let (namespace, rest) = match rest {
            ["namespaces", namespace, kind, ..] if !OF_A_NAMESPACE.contains(kind) => (Some(*namespace), &rest[2..]),
            _ => (None, rest),
        };
        Some(Self { namespace, kind: rest.first()?, name: rest.get(1).copied(), part: rest.get(2).copied() })
    }
}

fn qualified(namespace: Option<&str>, name: &str) -> String {
    namespace.map_or_else(|| name.into(), |namespace| format!("{namespace}/{name}"))
}

pub fn read(sent: &Sent) -> Request {
    let path = segments(sent);
    let path: Vec<&str> = path.iter().map(String::as_str).collect();
    let Some(target) = Target::of(&path) else {
        let mut request = Request::new(Protocol::Kubernetes, sent, "discovery", Effect::Read);
        request.names = path.iter().map(|segment| Name::other(segment)).collect();
        return Request { is_incidental: true, ..request };
    };
    let query: Vec<_> = url::form_urlencoded::parse(sent.uri().query().unwrap_or_default().as_bytes()).collect();
    let has = |key: &str| query.iter().any(|(name, value)| name == key && value != "false");
    let is_apply =
        sent.headers().get(http::header::CONTENT_TYPE).is_some_and(|it| it == "application/apply-patch+yaml");
    let effect = match *sent.method() {
        _ if has("dryRun") => Effect::Read,
        Method::GET | Method::HEAD | Method::OPTIONS => Effect::Read,
        _ if target.part.is_some() => Effect::Update,
        Method::POST => Effect::Create,
        Method::PATCH if is_apply => Effect::Create,
        Method::DELETE => Effect::Delete,
        _ => Effect::Update,
    };
    let is_endless = has("watch") || has("follow");
    let part = target.part.map(|part| format!("/{part}")).unwrap_or_default();
    let manner = ["watch", "dryRun"].into_iter().find(|key| has(key)).map(|key| format!("?{key}")).unwrap_or_default();
    let mut request = Request::new(Protocol::Kubernetes, sent, &format!("{}{part}{manner}", target.kind), effect);

    let name = target.name.map(String::from).or_else(|| name_in(sent.body()));
    if let Some(name) = &name {
        // The provider's values have the name and the namespace apart, and only together do they name an object.
        request.names = vec![Name::own(&qualified(target.namespace, name)), Name::other(name)];
    }
    request.names.extend(target.namespace.map(Name::other));
    if effect != Effect::Read {
        let mut fields = Fields::default();
        fields.add_body(sent.body());
        request.set_fields(fields, sent);
    }
    Request {
        noun: target.kind.into(),
        container: target.namespace.map(String::from),
        is_endless,
        is_incidental: has("dryRun"),
        ..request
    }
}

/// An apply answers 200 if the object was there already, and a review or a token is never stored, so it has no uid.
pub fn made(request: &Request, answer: &Answer) -> Option<Made> {
    let object: Json = serde_json::from_slice(answer.body()).ok().filter(|_| answer.status() == StatusCode::CREATED)?;
    let metadata = Some(&object["metadata"]).filter(|metadata| metadata["uid"].is_string())?;
    let name = metadata["name"].as_str()?;
    // A typed resource's id is the first, and a manifest has only the second.
    let mut ids = vec![qualified(metadata["namespace"].as_str(), name), name.to_owned()];
    if name.starts_with(HELM_RECORD) {
        ids.extend(metadata["labels"]["name"].as_str().map(String::from));
    }
    let (assigned, chosen) = match request.own_name() {
        Some(own) => (Vec::new(), vec![own.into()]),
        None => (ids.clone(), Vec::new()),
    };
    Some(Made { kind: request.noun.clone(), ids, assigned, chosen })
}

/// The `metadata.name` of an object in JSON or in protobuf.
fn name_in(body: &[u8]) -> Option<String> {
    let name = match body.strip_prefix(PROTOBUF_MAGIC) {
        // The envelope's second field is the object, whose first is its metadata, whose first is its name.
        Some(envelope) => String::from_utf8(field(field(field(envelope, 2)?, 1)?, 1)?.to_vec()).ok()?,
        None => serde_json::from_slice::<Json>(body).ok()?["metadata"]["name"].as_str()?.to_owned(),
    };
    Some(name).filter(|name| !name.is_empty())
}

/// A field of a protobuf message, if it and all before it are strings or messages.
fn field(mut message: &[u8], number: u8) -> Option<&[u8]> {
    const HAS_LENGTH: u8 = 2;
    loop {
        let (&tag, rest) = message.split_first().filter(|(tag, _)| *tag & 7 == HAS_LENGTH)?;
        let digits = rest.iter().take(4).position(|byte| byte & 0x80 == 0)? + 1;
        let length = rest[..digits].iter().rev().fold(0, |length, byte| (length << 7) | usize::from(byte & 0x7f));
        let (contents, after) = rest[digits..].split_at_checked(length)?;
        if tag >> 3 == number {
            return Some(contents);
        }
        message = after;
    }
}
