//! Decides what an error means: a `never` rule, the marker, the user's rules, the provider's pack, the general pack.
//!
//! Invariant: the user's rules see the whole message. The marker and the packs see it without the user's names.

use super::document::Document;
use super::error_rule::ErrorRule;
use super::evidence::Effect;
use super::marker::Marker;
use super::packs::{self, Topic};
use super::{Activity, Class, Failure, Rules, Ruling};
use crate::scheduler::{Pacing, Reason};

/// A file of rules, and the failure as that file sees it.
struct Reading<'a> {
    document: &'a Document,
    failure: &'a Failure<'a>,
    /// If not, it is the pack of another provider of the same name, and may only raise a doubt.
    is_trusted: bool,
}

impl Rules {
    pub fn classify(&self, failure: &Failure<'_>) -> Ruling {
        // Providers and terminals wrap lines as they please.
        let message = failure.message.split_whitespace().collect::<Vec<_>>().join(" ");
        let whole = &Failure { message: &message, ..*failure };
        let message = self.without_names(whole);
        let nameless = &Failure { message: &message, ..*failure };

        let mut readings = vec![Reading { document: &self.user, failure: whole, is_trusted: true }];
        let is_trusted = self.pack_name(failure.provider).is_some();
        for document in packs::of(self.family(failure.provider), Topic::Errors) {
            readings.push(Reading { document, failure: nameless, is_trusted });
        }
        readings.push(Reading { document: packs::general(), failure: nameless, is_trusted: true });

        let marker = Marker::find(nameless.message).filter(|_| !failure.activity.runs_once());
        let mut ruling = match &marker {
            &Some(Marker { reason, retry_after }) => Ruling {
                class: Class::Retry(reason),
                rule: Some("NotReadyYet marker".into()),
                pacing: Pacing { retry_after, ..Pacing::default() },
                ..Ruling::of_class(Class::Unrecognised)
            },
            None => self.by_rules(whole, &readings),
        };
        if let Some(rule) = self.user.rules.iter().find(|rule| rule.never && rule.matcher.matches(whole)) {
            ruling = ruling_of(rule, rule.leaves_doubt.unwrap_or(ruling.leaves_doubt));
        }
        ruling.in_read = failure.activity == Activity::Read || readings.iter().find_map(Reading::in_read) == Some(true);
        ruling.made_object =
            ruling.leaves_doubt && failure.activity == Activity::Create && readings.iter().any(Reading::shows_object);
        ruling.is_denial = marker.is_none() && !ruling.already_exists && self.is_denial(whole, nameless);
        ruling
    }

    /// Whether only a new process of the provider can get past this error.
    pub fn is_remembered(&self, failure: &Failure<'_>) -> bool {
        self.wording(failure.provider).any(|entry| entry.remembered_errors.match_in(failure.message))
    }

    /// A rule of the user's has the last word, so nothing makes lag of what it calls permanent.
    fn is_denial(&self, whole: &Failure<'_>, nameless: &Failure<'_>) -> bool {
        if self.user.rules.iter().any(|rule| rule.matcher.matches(whole)) {
            return false;
        }
        self.user.denials.iter().any(|denial| denial.matches(whole))
            || packs::access().denials.iter().any(|denial| denial.matches(nameless))
    }

    fn by_rules(&self, whole: &Failure<'_>, readings: &[Reading<'_>]) -> Ruling {
        if let Some(rule) = first_match(&self.user, whole)
            && let Some(leaves_doubt) = rule.leaves_doubt
        {
            return ruling_of(rule, leaves_doubt);
        }
        // The evidence counts for more than the class: a refused connection had no effect, but if it met the wait
        // after a create, the create did.
        let by_evidence = readings.iter().find_map(Reading::outcome).map(|outcome| outcome != Effect::NotMade);
        let mut trusted = readings.iter().filter(|reading| reading.is_trusted);
        let Some(rule) = trusted.find_map(|reading| first_match(reading.document, reading.failure)) else {
            return Ruling { leaves_doubt: by_evidence.unwrap_or(false), ..Ruling::of_class(Class::Unrecognised) };
        };
        let by_class = rule.leaves_doubt.unwrap_or(rule.class == Class::Retry(Reason::Transient));
        // Doubt leads to adoption, and an object that had the name already is somebody else's.
        ruling_of(rule, !rule.already_exists && by_evidence.unwrap_or(by_class))
    }
}

impl Reading<'_> {
    fn outcome(&self) -> Option<Effect> {
        let first = self.document.doubts.iter().find(|doubt| doubt.applies_to(self.failure))?;
        Some(first.outcome).filter(|&outcome| self.is_trusted || outcome != Effect::NotMade)
    }

    fn shows_object(&self) -> bool {
        self.is_trusted && self.outcome() == Some(Effect::Made)
    }

    fn in_read(&self) -> Option<bool> {
        self.document.failed_calls.iter().find(|call| call.matcher.matches(self.failure)).map(|call| call.is_read)
    }
}

fn first_match<'a>(document: &'a Document, failure: &Failure<'_>) -> Option<&'a ErrorRule> {
    document.rules.iter().find(|rule| !rule.never && rule.matcher.matches(failure))
}

fn ruling_of(rule: &ErrorRule, leaves_doubt: bool) -> Ruling {
    Ruling {
        class: rule.class,
        rule: Some(rule.name.clone()),
        needs_suspect: rule.needs_suspect,
        leaves_doubt,
        made_object: false,
        in_read: false,
        is_denial: false,
        already_exists: rule.already_exists,
        recreate: rule.recreate,
        pacing: rule.pacing.clone(),
    }
}
