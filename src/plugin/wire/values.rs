//! The small messages that many calls share, to and from our own types.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::diagnostic::Severity;
use crate::provider::{DeferReason, Problem, Remote};
use crate::schema::Schema;
use crate::value::{self, Type, Value, ValueError};

messages! {
    Dynamic {
        msgpack: Vec<u8> = (bytes = "vec", tag = "1"),
        json: Vec<u8> = (bytes = "vec", tag = "2"),
    }
    Identity {
        data: Option<Dynamic> = (message, optional, tag = "1"),
    }
    /// The texts are bytes, so that one bad character in a cloud's message cannot cost us the object beside it.
    Diagnostic {
        severity: i32 = (int32, tag = "1"),
        summary: Vec<u8> = (bytes = "vec", tag = "2"),
        detail: Vec<u8> = (bytes = "vec", tag = "3"),
        path: Option<Path> = (message, optional, tag = "4"),
    }
    Path {
        steps: Vec<Step> = (message, repeated, tag = "1"),
    }
    /// One of the three is set.
    Step {
        attribute: Option<String> = (string, optional, tag = "1"),
        key: Option<String> = (string, optional, tag = "2"),
        index: Option<u64> = (uint64, optional, tag = "3"),
    }
    Deferred {
        reason: i32 = (int32, tag = "1"),
    }
    Timestamp {
        seconds: u64 = (uint64, tag = "1"),
    }
}

impl Dynamic {
    /// Always `Some`, as the messages hold it.
    pub fn pack(value: &Value, ty: &Type) -> Result<Option<Self>, ValueError> {
        Ok(Some(Self { msgpack: value.to_msgpack(ty)?, json: Vec::new() }))
    }

    /// An absent value is null.
    pub fn unpack(packed: Option<Self>, ty: &Type) -> Result<Value, ValueError> {
        match packed {
            Some(packed) if !packed.msgpack.is_empty() => Value::from_msgpack(&packed.msgpack, ty),
            Some(packed) if !packed.json.is_empty() => Value::from_json(&String::from_utf8_lossy(&packed.json), ty),
            _ => Ok(Value::null(ty.clone())),
        }
    }
}

impl Identity {
    pub fn pack(identity: Option<&Value>, schema: &Schema) -> Result<Option<Self>, ValueError> {
        let Some((identity, schema)) = identity.zip(schema.identity.as_ref()) else { return Ok(None) };
        Ok(Some(Self { data: Dynamic::pack(identity, schema.block.ty())? }))
    }

    pub fn unpack(packed: Option<Self>, schema: &Schema) -> Result<Option<Value>, ValueError> {
        let Some((packed, schema)) = packed.zip(schema.identity.as_ref()) else { return Ok(None) };
        // After a read that misses, SDKv2 may give one of nulls, and would later refuse the real one as a change.
        let says_something = |identity: &Value| identity.children().any(|part| !part.is_null());
        Ok(Some(Dynamic::unpack(packed.data, schema.block.ty())?).filter(|it| !it.is_known() || says_something(it)))
    }
}

/// An object from the three fields that carry it.
pub fn remote(
    schema: &Schema,
    state: Option<Dynamic>,
    private: Vec<u8>,
    identity: Option<Identity>,
) -> Result<Remote, ValueError> {
    Ok(Remote {
        value: Dynamic::unpack(state, schema.block.ty())?,
        private,
        identity: Identity::unpack(identity, schema)?,
    })
}

const ERROR: i32 = 1;
const WARNING: i32 = 2;

impl From<Diagnostic> for Problem {
    fn from(diagnostic: Diagnostic) -> Self {
        Self {
            severity: if diagnostic.severity == WARNING { Severity::Warning } else { Severity::Error },
            summary: String::from_utf8_lossy(&diagnostic.summary).into_owned(),
            detail: String::from_utf8_lossy(&diagnostic.detail).into_owned(),
            path: diagnostic.path.filter(|path| !path.steps.is_empty()).map(Into::into),
        }
    }
}

impl From<Problem> for Diagnostic {
    fn from(problem: Problem) -> Self {
        Self {
            severity: if problem.severity == Severity::Warning { WARNING } else { ERROR },
            summary: problem.summary.into_bytes(),
            detail: problem.detail.into_bytes(),
            path: problem.path.map(Into::into),
        }
    }
}

impl From<Path> for value::Path {
    fn from(path: Path) -> Self {
        let step = |step: Step| {
            let attribute = step.attribute.map(|name| value::Step::Attribute(name.into()));
            attribute.or(step.key.map(|key| value::Step::Key(key.into()))).or(step.index.map(value::Step::Index))
        };
        Self(path.steps.into_iter().map_while(step).collect())
    }
}

impl From<value::Path> for Path {
    fn from(path: value::Path) -> Self {
        let step = |step| match step {
            value::Step::Attribute(name) => Step { attribute: Some(name.to_string()), ..Step::default() },
            value::Step::Key(key) => Step { key: Some(key.to_string()), ..Step::default() },
            value::Step::Index(index) => Step { index: Some(index), ..Step::default() },
        };
        Self { steps: path.0.into_iter().map(step).collect() }
    }
}

impl From<Deferred> for DeferReason {
    fn from(deferred: Deferred) -> Self {
        match deferred.reason {
            1 => Self::ResourceConfigUnknown,
            2 => Self::ProviderConfigUnknown,
            _ => Self::AbsentPrerequisite,
        }
    }
}

impl From<DeferReason> for Deferred {
    fn from(reason: DeferReason) -> Self {
        let reason = match reason {
            DeferReason::ResourceConfigUnknown => 1,
            DeferReason::ProviderConfigUnknown => 2,
            DeferReason::AbsentPrerequisite => 3,
        };
        Self { reason }
    }
}

impl Timestamp {
    /// `None` for a time before 1970, such as Go's zero time.
    pub fn time(self) -> Option<SystemTime> {
        UNIX_EPOCH.checked_add(Duration::from_secs(self.seconds))
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        Self { seconds: time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() }
    }
}

#[cfg(test)]
mod tests {
    use prost::Message;

    use super::*;

    #[test]
    fn a_problem_survives_the_wire_with_a_path_through_index_zero_and_an_empty_key() {
        let steps = vec![value::Step::Attribute("a".into()), value::Step::Index(0), value::Step::Key("".into())];
        let problem = Problem { path: Some(value::Path(steps)), ..Problem::error("summary", "detail") };
        let bytes = Diagnostic::from(problem.clone()).encode_to_vec();
        assert_eq!(Problem::from(Diagnostic::decode(&*bytes).unwrap()), problem);
    }
}
