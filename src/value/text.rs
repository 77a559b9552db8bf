//! A value as an expression that would give it.

use super::{Data, Marks, Type, Value, go};

/// As `output` and `console` print a value.
pub fn value_text(value: &Value) -> String {
    let mut out = String::new();
    write(&mut out, value, "\n");
    out
}

/// `newline` ends a line and indents the next.
fn write(out: &mut String, value: &Value, newline: &str) {
    match value.data() {
        Data::Unknown(..) => out.push_str("(known after apply)"),
        _ if value.marks().contains(Marks::SENSITIVE) => out.push_str("(sensitive value)"),
        _ if value.marks().contains(Marks::EPHEMERAL) => out.push_str("(ephemeral value)"),
        Data::Null(ty) => out.push_str(&null(ty)),
        Data::Bool(flag) => out.push_str(&flag.to_string()),
        Data::Number(number) => out.push_str(&number.to_string()),
        Data::String(text) => string(out, text, newline),
        Data::Tuple(_) => container(out, value, ["[", "]"], newline),
        Data::List(..) => container(out, value, ["tolist([", "])"], newline),
        Data::Set(..) => container(out, value, ["toset([", "])"], newline),
        Data::Object(_) => container(out, value, ["{", "}"], newline),
        Data::Map(..) => container(out, value, ["tomap({", "})"], newline),
    }
}

fn null(ty: &Type) -> String {
    match ty {
        Type::Dynamic => "null".into(),
        Type::Bool | Type::Number | Type::String => format!("to{ty}(null)"),
        Type::List(element) => format!("tolist(null) /* of {} */", element.describe()),
        Type::Set(element) => format!("toset(null) /* of {} */", element.describe()),
        Type::Map(element) => format!("tomap(null) /* of {} */", element.describe()),
        Type::Tuple(_) | Type::Object(_) => format!("null /* {} */", ty.describe()),
    }
}

fn string(out: &mut String, text: &str, newline: &str) {
    // A heredoc has no escapes, so it would pass control characters on to the terminal.
    if !text.contains('\n') || text.replace("\r\n", "").contains(|c: char| c.is_control() && c != '\n' && c != '\t') {
        return out.push_str(&go::quote(text));
    }
    let lines: std::collections::HashSet<_> = text.split('\n').map(str::trim).collect();
    let mut delimiter = String::from("EOT");
    while lines.contains(&*delimiter) {
        delimiter.push('_');
    }
    let opener = if newline == "\n" { "<<" } else { "<<-" };
    out.extend([opener, &delimiter, newline, &text.replace('\n', newline), newline, &delimiter]);
}

fn container(out: &mut String, value: &Value, [open, close]: [&str; 2], newline: &str) {
    let deeper = format!("{newline}  ");
    out.push_str(open);
    for item in value.items().unwrap_or_default() {
        out.push_str(&deeper);
        write(out, item, &deeper);
        out.push(',');
    }
    for (key, field) in value.fields().into_iter().flat_map(|fields| fields.iter()) {
        out.extend([&deeper, &go::quote(key), " = "]);
        write(out, field, &deeper);
    }
    if value.children().next().is_some() {
        out.push_str(newline);
    }
    out.push_str(close);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_print_as_expressions() {
        for (value, text) in [
            (Value::null(Type::list(Type::String)), "tolist(null) /* of string */"),
            (Value::set(Type::Bool, []), "toset([])"),
            (Value::from("a\nEOT"), "<<EOT_\na\nEOT\nEOT_"),
            (Value::from("\x1b[2J\n"), r#""\x1b[2J\n""#),
            (Value::tuple(["a\nb".into()]), "[\n  <<-EOT\n  a\n  b\n  EOT,\n]"),
            (Value::object([("k", Value::from("s").marked(Marks::SENSITIVE))]), "{\n  \"k\" = (sensitive value)\n}"),
        ] {
            assert_eq!(value_text(&value), text);
        }
    }
}
