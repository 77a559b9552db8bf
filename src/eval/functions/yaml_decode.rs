//! Reads one YAML document as objects, tuples and primitives, resolving scalars as OpenTofu does.

use std::collections::HashMap;

use saphyr_parser::{Event, Parser, ScalarStyle, StrInput, Tag};

use super::encoding::from_base64;
use super::time::Time;
use super::{Failure, Result};
use crate::value::{Excess, MAX_DEPTH, Number, Type, Value};

const CORE_TAGS: &str = "tag:yaml.org,2002:";

pub fn decode(text: &str) -> Result<Value> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let open_end = (!text.trim_end_matches(' ').ends_with(['\n', '\r'])).then(|| text.chars().count());
    let mut reader = Reader {
        parser: Parser::new_from_str(text),
        open_end,
        line: 1,
        anchors: HashMap::new(),
        merged: 0,
        excess: None,
    };
    reader.document().map_err(|cause| match reader.excess {
        Some(excess) => excess.into(),
        None => Failure::at(0, "invalid YAML").detail(format_args!("on line {}: {cause}", reader.line)),
    })
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    /// The length in characters of a text whose last line has no line break.
    open_end: Option<usize>,
    line: usize,
    anchors: HashMap<usize, Value>,
    /// The size of all that `<<` has merged. Unlike an alias, that takes a copy.
    merged: usize,
    /// The limit that ended the reading, if one did.
    excess: Option<Excess>,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<Event<'a>, String> {
        match self.parser.next().ok_or("the text ends too soon")? {
            Ok((mut event, span)) => {
                // The parser ends a block scalar with a line break even where the text has none. OpenTofu does not.
                if let Event::Scalar(text, ScalarStyle::Literal | ScalarStyle::Folded, ..) = &mut event
                    && self.open_end == Some(span.end.index())
                    && text.ends_with('\n')
                {
                    text.to_mut().pop();
                }
                self.line = span.start.line();
                Ok(event)
            }
            Err(error) => {
                self.line = error.marker().line();
                Err(error.info().to_owned())
            }
        }
    }

    fn document(&mut self) -> Result<Value, String> {
        let (Event::StreamStart, Event::DocumentStart(_)) = (self.next()?, self.next()?) else {
            return Err("there is no document".into());
        };
        let first = self.next()?;
        let value = self.node(first, 0)?;
        match (self.next()?, self.next()?) {
            (Event::DocumentEnd, Event::StreamEnd) => Ok(value),
            _ => Err("only one document is allowed".into()),
        }
    }

    fn node(&mut self, event: Event, depth: usize) -> Result<Value, String> {
        self.check((depth > MAX_DEPTH).then_some(Excess::Depth))?;
        let (value, anchor) = match event {
            Event::Alias(anchor) => (self.anchors.get(&anchor).ok_or("an alias is inside its own anchor")?.clone(), 0),
            Event::Scalar(text, style, anchor, tag) => (scalar(&text, style, &tag_name(tag.as_deref())?)?, anchor),
            Event::SequenceStart(anchor, tag) if matches!(&*tag_name(tag.as_deref())?, "" | "seq") => {
                (self.sequence(depth)?, anchor)
            }
            Event::MappingStart(anchor, tag) if matches!(&*tag_name(tag.as_deref())?, "" | "map") => {
                (self.mapping(depth)?, anchor)
            }
            _ => return Err("the tag does not suit this kind of node".into()),
        };
        self.check(value.excess())?;
        if anchor > 0 {
            self.anchors.insert(anchor, value.clone());
        }
        Ok(value)
    }

    fn check(&mut self, excess: Option<Excess>) -> Result<(), String> {
        self.excess = excess;
        excess.map_or(Ok(()), |excess| Err(excess.to_string()))
    }

    fn sequence(&mut self, depth: usize) -> Result<Value, String> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd => return Ok(Value::tuple(items)),
                event => items.push(self.node(event, depth + 1)?),
            }
        }
    }

    fn mapping(&mut self, depth: usize) -> Result<Value, String> {
        let mut entries = Vec::new();
        loop {
            let event = self.next()?;
            let merges = match &event {
                Event::MappingEnd => return Ok(Value::object(entries)),
                Event::Scalar(text, _, _, tag) => text == "<<" && tag.is_none(),
                _ => return Err("a key must be a string".into()),
            };
            let key = self.node(event, depth + 1)?.convert(&Type::String).ok();
            let key = key.and_then(|key| key.as_str().cloned()).ok_or("a key must not be null")?;
            let event = self.next()?;
            let value = self.node(event, depth + 1)?;
            if merges {
                self.merged += value.size();
                self.check(Excess::of_size(self.merged))?;
                // As in OpenTofu, and unlike in YAML's own rules, the last mention of a key holds.
                for mapping in value.items().unwrap_or(std::slice::from_ref(&value)) {
                    entries.extend_from_slice(mapping.fields().ok_or("only mappings can be merged with <<")?);
                }
            } else {
                entries.push((key, value));
            }
        }
    }
}

/// The name of one of YAML's own tags, such as `int`; empty for no tag.
fn tag_name(tag: Option<&Tag>) -> Result<String, String> {
    let Some(tag) = tag else { return Ok(String::new()) };
    let full = [tag.handle.as_str(), &tag.suffix].concat();
    full.strip_prefix(CORE_TAGS).map(str::to_owned).ok_or_else(|| format!("unsupported tag {full:?}"))
}

fn scalar(text: &str, style: ScalarStyle, tag: &str) -> Result<Value, String> {
    let quoted = matches!(style, ScalarStyle::SingleQuoted | ScalarStyle::DoubleQuoted);
    let timestamp = || Time::parse_loosely(text).map(|time| time.to_string().into());
    let value = match tag {
        "str" => Some(text.into()),
        "binary" => from_base64(text).map(|_| text.into()),
        "" | "bool" | "int" | "float" | "null" | "timestamp" if quoted => Some(text.into()),
        "" if style != ScalarStyle::Plain => {
            Some(if text.is_empty() { Value::null(Type::String) } else { text.into() })
        }
        "" if matches!(text, ".nan" | ".NaN" | ".NAN") => return Err("NaN is not supported".into()),
        "" => keyword(text).or_else(|| number(text)).or_else(timestamp).or_else(|| Some(text.into())),
        "bool" => keyword(text),
        "int" | "float" => keyword(text).or_else(|| number(&text.replace('_', ""))),
        "null" => Some(Value::null(Type::Dynamic)),
        "timestamp" => timestamp(),
        _ => return Err(format!("unsupported tag \"!!{tag}\"")),
    };
    value.ok_or_else(|| format!("{text:?} is not a valid !!{tag}"))
}

fn keyword(text: &str) -> Option<Value> {
    match text {
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Some(true.into()),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Some(false.into()),
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::null(Type::Dynamic)),
        _ if matches!(text.strip_prefix(['-', '+']).unwrap_or(text), ".inf" | ".Inf" | ".INF") => {
            Number::parse(&text.to_lowercase().replace('.', "")).map(Value::from)
        }
        _ => None,
    }
}

fn number(text: &str) -> Option<Value> {
    let whole = |digits: &str, radix| u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'));
    let number = match text.split_at_checked(2) {
        Some(("0x", digits)) => Number::from_integer(whole(digits, 16)?.into()),
        Some(("0o", digits)) => Number::from_integer(whole(digits, 8)?.into()),
        _ if text.bytes().all(|b| b"0123456789+-.eE".contains(&b)) => Number::parse(text)?,
        _ => return None,
    };
    Some(number.into())
}
