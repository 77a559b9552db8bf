//! Changes a draft until the provider accepts it and plans no change, and then takes out what only repeats a default.
//!
//! Invariant: it only validates and plans.

use std::cell::Cell;
use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::draft::{Draft, Form, Role};
use crate::Str;
use crate::lifecycle::{CallError, Client, Diff, Wanted, same};
use crate::provider::{Problem, Remote};
use crate::value::{Path, Step, Value};

/// The drafts that are tried for one object. Most need a few dozen, and past this the best so far is taken.
const MOST_TRIALS: u32 = 1000;

/// The best draft that was found. Should the provider refuse even that, the next plan says why.
pub async fn fit(client: &Client<'_>, object: &Remote, first: Draft) -> Result<Draft, CallError> {
    let search = Search { client, object, trials: Cell::new(0) };
    let first = search.judge(first).await?;
    let mut best = search.mend_errors(first, &[]).await?;
    if best.problems.is_empty() {
        best = search.mend_changes(best, &[]).await?;
        best = search.restore(best).await?;
        best = search.ignore_the_rest(best).await?;
        best = search.drop_defaults(best).await?;
        best = search.encode_json(best).await?;
    }
    // They are about drafts that nobody will see.
    client.warnings.take();
    Ok(best.draft)
}

/// A draft, and what the provider makes of it.
struct Trial {
    draft: Draft,
    problems: Vec<Problem>,
    /// The resource's own arguments that a plan would change.
    changed: BTreeSet<Str>,
    faults: Faults,
}

/// Less is better, and an earlier field outweighs all after it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Faults {
    invalid: usize,
    unplannable: usize,
    /// Of three arguments that exclude each other, dropping one leaves as many errors, but they name fewer.
    length_of_errors: usize,
    replacing: usize,
    changed_arguments: usize,
    changed_values: usize,
}

struct Search<'s, 'c> {
    client: &'s Client<'c>,
    object: &'s Remote,
    trials: Cell<u32>,
}

impl Search<'_, '_> {
    /// Drops what conflicts and adds what is missing. What is `pinned` stays as it is.
    async fn mend_errors(&self, mut best: Trial, pinned: &[usize]) -> Result<Trial, CallError> {
        while !best.problems.is_empty() {
            let (mut blamed, mut others) = (Vec::new(), Vec::new());
            for choice in in_order_of_preference(&best.draft).into_iter().filter(|choice| !pinned.contains(choice)) {
                if best.problems.iter().any(|problem| names(problem, &best.draft.choices[choice].name)) {
                    blamed.push(choice);
                } else if pinned.is_empty() && !best.draft.choices[choice].is_placeholder() {
                    others.push(choice);
                }
            }
            let mut better = self.best_toggle(&best, &blamed).await?;
            if better.is_none() {
                better = self.best_toggle(&best, &others).await?;
            }
            let Some(better) = better else { break };
            best = better;
        }
        Ok(best)
    }

    async fn best_toggle(&self, start: &Trial, choices: &[usize]) -> Result<Option<Trial>, CallError> {
        let mut best: Option<Trial> = None;
        for &choice in choices {
            let Some(trial) = self.attempt(start.draft.toggled(choice)).await? else { break };
            // While both have as many errors, their length says less than the order of preference does.
            let rank = |trial: &Trial| Faults { length_of_errors: 0, ..trial.faults };
            if trial.faults < start.faults && best.as_ref().is_none_or(|best| rank(&trial) < rank(best)) {
                best = Some(trial);
            }
        }
        Ok(best)
    }

    /// Writes, or leaves out, whatever brings the plan nearer to no change.
    async fn mend_changes(&self, mut best: Trial, pinned: &[usize]) -> Result<Trial, CallError> {
        loop {
            let before = best.faults;
            for name in best.changed.clone() {
                let choices = best.draft.choices.clone();
                let within: Vec<usize> =
                    (0..choices.len()).filter(|&at| choices[at].top == name && !choices[at].is_placeholder()).collect();
                // The objects of a set agree only once all their parts do, so no single step would show progress.
                let mut whole = best.draft.clone();
                within.iter().for_each(|&choice| whole.forms[choice] = Form::Literal);
                if whole.forms != best.draft.forms {
                    best = self.take_if_better(best, whole, &[pinned, &within[within.len() - 1..]].concat()).await?;
                }
                for &choice in
                    within.iter().rev().filter(|&choice| !choices[*choice].required && !pinned.contains(choice))
                {
                    if best.changed.contains(&name) {
                        let toggled = best.draft.toggled(choice);
                        best = self.take_if_better(best, toggled, &[pinned, &[choice]].concat()).await?;
                    }
                }
            }
            if best.faults == before {
                return Ok(best);
            }
        }
    }

    /// Whatever conflicts with `pinned` gives way to it. A placeholder is no gain, since it only hides the change.
    async fn take_if_better(&self, best: Trial, draft: Draft, pinned: &[usize]) -> Result<Trial, CallError> {
        let Some(trial) = self.attempt(draft).await? else { return Ok(best) };
        let trial = self.mend_errors(trial, pinned).await?;
        Ok(if trial.faults < best.faults && trial.draft.ignored() == best.draft.ignored() { trial } else { best })
    }

    async fn take_unless_worse(&self, best: Trial, draft: Draft) -> Result<Trial, CallError> {
        Ok(self.attempt(draft).await?.filter(|trial| trial.faults <= best.faults).unwrap_or(best))
    }

    /// Puts back what was dropped for a conflict whose other side has gone too, or for an error that a zero also mends.
    async fn restore(&self, mut best: Trial) -> Result<Trial, CallError> {
        let choices = best.draft.choices.clone();
        let telling: Vec<usize> = (0..choices.len()).filter(|&choice| choices[choice].role == Role::Telling).collect();
        for &choice in &telling {
            if best.draft.writes(choice) {
                continue;
            }
            let Some(trial) = self.attempt(best.draft.toggled(choice)).await? else { break };
            let mut trial = self.mend_errors(trial, &telling).await?;
            if trial.changed.contains(&choices[choice].top) {
                trial = self.mend_changes(trial, &telling).await?;
            }
            if trial.faults <= best.faults && trial.draft.ignored() == best.draft.ignored() {
                best = trial;
            }
        }
        Ok(best)
    }

    /// What still changes is a secret, or a setting that an import does not fill in. Only `ignore_changes` helps there.
    async fn ignore_the_rest(&self, mut best: Trial) -> Result<Trial, CallError> {
        let block = &self.client.schema.block;
        let is_settable = |name: &&Str| block.attributes.get(*name).is_none_or(|attribute| !attribute.is_read_only());
        // A replacement hides the other changes, so there may be more rounds. What only the provider sets comes last.
        loop {
            let mut draft = best.draft.clone();
            draft.unmatched.extend(best.changed.iter().filter(is_settable).cloned());
            if draft.unmatched == best.draft.unmatched {
                draft.unmatched.extend(best.changed.iter().cloned());
            }
            if draft.unmatched == best.draft.unmatched {
                break;
            }
            let trial = self.judge(draft).await?;
            if !trial.problems.is_empty() {
                break;
            }
            best = trial;
        }
        // Some had only become unknown because others changed.
        for name in best.draft.unmatched.clone() {
            let mut draft = best.draft.clone();
            draft.unmatched.remove(&name);
            best = self.take_unless_worse(best, draft).await?;
        }
        Ok(best)
    }

    /// An argument repeats a default if a new object would be planned just the same without it. That the present one
    /// stays as it is proves too little, since that holds for all that the provider can also compute, such as a name.
    async fn drop_defaults(&self, mut best: Trial) -> Result<Trial, CallError> {
        let choices = best.draft.choices.clone();
        let mut as_new = self.plan_as_new(&best.draft).await?;
        // Those that the provider computes go first, since they may be made from the others.
        let (computed, plain): (Vec<usize>, _) = (0..choices.len()).partition(|&choice| choices[choice].computed);
        for choice in computed.into_iter().chain(plain) {
            if !best.draft.writes(choice) || choices[choice].required || self.is_spent() {
                continue;
            }
            let without = best.draft.toggled(choice);
            let says_nothing = choices[choice].role != Role::Telling || best.draft.is_hollow(choice);
            let new_without = self.plan_as_new(&without).await?;
            if says_nothing || (as_new.is_some() && new_without == as_new) {
                best = self.take_unless_worse(best, without).await?;
                if !best.draft.writes(choice) {
                    as_new = new_without;
                }
            }
        }
        // A block may have held nothing but defaults.
        for choice in 0..choices.len() {
            if best.draft.writes(choice) && !choices[choice].required && best.draft.is_hollow(choice) {
                let without = best.draft.toggled(choice);
                best = self.take_unless_worse(best, without).await?;
            }
        }
        Ok(best)
    }

    /// `jsonencode` reads better than a string, but spells the document anew, which the provider may take for a change.
    async fn encode_json(&self, mut best: Trial) -> Result<Trial, CallError> {
        for choice in 0..best.draft.choices.len() {
            if best.draft.writes(choice) && best.draft.choices[choice].encoded.is_some() {
                let encoded = best.draft.with(choice, Form::JsonEncoded);
                best = self.take_unless_worse(best, encoded).await?;
            }
        }
        Ok(best)
    }

    async fn plan_as_new(&self, draft: &Draft) -> Result<Option<Value>, CallError> {
        self.trials.set(self.trials.get() + 1);
        let planned = refused(self.client.diff(&self.client.nothing(), &Wanted::exactly(&draft.config())).await)?;
        Ok(planned.ok().map(|diff| diff.planned.value))
    }

    fn is_spent(&self) -> bool {
        self.trials.get() >= MOST_TRIALS
    }

    /// `None` once the trials are used up.
    async fn attempt(&self, draft: Draft) -> Result<Option<Trial>, CallError> {
        if self.is_spent() { Ok(None) } else { self.judge(draft).await.map(Some) }
    }

    async fn judge(&self, draft: Draft) -> Result<Trial, CallError> {
        self.trials.set(self.trials.get() + 1);
        let config = draft.config();
        if let Err(problems) = refused(self.client.validate(&config).await)? {
            return Ok(Trial::refused(draft, Faults { invalid: problems.len(), ..Faults::default() }, problems));
        }
        let ignore: Vec<Path> = draft.ignored().into_iter().map(|name| Path(vec![Step::Attribute(name)])).collect();
        let wanted = Wanted { ignore: Some(&ignore), ..Wanted::exactly(&config) };
        Ok(match refused(self.client.diff(self.object, &wanted).await)? {
            Ok(diff) => Trial::planned(draft, &self.object.value, &diff),
            Err(problems) => {
                Trial::refused(draft, Faults { unplannable: problems.len(), ..Faults::default() }, problems)
            }
        })
    }
}

impl Trial {
    fn refused(draft: Draft, faults: Faults, problems: Vec<Problem>) -> Self {
        let length_of_errors = problems.iter().map(|problem| problem.summary.len() + problem.detail.len()).sum();
        Self { draft, problems, changed: BTreeSet::new(), faults: Faults { length_of_errors, ..faults } }
    }

    fn planned(draft: Draft, object: &Value, diff: &Diff) -> Self {
        let (mut changed, mut faults) = (BTreeSet::new(), Faults::default());
        if diff.action.is_replace() {
            for path in &diff.replace_paths {
                if let Some(Step::Attribute(name)) = path.0.first() {
                    changed.insert(name.clone());
                }
            }
            faults.replacing = diff.replace_paths.len();
        } else {
            for (name, before) in object.fields().into_iter().flat_map(|fields| fields.iter()) {
                let count = diff.planned.value.get(name).map_or(1, |after| differences(before, after));
                if count > 0 {
                    changed.insert(name.clone());
                    faults.changed_values += count;
                }
            }
            faults.changed_arguments = changed.len();
        }
        Self { draft, problems: Vec::new(), changed, faults }
    }
}

/// Tells a provider's objections to a draft from a failure that ends the search.
fn refused<T>(result: Result<T, CallError>) -> Result<Result<T, Vec<Problem>>, CallError> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(CallError::Answered(problems)) => Ok(Err(problems)),
        Err(CallError::Breach(problem) | CallError::Objection(problem)) => Ok(Err(vec![problem])),
        Err(fatal) => Err(fatal),
    }
}

/// The optional choices, in the order in which to toggle them. Leaving out comes before adding. Of two that conflict,
/// the one to go is the one that the provider can compute, and then the longer name: `name_prefix`, not `name`.
fn in_order_of_preference(draft: &Draft) -> Vec<usize> {
    let optional = (0..draft.choices.len()).filter(|&choice| !draft.choices[choice].required);
    let (mut written, mut omitted): (Vec<_>, Vec<_>) = optional.partition(|&choice| draft.writes(choice));
    written
        .sort_by_key(|&at| Reverse((draft.choices[at].role, draft.choices[at].computed, draft.choices[at].name.len())));
    omitted.sort_by_key(|&at| (draft.choices[at].role, draft.choices[at].name.len()));
    [written, omitted].concat()
}

fn names(problem: &Problem, argument: &str) -> bool {
    let mut steps = problem.path.iter().flat_map(|path| &path.0);
    let texts = [&problem.summary, &problem.detail];
    let mut words = texts.into_iter().flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_'));
    steps.any(|step| matches!(step, Step::Attribute(name) if **name == *argument)) || words.any(|word| word == argument)
}

fn differences(before: &Value, after: &Value) -> usize {
    if same(before, after) {
        return 0;
    }
    if before.children().count() != after.children().count() {
        return size(before) + size(after);
    }
    before.children().zip(after.children()).map(|(before, after)| differences(before, after)).sum::<usize>().max(1)
}

fn size(value: &Value) -> usize {
    1 + value.children().map(size).sum::<usize>()
}
