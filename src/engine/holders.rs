//! Which managed instances hold an object of a given id, without a scan of the state for each question.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use crate::address::{InstanceAddr, Mode, ProviderInstanceAddr};
use crate::state::{Object, State};

/// The instances that have, or once had, an object of each id.
type Index = HashMap<String, Vec<InstanceAddr>>;

pub struct Holders {
    state: Rc<RefCell<State>>,
    /// Built when first asked for, which a run without doubts or half-made objects never does.
    index: OnceCell<RefCell<Index>>,
}

impl Holders {
    pub fn new(state: Rc<RefCell<State>>) -> Self {
        Self { state, index: OnceCell::new() }
    }

    /// Must be told of each object that an apply puts into the state.
    pub fn note(&self, address: &InstanceAddr, object: &Object) {
        if let Some(index) = self.index.get() {
            add(&mut index.borrow_mut(), address, object);
        }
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
                let held = Held { provider: &instance.provider, is_tainted_current: is_current && object.tainted };
                if object.id().as_deref() == Some(id) && counts(address, held) {
                    return Some(address.clone());
                }
            }
        }
        None
    }
}

pub struct Held<'s> {
    pub provider: &'s ProviderInstanceAddr,
    pub is_tainted_current: bool,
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
