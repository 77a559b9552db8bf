//! The names that parked operations may be waiting for, so that an object wakes them even if its name was unknown when
//! they were refused.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};

use crate::engine::error::ClassifiedError;
use crate::engine::other_stacks::{mentions, mentions_in_text};
use crate::rules::{Token, token};
use crate::scheduler::OpId;

/// Keeps the index small however long an operation's arguments are.
const MOST_NAMES: usize = 128;

/// Many objects may share a name, and each must not cost every waiter an attempt.
const MOST_WAKES: u32 = 8;

#[derive(Default)]
pub struct AwaitedNames {
    waiters: RefCell<HashMap<Token, BTreeSet<OpId>>>,
    wakes: RefCell<HashMap<OpId, u32>>,
}

impl AwaitedNames {
    /// An operation can lack only what its own arguments name: as a whole string, or as a part that the error quotes.
    pub fn add(&self, op: OpId, error: &ClassifiedError) {
        let Some(arguments) = &error.arguments else { return };
        let mut names: Vec<Token> =
            mentions(arguments).intersection(&mentions_in_text(&error.message)).copied().collect();
        arguments.each_string(&mut |text| names.extend(token(text)));
        let mut waiters = self.waiters.borrow_mut();
        for name in names.into_iter().take(MOST_NAMES) {
            waiters.entry(name).or_default().insert(op);
        }
    }

    /// The operations to wake now that an object with these names has been written.
    pub fn take_waiters<'v>(&self, names: impl FnOnce() -> Vec<&'v str>) -> BTreeSet<OpId> {
        let (mut waiters, mut wakes) = (self.waiters.borrow_mut(), self.wakes.borrow_mut());
        if waiters.is_empty() {
            return BTreeSet::new();
        }
        let mut woken: BTreeSet<OpId> =
            names().iter().filter_map(|name| waiters.remove(&token(name)?)).flatten().collect();
        woken.retain(|&op| {
            let count = wakes.entry(op).or_default();
            *count += 1;
            *count <= MOST_WAKES
        });
        woken
    }
}
