//! Evaluates what a run is given, and makes from it the configuration, the inputs and the stand-ins of an engine.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::scope::TestScope;
use super::stand_ins::{self, Given, StandIns};
use super::suite::Inputs;
use crate::Str;
use crate::address::{InstanceKey, Mode, ModulePath, ProviderConfigAddr, Target};
use crate::config::syntax::Body;
use crate::config::{
    Config, Dialect, Mock, Override, ProviderBlock, Repetition, StandIn, Subject, TestCommand, TestFile, TestProvider,
    TestRun,
};
use crate::diagnostic::{Diagnostic, Diagnostics, Result, Span};
use crate::eval::{self, Chance, CheckedBody, Environment, Expansion, Scope};
use crate::provider::Providers;
use crate::value::{Marks, Value};

#[derive(Clone)]
pub struct Prepared {
    /// With the test's providers in place of the module's own.
    pub config: Arc<Config>,
    pub inputs: Inputs,
    /// All that the run's `variables` block sets, whether or not the module declares it.
    pub values: BTreeMap<Str, Value>,
    pub stand_ins: Arc<StandIns>,
    pub dialect: Dialect,
}

impl Prepared {
    pub fn has_stand_ins(&self) -> bool {
        !self.stand_ins.mocks.is_empty() || !self.stand_ins.overrides.is_empty()
    }

    /// Whether an apply could make anything outside its state.
    pub fn may_make_real_objects(&self) -> bool {
        let resources = self.config.modules.values().flat_map(|module| module.resources.values());
        resources.filter(|resource| resource.name.mode == Mode::Managed).any(|resource| {
            !resource.provisioners.is_empty() || !self.stand_ins.mocks.contains_key(&resource.provider.config)
        })
    }
}

pub struct Preparation<'a> {
    pub file: &'a TestFile,
    pub run: &'a TestRun,
    pub config: &'a Config,
    pub scope: &'a TestScope<'a>,
    pub dialect: Dialect,
}

impl Preparation<'_> {
    pub async fn prepare(&self, providers: &dyn Providers) -> Result<Prepared> {
        let (inputs, values) = self.inputs()?;
        let mut config = self.config.clone();
        let mut stand_ins = StandIns {
            salt: format!("{} {}", self.file.name, self.run.state_key),
            keeps_values: self.dialect == Dialect::Terraform,
            run: self.run.name.clone(),
            ..StandIns::default()
        };
        for overrides in [&self.run.overrides, &self.file.overrides] {
            for (target, given) in self.overrides(overrides, None)? {
                match target {
                    Target::Module(address) => config.overridden_modules.push((address, given.values)),
                    Target::Resource(_) => stand_ins.overrides.push((target, given)),
                }
            }
        }

        let root = config.modules.get_mut(&ModulePath::default()).expect("a configuration has a root");
        let mut unused_mocks = Vec::new();
        for (address, provider) in self.providers() {
            // One that the module does not use may refer to a later run, or not be installed.
            let Some(block) = root.providers.get_mut(&address) else {
                unused_mocks.extend(provider.mock.as_ref().map(|_| provider));
                continue;
            };
            *block = self.configured(provider, &address, providers).await?;
            if let Some(mock) = &provider.mock {
                stand_ins.mocks.insert(address, self.mock(mock, &provider.block.body.span)?);
            }
        }
        // A mock that a slip in `providers` has left unused must not leave its work to the real provider.
        for mock in unused_mocks.into_iter().filter(|_| !self.run.providers.is_empty()) {
            let is_left_real = |(address, block): &(&ProviderConfigAddr, &ProviderBlock)| {
                let is_given = self.providers().iter().any(|(given, _)| given == *address);
                block.local_name == mock.block.local_name && !is_given
            };
            if let Some((address, _)) = root.providers.iter().find(is_left_real) {
                let detail =
                    format!("This run gives a mock to a provider that the module lacks, and none to {address}.");
                return Err(Diagnostic::error("Unused mock provider", detail).at(&self.run.span).into());
            }
        }
        // A provider whose functions are called must be running.
        let references = self.run.assert_references().into_iter();
        root.provided.extend(references.filter(|it| matches!(it.subject, Subject::ProviderFunction { .. })));
        let unconfigured = root.providers.iter().filter(|(_, block)| block.implied).filter_map(|(address, block)| {
            let name = format!("{}.{}", block.local_name, address.alias.as_ref()?);
            let detail = format!("The module needs {name}. Add a provider or mock_provider block with that alias.");
            Some(Diagnostic::error("Missing provider configuration", detail).at(&self.run.span))
        });
        unconfigured.collect::<Diagnostics>().or(())?;
        Ok(Prepared { config: config.into(), inputs, values, stand_ins: stand_ins.into(), dialect: self.dialect })
    }

    fn inputs(&self) -> Result<(Inputs, BTreeMap<Str, Value>)> {
        let (mut errors, mut inputs, mut values) = (Diagnostics::default(), Inputs::new(), BTreeMap::new());
        for (name, expr) in &self.run.values {
            values.extend(errors.keep(eval::evaluate(expr, self.scope)).map(|value| (name.clone(), value)));
        }
        for (name, declared) in &self.config.root().variables {
            let found = match self.run.values.get(name) {
                Some(expr) => values.get(name).map(|value| Some((value.clone(), Some(expr.span.clone())))),
                None => errors.keep(self.scope.variable(name)),
            };
            match found {
                Some(Some((value, span))) if !value.is_wholly_known() => {
                    errors.push(unknown(&format!("The value of var.{name}"), span.as_ref().unwrap_or(&self.run.span)));
                }
                Some(Some((value, span))) => {
                    // In OpenTofu only the variable's own declaration makes it sensitive.
                    let is_plain = self.dialect == Dialect::OpenTofu && value.marks_deep() == Marks::SENSITIVE;
                    inputs.insert(name.clone(), (if is_plain { value.unmarked_deep() } else { value }, span));
                }
                Some(None) if declared.default.is_none() => {
                    let detail = format!(
                        "The variable {name:?} ({}) has no default. Set it in a variables block, or with -var.",
                        declared.span
                    );
                    errors.push(Diagnostic::error("No value for required variable", detail).at(&self.run.span));
                }
                Some(None) | None => {}
            }
        }
        errors.dedup();
        errors.or((inputs, values))
    }

    /// The file's providers that the run gets, by their addresses in the module.
    fn providers(&self) -> Vec<(ProviderConfigAddr, &TestProvider)> {
        let root = self.config.root();
        let address = |(name, alias): &(Str, Option<Str>)| {
            let named = ProviderConfigAddr {
                module: ModulePath::default(),
                source: root.provider_source(name),
                alias: alias.clone(),
            };
            // Only a child module may say which provider goes by this name.
            let inherited = root.providers.keys().find(|it| it.source.name == *name && it.alias == *alias);
            inherited.filter(|_| !root.providers.contains_key(&named)).cloned().unwrap_or(named)
        };
        if self.run.providers.is_empty() {
            return self.file.providers.iter().map(|(name, provider)| (address(name), provider)).collect();
        }
        self.run.providers.iter().map(|(inner, (outer, _))| (address(inner), &self.file.providers[outer])).collect()
    }

    /// Its expressions are the test's, so the engine gets only their values.
    async fn configured(
        &self,
        provider: &TestProvider,
        address: &ProviderConfigAddr,
        providers: &dyn Providers,
    ) -> Result<ProviderBlock> {
        let (written, schema) = (&provider.block, providers.schemas(&address.source).await?.provider());
        let body = provider.mock.is_none().then(|| CheckedBody::new(&written.body, &schema.block)).transpose()?;
        let expansion =
            Expansion::of(&written.for_each.clone().map_or(Repetition::Single, Repetition::ForEach), self.scope)?;
        let mut instances = BTreeMap::new();
        for key in expansion.keys() {
            let scope = EachScope { outer: self.scope, expansion: &expansion, key: &key };
            let config = body.as_ref().map_or_else(|| Ok(schema.block.empty()), |body| body.evaluate(&scope))?;
            if !config.is_wholly_known() {
                return Err(unknown("The provider's configuration", &written.body.span).into());
            }
            instances.insert(key, config);
        }
        Ok(ProviderBlock {
            local_name: written.local_name.clone(),
            body: Body::empty(written.body.span.clone()),
            for_each: None,
            implied: false,
            evaluated: Some(instances),
        })
    }

    fn mock(&self, mock: &Mock, span: &Span) -> Result<stand_ins::Mock> {
        let mut defaults = BTreeMap::new();
        for (type_name, stand_in) in &mock.defaults {
            defaults.insert(type_name.clone(), self.given(stand_in, mock.during)?);
        }
        let otherwise = self.given(&StandIn { values: None, during: None, span: span.clone() }, mock.during)?;
        Ok(stand_ins::Mock { overrides: self.overrides(&mock.overrides, mock.during)?, defaults, otherwise })
    }

    /// Those that name an instance come before those that name its block.
    fn overrides(&self, overrides: &[Override], during: Option<TestCommand>) -> Result<Vec<(Target, Given)>> {
        let mut all = Vec::new();
        for Override { target, stand_in } in overrides.iter().filter(|each| self.config.declares(&each.target)) {
            all.push((target.clone(), self.given(stand_in, during)?));
        }
        all.sort_by_key(|(target, _)| std::cmp::Reverse(keys_in(target)));
        Ok(all)
    }

    fn given(&self, stand_in: &StandIn, during: Option<TestCommand>) -> Result<Given> {
        let mut values = Value::object::<Str>([]);
        if let Some(expr) = &stand_in.values {
            values = eval::evaluate(expr, self.scope)?.unmarked_deep();
            if !values.is_wholly_known() {
                return Err(unknown("This value", &expr.span).into());
            }
            if values.fields().is_none() && !values.is_null() {
                let detail = "Write an object of names and values, such as { id = \"example\" }.";
                return Err(Diagnostic::error("Invalid mock or override value", detail).at(&expr.span).into());
            }
        }
        let during = stand_in.during.or(during);
        let is_known_in_plan = during.map_or(self.dialect == Dialect::OpenTofu, |it| it == TestCommand::Plan);
        Ok(Given { values, is_known_in_plan, span: stand_in.span.clone() })
    }
}

fn unknown(what: &str, span: &Span) -> Diagnostic {
    let detail = format!("{what} is not known, because it comes from a run that only plans. Let that run apply.");
    Diagnostic::error("Reference to unknown value", detail).at(span)
}

fn keys_in(target: &Target) -> usize {
    let (module, last) = match target {
        Target::Module(module) => (module, None),
        Target::Resource(address) => (&address.resource.module, Some(&address.key)),
    };
    module.0.iter().map(|(_, key)| key).chain(last).filter(|key| **key != InstanceKey::None).count()
}

/// The scope of one instance of a provider block.
struct EachScope<'a> {
    outer: &'a dyn Scope,
    expansion: &'a Expansion,
    key: &'a InstanceKey,
}

impl Scope for EachScope<'_> {
    fn environment(&self) -> &Environment {
        self.outer.environment()
    }

    fn chance(&self) -> Option<&Chance> {
        self.outer.chance()
    }

    fn resolve(&self, subject: &Subject, span: &Span) -> Result<Value> {
        match (subject, self.expansion, self.key) {
            (Subject::EachKey, Expansion::Each(_), key) => Ok(key.into()),
            (Subject::EachValue, Expansion::Each(entries), InstanceKey::Str(key)) => {
                Ok(entries.get(key).expect("the key is one of the expansion's").clone())
            }
            (Subject::EachKey | Subject::EachValue, ..) => {
                Err(Diagnostic::error("Invalid reference", "each is only for a block that has for_each.")
                    .at(span)
                    .into())
            }
            _ => self.outer.resolve(subject, span),
        }
    }
}
