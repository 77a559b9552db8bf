//! Lays a [`Diff`] out as text.

use std::borrow::Cow;

use super::{Blocks, Diff, Kind, Layout, Sensitivity, Shape};
use crate::Str;
use crate::plan::Action;
use crate::render::text::{FAINT, counted};
use crate::value::go;

/// Attributes that tell a reader which object this is, and so are shown even when unchanged.
const IDENTIFYING: [&str; 3] = ["id", "name", "tags"];

pub(super) const ARROW: &str = " \x1b[33m->\x1b[0m ";
const FORCES_REPLACEMENT: &str = " \x1b[31m# forces replacement\x1b[0m";

/// Three columns wide.
pub fn symbol(action: Action) -> &'static str {
    match action {
        Action::NoOp => "   ",
        Action::Create => "  \x1b[32m+\x1b[0m",
        Action::Read => " \x1b[36m<=\x1b[0m",
        Action::Update => "  \x1b[33m~\x1b[0m",
        Action::DeleteThenCreate => "\x1b[31m-\x1b[0m/\x1b[32m+\x1b[0m",
        Action::CreateThenDelete => "\x1b[32m+\x1b[0m/\x1b[31m-\x1b[0m",
        Action::ForgetThenCreate => "\x1b[31m.\x1b[0m/\x1b[32m+\x1b[0m",
        Action::Delete => "  \x1b[31m-\x1b[0m",
        Action::Forget => "  \x1b[31m.\x1b[0m",
    }
}

/// The name, in quotes unless it is an identifier.
pub fn attribute_name(name: &str) -> Cow<'_, str> {
    let starts = |c: char| c.is_alphabetic() || c == '_';
    let is_identifier = name.starts_with(starts) && name.chars().all(|c| starts(c) || c.is_numeric() || c == '-');
    if is_identifier { name.into() } else { go::quote(name).into() }
}

/// How to print, at one depth of the tree.
#[derive(Clone, Copy, Default)]
pub struct Printer {
    depth: usize,
    show_sensitive: bool,
    show_unchanged: bool,
    hide_symbols: bool,
    /// Leaves out the `-> null` after a removed value.
    hide_null: bool,
    /// The container forces replacement, and has left it to this element to say so.
    forced: bool,
}

impl Printer {
    pub fn new(show_sensitive: bool) -> Self {
        Self { show_sensitive, ..Self::default() }
    }

    pub fn showing_unchanged(self, show: bool) -> Self {
        Self { show_unchanged: self.show_unchanged || show, ..self }
    }

    /// For values that are listed rather than changed.
    pub fn without_symbols(self) -> Self {
        Self { hide_symbols: true, hide_null: true, ..self }
    }

    pub(super) fn without_null(self) -> Self {
        Self { hide_null: true, ..self }
    }

    /// For one side of an arrow. The notes follow the whole.
    pub(super) fn side(self) -> Self {
        Self { forced: false, ..self.without_null() }
    }

    pub(super) fn inner(self) -> Self {
        Self { depth: self.depth + 1, forced: false, ..self }
    }

    fn indent(self, out: &mut String) {
        out.push('\n');
        out.extend(std::iter::repeat_n("    ", self.depth));
    }

    /// Ends the line, and starts the next with the symbol for `action`.
    pub(super) fn line(self, out: &mut String, action: Action) {
        self.indent(out);
        if !self.hide_symbols {
            out.extend([symbol(action), " "]);
        }
    }

    pub(super) fn null_note(self, diff: &Diff) -> &'static str {
        if diff.action == Action::Delete && !self.hide_null { " \x1b[2m-> null\x1b[0m" } else { "" }
    }

    pub(super) fn force_note(self, forces: bool) -> &'static str {
        if forces || self.forced { FORCES_REPLACEMENT } else { "" }
    }

    /// Writes the value, from just after its `=` to the end of its last line.
    pub fn print(self, out: &mut String, diff: &Diff) {
        let (null, force) = (self.null_note(diff), self.force_note(diff.forces_replacement));
        match &diff.kind {
            Kind::Scalar(before, after) => self.scalar(out, diff, before.as_ref(), after.as_ref()),
            Kind::Unknown(before) => {
                if let Some(before) = before {
                    self.side().print(out, before);
                    out.push_str(" -> ");
                }
                out.extend(["(known after apply)", force]);
            }
            Kind::Retyped(sides) => {
                self.side().print(out, &sides[0]);
                out.push_str(ARROW);
                self.side().print(out, &sides[1]);
                out.push_str(force);
            }
            Kind::Sensitive(inner, _) if self.show_sensitive => self.print(out, inner),
            Kind::Sensitive(_, Sensitivity { of_block: true, .. }) => {
                out.extend(["{", force]);
                let comment = "  # At least one attribute in this block is (or was) sensitive,";
                for text in [comment, "  # so its contents will not be displayed.", "}"] {
                    self.line(out, Action::NoOp);
                    out.push_str(text);
                }
            }
            Kind::Sensitive(..) => out.extend(["(sensitive value)", null, force]),
            Kind::WriteOnly => out.extend(["(write-only attribute)", force, null]),
            Kind::Group(layout, entries) => self.group(out, diff, *layout, entries),
            Kind::Block(attributes, blocks) if attributes.is_empty() && blocks.is_empty() => out.extend(["{}", force]),
            Kind::Block(attributes, blocks) => {
                out.extend(["{", force]);
                self.inner().attributes(out, attributes);
                self.inner().blocks(out, blocks, !attributes.is_empty());
                self.line(out, Action::NoOp);
                out.push('}');
            }
        }
    }

    fn shows(self, diff: &Diff) -> bool {
        diff.action != Action::NoOp || self.show_unchanged
    }

    /// A line of its own, or several, for one part of a container.
    fn entry(self, out: &mut String, lead: std::fmt::Arguments, diff: &Diff, end: &str) {
        self.warn(out, diff);
        self.line(out, diff.action);
        std::fmt::Write::write_fmt(out, lead).expect("writing to a string cannot fail");
        self.print(out, diff);
        out.push_str(end);
    }

    fn warn(self, out: &mut String, diff: &Diff) {
        let Kind::Sensitive(inner, Sensitivity { before, after, of_block }) = &diff.kind else { return };
        if before == after || matches!(inner.action, Action::Create | Action::Delete) {
            return;
        }
        let what = if *of_block { "block" } else { "attribute value" };
        let (first, second) = if *before {
            ("no longer be marked as sensitive", "")
        } else {
            ("be marked as sensitive and will not", "display in UI output ")
        };
        self.indent(out);
        out.extend(["  # \x1b[33mWarning\x1b[0m: this ", what, " will ", first]);
        self.indent(out);
        out.extend(["  # ", second, "after applying this change."]);
        if inner.action == Action::NoOp && !of_block {
            out.push_str(" The value is unchanged.");
        }
    }

    fn hidden(self, out: &mut String, count: usize, noun: &str) {
        if count > 0 {
            self.line(out, Action::NoOp);
            out.push_str(&format!("{FAINT}# ({} hidden){FAINT:#}", counted(count, &format!("unchanged {noun}"))));
        }
    }

    fn group(self, out: &mut String, diff: &Diff, Layout { shape, nested }: Layout, entries: &[(Str, Diff)]) {
        let (open, close) = if matches!(shape, Shape::List | Shape::Set) { ("[", "]") } else { ("{", "}") };
        let forced = diff.forces_replacement && nested && matches!(shape, Shape::Set | Shape::Map);
        let (null, force) = (self.null_note(diff), self.force_note(diff.forces_replacement && !forced));
        if entries.is_empty() {
            return out.extend([open, close, null, force]);
        }
        let hide_null = match shape {
            Shape::List | Shape::Set => true,
            Shape::Map => nested || diff.action == Action::Delete,
            Shape::Object => !nested,
        };
        let inner = Self { hide_null, forced, ..self.inner() };
        out.extend([open, force]);
        match shape {
            Shape::List if !nested => inner.in_context(out, entries),
            Shape::List | Shape::Set => inner.elements(out, entries),
            Shape::Map => inner.keyed(out, entries, !nested),
            Shape::Object => inner.attributes(out, entries),
        }
        self.line(out, Action::NoOp);
        out.extend([close, null]);
    }

    fn count_hidden(self, entries: &[(Str, Diff)]) -> usize {
        entries.iter().filter(|(_, diff)| !self.shows(diff)).count()
    }

    fn elements(self, out: &mut String, entries: &[(Str, Diff)]) {
        for (_, diff) in entries.iter().filter(|(_, diff)| self.shows(diff)) {
            self.entry(out, format_args!(""), diff, ",");
        }
        self.hidden(out, self.count_hidden(entries), "element");
    }

    /// Shows the unchanged neighbours of each change.
    fn in_context(self, out: &mut String, entries: &[(Str, Diff)]) {
        let mut hidden = 0;
        for (at, (_, diff)) in entries.iter().enumerate() {
            let neighbourhood = &entries[at.saturating_sub(1)..entries.len().min(at + 2)];
            if neighbourhood.iter().any(|(_, each)| self.shows(each)) {
                self.hidden(out, std::mem::take(&mut hidden), "element");
                self.showing_unchanged(diff.action == Action::NoOp).entry(out, format_args!(""), diff, ",");
            } else {
                hidden += 1;
            }
        }
        self.hidden(out, hidden, "element");
    }

    fn keyed(self, out: &mut String, entries: &[(Str, Diff)], aligned: bool) {
        let keys: Vec<_> = entries.iter().map(|(key, _)| go::quote(key)).collect();
        let width = if aligned { widest(&keys) } else { 0 };
        for (key, (_, diff)) in keys.iter().zip(entries).filter(|(_, (_, diff))| self.shows(diff)) {
            let is_object = matches!(diff.kind, Kind::Group(Layout { shape: Shape::Object, .. }, _));
            self.entry(out, format_args!("{key:width$} = "), diff, if is_object { "," } else { "" });
        }
        self.hidden(out, self.count_hidden(entries), "element");
    }

    fn attributes(self, out: &mut String, entries: &[(Str, Diff)]) {
        let names: Vec<_> = entries.iter().map(|(name, _)| attribute_name(name)).collect();
        let width = widest(&names);
        let mut hidden = 0;
        for (name, (_, diff)) in names.iter().zip(entries) {
            let printer = self.showing_unchanged(IDENTIFYING.contains(&&**name));
            if printer.shows(diff) {
                printer.entry(out, format_args!("{name:width$} = "), diff, "");
            } else {
                hidden += 1;
            }
        }
        self.hidden(out, hidden, "attribute");
    }

    fn blocks(self, out: &mut String, all: &[Blocks], spaced: bool) {
        for Blocks { name, labelled, entries } in all {
            for (at, (label, diff)) in entries.iter().filter(|(_, diff)| self.shows(diff)).enumerate() {
                if spaced && at == 0 {
                    out.push('\n');
                }
                let label = if *labelled && !label.is_empty() { go::quote(label) + " " } else { String::new() };
                self.entry(out, format_args!("{} {label}", attribute_name(name)), diff, "");
            }
        }
        let hidden = all.iter().map(|blocks| self.count_hidden(&blocks.entries)).sum();
        if hidden > 0 {
            out.push('\n');
        }
        self.hidden(out, hidden, "block");
    }
}

/// In bytes, as OpenTofu counts, and no more than formatting can pad to.
pub fn widest(names: &[impl AsRef<str>]) -> usize {
    names.iter().map(|name| name.as_ref().len()).max().unwrap_or(0).min(u16::MAX.into())
}
