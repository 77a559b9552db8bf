//! `wait` blocks: whose postconditions are waited for, and which errors say that a read found nothing.

use super::reader::Reader;
use super::selector::Selector;
use super::{Class, Failure, Rules, Ruling, packs};
use crate::Str;
use crate::address::{InstanceAddr, Mode, ProviderSource};
use crate::scheduler::{Pacing, Reason};

pub struct Wait {
    name: Str,
    pub(super) instances: Selector,
    pacing: Pacing,
}

impl Wait {
    pub(super) fn read(label: &str, reader: &mut Reader<'_>) -> Self {
        if ["address", "type", "provider"].into_iter().all(|name| reader.argument(name).is_none()) {
            let detail = "A wait block needs \"address\", \"type\" or \"provider\", to say what it waits for.";
            reader.refuse(reader.span(), "Missing required argument", detail);
        }
        let instances = Selector::read(reader);
        for (_, span) in instances.resources().filter(|(it, _)| it.mode() == Mode::Ephemeral) {
            let detail = "settle does not wait for an ephemeral resource, since each opening may cost a credential.";
            reader.refuse(span, "Invalid address", detail);
        }
        Self { name: format!("wait {label:?} ({})", reader.span()).into(), instances, pacing: reader.pacing() }
    }

    /// What becomes of an attempt that finds the condition false.
    pub fn ruling(&self) -> Ruling {
        Ruling {
            rule: Some(self.name.clone()),
            pacing: self.pacing.clone(),
            ..Ruling::of_class(Class::Retry(Reason::Propagating))
        }
    }
}

impl Rules {
    /// The first `wait` block that selects the instance.
    pub fn wait_for(&self, provider: &ProviderSource, address: &InstanceAddr) -> Option<&Wait> {
        self.user.waits.iter().find(|wait| wait.instances.selects(&provider.name, address.type_name(), Some(address)))
    }

    /// Whether the error of a read says that there is no such thing. Not if a rule of the user's calls it permanent.
    pub fn is_absence(&self, failure: &Failure<'_>) -> bool {
        let message = failure.message.split_whitespace().collect::<Vec<_>>().join(" ");
        let whole = &Failure { message: &message, ..*failure };
        if self.user.rules.iter().any(|rule| rule.class == Class::Permanent && rule.matcher.matches(whole)) {
            return false;
        }
        let message = self.without_names(whole);
        let nameless = &Failure { message: &message, ..*failure };
        self.user.absences.iter().any(|absence| absence.matches(whole))
            || packs::absence().absences.iter().any(|absence| absence.matches(nameless))
    }
}
