//! Builds templates from their tokens: escapes, strip markers, heredoc indents and directives.
//!
//! Invariant: the text comes out byte for byte as in OpenTofu, since one changed space is a false diff. So a strip
//! marker reaches only to the end of the neighbouring line, and indents are measured after stripping.

use unicode_segmentation::UnicodeSegmentation;

use super::lexer::Kind;
use super::{Parsed, Parser, Run};
use crate::address::escaped_character;
use crate::config::syntax::{Expr, ExprKind, TemplatePart};
use crate::diagnostic::{Span, did_you_mean};
use crate::value::Value;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// With backslash escapes.
    Quoted,
    Verbatim,
    /// `<<-`, which removes the indent that all lines share.
    Indented,
}

enum Segment {
    Text(String),
    /// The token that opens an interpolation or a directive.
    Sequence(usize),
}

type Segments = std::vec::IntoIter<Segment>;

impl Parser<'_> {
    pub(super) fn template(&self, run: Run, style: Style, span: Span) -> Parsed<Expr> {
        let mut segments = self.segments(run, style)?;
        if style == Style::Indented {
            remove_indent(&mut segments);
        }
        let is_alone = segments.len() == 1;
        let (mut parts, closer) = self.parts(&mut segments.into_iter())?;
        if let Some(keyword) = closer {
            return Err(self.error(keyword, "Unexpected directive", "No directive that this could end is open."));
        }
        let kind = match (parts.pop(), parts.is_empty()) {
            (None, _) => ExprKind::Literal(Value::string("")),
            (Some(TemplatePart::Text(text)), true) => ExprKind::Literal(Value::string(text)),
            (Some(TemplatePart::Interpolation(inner)), true) if is_alone => ExprKind::Wrapped(Box::new(inner)),
            (Some(last), _) => {
                parts.push(last);
                ExprKind::Template(parts)
            }
        };
        Ok(Expr { kind, span })
    }

    fn segments(&self, run: Run, style: Style) -> Parsed<Vec<Segment>> {
        let mut segments = Vec::new();
        let mut strip_next = false;
        for token in self.outermost(run) {
            if self.kind(token) == Some(Kind::Text) {
                let mut text = match style {
                    Style::Quoted => self.unescape(token)?,
                    _ => unescape_sequences(self.text(token)),
                };
                if std::mem::take(&mut strip_next) {
                    text = text.trim_start().to_owned();
                }
                segments.push(Segment::Text(text));
            } else {
                if let (true, Some(Segment::Text(text))) = (self.text(token).ends_with('~'), segments.last_mut()) {
                    strip_end(text, style);
                }
                strip_next = self.text(self.inside(token).end).starts_with('~');
                segments.push(Segment::Sequence(token));
            }
        }
        Ok(segments)
    }

    /// Reads up to the end, or up to an `else`, `endif` or `endfor`, whose keyword it gives too.
    fn parts(&self, segments: &mut Segments) -> Parsed<(Vec<TemplatePart>, Option<usize>)> {
        let (mut parts, mut text, mut closer) = (Vec::new(), String::new(), None);
        let finish_text =
            |text: &mut String| (!text.is_empty()).then(|| TemplatePart::Text(std::mem::take(text).into()));
        while let Some(segment) = segments.next() {
            let open = match segment {
                Segment::Text(more) => {
                    text.push_str(&more);
                    continue;
                }
                Segment::Sequence(open) => open,
            };
            parts.extend(finish_text(&mut text));
            let inside = self.inside(open);
            if self.kind(open) == Some(Kind::OpenInterpolation) {
                parts.push(TemplatePart::Interpolation(self.expression(inside)?));
                continue;
            }
            let keyword = self.words(inside.clone()).next().unwrap_or(open);
            let rest = keyword + 1..inside.end;
            match self.text(keyword) {
                "if" => parts.push(self.deeper(1, open, || self.if_directive(rest, segments))?),
                "for" => parts.push(self.deeper(1, open, || self.for_directive(rest, segments))?),
                "else" | "endif" | "endfor" => {
                    if let Some(extra) = self.words(rest).next() {
                        return Err(self.error(extra, "Invalid directive", "The keyword must stand alone in %{ }."));
                    }
                    closer = Some(keyword);
                    break;
                }
                other => {
                    let hint = did_you_mean(other, ["if", "else", "endif", "for", "endfor"]);
                    let detail = format!("%{{ starts an if or for directive. For the literal text, write %%{{.{hint}");
                    return Err(self.error(keyword, "Invalid directive", detail));
                }
            }
        }
        parts.extend(finish_text(&mut text));
        Ok((parts, closer))
    }

    fn if_directive(&self, header: Run, segments: &mut Segments) -> Parsed<TemplatePart> {
        let keyword = header.start - 1;
        let condition = self.expression(header)?;
        let (then, mut closer) = self.parts(segments)?;
        let mut otherwise = Vec::new();
        if closer.is_some_and(|closer| self.text(closer) == "else") {
            (otherwise, closer) = self.parts(segments)?;
        }
        self.expect_closer(keyword, closer, "endif")?;
        Ok(TemplatePart::If { condition, then, otherwise })
    }

    fn for_directive(&self, header: Run, segments: &mut Segments) -> Parsed<TemplatePart> {
        let keyword = header.start - 1;
        let name = |token: usize| self.name(&self.whole(token));
        let (key_name, value_name, word_in) = match self.words(header.clone()).collect::<Vec<_>>()[..] {
            [value, word, ..] if self.text(word) == "in" => (None, name(value)?, word),
            [key, comma, value, word, ..] if self.text(comma) == "," && self.text(word) == "in" => {
                (Some(name(key)?), name(value)?, word)
            }
            _ => return Err(self.error(keyword, "Invalid directive", "Write for V in LIST, or for K, V in MAP.")),
        };
        let collection = self.expression(word_in + 1..header.end)?;
        let (body, closer) = self.parts(segments)?;
        self.expect_closer(keyword, closer, "endfor")?;
        Ok(TemplatePart::For { key_name, value_name, collection, body })
    }

    fn expect_closer(&self, opener: usize, closer: Option<usize>, wanted: &str) -> Parsed<()> {
        match closer {
            Some(closer) if self.text(closer) == wanted => Ok(()),
            Some(closer) => {
                Err(self.error(closer, "Unexpected directive", format!("%{{ {wanted} }} must come first.")))
            }
            None => Err(self.error(opener, "Unclosed directive", format!("No %{{ {wanted} }} ends this directive."))),
        }
    }

    /// The text of a token between quotes.
    pub(super) fn unescape(&self, token: usize) -> Parsed<String> {
        let mut rest = self.text(token);
        let mut text = String::with_capacity(rest.len());
        while let Some((plain, escape)) = rest.split_once('\\') {
            text.push_str(&unescape_sequences(plain));
            let (character, length) = escaped_character(escape).ok_or_else(|| {
                let detail =
                    r#"The escapes are \n, \r, \t, \", \uNNNN and \UNNNNNNNN. For a backslash itself, write \\."#;
                self.error(token, "Invalid escape sequence", detail)
            })?;
            text.push(character);
            rest = &escape[length..];
        }
        text.push_str(&unescape_sequences(rest));
        Ok(text)
    }
}

/// Outside quotes, OpenTofu leaves a single blank that lies between a `$` or `%` and the end of the line.
fn strip_end(text: &mut String, style: Style) {
    let (kept, blanks) = text.split_at(text.trim_end().len());
    let spares_one =
        style != Style::Quoted && kept.ends_with(['$', '%']) && matches!(blanks.get(1..), Some("\n" | "\r\n"));
    text.truncate(kept.len() + usize::from(spares_one));
}

fn unescape_sequences(text: &str) -> String {
    if text.contains('{') { text.replace("$${", "${").replace("%%{", "%{") } else { text.to_owned() }
}

/// Blank lines neither count nor change. A line that starts with a sequence has no indent.
fn remove_indent(segments: &mut [Segment]) {
    let (mut indented, mut shared, mut starts_line) = (Vec::new(), usize::MAX, true);
    for segment in segments {
        let Segment::Text(text) = segment else {
            if std::mem::take(&mut starts_line) {
                return;
            }
            continue;
        };
        let ends_line = text.ends_with('\n');
        let indent = &text[..text.len() - text.trim_start().len()];
        if std::mem::replace(&mut starts_line, ends_line) && !(ends_line && indent.len() == text.len()) {
            shared = shared.min(indent.graphemes(true).count());
            indented.push(text);
        }
    }
    for text in indented {
        let length: usize = text.graphemes(true).take(shared).map(str::len).sum();
        text.drain(..length);
    }
}
