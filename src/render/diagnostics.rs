//! Errors and warnings as text with their source lines, and as the JSON that editors read.

use std::collections::BTreeSet;
use std::collections::hash_map::{Entry, HashMap};

use anstyle::Style;
use serde_json::{Value as Json, json};

use super::text::{BAD, CAUTION, STRONG, counted, inert};
use crate::diagnostic::{Diagnostic, Span};

/// A span can cover a whole block; its first lines are enough to find it.
const MAX_SOURCE_LINES: usize = 6;
/// Generated JSON is often one line of megabytes.
const MAX_CONTEXT_BYTES: usize = 200;
/// How many other places are named for a repeated message.
const MAX_REPEATS_NAMED: usize = 5;
const CULPRIT: Style = Style::new().underline();

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Unless there is an error too, a warning is only its summary and place.
    pub compact_warnings: bool,
    pub consolidate_warnings: bool,
    pub consolidate_errors: bool,
    /// The names of sources whose lines may hold secrets.
    pub concealed: BTreeSet<String>,
}

/// One message as text, which stands for its repeats too.
pub struct Rendered {
    pub is_error: bool,
    pub text: String,
}

/// Warnings first, so that errors are what is left on the screen.
pub fn text(diagnostics: &[Diagnostic], options: &Options) -> Vec<Rendered> {
    let compact = options.compact_warnings && !diagnostics.iter().any(Diagnostic::is_error);
    let mut groups = consolidate(diagnostics, options);
    groups.sort_by_key(|(first, _)| first.severity);
    let render = |(first, repeats): (&Diagnostic, Vec<&Diagnostic>)| Rendered {
        is_error: first.is_error(),
        text: if compact { brief(first, repeats.len()) } else { full(first, &repeats, options) },
    };
    groups.into_iter().map(render).collect()
}

/// Only messages with the same words are joined, so nothing is lost but some of their places.
fn consolidate<'a>(all: &'a [Diagnostic], options: &Options) -> Vec<(&'a Diagnostic, Vec<&'a Diagnostic>)> {
    let mut groups: Vec<(&Diagnostic, Vec<&Diagnostic>)> = Vec::new();
    let mut positions = HashMap::new();
    for each in all {
        let joins = if each.is_error() { options.consolidate_errors } else { options.consolidate_warnings };
        match positions.entry((each.is_error(), &each.summary, &each.detail)) {
            Entry::Occupied(position) if joins => {
                let (first, repeats): &mut (&Diagnostic, Vec<_>) = &mut groups[*position.get()];
                if *first != each {
                    repeats.push(each);
                }
            }
            entry => {
                entry.or_insert(groups.len());
                groups.push((each, Vec::new()));
            }
        }
    }
    groups
}

fn heading(diagnostic: &Diagnostic) -> String {
    let (style, word) = if diagnostic.is_error() { (BAD, "Error") } else { (CAUTION, "Warning") };
    format!("{style}{word}:{style:#} {STRONG}{}{STRONG:#}", inert(&diagnostic.summary))
}

fn brief(diagnostic: &Diagnostic, repeats: usize) -> String {
    let place = place(diagnostic).map(|place| format!(" ({place})")).unwrap_or_default();
    let more = if repeats > 0 { format!(", and {repeats} more") } else { String::new() };
    format!("{}{place}{more}\n", heading(diagnostic))
}

fn place(diagnostic: &Diagnostic) -> Option<String> {
    let place = diagnostic.subject.clone().or_else(|| diagnostic.span.as_ref().map(Span::to_string))?;
    Some(inert(&place).into_owned())
}

fn full(diagnostic: &Diagnostic, repeats: &[&Diagnostic], options: &Options) -> String {
    let mut origin = String::new();
    if let Some(subject) = &diagnostic.subject {
        origin += &format!("  with {}{}\n", inert(subject), if diagnostic.span.is_some() { "," } else { "" });
    }
    if let Some(span) = &diagnostic.span {
        origin += &source_lines(span, options.concealed.contains(&span.source.name));
    }
    let mut others = String::new();
    if !repeats.is_empty() {
        let noun = if diagnostic.is_error() { "more similar error" } else { "more similar warning" };
        let mut places: Vec<_> = repeats.iter().take(MAX_REPEATS_NAMED).filter_map(|each| place(each)).collect();
        if places.len() < repeats.len() {
            places.push("...".into());
        }
        others = format!("(and {}: {})", counted(repeats.len(), noun), places.join(", "));
    }
    [&heading(diagnostic), &origin, &*inert(&diagnostic.detail), &others]
        .into_iter()
        .filter(|paragraph| !paragraph.is_empty())
        .flat_map(|paragraph| ["\n", paragraph.trim_end(), "\n"])
        .collect()
}

/// A span's text, with what is before it on its first line and after it on its last.
struct Excerpt<'a> {
    before: &'a str,
    culprit: &'a str,
    after: &'a str,
}

impl<'a> Excerpt<'a> {
    fn of(span: &'a Span) -> Self {
        let text = &span.source.text;
        let before = span.source.position(span.range().start).1.trim_start_matches('\u{feff}');
        let whole = span.text().trim_end_matches(['\r', '\n']);
        let culprit = &whole[..whole.floor_char_boundary(MAX_CONTEXT_BYTES * MAX_SOURCE_LINES)];
        let rest = text.get(span.range().start + culprit.len()..).unwrap_or_default();
        let after = rest[..rest.floor_char_boundary(MAX_CONTEXT_BYTES + 2)].lines().next().unwrap_or_default();
        Self {
            before: &before[before.ceil_char_boundary(before.len().saturating_sub(MAX_CONTEXT_BYTES))..],
            culprit,
            after: &after[..after.floor_char_boundary(MAX_CONTEXT_BYTES)],
        }
    }
}

fn source_lines(span: &Span, concealed: bool) -> String {
    let first = span.line();
    let mut shown = format!("  on {} line {first}:\n", inert(&span.source.name));
    if concealed {
        return shown + "  (the line is not shown, as it may hold a sensitive value)\n";
    }
    let Excerpt { before, culprit, after } = Excerpt::of(span);
    let culprit = inert(culprit).replace('\n', &format!("{CULPRIT:#}\n{CULPRIT}"));
    let marked = format!("{}{CULPRIT}{culprit}{CULPRIT:#}{}", inert(before), inert(after));
    for (number, line) in (first..).zip(marked.lines().take(MAX_SOURCE_LINES)) {
        shown += &format!("{number:4}: {line}\n");
    }
    shown
}

pub fn json(diagnostic: &Diagnostic, options: &Options) -> Json {
    let mut object = json!({
        "severity": if diagnostic.is_error() { "error" } else { "warning" },
        "summary": diagnostic.summary,
        "detail": diagnostic.detail,
    });
    if let Some(subject) = &diagnostic.subject {
        object["address"] = json!(subject);
    }
    let Some(span) = &diagnostic.span else { return object };
    let position = |byte: usize| {
        let (line, before) = span.source.position(byte);
        json!({"line": line, "column": before.chars().count() + 1, "byte": byte})
    };
    object["range"] =
        json!({"filename": span.source.name, "start": position(span.range().start), "end": position(span.range().end)});
    if !options.concealed.contains(&span.source.name) {
        let Excerpt { before, culprit, after } = Excerpt::of(span);
        object["snippet"] = json!({
            "context": null,
            "code": format!("{before}{culprit}{after}"),
            "start_line": span.line(),
            "highlight_start_offset": before.len(),
            "highlight_end_offset": before.len() + culprit.len(),
            "values": [],
        });
    }
    object
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnostic::Source;

    fn plain(diagnostics: &[Diagnostic], options: &Options) -> String {
        let styled: String = text(diagnostics, options).into_iter().map(|each| each.text).collect();
        anstream::adapter::strip_str(&styled).to_string()
    }

    #[test]
    fn an_error_shows_its_subject_place_and_source() {
        let source = Source::new("main.tf", "# é\r\nsize = [\r\n  1] # why\r\n");
        let error = Diagnostic::error("Too big", "Use less.").at(&Span::new(&source, 13..20)).about("a.b");
        assert_eq!(
            plain(&[error], &Options::default()),
            "\nError: Too big\n\n  with a.b,\n  on main.tf line 2:\n   2: size = [\n   3:   1] # why\n\nUse less.\n"
        );
    }

    #[test]
    fn a_concealed_source_is_named_but_never_quoted() {
        let source = Source::new("terraform.tfvars", "password = \"hunter2\"");
        let error = Diagnostic::error("Invalid value", "").at(&Span::new(&source, 11..20));
        let options = Options { concealed: [source.name.clone()].into(), ..Options::default() };
        for shown in [json(&error, &options).to_string(), plain(&[error], &options)] {
            assert!(shown.contains("terraform.tfvars") && !shown.contains("hunter2"), "{shown}");
        }
    }

    #[test]
    fn only_warnings_with_the_same_words_are_joined() {
        let warning = |detail, subject| Diagnostic::warning("Old", detail).about(subject);
        let all = [warning("x", "a.a"), warning("y", "a.b"), warning("x", "a.c")];
        assert_eq!(
            plain(&all, &Options { consolidate_warnings: true, ..Options::default() }),
            "\nWarning: Old\n\n  with a.a\n\nx\n\n(and 1 more similar warning: a.c)\n\nWarning: Old\n\n  with a.b\n\ny\n"
        );
    }

    #[test]
    fn any_span_can_be_shown() {
        let source = Source::new("wide.tf.json", "é".repeat(5000));
        for range in [0..0, 1..3, 4000..9000, 10_000..10_000, 20_000..20_001] {
            let shown = plain(&[Diagnostic::error("Bad", "").at(&Span::new(&source, range))], &Options::default());
            assert!(shown.contains("wide.tf.json line 1") && shown.len() < 2000);
        }
    }
}
