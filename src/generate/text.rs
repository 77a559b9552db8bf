//! Writes a draft as source text, in the layout of `fmt`.

use super::draft::{Draft, Form, Nested, Object, Part};
use super::referents::{Known, Referents};
use crate::address::{InstanceAddr, quote};
use crate::config::syntax::is_name;
use crate::diagnostic::Source;
use crate::schema::Nesting;
use crate::value::{Data, Value};

/// A list of plain values stays on one line up to this length.
const LONGEST_INLINE_LIST: usize = 80;

/// `provider` is the argument of that name, if the block needs one.
pub fn resource_block(object: &Known, provider: Option<&str>, draft: &Draft, referents: &mut Referents) -> String {
    let name = &object.address.resource.name;
    let mut sections = Vec::new();
    if let Some(provider) = provider {
        sections.push(format!("provider = {provider}\n"));
    }
    let mut refer = |argument: &str, text: &str| referents.reference(object, argument, text);
    sections.push(Writer { draft, refer: &mut refer }.body(&draft.root));
    let ignored = Vec::from_iter(draft.ignored());
    if !ignored.is_empty() {
        sections.push(format!(
            "lifecycle {{\n# These are secret, or an import does not read them. Set each, and then take it off this list.\n\
             ignore_changes = [{}]\n}}\n",
            ignored.join(", ")
        ));
    }
    sections.retain(|section| !section.is_empty());
    formatted(format!("resource {} {} {{\n{}}}\n", quote(&name.type_name), quote(&name.name), sections.join("\n")))
}

pub fn import_block(to: &InstanceAddr, provider: Option<&str>, identity: &Value) -> String {
    let provider = provider.map(|provider| format!("provider = {provider}\n")).unwrap_or_default();
    let identity = literal(&Value::object(identity.given_fields().cloned()), "", &mut |_, _| None);
    formatted(format!("import {{\nto = {to}\n{provider}identity = {identity}\n}}\n"))
}

fn formatted(text: String) -> String {
    // A provider may have a name that is none in HCL. Loading the file then says where.
    crate::config::format(&Source::new("generated.tf", text.as_str())).unwrap_or(text)
}

/// Gives the reference, if any, for a text in an argument.
type Refer<'r> = dyn FnMut(&str, &str) -> Option<String> + 'r;

struct Writer<'w> {
    draft: &'w Draft,
    refer: &'w mut Refer<'w>,
}

impl Writer<'_> {
    /// Whole lines: the arguments, and then the blocks, each after an empty line.
    fn body(&mut self, object: &Object) -> String {
        let draft = self.draft;
        let (mut arguments, mut blocks) = (String::new(), Vec::new());
        for part in object.parts.iter().filter(|part| draft.writes(part.choice)) {
            let name = &draft.choices[part.choice].name;
            match &part.nested {
                Some(nested) if nested.as_blocks => {
                    for (key, inner) in keyed(part, nested) {
                        let label = key.map(|key| format!(" {}", quote(key))).unwrap_or_default();
                        blocks.push(format!("{name}{label} {}\n", self.braced(inner)));
                    }
                }
                Some(nested) => arguments += &format!("{name} = {}\n", self.nested_attributes(part, nested)),
                None => arguments += &format!("{name} = {}\n", self.argument(name, part)),
            }
        }
        if !arguments.is_empty() {
            blocks.insert(0, arguments);
        }
        blocks.join("\n")
    }

    fn braced(&mut self, object: &Object) -> String {
        let body = self.body(object);
        if body.is_empty() { "{}".into() } else { format!("{{\n{body}}}") }
    }

    fn nested_attributes(&mut self, part: &Part, nested: &Nested) -> String {
        let mut text = String::new();
        for (key, object) in keyed(part, nested) {
            let object = self.braced(object);
            match key {
                _ if nested.nesting.is_single() => return object,
                Some(key) => text += &format!("{} = {object}\n", key_text(key)),
                None => text += &format!("{object},\n"),
            }
        }
        if nested.nesting == Nesting::Map { format!("{{\n{text}}}") } else { format!("[\n{text}]") }
    }

    fn argument(&mut self, name: &str, part: &Part) -> String {
        let json = part.value.as_str().filter(|_| self.draft.forms[part.choice] == Form::JsonEncoded);
        match json.and_then(|json| Value::from_plain_json(json).ok()) {
            Some(document) => format!("jsonencode({})", literal(&document, "", self.refer)),
            None => literal(&part.value, name, self.refer),
        }
    }
}

/// Each object, with its key if they are a map.
fn keyed<'p>(part: &'p Part, nested: &'p Nested) -> impl Iterator<Item = (Option<&'p str>, &'p Object)> {
    let fields = part.value.fields().filter(|_| nested.nesting == Nesting::Map);
    let mut keys = fields.into_iter().flat_map(|fields| fields.keys());
    nested.objects.iter().map(move |object| (keys.next().map(|key| &**key), object))
}

fn literal(value: &Value, argument: &str, refer: &mut Refer) -> String {
    match value.data() {
        Data::Null(_) => "null".into(),
        // Only the placeholder of a secret is unknown.
        Data::Unknown(..) => "uuid()".into(),
        Data::Bool(flag) => flag.to_string(),
        Data::Number(number) => number.to_string(),
        Data::String(text) => refer(argument, text).unwrap_or_else(|| quote(text)),
        Data::List(_, items) | Data::Set(_, items) | Data::Tuple(items) => {
            let mut texts = Vec::new();
            for item in items.iter() {
                texts.push(literal(item, argument, refer));
            }
            let inline = texts.join(", ");
            if inline.len() <= LONGEST_INLINE_LIST && !inline.contains('\n') {
                format!("[{inline}]")
            } else {
                format!("[\n{},\n]", texts.join(",\n"))
            }
        }
        Data::Map(_, fields) | Data::Object(fields) => {
            let mut lines = String::new();
            for (key, field) in fields.iter() {
                lines += &format!("{} = {}\n", key_text(key), literal(field, "", refer));
            }
            if lines.is_empty() { "{}".into() } else { format!("{{\n{lines}}}") }
        }
    }
}

fn key_text(key: &str) -> String {
    if is_name(key) && !matches!(key, "for" | "null" | "true" | "false") { key.into() } else { quote(key) }
}
