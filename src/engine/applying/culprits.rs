//! Works out which other operation a refusal was about, once the apply has ended and every name is known.
//!
//! A suspect is anything that might explain a refusal, since waiting is cheap. A culprit is named in advice and written
//! into files, so where the evidence fits two blocks equally well there is none.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::history::{Finished, Refused};
use super::suspects::SuspectIndex;
use crate::Str;
use crate::engine::event::Clue;
use crate::engine::run::Run;
use crate::plan::{Action, Change};
use crate::rules::{Token, Words, is_unique_name, mentioned_in_value, token};
use crate::value::Value;

/// A name that more objects than this share points at none of them.
const MOST_NAMESAKES: usize = 32;

/// How many objects of one type, of those that are attached to one object, a refusal is compared with.
const MOST_ATTACHED: usize = 16;

#[derive(Clone)]
pub struct Culprit<'a> {
    pub other: &'a Finished,
    pub clue: Clue,
    /// The argument by which the dependent of the two names the other.
    pub argument: Option<Str>,
}

/// An object, and its argument that names some other.
type Attached<'a> = (&'a Finished, &'a Str);

pub struct Culprits<'a> {
    run: &'a Run,
    suspects: &'a SuspectIndex<'a>,
    /// The objects that have each name, with its text.
    named: HashMap<Token, Vec<(&'a Finished, &'a str)>>,
    /// The objects whose arguments hold each name: by whether they were deleted and by type, in the order of finishing.
    attached: HashMap<Token, BTreeMap<(bool, &'a Str), Vec<Attached<'a>>>>,
}

/// One refusal, read for names and nouns.
struct Reading<'a> {
    refused: &'a Finished,
    is_delete: bool,
    kind: Words,
    said: Words,
    own_names: Vec<Token>,
    /// The names of this run's objects that the error gives.
    in_error: BTreeSet<Token>,
    /// Those that the arguments hold, each with the arguments that do.
    in_arguments: BTreeMap<Token, Vec<Str>>,
}

impl<'a> Culprits<'a> {
    pub fn new(run: &'a Run, suspects: &'a SuspectIndex<'a>, finished: &'a [Finished]) -> Self {
        let mut index = Self { run, suspects, named: HashMap::new(), attached: HashMap::new() };
        let written = || finished.iter().filter(|each| suspects.change(each.op).action != Action::Read);
        for each in written() {
            let change = suspects.change(each.op);
            for text in run.rules().name_texts(&change.provider.config.source, change.address.type_name(), &each.object)
            {
                if let Some(name) = token(text) {
                    index.named.entry(name).or_default().push((each, text));
                }
            }
        }
        index.named.retain(|_, namesakes| namesakes.len() <= MOST_NAMESAKES);
        written().for_each(|each| index.add_attachments(each));
        index
    }

    fn add_attachments(&mut self, each: &'a Finished) {
        let change = self.change(each);
        let block = change.address.resource.block();
        let Some((resource, prepared)) =
            self.run.config().resource(&block).zip(self.run.prepared.resources.get(&block))
        else {
            return;
        };
        let group = (self.suspects.is_delete(each.op), change.address.type_name());
        for (argument, value) in each.object.fields().into_iter().flat_map(|fields| fields.iter()) {
            // What the cloud fills in may list this object's own dependents.
            let is_written =
                resource.body.sets(argument) && (change.action == Action::Create || !prepared.ignores(argument));
            if !is_written || self.run.rules().is_label(&change.provider.config.source, argument) {
                continue;
            }
            value.each_string(&mut |text| {
                if let Some(name) = token(text).filter(|name| self.named.contains_key(name)) {
                    self.attached.entry(name).or_default().entry(group).or_default().push((each, argument));
                }
            });
        }
    }

    /// Writes are explained only by writes and deletes by deletes, since a dependency orders nothing else.
    pub fn of(&self, refused: &'a Finished, refusal: &Refused) -> Vec<Culprit<'a>> {
        let reading = self.read(refused, refusal);
        let mut found = Vec::new();
        if reading.is_delete && !refusal.may_be_blocked {
            return found;
        }
        found.extend(reading.in_error.iter().filter_map(|&name| self.named_by_error(&reading, name)));
        if reading.is_delete {
            if found.is_empty() {
                self.add_holders(&reading, &mut found);
            }
        } else if refusal.missing.is_empty() {
            found.extend(reading.in_arguments.keys().filter_map(|&name| self.named_by_argument(&reading, name)));
            self.add_attached(&reading, &mut found);
            found.extend(self.grant(&reading).filter(|_| refusal.is_denial));
        }
        // It went through before that one had even begun.
        found.retain(|culprit| culprit.other.began <= refused.ended.at);
        found
    }

    fn read(&self, refused: &'a Finished, refusal: &Refused) -> Reading<'a> {
        let (rules, change) = (self.run.rules(), self.change(refused));
        let (source, is_delete) = (&change.provider.config.source, self.suspects.is_delete(refused.op));

        // Where the error says what is missing, its other names are there only in passing.
        let mut in_error = BTreeSet::new();
        let mut add = |name: Token| {
            if self.named.contains_key(&name) {
                in_error.insert(name);
            }
        };
        if refusal.missing.is_empty() || is_delete {
            rules.mentioned_in_error(source, &refusal.message, &mut add);
        } else {
            refusal.missing.iter().for_each(|name| mentioned_in_value(&Value::string(name), &mut add));
        }

        let arguments = refusal.arguments.as_ref().unwrap_or(&refused.object);
        let mut in_arguments: BTreeMap<Token, Vec<Str>> = BTreeMap::new();
        for (argument, value) in arguments.fields().into_iter().flat_map(|fields| fields.iter()) {
            if !rules.is_label(source, argument) {
                mentioned_in_value(value, &mut |name| {
                    if self.named.contains_key(&name) {
                        in_arguments.entry(name).or_default().push(argument.clone());
                    }
                });
            }
        }
        let mut users_names = BTreeSet::new();
        arguments.each_string(&mut |text| users_names.extend(token(text)));
        Reading {
            refused,
            is_delete,
            kind: Words::of_type(change.address.type_name()),
            said: Words::of_error(&refusal.message, |it| users_names.contains(&it) || self.named.contains_key(&it)),
            own_names: self.suspects.names_of(change, &refused.object),
            in_error,
            in_arguments,
        }
    }

    /// The error gives its name, and either nothing else could have that name or its kind is given too.
    fn named_by_error(&self, reading: &Reading<'a>, name: Token) -> Option<Culprit<'a>> {
        let is_own = reading.own_names.contains(&name);
        let is_in_arguments = reading.in_arguments.contains_key(&name);
        self.best_named(reading, name, Clue::ErrorNamesIt, |text, in_error, in_argument| {
            let fits = if reading.is_delete {
                // An object that the refused one refers to is its container, and not what holds on to it.
                !is_own && !is_in_arguments && (in_error > 0 || is_unique_name(text))
            } else if is_own {
                in_argument > 0
            } else {
                is_unique_name(text) || (is_in_arguments && in_error + in_argument > 0)
            };
            fits.then_some(in_error + in_argument)
        })
    }

    /// The error gives only its kind, as in "the log group does not exist", and an argument for that kind has its name.
    fn named_by_argument(&self, reading: &Reading<'a>, name: Token) -> Option<Culprit<'a>> {
        self.best_named(reading, name, Clue::ArgumentNamesIt, |text, in_error, in_argument| {
            (in_error > 0 && (in_argument > 0 || is_unique_name(text))).then_some(in_error + in_argument)
        })
    }

    /// `score` is given a namesake's name, and how many words of its type the error and the best argument have.
    fn best_named(
        &self,
        reading: &Reading<'a>,
        name: Token,
        clue: Clue,
        score: impl Fn(&str, usize, usize) -> Option<usize>,
    ) -> Option<Culprit<'a>> {
        let arguments = reading.in_arguments.get(&name).map_or(&[][..], Vec::as_slice);
        let mut scored = Vec::new();
        for &(other, text) in self.named[&name].iter().filter(|(other, _)| self.is_peer(reading, other)) {
            let kind = Words::of_type(self.change(other).address.type_name());
            let best = arguments.iter().map(|argument| (Words::of(argument).likeness(&kind), argument)).max();
            let Some(score) = score(text, reading.said.likeness(&kind), best.map_or(0, |it| it.0)) else { continue };
            let is_near = self.change(other).provider == self.change(reading.refused).provider;
            scored.push(((score, is_near), Culprit { other, clue, argument: best.map(|it| it.1.clone()) }));
        }
        let top = scored.iter().map(|(score, _)| *score).max()?;
        self.only_block(scored.into_iter().filter(|(score, _)| *score == top).map(|(_, culprit)| culprit))
    }

    /// The error names an object and a kind that it lacks, as in "network n-1 has no gateway".
    fn add_attached(&self, reading: &Reading<'a>, found: &mut Vec<Culprit<'a>>) {
        for name in &reading.in_error {
            let parents = self.named[name].iter().filter(|(parent, _)| self.is_peer(reading, parent));
            let parents: Vec<Words> =
                parents.map(|(parent, _)| Words::of_type(self.change(parent).address.type_name())).collect();
            for ((is_delete, type_name), attached) in self.attached.get(name).into_iter().flatten() {
                let kind = Words::of_type(type_name);
                if !is_delete && parents.iter().any(|parent| reading.said.single_out(&kind, parent, &reading.kind)) {
                    // Any one of them will do, so it is the first that was awaited.
                    found.push(Culprit { other: attached[0].0, clue: Clue::AttachedToNamed, argument: None });
                }
            }
        }
    }

    /// The one block that grants access to an object that the denied operation or its error names.
    fn grant(&self, reading: &Reading<'a>) -> Option<Culprit<'a>> {
        let names = reading.in_error.iter().chain(reading.in_arguments.keys());
        let attached = names.flat_map(|&name| self.last_attached(reading, name));
        let grants = attached.filter(|(other, _)| {
            let change = self.change(other);
            self.run.rules().grants_access(&change.provider.config.source, change.address.type_name(), &other.object)
        });
        self.only_block(grants.map(|(other, _)| Culprit { other, clue: Clue::GrantsAccess, argument: None }))
    }

    /// The error says only that the object is in use, and these had its name among their arguments.
    fn add_holders(&self, reading: &Reading<'a>, found: &mut Vec<Culprit<'a>>) {
        for name in &reading.own_names {
            let Some(namesakes) = self.named.get(name) else { continue };
            let is_unique = matches!(namesakes[..], [(_, text)] if is_unique_name(text));
            for (other, argument) in self.last_attached(reading, *name) {
                let own_kind = Words::of_type(self.change(other).address.type_name());
                if is_unique || Words::of(argument).take_name_of(&reading.kind, &own_kind, "") {
                    found.push(Culprit { other, clue: Clue::HeldIt, argument: Some(argument.clone()) });
                }
            }
        }
    }

    fn last_attached(&self, reading: &Reading<'a>, name: Token) -> Vec<Attached<'a>> {
        let by_type = self.attached.get(&name).into_iter().flat_map(BTreeMap::values);
        let last = by_type.flat_map(|attached| attached.iter().rev().take(MOST_ATTACHED));
        last.copied().filter(|(other, _)| self.is_peer(reading, other)).collect()
    }

    /// The last to finish, if all are of one block.
    fn only_block(&self, culprits: impl Iterator<Item = Culprit<'a>>) -> Option<Culprit<'a>> {
        let culprits: Vec<Culprit<'a>> = culprits.collect();
        let blocks: BTreeSet<_> = culprits.iter().map(|it| self.change(it.other).address.resource.block()).collect();
        culprits.into_iter().max_by_key(|culprit| culprit.other.ended).filter(|_| blocks.len() == 1)
    }

    fn is_peer(&self, reading: &Reading<'a>, other: &Finished) -> bool {
        other.op != reading.refused.op && self.suspects.is_delete(other.op) == reading.is_delete
    }

    fn change(&self, finished: &Finished) -> &'a Change {
        self.suspects.change(finished.op)
    }
}
