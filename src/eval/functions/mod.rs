//! The built-in functions.

use super::Scope;
use crate::value::Value;

/// Why a call failed. The message never quotes a marked value.
#[derive(Clone, Debug)]
pub struct CallError {
    pub message: String,
    pub argument: Option<usize>,
}

/// A built-in function. `try` and `can` take expressions, so the evaluator has them.
pub struct Function {}

impl Function {
    pub fn find(name: &str) -> Option<&'static Function> {
        todo!()
    }
    pub fn names() -> impl Iterator<Item = &'static str> {
        std::iter::empty()
    }
    /// Checks the number of arguments, converts them, and handles nulls, unknowns and marks.
    pub fn call(&self, arguments: Vec<Value>, scope: &dyn Scope) -> Result<Value, CallError> {
        todo!()
    }
}
