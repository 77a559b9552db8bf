//! Reads a state file, and refuses one that is cut, damaged, encrypted or of another format.
//!
//! Invariant: equal provider addresses, dependency names and dependency lists share one allocation.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::document::{self, Document, Text, compact};
use super::{CheckKind, CheckResult, CheckedObject, FORMAT, Instance, Object, State};
use crate::Str;
use crate::address::{AddressError, InstanceKey, Mode, ModuleAddr, ProviderInstanceAddr, ResourceAddr, ResourceName};
use crate::value::{Marks, Path, Step, Type, Value};

const DEPOSED_KEY_LENGTH: usize = 8;

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error("it is cut short at line {line}, column {column}")]
    Cut { line: usize, column: usize },
    #[error("it is not a well-formed state: {0}")]
    Malformed(serde_json::Error),
    #[error("it is not UTF-8 text; if a shell or an editor saved it as UTF-16, save it again as UTF-8")]
    NotUtf8,
    #[error("it has no \"version\", so it is not a state")]
    NoVersion,
    #[error("it has format version {0}, which is older than {FORMAT}; one apply with OpenTofu upgrades it")]
    Older(u64),
    #[error("it has format version {0}, and this version of settle reads no newer one than {FORMAT}")]
    Newer(u64),
    #[error("it is encrypted")]
    Encrypted,
    #[error("{place}: {cause}")]
    Invalid { place: String, cause: String },
}

impl State {
    /// Refuses a cut, damaged or newer state, saying why and where.
    pub fn decode(bytes: &[u8]) -> Result<Self, DecodeError> {
        let text = std::str::from_utf8(bytes).map_err(|_| DecodeError::NotUtf8)?.trim_start_matches('\u{feff}');
        match serde_json::from_str::<Document<'_>>(text) {
            Ok(document) if document.version == Some(FORMAT) => Reader::default().state(document),
            Ok(_) => Err(other_format(text).unwrap_or(DecodeError::NoVersion)),
            Err(error) if error.is_eof() => Err(DecodeError::Cut { line: error.line(), column: error.column() }),
            Err(error) => Err(other_format(text).unwrap_or(DecodeError::Malformed(error))),
        }
    }
}

impl<'de> Deserialize<'de> for State {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::decode(Box::<RawValue>::deserialize(deserializer)?.get().as_bytes()).map_err(serde::de::Error::custom)
    }
}

fn is_terraforms(version: &str) -> bool {
    /// OpenTofu has not got as far.
    const FIRST_MINOR: u64 = 14;
    semver::Version::parse(version).is_ok_and(|version| version.major == 1 && version.minor >= FIRST_MINOR)
}

fn other_format(text: &str) -> Option<DecodeError> {
    #[derive(Deserialize)]
    struct Envelope {
        version: Option<u64>,
        encrypted_data: Option<IgnoredAny>,
    }
    match serde_json::from_str(text).ok()? {
        Envelope { encrypted_data: Some(_), .. } => Some(DecodeError::Encrypted),
        Envelope { version: Some(version @ ..FORMAT), .. } => Some(DecodeError::Older(version)),
        Envelope { version: Some(FORMAT) | None, .. } => None,
        Envelope { version: Some(version), .. } => Some(DecodeError::Newer(version)),
    }
}

fn invalid(place: impl ToString, cause: impl ToString) -> DecodeError {
    DecodeError::Invalid { place: place.to_string(), cause: cause.to_string() }
}

/// What has been read so far, by its text in the file.
#[derive(Default)]
struct Reader<'a> {
    providers: HashMap<String, ProviderInstanceAddr>,
    blocks: HashMap<std::borrow::Cow<'a, str>, Str>,
    lists: HashMap<&'a str, Arc<[Str]>>,
}

impl<'a> Reader<'a> {
    fn state(mut self, document: Document<'a>) -> Result<State, DecodeError> {
        let own = document.settle.unwrap_or_default();
        let mut state = State {
            lineage: document.lineage.unwrap_or_default(),
            serial: document.serial.unwrap_or_default(),
            checks: document.check_results.into_iter().flatten().filter_map(check).collect(),
            doubts: own.doubts,
            unfinished: own.unfinished,
            invocations: own.invocations.into_iter().map(|stored| (stored.address, stored.status)).collect(),
            is_from_terraform: document.terraform_version.is_some_and(|Text(version)| is_terraforms(&version)),
            extra: document.extra,
            ..State::default()
        };
        for (name, stored) in document.outputs.unwrap_or_default() {
            let value = output(&stored).map_err(|cause| invalid(format!("output {name:?}"), cause))?;
            if let Some(advice) = stored.deprecated.filter(|advice| !advice.is_empty()) {
                state.deprecations.insert(name.as_str().into(), advice.into());
            }
            state.outputs.insert(name.into(), value);
        }
        for (position, stored) in document.resources.into_iter().flatten().enumerate() {
            let address = address(&stored).map_err(|cause| invalid(format!("resources[{position}]"), cause))?;
            let Some(objects) = stored.instances.filter(|objects| !objects.is_empty()) else { continue };
            let resource = state.resource_entry(&address);
            resource.extra = stored.extra;
            for object in objects {
                let key = key(object.index_key).map_err(|cause| invalid(&address, cause))?;
                self.add(&mut resource.instances, key.clone(), stored.provider.as_ref(), object)
                    .map_err(|cause| invalid(address.instance(key), cause))?;
            }
        }
        Ok(state)
    }

    fn add(
        &mut self,
        instances: &mut BTreeMap<InstanceKey, Instance>,
        key: InstanceKey,
        resource_provider: Option<&Text<'_>>,
        mut stored: document::Object<'a>,
    ) -> Result<(), String> {
        let Text(provider) = stored.provider.as_ref().or(resource_provider).ok_or("it has no provider")?;
        let provider = self.provider(provider).map_err(|error| error.to_string())?;
        let Text(deposed) = stored.deposed.take().unwrap_or_default();
        let object = Arc::new(self.object(stored)?);
        let instance = instances.entry(key).or_insert(Instance { provider, current: None, deposed: BTreeMap::new() });
        let earlier = match deposed.len() {
            0 => instance.current.replace(object),
            DEPOSED_KEY_LENGTH => instance.deposed.insert(deposed.into(), object),
            _ => return Err(format!("the deposed key {deposed:?} is not {DEPOSED_KEY_LENGTH} characters long")),
        };
        earlier.map_or(Ok(()), |_| Err("it appears twice".into()))
    }

    fn provider(&mut self, text: &str) -> Result<ProviderInstanceAddr, AddressError> {
        if let Some(known) = self.providers.get(text) {
            return Ok(known.clone());
        }
        Ok(self.providers.entry(text.into()).or_insert(text.parse()?).clone())
    }

    fn object(&mut self, stored: document::Object<'a>) -> Result<Object, String> {
        let Some(attributes) = stored.attributes else {
            return Err(match stored.extra.contains_key("attributes_flat") {
                true => "it has the \"attributes_flat\" of Terraform 0.11; one apply with OpenTofu upgrades it".into(),
                false => "it has no \"attributes\"".into(),
            });
        };
        let paths = stored.sensitive_attributes.into_iter().flatten();
        Ok(Object {
            schema_version: stored.schema_version.unwrap_or_default(),
            attributes: compact(attributes),
            sensitive_paths: paths.map(|steps| Path(steps.into_iter().map_while(step).collect())).collect(),
            private: BASE64_STANDARD
                .decode(stored.private.unwrap_or_default().0.as_bytes())
                .map_err(|_| "its \"private\" is not base64")?,
            identity: stored.identity.map(|json| (stored.identity_schema_version.unwrap_or_default(), compact(json))),
            dependencies: self.dependencies(stored.dependencies.map_or("[]", RawValue::get))?,
            create_before_destroy: stored.create_before_destroy.unwrap_or_default(),
            skip_destroy: stored.skip_destroy.unwrap_or_default(),
            tainted: match &*stored.status.unwrap_or_default().0 {
                "" => false,
                "tainted" => true,
                other => return Err(format!("{other:?} is not a status")),
            },
            extra: stored.extra,
        })
    }

    fn dependencies(&mut self, json: &'a str) -> Result<Arc<[Str]>, String> {
        if let Some(known) = self.lists.get(json) {
            return Ok(known.clone());
        }
        let names: Vec<Text<'a>> =
            serde_json::from_str(json).map_err(|_| "its dependencies are not a list of strings")?;
        let mut blocks = Vec::with_capacity(names.len());
        for Text(name) in names {
            blocks.push(match self.blocks.get(&name) {
                Some(known) => known.clone(),
                None => {
                    let address: ResourceAddr = name.parse().map_err(|error| format!("the dependency {error}"))?;
                    self.blocks.entry(name).or_insert(address.block().to_string().into()).clone()
                }
            });
        }
        if !blocks.is_sorted_by(|a, b| a < b) {
            blocks.sort_unstable();
            blocks.dedup();
        }
        Ok(self.lists.entry(json).or_insert(blocks.into()).clone())
    }
}

fn address(stored: &document::Resource<'_>) -> Result<ResourceAddr, String> {
    let required = |field: &Option<Text<'_>>, key: &str| match field {
        Some(Text(text)) if !text.is_empty() => Ok(Str::from(&**text)),
        _ => Err(format!("it has no {key:?}")),
    };
    let mode = match &*required(&stored.mode, "mode")? {
        "managed" => Mode::Managed,
        "data" => Mode::Data,
        other => return Err(format!("{other:?} is not a mode")),
    };
    let name =
        ResourceName { mode, type_name: required(&stored.r#type, "type")?, name: required(&stored.name, "name")? };
    let module = stored.module.as_ref().map(|Text(module)| module.parse::<ModuleAddr>());
    Ok(ResourceAddr { module: module.transpose().map_err(|error| error.to_string())?.unwrap_or_default(), name })
}

fn key(json: Option<&RawValue>) -> Result<InstanceKey, String> {
    let Some(json) = json.map(RawValue::get) else { return Ok(InstanceKey::None) };
    json.parse()
        .map(InstanceKey::Int)
        .or_else(|_| serde_json::from_str(json).map(|Text(key)| InstanceKey::Str(key.into())))
        .map_err(|_| format!("{json} is not an index_key"))
}

/// `None` for a step into a set, whose key is the element itself. The path then ends, and marks the whole set.
fn step(stored: document::StoredPathStep) -> Option<Step> {
    match stored {
        document::StoredPathStep::GetAttr(name) => Some(Step::Attribute(name.into())),
        document::StoredPathStep::Index { value: serde_json::Value::String(key) } => Some(Step::Key(key.into())),
        document::StoredPathStep::Index { value } => value.as_u64().map(Step::Index),
    }
}

fn output(stored: &document::Output<'_>) -> Result<Value, String> {
    let ty: Type =
        serde_json::from_str(stored.r#type.get()).map_err(|error| format!("its type is invalid: {error}"))?;
    let value = Value::from_json(stored.value.get(), &ty).map_err(|_| format!("its value is not of the type {ty}"))?;
    Ok(if stored.sensitive { value.marked(Marks::SENSITIVE) } else { value })
}

/// Results are made anew by every run, so those of a kind that we do not know are dropped, as OpenTofu drops them.
fn check(stored: document::Check) -> Option<CheckResult> {
    let objects = stored.objects.into_iter().flatten().map(|object| CheckedObject {
        address: object.object_addr,
        status: object.status,
        failures: object.failure_messages.unwrap_or_default(),
    });
    Some(CheckResult {
        kind: CheckKind::deserialize(serde_json::Value::String(stored.object_kind)).ok()?,
        config_address: stored.config_addr,
        status: stored.status,
        objects: objects.collect(),
    })
}
