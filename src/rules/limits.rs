//! `limit` blocks: which changes may be in flight only so many at a time.

use super::reader::Reader;
use super::selector::Selector;
use super::{Activity, Rules};
use crate::Str;
use crate::address::{InstanceAddr, Mode, ProviderSource};
use crate::diagnostic::Span;

const ACTIONS: [(&str, Activity); 3] =
    [("create", Activity::Create), ("update", Activity::Update), ("delete", Activity::Delete)];

pub struct Limit {
    pub name: Str,
    pub span: Span,
    pub at_once: u32,
    pub(super) instances: Selector,
    /// Empty for all.
    actions: Vec<Activity>,
}

impl Limit {
    pub(super) fn read(label: &Str, reader: &mut Reader<'_>) -> Option<Self> {
        reader.require("at_once");
        let instances = Selector::read(reader);
        for (_, span) in instances.resources().filter(|(it, _)| it.mode() != Mode::Managed) {
            reader.refuse(span, "Invalid address", "A limit counts changes, and only managed resources have any.");
        }
        let words = reader.texts("action").into_iter();
        let actions = words.filter_map(|(word, span)| reader.choose(&word, span, &ACTIONS)).collect();
        let at_once = reader.count("at_once")?;
        Some(Self { name: label.clone(), span: reader.span().clone(), at_once, instances, actions })
    }

    /// `steps` are those of the change: a replacement has two, and either selects it.
    pub fn selects(&self, provider: &ProviderSource, address: &InstanceAddr, steps: &[Activity]) -> bool {
        steps.iter().any(|step| self.actions.is_empty() || self.actions.contains(step))
            && self.instances.selects(&provider.name, address.type_name(), Some(address))
    }
}

impl Rules {
    pub fn limits(&self) -> &[Limit] {
        &self.user.limits
    }
}
