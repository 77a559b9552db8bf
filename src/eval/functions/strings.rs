//! Functions of strings. Lengths and positions count what a reader sees as one character.

use unicode_segmentation::UnicodeSegmentation;

use super::arguments::{check_length, check_size, text_list};
use super::pattern::Pattern;
use super::signature::*;
use super::{Arguments, Failure, Function, Result};
use crate::value::{Type, Value};

pub static FUNCTIONS: &[Function] = &[
    function("chomp", &[TEXT], TO_TEXT, |args| Ok(args.text(0).trim_end_matches(['\r', '\n']).into())),
    function("endswith", &[TEXT, TEXT], TO_BOOL, |args| Ok(args.text(0).ends_with(args.text(1)).into())),
    function("indent", &[NUMBER, TEXT], TO_TEXT, indent),
    function("join", &[TEXT, TEXTS], TO_TEXT, join).variadic(TEXTS),
    function("lower", &[TEXT], TO_TEXT, |args| Ok(args.text(0).chars().map(lower).collect::<String>().into())),
    function("regex", &[TEXT, TEXT], Returns::Depending(match_type), regex),
    function("regexall", &[TEXT, TEXT], Returns::Depending(|args| match_type(args).map(Type::list)), regexall),
    function("replace", &[TEXT, TEXT, TEXT], TO_TEXT, replace),
    function("split", &[TEXT, TEXT], TO_TEXTS, split),
    function("startswith", &[TEXT.or_unknown(), TEXT], TO_BOOL, startswith),
    function("strcontains", &[TEXT, TEXT], TO_BOOL, |args| Ok(args.text(0).contains(args.text(1)).into())).nullable(),
    function("strrev", &[TEXT], TO_TEXT, |args| {
        Ok(characters(args.text(0)).collect::<Vec<_>>().into_iter().rev().collect::<String>().into())
    }),
    function("substr", &[TEXT, NUMBER, NUMBER], TO_TEXT, substr),
    function("title", &[TEXT], TO_TEXT, title),
    function("trim", &[TEXT, TEXT], TO_TEXT, |args| Ok(args.text(0).trim_matches(|c| args.text(1).contains(c)).into())),
    function("trimprefix", &[TEXT, TEXT], TO_TEXT, |args| {
        Ok(args.text(0).strip_prefix(args.text(1)).unwrap_or(args.text(0)).into())
    }),
    function("trimspace", &[TEXT], TO_TEXT, |args| Ok(args.text(0).trim().into())),
    function("trimsuffix", &[TEXT, TEXT], TO_TEXT, |args| {
        Ok(args.text(0).strip_suffix(args.text(1)).unwrap_or(args.text(0)).into())
    }),
    function("upper", &[TEXT], TO_TEXT, |args| Ok(args.text(0).chars().map(upper).collect::<String>().into())),
];

/// The grapheme clusters of Unicode 15.0, which OpenTofu follows. Later versions also join Indic conjuncts.
pub fn characters(text: &str) -> impl Iterator<Item = &str> {
    let mut clusters = text.graphemes(true);
    let mut rest = "";
    std::iter::from_fn(move || {
        let cluster = if rest.is_empty() { clusters.next()? } else { rest };
        let character;
        (character, rest) = cluster.split_at(conjunct_joint(cluster).unwrap_or(cluster.len()));
        Some(character)
    })
}

/// Where the first Indic letter that follows a mark starts.
fn conjunct_joint(cluster: &str) -> Option<usize> {
    let is_mark = |c: char| format!("a{c}").graphemes(true).count() == 1;
    let is_indic = |c| matches!(c, '\u{900}'..'\u{2000}' | '\u{a800}'..'\u{ac00}' | '\u{10a00}'..'\u{12000}');
    let mut pairs = cluster.chars().zip(cluster.char_indices().skip(1));
    pairs.find(|&(before, (_, c))| is_indic(c) && is_mark(before) && !is_mark(c)).map(|(_, (at, _))| at)
}

// Go maps one character to one, whatever surrounds it.
fn lower(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

fn upper(c: char) -> char {
    let shifted = |by| char::from_u32(u32::from(c) + by).unwrap_or(c);
    match c {
        // Greek with a subscript iota, whose full mapping is two letters.
        'ᾀ'..='ᾇ' | 'ᾐ'..='ᾗ' | 'ᾠ'..='ᾧ' => shifted(8),
        'ᾳ' | 'ῃ' | 'ῳ' => shifted(9),
        _ if c.to_uppercase().len() > 1 => c,
        _ => c.to_uppercase().next().unwrap_or(c),
    }
}

fn title(args: &Arguments) -> Result<Value> {
    let separates = |c: char| if c.is_ascii() { !c.is_ascii_alphanumeric() && c != '_' } else { c.is_whitespace() };
    let before = [' '].into_iter().chain(args.text(0).chars());
    let letters = before.zip(args.text(0).chars()).map(|(before, c)| match c {
        _ if !separates(before) => c,
        // Digraphs have a title case of their own, and Georgian has none.
        'Ǆ'..='ǆ' => 'ǅ',
        'Ǉ'..='ǉ' => 'ǈ',
        'Ǌ'..='ǌ' => 'ǋ',
        'Ǳ'..='ǳ' => 'ǲ',
        'ა'..='ჿ' => c,
        _ => upper(c),
    });
    Ok(letters.collect::<String>().into())
}

fn indent(args: &Arguments) -> Result<Value> {
    let (width, text) = (args.size(0)?, args.text(1));
    check_size(width.saturating_mul(text.split('\n').count()))?;
    Ok(text.replace('\n', &format!("\n{}", " ".repeat(width))).into())
}

fn join(args: &Arguments) -> Result<Value> {
    if !args.wholly_known() {
        return Ok(Value::unknown(Type::String));
    }
    let parts = (1..args.len()).map(|at| args.texts(at)).collect::<Result<Vec<_>>>()?.concat();
    check_size(parts.iter().map(|part| part.len() + args.text(0).len()).sum())?;
    Ok(parts.join(args.text(0)).into())
}

fn match_type(args: &Arguments) -> Result<Type> {
    args[0].as_str().map_or(Ok(Type::Dynamic), |source| Pattern::compile(source, 0)?.match_type())
}

fn regex(args: &Arguments) -> Result<Value> {
    let pattern = Pattern::compile(args.text(0), 0)?;
    pattern.match_type()?;
    pattern.matches(args.text(1)).next().ok_or_else(|| Failure::new("the pattern matches no part of the string"))
}

fn regexall(args: &Arguments) -> Result<Value> {
    let pattern = Pattern::compile(args.text(0), 0)?;
    let (ty, mut found, mut elements) = (pattern.match_type()?, Vec::new(), 0);
    for each in pattern.matches(args.text(1)) {
        elements += 1 + each.children().count();
        check_length(elements)?;
        found.push(each);
    }
    Ok(Value::list(ty, found))
}

fn split(args: &Arguments) -> Result<Value> {
    let (separator, text) = (args.text(0), args.text(1));
    check_length(text.matches(separator).count())?;
    Ok(if separator.is_empty() { text_list(text.chars().map(String::from)) } else { text_list(text.split(separator)) })
}

fn replace(args: &Arguments) -> Result<Value> {
    let (text, old, new) = (args.text(0), args.text(1), args.text(2));
    if let Some(source) = old.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) {
        return Pattern::compile(source, 1)?.replace(text, new).map(Value::from);
    }
    check_size(text.matches(old).count().saturating_mul(new.len()))?;
    Ok(text.replace(old, new).into())
}

fn startswith(args: &Arguments) -> Result<Value> {
    let wanted = args.text(1);
    let start = args[0].as_str().or(args[0].refinements().prefix.as_ref()).map_or("", |start| start);
    let decided = args[0].is_known() || start.len() >= wanted.len();
    Ok(if decided { start.starts_with(wanted).into() } else { Value::unknown(Type::Bool) })
}

fn substr(args: &Arguments) -> Result<Value> {
    let (offset, length) = (args.integer(1)?, args.integer(2)?);
    let text = args.text(0);
    let distance = usize::try_from(offset.unsigned_abs()).unwrap_or(usize::MAX);
    let start = if offset < 0 { characters(text).count().saturating_sub(distance) } else { distance };
    // OpenTofu reads a length of zero as "to the end" when the offset is negative.
    let length = usize::try_from(length).ok().filter(|&length| length > 0 || offset >= 0).unwrap_or(usize::MAX);
    Ok(characters(text).skip(start).take(length).collect::<String>().into())
}
