//! Reads from a request its protocol, what it does, and the names that it gives, by convention and with no API's model.

use std::sync::LazyLock;

use http::Method;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use percent_encoding::percent_decode_str;
use regex::Regex;
use serde_json::Value as Json;

use super::fields::Fields;
use super::{Answer, Sent};
use crate::chaos::footprint::Field;

const READING: [&str; 8] = ["Describe", "Get", "List", "BatchGet", "Search", "Lookup", "Query", "Scan"];
const MAKING: [&str; 7] = ["Create", "Put", "Run", "Allocate", "Register", "Import", "Request"];
const DELETING: [&str; 5] = ["Delete", "Terminate", "Release", "Deregister", "Schedule"];
/// The endings of the fields that name an object.
const NAMING: [&str; 6] = ["id", "arn", "url", "name", "identifier", "cidrblock"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Query,
    Ec2,
    Json,
    Cbor,
    S3,
    RestXml,
    RestJson,
    Plain,
    Kubernetes,
    Vault,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Read,
    Create,
    Update,
    Delete,
}

/// A field that names something.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name {
    /// What it names, such as `vpc` for `VpcId`. Empty for a plain `Id` or `Name`.
    pub stem: String,
    pub ending: &'static str,
    pub value: String,
}

#[derive(Debug)]
pub struct Request {
    pub protocol: Protocol,
    /// The AWS service that it is signed for, or nothing.
    pub service: String,
    /// Such as `ec2:CreateVpc` or `s3:PUT?versioning`. It holds no name of an object.
    pub action: String,
    pub effect: Effect,
    /// The kind of object that it is about, in lower case and the singular.
    pub noun: String,
    pub names: Vec<Name>,
    /// The whole of a read, to know it again by.
    pub text: String,
    /// All that a write says.
    pub fields: Vec<Field>,
    /// The namespace or the mount that its object is in.
    pub container: Option<String>,
    /// Its reply goes on until the client has seen enough.
    pub is_endless: bool,
    /// It concerns no object of the configuration's: it is discovery, a login or a dry run.
    pub is_incidental: bool,
}

/// An object, as the answer to its create shows it.
pub struct Made {
    pub kind: String,
    /// Never empty. A state that has any of these holds it.
    pub ids: Vec<String>,
    /// The names by which later requests know it: those that the API picked, and those that the user did.
    pub assigned: Vec<String>,
    pub chosen: Vec<String>,
}

impl Protocol {
    pub fn is_aws(self) -> bool {
        !matches!(self, Self::Plain | Self::Kubernetes | Self::Vault)
    }

    /// Whether its requests are read by what we know of the API, and not by convention.
    pub fn is_modelled(self) -> bool {
        matches!(self, Self::Kubernetes | Self::Vault)
    }
}

impl Name {
    fn new(field: &str, value: &str) -> Option<Self> {
        let field = singular(field);
        let (stem, ending) = NAMING.iter().find_map(|&ending| Some((field.strip_suffix(ending)?, ending)))?;
        let is_volatile = stem.ends_with("request") || value.is_empty();
        (!is_volatile).then(|| Self { stem: stem.into(), ending, value: value.into() })
    }

    /// A name that is not that of the request's own object.
    pub fn other(value: &str) -> Self {
        Self { stem: "other".into(), ending: "name", value: value.into() }
    }

    pub fn own(value: &str) -> Self {
        Self { stem: String::new(), ending: "name", value: value.into() }
    }

    pub fn is_of(&self, noun: &str) -> bool {
        noun.ends_with(&self.stem)
    }
}

fn singular(word: &str) -> String {
    let word = word.to_ascii_lowercase().replace(['_', '-'], "");
    word.strip_suffix('s').filter(|stem| !stem.ends_with(['s', 'u'])).map_or_else(|| word.clone(), str::to_owned)
}

/// The names in a JSON or XML body, outermost first in JSON.
fn names_in(body: &[u8]) -> Vec<Name> {
    static ELEMENT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"<(\w+)>([^<]+)</").expect("the pattern is valid"));
    let Ok(document) = serde_json::from_slice::<Json>(body) else {
        let text = std::str::from_utf8(body).unwrap_or_default();
        return ELEMENT.captures_iter(text).filter_map(|found| Name::new(&found[1], found[2].trim())).collect();
    };
    let (mut names, mut queue) = (Vec::new(), std::collections::VecDeque::from([("", &document)]));
    while let Some((field, value)) = queue.pop_front() {
        match value {
            Json::String(text) => names.extend(Name::new(field, text)),
            Json::Number(number) => names.extend(Name::new(field, &number.to_string())),
            Json::Array(items) => queue.extend(items.iter().map(|item| (field, item))),
            Json::Object(fields) => queue.extend(fields.iter().map(|(field, value)| (field.as_str(), value))),
            Json::Null | Json::Bool(_) => {}
        }
    }
    names
}

/// For a key such as `Filter.1.Value.2` or `SubnetId.member.1`.
fn name_in_form(key: &str, value: &str) -> Option<Name> {
    let field = key.rsplit('.').find(|part| *part != "member" && part.parse::<u32>().is_err())?;
    if field == "Value" && (key.starts_with("Filter") || key.starts_with("Tag")) {
        return Some(Name::other(value));
    }
    Name::new(field, value).filter(|_| !key.starts_with("Filter"))
}

pub fn segments(sent: &Sent) -> Vec<String> {
    let segments = sent.uri().path().split('/').filter(|segment| !segment.is_empty());
    segments.map(|it| percent_decode_str(it).decode_utf8_lossy().into_owned()).collect()
}

impl Request {
    /// For an API that is modelled. `subject` says what kind of thing the method is applied to.
    pub fn new(protocol: Protocol, sent: &Sent, subject: &str, effect: Effect) -> Self {
        let service = if protocol == Protocol::Vault { "vault" } else { "kubernetes" };
        Self::bare(protocol, service, format!("{service}:{} {subject}", sent.method()), effect, sent)
    }

    fn bare(protocol: Protocol, service: &str, action: String, effect: Effect, sent: &Sent) -> Self {
        let text = match effect {
            Effect::Read => format!("{action} {} {}", sent.uri(), String::from_utf8_lossy(sent.body())),
            _ => String::new(),
        };
        Self {
            protocol,
            service: service.into(),
            action,
            effect,
            noun: String::new(),
            names: Vec::new(),
            text,
            fields: Vec::new(),
            container: None,
            is_endless: false,
            is_incidental: false,
        }
    }

    /// The names must have been set.
    pub fn set_fields(&mut self, fields: Fields, sent: &Sent) {
        self.fields = fields.0;
        for field in &mut self.fields {
            field.is_name = self.names.iter().any(|name| name.value == field.value);
        }
        self.fields.push(Field { path: "path".into(), value: sent.uri().path().into(), is_name: true });
    }

    pub fn own_name(&self) -> Option<&str> {
        self.names.first().filter(|name| name.stem.is_empty()).map(|name| &*name.value)
    }

    /// Whether one of its own names could mean an object of this kind. In Vault, a path or an accessor says it all.
    pub fn is_about(&self, kind: &str) -> bool {
        self.protocol == Protocol::Vault || self.noun == kind
    }

    /// By the fields of the answer that name an object of the request's kind.
    pub fn made(&self, answer: &Answer) -> Option<Made> {
        let first = |names: &[Name], ending: &str| {
            names.iter().find(|name| name.ending == ending && name.is_of(&self.noun)).map(|name| name.value.clone())
        };
        let replied = names_in(answer.body());
        let mut assigned: Vec<String> = ["id", "arn", "url"].iter().filter_map(|it| first(&replied, it)).collect();
        // An id such as `/hostedzone/Z1` is used without its path.
        let bare = assigned.first().filter(|id| id.starts_with('/')).and_then(|id| id.rsplit('/').next());
        assigned.extend(bare.map(str::to_owned));
        let chosen: Vec<String> = ["name", "identifier"].iter().filter_map(|it| first(&self.names, it)).collect();
        let ids = if assigned.is_empty() { chosen.clone() } else { assigned.clone() };
        (!ids.is_empty()).then(|| Made { kind: self.noun.clone(), ids, assigned, chosen })
    }

    pub fn read(sent: &Sent) -> Self {
        let header = |name: &str| sent.headers().get(name).and_then(|value| value.to_str().ok());
        // AWS4-HMAC-SHA256 Credential=KEY/DATE/REGION/SERVICE/aws4_request, ...
        let scope = header(AUTHORIZATION.as_str()).and_then(|text| text.split_once("/aws4_request"));
        let service = scope.and_then(|(scope, _)| scope.rsplit('/').next());
        let is_form = header(CONTENT_TYPE.as_str()).is_some_and(|it| it.contains("x-www-form-urlencoded"));
        let query = sent.uri().query().unwrap_or_default().as_bytes();
        let mut form: Vec<_> = url::form_urlencoded::parse(query).collect();
        form.extend(url::form_urlencoded::parse(if is_form { sent.body() } else { &[] }));

        let form_action = form.iter().find(|(key, _)| key == "Action").map(|(_, action)| &**action);
        let (protocol, operation) = match (service, header("x-amz-target"), form_action) {
            (_, Some(target), _) => (Protocol::Json, target.rsplit('.').next()),
            _ if header("smithy-protocol").is_some() => (Protocol::Cbor, sent.uri().path().rsplit('/').next()),
            (Some("ec2"), _, Some(action)) => (Protocol::Ec2, Some(action)),
            (Some(_), _, Some(action)) => (Protocol::Query, Some(action)),
            (Some("s3"), ..) => (Protocol::S3, None),
            (Some("route53" | "cloudfront"), ..) => (Protocol::RestXml, None),
            (Some(_), ..) => (Protocol::RestJson, None),
            (None, ..) => (Protocol::Plain, None),
        };
        let mut names: Vec<Name> = form.iter().filter_map(|(key, value)| name_in_form(key, value)).collect();
        // What is sent to S3 is mostly an object's content.
        if protocol != Protocol::S3 {
            names.extend(names_in(sent.body()));
        }
        let (action, effect, noun) = match operation {
            Some(operation) => by_verb(operation),
            None => {
                let part = form.iter().find(|(_, value)| value.is_empty()).map(|(key, _)| &**key);
                by_method(sent, part.filter(|_| protocol == Protocol::S3), &mut names)
            }
        };
        let action = service.map_or_else(|| action.clone(), |service| format!("{service}:{action}"));
        let mut request =
            Self { noun, names, ..Self::bare(protocol, service.unwrap_or_default(), action, effect, sent) };
        if effect != Effect::Read {
            let mut fields = Fields::default();
            let is_envelope = |key: &str| form_action.is_some() && ["Action", "Version"].contains(&key);
            for (key, value) in form.iter().filter(|(key, _)| !is_envelope(key)) {
                fields.add(key.split('.'), value.as_bytes());
            }
            fields.add_body(if is_form { &[] } else { sent.body() });
            request.set_fields(fields, sent);
        }
        request
    }
}

fn by_verb(operation: &str) -> (String, Effect, String) {
    let verbs = [(&READING[..], Effect::Read), (&MAKING, Effect::Create), (&DELETING, Effect::Delete)];
    let after =
        |(verbs, effect): (&[&str], Effect)| Some((effect, verbs.iter().find_map(|it| operation.strip_prefix(it))?));
    let (effect, noun) = verbs.into_iter().find_map(after).unwrap_or((Effect::Update, operation));
    (operation.into(), effect, singular(noun.trim_end_matches("Deletion")))
}

/// `part` is the aspect of an object that the request is about, such as S3's `?versioning`.
fn by_method(sent: &Sent, part: Option<&str>, names: &mut Vec<Name>) -> (String, Effect, String) {
    let mut path = segments(sent);
    let effect = match *sent.method() {
        Method::GET | Method::HEAD | Method::OPTIONS => Effect::Read,
        Method::POST | Method::PUT if part.is_none() => Effect::Create,
        Method::DELETE if part.is_none() => Effect::Delete,
        _ => Effect::Update,
    };
    // A POST goes to a collection. Every other method names its object last.
    let own = if sent.method() == Method::POST { None } else { path.pop() };
    names.extend(path.iter().map(|segment| Name::other(segment)));
    names.splice(0..0, own.as_deref().map(Name::own));
    let action = format!("{}{}", sent.method(), part.map(|part| format!("?{part}")).unwrap_or_default());
    (action, effect, path.last().map_or_else(|| "top-level object".into(), |collection| singular(collection)))
}
