//! Which managed instances hold an object of a given id or identity, without a scan of the state for each question.

use std::cell::{OnceCell, RefCell};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use crate::Str;
use crate::address::{InstanceAddr, Mode, ProviderInstanceAddr};
use crate::state::{Object, State};
use crate::value::{Type, Value};

/// The instances that have, or once had, an object of each id.
type Index = HashMap<String, Vec<InstanceAddr>>;

pub struct Holders {
    state: Rc<RefCell<State>>,
    /// Built when first asked for, which a run without doubts or half-made objects never does.
    index: OnceCell<RefCell<Index>>,
    /// The same for the identities that objects of each type have or had.
    identities: RefCell<HashMap<Str, Identities>>,
}

impl Holders {
    pub fn new(state: Rc<RefCell<State>>) -> Self {
        Self { state, index: OnceCell::new(), identities: RefCell::default() }
    }

    /// Must be told of each object that an apply puts into the state.
    pub fn note(&self, address: &InstanceAddr, object: &Object) {
        if let Some(index) = self.index.get() {
            add(&mut index.borrow_mut(), address, object);
        }
        if let Some(identities) = self.identities.borrow_mut().get_mut(address.type_name()) {
            identities.add(object);
        }
    }

    pub fn has_identity(&self, type_name: &Str, identity: &Value) -> bool {
        let gather = || {
            let (state, mut identities) = (self.state.borrow(), Identities { ty: identity.ty(), all: HashSet::new() });
            let of_type = state.instances().filter(|(it, _)| it.mode() == Mode::Managed && it.type_name() == type_name);
            of_type.flat_map(|(_, it)| it.current.iter().chain(it.deposed.values())).for_each(|it| identities.add(it));
            identities
        };
        self.identities.borrow_mut().entry(type_name.clone()).or_insert_with(gather).all.contains(identity)
    }

    /// A name is unique only within `type_name`, and a server's id among all types.
    pub fn is_held(&self, type_name: Option<&str>, id: &str) -> bool {
        self.find(id, |address, _| type_name.is_none_or(|name| **address.type_name() == *name)).is_some()
    }

    /// The first instance that now has an object with this id which `counts`.
    pub fn find(&self, id: &str, counts: impl Fn(&InstanceAddr, Held) -> bool) -> Option<InstanceAddr> {
        let state = self.state.borrow();
        let index = self.index.get_or_init(|| RefCell::new(index_of(&state))).borrow();
        for address in index.get(id)? {
            let Some(instance) = state.instance(address) else { continue };
            let current = instance.current.iter().map(|object| (object, true));
            for (object, is_current) in current.chain(instance.deposed.values().map(|object| (object, false))) {
                let held =
                    Held { provider: &instance.provider, is_tainted_current: is_current && object.tainted, object };
                if object.id().as_deref() == Some(id) && counts(address, held) {
                    return Some(address.clone());
                }
            }
        }
        None
    }
}

struct Identities {
    ty: Type,
    all: HashSet<Value>,
}

impl Identities {
    fn add(&mut self, object: &Object) {
        self.all.extend(object.identity.as_ref().and_then(|(_, json)| Value::from_json(json, &self.ty).ok()));
    }
}

pub struct Held<'s> {
    pub provider: &'s ProviderInstanceAddr,
    pub is_tainted_current: bool,
    pub object: &'s Object,
}

fn index_of(state: &State) -> Index {
    let mut index = Index::new();
    for (address, instance) in state.instances() {
        for object in instance.current.iter().chain(instance.deposed.values()) {
            add(&mut index, &address, object);
        }
    }
    index
}

fn add(index: &mut Index, address: &InstanceAddr, object: &Object) {
    if address.mode() == Mode::Managed
        && let Some(id) = object.id()
    {
        index.entry(id).or_default().push(address.clone());
    }
}
