//! String templates, with their `if` and `for` directives.

use super::MAX_TEXT_BYTES;
use super::evaluator::{Evaluator, deeper};
use super::iterate::Binding;
use crate::config::syntax::{Expr, TemplatePart};
use crate::diagnostic::{Diagnostic, Span};
use crate::value::{Marks, Refinements, Type, Value};

/// How many bytes of the start of an unknown string are remembered, as in OpenTofu.
const MAX_PREFIX: usize = 128;

/// A string as far as it is known.
#[derive(Default)]
struct Text {
    known: String,
    /// Whether something unknown follows.
    open: bool,
    marks: Marks,
}

impl Evaluator<'_> {
    pub(super) fn template(&mut self, parts: &[TemplatePart], span: &Span) -> Value {
        let mut text = Text::default();
        self.write_parts(parts, &mut text, span);
        if !text.open {
            return Value::from(text.known).marked(text.marks);
        }
        let prefix = &text.known[..text.known.floor_char_boundary(MAX_PREFIX)];
        let prefix = Some(Refinements::safe_prefix(prefix));
        Value::unknown(Type::String).not_null().refine(|known| known.prefix = prefix).marked(text.marks)
    }

    fn write_parts(&mut self, parts: &[TemplatePart], text: &mut Text, span: &Span) {
        for part in parts {
            match part {
                TemplatePart::Text(literal) => self.write(literal, text, span),
                TemplatePart::Interpolation(expr) => self.interpolate(expr, text),
                TemplatePart::If { condition, then, otherwise } => {
                    deeper(|| self.write_if(condition, [then, otherwise], text, span));
                }
                TemplatePart::For { key_name, value_name, collection, body } => {
                    let binding = Binding::Pair { key: key_name.as_ref(), value: value_name };
                    deeper(|| self.write_for(collection, binding, body, text, span));
                }
            }
        }
    }

    fn write(&mut self, piece: &str, text: &mut Text, span: &Span) {
        self.text_built = self.text_built.saturating_add(piece.len());
        if self.text_built > MAX_TEXT_BYTES {
            text.open = true;
            if !self.is_aborted() {
                let detail =
                    format!("The templates here build more than {} MiB, which is the limit.", MAX_TEXT_BYTES >> 20);
                self.abort(Diagnostic::error("Template too large", detail).at(span));
            }
        }
        if !text.open {
            text.known.push_str(piece);
        }
    }

    fn interpolate(&mut self, expr: &Expr, text: &mut Text) {
        let value = self.require(expr, &Type::String, "Invalid template interpolation value", "A value in a template");
        text.marks |= value.marks();
        match value.as_str() {
            Some(piece) => self.write(piece, text, &expr.span),
            None => text.open = true,
        }
    }

    fn write_if(&mut self, condition: &Expr, [then, otherwise]: [&[TemplatePart]; 2], text: &mut Text, span: &Span) {
        let condition = self.require(condition, &Type::Bool, "Invalid condition", "The condition");
        text.marks |= condition.marks();
        text.open |= !condition.is_known();
        for (arm, when) in [(then, true), (otherwise, false)] {
            if condition.as_bool() == Some(when) {
                self.write_whole(text, |this, text| this.write_parts(arm, text, span));
            } else {
                // As in a conditional expression, the marks of both arms count.
                let mut unused = Text { open: true, ..Text::default() };
                self.tentatively(|this| this.write_parts(arm, &mut unused, span));
                text.marks |= unused.marks;
            }
        }
    }

    fn write_for(&mut self, source: &Expr, binding: Binding, body: &[TemplatePart], text: &mut Text, span: &Span) {
        let collection = self.iterable(source, "Invalid 'for' collection");
        text.marks |= collection.marks();
        text.open |= !collection.is_known();
        self.write_whole(text, |this, text| {
            this.each(&collection, binding, &source.span, |this| this.write_parts(body, text, span));
        });
    }

    /// A directive gives one value: if that is unknown, none of it counts as a known start.
    fn write_whole(&mut self, text: &mut Text, directive: impl FnOnce(&mut Self, &mut Text)) {
        let start = text.known.len();
        directive(self, text);
        if text.open {
            text.known.truncate(start);
        }
    }
}
