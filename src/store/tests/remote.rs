//! The journal's promises on a remote backend, where the machine that wrote it is gone.

use std::cell::RefCell;
use std::collections::BTreeSet;

use futures_util::future::join_all;
use tokio::time::{sleep, timeout};

use super::server::Server;
use super::*;
use crate::address::InstanceAddr;
use crate::store::{opening, strays};

const UNLOCKED: Locking = Locking { enabled: false, ..LOCKED };

/// Each create has a number, which is its object's id and its doubt's time.
#[derive(Default)]
struct Cloud {
    creates: u32,
    /// The objects that exist, and that nobody has been told to delete by hand.
    live: BTreeSet<u32>,
    /// The creates whose record was appended, and whose result is not known to be durable.
    unsettled: BTreeSet<u32>,
}

fn number(id: Option<String>) -> Option<u32> {
    id?.strip_prefix("i-")?.parse().ok()
}

fn doubted(doubt: &Doubt) -> u32 {
    number(doubt.import_id.clone()).unwrap_or_else(|| doubt.sent_at.try_into().unwrap())
}

fn held(state: &State) -> Vec<u32> {
    strays::objects(state).filter_map(|(_, _, object)| number(object.id())).collect()
}

fn named(state: &State) -> BTreeSet<u32> {
    held(state).into_iter().chain(state.doubts.values().map(doubted)).collect()
}

fn made(address: InstanceAddr, id: u32) -> Record {
    let Record::Put { provider, object, .. } = put(0, id) else { unreachable!() };
    Record::Put { address, provider, object, depose: None }
}

/// What the engine does with a store.
struct Apply<'a> {
    store: &'a Store,
    state: RefCell<State>,
    cloud: &'a RefCell<Cloud>,
    random: RefCell<ChaCha8Rng>,
}

impl Apply<'_> {
    fn record(&self, record: Record) {
        self.state.borrow_mut().apply(&record);
        self.store.append(&record);
    }

    async fn save(&self) -> Result<()> {
        let saving = self.store.save(&self.state.borrow());
        saving.await
    }

    async fn pause(&self, longest: u64) {
        let millis = self.random.borrow_mut().random_range(0..longest);
        sleep(Duration::from_millis(millis)).await;
    }

    /// Imports the object of each doubt that has one, and clears the others.
    fn resolve_doubts(&self) {
        let state = &mut *self.state.borrow_mut();
        for (mut address, doubt) in std::mem::take(&mut state.doubts) {
            let id = doubted(&doubt);
            if self.cloud.borrow().live.contains(&id) && !held(state).contains(&id) {
                address.resource.name.name = format!("imported{id}").into();
                state.apply(&made(address, id));
            }
        }
    }

    async fn create(&self, index: u32) -> Result<()> {
        let Record::BeginCreate { address, mut doubt } = begin(index) else { unreachable!() };
        let old = self.state.borrow().instance(&address).and_then(|it| number(it.current.as_ref()?.id()));
        if let Some(old) = old {
            self.record(Record::Begin { address: address.clone() });
            self.store.sync().await?;
            self.cloud.borrow_mut().live.remove(&old);
            self.record(Record::Remove { address: address.clone(), deposed: None });
        }
        self.cloud.borrow_mut().creates += 1;
        let id = self.cloud.borrow().creates;
        doubt.sent_at = id.into();
        self.cloud.borrow_mut().unsettled.insert(id);
        self.record(Record::BeginCreate { address: address.clone(), doubt });
        let synced = self.store.sync().await;
        if synced.is_err() || id.is_multiple_of(7) {
            self.record(Record::CreateHadNoEffect { address });
            return synced;
        }
        self.cloud.borrow_mut().live.insert(id);
        self.pause(300).await;
        self.record(made(address, id));
        if id.is_multiple_of(2) {
            self.store.sync().await?;
            self.cloud.borrow_mut().unsettled.remove(&id);
        }
        Ok(())
    }

    async fn run(&self) -> Result<()> {
        self.resolve_doubts();
        self.save().await?;
        let work = async |worker: u32| {
            for index in [worker, worker + 4] {
                self.pause(60).await;
                self.create(index).await?;
            }
            Ok(())
        };
        let now_and_then = async {
            self.pause(600).await;
            self.save().await
        };
        let (worked, saved) = tokio::join!(join_all((0..4).map(work)), now_and_then);
        self.save().await.and(saved).and(worked.into_iter().collect())
    }
}

/// A whole command. `check` sees the state that it starts from.
async fn command(
    server: &Server,
    disk: &Simulated,
    cloud: &RefCell<Cloud>,
    seed: u64,
    check: impl FnOnce(&State),
) -> Result<()> {
    let (store, state, _) = server.open(disk, &LOCKED).await?;
    check(&state);
    let random = ChaCha8Rng::seed_from_u64(seed).into();
    let applied = Apply { store: &store, state: state.into(), cloud, random }.run().await;
    store.close().await.and(applied)
}

/// Six runs that are killed at random, most of them on a new machine. Gives how many were cut short.
async fn kill_and_continue(seed: u64) -> u32 {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let (server, cloud) = (Server::new(seed), RefCell::<Cloud>::default());
    let trouble = [0, 4, 15][random.random_range(0..3)];
    let rights: [&[&str]; 8] = [&[], &[], &[], &[], &["put"], &["remove"], &["get"], &["put", "list", "get", "remove"]];
    server.contents().denied = rights[random.random_range(0..rights.len())];
    server.contents().has_segments = random.random_ratio(7, 8);
    server.contents().trouble = trouble;
    let mut is_undisturbed = trouble == 0;
    let mut disks = vec![Simulated::default()];
    let mut kills = 0;
    for _ in 0..6 {
        let check = |state: &State| {
            let Cloud { live, unsettled, .. } = &*cloud.borrow();
            assert!(live.is_subset(&named(state)), "seed {seed}: of {live:?}, only {:?} are named", named(state));
            let needless: Vec<_> = state.doubts.values().map(doubted).filter(|id| !unsettled.contains(id)).collect();
            assert!(!is_undisturbed || needless.is_empty(), "seed {seed}: {needless:?} need not be in doubt");
        };
        let disk = &disks[random.random_range(0..disks.len()).max(disks.len().saturating_sub(2))];
        let life = Duration::from_millis(random.random_range(0..1800));
        match timeout(life, command(&server, disk, &cloud, random.random(), check)).await {
            Ok(Ok(())) => {}
            // Without segments, a checkout cannot tell that another has dealt with what its journal holds.
            Ok(Err(errors)) if text(&errors).contains("does not belong") => disks = vec![Simulated::default()],
            Ok(Err(errors)) => {
                let said = text(&errors);
                assert!(said.contains("backend has failed") || said.contains("forced open"), "seed {seed}: {said}");
            }
            Err(_) => kills += 1,
        }
        disks.iter().for_each(|disk| disk.crash(random.random()));
        server.contents().lock = None;
        if random.random_ratio(2, 3) {
            disks.push(Simulated::default());
        }
        if trouble == 0 {
            // What the dead run had sent arrives before the next begins.
            sleep(Duration::from_millis(50)).await;
        }
        if random.random_ratio(1, 6) && trouble == 0 {
            // OpenTofu drops the doubts in the state. Only those in a journal outlast it.
            server.write_as_another_engine(|state| {
                state.doubts.values().for_each(|doubt| _ = cloud.borrow_mut().live.remove(&doubted(doubt)));
            });
            is_undisturbed = false;
        }
    }
    expect_nothing_lost(&server, &cloud, seed).await;
    kills
}

/// Once all is calm and every late write has arrived.
async fn expect_nothing_lost(server: &Server, cloud: &RefCell<Cloud>, seed: u64) {
    server.contents().trouble = 0;
    server.contents().lock = None;
    sleep(Duration::from_secs(5)).await;
    command(server, &Simulated::default(), cloud, seed, |_| {}).await.unwrap();
    let state = State::decode(&server.contents().state).unwrap();
    let (ids, live) = (held(&state), &cloud.borrow().live);
    assert!(live.iter().all(|id| ids.iter().filter(|held| *held == id).count() == 1), "seed {seed}: {live:?}, {ids:?}");
    assert_eq!(server.contents().segments, BTreeMap::new(), "seed {seed}");
}

/// `SETTLE_CRASH_POINTS` overrides it.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("SETTLE_CRASH_POINTS").map_or(150, |count| count.parse().unwrap())
}

#[tokio::test(start_paused = true)]
async fn no_kill_loses_an_object_although_writes_fail_or_arrive_late() {
    let mut kills = 0;
    for seed in seeds() {
        kills += u64::from(kill_and_continue(seed).await);
    }
    println!("{kills} kills");
    assert!(kills > seeds().end, "only {kills} runs were killed");
}

#[tokio::test(start_paused = true)]
async fn a_run_whose_lock_was_forced_open_loses_no_object() {
    for seed in seeds() {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let (server, cloud) = (Server::new(seed), RefCell::<Cloud>::default());
        let mut moment = || Duration::from_millis(random.random_range(0..1500));
        let (disks, lives) = ([Simulated::default(), Simulated::default()], [moment() * 2, moment() * 2]);
        let forced_at = moment();
        let first = timeout(lives[0], command(&server, &disks[0], &cloud, seed, |_| {}));
        let second = async {
            sleep(forced_at).await;
            server.contents().lock = None;
            timeout(lives[1], command(&server, &disks[1], &cloud, !seed, |_| {})).await
        };
        let _ = tokio::join!(first, second);
        expect_nothing_lost(&server, &cloud, seed).await;
    }
}

/// A server with the journal of a dead run that made `a.b[0]` and was making `a.b[1]`.
async fn abandoned() -> (Server, Simulated) {
    let (server, disk) = (Server::new(0), Simulated::default());
    let (store, state, _) = server.open(&disk, &LOCKED).await.unwrap();
    store.save(&state).await.unwrap();
    for record in [begin(0), put(0, 7), begin(1)] {
        store.append(&record);
        store.sync().await.unwrap();
    }
    server.contents().lock = None;
    (server, disk)
}

/// What a command that changes nothing finds and says.
async fn plan(server: &Server, disk: &Simulated, locking: &Locking) -> (State, String) {
    let (store, state, warnings) = server.open(disk, locking).await.unwrap();
    store.close().await.unwrap();
    (state, text(&warnings))
}

#[tokio::test(start_paused = true)]
async fn only_a_holder_of_the_lock_takes_a_journal_away() {
    let (server, _) = abandoned().await;
    let (other, before) = (Simulated::default(), server.contents().segments.clone());
    let expected = state_of(&[put(0, 7), begin(1)]);
    let (mut slot, around) = server.connect(&other);
    let said = text(&opening::describe_remains(&mut *slot, &around).await);
    assert!(said.contains("adds 1 finished change.\n\nIn flight when it ended:\n  a.b[1]: create"), "{said}");
    let (state, said) = plan(&server, &other, &UNLOCKED).await;
    assert!(state.same_content(&expected) && said.contains("Another run is applying, or"), "{said}");
    server.contents().denied = &["write", "put", "remove"];
    assert!(plan(&server, &other, &LOCKED).await.0.same_content(&expected));
    server.contents().denied = &["get"];
    assert!(plan(&server, &other, &LOCKED).await.1.contains("may not read the journal"));
    assert_eq!(server.contents().segments, before);

    server.contents().denied = &[];
    let (state, said) = plan(&server, &other, &LOCKED).await;
    assert!(state.same_content(&expected) && said.contains("Recovered"), "{said}");
    assert_eq!(plan(&server, &other, &LOCKED).await.1, "");
    assert!(server.contents().segments.is_empty());
}

#[tokio::test(start_paused = true)]
async fn what_a_state_written_in_between_lacks_becomes_doubts() {
    let (server, _) = abandoned().await;
    server.write_as_another_engine(|state| state.apply(&put(0, 8)));
    let (state, said) = plan(&server, &Simulated::default(), &LOCKED).await;
    assert!(said.contains("import 'a.b_stray1[0]' i-7\n  settle import 'a.b[1]' ID  # in flight"), "{said}");
    assert_eq!((held(&state), state.doubts.len()), (vec![8], 2));
}

#[tokio::test(start_paused = true)]
async fn results_that_only_the_disk_got_settle_the_doubts_of_another_checkout() {
    let (server, disk) = (Server::new(0), Simulated::default());
    let (store, state, _) = server.open(&disk, &LOCKED).await.unwrap();
    store.save(&state).await.unwrap();
    store.append(&begin(0));
    store.sync().await.unwrap();
    server.contents().denied = &["write", "put"];
    store.append(&put(0, 7));
    store.save(&state_of(&[put(0, 7)])).await.unwrap_err();
    store.close().await.unwrap();
    server.contents().denied = &[];
    let errored = State::decode(&disk.mount().read("errored.tfstate".as_ref()).unwrap().unwrap()).unwrap();

    let (store, state, _) = server.open(&Simulated::default(), &LOCKED).await.unwrap();
    assert_eq!(state.doubts.len(), 1);
    assert!(store.serial_to_exceed(&errored) < errored.serial);
    assert_eq!(store.serial_to_exceed(&State::default()), state.serial);
    store.close().await.unwrap();

    let (state, said) = plan(&server, &disk, &LOCKED).await;
    assert!(state.same_content(&errored) && said.contains("Removed errored.tfstate"), "{said}");
    assert!(!disk.mount().exists("errored.tfstate".as_ref()));
}

#[tokio::test(start_paused = true)]
async fn a_run_that_was_taken_for_dead_sends_no_more_creates() {
    let server = Server::new(0);
    let (store, ..) = server.open(&Simulated::default(), &LOCKED).await.unwrap();
    store.append(&begin(0));
    store.sync().await.unwrap();
    server.contents().lock = None;
    plan(&server, &Simulated::default(), &LOCKED).await;
    sleep(Duration::from_secs(2)).await;
    store.append(&begin(1));
    assert!(text(&store.sync().await.unwrap_err()).contains("another run has taken over its journal"));
}

#[tokio::test(start_paused = true)]
async fn a_damaged_or_missing_segment_is_refused_and_nothing_changes() {
    type Damage = fn(&[u8]) -> Option<Vec<u8>>;
    let cases: [(Damage, &str); 4] = [
        (|_| None, "is missing"),
        (|content| Some(content[..content.len() - 9].into()), "it is cut"),
        (|content| Some(String::from_utf8_lossy(content).replace("i-7", "i-8").into()), "line 3 is damaged"),
        (|_| Some(b"settle journal 3\n".into()), "version 3"),
    ];
    for (damage, expected) in cases {
        let (server, _) = abandoned().await;
        let name = server.contents().segments.keys().nth(1).unwrap().clone();
        let content = server.contents().segments.remove(&name).unwrap();
        server.contents().segments.extend(damage(&content).map(|content| (name, content.into())));
        let before = server.contents().segments.clone();
        let said = text(&server.open(&Simulated::default(), &LOCKED).await.err().unwrap());
        assert!(said.contains(expected) && said.contains("the server's journal"), "{said}");
        let contents = server.contents();
        assert_eq!((&contents.segments, contents.version, &contents.lock), (&before, 1, &None));
    }
}

#[tokio::test(start_paused = true)]
async fn creates_that_are_ready_together_share_one_write() {
    for (has_segments, puts, version) in [(true, 2, 0), (false, 0, 1)] {
        let server = Server::new(0);
        server.contents().has_segments = has_segments;
        let (store, ..) = server.open(&Simulated::default(), &LOCKED).await.unwrap();
        let announce = async |index| {
            store.append(&begin(index));
            store.sync().await.unwrap();
        };
        join_all((0..50).map(announce)).await;
        let contents = server.contents();
        assert_eq!((contents.puts, contents.version), (puts, version));
    }
}

#[tokio::test(start_paused = true)]
async fn a_journal_of_version_1_is_recovered_onto_a_remote_state() {
    let (server, disk) = (Server::new(0), interrupted().await);
    let journal = disk.mount().read("terraform.tfstate.journal".as_ref()).unwrap().unwrap();
    assert!(journal.starts_with(b"settle journal 1\n"));
    disk.mount().write("remote.journal".as_ref(), &journal).unwrap();
    let (state, said) = plan(&server, &disk, &LOCKED).await;
    assert!(said.contains("Recovered") && (held(&state), state.doubts.len()) == (vec![7], 1), "{said}");
}
