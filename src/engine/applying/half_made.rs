//! Mends an object whose create did not get to its end.
//!
//! Some steps happen only in a create, and no read shows them missing. So unless its type is known to be safe to
//! finish, the object is deleted and made again, as a second apply would.

use std::time::Duration;

use tokio::time::Instant;

use super::write::Ready;
use super::{Applier, Attempt, Stage};
use crate::diagnostic::Diagnostic;
use crate::engine::drive::Setback;
use crate::engine::planning::allow_destroy;
use crate::engine::relations;
use crate::engine::visit::Judged;
use crate::lifecycle::{Trouble, Wanted, Written};
use crate::provider::{Problem, Remote};
use crate::rules::{Activity, Class};
use crate::scheduler::Outcome;
use crate::state::Record;

/// The waits before this many remakes add up to twice the default patience.
const MOST_REMAKES: u32 = 8;
/// The wait before the first remake. It doubles with each.
const FIRST_WAIT: Duration = Duration::from_secs(1);
/// A create that takes this long is made again only once, since each round costs minutes and perhaps money.
const SLOW_CREATE: Duration = Duration::from_secs(60);
/// A replica that has not seen the object takes its delete for done, so one that still shows is deleted this often.
const MOST_DELETES: u32 = 2;

#[derive(Clone)]
pub struct HalfMade {
    object: Remote,
    remedy: Remedy,
    since: Instant,
    /// How many deletes of it have reported success.
    deletes: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Remedy {
    Remake,
    FinishInPlace,
    /// The create is harmless to repeat, so nothing has to be deleted first.
    CreateAgain,
}

impl<'a, 'e> Applier<'a, 'e> {
    /// Stores an object that came with an error as tainted, and decides what the next attempt does with it.
    pub(super) fn half_made(
        &self,
        attempt: Attempt<'a>,
        ready: &Ready<'a, 'e>,
        object: Remote,
        mut judged: Judged,
    ) -> Setback {
        let remedy = self.remedy(attempt, ready, &object, judged.ruling.recreate, judged.ruling.already_exists);
        if let Err(trouble) = self.put(attempt, &ready.visit.schema, &object, true) {
            return self.setback(attempt, ready.visit.judge(Activity::Create, trouble));
        }
        let remedy = match remedy {
            Ok(remedy) => remedy,
            Err(why) => {
                if judged.ruling.class != Class::Permanent {
                    judged.diagnostics.push(left_tainted(ready, &why));
                }
                return judged.setback(Outcome::Failed);
            }
        };
        let remakes = self.remember(attempt.op, |memory| {
            memory.progress = Some(Stage::HalfMade(HalfMade::new(object, remedy)));
            memory.remakes
        });
        if remedy == Remedy::Remake {
            // The new object would meet the same lag, so the waits must grow faster than they do for lag alone.
            judged.ruling.pacing.interval.get_or_insert(FIRST_WAIT * 2u32.pow(remakes));
        }
        self.setback(attempt, judged)
    }

    /// What to do with a half-made object that is not in the state yet, or why it has to stay as it is.
    pub(super) fn remedy(
        &self,
        attempt: Attempt<'a>,
        ready: &Ready<'a, 'e>,
        object: &Remote,
        rule_says_recreate: bool,
        error_says_taken: bool,
    ) -> Result<Remedy, String> {
        let marks = ready.marks();
        let (remakes, took, name_was_taken) =
            self.remember(attempt.op, |memory| (memory.remakes, memory.create_took, memory.name_was_taken));
        if error_says_taken {
            return Err("The provider says that its name was taken, so it may be somebody else's.".into());
        }
        if !rule_says_recreate {
            if marks.finish_in_place {
                return Ok(Remedy::FinishInPlace);
            }
            if self.is_repeatable(attempt.change) {
                return Ok(Remedy::CreateAgain);
            }
            if marks.takes_over {
                let why = "A create of this type can take over an object that was there before, or its delete cannot \
                           be taken back.";
                return Err(why.into());
            }
        }
        if name_was_taken {
            return Err("An object with its name was there before the create was sent.".into());
        }
        if allow_destroy(&ready.site, ready.resource, &attempt.change.address).is_err() {
            return Err("It has prevent_destroy set.".into());
        }
        if let Some(holder) = self.holder_of(&ready.visit, object) {
            return Err(format!("{holder} has the same id, so the create may have taken that object over."));
        }
        if remakes >= MOST_REMAKES || (remakes > 0 && took >= SLOW_CREATE) {
            return Err(format!("It has been made {} times in this run, which is the limit.", remakes + 1));
        }
        Ok(Remedy::Remake)
    }

    /// The finished object, or `None` if the way is clear for another create.
    pub(super) async fn mend(
        &self,
        attempt: Attempt<'a>,
        ready: &Ready<'a, 'e>,
        half: HalfMade,
    ) -> Result<Option<Remote>, Setback> {
        let visit = &ready.visit;
        if half.remedy == Remedy::CreateAgain {
            return Ok(None);
        }
        // Until it shows, an update would be refused and a delete would report success without doing anything.
        let read = visit.refresh(&half.object).await;
        let found = read.map_err(|trouble| self.setback(attempt, visit.judge(Activity::Read, trouble)))?;
        if !found.value.is_null() {
            return match half.remedy {
                Remedy::FinishInPlace => self.finish_in_place(attempt, ready, &found).await.map(Some),
                _ => self.unmake(attempt, ready, half, &found).await.map(|()| None),
            };
        }
        if half.deletes > 0 {
            self.note_unmade(attempt);
            return Ok(None);
        }
        // Some providers return an object although they made none. Where its name is unique, trying again is safe.
        let has_waited = half.since.elapsed() >= self.world.engine.setup.policy.grace;
        if has_waited && relations::clues(self.world, visit, &ready.config).await.is_unique {
            return Ok(None);
        }
        Err(visit.not_visible("the object that an earlier attempt made cannot be read yet"))
    }

    async fn unmake(
        &self,
        attempt: Attempt<'a>,
        ready: &Ready<'a, 'e>,
        mut half: HalfMade,
        found: &Remote,
    ) -> Result<(), Setback> {
        let visit = &ready.visit;
        let setback = |trouble| self.setback(attempt, visit.judge(Activity::Delete, trouble));
        let mut doomed = found.clone();
        if self.world.engine.schemas()[&visit.provider_address.config.source].plans_destroy() {
            doomed.private = visit.plan_delete(found).await.map_err(setback)?;
        }
        self.announce_mutation(attempt.change, Record::Begin { address: attempt.change.address.clone() }).await?;
        let deleted = visit.delete(&doomed).await;

        // A delete may work and fail, or report success and leave the object: only a read can tell.
        half.deletes += u32::from(deleted.is_ok());
        let deletes = half.deletes;
        self.remember(attempt.op, |memory| memory.progress = Some(Stage::HalfMade(half)));
        let is_gone = match &deleted {
            Err(Trouble::Refused(_)) => {
                matches!(self.look_again(visit, found, true).await, Ok(it) if it.value.is_null())
            }
            Err(_) => false,
            Ok(()) => matches!(visit.refresh(found).await, Ok(it) if it.value.is_null()),
        };
        if !is_gone {
            deleted.map_err(setback)?;
            self.unless_interrupted()?;
            // Settings of another object still read as something once they are deleted, so this cannot go on for ever.
            if deletes < MOST_DELETES {
                return Err(visit.not_visible("the half-made object still shows after its delete"));
            }
        }
        self.note_unmade(attempt);
        Ok(())
    }

    fn note_unmade(&self, attempt: Attempt) {
        self.record(Record::Remove { address: attempt.change.address.clone(), deposed: None });
        self.remember(attempt.op, |memory| {
            memory.progress = None;
            memory.remakes += 1;
        });
    }

    async fn finish_in_place(
        &self,
        attempt: Attempt<'a>,
        ready: &Ready<'a, 'e>,
        found: &Remote,
    ) -> Result<Remote, Setback> {
        let visit = &ready.visit;
        let setback = |trouble| self.setback(attempt, visit.judge(Activity::Update, trouble));
        let diff = visit.diff(found, &Wanted::exactly(&ready.config)).await.map_err(setback)?;
        if diff.action.is_replace() {
            let paths: Vec<String> = diff.replace_paths.iter().map(ToString::to_string).collect();
            let detail = format!(
                "It exists, but finishing it would change {}, which forces replacement. It stays tainted, so the next \
                 apply replaces it.",
                paths.join(", ")
            );
            return Err(setback(Trouble::Broken(Problem::error("Cannot finish a half-made object in place", detail))));
        }
        self.announce_mutation(attempt.change, Record::Begin { address: attempt.change.address.clone() }).await?;
        match visit.write(found, &diff).await {
            Written { object: Some(object), trouble: None } => Ok(object),
            Written { trouble, .. } => Err(setback(trouble.expect("a write without an object has trouble"))),
        }
    }
}

impl HalfMade {
    pub fn new(object: Remote, remedy: Remedy) -> Self {
        Self { object, remedy, since: Instant::now(), deletes: 0 }
    }

    pub fn object(&self) -> &Remote {
        &self.object
    }
}

pub fn left_tainted(ready: &Ready, why: &str) -> Diagnostic {
    let address = ready.visit.address.to_string();
    let detail = format!(
        "Its create did not get to its end, so some steps may be missing. settle has not deleted it to start again. \
         {why}\n\n\
         It is in the state as tainted, so the next apply replaces it. To keep it, check it and then run:\n  \
         settle untaint {}",
        shell_words::quote(&address)
    );
    ready.visit.error(format!("{address} is half made"), detail)
}
