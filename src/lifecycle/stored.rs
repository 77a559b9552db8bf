//! Turns objects into the form that the state keeps, and back.

use std::sync::Arc;

use super::{CallError, Client, breach, require_known};
use crate::Str;
use crate::address::ProviderSource;
use crate::provider::{Moved, Problem, Remote};
use crate::schema::Schema;
use crate::state::Object;
use crate::value::{Marks, Value, ValueError};

/// What the state keeps of an object's place in the order, and of how it is to go.
#[derive(Clone, Debug, Default)]
pub struct Placement {
    pub dependencies: Arc<[Str]>,
    pub create_before_destroy: bool,
    pub skip_destroy: bool,
}

impl Placement {
    pub fn of(object: &Object) -> Self {
        Self {
            dependencies: object.dependencies.clone(),
            create_before_destroy: object.create_before_destroy,
            skip_destroy: object.skip_destroy,
        }
    }
}

pub fn encode(schema: &Schema, remote: &Remote, placement: Placement) -> Result<Object, CallError> {
    let invalid = |error: ValueError| breach("Provider returned invalid result object", error.to_string());
    let identity = schema.identity.as_ref().zip(remote.identity.as_ref().filter(|identity| !identity.is_null()));
    let identity = identity.and_then(|(schema, value)| Some((schema.version, value.to_json(schema.block.ty()).ok()?)));
    Ok(Object {
        schema_version: schema.version,
        attributes: remote.value.to_json(schema.block.ty()).map_err(invalid)?,
        sensitive_paths: remote.value.paths_marked(Marks::SENSITIVE),
        private: remote.private.clone(),
        identity,
        dependencies: placement.dependencies,
        create_before_destroy: placement.create_before_destroy,
        skip_destroy: placement.skip_destroy,
        ..Object::default()
    })
}

/// Reads an object without its provider's help, which works only if it was stored under this schema.
pub fn decode(schema: &Schema, object: &Object) -> Option<Remote> {
    let value = Value::from_json(&object.attributes, schema.block.ty()).ok()?;
    let identity = schema.identity.as_ref().zip(object.identity.as_ref());
    let identity = identity
        .filter(|(schema, (version, _))| schema.version == *version)
        .and_then(|(schema, (_, json))| Value::from_json(json, schema.block.ty()).ok());
    Some(Remote { value: marked(schema, &value, object), private: object.private.clone(), identity })
}

fn marked(schema: &Schema, value: &Value, object: &Object) -> Value {
    schema.block.mark_sensitive(&value.marked_at(&object.sensitive_paths, Marks::SENSITIVE))
}

impl Client<'_> {
    /// Reads a stored object, which the provider brings up to its present schema.
    pub async fn upgrade(&self, object: &Object) -> Result<Remote, CallError> {
        let (stored, current) = (object.schema_version, self.schema.version);
        if stored > current {
            let detail = format!(
                "The state has it under schema version {stored}, but the installed provider knows only version \
                 {current}. Install the provider version that wrote it, or a later one."
            );
            return Err(CallError::Objection(Problem::error(
                "Resource instance managed by newer provider version",
                detail,
            )));
        }
        let value = self
            .ask("UpgradeResourceState", self.provider.upgrade(self.address.type_name(), stored, &object.attributes))
            .await?;
        require_known(&value, "after upgrading it")?;
        let value = self.schema.block.without_write_only(&self.schema.block.normalise_legacy(&value));
        let identity = self.upgrade_identity(object).await?;
        Ok(Remote { value: marked(&self.schema, &value, object), private: object.private.clone(), identity })
    }

    async fn upgrade_identity(&self, object: &Object) -> Result<Option<Value>, CallError> {
        let Some((schema, (version, json))) = self.schema.identity.as_ref().zip(object.identity.as_ref()) else {
            return Ok(None);
        };
        if *version == schema.version {
            return Ok(Value::from_json(json, schema.block.ty()).ok());
        }
        self.ask("UpgradeResourceIdentity", self.provider.upgrade_identity(self.address.type_name(), *version, json))
            .await
            .map(Some)
    }

    /// Reads an object that was stored under another resource type.
    pub async fn take_over(
        &self,
        object: &Object,
        provider: &ProviderSource,
        type_name: &str,
    ) -> Result<Remote, CallError> {
        let Object { schema_version, attributes, private, .. } = object;
        let identity = object.identity.as_ref().map(|(version, json)| (*version, json.as_str()));
        let source =
            Moved { provider, type_name, schema_version: *schema_version, json: attributes, private, identity };
        let moved = self.ask("MoveResourceState", self.provider.move_from(self.address.type_name(), source)).await?;
        require_known(&moved.value, "after moving it")?;
        Ok(Remote { value: marked(&self.schema, &moved.value, object), ..moved })
    }
}
