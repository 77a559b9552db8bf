//! Native syntax to our tree.
//!
//! `hcl::edit` parses the grammar of expressions, but changes some heredocs and numbers, refuses repeated object keys,
//! and stops at the first error. So it is given a masked outline of each expression, and all text is read back from
//! the tokens. What lines delimit (bodies, object items and templates) is split here.

mod body;
mod expression;
pub mod lexer;
mod outline;
mod template;
#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;

use lexer::{Kind, Start, Token};

use super::syntax::{Body, Expr, MAX_DEPTH, with_stack};
use crate::diagnostic::{Diagnostic, Diagnostics, Result, Source, Span};

/// A fault in some bytes of the text being parsed.
#[derive(Debug)]
pub struct SyntaxError {
    range: Range<usize>,
    summary: &'static str,
    detail: String,
}

type Parsed<T> = Result<T, SyntaxError>;

/// A range of indexes of tokens, in which every opening token is closed.
type Run = Range<usize>;

impl SyntaxError {
    fn new(range: Range<usize>, summary: &'static str, detail: impl Into<String>) -> Self {
        Self { range, summary, detail: detail.into() }
    }

    fn too_deep(range: Range<usize>) -> Self {
        let detail =
            format!("At most {MAX_DEPTH} levels of nesting or chaining are supported. Move a part to a local.");
        Self::new(range, "Nested too deeply", detail)
    }
}

/// Native syntax, and where it lies in a source.
#[derive(Clone, Copy)]
pub struct Text<'a> {
    text: &'a str,
    source: &'a Arc<Source>,
    place: Place<'a>,
}

#[derive(Clone, Copy)]
enum Place<'a> {
    Offset(usize),
    /// A JSON string with escapes, whose bytes are not those of the text.
    Within(&'a Span),
}

impl<'a> Text<'a> {
    pub fn whole(source: &'a Arc<Source>) -> Self {
        Self { text: &source.text, source, place: Place::Offset(0) }
    }

    /// `text` is what the string literal at `span` decodes to.
    pub fn in_string(text: &'a str, span: &'a Span) -> Self {
        let verbatim = span.text().strip_prefix('"').and_then(|raw| raw.strip_suffix('"')) == Some(text);
        let place = if verbatim { Place::Offset(span.range().start + 1) } else { Place::Within(span) };
        Self { text, source: &span.source, place }
    }

    pub fn body(self) -> Result<Body> {
        let parser = self.parser(Start::Code)?;
        let mut errors = Vec::new();
        let body = parser.body(0..parser.tokens.len(), self.span(0..0), &mut errors);
        errors.into_iter().map(|error| self.report(error)).collect::<Diagnostics>().or(body)
    }

    pub fn expression(self) -> Result<Expr, Diagnostic> {
        let parser = self.parser(Start::Code)?;
        parser.expression(0..parser.tokens.len()).map_err(|error| self.report(error))
    }

    pub fn template(self) -> Result<Expr, Diagnostic> {
        let parser = self.parser(Start::Template)?;
        let span = self.span(0..self.text.len());
        parser.template(0..parser.tokens.len(), template::Style::Verbatim, span).map_err(|error| self.report(error))
    }

    pub fn tokens(self, start: Start) -> Result<lexer::Tokens, Diagnostic> {
        lexer::lex(self.text, start).map_err(|error| self.report(error))
    }

    fn parser(self, start: Start) -> Result<Parser<'a>, Diagnostic> {
        Ok(Parser { input: self, tokens: self.tokens(start)?.code, depth: Cell::new(0) })
    }

    fn span(&self, range: Range<usize>) -> Span {
        match self.place {
            Place::Offset(offset) => Span::new(self.source, offset + range.start..offset + range.end),
            Place::Within(span) => span.clone(),
        }
    }

    fn report(&self, error: SyntaxError) -> Diagnostic {
        Diagnostic::error(error.summary, error.detail).at(&self.span(error.range))
    }
}

struct Parser<'a> {
    input: Text<'a>,
    tokens: Vec<Token>,
    /// How far below the root the node being built is.
    depth: Cell<usize>,
}

impl<'a> Parser<'a> {
    fn kind(&self, token: usize) -> Option<Kind> {
        self.tokens.get(token).map(|token| token.kind)
    }

    fn text(&self, token: usize) -> &'a str {
        &self.input.text[self.bytes(&(token..token + 1))]
    }

    /// For an empty run, the place where something is missing.
    fn bytes(&self, run: &Run) -> Range<usize> {
        let end = run.end.checked_sub(1).and_then(|last| self.tokens.get(last));
        let end = end.map_or(if run.end == 0 { 0 } else { self.input.text.len() }, |token| token.end);
        self.tokens.get(run.start).map_or(end, |token| token.start.min(end))..end
    }

    fn span(&self, run: &Run) -> Span {
        self.input.span(self.bytes(run))
    }

    /// The tokens of a run that no other token of it encloses.
    fn outermost(&self, run: Run) -> impl Iterator<Item = usize> {
        let after = |&token: &usize| self.tokens.get(token).map(|token| token.last + 1);
        std::iter::successors(Some(run.start), after).take_while(move |&token| token < run.end)
    }

    /// The outermost tokens but for line breaks.
    fn words(&self, run: Run) -> impl Iterator<Item = usize> {
        self.outermost(run).filter(|&token| self.kind(token) != Some(Kind::Newline))
    }

    /// What an opening token encloses.
    fn inside(&self, open: usize) -> Run {
        open + 1..self.tokens[open].last
    }

    /// The token with all that it encloses.
    fn whole(&self, token: usize) -> Run {
        token..self.tokens[token].last + 1
    }

    /// Cuts a run at each outermost token of the given kinds. Pieces may be empty.
    fn split(&self, run: Run, separators: &[Kind]) -> Vec<Run> {
        let cuts = self.outermost(run.clone()).filter(|&token| separators.contains(&self.tokens[token].kind));
        let mut start = run.start;
        cuts.chain([run.end]).map(|cut| std::mem::replace(&mut start, cut + 1)..cut).collect()
    }

    fn error(&self, token: usize, summary: &'static str, detail: impl Into<String>) -> SyntaxError {
        SyntaxError::new(self.bytes(&(token..token + 1)), summary, detail)
    }

    /// Builds a node so many levels further down the tree.
    fn deeper<T>(&self, levels: usize, token: usize, build: impl FnOnce() -> Parsed<T>) -> Parsed<T> {
        let depth = self.depth.get();
        if depth + levels > MAX_DEPTH {
            return Err(SyntaxError::too_deep(self.bytes(&(token..token + 1))));
        }
        self.depth.set(depth + levels);
        let built = with_stack(build);
        self.depth.set(depth);
        built
    }
}
