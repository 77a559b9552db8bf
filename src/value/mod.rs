//! The values of the language: typed, perhaps unknown, perhaps marked.
//!
//! Invariant: copying a value, and asking whether anything in it is unknown or marked, cost O(1).

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Str;

/// Serialised in the JSON form that the state and the plugin protocol use: `["list","string"]`.
/// Prints as a type constraint is written: `list(string)`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// Not known yet, or `any` in a constraint.
    Dynamic,
    Bool,
    Number,
    String,
    List(Arc<Type>),
    Set(Arc<Type>),
    Map(Arc<Type>),
    Tuple(Arc<[Type]>),
    Object(Arc<ObjectType>),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ObjectType {
    pub attributes: BTreeMap<Str, Type>,
    /// Attributes that a conversion to this type may fill with null. Empty in the type of any value.
    pub optional: std::collections::BTreeSet<Str>,
}

impl Type {
    pub fn list(element: Type) -> Self {
        Self::List(Arc::new(element))
    }
    pub fn set(element: Type) -> Self {
        Self::Set(Arc::new(element))
    }
    pub fn map(element: Type) -> Self {
        Self::Map(Arc::new(element))
    }
    pub fn object<K: Into<Str>>(attributes: impl IntoIterator<Item = (K, Type)>) -> Self {
        todo!()
    }
    /// Whether `Dynamic` occurs anywhere in this type.
    pub fn has_dynamic(&self) -> bool {
        todo!()
    }
    pub fn is_primitive(&self) -> bool {
        matches!(self, Self::Bool | Self::Number | Self::String)
    }
    /// This type with no attribute optional, at any depth.
    pub fn without_optional(&self) -> Self {
        todo!()
    }
    /// Words for a message, such as "list of string".
    pub fn describe(&self) -> String {
        todo!()
    }
    /// The one type that all of these convert to, if there is one.
    pub fn unify(types: &[Type]) -> Option<Type> {
        todo!()
    }
}
impl std::fmt::Display for Type {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        todo!()
    }
}
impl Serialize for Type {
    fn serialize<S: serde::Serializer>(&self, s: S) -> Result<S::Ok, S::Error> {
        todo!()
    }
}
impl<'de> Deserialize<'de> for Type {
    fn deserialize<D: serde::Deserializer<'de>>(d: D) -> Result<Self, D::Error> {
        todo!()
    }
}

/// A 512-bit binary float, with a fast path for integers. Prints the shortest plain decimal that reads back the same.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Number(i64);

impl Number {
    pub fn parse(text: &str) -> Option<Self> {
        todo!()
    }
    /// `None` for NaN.
    pub fn from_f64(float: f64) -> Option<Self> {
        todo!()
    }
    pub fn from_integer(integer: dashu_int::IBig) -> Self {
        todo!()
    }
    /// `None` unless it is whole and fits.
    pub fn to_i64(&self) -> Option<i64> {
        todo!()
    }
    pub fn to_f64(&self) -> f64 {
        todo!()
    }
    /// `None` unless it is whole.
    pub fn to_integer(&self) -> Option<dashu_int::IBig> {
        todo!()
    }
    /// The exact value as significand and power of two; `None` for an infinity.
    pub fn to_binary(&self) -> Option<(dashu_int::IBig, isize)> {
        todo!()
    }
    /// Arithmetic gives `None` where the result is not a number, as for 0 / 0.
    pub fn plus(&self, other: &Self) -> Option<Self> {
        todo!()
    }
    pub fn minus(&self, other: &Self) -> Option<Self> {
        todo!()
    }
    pub fn times(&self, other: &Self) -> Option<Self> {
        todo!()
    }
    pub fn over(&self, other: &Self) -> Option<Self> {
        todo!()
    }
    pub fn modulo(&self, other: &Self) -> Option<Self> {
        todo!()
    }
    pub fn negated(&self) -> Self {
        todo!()
    }
    pub fn floor(&self) -> Self {
        todo!()
    }
    pub fn ceil(&self) -> Self {
        todo!()
    }
}
impl From<i64> for Number {
    fn from(n: i64) -> Self {
        Self(n)
    }
}
impl std::fmt::Display for Number {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        todo!()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Marks(u8);

impl Marks {
    pub const NONE: Self = Self(0);
    pub const SENSITIVE: Self = Self(1);
    pub const EPHEMERAL: Self = Self(2);
    pub fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }
    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}
impl std::ops::BitOr for Marks {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
impl std::ops::BitOrAssign for Marks {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// What is known of an unknown value.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Refinements {
    pub not_null: bool,
    pub prefix: Option<Str>,
    /// A bound on a number, and whether the bound itself is allowed.
    pub min: Option<(Number, bool)>,
    pub max: Option<(Number, bool)>,
    pub min_length: usize,
    pub max_length: Option<usize>,
}

/// The entries of a map or an object, sorted by name, each name once. Collect one from pairs; the last of a name wins.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Fields(Arc<[(Str, Value)]>);

impl Fields {
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.binary_search_by(|(key, _)| (**key).cmp(name)).ok().map(|at| &self.0[at].1)
    }
    pub fn keys(&self) -> impl Iterator<Item = &Str> {
        self.0.iter().map(|(key, _)| key)
    }
    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.0.iter().map(|(_, value)| value)
    }
}
impl std::ops::Deref for Fields {
    type Target = [(Str, Value)];
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}
impl<K: Into<Str>> FromIterator<(K, Value)> for Fields {
    fn from_iter<I: IntoIterator<Item = (K, Value)>>(pairs: I) -> Self {
        todo!()
    }
}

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
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    data: Data,
    marks: Marks,
    marks_within: Marks,
    unknown_within: bool,
}

/// The way from a value to a part of it. Prints as `.name[0]["key"]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Path(pub Vec<Step>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Step {
    Attribute(Str),
    Key(Str),
    Index(u64),
}

impl Path {
    pub fn join(&self, step: Step) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }
}
impl std::fmt::Display for Path {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        todo!()
    }
}

/// Why a value does not fit a type. Prints with the place: `attribute "a": element 0: a number is required`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct ValueError {
    pub path: Path,
    pub cause: String,
}

impl Value {
    pub fn null(ty: Type) -> Self {
        todo!()
    }
    pub fn unknown(ty: Type) -> Self {
        todo!()
    }
    /// Normalises to NFC. So do the `From` conversions.
    pub fn string(text: impl AsRef<str>) -> Self {
        todo!()
    }
    /// The elements must have the type `element`.
    pub fn list(element: Type, items: impl IntoIterator<Item = Value>) -> Self {
        todo!()
    }
    pub fn set(element: Type, items: impl IntoIterator<Item = Value>) -> Self {
        todo!()
    }
    pub fn map<K: Into<Str>>(element: Type, entries: impl IntoIterator<Item = (K, Value)>) -> Self {
        todo!()
    }
    pub fn tuple(items: impl IntoIterator<Item = Value>) -> Self {
        todo!()
    }
    pub fn object<K: Into<Str>>(attributes: impl IntoIterator<Item = (K, Value)>) -> Self {
        todo!()
    }

    pub fn data(&self) -> &Data {
        &self.data
    }
    /// Costs the size of the value for tuples and objects.
    pub fn ty(&self) -> Type {
        todo!()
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
        todo!()
    }
    pub fn as_number(&self) -> Option<&Number> {
        todo!()
    }
    pub fn as_str(&self) -> Option<&Str> {
        todo!()
    }
    /// The elements of a list, set or tuple. Like all accessors, it does not pass the container's marks on.
    pub fn items(&self) -> Option<&[Value]> {
        todo!()
    }
    /// The entries of a map or object.
    pub fn fields(&self) -> Option<&Fields> {
        todo!()
    }
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.fields()?.get(name)
    }
    /// `Attribute` and `Key` both work on maps and objects.
    pub fn at(&self, path: &Path) -> Option<&Value> {
        todo!()
    }
    /// The same kind of value with each direct child replaced. Marks stay; a value without children is unchanged.
    /// A child of a set is given its position.
    pub fn map_children(&self, change: impl FnMut(Step, &Value) -> Value) -> Self {
        todo!()
    }
    /// Every unknown replaced by a null of its type.
    pub fn unknown_as_null(&self) -> Self {
        todo!()
    }

    /// For an unknown value, adds to what is known of it, which may make it known. Others are unchanged.
    pub fn refine(self, change: impl FnOnce(&mut Refinements)) -> Self {
        todo!()
    }
    pub fn not_null(self) -> Self {
        self.refine(|known| known.not_null = true)
    }

    pub fn marks(&self) -> Marks {
        self.marks
    }
    /// The marks on this value and on anything in it.
    pub fn marks_deep(&self) -> Marks {
        self.marks | self.marks_within
    }
    pub fn marked(mut self, marks: Marks) -> Self {
        self.marks |= marks;
        self
    }
    /// Takes off the value's own marks.
    pub fn unmarked(mut self) -> Self {
        self.marks = Marks::NONE;
        self
    }
    pub fn unmarked_deep(&self) -> Self {
        todo!()
    }
    /// The outermost places that carry `mark`, sorted.
    pub fn paths_marked(&self, mark: Marks) -> Vec<Path> {
        todo!()
    }
    /// Paths that lead nowhere are passed over. One that leads into a set marks the set.
    pub fn marked_at(&self, paths: &[Path], mark: Marks) -> Self {
        todo!()
    }

    /// The language's `==`: a bool, perhaps unknown, with the marks of both sides.
    pub fn equals(&self, other: &Self) -> Self {
        todo!()
    }
    /// Converts as the language does for an argument, keeping marks and unknowns. O(1) for a collection of that type already.
    pub fn convert(&self, to: &Type) -> Result<Self, ValueError> {
        todo!()
    }

    /// The plugin protocol's encoding. Where `ty` is dynamic the value's own type is written too. Marks are dropped.
    pub fn to_msgpack(&self, ty: &Type) -> Result<Vec<u8>, ValueError> {
        todo!()
    }
    pub fn from_msgpack(bytes: &[u8], ty: &Type) -> Result<Self, ValueError> {
        todo!()
    }
    /// The state's compact encoding, with `{"value":..,"type":..}` where `ty` is dynamic. Marks are dropped; unknowns are an error.
    pub fn to_json(&self, ty: &Type) -> Result<String, ValueError> {
        todo!()
    }
    /// Missing attributes are null.
    pub fn from_json(json: &str, ty: &Type) -> Result<Self, ValueError> {
        todo!()
    }
    /// As `jsonencode` gives it: no types, exact numbers. Marks are dropped; unknowns are an error.
    pub fn to_plain_json(&self) -> Result<String, ValueError> {
        todo!()
    }
    /// As `jsondecode` reads it: objects and tuples.
    pub fn from_plain_json(json: &str) -> Result<Self, ValueError> {
        todo!()
    }
}
impl From<bool> for Value {
    fn from(v: bool) -> Self {
        todo!()
    }
}
impl From<i64> for Value {
    fn from(v: i64) -> Self {
        todo!()
    }
}
impl From<usize> for Value {
    fn from(v: usize) -> Self {
        todo!()
    }
}
impl From<Number> for Value {
    fn from(v: Number) -> Self {
        todo!()
    }
}
impl From<&str> for Value {
    fn from(v: &str) -> Self {
        todo!()
    }
}
impl From<String> for Value {
    fn from(v: String) -> Self {
        todo!()
    }
}
impl From<Str> for Value {
    fn from(v: Str) -> Self {
        todo!()
    }
}
/// A number, a string or, for no key, null.
impl From<&crate::address::InstanceKey> for Value {
    fn from(v: &crate::address::InstanceKey) -> Self {
        todo!()
    }
}
impl Serialize for Value {
    fn serialize<S: serde::Serializer>(&self, s: S) -> Result<S::Ok, S::Error> {
        todo!()
    }
}
impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: serde::Deserializer<'de>>(d: D) -> Result<Self, D::Error> {
        todo!()
    }
}
