//! `condition ? a : b`. Both arms decide the type of the result, but only the arm that is taken can fail.

use super::access::{Shape, length_bounds};
use super::evaluator::{Evaluator, anything, misfit};
use super::memo::Operation;
use super::operator::number_bounds;
use crate::config::syntax::Expr;
use crate::diagnostic::Span;
use crate::value::{Data, Type, Value};

const INCONSISTENT: &str = "Inconsistent conditional result types";

impl Evaluator<'_> {
    pub(super) fn conditional(&mut self, [condition, then, otherwise]: &[Expr; 3], span: &Span) -> Value {
        let condition = self.require(condition, &Type::Bool, "Invalid condition", "The condition");
        let taken = condition.as_bool();
        let mut arm = |expr: &Expr, when: bool| {
            if taken == Some(when) { self.value(expr) } else { self.tentatively(|this| this.value(expr)).0 }
        };
        let (then, otherwise) = (arm(then, true), arm(otherwise, false));
        let result = self.remember(Operation::Conditional, &[&condition, &then, &otherwise], |this| {
            let Some(ty) = common_type(&then, &otherwise) else {
                return this.fail(span, INCONSISTENT, || mismatch(&then, &otherwise));
            };
            if let Some(excess) = ty.excess() {
                return this.refuse_excess(excess, span);
            }
            let chosen = match taken {
                Some(true) => &then,
                Some(false) => &otherwise,
                None => return either(&then, &otherwise, ty),
            };
            chosen.convert(&ty).unwrap_or_else(|error| {
                this.fail(span, INCONSISTENT, || {
                    format!("The result does not fit the type of the other: {}.", misfit(&error, chosen))
                })
            })
        });
        result.marked(condition.marks() | then.marks() | otherwise.marks())
    }
}

fn common_type(a: &Value, b: &Value) -> Option<Type> {
    match (a.data(), b.data()) {
        (Data::Null(Type::Dynamic), _) => Some(b.ty()),
        (_, Data::Null(Type::Dynamic)) => Some(a.ty()),
        (Data::Unknown(Type::Dynamic, _), _) | (_, Data::Unknown(Type::Dynamic, _)) => Some(Type::Dynamic),
        _ => Type::unify(&[a.ty(), b.ty()]),
    }
}

fn mismatch(then: &Value, otherwise: &Value) -> String {
    let mut place = String::new();
    let (mut a, mut b) = (then.ty(), otherwise.ty());
    // The attribute names of a marked object may be secret.
    let may_name = (then.marks_deep() | otherwise.marks_deep()).is_empty();
    while let (Type::Object(left), Type::Object(right), true) = (&a, &b, may_name) {
        let clash = left.attributes.iter().find_map(|(name, left)| {
            let pair = [left.clone(), right.attributes.get(name)?.clone()];
            Type::unify(&pair).is_none().then_some((name, pair))
        });
        let Some((name, pair)) = clash else { break };
        place.push_str(&format!(" at attribute {name:?},"));
        [a, b] = pair;
    }
    let (a, b) = (a.describe(), b.describe());
    if a == b {
        format!("Both results must convert to one type, but{place} each is {a} with parts that the other cannot match.")
    } else {
        format!("Both results must convert to one type, but{place} the true one is {a} and the false one is {b}.")
    }
}

fn is_never_null(value: &Value) -> bool {
    if value.is_known() { !value.is_null() } else { value.refinements().not_null }
}

/// All that is known of a value that will be one of these two.
fn either(a: &Value, b: &Value, ty: Type) -> Value {
    if a.is_null() && b.is_null() {
        return Value::null(ty);
    }
    if ty == Type::Dynamic {
        return anything();
    }
    let same_type = a.ty() == b.ty();
    Value::unknown(ty.clone()).refine(|known| {
        known.not_null = is_never_null(a) && is_never_null(b);
        if same_type && ty == Type::Number {
            let ((a_min, a_max), (b_min, b_max)) = (number_bounds(a), number_bounds(b));
            // Of two equal bounds, the one that allows the bound itself is the wider.
            known.min = a_min.zip(b_min).map(|(a, b)| if (&a.0, !a.1) <= (&b.0, !b.1) { a } else { b });
            known.max = a_max.zip(b_max).map(|(a, b)| a.max(b));
        } else if same_type && matches!(Shape::of(a), Shape::List | Shape::Set | Shape::Map) {
            let ((a_min, a_max), (b_min, b_max)) = (length_bounds(a), length_bounds(b));
            known.min_length = a_min.min(b_min);
            known.max_length = a_max.zip(b_max).map(|(a, b)| a.max(b));
        }
    })
}
