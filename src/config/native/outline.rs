//! Masks an expression for `hcl::edit`.
//!
//! Invariant: piece `i` fills bytes `i * WIDTH` onwards of the masked text, so any span maps back to tokens. Every
//! operand is masked as `x`, and so is any part that would take the outline past the parser's fixed depth limits.

use hcl::edit::expr::Expression;

use super::lexer::Kind;
use super::{Parsed, Parser, Run, SyntaxError};

/// Room for the longest mask, `for`, and a space.
const WIDTH: usize = 4;
/// Brackets and conditionals in one outline. `hcl::edit` allows 64 levels, and counts unary operators too.
const MAX_LEVELS: usize = 16;
/// Binary operators in one outline. `hcl::edit` allows 128 in a chain.
pub const MAX_OPERATORS: usize = 100;

/// The masks that can end an operand.
const OPERAND_ENDS: [char; 4] = ['x', ')', ']', '}'];

pub struct Outline {
    /// The tokens behind each mask.
    pub pieces: Vec<Run>,
    masked: String,
}

impl Outline {
    /// The indexes of the pieces that a node of the parsed outline covers.
    pub fn locate(node: &impl hcl::edit::Span) -> Run {
        let span = node.span().expect("the parser gives every node a span");
        span.start / WIDTH..span.end.div_ceil(WIDTH)
    }

    pub fn tokens(&self, pieces: &Run) -> Run {
        self.pieces[pieces.start].start..self.pieces[pieces.end - 1].end
    }

    fn push(&mut self, mask: &str, tokens: Run) {
        self.masked.push_str(mask);
        self.masked.extend(std::iter::repeat_n(' ', WIDTH - mask.len()));
        self.pieces.push(tokens);
    }
}

impl Parser<'_> {
    /// With `shallow`, every part between brackets or in a conditional is masked whole.
    pub(super) fn outline(&self, run: Run, shallow: bool) -> Outline {
        let mut outline = Outline { pieces: Vec::new(), masked: String::new() };
        // For each open bracket, the level to go back to.
        let mut levels = Vec::new();
        let (mut level, mut at) = (0, run.start);
        let mut starts_part = shallow && self.outermost(run.clone()).any(|at| self.kind(at) == Some(Kind::Question));
        while at < run.end {
            let kind = self.tokens[at].kind;
            if kind == Kind::Newline {
                at += 1;
                continue;
            }
            let end = if starts_part && (shallow || level >= MAX_LEVELS) { self.part_end(at, &run) } else { at };
            let (mask, tokens) = match kind {
                _ if end > at + 1 => ("x", at..end),
                Kind::OpenQuote | Kind::OpenHeredoc => ("x", self.whole(at)),
                Kind::OpenBrace if !self.opens_for(at) => ("x", self.whole(at)),
                Kind::Name if matches!(self.text(at), "for" | "in" | "if") => (self.text(at), at..at + 1),
                Kind::Name | Kind::Number => ("x", at..at + 1),
                _ => (self.text(at), at..at + 1),
            };
            match mask {
                "(" | "[" | "{" => {
                    levels.push(level);
                    level += 1;
                }
                ")" | "]" | "}" => level = levels.pop().unwrap_or(0),
                "," => level = levels.last().map_or(0, |outer| outer + 1),
                "?" => level += 1,
                _ => {}
            }
            starts_part = matches!(mask, "(" | "[" | "," | "?" | ":" | "=>");
            at = tokens.end;
            outline.push(mask, tokens);
        }
        outline
    }

    pub(super) fn opens_for(&self, open: usize) -> bool {
        self.words(self.inside(open)).next().is_some_and(|first| self.text(first) == "for")
    }

    /// Where the whole expression that starts at a token ends, or that token if none starts there.
    /// For the first token of the run it is the condition that ends.
    fn part_end(&self, start: usize, run: &Run) -> usize {
        let mut words = self.words(start..run.end);
        let opening = (words.next().map(|at| self.text(at)), words.next().map(|at| self.text(at)));
        if matches!(opening, (Some("for" | "*"), _) | (_, Some("in"))) {
            return start;
        }
        let (mut questions, mut previous) = (0_usize, None);
        let ends_part = |&at: &usize| {
            let kind = self.tokens[at].kind;
            let follows_operand = previous.replace(kind).is_some_and(ends_operand);
            match kind {
                Kind::Question if start == run.start => return true,
                Kind::Question => questions += 1,
                Kind::Colon if questions > 0 => questions -= 1,
                Kind::Colon | Kind::Comma | Kind::Ellipsis | Kind::Arrow => return true,
                Kind::CloseParen | Kind::CloseBracket | Kind::CloseBrace => return true,
                Kind::Name => return follows_operand,
                _ => {}
            }
            false
        };
        self.words(start..run.end).find(ends_part).unwrap_or(run.end)
    }

    pub(super) fn parse_outline(&self, outline: &Outline) -> Parsed<Expression> {
        // The parser takes `[,]` for an empty tuple.
        if let Some(offset) = outline.masked.find("[   ,") {
            return Err(self.unexpected(outline, offset / WIDTH + 1));
        }
        hcl::edit::parser::parse_expr(outline.masked.trim_end()).map_err(|error| {
            let piece = error.location().offset().div_ceil(WIDTH);
            match outline.pieces.get(piece) {
                Some(tokens) if error.message().contains("at most") => self.error(
                    tokens.start,
                    "Expression too complex",
                    "Too many operators are chained here. Add parentheses, or move a part to a local.",
                ),
                _ => self.unexpected(outline, piece),
            }
        })
    }

    /// Says in plain words why the parser stopped at a piece.
    fn unexpected(&self, outline: &Outline, piece: usize) -> SyntaxError {
        let token = |piece: usize| outline.pieces.get(piece).map(|tokens| tokens.start);
        let previous = piece.checked_sub(1).and_then(token);
        let ends_in_operator =
            piece + 1 == outline.pieces.len() && !outline.masked[piece * WIDTH..].starts_with(OPERAND_ENDS);
        let Some(at) = token(piece).filter(|_| !ends_in_operator) else {
            let detail = "More must follow. To go on in the next line, put the whole expression in parentheses.";
            return self.error(token(outline.pieces.len() - 1).unwrap_or(0), "Incomplete expression", detail);
        };
        let found = self.text(at).trim_end();
        let after_operand = piece > 0 && outline.masked[(piece - 1) * WIDTH..].starts_with(OPERAND_ENDS);
        let enclosing = (0..piece).rev().filter_map(token).find(|&open| self.tokens[open].last >= at);
        let detail = match self.tokens[at].kind {
            _ if enclosing.is_some_and(|open| self.opens_for(open)) => format!(
                "{found} does not fit here. Write [for V in LIST : VALUE] or {{for K, V in MAP : KEY => VALUE}}, \
                 with an optional `if CONDITION` at the end."
            ),
            Kind::Assign => "To compare, use ==. To set another argument, start a new line.".to_owned(),
            Kind::Name | Kind::Number | Kind::OpenQuote | Kind::OpenHeredoc | Kind::OpenBrace if after_operand => {
                "A comma, an operator or a line break is missing before this.".to_owned()
            }
            _ if previous.is_some_and(|dot| self.kind(dot) == Some(Kind::Dot)) => "A name must follow the dot.".into(),
            _ if after_operand => format!("{found} does not fit here."),
            _ => format!("A value is missing before this {found}."),
        };
        self.error(at, "Invalid expression", detail)
    }
}

/// Whether an outermost token, with all that it encloses, ends an operand.
pub fn ends_operand(kind: Kind) -> bool {
    use Kind::*;
    matches!(kind, Name | Number | OpenQuote | OpenHeredoc | OpenBrace | OpenBracket | OpenParen)
}
