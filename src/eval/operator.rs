//! Arithmetic, comparison and logic.

use super::evaluator::Evaluator;
use crate::config::syntax::{Expr, Operator};
use crate::diagnostic::Span;
use crate::value::{Data, Number, Type, Value};

const INVALID_OPERAND: &str = "Invalid operand";

/// A limit on a number, and whether the limit itself is allowed.
type Bound = Option<(Number, bool)>;

/// The least and the most that a number can turn out to be.
pub(super) fn number_bounds(value: &Value) -> (Bound, Bound) {
    match value.data() {
        Data::Number(number) => (Some((number.clone(), true)), Some((number.clone(), true))),
        Data::Unknown(_, Some(known)) => (known.min.clone(), known.max.clone()),
        _ => (None, None),
    }
}

fn truth(known: Option<bool>) -> Value {
    known.map_or_else(|| Value::unknown(Type::Bool).not_null(), Value::from)
}

fn number(known: Option<Number>) -> Value {
    known.map_or_else(|| Value::unknown(Type::Number).not_null(), Value::from)
}

fn is_less(a: &Value, b: &Value) -> Option<bool> {
    if let (Some(a), Some(b)) = (a.as_number(), b.as_number()) {
        return Some(a < b);
    }
    let ((a_min, a_max), (b_min, b_max)) = (number_bounds(a), number_bounds(b));
    let below = |low: Bound, high: Bound| low.zip(high).is_some_and(|(low, high)| low.0 < high.0);
    if below(a_max, b_min) { Some(true) } else { below(b_max, a_min).then_some(false) }
}

fn is_at_most(a: &Value, b: &Value) -> Option<bool> {
    match (is_less(a, b), a.equals(b).as_bool()) {
        (Some(true), _) | (_, Some(true)) => Some(true),
        (Some(false), Some(false)) => Some(false),
        _ => None,
    }
}

impl Evaluator<'_> {
    pub(super) fn not(&mut self, operand: &Expr) -> Value {
        let value = self.require(operand, &Type::Bool, INVALID_OPERAND, "The operand of !");
        truth(value.as_bool().map(|value| !value)).marked(value.marks())
    }

    pub(super) fn negate(&mut self, operand: &Expr) -> Value {
        let value = self.require(operand, &Type::Number, INVALID_OPERAND, "The operand of -");
        number(value.as_number().map(Number::negated)).marked(value.marks())
    }

    pub(super) fn binary(&mut self, left: &Expr, operator: Operator, right: &Expr, span: &Span) -> Value {
        match operator {
            Operator::And => self.logic(left, right, false),
            Operator::Or => self.logic(left, right, true),
            Operator::Equal => self.equality(left, right, true),
            Operator::NotEqual => self.equality(left, right, false),
            Operator::Less => self.comparison(left, right, is_less),
            Operator::LessOrEqual => self.comparison(left, right, is_at_most),
            Operator::Greater => self.comparison(left, right, |a, b| is_less(b, a)),
            Operator::GreaterOrEqual => self.comparison(left, right, |a, b| is_at_most(b, a)),
            Operator::Add => self.arithmetic(left, right, span, Number::plus),
            Operator::Subtract => self.arithmetic(left, right, span, Number::minus),
            Operator::Multiply => self.arithmetic(left, right, span, Number::times),
            Operator::Divide => self.arithmetic(left, right, span, Number::over),
            Operator::Modulo => self.arithmetic(left, right, span, Number::modulo),
        }
    }

    fn numbers(&mut self, left: &Expr, right: &Expr) -> (Value, Value) {
        let left = self.require(left, &Type::Number, INVALID_OPERAND, "The left operand");
        (left, self.require(right, &Type::Number, INVALID_OPERAND, "The right operand"))
    }

    fn equality(&mut self, left: &Expr, right: &Expr, wanted: bool) -> Value {
        let ((left, right), sound) = self.watch(|this| (this.value(left), this.value(right)));
        let equal = left.equals(&right);
        // That a collection is there says nothing of the secrets in it.
        let marks = if left.is_null() || right.is_null() { left.marks() | right.marks() } else { equal.marks() };
        truth(equal.as_bool().filter(|_| sound).map(|equal| equal == wanted)).marked(marks)
    }

    fn comparison(&mut self, left: &Expr, right: &Expr, test: fn(&Value, &Value) -> Option<bool>) -> Value {
        let (left, right) = self.numbers(left, right);
        truth(test(&left, &right)).marked(left.marks() | right.marks())
    }

    fn arithmetic(
        &mut self,
        left: &Expr,
        right: &Expr,
        span: &Span,
        operation: fn(&Number, &Number) -> Option<Number>,
    ) -> Value {
        let (left, right) = self.numbers(left, right);
        let result = left.as_number().zip(right.as_number()).map(|(left, right)| operation(left, right));
        if result == Some(None) {
            self.fail(span, "Operation failed", || {
                format!(
                    "The result is not a number, as with zero divided by zero, or is past the limit of {}.",
                    Number::RANGE
                )
            });
        }
        number(result.flatten()).marked(left.marks() | right.marks())
    }

    /// `&&` and `||`. A side that is `decisive` settles the result, whichever side it is, and then the other may fail.
    fn logic(&mut self, left: &Expr, right: &Expr, decisive: bool) -> Value {
        let start = self.faults.len();
        let [(a, a_faults), (b, b_faults)] = [left, right].map(|side| (self.value(side), self.faults.split_off(start)));
        let marks = a.marks() | b.marks();
        let mut as_truth = |value: &Value, side: &Expr| match value.convert(&Type::Bool) {
            // Where it is to decide, null counts as false.
            Ok(value) => value.is_known().then(|| value.as_bool().unwrap_or(false)),
            Err(error) => {
                self.fail(&side.span, INVALID_OPERAND, || format!("The operand is unsuitable: {}.", error.cause));
                None
            }
        };
        let sides = (as_truth(&a, left), as_truth(&b, right));
        let (result, faults) = match sides {
            _ if self.faults.len() > start => (None, [a_faults, b_faults].concat()),
            (Some(a), _) if a == decisive => (Some(decisive), a_faults),
            (_, Some(b)) if b == decisive => (Some(decisive), b_faults),
            // The left may yet turn out to be decisive.
            (None, _) if a_faults.is_empty() => (None, a_faults),
            (Some(_), Some(_)) => {
                if a.is_null() || b.is_null() {
                    let side = if a.is_null() { left } else { right };
                    self.fail(&side.span, INVALID_OPERAND, || "The operand must not be null.");
                }
                (Some(!decisive), [a_faults, b_faults].concat())
            }
            _ => (None, [a_faults, b_faults].concat()),
        };
        self.faults.extend(faults);
        truth(result).marked(marks)
    }
}
