//! One file of rules: `settle.hcl` or a built-in pack.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::checks::Levels;
use super::entry::{ProviderEntry, TypeEntry};
use super::error_rule::{ErrorRule, Matcher};
use super::evidence::{Doubt, FailedCall};
use super::limits::Limit;
use super::packs::{self, Topic};
use super::patience::Patience;
use super::reader::{Labels, Reader};
use super::retry_marks::{MARKS, MarkedTypes};
use super::search::Search;
use super::waits::Wait;
use crate::Str;
use crate::config;
use crate::diagnostic::{Diagnostic, Diagnostics, Result, Source, Span};

/// The newest format that this release reads.
const VERSION: u32 = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    User,
    Pack,
}

#[derive(Default)]
pub struct Document {
    pub rules: Vec<ErrorRule>,
    pub doubts: Vec<Doubt>,
    pub failed_calls: Vec<FailedCall>,
    pub denials: Vec<Matcher>,
    pub absences: Vec<Matcher>,
    pub waits: Vec<Wait>,
    pub limits: Vec<Limit>,
    pub patience: Patience,
    pub providers: BTreeMap<Str, ProviderEntry>,
    pub types: BTreeMap<Str, TypeEntry>,
    /// By the name of the mark. They stand apart from `types`, since a mark says nothing of IDs.
    pub marks: BTreeMap<&'static str, MarkedTypes>,
    /// Logical locations, by provider configuration: `postgresql`, `postgresql.alias`, `module.m.postgresql`.
    pub locations: BTreeMap<Str, (Str, Span)>,
    pub checks: Vec<Levels>,
    /// By resource type.
    pub searches: BTreeMap<Str, Search>,
}

#[derive(Default)]
pub struct Entries {
    pub providers: BTreeMap<Str, ProviderEntry>,
    pub types: BTreeMap<Str, TypeEntry>,
}

impl Document {
    pub fn read(source: &Arc<Source>, origin: Origin) -> Result<Self> {
        let body = config::parse_body(source)?;
        let mut reader = Reader::new(&body);
        // A newer file is likely to hold much that we do not know, so say only this.
        if let (Some(version), Some(argument)) = (reader.count("version"), body.attribute("version"))
            && version > VERSION
        {
            let detail = format!("{} has version {version}, and this settle reads up to {VERSION}.", source.name);
            let error = Diagnostic::error("Settings are too new", format!("{detail} Upgrade settle."));
            return Err(error.at(&argument.value.span).into());
        }

        if origin == Origin::User {
            // It is read before the configuration is, by `workdir`.
            reader.argument("dialect");
        }
        reader.read_locals();
        // The files themselves are found by `workdir`.
        reader.list("include");
        let wording = |_: &[Str], block: &mut Reader<'_>| {
            block.require("error_message_regex");
            Some(Matcher::read(block, origin))
        };
        let mut document = Self {
            rules: reader.blocks("retry", Labels::One("its name"), |labels, block| {
                Some(ErrorRule::read(labels.first()?, block, origin))
            }),
            doubts: reader.blocks("doubt", Labels::One("its name"), |_, block| Some(Doubt::read(block, origin))),
            failed_calls: reader
                .blocks("failed_call", Labels::One("its name"), |_, block| Some(FailedCall::read(block, origin))),
            denials: reader.blocks("denial", Labels::One("its name"), wording),
            absences: reader.blocks("absence", Labels::One("its name"), wording),
            waits: reader
                .blocks("wait", Labels::One("its name"), |labels, block| Some(Wait::read(labels.first()?, block))),
            limits: reader
                .blocks("limit", Labels::One("its name"), |labels, block| Limit::read(labels.first()?, block)),
            patience: Patience::read(&mut reader),
            checks: reader.blocks("checks", Labels::None, |_, block| Some(Levels::read(block))),
            ..Self::default()
        };
        reader.blocks("provider", Labels::Several("the provider types"), |labels, block| {
            let entry = ProviderEntry::read(block, origin);
            define(&mut document.providers, labels, &entry, block)
        });
        reader.blocks("type", Labels::Several("the resource types"), |labels, block| {
            for mark in MARKS {
                if let Some(formula) = block.formula_over(mark, &["self"]) {
                    define(document.marks.entry(mark).or_default(), labels, &formula, block);
                }
            }
            if block.has_only(&MARKS) {
                return None;
            }
            if labels.iter().any(|label| label.contains('*')) && MARKS.iter().any(|mark| block.argument(mark).is_some())
            {
                block.refuse(block.span(), "Invalid type pattern", "A block with * in a name can hold only marks.");
            }
            let entry = TypeEntry::read(block, origin);
            define(&mut document.types, labels, &entry, block)
        });
        for (name, entry) in &mut document.types {
            entry.name = name.clone();
        }
        reader.blocks("search", Labels::Several("the resource types"), |labels, block| {
            let search = Search::read(block)?;
            define(&mut document.searches, labels, &search, block)
        });
        reader.blocks("location", Labels::One("its name"), |labels, block| {
            block.require("provider");
            let name = labels.first()?;
            if name.is_empty() || name.contains(char::is_control) {
                block.refuse(block.span(), "Invalid location", "The name of a location must be printable text.");
            }
            let configurations = block.names("provider");
            define(&mut document.locations, &configurations, &(name.clone(), block.span().clone()), block)
        });
        reader.finish().or(document)
    }

    /// Fills in what the user's entries leave unsaid from the packs' entries of the same name, and checks the result.
    pub fn over_packs(&self) -> Result<Entries> {
        let (mut providers, mut types) = (self.providers.clone(), self.types.clone());
        for (name, entry) in &mut providers {
            if let Some(built_in) = packs::provider_entry(name) {
                entry.inherit(built_in);
            }
        }
        let mut problems = Diagnostics::default();
        for (name, entry) in &mut types {
            let provider = name.split('_').next().unwrap_or_default();
            problems.extend(entry.foreign_relations(provider, packs::providers()));
            if let Some(built_in) = packs::of(provider, Topic::Types).find_map(|pack| pack.types.get(name)) {
                entry.inherit(built_in);
            }
            problems.extend(entry.unknown_names(providers.get(provider).or_else(|| packs::provider_entry(provider))));
        }
        problems.extend(providers.values().flat_map(ProviderEntry::unknown_names));
        problems.or(Entries { providers, types })
    }
}

fn define<T: Clone>(defined: &mut BTreeMap<Str, T>, names: &[Str], entry: &T, block: &mut Reader<'_>) -> Option<()> {
    for name in names {
        if defined.insert(name.clone(), entry.clone()).is_some() {
            block.refuse(block.span(), "Duplicate entry", format!("An earlier block already speaks of {name:?}."));
        }
    }
    None
}
