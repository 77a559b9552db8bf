//! Reads the CLI configuration file, which is in the older HCL or in JSON, and so beyond the parser in `config`.
//!
//! That language has quoted names, as in `dev_overrides { "a/b" = "/dir" }`, and no expressions. A block's labels are
//! nested keys, as they are in JSON. No error quotes the file, which holds tokens.

use std::iter::Peekable;
use std::sync::LazyLock;

use regex::Regex;

/// Deeper than any setting goes.
const MAX_DEPTH: usize = 16;

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(#|//)[^\n]*|(?s:/\*.*?\*/)|"(\$\{([^{}\n]|\{[^{}\n]*\})*\}|[^"\\\n]|\\.)*"|[0-9A-Za-z_.-]+|[^ \t\r\n\x{feff}]"#)
        .expect("the pattern is valid")
});

#[derive(Debug, PartialEq, Eq)]
pub enum Node {
    /// A string, a number or a truth value.
    Text(String),
    List(Vec<Node>),
    Entries(Vec<Entry>),
}

#[derive(Debug, PartialEq, Eq)]
pub struct Entry {
    pub key: String,
    pub value: Node,
    /// Of the key, in bytes.
    pub offset: usize,
}

/// What is wrong, and at which byte.
#[derive(Debug, PartialEq, Eq)]
pub struct Mistake(pub String, pub usize);

type Result<T> = std::result::Result<T, Mistake>;

pub fn parse(text: &str) -> Result<Vec<Entry>> {
    let is_comment = |token: &str| ["#", "//", "/*"].iter().any(|start| token.starts_with(start));
    let tokens =
        TOKEN.find_iter(text).map(|token| (token.as_str(), token.start())).filter(|token| !is_comment(token.0));
    let mut parser = Parser { tokens: tokens.peekable(), end: text.len() };
    let entries = if parser.take("{") { parser.entries("}", 0)? } else { parser.entries("", 0)? };
    if parser.take("") { Ok(entries) } else { Err(parser.expected("the end of the file")) }
}

struct Parser<'a, I: Iterator<Item = (&'a str, usize)>> {
    tokens: Peekable<I>,
    end: usize,
}

impl<'a, I: Iterator<Item = (&'a str, usize)>> Parser<'a, I> {
    /// The end of the file is the empty token.
    fn peek(&mut self) -> (&'a str, usize) {
        self.tokens.peek().copied().unwrap_or(("", self.end))
    }

    fn take(&mut self, token: &str) -> bool {
        let found = self.peek().0 == token;
        self.tokens.next_if(|_| found);
        found
    }

    fn expected(&mut self, what: &str) -> Mistake {
        Mistake(format!("expected {what}"), self.peek().1)
    }

    fn entries(&mut self, until: &str, depth: usize) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        while !self.take(until) {
            entries.push(self.entry(depth + 1)?);
            self.take(",");
        }
        Ok(entries)
    }

    fn entry(&mut self, depth: usize) -> Result<Entry> {
        self.check(depth)?;
        let offset = self.peek().1;
        let key = self.text("a name")?;
        let has_value = self.take("=") || self.take(":") || self.peek().0 == "{";
        let value = if has_value { self.value(depth)? } else { Node::Entries(vec![self.entry(depth + 1)?]) };
        Ok(Entry { key, value, offset })
    }

    fn value(&mut self, depth: usize) -> Result<Node> {
        self.check(depth)?;
        if self.take("{") {
            return self.entries("}", depth).map(Node::Entries);
        }
        if !self.take("[") {
            return self.text("a value").map(Node::Text);
        }
        let mut items = Vec::new();
        while !self.take("]") {
            items.push(self.value(depth + 1)?);
            self.take(",");
        }
        Ok(Node::List(items))
    }

    fn text(&mut self, what: &str) -> Result<String> {
        let (token, _) = self.peek();
        let bare = token.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '_');
        let text = match serde_json::from_str(token) {
            _ if bare => token.into(),
            Ok(text) => text,
            // Quotes within a template's ${ } are not escaped.
            Err(_) if token.contains("${") => token[1..token.len() - 1].into(),
            Err(_) => return Err(self.expected(what)),
        };
        self.tokens.next();
        Ok(text)
    }

    fn check(&mut self, depth: usize) -> Result<()> {
        if depth > MAX_DEPTH { Err(self.expected(&format!("at most {MAX_DEPTH} levels of nesting"))) } else { Ok(()) }
    }
}

impl Node {
    /// Numbers and truth values stay text.
    pub fn to_json(&self) -> serde_json::Value {
        match self {
            Self::Text(text) => text.as_str().into(),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
            Self::Entries(entries) => entries.iter().map(|entry| (&*entry.key, entry.value.to_json())).collect(),
        }
    }
}

impl Entry {
    pub fn mistake(&self, cause: &str) -> Mistake {
        Mistake(format!("{} {cause}", self.key), self.offset)
    }

    pub fn text(&self) -> Result<&str> {
        match &self.value {
            Node::Text(text) => Ok(text),
            _ => Err(self.mistake("must be a string")),
        }
    }

    pub fn flag(&self) -> Result<bool> {
        self.text().ok().and_then(|text| text.parse().ok()).ok_or_else(|| self.mistake("must be true or false"))
    }

    pub fn count(&self) -> Result<u32> {
        self.text().ok().and_then(|text| text.parse().ok()).ok_or_else(|| self.mistake("must be a whole number from 0"))
    }

    /// Refuses any other argument of a block.
    pub fn allow_only(&self, names: &[&str]) -> Result<()> {
        match self.entries()?.into_iter().find(|entry| !names.contains(&&*entry.key)) {
            Some(other) => Err(other.mistake(&format!("is not supported in {}", self.key))),
            None => Ok(()),
        }
    }

    pub fn texts(&self) -> Result<Vec<&str>> {
        let wrong = || self.mistake("must be a list of strings");
        let Node::List(items) = &self.value else { return Err(wrong()) };
        items.iter().map(|item| if let Node::Text(text) = item { Ok(&**text) } else { Err(wrong()) }).collect()
    }

    /// The contents of a block. JSON may give them as a list of objects.
    pub fn entries(&self) -> Result<Vec<&Entry>> {
        let blocks = match &self.value {
            Node::List(blocks) => blocks,
            block => std::slice::from_ref(block),
        };
        let mut entries = Vec::new();
        for block in blocks {
            let Node::Entries(more) = block else { return Err(self.mistake("must be a block")) };
            entries.extend(more);
        }
        Ok(entries)
    }

    pub fn get(&self, key: &str) -> Result<Option<&Entry>> {
        Ok(self.entries()?.into_iter().find(|entry| entry.key == key))
    }
}
