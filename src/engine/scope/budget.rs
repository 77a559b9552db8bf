//! Bounds what the values of one plan take together, since each limit on one value can be met many times over.

use std::cell::Cell;
use std::rc::Rc;

use super::phase::Phase;
use crate::diagnostic::{Diagnostic, Span};
use crate::engine::error::{Error, Result};
use crate::engine::reporter::Reporter;
use crate::value::Value;

/// Room for the arguments of 100,000 instances of a large resource.
const MOST_BYTES: usize = 1 << 30;
/// As much as one message to a provider can hold.
const MOST_BYTES_STORED_AT_ONCE: usize = 256 << 20;

pub struct Budget {
    /// An apply has been through this as a plan, and must not stop halfway for it.
    is_enforced: bool,
    bytes: Cell<usize>,
    /// Is told at once, since a caller that turned the error into a warning would leave the rest unplanned in silence.
    reporter: Rc<Reporter>,
}

impl Budget {
    pub fn new(phase: &Phase, reporter: Rc<Reporter>) -> Self {
        Self { is_enforced: !phase.is_applying(), bytes: Cell::new(0), reporter }
    }

    pub fn is_spent(&self) -> bool {
        self.is_enforced && self.bytes.get() > MOST_BYTES
    }

    /// For a value that is only kept in memory, where it may share its parts with others.
    pub fn keep(&self, value: &Value, span: &Span) -> Result<()> {
        self.spend(value.unshared_size(), span)
    }

    /// For a value that is written out in full: to a provider, the plan's text or the state.
    pub fn store(&self, value: &Value, span: &Span) -> Result<()> {
        if self.is_enforced && value.size() > MOST_BYTES_STORED_AT_ONCE {
            let most = MOST_BYTES_STORED_AT_ONCE >> 20;
            let detail = format!("The arguments of one instance, or a root output, may take at most {most} MiB.");
            return Err(Diagnostic::error("Value too large to store", detail).at(span).into());
        }
        self.spend(value.size(), span)
    }

    /// Fails now if storing values of these sizes would later. It stops taking them once that is clear.
    pub fn foresee(&self, sizes: impl Iterator<Item = usize>, span: &Span) -> Result<()> {
        let mut total = 0;
        for size in sizes {
            total += size;
            if self.bytes.get() + total > MOST_BYTES {
                return self.spend(total, span);
            }
        }
        Ok(())
    }

    pub fn has_room_for(&self, bytes: usize) -> bool {
        self.bytes.get().saturating_add(bytes) <= MOST_BYTES
    }

    fn spend(&self, bytes: usize, span: &Span) -> Result<()> {
        // Only what crosses the limit is blamed for it.
        if self.is_spent() {
            return Err(Error::Reported);
        }
        self.bytes.set(self.bytes.get().saturating_add(bytes));
        if self.is_spent() {
            let detail = format!(
                "With this, the arguments, locals and outputs of all instances take more than {} GiB, which is the limit.",
                MOST_BYTES >> 30
            );
            return self.reporter.keep(Err(Diagnostic::error("Values too large in all", detail).at(span)));
        }
        Ok(())
    }
}
