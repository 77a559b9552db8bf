//! Decodes `resource`, `data`, `ephemeral` and `action` blocks: their meta-arguments, lifecycle and provisioners.

use std::sync::Arc;

use super::content::Content;
use super::statics::Traversal;
use super::{Decoder, ProviderUse};
use crate::Str;
use crate::address::{Mode, ModulePath, ProviderConfigAddr, ResourceName};
use crate::config::parse::with_templates;
use crate::config::syntax::{Access, Block, Body, Expr};
use crate::config::{
    IgnoreChanges, ProviderBinding, Provisioner, ProvisionerKind, Reference, Repetition, Resource, Subject,
};
use crate::diagnostic::Span;
use crate::value::{Path, Step};

impl Decoder<'_> {
    pub(super) fn resource(&mut self, block: Block, mode: Mode, check: Option<Str>) {
        let [type_name, name] = self.names(&block);
        let mut content = Content::new(block);
        let span = content.span();
        let provider = self.resource_provider(&mut content, &type_name);
        let source = self.declared.module.provider_source(&provider.name.0);
        let config = ProviderConfigAddr { module: ModulePath::default(), source, alias: provider.name.1.clone() };
        // An action has no lifecycle and no `depends_on`, so none is taken, and any is reported.
        let mut nothing =
            Content::new(Block { kind: "action".into(), labels: Vec::new(), body: Body::empty(span.clone()) });
        let is_action = mode == Mode::Action;
        let mut lifecycle = self.lifecycle(if is_action { &mut nothing } else { &mut content });
        let mut resource = Resource {
            name: ResourceName { mode, type_name, name },
            body: Body::empty(span.clone()),
            repetition: self.repetition(&mut content, &mut lifecycle),
            provider_name: provider.name.clone(),
            provider: ProviderBinding { config, key: None },
            depends_on: self.depends_on(if is_action { &mut nothing } else { &mut content }),
            create_before_destroy: false,
            prevent_destroy: None,
            skip_destroy: false,
            ignore_changes: IgnoreChanges::Paths(Vec::new()),
            replace_triggered_by: Vec::new(),
            preconditions: self.conditions(&mut lifecycle, "precondition", None),
            postconditions: self.conditions(&mut lifecycle, "postcondition", None),
            action_triggers: Vec::new(),
            provisioners: Vec::new(),
            connections: Vec::new(),
            check,
            span,
        };
        if mode == Mode::Managed {
            self.managed(&mut resource, &mut content, &mut lifecycle);
        }
        if resource.check.is_some() && (resource.repetition.expr().is_some() || lifecycle.span() != resource.span) {
            let detail = "A data source inside a check cannot have count, for_each or a lifecycle block.";
            self.report.error(&resource.span, "Invalid data source", detail);
        }
        lifecycle.finish(self.report);
        resource.body = if is_action { self.action_config(content) } else { content.rest(self.report) };
        if let Some(first) = self.declared.module.resources.get(&resource.name) {
            return self.report.duplicate(&resource.span, "data block", &resource.name.to_string(), &first.span);
        }
        self.declared.resource_providers.insert(resource.name.clone(), provider);
        self.declared.module.resources.insert(resource.name.clone(), resource);
    }

    fn resource_provider(&mut self, content: &mut Content, type_name: &str) -> ProviderUse {
        content.take("provider", self.report).and_then(|written| self.provider_use(&written.value)).unwrap_or_else(
            || {
                let implied = type_name.split('_').next().unwrap_or(type_name);
                self.check_provider_name(implied, &content.span());
                ProviderUse { name: (implied.into(), None), key: None, span: content.span() }
            },
        )
    }

    /// The `lifecycle` block, or else an empty one with the span of the block around it.
    pub(super) fn lifecycle(&mut self, content: &mut Content) -> Content {
        Content::new(content.block("lifecycle", self.report).unwrap_or_else(|| Block {
            kind: "lifecycle".into(),
            labels: Vec::new(),
            body: Body::empty(content.span()),
        }))
    }

    pub(super) fn repetition(&mut self, content: &mut Content, lifecycle: &mut Content) -> Repetition {
        let given = [
            self.optional_expr(content, "count").map(Repetition::Count),
            self.optional_expr(content, "for_each").map(Repetition::ForEach),
            self.optional_expr(lifecycle, "enabled").map(Repetition::Enabled),
        ];
        let mut given = given.into_iter().flatten();
        let first = given.next().unwrap_or_default();
        if let Some(second) = given.next().as_ref().and_then(Repetition::expr) {
            self.report.error(&second.span, "Conflicting arguments", "Use only one of count, for_each and enabled.");
        }
        first
    }

    fn managed(&mut self, resource: &mut Resource, content: &mut Content, lifecycle: &mut Content) {
        resource.create_before_destroy = self.flag(lifecycle, "create_before_destroy").unwrap_or(false);
        resource.prevent_destroy = self.optional_expr(lifecycle, "prevent_destroy");
        resource.skip_destroy = self.flag(lifecycle, "destroy") == Some(false);
        if &*resource.name.type_name == "terraform_data" {
            let as_json = content.take("store", self.report).map(|store| store.name_span);
            for store in content.blocks("store").into_iter().map(|store| store.body.span).chain(as_json) {
                self.report.too_new(&store, "The store block of terraform_data", "Terraform 1.16");
            }
        }
        if let Some(ignored) = lifecycle.take("ignore_changes", self.report) {
            resource.ignore_changes = self.ignore_changes(&ignored.value);
        }
        if let Some(triggers) = lifecycle.take("replace_triggered_by", self.report) {
            let triggers = self.list(&triggers.value, "replace_triggered_by").iter();
            resource.replace_triggered_by = triggers.filter_map(|trigger| self.trigger(trigger)).collect();
        }
        resource.action_triggers =
            lifecycle.blocks("action_trigger").into_iter().map(|it| self.action_trigger(it)).collect();
        let shared = self.connection(content);
        for block in content.blocks("provisioner") {
            let (provisioner, connection) = self.provisioner(block, shared.as_ref());
            resource.connections.extend(connection);
            resource.provisioners.push(provisioner);
        }
        resource.connections.extend(shared);
    }

    fn ignore_changes(&mut self, value: &Arc<Expr>) -> IgnoreChanges {
        if value.as_keyword().as_deref() == Some("all") {
            return IgnoreChanges::All;
        }
        IgnoreChanges::Paths(self.list(value, "ignore_changes").iter().filter_map(|item| self.ignored(item)).collect())
    }

    fn ignored(&mut self, item: &Expr) -> Option<(Path, Span)> {
        if item.as_text().is_some_and(|text| &**text == "*") {
            return self.invalid(&item.span, "ignore_changes", "To ignore everything, write ignore_changes = all.");
        }
        let item = self.unquoted(item)?;
        let Traversal { root, steps, span } = self.fixed_traversal(item, "ignore_changes")?;
        let steps = [Step::Attribute(root)].into_iter().chain(steps.iter().filter_map(Access::as_step));
        Some((Path(steps.collect()), span))
    }

    fn trigger(&mut self, item: &Expr) -> Option<Expr> {
        const WHAT: &str = "replace_triggered_by";
        let trigger = self.native(item)?;
        let Traversal { root, steps, span } = self.traversal(trigger.clone(), WHAT)?;
        let target = self.report.found.keep(Reference::parse(&root, &steps, &span))?;
        if !matches!(target.subject, Subject::Resource(ResourceName { mode: Mode::Managed, .. })) {
            let detail =
                "Name a managed resource or its attribute. To follow another value, put it in a terraform_data.";
            return self.invalid(&span, WHAT, detail);
        }
        match trigger
            .references()
            .iter()
            .skip(1)
            .find(|key| !matches!(key.subject, Subject::CountIndex | Subject::EachKey))
        {
            Some(key) => self.invalid(&key.span, WHAT, "A key here may use only count.index and each.key."),
            None => Some(trigger),
        }
    }

    pub(super) fn connection(&mut self, content: &mut Content) -> Option<Body> {
        content.block("connection", self.report).map(|block| with_templates(block.body, &mut self.report.found))
    }

    /// With its own `connection` block. `shared` is that of the block around it.
    pub(super) fn provisioner(&mut self, block: Block, shared: Option<&Body>) -> (Provisioner, Option<Body>) {
        let (name, span) = (&block.labels[0], &block.body.span);
        let kind = ProvisionerKind::ALL.into_iter().find(|kind| kind.name() == &**name).unwrap_or_else(|| {
            let detail = format!("settle does not run the {name} provisioner, only local-exec, remote-exec and file.");
            self.report.misspelt(
                span,
                "Unsupported provisioner",
                detail,
                name,
                ProvisionerKind::ALL.map(ProvisionerKind::name),
            );
            ProvisionerKind::LocalExec
        });
        let mut content = Content::new(block);
        let on_destroy = self.choice(&mut content, "when", ["create", "destroy"]);
        let continue_on_failure = self.choice(&mut content, "on_failure", ["fail", "continue"]);
        let own = self.connection(&mut content);
        let body = content.rest(self.report);
        if on_destroy {
            own.iter().chain(shared).chain([&body]).for_each(|body| self.check_destroy_references(body));
        }
        let mut connection = own.as_ref().or(shared).filter(|_| kind != ProvisionerKind::LocalExec).cloned();
        if let (Some(merged), Some(own), Some(shared)) = (&mut connection, &own, shared) {
            merged.attributes.extend(shared.attributes.iter().filter(|it| own.attribute(&it.name).is_none()).cloned());
        }
        (Provisioner { kind, connection, body, on_destroy, continue_on_failure }, own)
    }

    fn check_destroy_references(&mut self, body: &Body) {
        use Subject::*;
        for Reference { subject, span, .. } in body.references() {
            if matches!(subject, Variable(_) | Local(_) | Resource(_) | Module { .. } | EachValue) {
                let detail = "A destroy provisioner and its connection may use only self, count.index, each.key, path \
                              and terraform, since all else may be gone by then. Keep the value in the resource itself.";
                self.report.error(&span, "Invalid reference from destroy provisioner", detail);
            }
        }
    }
}
