//! Replaces the spellings of Terraform 0.11: `"${x}"` for `x`, bare block labels, and bare or quoted type names.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use super::Piece;
use crate::config::native::lexer::{Kind, Token, Tokens};
use crate::config::syntax::{Block, Body, Expr, ExprKind, with_stack};
use crate::diagnostic::Span;

struct Edits<'a> {
    text: &'a str,
    tokens: &'a Tokens,
    /// What to write for a token, by its offset. `None` drops it.
    replacements: HashMap<usize, Option<(Kind, String)>>,
}

/// The tokens and comments of the file, in order and modernised.
pub fn pieces<'a>(text: &'a str, tokens: &Tokens, body: &Body) -> Vec<Piece<'a>> {
    let mut edits = Edits { text, tokens, replacements: HashMap::new() };
    edits.body(body, false, true);
    let mut all: Vec<_> = tokens.code.iter().chain(&tokens.comments).collect();
    all.sort_by_key(|token| token.start);
    let piece = |token: &Token| {
        let (kind, text) = match edits.replacements.remove(&token.start) {
            Some(replacement) => replacement.map(|(kind, text)| (kind, Cow::Owned(text)))?,
            None => (token.kind, Cow::Borrowed(&text[token.range()])),
        };
        Some(Piece { kind, text, spaces_before: 0 })
    };
    all.into_iter().filter_map(piece).collect()
}

/// The indexes of the tokens that start within a range of bytes.
fn within(tokens: &[Token], bytes: Range<usize>) -> Range<usize> {
    let first_from = |offset| tokens.partition_point(|token| token.start < offset);
    first_from(bytes.start)..first_from(bytes.end)
}

impl<'a> Edits<'a> {
    fn code(&self, span: &Span) -> &'a [Token] {
        &self.tokens.code[within(&self.tokens.code, span.range())]
    }

    fn replace(&mut self, token: &Token, kind: Kind, text: impl Into<String>) {
        self.replacements.insert(token.start, Some((kind, text.into())));
    }

    fn remove(&mut self, tokens: &[Token]) {
        self.replacements.extend(tokens.iter().map(|token| (token.start, None)));
    }

    fn body(&mut self, body: &Body, is_variable: bool, is_file: bool) {
        for attribute in &body.attributes {
            if is_variable && &*attribute.name == "type" {
                self.type_name(&attribute.value.span);
            } else {
                self.unwrap(&attribute.value);
            }
        }
        for Block { kind, body, .. } in &body.blocks {
            for label in self.code(&body.span).iter().skip(1).filter(|token| token.kind == Kind::Name) {
                self.replace(label, Kind::Name, format!("\"{}\"", &self.text[label.range()]));
            }
            with_stack(|| self.body(body, is_file && &**kind == "variable", false));
        }
    }

    fn type_name(&mut self, span: &Span) {
        let modern = match span.text() {
            "list" | "map" | "set" => format!("{}(any)", span.text()),
            "\"list\"" | "\"map\"" => format!("{}(string)", span.text().trim_matches('"')),
            "\"string\"" => "string".into(),
            _ => return,
        };
        let tokens = self.code(span);
        self.remove(tokens);
        self.replace(&tokens[0], Kind::Name, modern);
    }

    /// Takes an argument out of its `"${ }"`, and puts it in parentheses if it has several lines.
    fn unwrap(&mut self, value: &Expr) {
        let (ExprKind::Wrapped(inner), [quote @ Token { kind: Kind::OpenQuote, .. }, .., end_quote]) =
            (&value.kind, self.code(&value.span))
        else {
            return;
        };
        let (outer, kept) = (value.span.range(), self.code(&inner.span));
        let margins = [outer.start..inner.span.range().start, inner.span.range().end..outer.end];
        let mut comments =
            margins.iter().flat_map(|margin| &self.tokens.comments[within(&self.tokens.comments, margin.clone())]);
        // A line comment or a heredoc needs the line break after it, which would then end the argument.
        let is_line_comment = |comment: &Token| !self.text[comment.range()].starts_with("/*");
        if comments.any(is_line_comment) || kept.iter().any(|token| token.kind == Kind::OpenHeredoc) {
            return;
        }
        for margin in margins {
            self.remove(&self.tokens.code[within(&self.tokens.code, margin)]);
        }
        let has_parentheses = matches!(inner.kind, ExprKind::Wrapped(_)) && inner.span.text().starts_with('(');
        if !has_parentheses && kept.iter().any(|token| token.kind == Kind::Newline) {
            self.replace(quote, Kind::OpenParen, "(");
            self.replace(end_quote, Kind::CloseParen, ")");
        }
    }
}
