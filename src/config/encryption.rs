//! The `encryption` block as it was written, and how an override file or `TF_ENCRYPTION` is merged into it.

use std::collections::BTreeMap;

use super::syntax::Body;
use crate::Str;
use crate::diagnostic::Span;

/// Its references are not checked, since `TF_ENCRYPTION` may add what they name.
#[derive(Clone, Debug, Default)]
pub struct EncryptionBlock {
    /// By address, `key_provider.TYPE.NAME`.
    pub key_providers: BTreeMap<Str, Component>,
    /// By address, `method.TYPE.NAME`.
    pub methods: BTreeMap<Str, Component>,
    pub targets: BTreeMap<Protected, Target>,
}

/// A `key_provider` or a `method` block.
#[derive(Clone, Debug)]
pub struct Component {
    pub kind: Str,
    pub name: Str,
    /// `encrypted_metadata_alias`.
    pub alias: Option<Str>,
    pub body: Body,
}

/// What a [`Target`] is for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protected {
    State,
    Plan,
    /// The `terraform_remote_state` of this name, or with `None` all the others.
    RemoteState(Option<Str>),
}

/// A block that chooses methods, such as `state`.
#[derive(Clone, Debug)]
pub struct Target {
    /// The address of the method that writes.
    pub method: Option<Str>,
    /// Those that only read, in the order in which they are tried.
    pub fallbacks: Vec<Str>,
    pub enforced: bool,
    pub span: Span,
}

impl EncryptionBlock {
    pub fn merge(&mut self, over: Self) {
        merge_each(&mut self.key_providers, over.key_providers, Component::merge);
        merge_each(&mut self.methods, over.methods, Component::merge);
        merge_each(&mut self.targets, over.targets, Target::merge);
    }
}

fn merge_each<K: Ord, V>(base: &mut BTreeMap<K, V>, over: BTreeMap<K, V>, merge: fn(&mut V, V)) {
    for (key, value) in over {
        match base.get_mut(&key) {
            Some(existing) => merge(existing, value),
            None => drop(base.insert(key, value)),
        }
    }
}

impl Component {
    /// As in OpenTofu, the alias stays what it was. It decides whether the two can read each other's files.
    fn merge(&mut self, over: Self) {
        let Body { attributes, blocks, .. } = over.body;
        let replaced: Vec<_> = attributes.iter().map(|it| &it.name).chain(blocks.iter().map(|it| &it.kind)).collect();
        self.body.attributes.retain(|attribute| !replaced.contains(&&attribute.name));
        self.body.blocks.retain(|block| !replaced.contains(&&block.kind));
        self.body.attributes.extend(attributes);
        self.body.blocks.extend(blocks);
    }
}

impl Target {
    fn merge(&mut self, over: Self) {
        self.enforced |= over.enforced;
        if over.method.is_some() {
            self.method = over.method;
            self.span = over.span;
        }
        if !over.fallbacks.is_empty() {
            self.fallbacks = over.fallbacks;
        }
    }
}
