//! Writes a value as YAML, byte for byte as OpenTofu does: block style, with every string quoted or literal.

use crate::value::{Data, Value};

const INDENT: usize = 2;

/// A quoted string is folded at its first space past this column.
const WIDTH: usize = 80;

/// A longer key is written after a `?`.
const MAX_SIMPLE_KEY_BYTES: usize = 128;

/// The value must be wholly known.
pub fn encode(value: &Value) -> String {
    let mut writer = Writer::default();
    writer.node(value, if value.children().next().is_some() { 0 } else { INDENT });
    writer.start_line(0);
    if matches!(value.data(), Data::Null(_) | Data::Bool(_) | Data::Number(_)) {
        writer.push("...\n");
    }
    writer.out
}

#[derive(Default)]
struct Writer {
    out: String,
    column: usize,
    /// Whether the line holds more than indentation and the `-`, `?` and `:` that open a node.
    has_content: bool,
}

impl Writer {
    fn put(&mut self, c: char) {
        self.out.push(c);
        (self.column, self.has_content) = if is_break(c) { (0, false) } else { (self.column + 1, true) };
    }

    fn push(&mut self, text: &str) {
        text.chars().for_each(|c| self.put(c));
    }

    fn start_line(&mut self, indent: usize) {
        if self.has_content || self.column > indent {
            self.put('\n');
        }
        self.push(&" ".repeat(indent - self.column));
        self.has_content = false;
    }

    fn open(&mut self, indicator: &str, indent: usize) {
        self.start_line(indent);
        self.push(indicator);
        self.has_content = false;
    }

    /// `indent` is where its entries, or the further lines of a string, start.
    fn node(&mut self, value: &Value, indent: usize) {
        match value.data() {
            Data::Null(_) | Data::Unknown(..) => self.push("null"),
            Data::Bool(flag) => self.push(&flag.to_string()),
            Data::Number(number) => self.push(&number.to_string()),
            Data::String(text) => self.string(text, indent),
            _ if value.children().next().is_none() => self.push(if value.fields().is_some() { "{}" } else { "[]" }),
            Data::Map(_, fields) | Data::Object(fields) => {
                fields.iter().for_each(|(key, child)| self.entry(key, child, indent))
            }
            Data::List(_, items) | Data::Set(_, items) | Data::Tuple(items) => {
                for item in items.iter() {
                    self.open("- ", indent);
                    self.node(item, indent + INDENT);
                }
            }
        }
    }

    fn entry(&mut self, key: &str, value: &Value, indent: usize) {
        if key.len() > MAX_SIMPLE_KEY_BYTES || key.contains(is_break) {
            self.open("? ", indent);
            self.string(key, indent + INDENT);
            self.open(": ", indent);
            return self.node(value, indent + INDENT);
        }
        self.start_line(indent);
        self.quoted(key, None);
        let is_block = value.children().next().is_some();
        self.push(if is_block { ":" } else { ": " });
        self.node(value, if is_block && value.items().is_some() { indent } else { indent + INDENT });
    }

    fn string(&mut self, text: &str, indent: usize) {
        let space_ends_a_line = text.split(is_break).any(|line| line.ends_with(' '));
        if text.contains('\n') && !space_ends_a_line && text.chars().all(is_printable) {
            self.literal(text, indent);
        } else {
            self.quoted(text, Some(indent));
        }
    }

    fn literal(&mut self, text: &str, indent: usize) {
        self.push(if text.starts_with(|c| c == ' ' || is_break(c)) { "|2" } else { "|" });
        self.push(match text.strip_suffix(is_break) {
            None => "-\n",
            Some(rest) if rest.is_empty() || rest.ends_with(is_break) => "+\n",
            Some(_) => "\n",
        });
        for c in text.chars() {
            if self.column == 0 && !is_break(c) {
                self.start_line(indent);
            }
            self.put(c);
        }
    }

    /// Stays on one line unless it is given an indent to fold to.
    fn quoted(&mut self, text: &str, fold_to: Option<usize>) {
        const ESCAPED: &str = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{2028}\u{2029}";
        const ESCAPES: &str = "0abtnvfre\"\\NLP";
        // OpenTofu escapes every character of a string that starts with a byte order mark.
        let escape_all = text.starts_with('\u{feff}');
        let fold_to = fold_to.filter(|_| !escape_all);
        self.put('"');
        for (at, c) in text.char_indices() {
            let may_fold =
                c == ' ' && self.column > WIDTH && at > 0 && at + 1 < text.len() && !text[..at].ends_with(' ');
            if let Some(indent) = fold_to.filter(|_| may_fold) {
                self.start_line(indent);
                self.push(if text[at + 1..].starts_with(' ') { "\\" } else { "" });
            } else if let Some((_, letter)) = ESCAPED.chars().zip(ESCAPES.chars()).find(|pair| pair.0 == c) {
                self.put('\\');
                self.put(letter);
            } else {
                match u32::from(c) {
                    _ if is_printable(c) && !escape_all => self.put(c),
                    0xa0 => self.push("\\_"),
                    code @ ..=0xff => self.push(&format!("\\x{code:02X}")),
                    code @ ..=0xffff => self.push(&format!("\\u{code:04X}")),
                    code => self.push(&format!("\\U{code:08X}")),
                }
            }
        }
        self.put('"');
    }
}

fn is_break(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn is_printable(c: char) -> bool {
    matches!(c, '\n' | ' '..='~' | '\u{a0}'..='\u{fffd}') && c != '\u{feff}'
}
