//! Names of things. Each prints as OpenTofu prints it, parses back, and is serialised as that text.

mod invocation;
mod parse;
mod provider;
mod targets;

use std::fmt;
use std::sync::Arc;

pub use invocation::{InvocationAddr, Trigger, TriggerEvent};
pub use parse::AddressError;
pub use provider::{ProviderConfigAddr, ProviderInstanceAddr, ProviderSource};
pub use targets::Targets;

use crate::Str;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum InstanceKey {
    #[default]
    None,
    Int(u64),
    Str(Str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Mode {
    Data,
    Ephemeral,
    Managed,
    /// Not a resource to users, but named, repeated and given a provider like one. It has no value and no object.
    Action,
}

/// A resource within its module: `data.aws_ami.base`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResourceName {
    pub mode: Mode,
    pub type_name: Str,
    pub name: Str,
}

/// A module in the configuration, without keys: `module.a.module.b`. The root is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModulePath(pub Arc<[Str]>);

/// One instance of a module: `module.a[0].module.b`. The root is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModuleAddr(pub Arc<[(Str, InstanceKey)]>);

/// A resource block, without any keys: `module.a.aws_vpc.main`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockAddr {
    pub module: ModulePath,
    pub name: ResourceName,
}

/// A resource in one module instance: `module.a[0].aws_vpc.main`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResourceAddr {
    pub module: ModuleAddr,
    pub name: ResourceName,
}

/// One instance of a resource: `module.a[0].aws_vpc.main["x"]`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InstanceAddr {
    pub resource: ResourceAddr,
    pub key: InstanceKey,
}

/// Eight hex digits that tell apart the deposed objects of one instance.
pub type DeposedKey = Str;

/// What `-target`, `-exclude`, `moved` and the `state` commands name. A last step without a key stands for all keys.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Target {
    Module(ModuleAddr),
    /// With `InstanceKey::None`, the whole resource.
    Resource(InstanceAddr),
}

impl ModulePath {
    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn child(&self, call: &Str) -> Self {
        Self(self.0.iter().chain([call]).cloned().collect())
    }

    /// The calling module and the name of the call.
    pub fn parent(&self) -> Option<(Self, &Str)> {
        self.0.split_last().map(|(call, rest)| (Self(rest.into()), call))
    }

    pub fn block(&self, name: &ResourceName) -> BlockAddr {
        BlockAddr { module: self.clone(), name: name.clone() }
    }
}

impl ModuleAddr {
    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn child(&self, call: &Str, key: InstanceKey) -> Self {
        Self(self.0.iter().cloned().chain([(call.clone(), key)]).collect())
    }

    /// Whether `instance` has the same calls, and the same key wherever this has one.
    pub fn matches(&self, instance: &Self) -> bool {
        let mut steps = self.0.iter().zip(instance.0.iter());
        self.0.len() == instance.0.len() && steps.all(|(own, other)| own.0 == other.0 && own.1.admits(&other.1))
    }

    pub fn path(&self) -> ModulePath {
        ModulePath(self.calls().cloned().collect())
    }

    fn calls(&self) -> impl Iterator<Item = &Str> {
        self.0.iter().map(|(call, _)| call)
    }

    pub fn resource(&self, name: &ResourceName) -> ResourceAddr {
        ResourceAddr { module: self.clone(), name: name.clone() }
    }
}

impl BlockAddr {
    /// The address that stands for all its instances, in all instances of its module.
    pub fn without_keys(&self) -> InstanceAddr {
        let module = ModuleAddr(self.module.0.iter().map(|call| (call.clone(), InstanceKey::None)).collect());
        module.resource(&self.name).instance(InstanceKey::None)
    }
}

impl ResourceAddr {
    pub fn instance(&self, key: InstanceKey) -> InstanceAddr {
        InstanceAddr { resource: self.clone(), key }
    }

    pub fn block(&self) -> BlockAddr {
        self.module.path().block(&self.name)
    }
}

impl InstanceAddr {
    pub fn mode(&self) -> Mode {
        self.resource.name.mode
    }

    pub fn type_name(&self) -> &Str {
        &self.resource.name.type_name
    }
}

impl InstanceKey {
    /// In a pattern, no key stands for any.
    fn admits(&self, key: &Self) -> bool {
        *self == Self::None || self == key
    }
}

impl Target {
    /// Whether this names the instance's resource, and has its key at each step that has one.
    pub fn matches(&self, instance: &InstanceAddr) -> bool {
        let Self::Resource(InstanceAddr { resource, key }) = self else { return false };
        resource.name == instance.resource.name
            && resource.module.matches(&instance.resource.module)
            && key.admits(&instance.key)
    }

    pub fn contains(&self, instance: &InstanceAddr) -> bool {
        match self {
            Self::Module(module) => Self::module_contains(module, &instance.resource.module),
            Self::Resource(target) => {
                target.resource == instance.resource && (target.key == InstanceKey::None || target.key == instance.key)
            }
        }
    }

    /// Whether any instance of the block could be within this target.
    pub fn touches(&self, block: &BlockAddr) -> bool {
        match self {
            Self::Module(module) => block.module.0.iter().take(module.0.len()).eq(module.calls()),
            Self::Resource(InstanceAddr { resource, .. }) => {
                resource.name == block.name && block.module.0.iter().eq(resource.module.calls())
            }
        }
    }

    fn module_contains(outer: &ModuleAddr, inner: &ModuleAddr) -> bool {
        let Some(((call, key), parents)) = outer.0.split_last() else { return true };
        inner.0.starts_with(parents)
            && inner
                .0
                .get(parents.len())
                .is_some_and(|step| step.0 == *call && (*key == InstanceKey::None || step.1 == *key))
    }
}

/// `text` as an HCL string literal.
pub fn quote(text: &str) -> String {
    let mut quoted = String::with_capacity(text.len() + 2);
    quoted.push('"');
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\n' => quoted.push_str("\\n"),
            '\r' => quoted.push_str("\\r"),
            '\t' => quoted.push_str("\\t"),
            '"' | '\\' => quoted.extend(['\\', c]),
            '$' | '%' if chars.peek() == Some(&'{') => quoted.extend([c, c]),
            _ if is_printable(c) => quoted.push(c),
            '\u{10000}'.. => quoted.push_str(&format!("\\U{:08x}", u32::from(c))),
            _ => quoted.push_str(&format!("\\u{:04x}", u32::from(c))),
        }
    }
    quoted.push('"');
    quoted
}

/// The character that the text after a backslash stands for, and how many bytes spell it.
pub fn escaped_character(escape: &str) -> Option<(char, usize)> {
    let digits = match escape.chars().next()? {
        'n' => return Some(('\n', 1)),
        'r' => return Some(('\r', 1)),
        't' => return Some(('\t', 1)),
        same @ ('"' | '\\') => return Some((same, 1)),
        'u' => 4,
        'U' => 8,
        _ => return None,
    };
    let code = escape.get(1..=digits)?.chars().try_fold(0, |code, digit| Some(code << 4 | digit.to_digit(16)?))?;
    Some((char::from_u32(code)?, digits + 1))
}

/// Whether `c` is a letter, mark, number, punctuation, symbol or the plain space.
pub fn is_printable(c: char) -> bool {
    // Rust escapes the same characters as Go, save for a combining mark at the start of a string.
    matches!(c, ' '..='~') || format!(" {c}").escape_debug().count() == 2
}

impl fmt::Display for InstanceKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => Ok(()),
            Self::Int(index) => write!(f, "[{index}]"),
            Self::Str(key) => write!(f, "[{}]", quote(key)),
        }
    }
}

impl fmt::Display for ResourceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = match self.mode {
            Mode::Managed => "",
            Mode::Data => "data.",
            Mode::Ephemeral => "ephemeral.",
            Mode::Action => "action.",
        };
        write!(f, "{prefix}{}.{}", self.type_name, self.name)
    }
}

impl fmt::Display for ModulePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(i, call)| write!(f, "{}module.{call}", dot(i > 0)))
    }
}

impl fmt::Display for ModuleAddr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(i, (call, key))| write!(f, "{}module.{call}{key}", dot(i > 0)))
    }
}

impl fmt::Display for BlockAddr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.module, dot(!self.module.is_root()), self.name)
    }
}

impl fmt::Display for ResourceAddr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.module, dot(!self.module.is_root()), self.name)
    }
}

impl fmt::Display for InstanceAddr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.resource, self.key)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Module(module) => module.fmt(f),
            Self::Resource(instance) => instance.fmt(f),
        }
    }
}

fn dot(wanted: bool) -> &'static str {
    if wanted { "." } else { "" }
}
