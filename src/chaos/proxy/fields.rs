//! Takes a form, or a body in JSON or XML, apart into fields that can be compared from run to run.

use quick_xml::events::Event;
use serde_json::Value as Json;

use crate::chaos::footprint::Field;

/// Longer values, such as archives, are kept as a digest.
const MAX_VALUE_BYTES: usize = 4096;
/// The parts of a path that only say that there is a list.
const LIST_WORDS: [&str; 3] = ["member", "item", "entry"];
/// Fields that concern the call and not the object.
const OF_THE_CALL: [&str; 5] =
    ["requestid", "clienttoken", "clientrequesttoken", "idempotencytoken", "callerreference"];

#[derive(Default)]
pub struct Fields(pub Vec<Field>);

impl Fields {
    pub fn add<'a>(&mut self, path: impl IntoIterator<Item = &'a str>, value: &[u8]) {
        let parts = path.into_iter().filter(|part| !LIST_WORDS.contains(part) && part.parse::<u32>().is_err());
        let parts: Vec<&str> = parts.collect();
        if parts.last().is_some_and(|last| OF_THE_CALL.iter().any(|word| word.eq_ignore_ascii_case(last))) {
            return;
        }
        let value = match std::str::from_utf8(value) {
            Ok(text) if text.len() <= MAX_VALUE_BYTES => text.to_owned(),
            _ => format!("{:08x}", crc32fast::hash(value)),
        };
        self.0.push(Field { path: parts.join("."), value, is_name: false });
    }

    pub fn add_body(&mut self, body: &[u8]) {
        if let Ok(document) = serde_json::from_slice(body) {
            self.add_json(&mut Vec::new(), &document);
        } else if let Some(fields) = Self::of_xml(body) {
            self.0.extend(fields.0);
        } else if !body.is_empty() {
            self.add(["body"], body);
        }
    }

    fn add_json<'a>(&mut self, path: &mut Vec<&'a str>, value: &'a Json) {
        match value {
            Json::Object(fields) => {
                for (name, field) in fields {
                    path.push(name);
                    self.add_json(path, field);
                    path.pop();
                }
            }
            Json::Array(items) => items.iter().for_each(|item| self.add_json(path, item)),
            // An API may give what was never set as null, as empty or not at all.
            Json::Null => {}
            Json::String(text) if text.is_empty() => {}
            Json::String(text) => self.add(path.iter().copied(), text.as_bytes()),
            Json::Bool(_) | Json::Number(_) => self.add(path.iter().copied(), value.to_string().as_bytes()),
        }
    }

    fn of_xml(body: &[u8]) -> Option<Self> {
        if !body.trim_ascii_start().starts_with(b"<") {
            return None;
        }
        let mut reader = quick_xml::Reader::from_reader(body);
        let mut fields = Self::default();
        let mut path: Vec<String> = Vec::new();
        let mut text = Vec::new();
        loop {
            match reader.read_event().ok()? {
                Event::Start(element) => {
                    path.push(String::from_utf8_lossy(element.local_name().as_ref()).into_owned());
                    text.clear();
                }
                Event::Text(part) => text.extend_from_slice(&part),
                Event::CData(part) => text.extend_from_slice(&part),
                Event::GeneralRef(name) => text.extend_from_slice(&name),
                Event::End(_) => {
                    if !text.trim_ascii().is_empty() {
                        // The root only repeats the action.
                        fields.add(path.iter().skip(1).map(String::as_str), text.trim_ascii());
                    }
                    text.clear();
                    path.pop();
                }
                Event::Eof => return Some(fields),
                _ => {}
            }
        }
    }
}
