//! What a provider says its resources look like, and the rules that follow from that.

mod catalog;
mod contract;
mod ignore;
mod legacy;
mod propose;
mod secrets;
#[cfg(test)]
mod tests;
mod walk;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

pub use catalog::Catalog;

use crate::Str;
use crate::address::Mode;
use crate::value::{ObjectType, Path, Step, Type, Value};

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

    /// The `config` of a `list` block, if the provider can list objects of this managed type.
    fn list(&self, _type_name: &str) -> Option<Arc<Schema>> {
        None
    }

    /// Sorted.
    fn list_names(&self) -> Vec<Str> {
        Vec::new()
    }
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

/// Invariant: a block is not changed once it has been used, since it remembers what it derives from its fields.
#[derive(Clone, Debug, Default)]
pub struct Block {
    pub attributes: BTreeMap<Str, Attribute>,
    pub blocks: BTreeMap<Str, NestedBlock>,
    pub description: Description,
    pub deprecated: bool,
    /// What to do instead, if the provider says.
    pub deprecation: String,
    pub(crate) ty: OnceLock<Type>,
    pub(crate) secrets: OnceLock<secrets::Secrets>,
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
    /// What to do instead, if the provider says.
    pub deprecation: String,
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
            deprecation: String::new(),
            description: Description::default(),
        }
    }

    pub fn computed(ty: Type) -> Self {
        Self { computed: true, optional: false, ..Self::optional(ty) }
    }

    /// The type to convert a configured value to: nested attributes that need not be given are optional in it.
    pub fn constraint(&self) -> Type {
        let Some(nested) = &self.nested else { return self.ty.clone() };
        let attributes = &nested.block.attributes;
        nested.nesting.of(Type::Object(Arc::new(ObjectType {
            attributes: attributes.iter().map(|(name, each)| (name.clone(), each.constraint())).collect(),
            optional: attributes.iter().filter(|(_, each)| !each.required).map(|(name, _)| name.clone()).collect(),
        })))
    }

    /// Whether only the provider may set it.
    pub fn is_read_only(&self) -> bool {
        self.computed && !self.optional
    }
}

impl Nesting {
    /// The type of objects of the type `element`, nested in this way.
    pub fn of(self, element: Type) -> Type {
        match self {
            Self::Single | Self::Group => element,
            Self::List => Type::list(element),
            Self::Set => Type::set(element),
            Self::Map => Type::map(element),
        }
    }

    /// Whether the value is one object, and no collection of them.
    pub fn is_single(self) -> bool {
        matches!(self, Self::Single | Self::Group)
    }
}

impl NestedBlock {
    /// Dynamic for a list or map whose block has a dynamic type in it; the value is then a tuple or an object.
    pub fn ty(&self) -> Type {
        match self.nesting {
            Nesting::List | Nesting::Map if self.block.ty().has_dynamic() => Type::Dynamic,
            nesting => nesting.of(self.block.ty().clone()),
        }
    }

    /// The value when no such block is written.
    pub fn empty(&self) -> Value {
        let element = self.block.ty().clone();
        match self.nesting {
            Nesting::Single => Value::null(element),
            Nesting::Group => self.block.empty(),
            Nesting::List if element.has_dynamic() => Value::tuple([]),
            Nesting::List => Value::list(element, []),
            Nesting::Set => Value::set(element, []),
            Nesting::Map if element.has_dynamic() => Value::object::<Str>([]),
            Nesting::Map => Value::map::<Str>(element, []),
        }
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
        self.ty.get_or_init(|| {
            let attributes = self.attributes.iter().map(|(name, attribute)| (name.clone(), attribute.ty.clone()));
            Type::object(attributes.chain(self.blocks.iter().map(|(name, nested)| (name.clone(), nested.ty()))))
        })
    }

    /// The value of an empty body.
    pub fn empty(&self) -> Value {
        self.build(|attribute| Value::null(attribute.ty.clone()), NestedBlock::empty)
    }

    /// The blocks or nested attributes that go by `name`.
    pub fn nested(&self, name: &str) -> Option<&NestedBlock> {
        self.blocks.get(name).or_else(|| self.attributes.get(name)?.nested.as_deref())
    }

    /// The attribute that `path` leads to or into. Of nested attributes, the innermost.
    pub fn attribute_at(&self, path: &Path) -> Option<&Attribute> {
        let (mut block, mut found) = (self, None);
        let mut steps = path.0.iter();
        while let Some(Step::Attribute(name) | Step::Key(name)) = steps.next() {
            found = block.attributes.get(name).or(found);
            let Some(nested) = block.nested(name) else { break };
            if !nested.nesting.is_single() {
                steps.next();
            }
            block = &nested.block;
        }
        found
    }
}
