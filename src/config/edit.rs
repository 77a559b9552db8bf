//! Adds dependencies to the text of a file, in native syntax or JSON.
//!
//! Invariant: every comment stays, and so does every byte away from an edit, unless the file was in the canonical
//! layout and has to be realigned to stay so.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::native::Text;
use super::native::lexer::{Kind, Start, Token};
use super::syntax::{Expr, ExprKind};
use super::{format, json};
use crate::diagnostic::{Diagnostic, Result, Source, Span};

const DEPENDS_ON: &str = "depends_on";
const INDENT: &str = "  ";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Edit {
    /// Puts `reference` in the place of a quoted string.
    Reference { literal: Span, reference: String },
    /// Adds `entry` to the `depends_on` of the block with this header.
    DependsOn { header: Span, entry: String },
}

/// The text to put in the place of some bytes.
type Splice = (Range<usize>, String);

impl Edit {
    pub fn span(&self) -> &Span {
        match self {
            Self::Reference { literal: span, .. } | Self::DependsOn { header: span, .. } => span,
        }
    }
}

/// The text of `source` with these edits, all of which have their spans in it. An edit that is repeated is made once.
pub fn edited(source: &Arc<Source>, edits: &[&Edit]) -> Result<String> {
    let is_json = source.name.ends_with(".json");
    let mut references: BTreeMap<u32, Splice> = BTreeMap::new();
    let mut blocks: BTreeMap<u32, (&Span, Vec<&str>)> = BTreeMap::new();
    for edit in edits {
        match edit {
            Edit::Reference { literal, reference } => {
                let text = if is_json { format!("\"${{{reference}}}\"") } else { reference.clone() };
                references.entry(literal.start).or_insert((literal.range(), text));
            }
            Edit::DependsOn { header, entry } => {
                let (_, entries) = blocks.entry(header.start).or_insert((header, Vec::new()));
                if !entries.contains(&entry.as_str()) {
                    entries.push(entry);
                }
            }
        }
    }

    let mut splices: Vec<Splice> = references.into_values().collect();
    let not_found =
        |header: &Span| Diagnostic::error("Cannot edit this block", "Add the dependency by hand.").at(header);
    if is_json {
        let file = json::read(source)?;
        for (header, entries) in blocks.values() {
            let block = file.attributes.iter().find_map(|kind| property_at(&kind.value, header));
            splices.push(block.and_then(|block| add_to_json(block, entries)).ok_or_else(|| not_found(header))?);
        }
    } else {
        let file = NativeFile { text: &source.text, tokens: Text::whole(source).tokens(Start::Code)?.code };
        for (header, entries) in blocks.values() {
            splices.extend(file.add_to_block(header, entries).ok_or_else(|| not_found(header))?);
        }
    }

    splices.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut text, mut copied) = (String::new(), 0);
    for (range, replacement) in splices {
        text += &source.text[copied..range.start];
        text += &replacement;
        copied = range.end;
    }
    text += &source.text[copied..];
    if !is_json && format(source)? == source.text {
        return format(&Source::new(&source.name, text));
    }
    Ok(text)
}

struct NativeFile<'a> {
    text: &'a str,
    tokens: Vec<Token>,
}

impl NativeFile<'_> {
    fn add_to_block(&self, header: &Span, entries: &[&str]) -> Option<Vec<Splice>> {
        let open = self.tokens.partition_point(|token| token.start < header.range().end);
        let close = self.tokens.get(open).filter(|token| token.kind == Kind::OpenBrace)?.last;
        let is_depends_on = |&at: &usize| {
            self.tokens[at].kind == Kind::Name
                && self.text[self.tokens[at].range()] == *DEPENDS_ON
                && self.tokens[at + 1].kind == Kind::Assign
        };
        if let Some(name) = self.outermost(open).find(is_depends_on) {
            return (self.tokens[name + 2].kind == Kind::OpenBracket).then(|| self.add_to_list(name + 2, entries));
        }

        let (outer, eol) = (self.indent_at(header.range().start), self.line_ending(open));
        let argument = format!("{DEPENDS_ON} = [{}]", entries.join(", "));
        let first = self.outermost(open).find(|&at| self.tokens[at].kind != Kind::Newline);
        let before_close = self.tokens[close - 1];
        if before_close.kind == Kind::Newline {
            let indent = first.map_or(format!("{outer}{INDENT}"), |at| self.indent_at(self.tokens[at].start).into());
            // On its own after a blank line, it upsets no alignment.
            let follows_blank = self.text[..before_close.start].trim_end_matches([' ', '\t']).ends_with('\n');
            let gap = if first.is_none() || follows_blank { "" } else { eol };
            return Some(vec![(before_close.end..before_close.end, format!("{gap}{indent}{argument}{eol}"))]);
        }

        // A block on one line can hold only one argument, so it is opened up.
        let inside = self.tokens[open].end..self.tokens[close].start;
        let (new_line, content) = (format!("{eol}{outer}{INDENT}"), &self.text[inside.clone()]);
        let ending = format!("{new_line}{argument}{eol}{outer}");
        if content.trim().is_empty() {
            return Some(vec![(inside, ending)]);
        }
        let (start, end) = (inside.end - content.trim_start().len(), inside.start + content.trim_end().len());
        Some(vec![(inside.start..start, new_line), (end..inside.end, format!("{eol}{ending}"))])
    }

    fn add_to_list(&self, open: usize, entries: &[&str]) -> Vec<Splice> {
        let close = self.tokens[open].last;
        let last = (open..close).rev().find(|&at| self.tokens[at].kind != Kind::Newline).unwrap_or(open);
        let after_last = self.tokens[last].end..self.tokens[last].end;
        let (is_empty, has_comma) = (last == open, self.tokens[last].kind == Kind::Comma);
        let before_close = self.tokens[close - 1];
        if before_close.kind != Kind::Newline {
            let separator = match (is_empty, has_comma) {
                (true, _) => "",
                (_, true) => " ",
                _ => ", ",
            };
            return vec![(after_last, format!("{separator}{}", entries.join(", ")))];
        }

        let has_own_line = self.text[self.tokens[open].end..after_last.start].contains('\n');
        let indent = if has_own_line {
            self.indent_at(self.tokens[last].start).to_owned()
        } else {
            format!("{}{INDENT}", self.indent_at(self.tokens[open].start))
        };
        let eol = self.line_ending(open);
        let lines = entries.iter().map(|entry| format!("{indent}{entry},{eol}")).collect();
        let mut splices = vec![(before_close.end..before_close.end, lines)];
        if !is_empty && !has_comma {
            splices.push((after_last, ",".into()));
        }
        splices
    }

    /// The tokens that an opening token encloses and no other does.
    fn outermost(&self, open: usize) -> impl Iterator<Item = usize> {
        let next = |&at: &usize| Some(self.tokens.get(at)?.last + 1);
        std::iter::successors(Some(open + 1), next).take_while(move |&at| at < self.tokens[open].last)
    }

    fn indent_at(&self, offset: usize) -> &str {
        let line = &self.text[self.text[..offset].rfind('\n').map_or(0, |at| at + 1)..];
        &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
    }

    /// That of the token's line or, on a last line without one, of the file's first.
    fn line_ending(&self, token: usize) -> &str {
        let newline = self.tokens[token..].iter().chain(&self.tokens).find(|token| token.kind == Kind::Newline);
        newline.map_or("\n", |token| &self.text[token.range()])
    }
}

/// The value of the property whose name is at `key`.
fn property_at<'e>(value: &'e Expr, key: &Span) -> Option<&'e Expr> {
    let holds_key = |part: &&Expr| part.span.range().contains(&key.range().start);
    match &value.kind {
        ExprKind::Tuple(items) => property_at(items.iter().find(holds_key)?, key),
        ExprKind::Object(items) => match items.iter().find(|(name, _)| name.span.start == key.start) {
            Some((_, value)) => Some(value),
            None => property_at(items.iter().map(|(_, value)| value).find(holds_key)?, key),
        },
        _ => None,
    }
}

fn add_to_json(block: &Expr, entries: &[&str]) -> Option<Splice> {
    let properties = match &block.kind {
        ExprKind::Object(properties) => properties,
        ExprKind::Tuple(bodies) => return add_to_json(bodies.first()?, entries),
        _ => return None,
    };
    let quoted: Vec<String> = entries.iter().map(|entry| serde_json::Value::from(*entry).to_string()).collect();
    let Some((_, list)) = properties.iter().find(|(name, _)| name.as_text().is_some_and(|it| &**it == DEPENDS_ON))
    else {
        let last = properties.last().map(|(name, value)| name.span.range().start..value.span.range().end);
        return Some(append_json(&block.span, last, &[format!("\"{DEPENDS_ON}\": [{}]", quoted.join(", "))]));
    };
    let ExprKind::Tuple(items) = &list.kind else { return None };
    Some(append_json(&list.span, items.last().map(|item| item.span.range()), &quoted))
}

/// Adds to an object or an array, with a line for each addition if its `last` item has one.
fn append_json(container: &Span, last: Option<Range<usize>>, additions: &[String]) -> Splice {
    let Some(last) = last else {
        let inside = container.range().start + 1;
        return (inside..inside, additions.join(", "));
    };
    let before = &container.source.text[..last.start];
    let space = &before[before.trim_end().len()..];
    let space = if space.contains('\n') { space } else { " " };
    (last.end..last.end, additions.iter().map(|addition| format!(",{space}{addition}")).collect())
}
