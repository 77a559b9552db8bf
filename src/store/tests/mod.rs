//! The store's promises: on a simulated disk at every crash point, and on the real one for locks and files.

mod remote;
pub mod server;

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::disk::Disk;
use super::*;
use crate::diagnostic::Diagnostics;
use crate::state::{Doubt, Object};

const LOCKED: Locking = Locking { operation: "OperationTypeApply", enabled: true, wait: None };

fn begin(index: u32) -> Record {
    let doubt = Doubt { provider: "provider.a".parse().unwrap(), sent_at: 0, import_id: None, sensitive: false };
    Record::BeginCreate { address: format!("a.b[{index}]").parse().unwrap(), doubt }
}

/// Deposes the old object, so that applying it twice shows.
fn put(index: u32, id: u32) -> Record {
    Record::Put {
        address: format!("a.b[{index}]").parse().unwrap(),
        provider: "provider.a".parse().unwrap(),
        object: Arc::new(Object { attributes: format!(r#"{{"id":"i-{id}"}}"#), ..Object::default() }),
        depose: Some(format!("{id:08x}").into()),
    }
}

fn updated(index: u32, size: u32) -> Record {
    Record::Updated {
        address: format!("a.b[{index}]").parse().unwrap(),
        provider: "provider.a".parse().unwrap(),
        object: Some(Arc::new(Object { attributes: format!(r#"{{"size":{size}}}"#), ..Object::default() })),
    }
}

fn state_of(records: &[Record]) -> State {
    let mut state = State::default();
    records.iter().for_each(|record| state.apply(record));
    state
}

fn text(diagnostics: &Diagnostics) -> String {
    diagnostics.iter().map(|each| format!("{}\n{}\n", each.summary, each.detail)).collect()
}

/// Applies at random until the disk fails. `allowed` is left with the states that a crash may leave: the last one
/// that was acknowledged, and each since.
async fn run(disk: &Simulated, allowed: &mut Vec<State>, random: &mut ChaCha8Rng) -> Result<()> {
    let (store, mut state, _) = disk.open().await?;
    assert!(allowed.iter().any(|each| each.same_content(&state)), "recovered {state:?}");
    *allowed = vec![state.clone()];
    for step in 0..random.random_range(1..8) {
        let mut saving = None;
        if step == 0 || random.random_ratio(1, 3) {
            saving = Some((store.save(&state), state.clone()));
        }
        for _ in 0..random.random_range(0..3) {
            let index = random.random_range(0..3);
            let record = match random.random_range(0..5) {
                0 => begin(index),
                1 => Record::Remove { address: begin(index).address().clone(), deposed: None },
                2 => updated(index, random.random()),
                _ => put(index, random.random()),
            };
            store.append(&record);
            state.apply(&record);
            allowed.push(state.clone());
        }
        if let Some((save, saved)) = saving {
            save.await?;
            allowed.drain(..allowed.iter().position(|each| *each == saved).unwrap());
        }
        if random.random() {
            store.sync().await?;
            *allowed = vec![state.clone()];
        }
    }
    store.save(&state).await?;
    *allowed = vec![state];
    store.close().await
}

#[tokio::test]
async fn no_crash_point_loses_an_acknowledged_record_or_applies_one_twice() {
    let mut crashes = 0;
    for seed in 0..500 {
        println!("seed {seed}");
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let disk = Simulated::default();
        let mut allowed = vec![State::default()];
        for _ in 0..4 {
            disk.fail_after(random.random_range(0..60));
            if let Err(errors) = run(&disk, &mut allowed, &mut random).await {
                assert!(text(&errors).contains("the simulated disk has failed"), "{}", text(&errors));
                crashes += 1;
            }
            disk.crash(random.random());
        }
        run(&disk, &mut allowed, &mut random).await.unwrap();
        assert!(!disk.mount().exists("terraform.tfstate.journal".as_ref()));
    }
    assert!(crashes > 1000, "only {crashes} runs crashed");
}

/// A disk with the synced journal of a run that made `a.b[0]` and was making `a.b[1]`.
async fn interrupted() -> Simulated {
    let disk = Simulated::default();
    let (store, ..) = disk.open().await.unwrap();
    [begin(0), put(0, 7), updated(2, 9), begin(1)].iter().for_each(|record| store.append(record));
    store.sync().await.unwrap();
    disk.crash(0);
    disk
}

#[tokio::test]
async fn recovery_says_what_it_did_once() {
    let disk = interrupted().await;
    let (store, state, warnings) = disk.open().await.unwrap();
    assert_eq!((state.serial, state.resources.len(), state.doubts.len()), (1, 1, 1));
    assert!(text(&warnings).contains("adds 2 finished changes.\n\nIn flight when it ended:\n  a.b[1]: create"));
    store.close().await.unwrap();
    assert_eq!(disk.open().await.unwrap().2, Diagnostics::default());
}

#[tokio::test]
async fn a_journal_is_not_replayed_on_a_state_that_another_tool_wrote() {
    let disk = interrupted().await;
    let write = |state: State| disk.mount().write("terraform.tfstate".as_ref(), &state.encode_as("other", 1)).unwrap();
    write(state_of(&[put(0, 8)]));
    let error = text(&disk.open().await.err().unwrap());
    assert!(error.contains("serial 1 of lineage other"), "{error}");
    assert!(error.contains("settle import 'a.b[0]' i-7\n  settle import 'a.b[1]' ID  # in flight"), "{error}");

    write(state_of(&[put(0, 7), begin(1)]));
    let (_, state, warnings) = disk.open().await.unwrap();
    assert!(text(&warnings).contains("not needed") && state.same_content(&state_of(&[put(0, 7), begin(1)])));
}

async fn local(dir: &Path) -> Backend {
    Backend::new("local", &BTreeMap::new(), dir, dir).await.unwrap()
}

fn files(dir: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        dir.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[tokio::test]
async fn the_local_backend_keeps_private_files_and_raises_the_serial_only_for_changes() {
    let dir = tempfile::tempdir().unwrap();
    let backend = local(dir.path()).await;
    backend.open("default", &LOCKED).await.unwrap().0.close().await.unwrap();
    assert_eq!(files(dir.path()), [""; 0]);

    for (id, serial) in [(1, 1), (1, 1), (2, 2)] {
        let (store, ..) = backend.open("default", &LOCKED).await.unwrap();
        store.save(&state_of(&[put(0, id)])).await.unwrap();
        store.close().await.unwrap();
        assert_eq!(backend.read("default").await.unwrap().0.unwrap().serial, serial);
    }
    assert_eq!(files(dir.path()), ["terraform.tfstate", "terraform.tfstate.backup"]);
    for (name, serial) in [("terraform.tfstate", 2), ("terraform.tfstate.backup", 1)] {
        let path = dir.path().join(name);
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        assert_eq!(State::decode(&std::fs::read(path).unwrap()).unwrap().serial, serial);
    }
}

#[tokio::test]
async fn a_live_run_keeps_others_out_and_is_not_taken_for_a_crash() {
    let dir = tempfile::tempdir().unwrap();
    let backend = local(dir.path()).await;
    let (store, ..) = backend.open("default", &LOCKED).await.unwrap();
    store.append(&begin(0));
    store.sync().await.unwrap();

    assert!(text(&backend.open("default", &LOCKED).await.err().unwrap()).contains("Operation: OperationTypeApply"));
    assert_eq!(backend.read("default").await.unwrap(), (None, Diagnostics::default()));
    let (unlocked, state, _) = backend.open("default", &Locking { enabled: false, ..LOCKED }).await.unwrap();
    assert_eq!(state, State::default());
    unlocked.append(&begin(1));
    assert!(text(&unlocked.sync().await.unwrap_err()).contains("another run is applying"));
    unlocked.close().await.unwrap();

    let interrupt = tokio::sync::watch::channel(false).1;
    let wait = Wait { timeout: Duration::from_secs(60), announce: Box::new(|_| ()), interrupt };
    let patient = Locking { wait: Some(wait), ..LOCKED };
    let (waited, closed) = tokio::join!(backend.open("default", &patient), store.close());
    closed.unwrap();
    assert_eq!(waited.unwrap().1.doubts, state_of(&[begin(0)]).doubts);
}

#[tokio::test]
async fn a_failed_save_leaves_the_journal_and_a_copy_and_reading_sees_the_recovered_view() {
    let dir = tempfile::tempdir().unwrap();
    let backend = local(dir.path()).await;
    let (store, ..) = backend.open("default", &LOCKED).await.unwrap();
    store.append(&put(0, 1));
    let obstacle = dir.path().join("terraform.tfstate.new");
    std::fs::create_dir(&obstacle).unwrap();
    let error = text(&store.save(&state_of(&[put(0, 1)])).await.unwrap_err());
    assert!(error.contains("recovers by itself") && error.contains("settle state push"), "{error}");
    store.close().await.unwrap();
    std::fs::remove_dir(obstacle).unwrap();

    let (view, warnings) = backend.read("default").await.unwrap();
    assert_eq!(files(dir.path()), ["errored.tfstate", "terraform.tfstate.journal"]);
    let errored = State::decode(&std::fs::read(dir.path().join("errored.tfstate")).unwrap()).unwrap();
    assert!(view.unwrap().same_content(&errored) && text(&warnings).contains("Recovered"));

    backend.open("default", &LOCKED).await.unwrap().0.close().await.unwrap();
    assert_eq!(files(dir.path()), ["terraform.tfstate"]);
}

#[tokio::test]
async fn a_disk_that_takes_nothing_still_gets_advice() {
    let disk = Simulated::default();
    let (store, ..) = disk.open().await.unwrap();
    disk.fail_after(0);
    store.append(&put(0, 1));
    let error = text(&store.save(&state_of(&[put(0, 1)])).await.unwrap_err());
    assert!(error.contains("No copy of the state") && error.contains("run settle here again"), "{error}");
}

#[tokio::test]
async fn an_empty_state_file_is_pointed_out_if_it_has_a_backup() {
    let dir = tempfile::tempdir().unwrap();
    let backend = local(dir.path()).await;
    for (name, warns) in [("terraform.tfstate.backup", false), ("terraform.tfstate", true)] {
        std::fs::write(dir.path().join(name), "").unwrap();
        let (store, _, warnings) = backend.open("default", &LOCKED).await.unwrap();
        assert_eq!(text(&warnings).contains("The state file is empty"), warns, "{name}");
        store.close().await.unwrap();
    }
}

#[tokio::test]
async fn local_workspaces_are_directories() {
    let dir = tempfile::tempdir().unwrap();
    let backend = local(dir.path()).await;
    for name in ["b", "a"] {
        backend.create_workspace(name, &LOCKED).await.unwrap();
    }
    let (store, ..) = backend.open("a", &LOCKED).await.unwrap();
    store.save(&State::default()).await.unwrap();
    store.close().await.unwrap();
    assert_eq!(files(&dir.path().join("terraform.tfstate.d/a")), ["terraform.tfstate"]);
    assert_eq!(backend.workspaces().await.unwrap(), ["default", "a", "b"]);
    for name in ["..", "", "a/b", "default"] {
        assert!(backend.delete_workspace(name).await.is_err(), "{name}");
    }
    backend.delete_workspace("a").await.unwrap();
    assert_eq!(backend.workspaces().await.unwrap(), ["default", "b"]);
}
