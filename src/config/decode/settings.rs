//! Decodes what `terraform` blocks hold, and `provider` blocks.

use super::content::Content;
use super::merge::Settings;
use super::{Decoder, WrittenProvider};
use crate::Str;
use crate::address::ProviderSource;
use crate::config::parse::with_templates;
use crate::config::syntax::{Attribute, Block, Expr, ExprKind};
use crate::config::{Backend, Constraints, ProviderBlock, RequiredProvider};
use crate::diagnostic::Span;

impl Decoder<'_> {
    pub(super) fn settings(&mut self, settings: Settings) {
        settings.languages.iter().for_each(|edition| self.edition(&edition.value, "TF2021"));
        settings.experiments.iter().for_each(|experiments| self.experiments(&experiments.value));
        settings.storage.into_iter().chain(settings.encryption).for_each(|block| self.storage(block));
        settings.required_providers.into_values().for_each(|entry| self.requirement(entry));
        for (name, meta) in settings.provider_meta {
            self.check_provider_name(&name, &meta.body.span);
            for reference in meta.body.references() {
                self.report.error(&reference.span, "Variables not allowed", "provider_meta takes only literal values.");
            }
            let source = self.declared.module.provider_source(&name);
            self.declared.module.provider_meta.insert(source, meta.body);
        }
    }

    /// A `backend`, `cloud` or `encryption` block.
    fn storage(&mut self, Block { kind, labels, body }: Block) {
        match labels.first() {
            _ if !self.is_root => {
                let detail =
                    format!("Only the root module says how the state is kept, so this {kind} block has no effect.");
                self.report.warn(&body.span, "State settings ignored", detail);
            }
            Some(backend) => {
                let body = with_templates(body, &mut self.report.found);
                self.declared.module.backend = Some(Backend { kind: backend.clone(), body });
            }
            None if &*kind == "encryption" => {
                let decoded = self.encryption(Block { kind, labels, body });
                self.declared.module.encryption.get_or_insert_default().merge(decoded);
            }
            None => {
                let detail =
                    format!("settle does not support the {kind} block. Use a backend without it, or OpenTofu.");
                self.report.error(&body.span, format!("Unsupported {kind} block"), detail);
            }
        }
    }

    pub(super) fn constraints(&mut self, value: &Expr) -> Option<(Constraints, Span)> {
        const WHAT: &str = "version constraint";
        if value.is_null() {
            return None;
        }
        match Constraints::parse(&self.text_of(value, WHAT)?) {
            Ok(constraints) => Some((constraints, value.span.clone())),
            Err(cause) => self.invalid(&value.span, WHAT, cause + "."),
        }
    }

    fn requirement(&mut self, Attribute { name, name_span, value, .. }: Attribute) {
        self.check_provider_name(&name, &name_span);
        let mut required = self.required_provider(&name, &name_span).clone();
        match &value.kind {
            ExprKind::Object(items) => {
                items.iter().for_each(|(key, value)| self.requirement_item(&name, key, value, &mut required));
            }
            _ => required.version = self.constraints(&value),
        }
        self.declared.module.required_providers.insert(name, required);
    }

    /// The entry of `required_providers` with this name, which starts as what the name implies.
    fn required_provider(&mut self, name: &Str, span: &Span) -> &mut RequiredProvider {
        self.declared.requirement_spans.entry(name.clone()).or_insert_with(|| span.clone());
        let implied = || RequiredProvider {
            source: ProviderSource::implied(name),
            names_host: false,
            version: None,
            aliases: Vec::new(),
        };
        self.declared.module.required_providers.entry(name.clone()).or_insert_with(implied)
    }

    fn requirement_item(&mut self, name: &Str, key: &Expr, value: &Expr, required: &mut RequiredProvider) {
        const ALIASES: &str = "configuration_aliases";
        match key.as_text().map_or("", |key| key) {
            "version" | "source" if !value.references().is_empty() => {
                self.report.too_new(&value.span, "A variable or local value in required_providers", "Terraform 1.17");
            }
            "version" => required.version = self.constraints(value),
            "source" => match self.text_of(value, "provider source").map(|text| (text.parse::<ProviderSource>(), text))
            {
                Some((Ok(source), _)) if source.name.starts_with("terraform-") => {
                    let short = source.name.trim_start_matches("terraform-").trim_start_matches("provider-");
                    let detail =
                        format!("That prefix is part of a repository's name. Write {}/{short}.", source.namespace);
                    self.report.error(&value.span, "Invalid provider source", detail);
                }
                Some((Ok(source), text)) => {
                    required.source = source;
                    required.names_host = text.split('/').count() == 3;
                }
                Some((Err(error), _)) => self.report.error(&value.span, "Invalid provider source", format!("{error}.")),
                None => {}
            },
            ALIASES => {
                for item in self.list(value, ALIASES) {
                    match self.provider_use(item).map(|used| (used.name, used.key)) {
                        Some(((local, alias), None)) if local == *name => required.aliases.extend(alias),
                        Some(_) => {
                            self.report.error(&item.span, format!("Invalid {ALIASES}"), format!("Write {name}.ALIAS."))
                        }
                        None => {}
                    }
                }
            }
            other => {
                let detail = format!("A required provider has only source, version and {ALIASES}.");
                self.report.misspelt(&key.span, "Unsupported argument", detail, other, ["source", "version", ALIASES]);
            }
        }
    }

    pub(super) fn provider(&mut self, block: Block) {
        let local_name = block.labels[0].clone();
        let mut content = Content::new(block);
        let span = content.span();
        self.check_provider_name(&local_name, &span);
        let alias = self.text(&mut content, "alias");
        alias.iter().for_each(|alias| self.check_name(alias, &span));
        let for_each = self.optional_expr(&mut content, "for_each");
        if let (Some(for_each), None) = (&for_each, &alias) {
            self.report.error(&for_each.span, "Missing alias", "A provider block with for_each needs an alias.");
        }
        for reserved in ["count", "depends_on", "source"] {
            if let Some(argument) = content.take(reserved, self.report) {
                let detail =
                    format!("A provider block cannot have {reserved}. If it is the provider's own, put it in _ {{ }}.");
                self.report.error(&argument.name_span, "Reserved argument name", detail);
            }
        }
        let version = content.take("version", self.report).and_then(|version| self.constraints(&version.value));
        if let Some((constraints, span)) = &version {
            self.report.warn(span, "Version in a provider block is deprecated", "Move it to required_providers.");
            let (all, _) =
                self.required_provider(&local_name, span).version.get_or_insert((Constraints::default(), span.clone()));
            all.add(constraints);
        }
        let body = content.rest(self.report);
        let is_configured = version.is_some() || !body.attributes.is_empty() || !body.blocks.is_empty();
        let block = ProviderBlock { local_name: local_name.clone(), body, for_each, implied: false, evaluated: None };
        self.declared.providers.insert((local_name, alias), WrittenProvider { block, is_configured });
    }
}
