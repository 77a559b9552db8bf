//! The functions under `provider::terraform::`, which turn values into source text and back.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::address::quote;
use crate::diagnostic::{Diagnostics, Source};
use crate::provider::FunctionError;
use crate::schema::{Parameter, Signature};
use crate::value::{Data, Type, Value};
use crate::{Str, config, eval};

static IDENTIFIER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^[\p{ID_Start}_][\p{ID_Continue}-]*$").expect("the pattern is valid"));
static UNPRINTABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[^\pL\pM\pN\pP\pS ]").expect("the pattern is valid"));

pub fn signatures() -> BTreeMap<Str, Signature> {
    let signature = |(name, parameter, ty, returns, summary): (&str, &str, Type, Type, &str)| {
        let parameter = Parameter {
            name: parameter.into(),
            ty,
            allow_null: false,
            allow_unknown: false,
            description: String::new(),
        };
        let (summary, description) = (summary.into(), String::new());
        (name.into(), Signature { parameters: vec![parameter], variadic: None, returns, summary, description })
    };
    [
        ("decode_tfvars", "content", Type::String, Type::Dynamic, "Reads the text of a .tfvars file as an object"),
        ("encode_expr", "expr", Type::Dynamic, Type::String, "Writes a value as an expression"),
        ("encode_tfvars", "input", Type::Dynamic, Type::String, "Writes an object as the text of a .tfvars file"),
    ]
    .map(signature)
    .into()
}

pub fn call(name: &str, arguments: &[Value]) -> Result<Value, FunctionError> {
    let result = match (name, arguments) {
        ("encode_expr" | "encode_tfvars", [value]) if !value.is_wholly_known() => Ok(Value::unknown(Type::String)),
        ("encode_expr", [value]) => encode_expr(value).map(Value::from),
        ("encode_tfvars", [value]) => encode_tfvars(value).map(Value::from),
        ("decode_tfvars", [text]) => text.as_str().ok_or("a string is required".into()).and_then(decode_tfvars),
        _ => {
            return Err(FunctionError {
                message: format!("there is no function {name:?} of one argument"),
                argument: None,
            });
        }
    };
    result.map_err(|message| FunctionError { message, argument: Some(0) })
}

fn decode_tfvars(text: &Str) -> Result<Value, String> {
    let attributes = config::parse_values(&Source::new("the text", &**text)).map_err(explain)?;
    let values = attributes.into_iter().map(|attribute| Ok((attribute.name, eval::constant(&attribute.value)?)));
    Ok(Value::object(values.collect::<Result<Vec<_>, _>>().map_err(explain)?))
}

fn encode_tfvars(value: &Value) -> Result<String, String> {
    let Data::Object(fields) = value.data() else {
        return Err(format!("an object is required, not {}", value.ty().describe()));
    };
    let mut text = String::new();
    for (name, value) in fields.iter() {
        if !IDENTIFIER.is_match(name) {
            return Err(format!("{name:?} is not a valid name for a variable"));
        }
        write_entry(&mut text, name, value);
    }
    config::format(&Source::new("the result", text)).map_err(explain)
}

fn encode_expr(value: &Value) -> Result<String, String> {
    // Only a whole file can be laid out.
    let file = encode_tfvars(&Value::object([("x", value.clone())]))?;
    Ok(file.trim_start_matches("x = ").trim_end().into())
}

fn write_entry(text: &mut String, key: &str, value: &Value) {
    text.extend([key, " = "]);
    write_value(text, value);
    text.push('\n');
}

fn write_value(text: &mut String, value: &Value) {
    match value.data() {
        Data::Null(_) | Data::Unknown(..) => text.push_str("null"),
        Data::Bool(truth) => text.push_str(&truth.to_string()),
        Data::Number(number) => text.push_str(&number.to_string()),
        Data::String(string) => text.push_str(&literal(string)),
        Data::List(_, items) | Data::Set(_, items) | Data::Tuple(items) => {
            text.push('[');
            for (position, item) in items.iter().enumerate() {
                text.push_str(if position > 0 { ", " } else { "" });
                write_value(text, item);
            }
            text.push(']');
        }
        Data::Map(_, fields) | Data::Object(fields) => {
            text.push_str(if fields.is_empty() { "{" } else { "{\n" });
            for (position, (key, value)) in fields.iter().enumerate() {
                // A bare `for` after the brace would start a `for` expression.
                let bare = IDENTIFIER.is_match(key) && (position, &**key) != (0, "for");
                write_entry(text, &if bare { key.to_string() } else { literal(key) }, value);
            }
            text.push('}');
        }
    }
}

fn literal(string: &str) -> String {
    let escape = |found: &regex::Captures<'_>| match found[0].chars().next().map_or(0, u32::from) {
        code @ ..=0xffff => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    };
    UNPRINTABLE.replace_all(&quote(string), escape).into_owned()
}

fn explain(diagnostics: Diagnostics) -> String {
    let each = diagnostics.into_iter().map(|each| {
        let place = each.span.map(|span| format!("line {} of {}: ", span.line(), span.source.name)).unwrap_or_default();
        format!("{place}{}: {}", each.summary, each.detail)
    });
    each.collect::<Vec<_>>().join("; ")
}
