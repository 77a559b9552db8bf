//! A plugin's schemas, each decoded when it is first asked for, and their copy on disk.
//!
//! The copy is only ever a shortcut: one that is missing, damaged or cannot be written costs a fetch and nothing else.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use prost::Message;

use super::schema_codec::{SchemaError, read_schema, read_signature};
use super::wire::Protocol;
use super::wire::schema::{IdentitiesReply, SchemaReply};
use crate::Str;
use crate::address::Mode;
use crate::schema::{Schema, Schemas, Signature};

/// Starts the file. It must change whenever the messages in `Description` gain a field.
const MAGIC: &[u8] = b"settle schemas 1, lists, actions\n";

/// What a plugin said of itself.
#[derive(Message)]
pub struct Description {
    #[prost(uint32, tag = "1")]
    pub protocol: u32,
    #[prost(message, required, tag = "2")]
    pub schemas: SchemaReply,
    #[prost(message, required, tag = "3")]
    pub identities: IdentitiesReply,
}

impl Description {
    pub fn load(file: &Path) -> Option<Self> {
        let bytes = Bytes::from(std::fs::read(file).ok()?);
        let (checksum, body) = bytes.strip_prefix(MAGIC)?.split_first_chunk()?;
        (crc32fast::hash(body).to_le_bytes() == *checksum).then(|| Self::decode(bytes.slice_ref(body)).ok())?
    }

    pub fn store(&self, file: &Path) -> io::Result<()> {
        let dir = file.parent().ok_or(io::ErrorKind::InvalidInput)?;
        std::fs::create_dir_all(dir)?;
        let body = self.encode_to_vec();
        let mut draft = tempfile::NamedTempFile::new_in(dir)?;
        [MAGIC, &crc32fast::hash(&body).to_le_bytes(), &body].into_iter().try_for_each(|part| draft.write_all(part))?;
        draft.persist(file)?;
        Ok(())
    }
}

pub struct PluginSchemas {
    protocol: Protocol,
    provider: Arc<Schema>,
    provider_meta: Option<Arc<Schema>>,
    types: BTreeMap<Mode, BTreeMap<Str, Lazy>>,
    lists: BTreeMap<Str, Bytes>,
    functions: BTreeMap<Str, Signature>,
    plans_destroy: bool,
    /// Whether a process of this plugin works without having been asked for its schemas.
    pub optional: bool,
}

struct Lazy {
    schema: Bytes,
    identity: Option<Bytes>,
    decoded: OnceLock<Option<Arc<Schema>>>,
}

impl PluginSchemas {
    pub fn new(description: &Description) -> Result<Self, SchemaError> {
        let Description { schemas, identities, .. } = description;
        let protocol = Protocol::from_number(description.protocol).unwrap_or(Protocol::V6);
        let read = |encoded: &Bytes| read_schema(encoded, None, protocol).map(Arc::new);
        let lazily = |mode, encoded: &BTreeMap<String, Bytes>| {
            let each = encoded.iter().map(|(name, schema)| {
                let identity = identities.identities.get(name).filter(|_| mode == Mode::Managed).cloned();
                (name.as_str().into(), Lazy { schema: schema.clone(), identity, decoded: OnceLock::new() })
            });
            (mode, each.collect())
        };
        let actions = schemas.actions.iter().map(|(name, action)| (name.clone(), action.schema.clone())).collect();
        let functions =
            schemas.functions.iter().map(|(name, function)| Ok((name.as_str().into(), read_signature(function)?)));
        Ok(Self {
            protocol,
            provider: read(&schemas.provider)?,
            provider_meta: schemas.provider_meta.as_ref().filter(|meta| !meta.is_empty()).map(read).transpose()?,
            types: BTreeMap::from([
                lazily(Mode::Managed, &schemas.resources),
                lazily(Mode::Data, &schemas.data_sources),
                lazily(Mode::Ephemeral, &schemas.ephemerals),
                lazily(Mode::Action, &actions),
            ]),
            lists: schemas.lists.iter().map(|(name, schema)| (name.as_str().into(), schema.clone())).collect(),
            functions: functions.collect::<Result<_, SchemaError>>()?,
            plans_destroy: schemas.capabilities.as_ref().is_some_and(|can| can.plan_destroy),
            optional: schemas.capabilities.as_ref().is_some_and(|can| can.schema_optional),
        })
    }

    /// Whether a later run may use these schemas. The older SDK calls a provider's argument required only while no
    /// environment variable supplies it, so a schema that requires one may hold for this run alone.
    pub fn is_worth_keeping(&self) -> bool {
        self.optional && !self.provider.block.attributes.values().any(|attribute| attribute.required)
    }
}

impl Schemas for PluginSchemas {
    fn provider(&self) -> Arc<Schema> {
        self.provider.clone()
    }

    fn provider_meta(&self) -> Option<Arc<Schema>> {
        self.provider_meta.clone()
    }

    fn resource(&self, mode: Mode, type_name: &str) -> Option<Arc<Schema>> {
        let lazy = self.types.get(&mode)?.get(type_name)?;
        let decode = || {
            read_schema(&lazy.schema, lazy.identity.as_ref(), self.protocol)
                .inspect_err(|error| tracing::error!("the schema of {type_name} is invalid: {error}"))
                .ok()
                .map(Arc::new)
        };
        lazy.decoded.get_or_init(decode).clone()
    }

    fn type_names(&self, mode: Mode) -> Vec<Str> {
        self.types.get(&mode).into_iter().flat_map(BTreeMap::keys).cloned().collect()
    }

    fn functions(&self) -> &BTreeMap<Str, Signature> {
        &self.functions
    }

    fn plans_destroy(&self) -> bool {
        self.plans_destroy
    }

    fn list(&self, type_name: &str) -> Option<Arc<Schema>> {
        read_schema(self.lists.get(type_name)?, None, self.protocol).ok().map(Arc::new)
    }

    fn list_names(&self) -> Vec<Str> {
        self.lists.keys().cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_description_loads_until_any_byte_of_it_changes() {
        let dir = tempfile::tempdir().unwrap();
        let file = dir.path().join("new/schemas");
        let mut description = Description { protocol: 5, ..Description::default() };
        description.schemas.resources.insert("a_thing".into(), Bytes::from_static(b"\x08\x03"));
        description.store(&file).unwrap();
        let schemas = PluginSchemas::new(&Description::load(&file).unwrap()).unwrap();
        assert_eq!(schemas.resource(Mode::Managed, "a_thing").unwrap().version, 3);
        assert!(schemas.resource(Mode::Data, "a_thing").is_none());

        let whole = std::fs::read(&file).unwrap();
        for at in 0..whole.len() {
            let mut damaged = whole.clone();
            damaged[at] ^= 1;
            for bytes in [&damaged, &whole[..at]] {
                std::fs::write(&file, bytes).unwrap();
                assert!(Description::load(&file).is_none(), "at byte {at}");
            }
        }
    }
}
