//! What a provider says its resources look like, and the rules that follow from that.

mod catalog;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

pub use catalog::Catalog;

use crate::Str;
use crate::address::Mode;
use crate::value::{Path, Type, Value, ValueError};

/// One provider's schemas. Types are decoded on first use, since a provider may have thousands.
pub trait Schemas: Send + Sync {
    fn provider(&self) -> Arc<Schema>;
    fn provider_meta(&self) -> Option<Arc<Schema>>;
    fn resource(&self, mode: Mode, type_name: &str) -> Option<Arc<Schema>>;
    /// Sorted.
    fn type_names(&self, mode: Mode) -> Vec<Str>;
    fn functions(&self) -> &BTreeMap<Str, Signature>;
    /// Whether the provider wants to be asked to plan each delete.
    fn plans_destroy(&self) -> bool;
}

#[derive(Clone, Debug, Default)]
pub struct Schema {
    pub version: u64,
    pub block: Block,
    pub identity: Option<IdentitySchema>,
}

#[derive(Clone, Debug)]
pub struct IdentitySchema {
    pub version: u64,
    /// `required` means required for import.
    pub block: Block,
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub attributes: BTreeMap<Str, Attribute>,
    pub blocks: BTreeMap<Str, NestedBlock>,
    pub description: Description,
    pub deprecated: bool,
    pub(crate) ty: OnceLock<Type>,
}

#[derive(Clone, Debug, Default)]
pub struct Description {
    pub text: String,
    pub markdown: bool,
}

#[derive(Clone, Debug)]
pub struct Attribute {
    /// The whole type, also where `nested` is set. It has no optional attributes.
    pub ty: Type,
    /// Protocol 6's nested attributes. Its block has attributes only.
    pub nested: Option<Box<NestedBlock>>,
    pub required: bool,
    pub optional: bool,
    pub computed: bool,
    pub sensitive: bool,
    pub write_only: bool,
    pub deprecated: bool,
    pub description: Description,
}

#[derive(Clone, Debug)]
pub struct NestedBlock {
    pub nesting: Nesting,
    pub block: Block,
    pub min_items: u64,
    /// Zero for no limit.
    pub max_items: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nesting {
    Single,
    Group,
    List,
    Set,
    Map,
}

#[derive(Clone, Debug)]
pub struct Signature {
    pub parameters: Vec<Parameter>,
    pub variadic: Option<Parameter>,
    pub returns: Type,
    pub summary: String,
    pub description: String,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: Str,
    pub ty: Type,
    pub allow_null: bool,
    pub allow_unknown: bool,
    pub description: String,
}

impl Attribute {
    pub fn required(ty: Type) -> Self {
        Self { required: true, optional: false, ..Self::optional(ty) }
    }
    pub fn optional(ty: Type) -> Self {
        Self {
            ty,
            nested: None,
            required: false,
            optional: true,
            computed: false,
            sensitive: false,
            write_only: false,
            deprecated: false,
            description: Description::default(),
        }
    }
    pub fn computed(ty: Type) -> Self {
        Self { computed: true, optional: false, ..Self::optional(ty) }
    }
    /// The type to convert a configured value to: nested attributes that need not be given are optional in it.
    pub fn constraint(&self) -> Type {
        todo!()
    }
}

impl NestedBlock {
    /// Dynamic for a list or map whose block has a dynamic type in it; the value is then a tuple or an object.
    pub fn ty(&self) -> Type {
        todo!()
    }
    /// The value when no such block is written.
    pub fn empty(&self) -> Value {
        todo!()
    }
}

impl Block {
    pub fn of<K: Into<Str>>(attributes: impl IntoIterator<Item = (K, Attribute)>) -> Self {
        Self {
            attributes: attributes.into_iter().map(|(name, attribute)| (name.into(), attribute)).collect(),
            ..Self::default()
        }
    }
    /// The object type of this block's values.
    pub fn ty(&self) -> &Type {
        todo!()
    }
    /// The value of an empty body.
    pub fn empty(&self) -> Value {
        todo!()
    }
    /// Adds the sensitive mark wherever the schema asks for it.
    pub fn mark_sensitive(&self, value: &Value) -> Value {
        todo!()
    }
    /// Makes every write-only attribute an unmarked null.
    pub fn without_write_only(&self, value: &Value) -> Value {
        todo!()
    }
    /// Where `value` has an ephemeral mark outside any write-only attribute.
    pub fn misplaced_ephemeral(&self, value: &Value) -> Vec<Path> {
        todo!()
    }
    /// The attribute that `path` leads to or into.
    pub fn attribute_at(&self, path: &Path) -> Option<&Attribute> {
        todo!()
    }

    // All that follow take and give unmarked values.

    /// The configuration, with the prior value wherever a computed attribute is not set. `prior` may be null.
    pub fn propose(&self, prior: &Value, config: &Value) -> Value {
        todo!()
    }
    /// What a postponed read is planned to give: the configuration, with computed attributes unknown.
    pub fn propose_read(&self, config: &Value) -> Value {
        todo!()
    }
    /// `config` with the prior values at `paths`, or with `None` at all that can be configured, as `ignore_changes` asks.
    pub fn ignore_changes(&self, prior: &Value, config: &Value, paths: Option<&[Path]>) -> Value {
        todo!()
    }
    /// Mends the null and unknown blocks that the legacy SDK returns.
    pub fn normalise_legacy(&self, value: &Value) -> Value {
        todo!()
    }
    /// How a planned value breaks the contract with the configuration. Never quotes a sensitive attribute.
    pub fn check_plan(&self, prior: &Value, config: &Value, planned: &Value) -> Vec<ValueError> {
        todo!()
    }
    /// How a later value departs from what was known of it earlier.
    pub fn check_holds(&self, earlier: &Value, later: &Value) -> Vec<ValueError> {
        todo!()
    }
}
