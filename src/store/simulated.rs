//! A local state on a disk in memory, which can lose power. It runs the real journal, state file and recovery.
//!
//! Invariant: no threads and no clock, so the same calls and seeds give the same result.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::Locking;
use super::backends::local::{StateFile, journal_path};
use super::disk::{Disk, DiskFile};
use super::held::Store;
use super::journal::Pace;
use super::opening::Surroundings;
use crate::diagnostic::{Diagnostics, Result};
use crate::state::State;

const STATE_FILE: &str = "terraform.tfstate";

/// Clones share one disk.
#[derive(Clone, Default)]
pub struct Simulated(Arc<Mutex<Platter>>);

#[derive(Default)]
struct Platter {
    files: Vec<File>,
    /// Positions in `files`.
    names: BTreeMap<PathBuf, usize>,
    synced_names: BTreeMap<PathBuf, usize>,
    /// Counts crashes. A store from before the last one can change nothing.
    boot: u64,
    /// How many more changes the disk takes, if that is limited.
    changes_left: Option<u32>,
}

#[derive(Default)]
struct File {
    bytes: Vec<u8>,
    synced: Vec<u8>,
    /// How many leading bytes have not changed since the last sync.
    stable: usize,
}

impl Simulated {
    /// Reads and recovers, as the next run would. One store at a time.
    pub async fn open(&self) -> Result<(Store, State, Diagnostics)> {
        let disk = Arc::new(self.mount());
        let around = Surroundings {
            disk: disk.clone(),
            pace: Pace::Inline,
            journal: journal_path(STATE_FILE.as_ref()),
            errored: "errored.tfstate".into(),
            save_interval: None,
            codec: Default::default(),
        };
        let locking = Locking { operation: "OperationTypeApply", enabled: true, wait: None };
        Store::open(Box::new(StateFile::new(disk, STATE_FILE.into())), around, &locking).await
    }

    /// Lets the disk take this many more writes, syncs and removals. All later ones fail, until the next crash.
    pub fn fail_after(&self, changes: u32) {
        self.platter().changes_left = Some(changes);
    }

    /// Kills the open store's process or cuts the power, as the seed decides. After a power cut each write and name
    /// that was not synced is kept, lost or torn.
    pub fn crash(&self, seed: u64) {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let platter = &mut *self.platter();
        platter.boot += 1;
        platter.changes_left = None;
        if random.random_ratio(1, 4) {
            return;
        }
        platter.files.iter_mut().for_each(|file| file.lose_power(&mut random));
        let mut paths: Vec<_> = platter.names.keys().chain(platter.synced_names.keys()).cloned().collect();
        paths.retain(|_| random.random());
        for path in paths {
            match platter.synced_names.get(&path) {
                Some(&file) => platter.names.insert(path, file),
                None => platter.names.remove(&path),
            };
        }
        platter.synced_names = platter.names.clone();
    }

    pub(super) fn mount(&self) -> Mount {
        Mount { disk: self.clone(), boot: self.platter().boot }
    }

    fn platter(&self) -> MutexGuard<'_, Platter> {
        self.0.lock().expect("the simulated disk does not panic")
    }
}

impl File {
    fn lose_power(&mut self, random: &mut ChaCha8Rng) {
        let mut somewhere = || random.random_range(self.stable..=self.bytes.len());
        let (one, another) = (somewhere(), somewhere());
        match random.random_range(0..4) {
            0 => self.bytes.clone_from(&self.synced),
            1 => self.bytes.truncate(one),
            2 => self.bytes[one.min(another)..one.max(another)].fill(0),
            _ => {}
        }
        self.stable = 0;
        self.sync();
    }

    fn sync(&mut self) {
        self.synced.truncate(self.stable);
        self.synced.extend_from_slice(&self.bytes[self.stable..]);
        self.stable = self.bytes.len();
    }
}

/// The disk as one process sees it.
#[derive(Clone)]
pub(super) struct Mount {
    disk: Simulated,
    boot: u64,
}

impl Mount {
    fn change(&self) -> io::Result<MutexGuard<'_, Platter>> {
        let mut platter = self.disk.platter();
        if platter.boot != self.boot || platter.changes_left == Some(0) {
            return Err(io::Error::other("the simulated disk has failed"));
        }
        platter.changes_left = platter.changes_left.map(|left| left - 1);
        Ok(platter)
    }
}

impl Disk for Mount {
    fn read(&self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        let platter = self.disk.platter();
        Ok(platter.names.get(path).map(|&file| platter.files[file].bytes.clone()))
    }

    fn exists(&self, path: &Path) -> bool {
        self.disk.platter().names.contains_key(path)
    }

    fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<Box<dyn DiskFile>> {
        let mut file = self.open(path)?;
        file.truncate(0)?;
        file.write_at(0, bytes)?;
        Ok(file)
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        let Platter { names, files, .. } = &mut *self.change()?;
        let file = *names.entry(path.into()).or_insert_with(|| {
            files.push(File::default());
            files.len() - 1
        });
        Ok(Box::new(Handle { mount: self.clone(), file }))
    }

    fn lock(&self, path: &Path) -> io::Result<Option<Box<dyn DiskFile>>> {
        self.open(path).map(Some)
    }

    fn is_locked(&self, _: &Path) -> bool {
        false
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.change()?.names.remove(path);
        Ok(())
    }

    fn sync_name(&self, _: &Path) -> io::Result<()> {
        let mut platter = self.change()?;
        platter.synced_names = platter.names.clone();
        Ok(())
    }
}

struct Handle {
    mount: Mount,
    file: usize,
}

impl DiskFile for Handle {
    fn size(&self) -> io::Result<u64> {
        Ok(self.mount.disk.platter().files[self.file].bytes.len() as u64)
    }

    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let file = &mut self.mount.change()?.files[self.file];
        let start = usize::try_from(offset).map_err(io::Error::other)?;
        file.stable = file.stable.min(start);
        file.bytes.resize(file.bytes.len().max(start + bytes.len()), 0);
        file.bytes[start..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    fn truncate(&mut self, size: u64) -> io::Result<()> {
        let file = &mut self.mount.change()?.files[self.file];
        file.bytes.resize(usize::try_from(size).map_err(io::Error::other)?, 0);
        file.stable = file.stable.min(file.bytes.len());
        Ok(())
    }

    fn sync(&mut self) -> io::Result<()> {
        self.mount.change()?.files[self.file].sync();
        Ok(())
    }
}
