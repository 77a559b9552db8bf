//! Decides what an error means: a `never` rule, the marker, the user's rules, the provider's pack, the general pack.

use super::document::Document;
use super::error_rule::ErrorRule;
use super::marker::Marker;
use super::packs::{self, Topic};
use super::{Activity, Class, Failure, Rules, Ruling};
use crate::scheduler::{Pacing, Reason};

impl Rules {
    pub fn classify(&self, failure: &Failure<'_>) -> Ruling {
        // Providers and terminals wrap lines as they please.
        let message = failure.message.split_whitespace().collect::<Vec<_>>().join(" ");
        let failure = &Failure { message: &message, ..*failure };
        let mut ruling = self.first_opinion(failure);
        if let Some(rule) = self.user.rules.iter().find(|rule| rule.never && rule.matcher.matches(failure)) {
            ruling = ruling_of(rule, rule.leaves_doubt.unwrap_or(ruling.leaves_doubt));
        }
        let documents = || std::iter::once(&self.user).chain(self.built_in(failure));
        ruling.in_read = documents().flat_map(|it| &it.failed_reads).any(|read| read.matches(failure));
        ruling.made_object = ruling.leaves_doubt
            && failure.activity == Activity::Create
            && documents().flat_map(|it| &it.doubts).any(|doubt| doubt.made_object && doubt.matcher.matches(failure));
        ruling
    }

    fn first_opinion(&self, failure: &Failure<'_>) -> Ruling {
        if failure.activity != Activity::Provision
            && let Some(Marker { reason, retry_after }) = Marker::find(failure.message)
        {
            return Ruling {
                class: Class::Retry(reason),
                rule: Some("NotReadyYet marker".into()),
                pacing: Pacing { retry_after, ..Pacing::default() },
                ..unrecognised()
            };
        }
        if let Some(rule) = first_match(&self.user, failure) {
            return ruling_of(rule, rule.leaves_doubt.unwrap_or_else(|| self.leaves_doubt(rule, failure)));
        }
        match self.built_in(failure).find_map(|pack| first_match(pack, failure)) {
            Some(rule) => ruling_of(rule, self.leaves_doubt(rule, failure)),
            None => Ruling { leaves_doubt: self.sounds_doubtful(failure), ..unrecognised() },
        }
    }

    /// A refused connection had no effect, but if it met the wait after a create, the create did.
    fn leaves_doubt(&self, rule: &ErrorRule, failure: &Failure<'_>) -> bool {
        // Doubt leads to adoption, and an object that had the name already is somebody else's.
        !rule.already_exists
            && (rule.leaves_doubt.unwrap_or(rule.class == Class::Retry(Reason::Transient))
                || self.sounds_doubtful(failure))
    }

    fn sounds_doubtful(&self, failure: &Failure<'_>) -> bool {
        let doubts = |document: &Document| document.doubts.iter().any(|doubt| doubt.matcher.matches(failure));
        doubts(&self.user) || self.built_in(failure).any(doubts)
    }

    fn built_in<'a>(&'a self, failure: &Failure<'a>) -> impl Iterator<Item = &'a Document> + use<'a> {
        let all = self.packs(failure.provider, Topic::Errors).chain(std::iter::once_with(packs::general));
        all.map(|pack| -> &'a Document { pack })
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
        already_exists: rule.already_exists,
        recreate: rule.recreate,
        pacing: rule.pacing.clone(),
    }
}

fn unrecognised() -> Ruling {
    Ruling {
        class: Class::Unrecognised,
        rule: None,
        needs_suspect: false,
        leaves_doubt: false,
        made_object: false,
        in_read: false,
        already_exists: false,
        recreate: false,
        pacing: Pacing::default(),
    }
}
