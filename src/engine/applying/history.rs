//! When each operation of an apply was tried, refused and finished, so that its retries can be explained afterwards.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use tokio::time::Instant;

use crate::Str;
use crate::engine::error::{Cause, ClassifiedError};
use crate::rules::Class;
use crate::scheduler::{OpId, Reason};
use crate::value::Value;

/// An operation keeps its first refusals and its latest. Those between mostly say the same under other request ids.
const MOST_REFUSALS: usize = 8;

/// A simulated clock stands still between events, so they are counted too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    count: u64,
    pub at: Instant,
}

pub struct Refused {
    /// When the attempt began.
    pub tried: Moment,
    /// As the provider gave it, so it may hold secrets.
    pub message: String,
    pub arguments: Option<Value>,
    pub missing: Vec<Str>,
    pub is_denial: bool,
    /// Something is in the way, or no rule knows the error.
    pub may_be_blocked: bool,
}

pub struct Finished {
    pub op: OpId,
    /// When its first attempt began.
    pub began: Instant,
    pub ended: Moment,
    pub object: Value,
}

#[derive(Default)]
pub struct History {
    count: Cell<u64>,
    pub refusals: RefCell<HashMap<OpId, Vec<Refused>>>,
    /// In the order of finishing.
    pub finished: RefCell<Vec<Finished>>,
}

impl History {
    pub fn now(&self) -> Moment {
        self.count.set(self.count.get() + 1);
        Moment { count: self.count.get(), at: Instant::now() }
    }

    pub fn note_error(&self, op: OpId, tried: Moment, error: &ClassifiedError) {
        // Nothing else says anything of other objects.
        if error.cause != Cause::Answer || error.is_overload() || error.ruling.already_exists {
            return;
        }
        let mut all = self.refusals.borrow_mut();
        let refusals = all.entry(op).or_default();
        if refusals.iter().any(|earlier| earlier.message == error.message) {
            return;
        }
        refusals.truncate(MOST_REFUSALS - 1);
        refusals.push(Refused {
            tried,
            message: error.message.clone(),
            arguments: error.arguments.clone(),
            missing: error.missing.clone(),
            is_denial: error.ruling.is_denial,
            may_be_blocked: error.ruling.class != Class::Retry(Reason::Propagating),
        });
    }

    pub fn note_finished(&self, op: OpId, began: Instant, object: &Value) {
        let finished = Finished { op, began, ended: self.now(), object: object.clone() };
        self.finished.borrow_mut().push(finished);
    }
}
