//! The shape of a state file as it is read: borrowed from the text, with nothing checked but the JSON types.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use serde::de::{Deserializer, Error, MapAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{CheckStatus, Doubt, Extra, Unfinished, UnfinishedPlan};
use crate::address::{InstanceAddr, InvocationAddr};

/// A JSON string, copied only if it has escapes.
#[derive(Default, Deserialize)]
pub struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// Declares a JSON object whose unknown keys are kept, and whose known ones may be absent or null but not repeated.
/// Serde's `flatten` cannot do this: it buffers the input and so cannot borrow raw values.
macro_rules! open_object {
    ($name:ident, $what:literal, { $($field:ident: $ty:ty,)* }) => {
        #[derive(Default)]
        pub struct $name<'a> {
            $(pub $field: Option<$ty>,)*
            pub extra: Extra,
        }

        impl<'a> Visitor<'a> for $name<'a> {
            type Value = Self;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str($what)
            }

            fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<Self, M::Error> {
                while let Some(Text(key)) = map.next_key()? {
                    $(if key == stringify!($field).trim_start_matches("r#") {
                        if self.$field.is_some() {
                            return Err(M::Error::custom(format!("the key {key:?} is repeated")));
                        }
                        self.$field = map.next_value()?;
                        continue;
                    })*
                    self.extra.insert(key.into_owned(), compact(map.next_value()?));
                }
                Ok(self)
            }
        }

        impl<'de: 'a, 'a> Deserialize<'de> for $name<'a> {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_map($name::<'de>::default())
            }
        }
    };
}

open_object!(Document, "a state", {
    version: u64,
    terraform_version: Text<'a>,
    serial: u64,
    lineage: String,
    outputs: BTreeMap<String, Output<'a>>,
    resources: Vec<Resource<'a>>,
    check_results: Vec<Check>,
    settle: Own,
});

open_object!(Resource, "a resource", {
    module: Text<'a>,
    mode: Text<'a>,
    r#type: Text<'a>,
    name: Text<'a>,
    each: Text<'a>,
    provider: Text<'a>,
    instances: Vec<Object<'a>>,
});

open_object!(Object, "an instance", {
    index_key: &'a RawValue,
    status: Text<'a>,
    deposed: Text<'a>,
    provider: Text<'a>,
    schema_version: u64,
    attributes: &'a RawValue,
    sensitive_attributes: Vec<Vec<StoredPathStep>>,
    identity_schema_version: u64,
    identity: &'a RawValue,
    private: Text<'a>,
    dependencies: &'a RawValue,
    create_before_destroy: bool,
    skip_destroy: bool,
});

#[derive(Deserialize)]
pub struct Output<'a> {
    #[serde(borrow)]
    pub value: &'a RawValue,
    pub r#type: &'a RawValue,
    #[serde(default)]
    pub sensitive: bool,
    pub deprecated: Option<String>,
}

/// One step of the path to a sensitive attribute.
#[derive(Deserialize)]
#[serde(tag = "type", content = "value", rename_all = "snake_case")]
pub enum StoredPathStep {
    GetAttr(String),
    Index { value: serde_json::Value },
}

#[derive(Deserialize)]
pub struct Check {
    pub object_kind: String,
    pub config_addr: String,
    pub status: CheckStatus,
    pub objects: Option<Vec<Checked>>,
}

#[derive(Deserialize)]
pub struct Checked {
    pub object_addr: String,
    pub status: CheckStatus,
    pub failure_messages: Option<Vec<String>>,
}

/// What is kept under the top-level key `settle`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Own {
    pub doubts: BTreeMap<InstanceAddr, Doubt>,
    pub unfinished: Option<UnfinishedPlan>,
    pub invocations: Vec<Invocation>,
}

#[derive(Serialize, Deserialize)]
pub struct Invocation {
    #[serde(flatten)]
    pub address: InvocationAddr,
    pub status: Unfinished,
}

/// The same JSON without white space between its tokens.
pub fn compact(json: &RawValue) -> String {
    let mut json = json.get().to_owned();
    if json.bytes().any(|byte| byte <= b' ') {
        let (mut quoted, mut escaped) = (false, false);
        json.retain(|c| {
            quoted ^= c == '"' && !escaped;
            escaped = c == '\\' && !escaped;
            quoted || c > ' '
        });
        json.shrink_to_fit();
    }
    json
}
