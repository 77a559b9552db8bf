//! Prints primitives: strings on one line, as heredocs, or as the JSON that they hold.

use super::print::{ARROW, Printer};
use super::{Diff, Pair, align};
use crate::plan::Action;
use crate::render::text::inert;
use crate::value::{Data, Type, Value, go};

fn on_one_line(value: Option<&Value>) -> String {
    match value.map(Value::data) {
        Some(Data::String(text)) => go::quote(text),
        Some(Data::Number(number)) => number.to_string(),
        Some(Data::Bool(flag)) => flag.to_string(),
        _ => "\x1b[2mnull\x1b[0m".into(),
    }
}

fn is_multiline(value: Option<&Value>) -> bool {
    value.and_then(Value::as_str).is_some_and(|text| text.contains('\n'))
}

fn lines(value: Option<&Value>) -> Vec<&str> {
    match value.and_then(Value::as_str) {
        Some(text) if text.contains('\n') => text.trim().split('\n').collect(),
        text => vec![text.map_or("null", |text| text)],
    }
}

fn as_json(value: Option<&Value>) -> Option<Value> {
    Value::from_plain_json(value?.as_str().filter(|text| text.starts_with(['{', '[']))?).ok()
}

impl Printer {
    pub(super) fn scalar(self, out: &mut String, diff: &Diff, before: Option<&Value>, after: Option<&Value>) {
        let (null, force) = (self.null_note(diff), self.force_note(diff.forces_replacement));
        let is_update = diff.action == Action::Update;
        match (as_json(before), as_json(after)) {
            (None, None) if is_multiline(before) || is_multiline(after) => {
                out.extend(["<<-EOT", force]);
                self.inner().heredoc(out, before.or(after), after.filter(|_| is_update));
                self.line(out, Action::NoOp);
                out.extend(["EOT", null]);
            }
            (None, None) if is_update => out.extend([&*on_one_line(before), ARROW, &on_one_line(after), force]),
            (None, None) => {
                let is_null_string = matches!(before.map(Value::data), Some(Data::Null(Type::String)));
                out.extend([&*on_one_line(before.or(after)), if is_null_string { "" } else { null }, force]);
            }
            (None, Some(_)) | (Some(_), None) if is_update => {
                let side = |action| Diff { action, forces_replacement: false, kind: super::Kind::Scalar(None, None) };
                self.side().scalar(out, &side(Action::Delete), before, None);
                out.push_str(ARROW);
                self.side().scalar(out, &side(Action::Create), None, after);
                out.push_str(force);
            }
            (before, after) => {
                let [before, after] = [before, after].map(|side| side.unwrap_or(Value::null(Type::Dynamic)));
                // JSON may hold strings that hold JSON, to any depth.
                crate::eval::deeper(|| self.json(out, diff, &Pair::new(&before, &after).as_type(&Type::Dynamic)));
            }
        }
    }

    fn heredoc(self, out: &mut String, text: Option<&Value>, changed_to: Option<&Value>) {
        let old = lines(text);
        let new = if changed_to.is_some() { lines(changed_to) } else { old.clone() };
        for each in align::in_order(&old, &new, |_, _| false) {
            let (action, line) = match each {
                (Some(at), kept) => (if kept.is_some() { Action::NoOp } else { Action::Delete }, old[at]),
                (None, Some(at)) => (Action::Create, new[at]),
                (None, None) => continue,
            };
            self.line(out, action);
            out.push_str(&inert(line.strip_suffix('\r').unwrap_or(line)));
        }
    }

    fn json(self, out: &mut String, diff: &Diff, content: &Diff) {
        let only_spacing = diff.action == Action::Update && content.action == Action::NoOp;
        let (spacing, force) = match (only_spacing, diff.forces_replacement) {
            (true, true) => (" # whitespace changes force replacement", ""),
            (true, false) => (" # whitespace changes", ""),
            (false, forces) => ("", self.force_note(forces)),
        };
        let mut text = String::new();
        self.inner().without_null().showing_unchanged(only_spacing).print(&mut text, content);
        if !text.contains('\n') {
            return out.extend(["jsonencode(", &text, ")", spacing, force]);
        }
        let is_edited = diff.action == Action::Update && !only_spacing;
        out.extend(["jsonencode(", spacing]);
        self.inner().line(out, if is_edited { Action::Update } else { Action::NoOp });
        out.extend([&text, force]);
        self.line(out, Action::NoOp);
        out.extend([")", self.null_note(diff)]);
    }
}
