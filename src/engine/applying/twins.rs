//! Finds out whether a plan has two creates that no known argument tells apart.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use crate::Str;
use crate::plan::{Change, Plan};
use crate::value::Value;

/// The creates of one type, as positions in the plan, by the value of one argument. `None` stands for any unknown.
type ByValue = HashMap<Option<Value>, Vec<usize>>;

pub struct Twins<'a> {
    plan: &'a Plan,
    /// By type and argument, each built when first asked for.
    indexes: RefCell<HashMap<(Str, Str), Rc<ByValue>>>,
}

impl<'a> Twins<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        Self { plan, indexes: RefCell::default() }
    }

    /// Whether another create of the same type may agree with `own` in all of these arguments.
    pub fn has_twin(&self, own: &Change, arguments: &[&Str]) -> bool {
        let ours: Vec<_> = arguments.iter().filter_map(|&name| Some((name, known(own, name)?))).collect();
        let is_twin = |other: &Change| {
            let agrees = |(name, value): &(&Str, Value)| known(other, name).is_none_or(|theirs| theirs == *value);
            other.address != own.address && ours.iter().all(agrees)
        };
        // Only those that agree in the most telling argument need a look.
        let indexes: Vec<_> = ours.iter().map(|(name, value)| (self.index(own, name), Some(value.clone()))).collect();
        let agreeing = indexes
            .iter()
            .map(|(index, value)| [value, &None].map(|key| index.get(key).map_or(&[][..], Vec::as_slice)));
        match agreeing.min_by_key(|[same, unknown]| same.len() + unknown.len()) {
            Some(lists) => lists.into_iter().flatten().any(|&at| is_twin(&self.plan.changes[at])),
            None => self.creates_like(own).any(|(_, other)| is_twin(other)),
        }
    }

    fn index(&self, own: &Change, argument: &Str) -> Rc<ByValue> {
        let build = || {
            let mut index = ByValue::new();
            self.creates_like(own).for_each(|(at, change)| index.entry(known(change, argument)).or_default().push(at));
            Rc::new(index)
        };
        self.indexes
            .borrow_mut()
            .entry((own.address.type_name().clone(), argument.clone()))
            .or_insert_with(build)
            .clone()
    }

    fn creates_like(&self, own: &Change) -> impl Iterator<Item = (usize, &'a Change)> {
        let is_alike =
            move |other: &Change| other.action.creates() && other.address.type_name() == own.address.type_name();
        self.plan.changes.iter().enumerate().filter(move |(_, other)| is_alike(other))
    }
}

fn known(change: &Change, argument: &str) -> Option<Value> {
    change.after.get(argument).filter(|value| value.is_wholly_known()).map(Value::unmarked_deep)
}
