//! Finds what a run made, or may have made, that a state does not hold, where its records cannot simply be replayed.
//!
//! Its updates and deletes do not count, because refreshing finds those.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use crate::Str;
use crate::address::{InstanceAddr, Mode, ProviderInstanceAddr};
use crate::state::{Doubt, Object, Record, State};
use crate::value::Step;

pub struct Stray {
    pub address: InstanceAddr,
    /// `None` if its create was in flight.
    pub object: Option<Arc<Object>>,
    /// What would stand for it in a state.
    pub doubt: Doubt,
    /// The doubt under which its create was sent, if that record is there.
    sent_as: Option<Doubt>,
}

/// Tells whether a state holds an object, even if that has been moved or updated since.
pub struct Holdings<'a> {
    state: &'a State,
    ids: HashSet<(Str, &'a ProviderInstanceAddr, String)>,
}

impl<'a> Holdings<'a> {
    pub fn of(state: &'a State) -> Self {
        let known = objects(state)
            .filter_map(|(address, provider, object)| Some((address.resource.name.type_name, provider, object.id()?)));
        Self { state, ids: known.collect() }
    }

    pub fn has(&self, address: &InstanceAddr, provider: &'a ProviderInstanceAddr, object: &Object) -> bool {
        let id = object.id();
        let instance = self.state.instance(address);
        let mut there = instance.into_iter().flat_map(|it| it.current.iter().chain(it.deposed.values()));
        there.any(|held| held.attributes == object.attributes || (id.is_some() && held.id() == id))
            || id.is_some_and(|id| self.ids.contains(&(address.resource.name.type_name.clone(), provider, id)))
    }
}

/// Every managed object, deposed ones too.
pub fn objects(state: &State) -> impl Iterator<Item = (InstanceAddr, &ProviderInstanceAddr, &Arc<Object>)> {
    let managed = state.instances().filter(|(address, _)| address.mode() == Mode::Managed);
    managed.flat_map(|(address, instance)| {
        let all = instance.current.iter().chain(instance.deposed.values());
        all.map(move |object| (address.clone(), &instance.provider, object))
    })
}

pub fn find<'a>(records: impl Iterator<Item = &'a Record>, state: &State) -> Vec<Stray> {
    let mut made = State::default();
    let mut sent = BTreeMap::new();
    for record in records {
        match record {
            Record::Updated { address, .. } if made.instance(address).is_none() => continue,
            Record::BeginCreate { address, doubt } => drop(sent.insert(address, doubt)),
            _ => {}
        }
        made.apply(record);
    }
    let holdings = Holdings::of(state);
    let mut strays = Vec::new();
    for (address, provider, object) in objects(&made) {
        if holdings.has(&address, provider, object) {
            continue;
        }
        // The address's last create made its current object, unless that create is still in flight.
        let is_current = made.instance(&address).and_then(|it| it.current.as_ref()) == Some(object);
        let sent_as = sent.get(&address).copied().filter(|_| is_current && !made.doubts.contains_key(&address));
        let doubt = Doubt {
            provider: provider.clone(),
            sent_at: sent_as.map_or_else(|| jiff::Timestamp::now().as_second(), |doubt| doubt.sent_at),
            import_id: object.id(),
            sensitive: has_secret_id(object),
        };
        strays.push(Stray { address, object: Some(object.clone()), doubt, sent_as: sent_as.cloned() });
    }
    for (address, doubt) in made.doubts.iter().filter(|(address, doubt)| state.doubts.get(address) != Some(doubt)) {
        strays.push(Stray { address: address.clone(), object: None, doubt: doubt.clone(), sent_as: None });
    }
    strays
}

fn has_secret_id(object: &Object) -> bool {
    object.sensitive_paths.iter().any(|path| path.0.first().is_none_or(|step| *step == Step::Attribute("id".into())))
}

impl Stray {
    /// Puts the object in, if the state still doubts the very create that made it, and has nothing in its place.
    pub fn settle_doubt(&self, state: &mut State) -> bool {
        let Some(object) = &self.object else { return false };
        let is_awaited = self.sent_as.is_some() && state.doubts.get(&self.address) == self.sent_as.as_ref();
        if !is_awaited || state.instance(&self.address).is_some_and(|instance| instance.current.is_some()) {
            return false;
        }
        let (address, provider) = (self.address.clone(), self.doubt.provider.clone());
        state.apply(&Record::Put { address, provider, object: object.clone(), depose: None });
        true
    }

    /// Adds its doubt, and says where. If its own address is taken, that is one which no configuration is likely to
    /// have, so that no apply takes it for the successor of what is there.
    pub fn add_doubt(&self, state: &mut State) -> InstanceAddr {
        let mut address = self.address.clone();
        for count in 1.. {
            let is_free = match state.doubts.get(&address) {
                Some(standing) => *standing == self.doubt,
                None => state.instance(&address).is_none(),
            };
            if is_free {
                break;
            }
            address.resource.name.name = format!("{}_stray{count}", self.address.resource.name.name).into();
        }
        state.doubts.insert(address.clone(), self.doubt.clone());
        address
    }

    pub fn import_command(&self, address: &InstanceAddr) -> String {
        let words = ["settle", "import", &address.to_string(), self.doubt.shown_id().unwrap_or("ID")];
        let remark = if self.object.is_none() { "  # in flight: it may not exist" } else { "" };
        format!("\n  {}{remark}", shell_words::join(words))
    }
}
