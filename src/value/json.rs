//! Values as JSON: typed for the state, plain for `jsonencode`.
//!
//! Invariant: the bytes written are those that OpenTofu writes, and numbers keep all their digits both ways.

use std::borrow::Cow;
use std::fmt::{self, Write};

use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess};
use serde_json::value::RawValue;

use super::{Data, MAX_DEPTH, Number, ObjectType, Step, Type, Value, ValueError};
use crate::Str;

type Result<T> = std::result::Result<T, ValueError>;

impl Value {
    /// The state's compact encoding, with `{"value":..,"type":..}` where `ty` is dynamic. Marks are dropped; unknowns are an error.
    pub fn to_json(&self, ty: &Type) -> Result<String> {
        let mut out = String::new();
        write(self, Some(ty), &mut out)?;
        Ok(out)
    }

    /// Missing attributes are null.
    pub fn from_json(json: &str, ty: &Type) -> Result<Self> {
        read(json.trim_ascii(), ty, 0)
    }

    /// As `jsonencode` gives it: no types, exact numbers. Marks are dropped; unknowns are an error.
    pub fn to_plain_json(&self) -> Result<String> {
        let mut out = String::new();
        write(self, None, &mut out)?;
        Ok(out)
    }

    /// As `jsondecode` reads it: objects and tuples.
    pub fn from_plain_json(json: &str) -> Result<Self> {
        read_plain(parse::<&RawValue>(json)?.get(), 0)
    }

    /// Whether the top level of a value has the form of `ty`, so that an encoder can pair their parts.
    pub(super) fn has_shape(&self, ty: &Type) -> bool {
        match (&self.data, ty) {
            (Data::Null(_) | Data::Unknown(..), _) => true,
            (Data::List(..), Type::List(_)) | (Data::Set(..), Type::Set(_)) | (Data::Map(..), Type::Map(_)) => true,
            (Data::Tuple(items), Type::Tuple(types)) => items.len() == types.len(),
            (Data::Object(fields), Type::Object(object)) => fields.keys().eq(object.attributes.keys()),
            _ => self.has_type(ty),
        }
    }
}

fn write(value: &Value, ty: Option<&Type>, out: &mut String) -> Result<()> {
    match ty {
        Some(Type::Dynamic) if !value.has_type(&Type::Dynamic) => {
            out.push_str(r#"{"value":"#);
            let own = value.ty();
            write(value, Some(&own), out)?;
            out.push_str(r#","type":"#);
            let ty = serde_json::to_string(&own).expect("a type is always valid JSON");
            ty.chars().for_each(|c| write_html_safe(c, out));
            out.push('}');
            return Ok(());
        }
        Some(ty) if !value.has_shape(ty) => return write(&value.convert(ty)?, Some(ty), out),
        _ => {}
    }
    match value.data() {
        Data::Unknown(..) => return Err(ValueError::new("the value is not known yet")),
        Data::Null(_) => out.push_str("null"),
        Data::Bool(flag) => out.push_str(if *flag { "true" } else { "false" }),
        Data::Number(number) if number.is_infinite() => return Err(ValueError::new("JSON cannot hold infinity")),
        // On its way to the state, OpenTofu passes an integer through MessagePack, which makes it exact and -0 zero.
        Data::Number(number) if let (Some(small), Some(_)) = (number.to_i64(), ty) => _ = write!(out, "{small}"),
        Data::Number(number) => _ = write!(out, "{number}"),
        Data::String(text) => write_string(text, out),
        _ => {
            let (fields, element) = (value.fields(), ty.and_then(Type::element));
            let mut parts = ty.into_iter().flat_map(Type::parts);
            out.push(if fields.is_some() { '{' } else { '[' });
            for (at, child) in value.children().enumerate() {
                out.extend((at > 0).then_some(','));
                if let Some(fields) = fields {
                    write_string(&fields[at].0, out);
                    out.push(':');
                }
                write(child, element.or_else(|| parts.next()), out).map_err(|e| e.within(value.step_to(at)))?;
            }
            out.push(if fields.is_some() { '}' } else { ']' });
        }
    }
    Ok(())
}

fn write_string(text: &str, out: &mut String) {
    out.push('"');
    let plain =
        text.bytes().take_while(|b| matches!(b, b' '..=b'~') && !matches!(b, b'"' | b'\\' | b'<' | b'>' | b'&'));
    let (start, rest) = text.split_at(plain.count());
    out.push_str(start);
    for c in rest.chars() {
        match c {
            '"' => out.push_str("\\\""),
            '\\' => out.push_str("\\\\"),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            '\x08' => out.push_str("\\b"),
            '\x0c' => out.push_str("\\f"),
            _ => write_html_safe(c, out),
        }
    }
    out.push('"');
}

/// Go escapes these so that its JSON can be put in a web page.
fn write_html_safe(c: char, out: &mut String) {
    match c {
        ..' ' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => _ = write!(out, "\\u{:04x}", u32::from(c)),
        _ => out.push(c),
    }
}

fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| ValueError::new(format!("invalid JSON: {error}")))
}

/// A string that is borrowed from the input unless it has escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// The members of an object, with their values still unread.
struct Members<'a>(Vec<(Text<'a>, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(d: D) -> std::result::Result<Self, D::Error> {
        d.deserialize_map(Members(Vec::new()))
    }
}

impl<'de> de::Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> std::result::Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

fn read_items(json: &str, mut read: impl FnMut(usize, &str) -> Result<Value>) -> Result<Vec<Value>> {
    let items = parse::<Vec<&RawValue>>(json)?.into_iter().enumerate();
    items.map(|(at, item)| read(at, item.get()).map_err(|e| e.within(Step::Index(at as u64)))).collect()
}

fn read_members(json: &str, read: impl Fn(&str) -> Result<Value>) -> Result<(Vec<Str>, Vec<Value>)> {
    let members = parse::<Members>(json)?.0.into_iter().map(|(Text(key), raw)| match read(raw.get()) {
        Ok(value) => Ok((Str::from(key), value)),
        Err(error) => Err(error.within(Step::Key(key.into()))),
    });
    members.collect()
}

fn read_plain(json: &str, depth: usize) -> Result<Value> {
    match json.as_bytes().first() {
        _ if depth > MAX_DEPTH => Err(ValueError::too_deep()),
        Some(b'[') => read_items(json, |_, item| read_plain(item, depth + 1)).map(Value::tuple),
        Some(b'{') => {
            let (keys, values) = read_members(json, |member| read_plain(member, depth + 1))?;
            let members = || keys.iter().cloned().zip(values.iter().cloned());
            let object = Value::object(members());
            let differs = |(key, value): (Str, Value)| object.get(&key).is_some_and(|last| !last.has_type(&value.ty()));
            if object.known_length() != Some(keys.len()) && members().any(differs) {
                return Err(ValueError::new("a key is repeated, with values of different types"));
            }
            Ok(object)
        }
        Some(b'"') => Ok(Value::string(parse::<Text>(json)?.0)),
        _ => match json {
            "null" => Ok(Value::null(Type::Dynamic)),
            "true" => Ok(true.into()),
            "false" => Ok(false.into()),
            _ => Number::parse(json).map(Value::from).ok_or_else(|| ValueError::new("invalid or too large a number")),
        },
    }
}

fn read(json: &str, ty: &Type, depth: usize) -> Result<Value> {
    match (ty, json.as_bytes().first()) {
        _ if depth > MAX_DEPTH => Err(ValueError::too_deep()),
        _ if json == "null" => Ok(Value::null(ty.without_optional())),
        // A number where a string belongs keeps its spelling.
        (Type::String, Some(b'-' | b'0'..=b'9')) => Ok(parse::<&RawValue>(json)?.get().into()),
        (Type::Bool | Type::Number | Type::String, _) => {
            let value = read_plain(json, depth)?;
            if value.has_type(ty) { Ok(value) } else { value.convert(ty) }
        }
        (Type::Dynamic, Some(b'{')) => {
            let members = parse::<Members>(json)?.0;
            let member = |name| members.iter().find(|(key, _)| key.0 == name).map(|(_, raw)| raw.get());
            let (value, ty) = member("value").zip(member("type")).ok_or_else(untyped)?;
            // Counts as a level only where it could otherwise repeat without end.
            let ty: Type = parse(ty)?;
            read(value, &ty, depth + usize::from(ty == Type::Dynamic))
        }
        (Type::Dynamic, _) => Err(untyped()),
        (Type::List(element) | Type::Set(element), Some(b'[')) => {
            Value::sequence(ty, element, read_items(json, |_, item| read(item, element, depth + 1))?)
        }
        (Type::Tuple(types), Some(b'[')) => {
            let wrong_length = || ValueError::new(format!("a tuple of {} elements is required", types.len()));
            let items = read_items(json, |at, item| read(item, types.get(at).ok_or_else(wrong_length)?, depth + 1))?;
            if items.len() == types.len() { Ok(Value::tuple(items)) } else { Err(wrong_length()) }
        }
        (Type::Map(element), Some(b'{')) => {
            let (keys, values) = read_members(json, |member| read(member, element, depth + 1))?;
            Value::keyed(element, keys, values)
        }
        (Type::Object(object), Some(b'{')) => read_object(json, object, depth),
        _ => Err(ValueError::new(format!("{} required", ty.describe()))),
    }
}

fn untyped() -> ValueError {
    ValueError::new(r#"an object with "value" and "type" is required"#)
}

fn read_object(json: &str, object: &ObjectType, depth: usize) -> Result<Value> {
    let mut members = parse::<Members>(json)?.0;
    members.sort_by(|a, b| a.0.0.cmp(&b.0.0));
    let mut members = members.into_iter().peekable();
    let mut attributes = Vec::with_capacity(object.attributes.len());
    for (name, ty) in &object.attributes {
        let raw = std::iter::from_fn(|| members.next_if(|(key, _)| *key.0 == **name)).last();
        let value = read(raw.map_or("null", |(_, raw)| raw.get()), ty, depth + 1);
        attributes.push((name.clone(), value.map_err(|error| error.within(Step::Attribute(name.clone())))?));
    }
    match members.next() {
        Some((Text(name), _)) => Err(ValueError::new(format!("unsupported attribute {name:?}"))),
        None => Ok(Value::object(attributes)),
    }
}
