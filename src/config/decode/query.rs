//! Decodes `list` blocks, and puts them in the order that their references ask for.

use std::collections::BTreeSet;

use super::content::Content;
use super::{Decoder, ParsedFile};
use crate::address::{Mode, ResourceName};
use crate::config::parse::with_templates;
use crate::config::query::{List, QueryStep, step_named};
use crate::config::report::Report;
use crate::config::syntax::{Block, Body};
use crate::config::{Reference, Repetition};

/// The blocks that a query file shares with a module, with the number of their labels.
const SHARED_BLOCKS: [(&str, usize); 3] = [("provider", 1), ("variable", 1), ("locals", 0)];

/// Takes the `list` blocks out of a query file, and leaves a file that a module could have.
pub fn query_file(body: Body, report: &mut Report) -> ParsedFile {
    let mut shared = Body::empty(body.span.clone());
    let mut file = Content::new(Block { kind: "".into(), labels: Vec::new(), body });
    for (kind, labels) in SHARED_BLOCKS {
        shared.blocks.extend(blocks(&mut file, kind, labels, report));
    }
    let lists = blocks(&mut file, "list", 2, report);
    file.finish(report);
    ParsedFile { body: shared, is_override: false, lists }
}

/// In either syntax.
fn blocks(content: &mut Content, kind: &'static str, labels: usize, report: &mut Report) -> Vec<Block> {
    let mut found = content.blocks(kind);
    for property in content.json_properties(kind) {
        found.extend(report.found.keep(property.json_blocks(labels)).unwrap_or_default());
    }
    found.retain(|block| {
        if block.labels.len() != labels {
            report.error(&block.body.span, "Wrong number of labels", format!("A {kind} block takes {labels}."));
        }
        block.labels.len() == labels
    });
    found
}

impl Decoder<'_> {
    /// The module's locals must have been declared.
    pub(super) fn query(&mut self, blocks: Vec<Block>) {
        let mut steps: Vec<QueryStep> = Vec::new();
        for block in blocks {
            let Some(list) = self.list_block(block) else { continue };
            match steps.iter().find(|step| step.address() == list.address()) {
                Some(first) => self.report.duplicate(&list.span, "list block", &list.address(), first.span()),
                None => steps.push(QueryStep::List(Box::new(list))),
            }
        }
        // A local that reads a list has to wait for it, which the module's own never do.
        while !steps.is_empty() {
            let addresses = steps.iter().map(QueryStep::address).collect();
            let locals = &mut self.declared.module.locals;
            let late = locals.extract_if(.., |_, local| names_any(&local.value.references(), &addresses));
            steps.extend(late.map(|(_, local)| QueryStep::Local(local)));
            if steps.len() == addresses.len() {
                break;
            }
        }

        while !steps.is_empty() {
            let waiting: BTreeSet<String> = steps.iter().map(QueryStep::address).collect();
            let mut stage: Vec<_> = steps.extract_if(.., |step| !names_any(&step.references(), &waiting)).collect();
            if stage.is_empty() {
                let detail = format!("None of these can go first: {}.", Vec::from_iter(waiting).join(", "));
                self.report.error(steps[0].span(), "Cycle in a query", detail);
                stage.append(&mut steps);
            }
            self.declared.module.query.push(stage);
        }
    }

    fn list_block(&mut self, block: Block) -> Option<List> {
        let [type_name, name] = self.names(&block);
        let mut content = Content::new(block);
        let span = content.span();
        let provider = content.require("provider", self.report).and_then(|written| self.provider_use(&written.value));
        let repetition = match (self.optional_expr(&mut content, "count"), self.optional_expr(&mut content, "for_each"))
        {
            (Some(count), None) => Repetition::Count(count),
            (None, None) => Repetition::Single,
            (count, Some(for_each)) => {
                if count.is_some() {
                    self.report.error(&for_each.span, "Conflicting arguments", "Use only one of count and for_each.");
                }
                Repetition::ForEach(for_each)
            }
        };
        let include_resource = self.optional_expr(&mut content, "include_resource");
        let limit = self.optional_expr(&mut content, "limit");
        let mut configs = blocks(&mut content, "config", 0, self.report).into_iter();
        let body = configs.next().map_or_else(|| Body::empty(span.clone()), |config| config.body);
        configs.for_each(|again| self.report.duplicate(&again.body.span, "block", "config", &body.span));
        content.finish(self.report);

        let provider = provider?;
        let list = List {
            name: ResourceName { mode: Mode::Managed, type_name, name },
            body: with_templates(body, &mut self.report.found),
            repetition,
            provider_name: provider.name.clone(),
            provider_key: provider.key.clone(),
            include_resource,
            limit,
            span,
        };
        self.declared.list_providers.push(provider);
        Some(list)
    }
}

fn names_any(references: &[Reference], addresses: &BTreeSet<String>) -> bool {
    references.iter().filter_map(step_named).any(|address| addresses.contains(&address))
}
