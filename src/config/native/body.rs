//! Splits a body into its arguments and blocks. A bad one does not hide the errors of the next.

use std::collections::HashMap;
use std::sync::Arc;

use super::lexer::Kind;
use super::{Parsed, Parser, Run, SyntaxError};
use crate::Str;
use crate::config::syntax::{Attribute, Block, Body};
use crate::diagnostic::Span;

/// A file with more syntax errors than this is not in our language, and more of them would help nobody.
const MAX_ERRORS: usize = 50;

impl Parser<'_> {
    pub(super) fn body(&self, run: Run, span: Span, errors: &mut Vec<SyntaxError>) -> Body {
        let mut body = Body::empty(span);
        let mut seen = HashMap::new();
        let mut follows_error = false;
        for line in self.split(run, &[Kind::Newline]).into_iter().filter(|line| !line.is_empty()) {
            let first = line.start;
            let outcome = match (self.kind(first), self.kind(first + 1)) {
                _ if errors.len() >= MAX_ERRORS => break,
                (Some(Kind::Name), Some(Kind::Assign)) => match seen.insert(self.text(first), first) {
                    None => self.attribute(line).map(|attribute| body.attributes.push(attribute)),
                    Some(earlier) => Err(self.repeated(first, earlier)),
                },
                // Most likely the rest of the broken line.
                _ if follows_error && self.block_opening(&line).is_none() => continue,
                (Some(Kind::Name), _) => self.block(line, errors).map(|block| body.blocks.push(block)),
                _ => Err(self.bad_line_start(first)),
            };
            follows_error = outcome.is_err();
            errors.extend(outcome.err());
        }
        body
    }

    fn attribute(&self, line: Run) -> Parsed<Attribute> {
        let name = line.start;
        let value = name + 2..line.end;
        if let Some(comma) = self.outermost(value.clone()).find(|&token| self.kind(token) == Some(Kind::Comma)) {
            return Err(self.error(comma, "Unexpected comma", "Put each argument on its own line, without commas."));
        }
        Ok(Attribute {
            name: self.text(name).into(),
            name_span: self.span(&(name..name + 1)),
            value: Arc::new(self.expression(value)?),
            from_json: false,
        })
    }

    /// The brace after the type and labels of a block.
    fn block_opening(&self, line: &Run) -> Option<usize> {
        let is_label = |token: &usize| matches!(self.kind(*token), Some(Kind::Name | Kind::OpenQuote));
        let open = self.outermost(line.clone()).find(|token| !is_label(token))?;
        (open > line.start && self.kind(open) == Some(Kind::OpenBrace)).then_some(open)
    }

    fn block(&self, line: Run, errors: &mut Vec<SyntaxError>) -> Parsed<Block> {
        let kind = self.text(line.start);
        let Some(open) = self.block_opening(&line) else {
            let detail = format!(
                "To set an argument, write {kind} = VALUE. To start a block, put its {{ on this line, after any labels."
            );
            return Err(SyntaxError::new(self.bytes(&line), "Argument or block expected", detail));
        };
        let (inside, after) = (self.inside(open), self.whole(open).end);
        if after < line.end {
            return Err(self.error(after, "Missing line break", "Nothing may follow the } of a block on its line."));
        }
        self.check_block_layout(&inside)?;
        let labels = self.outermost(line.start + 1..open).map(|token| self.label(token)).collect::<Parsed<_>>()?;
        let body = self.deeper(1, open, || Ok(self.body(inside, self.span(&(line.start..open)), errors)))?;
        Ok(Block { kind: kind.into(), labels, body })
    }

    fn check_block_layout(&self, inside: &Run) -> Parsed<()> {
        let is_break = |token: usize| self.kind(token) == Some(Kind::Newline);
        if inside.is_empty() || (is_break(inside.start) && is_break(inside.end - 1)) {
            return Ok(());
        }
        if is_break(inside.start) {
            return Err(self.error(inside.end, "Missing line break", "Put the } of this block on a line of its own."));
        }
        if self.kind(inside.start + 1) == Some(Kind::Assign) && !self.outermost(inside.clone()).any(is_break) {
            return Ok(());
        }
        let detail = "A block on one line holds one argument and then its }. For more, start a new line after the {.";
        Err(self.error(inside.start, "Invalid single-line block", detail))
    }

    fn label(&self, token: usize) -> Parsed<Str> {
        if self.kind(token) == Some(Kind::Name) {
            return Ok(self.text(token).into());
        }
        match self.inside(token) {
            inside if inside.is_empty() => Ok("".into()),
            inside if inside.len() == 1 => Ok(self.unescape(inside.start)?.into()),
            _ => Err(self.error(token, "Invalid block label", "A label is plain text, without ${ } or %{ }.")),
        }
    }

    fn repeated(&self, name: usize, earlier: usize) -> SyntaxError {
        let detail = format!("{:?} is already set at {}.", self.text(name), self.span(&(earlier..earlier + 1)));
        self.error(name, "Repeated argument", detail)
    }

    fn bad_line_start(&self, token: usize) -> SyntaxError {
        let detail = match self.kind(token) {
            Some(Kind::OpenQuote) => "The name of an argument or block is written without quotes.",
            Some(Kind::OpenBrace) => {
                "A { belongs on the line that names its block. JSON files need a name ending in .json."
            }
            Some(Kind::Question | Kind::Colon | Kind::Dot | Kind::Operator(_)) => {
                "To continue an expression from the line above, put all of it in parentheses."
            }
            _ => "A line starts with the name of an argument or block, and a name starts with a letter or underscore.",
        };
        self.error(token, "Argument or block expected", detail)
    }
}
