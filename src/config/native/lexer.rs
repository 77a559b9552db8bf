//! Cuts native syntax into tokens, and pairs each opening token with the one that closes it.
//!
//! Invariant: the tokens that it gives are balanced, and nest no deeper than [`MAX_DEPTH`].

use std::ops::Range;

use super::SyntaxError;
use crate::config::syntax::{MAX_DEPTH, Operator};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Name,
    Number,
    Newline,
    Comment,
    OpenBrace,
    CloseBrace,
    OpenBracket,
    CloseBracket,
    OpenParen,
    CloseParen,
    OpenQuote,
    CloseQuote,
    /// `<<END` and the line ending after it.
    OpenHeredoc,
    /// The closing line without its ending.
    CloseHeredoc,
    /// Literal text of a template, up to the end of a line at most.
    Text,
    OpenInterpolation,
    OpenDirective,
    CloseSequence,
    Comma,
    Dot,
    Ellipsis,
    Colon,
    DoubleColon,
    Question,
    Assign,
    Arrow,
    Bang,
    Operator(Operator),
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: Kind,
    pub start: usize,
    pub end: usize,
    /// The index of the token that closes this one, or else its own.
    pub last: usize,
}

impl Token {
    pub fn range(&self) -> Range<usize> {
        self.start..self.end
    }
}

/// Longer spellings come before their prefixes.
const PUNCTUATION: [(&str, Kind); 22] = [
    (".", Kind::Dot),
    (",", Kind::Comma),
    ("==", Kind::Operator(Operator::Equal)),
    ("=>", Kind::Arrow),
    ("=", Kind::Assign),
    ("::", Kind::DoubleColon),
    (":", Kind::Colon),
    ("?", Kind::Question),
    ("!=", Kind::Operator(Operator::NotEqual)),
    ("!", Kind::Bang),
    ("<=", Kind::Operator(Operator::LessOrEqual)),
    ("<", Kind::Operator(Operator::Less)),
    (">=", Kind::Operator(Operator::GreaterOrEqual)),
    (">", Kind::Operator(Operator::Greater)),
    ("&&", Kind::Operator(Operator::And)),
    ("||", Kind::Operator(Operator::Or)),
    ("+", Kind::Operator(Operator::Add)),
    ("-", Kind::Operator(Operator::Subtract)),
    ("*", Kind::Operator(Operator::Multiply)),
    ("/", Kind::Operator(Operator::Divide)),
    ("%", Kind::Operator(Operator::Modulo)),
    ("\r\n", Kind::Newline),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    Code,
    Template,
}

pub struct Tokens {
    pub code: Vec<Token>,
    /// A line comment ends before its line ending.
    pub comments: Vec<Token>,
}

struct Lexer<'a> {
    text: &'a str,
    at: usize,
    tokens: Tokens,
    /// The tokens not yet closed, innermost last.
    open: Vec<usize>,
}

type Lexed = Result<(), SyntaxError>;

pub fn lex(text: &str, start: Start) -> Result<Tokens, SyntaxError> {
    let at = text.len() - text.strip_prefix('\u{feff}').unwrap_or(text).len();
    let mut lexer = Lexer { text, at, tokens: Tokens { code: Vec::new(), comments: Vec::new() }, open: Vec::new() };
    while lexer.at < text.len() {
        match lexer.innermost() {
            Some(quote) if quote.kind == Kind::OpenQuote => lexer.quoted(quote)?,
            Some(heredoc) if heredoc.kind == Kind::OpenHeredoc => lexer.heredoc(heredoc)?,
            None if start == Start::Template => lexer.template_line()?,
            _ => lexer.code()?,
        }
    }
    match lexer.innermost() {
        Some(open) => Err(lexer.unclosed(open)),
        None => Ok(lexer.tokens),
    }
}

/// The length of the name that `text` starts with, which may be zero.
pub fn name_length(text: &str) -> usize {
    let fits = |first: bool, c: char| match c {
        'a'..='z' | 'A'..='Z' | '_' => true,
        '0'..='9' | '-' => !first,
        _ => !c.is_ascii() && hcl::edit::Ident::try_new(if first { c.to_string() } else { format!("_{c}") }).is_ok(),
    };
    text.char_indices().find(|&(at, c)| !fits(at == 0, c)).map_or(text.len(), |(at, _)| at)
}

/// Takes in any dots between digits, so that `1.2.3` is one bad number and `1.e3` a good one.
fn number_length(text: &str) -> usize {
    let (mut rest, mut length) = (text.as_bytes(), 0);
    loop {
        rest = match rest {
            [b'.', rest @ ..] => rest,
            [b'0'..=b'9', rest @ ..]
            | [b'e' | b'E', b'0'..=b'9', rest @ ..]
            | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', rest @ ..] => {
                length = text.len() - rest.len();
                rest
            }
            _ => return length,
        };
    }
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn innermost(&self) -> Option<Token> {
        self.open.last().map(|&index| self.tokens.code[index])
    }

    fn push(&mut self, kind: Kind, length: usize) {
        let token = Token { kind, start: self.at, end: self.at + length, last: self.tokens.code.len() };
        self.at = token.end;
        if kind == Kind::Comment { self.tokens.comments.push(token) } else { self.tokens.code.push(token) }
    }

    fn error(&self, length: usize, summary: &'static str, detail: impl Into<String>) -> SyntaxError {
        SyntaxError::new(self.at..self.at + length, summary, detail)
    }

    fn begin(&mut self, kind: Kind, length: usize) -> Lexed {
        if self.open.len() >= MAX_DEPTH {
            return Err(SyntaxError::too_deep(self.at..self.at + length));
        }
        self.open.push(self.tokens.code.len());
        self.push(kind, length);
        Ok(())
    }

    fn end(&mut self, kind: Kind, length: usize) {
        if let Some(open) = self.open.pop() {
            self.tokens.code[open].last = self.tokens.code.len();
        }
        self.push(kind, length);
    }

    fn code(&mut self) -> Lexed {
        let rest = self.rest();
        let Some(first) = rest.chars().next() else { return Ok(()) };
        match first {
            ' ' | '\t' => self.at += rest.bytes().take_while(|byte| matches!(byte, b' ' | b'\t')).count(),
            '\n' => self.push(Kind::Newline, 1),
            '{' => self.begin(Kind::OpenBrace, 1)?,
            '[' => self.begin(Kind::OpenBracket, 1)?,
            '(' => self.begin(Kind::OpenParen, 1)?,
            '"' => self.begin(Kind::OpenQuote, 1)?,
            '}' | ']' | ')' => self.closing(&rest[..1])?,
            '~' if rest.starts_with("~}") => self.closing("~}")?,
            '0'..='9' => self.push(Kind::Number, number_length(rest)),
            '.' if rest.starts_with("...") => self.push(Kind::Ellipsis, 3),
            '<' if rest.starts_with("<<") => self.begin_heredoc()?,
            '#' | '/' if first == '#' || rest.starts_with("//") => {
                // A carriage return alone ends the comment and is refused, or it would hide all that looks like later lines.
                let line = rest.lines().next().unwrap_or(rest);
                self.push(Kind::Comment, line.trim_end().find('\r').unwrap_or(line.len()));
            }
            '/' if rest.starts_with("/*") => match rest[2..].find("*/") {
                Some(inner) => self.push(Kind::Comment, inner + 4),
                None => return Err(self.error(2, "Unclosed comment", "No */ ends this comment.")),
            },
            _ => match name_length(rest) {
                0 => match PUNCTUATION.iter().find(|(spelling, _)| rest.starts_with(spelling)) {
                    Some(&(spelling, kind)) => self.push(kind, spelling.len()),
                    None => return Err(self.error(first.len_utf8(), "Invalid character", explain_stray(first))),
                },
                length => self.push(Kind::Name, length),
            },
        }
        Ok(())
    }

    fn closing(&mut self, spelling: &str) -> Lexed {
        let Some(open) = self.innermost() else {
            let detail = format!("This {spelling} has nothing to close. Remove it, or add what it should match.");
            return Err(self.error(spelling.len(), "Unmatched closing bracket", detail));
        };
        let kind = match (open.kind, spelling) {
            (Kind::OpenBrace, "}") => Kind::CloseBrace,
            (Kind::OpenBracket, "]") => Kind::CloseBracket,
            (Kind::OpenParen, ")") => Kind::CloseParen,
            (Kind::OpenInterpolation | Kind::OpenDirective, "}" | "~}") => Kind::CloseSequence,
            _ => {
                let mut error = self.unclosed(open);
                let line = self.text[..self.at].matches('\n').count() + 1;
                error.detail.push_str(&format!(" The {spelling} on line {line} does not match it."));
                return Err(error);
            }
        };
        self.end(kind, spelling.len());
        Ok(())
    }

    fn begin_heredoc(&mut self) -> Lexed {
        let rest = self.rest();
        let marker = rest.strip_prefix("<<-").unwrap_or(&rest[2..]);
        let (name, after) = marker.split_at(name_length(marker));
        match after.strip_prefix('\n').or_else(|| after.strip_prefix("\r\n")) {
            Some(body) if !name.is_empty() => self.begin(Kind::OpenHeredoc, rest.len() - body.len()),
            _ => Err(self.error(
                rest.len() - after.len(),
                "Invalid heredoc",
                "A heredoc starts with <<NAME or <<-NAME, without quotes. Nothing may follow on that line, not even a space.",
            )),
        }
    }

    fn heredoc_marker(&self, open: Token) -> &'a str {
        self.text[open.range()].trim_start_matches(['<', '-']).trim_end()
    }

    fn heredoc(&mut self, open: Token) -> Lexed {
        if self.text[..self.at].ends_with('\n') {
            let line = self.rest().lines().next().unwrap_or_default();
            if line.trim() == self.heredoc_marker(open) {
                self.end(Kind::CloseHeredoc, line.len());
                return Ok(());
            }
        }
        self.template_line()
    }

    fn template_line(&mut self) -> Lexed {
        self.literal(false);
        self.sequence()
    }

    fn quoted(&mut self, open: Token) -> Lexed {
        self.literal(true);
        match self.rest().bytes().next() {
            Some(b'"') => {
                self.end(Kind::CloseQuote, 1);
                Ok(())
            }
            Some(b'$' | b'%') => self.sequence(),
            _ => Err(self.unclosed(open)),
        }
    }

    /// Takes text up to the next sequence, closing quote or end of a line.
    fn literal(&mut self, quoted: bool) {
        let all = self.rest().as_bytes();
        let mut rest = all;
        loop {
            rest = match rest {
                [b'$', b'$', b'{', rest @ ..] | [b'%', b'%', b'{', rest @ ..] => rest,
                [] | [b'$' | b'%', b'{', ..] => break,
                [b'\\', b'\\' | b'"', rest @ ..] if quoted => rest,
                [b'"' | b'\r' | b'\n', ..] if quoted => break,
                [b'\n', after @ ..] => {
                    rest = after;
                    break;
                }
                [_, rest @ ..] => rest,
            };
        }
        if rest.len() < all.len() {
            self.push(Kind::Text, all.len() - rest.len());
        }
    }

    /// Opens an interpolation or a directive, if one starts here.
    fn sequence(&mut self) -> Lexed {
        let (kind, after) = match self.rest().as_bytes() {
            [b'$', b'{', after @ ..] => (Kind::OpenInterpolation, after),
            [b'%', b'{', after @ ..] => (Kind::OpenDirective, after),
            _ => return Ok(()),
        };
        self.begin(kind, 2 + usize::from(after.starts_with(b"~")))
    }

    fn unclosed(&self, open: Token) -> SyntaxError {
        let mut enclosing = self.open.iter().rev().skip(1).map(|&index| self.tokens.code[index]);
        let (summary, detail) = match open.kind {
            // In "${a" the second quote opens a string, but the brace is what is missing.
            Kind::OpenQuote if enclosing.next().is_some_and(|outer| outer.kind == Kind::OpenInterpolation) => (
                "Unclosed string",
                "This quote starts a string inside ${ }, and nothing ends it. Is the } before it missing?".into(),
            ),
            Kind::OpenQuote => (
                "Unclosed string",
                "This string has no closing quote on its line. For text of several lines, use \\n or a heredoc.".into(),
            ),
            Kind::OpenHeredoc => (
                "Unclosed heredoc",
                format!("No line that holds only {} ends this heredoc.", self.heredoc_marker(open)),
            ),
            Kind::OpenBracket => ("Unclosed bracket", "No ] closes this [.".into()),
            Kind::OpenParen => ("Unclosed parenthesis", "No ) closes this (.".into()),
            Kind::OpenBrace => ("Unclosed brace", "No } closes this {, or one inside it.".into()),
            _ => ("Unclosed template sequence", "No } closes this. For the literal text, write $${ or %%{.".into()),
        };
        SyntaxError::new(open.range(), summary, detail)
    }
}

pub fn explain_stray(character: char) -> String {
    match character {
        '\'' | '`' => format!("Strings are written in double quotes (\"), not in {character}."),
        '“' | '”' | '„' | '‘' | '’' => {
            format!("{character} is a curly quote, as word processors type them. Use a straight double quote (\").")
        }
        ';' => "Semicolons are not used. Put each argument on its own line, and commas between items.".into(),
        '&' | '|' => format!("There is no {character} operator. Did you mean {character}{character}?"),
        '$' => "${ } belongs inside a quoted string. Elsewhere, write the expression by itself.".into(),
        '\r' => "This line ends with a carriage return alone. Save the file with LF or CRLF line endings.".into(),
        '\0' => "There is a zero byte here, as in files saved as UTF-16. Save the file as UTF-8.".into(),
        '\u{feff}' => "A byte order mark may only start a file. Remove this one.".into(),
        _ if character.is_whitespace() => {
            format!("U+{:04X} looks like a space but is not one. Use a plain space.", u32::from(character))
        }
        _ => format!("{character:?} (U+{:04X}) has no meaning outside a string or comment.", u32::from(character)),
    }
}
