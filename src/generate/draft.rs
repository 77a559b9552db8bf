//! All that could be written of one object, and which of it a draft does write.
//!
//! Invariant: a draft holds no secret, since a placeholder takes its place before anything is chosen.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use crate::Str;
use crate::lifecycle::{is_empty, is_zero};
use crate::schema::{Attribute, Block, NestedBlock, Nesting};
use crate::value::{Type, Value};

/// Stands for a text that an import cannot read.
const PLACEHOLDER: &str = "REPLACE_ME";

#[derive(Clone)]
pub struct Draft {
    pub(super) root: Rc<Object>,
    pub(super) choices: Rc<[Choice]>,
    /// By choice.
    pub(super) forms: Vec<Form>,
    /// The arguments that no draft can make agree with the object.
    pub(super) unmatched: BTreeSet<Str>,
}

/// Whether to write an argument or a type of block. Those with the same path and value share one, so that a hundred
/// rules with the same default cost one question.
pub(super) struct Choice {
    pub name: Str,
    /// The resource's own argument that this is, or lies in.
    pub top: Str,
    pub role: Role,
    pub required: bool,
    pub computed: bool,
    /// The text is JSON, and `jsonencode` would spell it so.
    pub encoded: Option<Value>,
}

/// In the order in which they are tried, when a provider asks for more.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    /// It says something of the object.
    Telling,
    /// Its value is a placeholder, since the real one is a secret.
    Secret,
    /// Its value is a placeholder, since the provider has given none.
    Unread,
    /// It is empty, zero or deprecated, so it is written only if the provider insists.
    Spare,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Omitted,
    Literal,
    JsonEncoded,
}

pub(super) struct Object {
    /// Its value when nothing is written.
    blank: Value,
    pub parts: Vec<Part>,
}

pub(super) struct Part {
    pub choice: usize,
    pub value: Value,
    pub nested: Option<Nested>,
}

pub(super) struct Nested {
    pub nesting: Nesting,
    pub as_blocks: bool,
    /// In the order of the value's children.
    pub objects: Vec<Object>,
}

impl Draft {
    /// The first guess: all that is required or telling. `is_secret` knows of secrets that the schema does not.
    pub fn new(schema: &Block, object: &Value, is_secret: &dyn Fn(&Value) -> bool) -> Self {
        let marked = schema.mark_sensitive(object);
        let own_secrets =
            marked.children().filter(|it| !it.marks().is_empty()).filter_map(Value::as_str).cloned().collect();
        let mut builder = Builder { is_secret, own_secrets, choices: Vec::new(), shared: HashMap::new() };
        let root = builder.object(schema, &object.unmarked_deep(), &[], schema.could_be_legacy());
        let is_written = |choice: &Choice| choice.required || choice.role == Role::Telling;
        let forms = builder.choices.iter().map(|it| if is_written(it) { Form::Literal } else { Form::Omitted });
        Self { root: root.into(), forms: forms.collect(), choices: builder.choices.into(), unmatched: BTreeSet::new() }
    }

    /// What goes into `ignore_changes`, so that no placeholder is ever sent to an object that exists.
    pub fn ignored(&self) -> BTreeSet<Str> {
        let mut ignored = self.unmatched.clone();
        self.add_placeholders(&self.root, &mut ignored);
        ignored
    }

    fn add_placeholders(&self, object: &Object, names: &mut BTreeSet<Str>) {
        for part in object.parts.iter().filter(|part| self.writes(part.choice)) {
            let choice = &self.choices[part.choice];
            if choice.is_placeholder() {
                names.insert(choice.top.clone());
            }
            part.objects().iter().for_each(|inner| self.add_placeholders(inner, names));
        }
    }

    pub(super) fn writes(&self, choice: usize) -> bool {
        self.forms[choice] != Form::Omitted
    }

    pub(super) fn with(&self, choice: usize, form: Form) -> Self {
        let mut changed = self.clone();
        changed.forms[choice] = form;
        changed
    }

    pub(super) fn toggled(&self, choice: usize) -> Self {
        self.with(choice, if self.writes(choice) { Form::Omitted } else { Form::Literal })
    }

    /// Whether the choice is of blocks in which nothing is written.
    pub(super) fn is_hollow(&self, choice: usize) -> bool {
        let objects = self.root.find(choice).map_or(&[][..], Part::objects);
        !objects.is_empty() && objects.iter().flat_map(|it| &it.parts).all(|part| !self.writes(part.choice))
    }

    /// What the written block evaluates to.
    pub(super) fn config(&self) -> Value {
        self.value_of(&self.root)
    }

    fn value_of(&self, object: &Object) -> Value {
        let blanks = object.blank.fields().into_iter().flat_map(|fields| fields.iter()).cloned();
        let written = object.parts.iter().filter(|part| self.writes(part.choice));
        Value::object(blanks.chain(written.map(|part| (self.choices[part.choice].name.clone(), self.part_value(part)))))
    }

    fn part_value(&self, part: &Part) -> Value {
        let Some(nested) = &part.nested else {
            let encoded = self.choices[part.choice].encoded.as_ref();
            return encoded.filter(|_| self.forms[part.choice] == Form::JsonEncoded).unwrap_or(&part.value).clone();
        };
        let mut values = nested.objects.iter().map(|object| self.value_of(object));
        let mut next = || values.next().expect("there is an object for each child");
        if nested.nesting.is_single() { next() } else { part.value.map_children(|_, _| next()) }
    }
}

impl Choice {
    pub fn is_placeholder(&self) -> bool {
        matches!(self.role, Role::Secret | Role::Unread)
    }
}

impl Object {
    fn find(&self, choice: usize) -> Option<&Part> {
        let own = self.parts.iter().find(|part| part.choice == choice);
        own.or_else(|| self.parts.iter().flat_map(Part::objects).find_map(|inner| inner.find(choice)))
    }
}

impl Part {
    pub fn objects(&self) -> &[Object] {
        self.nested.as_ref().map_or(&[], |nested| &nested.objects)
    }
}

struct Builder<'b> {
    is_secret: &'b dyn Fn(&Value) -> bool,
    /// A provider may give the same text in a second, plain argument.
    own_secrets: Vec<Str>,
    /// Those within a block come before the block's own.
    choices: Vec<Choice>,
    shared: HashMap<(Vec<Str>, Value), usize>,
}

impl Builder<'_> {
    fn object(&mut self, block: &Block, value: &Value, path: &[Str], legacy: bool) -> Object {
        let below = |name: &Str| [path, std::slice::from_ref(name)].concat();
        let mut parts = Vec::new();
        for (name, attribute) in &block.attributes {
            // The legacy SDK calls every id optional, and some ARNs.
            let is_own_id = path.is_empty() && matches!(&**name, "id" | "arn") && attribute.computed;
            let is_settable = !(attribute.is_read_only() || is_own_id || (attribute.write_only && !attribute.required));
            if let Some(value) = value.get(name).filter(|_| is_settable) {
                parts.extend(self.attribute(attribute, value, below(name), legacy));
            }
        }
        for (name, nested) in &block.blocks {
            let Some(value) = value.get(name).filter(|value| holds_objects(nested, value)) else { continue };
            let content = self.nested(nested, value, &below(name), true, legacy);
            let role = self.role_of(&content, nested.block.deprecated);
            // No schema says which blocks the provider computes, and the legacy SDK computes many.
            let choice = self.choose(below(name), value, role, nested.min_items > 0, true);
            parts.push(Part { choice, value: value.clone(), nested: Some(content) });
        }
        Object { blank: block.empty(), parts }
    }

    fn attribute(&mut self, attribute: &Attribute, value: &Value, path: Vec<Str>, legacy: bool) -> Option<Part> {
        let Attribute { required, computed, deprecated, sensitive, .. } = *attribute;
        // Written as blocks, the objects of a list may leave attributes out.
        let as_blocks = attribute.as_blocks().filter(|_| legacy && attribute.nested.is_none());
        let nested = attribute.nested.as_deref().or(as_blocks.as_ref());
        if let Some(nested) = nested.filter(|nested| !sensitive && holds_objects(nested, value)) {
            let legacy = as_blocks.as_ref().is_some_and(|it| it.block.could_be_legacy());
            let content = self.nested(nested, value, &path, as_blocks.is_some(), legacy);
            let choice = self.choose(path, value, self.role_of(&content, deprecated), required, computed);
            return Some(Part { choice, value: value.clone(), nested: Some(content) });
        }

        let is_copy_of_secret = !required && value.as_str().is_some_and(|text| self.own_secrets.contains(text));
        let hides_secret =
            Block::of([("it", attribute.clone())]).mark_sensitive(&Value::object([("it", value.clone())]));
        let is_secret =
            sensitive || !hides_secret.marks_deep().is_empty() || is_copy_of_secret || (self.is_secret)(value);
        let role = if value.is_null() {
            if !required && attribute.ty != Type::String {
                return None;
            }
            if sensitive { Role::Secret } else { Role::Unread }
        } else if is_empty(value) {
            Role::Spare
        } else if is_secret {
            Role::Secret
        } else if deprecated || is_zero(value) {
            Role::Spare
        } else {
            Role::Telling
        };
        let written = match role {
            Role::Secret | Role::Unread => placeholder(&attribute.ty, role == Role::Secret),
            _ => as_literal(value, &attribute.ty),
        };
        let choice = self.choose(path, &written, role, required, computed);
        Some(Part { choice, value: written, nested: None })
    }

    fn nested(&mut self, nested: &NestedBlock, value: &Value, path: &[Str], as_blocks: bool, legacy: bool) -> Nested {
        let mut objects = Vec::new();
        for object in objects_in(nested, value) {
            objects.push(self.object(&nested.block, object, path, legacy));
        }
        Nested { nesting: nested.nesting, as_blocks, objects }
    }

    fn role_of(&self, nested: &Nested, deprecated: bool) -> Role {
        let mut parts = nested.objects.iter().flat_map(|object| &object.parts);
        let tells = |part: &Part| self.choices[part.choice].role == Role::Telling;
        if !deprecated && parts.any(tells) { Role::Telling } else { Role::Spare }
    }

    fn choose(&mut self, path: Vec<Str>, value: &Value, role: Role, required: bool, computed: bool) -> usize {
        let (top, name) = (path[0].clone(), path[path.len() - 1].clone());
        *self.shared.entry((path, value.clone())).or_insert_with(|| {
            self.choices.push(Choice { name, top, role, required, computed, encoded: json_encoded(value) });
            self.choices.len() - 1
        })
    }
}

fn objects_in<'v>(nested: &NestedBlock, value: &'v Value) -> Vec<&'v Value> {
    if nested.nesting.is_single() { vec![value] } else { value.children().collect() }
}

fn holds_objects(nested: &NestedBlock, value: &Value) -> bool {
    let objects = objects_in(nested, value);
    !objects.is_empty() && objects.iter().all(|object| object.fields().is_some())
}

fn placeholder(ty: &Type, is_secret: bool) -> Value {
    match ty {
        // It is written as `uuid()`, so an object that is made anew gets no password that anybody could read here.
        Type::String | Type::Dynamic if is_secret => Value::unknown(Type::String),
        Type::String | Type::Dynamic => PLACEHOLDER.into(),
        Type::Number => 0_i64.into(),
        Type::Bool => false.into(),
        Type::List(element) => Value::list((**element).clone(), []),
        Type::Set(element) => Value::set((**element).clone(), []),
        Type::Map(element) => Value::map::<Str>((**element).clone(), []),
        Type::Tuple(_) | Type::Object(_) => Value::null(ty.clone()),
    }
}

/// Where the schema gives no type, a literal makes a tuple of a list and an object of a map.
fn as_literal(value: &Value, ty: &Type) -> Value {
    let plain = || Value::from_plain_json(&value.to_plain_json().ok()?).ok()?.convert(ty).ok();
    ty.has_dynamic().then(plain).flatten().unwrap_or_else(|| value.clone())
}

fn json_encoded(value: &Value) -> Option<Value> {
    let text = value.as_str().filter(|text| text.trim_start().starts_with(['{', '[']))?;
    let document = Value::from_plain_json(text).ok().filter(|document| !is_empty(document))?;
    Some(document.to_plain_json().ok()?.into())
}
