//! `doubts`, with `import` and `clear`.

use std::collections::{BTreeMap, BTreeSet};

use clap::{Args, Subcommand};
use serde_json::{Value as Json, json};

use crate::address::InstanceAddr;
use crate::cli::args::{InputFlag, StateFlags, VariableFlags};
use crate::cli::context::Context;
use crate::cli::presenter::quiet_conduct;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::engine::{Engine, Sighting};
use crate::provider::ImportKey;
use crate::state::{Doubt, State};
use crate::store::{Recorder, Store};
use crate::workdir::{Purpose, Run};

const FORMAT_VERSION: &str = "1.0";

#[derive(Args)]
#[command(
    args_conflicts_with_subcommands = true,
    after_help = "Examples:
  settle doubts                                 List them, with the objects that they may have made
  settle doubts import -all                     Import each one's object, where exactly one matches
  settle doubts import aws_vpc.main vpc-0a17
  settle doubts clear aws_vpc.main              The create made nothing, so let the next apply send it"
)]
pub struct Flags {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    shared: Shared,
}

#[derive(Subcommand)]
enum Command {
    /// Put the object that a doubtful create made into the state
    Import {
        #[command(flatten)]
        choice: Choice,
        /// The object's id [default: that of the only object which matches]
        #[arg(conflicts_with = "all")]
        id: Option<String>,
        #[command(flatten)]
        shared: Shared,
    },
    /// Say that a doubtful create made nothing, so that the next apply sends it again
    Clear {
        #[command(flatten)]
        choice: Choice,
        #[command(flatten)]
        shared: Shared,
    },
}

#[derive(Args)]
struct Choice {
    /// An instance whose create is in doubt
    #[arg(required_unless_present = "all", conflicts_with = "all")]
    address: Option<InstanceAddr>,
    /// Take every doubt, after showing them and asking
    #[arg(long)]
    all: bool,
    /// With -all, do not ask
    #[arg(long)]
    auto_approve: bool,
}

#[derive(Args)]
struct Shared {
    /// Print one JSON document, and ask nothing
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    variables: VariableFlags,
    #[command(flatten)]
    input: InputFlag,
    #[command(flatten)]
    state: StateFlags,
}

pub async fn run(flags: Flags, context: Context) -> Result<()> {
    let shared = match &flags.command {
        Some(Command::Import { shared, .. } | Command::Clear { shared, .. }) => shared,
        None => &flags.shared,
    };
    let input = InputFlag { input: shared.input.input && !shared.json };
    let context = &context.with_variables(&shared.variables).with_input(&input);
    let desk = Desk { context, shared };
    match &flags.command {
        None => desk.with_engine(Purpose::Plan, async |engine, _, state| desk.list(engine, &state).await).await,
        Some(Command::Import { choice, id, .. }) => {
            let import = async |engine: &Engine, store: &Store, state| {
                desk.import(engine, store, state, choice, id.as_deref()).await
            };
            desk.with_engine(Purpose::Import, import).await
        }
        Some(Command::Clear { choice, .. }) => desk.clear(choice).await,
    }
}

impl Choice {
    fn among(&self, state: &State) -> Result<Vec<InstanceAddr>> {
        match &self.address {
            None => Ok(state.doubts.keys().cloned().collect()),
            Some(address) if state.doubts.contains_key(address) => Ok(vec![address.clone()]),
            Some(address) => {
                let summary = format!("No create is in doubt at {address}");
                Err(Diagnostic::error(summary, "\"settle doubts\" lists those that are.").into())
            }
        }
    }
}

/// One use of the command.
struct Desk<'a> {
    context: &'a Context,
    shared: &'a Shared,
}

impl Desk<'_> {
    async fn with_engine(
        &self,
        purpose: Purpose,
        work: impl AsyncFnOnce(&Engine, &Store, State) -> Result<()>,
    ) -> Result<()> {
        let (context, flags) = (self.context, &self.shared.state);
        let project = context.complete_inputs(context.load_to_run()?).await?;
        let run = Run::new(context, project, flags.file.path.as_deref()).await?;
        let conduct = quiet_conduct(context);
        run.locked(purpose, flags, conduct, async |session, store, state| work(&session.engine, store, state).await)
            .await
    }

    async fn look(
        &self,
        engine: &Engine,
        state: &State,
        addresses: &[InstanceAddr],
    ) -> Result<BTreeMap<InstanceAddr, Sighting>> {
        let (sightings, warnings) = engine.look_for_doubted(state, addresses).await?;
        self.context.view.report(&warnings);
        Ok(sightings)
    }

    async fn list(&self, engine: &Engine, state: &State) -> Result<()> {
        let sightings = self.look(engine, state, &Vec::from_iter(state.doubts.keys().cloned())).await?;
        if self.shared.json {
            let doubts = sightings.iter().map(|(address, seen)| to_json(address, &state.doubts[address], seen));
            self.context.view.json(&json!({ "format_version": FORMAT_VERSION, "doubts": Json::from_iter(doubts) }));
            return Ok(());
        }
        for (address, sighting) in &sightings {
            self.show(address, &state.doubts[address], Some(sighting));
        }
        self.say(match sightings.len() {
            0 => "No create is in doubt.",
            _ => "\nImport each object that is yours with \"settle doubts import\", and then use \"settle doubts clear\".",
        });
        Ok(())
    }

    async fn import(
        &self,
        engine: &Engine,
        store: &Store,
        mut state: State,
        choice: &Choice,
        id: Option<&str>,
    ) -> Result<()> {
        let addresses = choice.among(&state)?;
        let imports = match (&choice.address, id) {
            (Some(address), Some(id)) => vec![Import {
                address: address.clone(),
                id: id.into(),
                key: ImportKey::Id(id.into()),
                is_secret: false,
            }],
            _ => self.choose_matches(&state, &self.look(engine, &state, &addresses).await?, choice).await?,
        };

        let mut problems = Diagnostics::default();
        let mut imported =
            Vec::from_iter(imports.into_iter().filter(|it| problems.keep(it.check_room(&state)).is_some()));
        if !imported.is_empty() {
            let mut with_room = state.clone();
            imported.iter().for_each(|import| import.make_room(&mut with_room));
            let keys: Vec<_> = imported.iter().map(|import| (import.address.clone(), import.key.clone())).collect();
            let (mut found, diagnostics) = engine.import_all(with_room, &keys).await;
            if diagnostics.has_errors() {
                problems.extend(diagnostics);
            } else {
                self.context.view.report(&diagnostics);
            }
            imported.retain(|import| !found.doubts.contains_key(&import.address));
            for import in &imported {
                import.make_room(&mut state);
                state.put(&import.address, found.take(&import.address).expect("it has been imported"));
                state.doubts.remove(&import.address);
            }
        }
        if !imported.is_empty() {
            store.save(&state).await?;
        }

        for import in &imported {
            self.say(&format!("Imported {} as {}", import.shown_id().unwrap_or("its object"), import.address));
        }
        if !imported.is_empty() {
            self.say(
                "A create that was cut short may lack steps. \"settle apply -replace=ADDRESS\" makes its object anew.",
            );
        }
        let imported = imported.iter().map(|it| json!({ "address": it.address.to_string(), "id": it.shown_id() }));
        self.finish("imported", imported.collect(), &state);
        problems.or(())
    }

    /// The only exact match of each doubt that has one.
    async fn choose_matches(
        &self,
        state: &State,
        sightings: &BTreeMap<InstanceAddr, Sighting>,
        choice: &Choice,
    ) -> Result<Vec<Import>> {
        let (mut imports, mut taken) = (Vec::new(), BTreeSet::new());
        for (address, sighting) in sightings {
            match sighting.sole_match() {
                // Creates with the same arguments have the same match, and only one of them can have made it.
                Some(found) if taken.insert((address.type_name(), &found.id)) => {
                    imports.push(Import {
                        address: address.clone(),
                        id: found.id.clone(),
                        key: found.key.clone(),
                        is_secret: found.is_secret,
                    });
                }
                _ if choice.all => {}
                _ => {
                    let detail = format!("{sighting}\n\nIf you know the object, give its id after the address.");
                    return Err(Diagnostic::error(format!("No single object matches {address}"), detail).into());
                }
            }
            if choice.all {
                self.show(address, &state.doubts[address], Some(sighting));
            }
        }
        let details = "A match may be somebody else's twin, which a destroy would then delete.";
        self.approve(choice, imports.len(), "Import the only exact match of each doubt that has one?", details).await?;
        Ok(imports)
    }

    /// It needs neither the providers nor the variables.
    async fn clear(&self, choice: &Choice) -> Result<()> {
        let (context, flags) = (self.context, &self.shared.state);
        let home = context.find_state(flags.file.path.as_deref()).await?;
        home.locked(context, "state-rm", flags, async |store, mut state| {
            let addresses = choice.among(&state)?;
            for address in addresses.iter().filter(|_| choice.all) {
                self.show(address, &state.doubts[address], None);
            }
            let details = "If one of these creates did make an object, the next apply makes a second.";
            self.approve(choice, addresses.len(), "Clear all these doubts?", details).await?;
            for address in &addresses {
                state.doubts.remove(address);
            }
            if !addresses.is_empty() {
                store.save(&state).await?;
            }
            for address in &addresses {
                self.say(&format!("Cleared the doubt about {address}"));
            }
            self.finish("cleared", addresses.iter().map(ToString::to_string).collect(), &state);
            Ok(())
        })
        .await
    }

    async fn approve(&self, choice: &Choice, count: usize, question: &str, details: &str) -> Result<()> {
        let must_ask = choice.all && !choice.auto_approve && count > 0;
        if must_ask && !self.context.confirm(question, details, "-auto-approve").await? {
            return Err(Diagnostic::error("Cancelled", "The doubts were left as they are.").into());
        }
        Ok(())
    }

    fn show(&self, address: &InstanceAddr, doubt: &Doubt, sighting: Option<&Sighting>) {
        let named = doubt.shown_id().map(|id| format!(" for the id {id:?}")).unwrap_or_default();
        self.say(&format!("{address}, sent at {}{named}", sent_at(doubt)));
        for line in sighting.map(ToString::to_string).unwrap_or_default().lines() {
            self.say(&format!("  {line}"));
        }
    }

    fn say(&self, line: &str) {
        if !self.shared.json {
            self.context.view.progress(line);
        }
    }

    /// `done` says what became of the doubts that have gone, under the key `verb`.
    fn finish(&self, verb: &str, done: Json, state: &State) {
        let remaining: Vec<_> = state.doubts.keys().map(ToString::to_string).collect();
        self.say(&match &remaining[..] {
            [] => "No create is in doubt.".into(),
            _ => format!("Still in doubt: {}", remaining.join(", ")),
        });
        if self.shared.json {
            self.context.view.json(&json!({ "format_version": FORMAT_VERSION, verb: done, "remaining": remaining }));
        }
    }
}

struct Import {
    address: InstanceAddr,
    id: String,
    key: ImportKey,
    is_secret: bool,
}

impl Import {
    fn shown_id(&self) -> Option<&str> {
        (!self.is_secret).then_some(&self.id)
    }

    /// Where the object goes that the create was to replace. That address has no block, so the next apply deletes it.
    fn aside(&self, state: &State) -> Option<InstanceAddr> {
        state.instance(&self.address)?.current.as_ref().map(|_| Doubt::aside(&self.address))
    }

    fn check_room(&self, state: &State) -> Result<()> {
        let Some(aside) = self.aside(state).filter(|aside| state.instance(aside).is_some()) else { return Ok(()) };
        let detail = format!("Its old object would move to {aside}, which is taken. Use \"settle state mv\".");
        Err(Diagnostic::error(format!("Cannot make room at {}", self.address), detail).into())
    }

    fn make_room(&self, state: &mut State) {
        if let Some(aside) = self.aside(state) {
            let old = state.take(&self.address).expect("it has an object");
            state.put(&aside, old);
        }
    }
}

fn sent_at(doubt: &Doubt) -> jiff::Timestamp {
    jiff::Timestamp::from_second(doubt.sent_at).unwrap_or_default()
}

fn to_json(address: &InstanceAddr, doubt: &Doubt, sighting: &Sighting) -> Json {
    let (candidates, not_sought) = match sighting {
        Sighting::Sought(candidates) => (&candidates[..], None),
        Sighting::NotSought(why) => (&[][..], Some(why)),
    };
    let candidates = candidates.iter().map(|candidate| {
        let id = (!candidate.is_secret).then_some(&candidate.id);
        json!({ "id": id, "matches": candidate.objection.is_none(), "objection": candidate.objection })
    });
    json!({
        "address": address.to_string(),
        "provider": doubt.provider.to_string(),
        "sent_at": sent_at(doubt).to_string(),
        "import_id": doubt.shown_id(),
        "candidates": Json::from_iter(candidates),
        "not_sought": not_sought,
    })
}
