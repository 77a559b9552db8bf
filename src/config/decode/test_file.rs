//! Decodes test files and mock files.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::content::Content;
use super::{Declared, Decoder, shape};
use crate::Str;
use crate::address::{InstanceAddr, Mode, Target};
use crate::config::providers::display;
use crate::config::report::Report;
use crate::config::syntax::{Block, Body, Expr};
use crate::config::walk::Walk;
use crate::config::{
    Checkable, Dialect, Mock, ModuleCall, ModuleConstraints, Override, PlanOptions, ProviderName, Repetition, StandIn,
    TestCommand, TestFile, TestProvider, TestRun,
};
use crate::diagnostic::Span;

const MOCK_BLOCKS: [(&str, Mode); 2] = [("mock_resource", Mode::Managed), ("mock_data", Mode::Data)];
/// Each with the mode of its target, or none for a module.
const OVERRIDE_BLOCKS: [(&str, Option<Mode>); 3] =
    [("override_resource", Some(Mode::Managed)), ("override_data", Some(Mode::Data)), ("override_module", None)];

struct TestDecoder<'a> {
    /// For what a module has too.
    common: Decoder<'a>,
    needs_terraform: bool,
}

/// The file still lacks its name.
pub fn test_file(body: Body, report: &mut Report) -> TestFile {
    let (mut decoder, mut content) = TestDecoder::begin(shape::TEST_FILE, body, report);
    let mut file = TestFile { values: decoder.values(&mut content), ..TestFile::default() };
    for block in decoder.distinct(content.blocks("variable"), "variable") {
        decoder.needs_terraform = true;
        decoder.common.variable(block);
    }
    file.variables = std::mem::take(&mut decoder.common.declared.module.variables);
    file.providers = decoder.providers(&mut content);
    file.overrides = decoder.overrides(&mut content, &OVERRIDE_BLOCKS);
    let parallel = decoder.settings(&mut content);
    for block in decoder.distinct(content.blocks("run"), "run") {
        file.runs.push(decoder.run(block, parallel));
    }
    content.finish(decoder.common.report);
    decoder.check_passed_providers(&file);
    TestFile { needs_terraform: decoder.needs_terraform, ..file }
}

/// Adds what the file declares to `mock`.
pub fn mock_file(body: Body, mock: &mut Mock, report: &mut Report) {
    let (mut decoder, mut content) = TestDecoder::begin(shape::MOCK, body, report);
    decoder.mock_blocks(&mut content, mock);
    content.finish(decoder.common.report);
}

impl<'a> TestDecoder<'a> {
    fn begin(shape: &str, mut body: Body, report: &'a mut Report) -> (Self, Content) {
        shape::expand(shape, &mut body, report);
        let common = Decoder { declared: Declared::default(), is_root: true, dialect: Dialect::default(), report };
        let content = Content::new(Block { kind: shape::FILE.into(), labels: Vec::new(), body });
        (Self { common, needs_terraform: false }, content)
    }

    /// Without those that repeat an earlier one's label, which are reported.
    fn distinct(&mut self, mut blocks: Vec<Block>, what: &str) -> Vec<Block> {
        let mut seen: BTreeMap<Str, Span> = BTreeMap::new();
        blocks.retain(|block| {
            let (name, span) = (&block.labels[0], &block.body.span);
            let earlier = seen.entry(name.clone()).or_insert_with(|| span.clone());
            if earlier != span {
                self.common.report.duplicate(span, what, name, earlier);
            }
            earlier == span
        });
        blocks
    }

    /// Reports the malformed references in it.
    fn checked(&mut self, expr: Arc<Expr>) -> Arc<Expr> {
        let mut walk = Walk::default();
        walk.expr(&expr);
        self.common.report.found.extend(walk.malformed);
        expr
    }

    /// Whether runs are parallel unless they say.
    fn settings(&mut self, outer: &mut Content) -> bool {
        let Some(block) = outer.block("test", self.common.report) else { return false };
        self.needs_terraform = true;
        let mut content = Content::new(block);
        let parallel = self.common.flag(&mut content, "parallel");
        content.finish(self.common.report);
        parallel.unwrap_or(false)
    }

    fn values(&mut self, outer: &mut Content) -> BTreeMap<Str, Arc<Expr>> {
        let mut values: BTreeMap<Str, Arc<Expr>> = BTreeMap::new();
        let Some(block) = outer.block("variables", self.common.report) else { return values };
        for attribute in Decoder::only_attributes(self.common.report, block.body) {
            let (name, span) = (attribute.name.clone(), attribute.name_span.clone());
            let value = self.common.expr(attribute);
            if let Some(first) = values.insert(name.clone(), self.checked(value)) {
                self.common.report.duplicate(&span, "argument", &name, &first.span);
            }
        }
        values
    }

    fn providers(&mut self, outer: &mut Content) -> BTreeMap<ProviderName, TestProvider> {
        let mut providers: BTreeMap<ProviderName, TestProvider> = BTreeMap::new();
        for mut block in outer.blocks("provider").into_iter().chain(outer.blocks("mock_provider")) {
            let mock = (&*block.kind == "mock_provider").then(|| self.mock(&mut block));
            self.common.provider(block);
            let Some((name, written)) = self.common.declared.providers.pop_first() else { continue };
            let span = written.block.body.span.clone();
            let mut walk = Walk::default();
            walk.body(&written.block.body);
            self.common.report.found.extend(walk.malformed);
            if let Some(first) = providers.insert(name.clone(), TestProvider { block: written.block, mock }) {
                self.common.report.duplicate(&span, "provider", &display(&name), &first.block.body.span);
            }
        }
        providers
    }

    /// Leaves in the block only what a `provider` block has too.
    fn mock(&mut self, block: &mut Block) -> Mock {
        let mut content = Content::new(block.clone());
        block.body.blocks.clear();
        let common = ["alias", "for_each"].map(|name| content.take(name, self.common.report));
        block.body.attributes = common.into_iter().flatten().collect();

        let source = content.take("source", self.common.report).map(|source| source.value);
        self.needs_terraform |= source.is_some();
        let source = source.and_then(|source| Some((self.common.text_of(&source, "source")?, source.span.clone())));
        let mut mock = Mock { during: self.during(&mut content), source, ..Mock::default() };
        self.mock_blocks(&mut content, &mut mock);
        content.finish(self.common.report);
        mock
    }

    fn mock_blocks(&mut self, outer: &mut Content, mock: &mut Mock) {
        for (kind, mode) in MOCK_BLOCKS {
            for block in outer.blocks(kind) {
                let (type_name, span) = (block.labels[0].clone(), block.body.span.clone());
                let stand_in = self.stand_in(Content::new(block), "defaults");
                if let Some(first) = mock.defaults.insert((mode, type_name.clone()), stand_in) {
                    self.common.report.duplicate(&span, kind, &type_name, &first.span);
                }
            }
        }
        mock.overrides.extend(self.overrides(outer, &OVERRIDE_BLOCKS[..2]));
    }

    fn overrides(&mut self, outer: &mut Content, kinds: &[(&'static str, Option<Mode>)]) -> Vec<Override> {
        let mut all: Vec<Override> = Vec::new();
        for &(kind, mode) in kinds {
            for block in outer.blocks(kind) {
                let mut content = Content::new(block);
                let written = content.require("target", self.common.report);
                let stand_in = self.stand_in(content, if mode.is_some() { "values" } else { "outputs" });
                let Some(target) = written.and_then(|it| self.override_target(&it.value, kind, mode)) else { continue };
                if let Some(first) = all.iter().find(|other| other.target == target) {
                    self.common.report.duplicate(&stand_in.span, "override", &target.to_string(), &first.stand_in.span);
                }
                all.push(Override { target, stand_in });
            }
        }
        all
    }

    fn override_target(&mut self, written: &Expr, kind: &str, mode: Option<Mode>) -> Option<Target> {
        let target = self.address(written, "target")?;
        let named = match &target {
            Target::Module(_) => None,
            Target::Resource(address) => Some(address.mode()),
        };
        if named == mode {
            return Some(target);
        }
        let advice = match OVERRIDE_BLOCKS.iter().find(|(_, mode)| *mode == named) {
            Some((fitting, _)) => format!("Use {fitting}."),
            None => "Mock its provider instead.".into(),
        };
        self.common.invalid(&written.span, "target", format!("{kind} cannot stand in for {target}. {advice}"))
    }

    fn stand_in(&mut self, mut content: Content, argument: &'static str) -> StandIn {
        let values = self.common.optional_expr(&mut content, argument).map(|values| self.checked(values));
        let stand_in = StandIn { values, during: self.during(&mut content), span: content.span() };
        content.finish(self.common.report);
        stand_in
    }

    fn during(&mut self, content: &mut Content) -> Option<TestCommand> {
        let during = self.command(content, "override_during");
        self.needs_terraform |= during.is_some();
        during
    }

    fn command(&mut self, content: &mut Content, name: &'static str) -> Option<TestCommand> {
        let is_plan = self.keyword(content, name, ["apply", "plan"])?;
        Some(if is_plan { TestCommand::Plan } else { TestCommand::Apply })
    }

    /// Whether the argument is the second keyword, if it is given.
    fn keyword(&mut self, content: &mut Content, name: &'static str, keywords: [&str; 2]) -> Option<bool> {
        let value = content.take(name, self.common.report)?.value;
        let keyword = value.as_keyword().unwrap_or_default();
        if !keywords.contains(&&*keyword) {
            let form = if value.is_json() { "" } else { ", without quotes" };
            let detail = format!("Write {} or {}{form}.", keywords[0], keywords[1]);
            self.common.report.misspelt(&value.span, format!("Invalid {name}"), detail, &keyword, keywords);
        }
        Some(*keyword == *keywords[1])
    }

    /// `[*]` is the same as no key.
    fn address(&mut self, written: &Expr, what: &str) -> Option<Target> {
        let text = address_text(written);
        let parsed = text.parse().or_else(|_| text.replace("[*]", "").parse());
        let detail = "Write TYPE.NAME or module.NAME without quotes, with a key or enclosing modules where needed.";
        parsed.ok().or_else(|| self.common.invalid(&written.span, what, detail))
    }

    fn items(&mut self, content: &mut Content, name: &'static str) -> Vec<Expr> {
        let Some(list) = content.take(name, self.common.report) else { return Vec::new() };
        self.common.list(&list.value, name).to_vec()
    }

    fn run(&mut self, block: Block, parallel: bool) -> TestRun {
        let [name] = self.common.names(&block);
        let mut content = Content::new(block);
        let module = content.block("module", self.common.report).and_then(|block| self.helper(block, &name));
        let state_key = self.common.text(&mut content, "state_key");
        let own_parallel = self.common.flag(&mut content, "parallel");
        self.needs_terraform |= state_key.is_some() || own_parallel.is_some();
        let passed = content.take("providers", self.common.report).map(|map| self.common.passed_providers(&map.value));
        let expected = self.items(&mut content, "expect_failures");
        let run = TestRun {
            command: self.command(&mut content, "command").unwrap_or(TestCommand::Apply),
            options: self.plan_options(&mut content),
            values: self.values(&mut content),
            providers: passed.into_iter().flatten().map(|(inner, outer)| (inner, (outer.name, outer.span))).collect(),
            overrides: self.overrides(&mut content, &OVERRIDE_BLOCKS),
            asserts: self.common.conditions(&mut content, "assert", None),
            expect_failures: expected.iter().filter_map(|it| Some((self.checkable(it)?, it.span.clone()))).collect(),
            state_key: state_key.or_else(|| module.as_ref().map(|call| call.source.clone())).unwrap_or_default(),
            parallel: own_parallel.unwrap_or(parallel),
            span: content.span(),
            module,
            name,
        };
        for expr in run.asserts.iter().flat_map(|each| [&each.condition, &each.error_message]) {
            self.checked(expr.clone());
        }
        content.finish(self.common.report);
        run
    }

    fn helper(&mut self, block: Block, run: &Str) -> Option<ModuleCall> {
        let mut content = Content::new(block);
        let span = content.span();
        let source = content.require("source", self.common.report);
        let version =
            self.common.text(&mut content, "version").and_then(|text| match ModuleConstraints::parse(&text) {
                Ok(constraints) => Some(constraints),
                Err(cause) => self.common.invalid(&span, "version constraint", cause + "."),
            });
        content.finish(self.common.report);
        Some(ModuleCall {
            name: run.clone(),
            source: self.common.text_of(&source?.value, "module source")?,
            version,
            arguments: BTreeMap::new(),
            repetition: Repetition::Single,
            depends_on: Vec::new(),
            ignore_nested_deprecations: false,
            span,
        })
    }

    fn plan_options(&mut self, outer: &mut Content) -> PlanOptions {
        let Some(block) = outer.block("plan_options", self.common.report) else { return PlanOptions::default() };
        let mut content = Content::new(block);
        let (targets, replace) = (self.items(&mut content, "target"), self.items(&mut content, "replace"));
        let options = PlanOptions {
            refresh_only: self.keyword(&mut content, "mode", ["normal", "refresh-only"]).unwrap_or(false),
            skip_refresh: self.common.flag(&mut content, "refresh") == Some(false),
            replace: replace.iter().filter_map(|item| self.replaced(item)).collect(),
            targets: targets.iter().filter_map(|item| self.address(item, "target")).collect(),
        };
        if options.refresh_only && (options.skip_refresh || !options.replace.is_empty()) {
            let detail = "With mode = refresh-only there can be neither refresh = false nor replace.";
            self.common.report.error(&content.span(), "Incompatible plan options", detail);
        }
        content.finish(self.common.report);
        options
    }

    fn replaced(&mut self, item: &Expr) -> Option<InstanceAddr> {
        match self.address(item, "replace")? {
            Target::Resource(address) if address.mode() == Mode::Managed => Some(address),
            _ => self.common.invalid(&item.span, "replace", "Only an instance of a managed resource can be replaced."),
        }
    }

    fn checkable(&mut self, item: &Expr) -> Option<Checkable> {
        // Each has the form of a resource's address.
        let address = address_text(item).parse::<InstanceAddr>().ok().filter(|it| it.resource.module.is_root());
        let checkable = address.and_then(|address| {
            let name = address.resource.name.name.clone();
            match (address.mode(), &**address.type_name()) {
                (Mode::Managed, "var") => Some(Checkable::Variable(name)),
                (Mode::Managed, "output") => Some(Checkable::Output(name)),
                (Mode::Managed, "check") => Some(Checkable::Check(name)),
                (Mode::Managed, "local" | "run" | "path" | "terraform" | "each" | "count" | "self") => None,
                _ => Some(Checkable::Resource(address)),
            }
        });
        let detail = "Name a variable, output, check block, resource or data source of the module under test.";
        checkable.or_else(|| self.common.invalid(&item.span, "expect_failures", detail))
    }

    fn check_passed_providers(&mut self, file: &TestFile) {
        for (name, span) in file.runs.iter().flat_map(|run| run.providers.values()) {
            if !file.providers.contains_key(name) {
                let shown = display(name);
                let detail = format!("This file has no provider or mock_provider block for {shown}.");
                let known = file.providers.keys().map(display);
                self.common.report.misspelt(span, "Provider configuration not present", detail, &shown, known);
            }
        }
    }
}

/// In JSON an address is a string. As in a reference, it may start with `resource.`.
fn address_text(written: &Expr) -> &str {
    let text = written.as_text().filter(|_| written.is_json()).map_or(written.span.text(), |text| text);
    text.strip_prefix("resource.").unwrap_or(text)
}
