//! The built-in functions as `metadata functions -json` gives them, from the catalogue in `functions.txt`.

use std::collections::BTreeMap;

use super::document::Json;
use crate::value::Type;

const CATALOGUE: &str = include_str!("functions.txt");
/// Every function can also be called under this.
const NAMESPACE: &str = "core::";

pub fn functions_json() -> String {
    let mut signatures = BTreeMap::new();
    for line in CATALOGUE.lines().filter(|line| !line.starts_with('#')) {
        for prefix in ["", NAMESPACE] {
            let (name, signature) = read(line).expect("each line of the catalogue is well formed");
            signatures.insert(format!("{prefix}{name}"), signature);
        }
    }
    Json::object().with("format_version", "1.0").with("function_signatures", Json::map(signatures)).to_text()
}

fn read(line: &str) -> Option<(&str, Json)> {
    let (head, description) = line.split_once(": ")?;
    let (call, result) = head.split_once(") -> ")?;
    let (name, parameters) = call.split_once('(')?;
    let (fixed, rest) = parameters.split_once("...").map_or((parameters, None), |(fixed, rest)| (fixed, Some(rest)));
    let fixed = fixed.split(", ").filter(|each| !each.is_empty()).map(parameter).collect::<Option<_>>()?;
    let signature = Json::object()
        .with("description", format!("`{name}` {description}"))
        .with("return_type", Json::Type(type_named(result)?))
        .with_any("parameters", Json::List(fixed))
        .with("variadic_parameter", rest.map_or(Some(Json::Absent), parameter)?);
    Some((name, signature))
}

fn parameter(text: &str) -> Option<Json> {
    let (name, ty) = text.split_once(' ')?;
    let json = Json::object().with("name", Json::text(name)).with_any("is_nullable", ty.ends_with('?'));
    Some(json.with("type", Json::Type(type_named(ty.trim_end_matches('?'))?)))
}

fn type_named(text: &str) -> Option<Type> {
    let (kind, element) = text.strip_suffix(')').and_then(|text| text.split_once('(')).unwrap_or((text, ""));
    Some(match kind {
        "any" => Type::Dynamic,
        "bool" => Type::Bool,
        "number" => Type::Number,
        "string" => Type::String,
        "list" => Type::list(type_named(element)?),
        "set" => Type::set(type_named(element)?),
        "map" => Type::map(type_named(element)?),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use crate::eval::functions::Function;

    #[test]
    fn the_catalogue_has_every_function_but_the_consoles_own() {
        let listed: BTreeSet<_> = super::CATALOGUE.lines().filter_map(|line| Some(super::read(line)?.0)).collect();
        let missing: Vec<_> = Function::names().filter(|name| !listed.contains(name)).collect();
        assert_eq!(missing, ["type"]);
    }
}
