//! The values of the language: typed, perhaps unknown, perhaps marked.
//!
//! Invariant: copying a value, and asking whether anything in it is unknown or marked, cost O(1).

mod convert;
mod equality;
mod fields;
pub mod go;
mod json;
mod limits;
mod marks;
mod msgpack;
mod number;
mod path;
mod refinements;
mod saved;
mod set_order;
#[cfg(test)]
mod tests;
pub mod text;
mod types;
mod unify;

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

pub use self::fields::Fields;
pub use self::limits::{Excess, MAX_DEPTH};
pub use self::marks::Marks;
pub use self::number::Number;
pub use self::path::{Path, Step, ValueError};
pub use self::refinements::Refinements;
pub use self::types::{ObjectType, Type};
use crate::Str;
use crate::address::InstanceKey;

/// A value without its own marks. The `Type` of a collection is that of its elements.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Data {
    Null(Type),
    Unknown(Type, Option<Arc<Refinements>>),
    Bool(bool),
    Number(Number),
    String(Str),
    List(Type, Arc<[Value]>),
    /// In the language's iteration order, without known duplicates. Marks of elements are lifted to the set.
    Set(Type, Arc<[Value]>),
    Map(Type, Fields),
    Tuple(Arc<[Value]>),
    Object(Fields),
}

/// `==` is structural: types, marks and refinements count, and unknown equals unknown. The language's is [`Value::equals`].
/// Serde keeps everything, for saved plans. `Debug` hides what is marked.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Value {
    data: Data,
    marks: Marks,
    marks_within: Marks,
    unknown_within: bool,
    depth: u8,
    size: u32,
}

impl Value {
    fn new(data: Data) -> Self {
        let mut size = data.own_size();
        let mut value =
            Self { data, marks: Marks::NONE, marks_within: Marks::NONE, unknown_within: false, depth: 0, size };
        let (mut marks, mut unknown, mut depth) = (Marks::NONE, false, 0);
        for child in value.children() {
            marks |= child.marks_deep();
            unknown |= !child.is_wholly_known();
            depth = depth.max(child.depth.saturating_add(1));
            size = size.saturating_add(child.size);
        }
        (value.marks_within, value.unknown_within, value.depth, value.size) = (marks, unknown, depth, size);
        value
    }

    pub fn null(ty: Type) -> Self {
        Self::new(Data::Null(ty))
    }

    pub fn unknown(ty: Type) -> Self {
        Self::new(Data::Unknown(ty, None))
    }

    /// Normalises to NFC. So do the `From` conversions.
    pub fn string(text: impl AsRef<str>) -> Self {
        Self::new(Data::String(normalised(text.as_ref()).into()))
    }

    /// The elements must have the type `element`, or be nulls or unknowns of no type yet.
    pub fn list(element: Type, items: impl IntoIterator<Item = Value>) -> Self {
        let items = items.into_iter().map(|item| item.typed(&element)).collect();
        Self::new(Data::List(element, items))
    }

    pub fn set(element: Type, items: impl IntoIterator<Item = Value>) -> Self {
        let mut marks = Marks::NONE;
        let items = items.into_iter().map(|item| {
            marks |= item.marks_deep();
            item.unmarked_deep().typed(&element)
        });
        let items = set_order::arrange(items.collect());
        Self::new(Data::Set(element, items)).marked(marks)
    }

    pub fn map<K: Into<Str>>(element: Type, entries: impl IntoIterator<Item = (K, Value)>) -> Self {
        let entries = entries.into_iter().map(|(key, item)| (key, item.typed(&element))).collect();
        Self::new(Data::Map(element, entries))
    }

    pub fn tuple(items: impl IntoIterator<Item = Value>) -> Self {
        Self::new(Data::Tuple(items.into_iter().collect()))
    }

    pub fn object<K: Into<Str>>(attributes: impl IntoIterator<Item = (K, Value)>) -> Self {
        Self::new(Data::Object(attributes.into_iter().collect()))
    }

    /// A null or unknown of no type takes the type of the collection that it joins.
    fn typed(mut self, element: &Type) -> Self {
        if let Data::Null(ty @ Type::Dynamic) | Data::Unknown(ty @ Type::Dynamic, _) = &mut self.data {
            *ty = element.clone();
        }
        self
    }

    pub fn data(&self) -> &Data {
        &self.data
    }

    /// Costs the size of the value for tuples and objects.
    pub fn ty(&self) -> Type {
        match &self.data {
            Data::Null(ty) | Data::Unknown(ty, _) => ty.clone(),
            Data::Bool(_) => Type::Bool,
            Data::Number(_) => Type::Number,
            Data::String(_) => Type::String,
            Data::List(element, _) => Type::list(element.clone()),
            Data::Set(element, _) => Type::set(element.clone()),
            Data::Map(element, _) => Type::map(element.clone()),
            Data::Tuple(items) => Type::Tuple(items.iter().map(Self::ty).collect()),
            Data::Object(fields) => Type::object(fields.iter().map(|(name, value)| (name.clone(), value.ty()))),
        }
    }

    /// `self.ty() == *ty`, without building the type.
    pub fn has_type(&self, ty: &Type) -> bool {
        match (&self.data, ty) {
            (Data::Null(own) | Data::Unknown(own, _), _) => own == ty,
            (Data::Bool(_), Type::Bool) | (Data::Number(_), Type::Number) | (Data::String(_), Type::String) => true,
            (Data::List(own, _), Type::List(element))
            | (Data::Set(own, _), Type::Set(element))
            | (Data::Map(own, _), Type::Map(element)) => *own == **element,
            (Data::Tuple(items), Type::Tuple(types)) => {
                items.len() == types.len() && items.iter().zip(types.iter()).all(|(item, ty)| item.has_type(ty))
            }
            (Data::Object(fields), Type::Object(object)) => {
                fields.len() == object.attributes.len()
                    && fields.iter().zip(&object.attributes).all(|((a, value), (b, ty))| a == b && value.has_type(ty))
            }
            _ => false,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.data, Data::Null(_))
    }

    /// Whether the value itself is known, though parts of it may not be.
    pub fn is_known(&self) -> bool {
        !matches!(self.data, Data::Unknown(..))
    }

    pub fn is_wholly_known(&self) -> bool {
        self.is_known() && !self.unknown_within
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Data::Bool(flag) = self.data { Some(flag) } else { None }
    }

    pub fn as_number(&self) -> Option<&Number> {
        if let Data::Number(number) = &self.data { Some(number) } else { None }
    }

    pub fn as_str(&self) -> Option<&Str> {
        if let Data::String(text) = &self.data { Some(text) } else { None }
    }

    /// The elements of a list, set or tuple. Like all accessors, it does not pass the container's marks on.
    pub fn items(&self) -> Option<&[Value]> {
        match &self.data {
            Data::List(_, items) | Data::Set(_, items) | Data::Tuple(items) => Some(items),
            _ => None,
        }
    }

    /// The entries of a map or object.
    pub fn fields(&self) -> Option<&Fields> {
        match &self.data {
            Data::Map(_, fields) | Data::Object(fields) => Some(fields),
            _ => None,
        }
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.fields()?.get(name)
    }

    /// The elements, or the values of the entries. Nothing for any other kind of value.
    pub fn children(&self) -> impl Iterator<Item = &Value> {
        self.items().into_iter().flatten().chain(self.fields().into_iter().flat_map(Fields::values))
    }

    /// The fields of an object or a map that are not null.
    pub fn given_fields(&self) -> impl Iterator<Item = &(Str, Self)> {
        self.fields().into_iter().flat_map(|fields| fields.iter()).filter(|(_, field)| !field.is_null())
    }

    /// Gives `found` every string in this value, at any depth.
    pub fn each_string<'v>(&'v self, found: &mut impl FnMut(&'v str)) {
        if let Some(text) = self.as_str() {
            found(text);
        }
        self.children().for_each(|child| child.each_string(found));
    }

    /// The step to the child at `position`.
    fn step_to(&self, position: usize) -> Step {
        match &self.data {
            Data::Map(_, fields) => Step::Key(fields[position].0.clone()),
            Data::Object(fields) => Step::Attribute(fields[position].0.clone()),
            _ => Step::Index(position as u64),
        }
    }

    /// `Attribute` and `Key` both work on maps and objects.
    pub fn child(&self, step: &Step) -> Option<&Value> {
        match step {
            Step::Attribute(name) | Step::Key(name) => self.get(name),
            Step::Index(index) => self.items()?.get(usize::try_from(*index).ok()?),
        }
    }

    pub fn at(&self, path: &Path) -> Option<&Value> {
        path.0.iter().try_fold(self, Self::child)
    }

    /// The same kind of value with each direct child replaced. Marks stay; a value without children is unchanged.
    /// A child of a set is given its position.
    pub fn map_children(&self, mut change: impl FnMut(Step, &Value) -> Value) -> Self {
        if self.depth == 0 {
            return self.clone();
        }
        let children: Vec<_> = self.children().enumerate().map(|(at, child)| change(self.step_to(at), child)).collect();
        let element = |old: &Type| match children.iter().find(|child| !child.has_type(&Type::Dynamic)) {
            Some(child) if !child.has_type(old) => child.ty(),
            _ => old.clone(),
        };
        let changed = match &self.data {
            Data::List(old, _) => Self::list(element(old), children),
            Data::Set(old, _) => Self::set(element(old), children),
            Data::Map(old, fields) => Self::map(element(old), fields.keys().cloned().zip(children)),
            Data::Object(fields) => Self::new(Data::Object(fields.with_values(children))),
            _ => Self::tuple(children),
        };
        changed.marked(self.marks)
    }

    /// Every unknown replaced by a null of its type.
    pub fn unknown_as_null(&self) -> Self {
        match &self.data {
            Data::Unknown(ty, _) => Self::null(ty.clone()).marked(self.marks),
            _ if self.unknown_within => self.map_children(|_, child| child.unknown_as_null()),
            _ => self.clone(),
        }
    }
}

fn normalised(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || is_nfc_quick(text.chars()) == IsNormalized::Yes {
        Cow::Borrowed(text)
    } else {
        Cow::Owned(text.nfc().collect())
    }
}

fn normalised_shared(text: Str) -> Str {
    match normalised(&text) {
        Cow::Borrowed(_) => text,
        Cow::Owned(changed) => changed.into(),
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.marks.is_empty() { self.data.fmt(f) } else { write!(f, "Hidden({:?})", self.marks) }
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::new(Data::Bool(flag))
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Number::from(number).into()
    }
}

impl From<usize> for Value {
    fn from(number: usize) -> Self {
        Number::from_integer(number.into()).into()
    }
}

impl From<Number> for Value {
    fn from(number: Number) -> Self {
        Self::new(Data::Number(number))
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::string(text)
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::string(text)
    }
}

impl From<Str> for Value {
    fn from(text: Str) -> Self {
        Self::new(Data::String(normalised_shared(text)))
    }
}

/// A number, a string or, for no key, null.
impl From<&InstanceKey> for Value {
    fn from(key: &InstanceKey) -> Self {
        match key {
            InstanceKey::None => Self::null(Type::Dynamic),
            InstanceKey::Int(index) => Number::from_integer((*index).into()).into(),
            InstanceKey::Str(name) => name.clone().into(),
        }
    }
}
