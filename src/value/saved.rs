//! The serde form of a value, for saved plans: `[type, MessagePack in base64, sensitive paths, ephemeral paths]`.
//!
//! Invariant: a change to this form needs a new version of the saved plan.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use super::{Marks, Path, Type, Value};

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, s: S) -> Result<S::Ok, S::Error> {
        let ty = self.ty();
        let content = STANDARD.encode(self.to_msgpack(&ty).map_err(ser::Error::custom)?);
        let paths = |mark| {
            let mut found = Vec::new();
            self.find_marked(mark, true, &mut Path::default(), &mut found);
            found
        };
        (ty, content, paths(Marks::SENSITIVE), paths(Marks::EPHEMERAL)).serialize(s)
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(d: D) -> Result<Self, D::Error> {
        let (ty, content, sensitive, ephemeral) = <(Type, String, Vec<Path>, Vec<Path>)>::deserialize(d)?;
        let bytes = STANDARD.decode(content).map_err(de::Error::custom)?;
        let value = Value::from_msgpack(&bytes, &ty).map_err(de::Error::custom)?;
        Ok(value.marked_at(&sensitive, Marks::SENSITIVE).marked_at(&ephemeral, Marks::EPHEMERAL))
    }
}
