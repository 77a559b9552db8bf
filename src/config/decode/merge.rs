//! Gathers the blocks of a module's files, finds duplicates, and applies override files, all before any decoding.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::content::Content;
use super::{Decoder, ParsedFile, shape, statics};
use crate::Str;
use crate::config::report::Report;
use crate::config::syntax::{Attribute, Block, Body, ExprKind};

#[derive(Default)]
pub struct Merged {
    pub settings: Settings,
    pub locals: BTreeMap<Str, Attribute>,
    /// All but `terraform` and `locals` blocks.
    pub blocks: Vec<Block>,
    /// Where each block that has a name is in `blocks`, by its kind and name.
    named: HashMap<(Str, String), usize>,
}

/// What the `terraform` blocks hold.
#[derive(Default)]
pub struct Settings {
    pub required_versions: Vec<Attribute>,
    pub required_providers: BTreeMap<Str, Attribute>,
    pub provider_meta: BTreeMap<Str, Block>,
    /// A `backend` or `cloud` block.
    pub storage: Option<Block>,
    /// The one outside override files comes first.
    pub encryption: Vec<Block>,
    pub experiments: Vec<Attribute>,
    pub languages: Vec<Attribute>,
    /// The one `required_providers` block outside override files.
    requirements_span: Option<crate::diagnostic::Span>,
}

pub fn merge(mut files: Vec<ParsedFile>, report: &mut Report) -> Merged {
    let mut merged = Merged::default();
    files.sort_by_key(|file| file.is_override);
    for ParsedFile { mut body, is_override, .. } in files {
        shape::expand(shape::FILE, &mut body, report);
        let mut file = Content::new(Block { kind: shape::FILE.into(), labels: Vec::new(), body });
        merged.settings.add(file.blocks("terraform"), is_override, report);
        for locals in file.blocks("locals") {
            Decoder::only_attributes(report, locals.body)
                .into_iter()
                .for_each(|local| merged.local(local, is_override, report));
        }
        for block in shape::nested(shape::FILE).iter().flat_map(|(kind, _)| file.blocks(kind)) {
            if is_override { merged.overlay(block, report) } else { merged.declare(block, report) }
        }
        file.finish(report);
    }
    merged
}

/// The kind and name of a block, if no other block may share them.
fn identity(block: &Block) -> Option<(Str, String)> {
    let alias = block.body.attribute("alias").filter(|_| &*block.kind == "provider");
    let alias = alias.and_then(|alias| statics::constant_text(&alias.value));
    let parts: Vec<_> = block.labels.iter().cloned().chain(alias).collect();
    (!parts.is_empty()).then(|| (block.kind.clone(), parts.join(".")))
}

impl Merged {
    fn local(&mut self, local: Attribute, is_override: bool, report: &mut Report) {
        let (name, span) = (&local.name, &local.name_span);
        match (self.locals.get(name), is_override) {
            (Some(first), false) => report.duplicate(span, "local value", name, &first.name_span),
            (None, true) => {
                let detail = format!("No other file defines the local value {name}.");
                report.misspelt(span, "Nothing to override", detail, name, self.locals.keys());
            }
            _ => _ = self.locals.insert(name.clone(), local),
        }
    }

    fn declare(&mut self, block: Block, report: &mut Report) {
        if let Some(identity) = identity(&block) {
            if let Some(&first) = self.named.get(&identity) {
                let what = format!("{} block", block.kind);
                return report.duplicate(&block.body.span, &what, &identity.1, &self.blocks[first].body.span);
            }
            self.named.insert(identity, self.blocks.len());
        }
        self.blocks.push(block);
    }

    fn overlay(&mut self, block: Block, report: &mut Report) {
        let span = &block.body.span;
        let Some(identity) = identity(&block).filter(|_| &*block.kind != "check") else {
            return report.error(
                span,
                "Unsupported override",
                format!("{} blocks belong in ordinary files.", block.kind),
            );
        };
        let (kind, name) = &identity;
        match self.named.get(&identity) {
            Some(&base) => overlay(kind, &mut self.blocks[base].body, block.body, report),
            None if &**kind == "provider" && block.body.attribute("alias").is_none() => self.declare(block, report),
            None => {
                let known = self.blocks.iter().filter(|each| each.kind == *kind).map(|each| each.labels.join("."));
                let detail = format!("No other file has a {kind} block named {name}.");
                report.misspelt(span, "Nothing to override", detail, name, known);
            }
        }
    }
}

/// An argument replaces its namesake, and nested blocks replace all those of their type. `lifecycle` is merged instead.
fn overlay(kind: &str, base: &mut Body, mut over: Body, report: &mut Report) {
    over.attributes.retain(|attribute| overrides(kind, attribute, report));
    let is_condition = |block: &mut Block| {
        matches!(kind, "variable" | "output" | "lifecycle")
            && &*block.kind != "action_trigger"
            && shape::nested(kind).iter().any(|(name, _)| **name == *block.kind)
    };
    for condition in over.blocks.extract_if(.., is_condition) {
        report.error(
            &condition.body.span,
            "Unsupported override",
            format!("{} blocks belong in ordinary files.", condition.kind),
        );
    }
    for inner in over.blocks.extract_if(.., |block| matches!(&*block.kind, "lifecycle" | "_")) {
        if !base.blocks.iter().any(|block| block.kind == inner.kind) {
            let body = Body::empty(inner.body.span.clone());
            base.blocks.push(Block { kind: inner.kind.clone(), labels: Vec::new(), body });
        }
        if let Some(outer) = base.blocks.iter_mut().find(|block| block.kind == inner.kind) {
            overlay(&inner.kind, &mut outer.body, inner.body, report);
        }
    }
    expand_dynamic(base);
    expand_dynamic(&mut over);
    let replaced: HashSet<_> =
        over.attributes.iter().map(|each| &each.name).chain(over.blocks.iter().map(type_made)).collect();
    base.attributes.retain(|attribute| !replaced.contains(&attribute.name));
    base.blocks.retain(|block| !replaced.contains(type_made(block)));
    base.attributes.extend(over.attributes);
    base.blocks.extend(over.blocks);
}

/// Whether an argument in an override file takes effect, as in OpenTofu.
fn overrides(kind: &str, Attribute { name, name_span, value, .. }: &Attribute, report: &mut Report) -> bool {
    let is_empty = matches!(&value.kind, ExprKind::Tuple(items) if items.is_empty())
        || matches!(&value.kind, ExprKind::Object(items) if items.is_empty());
    match (kind, &**name) {
        ("_", _) => return true,
        (_, "depends_on") | ("lifecycle", "ignore_changes") | ("module", "providers") if is_empty => {}
        (_, "depends_on") => report.error(name_span, "Unsupported override", "depends_on belongs in ordinary files."),
        ("lifecycle", "replace_triggered_by" | "enabled") | ("provider", "for_each") => {
            report.warn(name_span, "Override has no effect", format!("{name} counts only in ordinary files."));
        }
        _ => return true,
    }
    false
}

/// Shows which types of block the `dynamic` property of a JSON body makes.
fn expand_dynamic(body: &mut Body) {
    body.attributes.retain(|attribute| {
        let is_dynamic = attribute.from_json && &*attribute.name == "dynamic";
        !is_dynamic || attribute.json_blocks(1).map(|blocks| body.blocks.extend(blocks)).is_err()
    });
}

fn type_made(block: &Block) -> &Str {
    block.labels.first().filter(|_| &*block.kind == "dynamic").unwrap_or(&block.kind)
}

impl Settings {
    /// Takes in the `terraform` blocks of one file.
    fn add(&mut self, blocks: Vec<Block>, is_override: bool, report: &mut Report) {
        let mut versions = Vec::new();
        for block in blocks {
            let mut content = Content::new(block);
            versions.extend(content.take("required_version", report));
            self.experiments.extend(content.take("experiments", report));
            self.languages.extend(content.take("language", report));
            for encryption in content.blocks("encryption") {
                match self.encryption.first().filter(|_| !is_override) {
                    Some(first) => {
                        report.duplicate(&encryption.body.span, "encryption block", "encryption", &first.body.span);
                    }
                    None => self.encryption.push(encryption),
                }
            }
            for storage in content.blocks("backend").into_iter().chain(content.blocks("cloud")) {
                let span = storage.body.span.clone();
                if let Some(first) = self.storage.replace(storage).filter(|_| !is_override) {
                    report.duplicate(&span, "backend", "A backend", &first.body.span);
                }
            }
            for meta in content.blocks("provider_meta") {
                let (name, span) = (meta.labels[0].clone(), meta.body.span.clone());
                if let Some(first) = self.provider_meta.insert(name.clone(), meta).filter(|_| !is_override) {
                    report.duplicate(&span, "provider_meta block", &name, &first.body.span);
                }
            }
            for requirements in content.blocks("required_providers") {
                self.add_requirements(requirements.body, is_override, report);
            }
            content.finish(report);
        }
        if is_override && !versions.is_empty() {
            self.required_versions.clear();
        }
        self.required_versions.extend(versions);
    }

    fn add_requirements(&mut self, body: Body, is_override: bool, report: &mut Report) {
        if let Some(first) = self.requirements_span.replace(body.span.clone()).filter(|_| !is_override) {
            report.duplicate(&body.span, "required_providers block", "required_providers", &first);
        }
        let entries = Decoder::only_attributes(report, body).into_iter();
        self.required_providers.extend(entries.map(|entry| (entry.name.clone(), entry)));
    }
}
