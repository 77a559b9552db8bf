//! Provider schemas as JSON.

use super::document::Json;
use crate::Str;
use crate::address::Mode;
use crate::render::objects::AllSchemas;
use crate::schema::{Attribute, Block, Description, NestedBlock, Nesting, Parameter, Schema, Schemas, Signature};

const FORMAT_VERSION: &str = "1.0";

pub fn schemas_json(schemas: &AllSchemas) -> String {
    let providers = schemas.iter().map(|(source, schemas)| (source, provider(&**schemas)));
    Json::object().with("format_version", FORMAT_VERSION).with_any("provider_schemas", Json::map(providers)).to_text()
}

fn provider(schemas: &dyn Schemas) -> Json {
    let types = |mode| {
        let names = schemas.type_names(mode).into_iter();
        Json::map(names.filter_map(|name| schemas.resource(mode, &name).map(|each| (name, schema(&each)))))
    };
    let lists = schemas.list_names().into_iter().filter_map(|name| schemas.list(&name).map(|it| (name, schema(&it))));
    // An action is never stored, so its schema has no version.
    let action = |name: Str| {
        let schema = schemas.resource(Mode::Action, &name)?;
        Some((name, Json::object().with("block", block(&schema.block))))
    };
    Json::object()
        .with("provider", schema(&schemas.provider()))
        .with_any("resource_schemas", types(Mode::Managed))
        .with_any("data_source_schemas", types(Mode::Data))
        .with_any("ephemeral_resource_schemas", types(Mode::Ephemeral))
        .with_any("list_resource_schemas", Json::map(lists))
        .with_any("action_schemas", Json::map(schemas.type_names(Mode::Action).into_iter().filter_map(action)))
        .with_any("functions", Json::map(schemas.functions().iter().map(|(name, each)| (name, function(each)))))
}

fn schema(schema: &Schema) -> Json {
    Json::object().with("version", schema.version).with("block", block(&schema.block))
}

fn described(object: Json, description: &Description, deprecated: bool) -> Json {
    object
        .with_any("description", description.text.clone())
        .with("description_kind", if description.markdown { "markdown" } else { "plain" })
        .with_any("deprecated", deprecated)
}

fn attributes(block: &Block) -> Json {
    Json::object()
        .with_any("attributes", Json::map(block.attributes.iter().map(|(name, each)| (name, attribute(each)))))
}

fn block(block: &Block) -> Json {
    let nested = Json::map(block.blocks.iter().map(|(name, each)| (name, block_type(each))));
    described(attributes(block).with_any("block_types", nested), &block.description, block.deprecated)
}

fn block_type(nested: &NestedBlock) -> Json {
    let bound = |count: u64| Some(count).filter(|&count| count != 0);
    Json::object()
        .with("nesting_mode", nesting(nested.nesting))
        .with("block", block(&nested.block))
        .with("min_items", bound(nested.min_items))
        .with("max_items", bound(nested.max_items))
}

fn nesting(nesting: Nesting) -> &'static str {
    match nesting {
        Nesting::Single => "single",
        Nesting::Group => "group",
        Nesting::List => "list",
        Nesting::Set => "set",
        Nesting::Map => "map",
    }
}

fn attribute(attribute: &Attribute) -> Json {
    let typed = match &attribute.nested {
        Some(nested) => {
            Json::object().with("nested_type", attributes(&nested.block).with("nesting_mode", nesting(nested.nesting)))
        }
        None => Json::object().with("type", Json::Type(attribute.ty.clone())),
    };
    described(typed, &attribute.description, attribute.deprecated)
        .with_any("required", attribute.required)
        .with_any("optional", attribute.optional)
        .with_any("computed", attribute.computed)
        .with_any("sensitive", attribute.sensitive)
        .with_any("write_only", attribute.write_only)
}

fn function(signature: &Signature) -> Json {
    Json::object()
        .with("description", signature.description.clone())
        .with("summary", signature.summary.clone())
        .with("return_type", Json::Type(signature.returns.clone()))
        .with_any("parameters", Json::list(signature.parameters.iter().map(parameter)))
        .with("variadic_parameter", signature.variadic.as_ref().map(parameter))
}

fn parameter(parameter: &Parameter) -> Json {
    Json::object()
        .with("name", &parameter.name)
        .with("description", parameter.description.clone())
        .with("type", Json::Type(parameter.ty.clone()))
        .with_any("is_nullable", parameter.allow_null)
}
