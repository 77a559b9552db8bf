//! The configuration as JSON, which cost and policy tools read.

use super::document::Json;
use super::expressions::{self, arguments, depends_on, expression};
use super::providers::Providers;
use crate::address::Mode;
use crate::config::{Config, Module, ModuleCall, Output, Repetition, Resource, Variable};
use crate::diagnostic::Result;
use crate::eval;
use crate::render::objects::{AllSchemas, schema_of};
use crate::value::Type;

pub fn configuration_json(config: &Config, schemas: &AllSchemas) -> Result<String> {
    Ok(configuration(config, schemas)?.to_text())
}

pub(super) fn configuration(config: &Config, schemas: &AllSchemas) -> Result<Json> {
    let tree = Tree { config, schemas, providers: Providers::of(config) };
    Ok(Json::object()
        .with_any("provider_config", tree.providers.to_json(schemas))
        .with("root_module", tree.module(config.root())?))
}

struct Tree<'a> {
    config: &'a Config,
    schemas: &'a AllSchemas,
    providers: Providers<'a>,
}

impl Tree<'_> {
    fn module(&self, module: &Module) -> Result<Json> {
        let (actions, mut resources): (Vec<_>, Vec<_>) =
            module.resources.values().partition(|it| it.name.mode == Mode::Action);
        resources.sort_by_cached_key(|each| (each.name.mode != Mode::Managed, each.name.to_string()));
        let resources = resources.into_iter().map(|resource| self.resource(module, resource));
        let calls = module.calls.iter().map(|(name, call)| Ok((name, self.call(module, call)?)));
        let variables = module.variables.iter().map(|(name, each)| Ok((name, variable(each)?)));
        Ok(Json::object()
            .with_any("outputs", Json::map(module.outputs.iter().map(|(name, each)| (name, output(each)))))
            .with_any("resources", Json::List(resources.collect::<Result<_>>()?))
            .with_any("module_calls", Json::map(calls.collect::<Result<Vec<_>>>()?))
            .with_any("variables", Json::map(variables.collect::<Result<Vec<_>>>()?))
            .with_any("actions", Json::list(actions.into_iter().map(|action| self.action(module, action)))))
    }

    fn action(&self, module: &Module, action: &Resource) -> Json {
        let json = Json::object()
            .with("address", Json::text(&action.name))
            .with("type", &action.name.type_name)
            .with("name", &action.name.name)
            .with("provider_config_key", self.providers.key_for(&module.path, &action.provider_name));
        repeated(json, &action.repetition)
    }

    fn resource(&self, module: &Module, resource: &Resource) -> Result<Json> {
        let name = &resource.name;
        let schema = schema_of(self.schemas, &resource.provider.config.source, name)?;
        let provisioners = resource.provisioners.iter().map(|provisioner| {
            Json::object()
                .with("type", provisioner.kind.name())
                .with_any("expressions", arguments(&provisioner.body.attributes))
        });
        let json = Json::object()
            .with("address", Json::text(name))
            .with("mode", name.mode)
            .with("type", &name.type_name)
            .with("name", &name.name)
            .with("provider_config_key", self.providers.key_for(&module.path, &resource.provider_name))
            .with_any("provisioners", Json::list(provisioners))
            .with_any("expressions", expressions::body(&resource.body, &schema.block))
            .with("schema_version", schema.version);
        Ok(repeated(json, &resource.repetition).with_any("depends_on", depends_on(&resource.depends_on)))
    }

    fn call(&self, caller: &Module, call: &ModuleCall) -> Result<Json> {
        let json =
            Json::object().with("source", &call.source).with_any("expressions", arguments(call.arguments.values()));
        Ok(repeated(json, &call.repetition)
            .with("module", self.module(&self.config.modules[&caller.path.child(&call.name)])?)
            .with_any("version_constraint", call.version.as_ref().map(Json::text))
            .with_any("depends_on", depends_on(&call.depends_on)))
    }
}

fn repeated(json: Json, repetition: &Repetition) -> Json {
    match repetition {
        Repetition::Count(expr) => json.with_any("count_expression", expression(expr)),
        Repetition::ForEach(expr) => json.with_any("for_each_expression", expression(expr)),
        Repetition::Single | Repetition::Enabled(_) => json,
    }
}

fn output(output: &Output) -> Json {
    Json::object()
        .with_any("sensitive", output.sensitive)
        .with_any("ephemeral", output.ephemeral)
        .with_any("deprecated", output.deprecated.as_ref())
        .with("expression", expression(&output.value))
        .with_any("depends_on", depends_on(&output.depends_on))
        .with_any("description", output.description.as_ref())
}

fn variable(variable: &Variable) -> Result<Json> {
    let default = variable.default.as_ref().map(|_| eval::variable(variable, None, None)).transpose()?;
    Ok(Json::object()
        .with("type", variable.ty.clone().filter(|ty| *ty != Type::Dynamic).map(Json::Type))
        .with("default", default.as_ref().map(Json::known))
        .with_any("description", variable.description.as_ref())
        .with_any("required", default.is_none())
        .with_any("sensitive", variable.sensitive)
        .with_any("ephemeral", variable.ephemeral)
        .with_any("deprecated", variable.deprecated.as_ref()))
}
