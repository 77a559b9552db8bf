//! The `local` backend, with OpenTofu's files and its lock on the state file itself.
//!
//! Invariants: the state file is never renamed over, since the lock is on its inode; while it is being rewritten it
//! does not parse, and a synced copy of the new content lies beside it.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;

use super::settings::Settings;
use crate::DEFAULT_WORKSPACE;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::store::codec::Outline;
use crate::store::disk::{Disk, DiskFile, RealDisk, if_present};
use crate::store::lock::Lock;
use crate::store::slot::{BackendResult, Failure, LockKind, Slot, Storage};

const FILE_NAME: &str = "terraform.tfstate";
/// How often a reader without the lock looks again at a file that changed while it was read.
const READS: usize = 8;

#[derive(Clone)]
pub struct Local {
    default_state: PathBuf,
    workspace_dir: PathBuf,
}

impl Local {
    pub fn new(settings: &Settings, dir: &Path) -> Self {
        let path =
            |name, default: &str| dir.join(settings.text(name).as_deref().unwrap_or(default)).components().collect();
        Self { default_state: path("path", FILE_NAME), workspace_dir: path("workspace_dir", "terraform.tfstate.d") }
    }

    pub fn state_path(&self, workspace: &str) -> PathBuf {
        match workspace {
            DEFAULT_WORKSPACE => self.default_state.clone(),
            _ => self.workspace_dir.join(workspace).join(FILE_NAME),
        }
    }

    pub fn create_workspace(&self, name: &str) -> io::Result<()> {
        let dir = self.workspace_dir.join(name);
        std::fs::create_dir_all(&dir)?;
        RealDisk.sync_name(&dir)?;
        RealDisk.sync_name(&self.workspace_dir)
    }
}

#[async_trait]
impl Storage for Local {
    async fn workspaces(&self) -> BackendResult<Vec<String>> {
        let mut names = Vec::new();
        for entry in if_present(self.workspace_dir.read_dir())?.into_iter().flatten() {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                names.push(entry.file_name().to_string_lossy().into_owned());
            }
        }
        Ok(names)
    }

    async fn delete_workspace(&self, name: &str) -> BackendResult<()> {
        Ok(if_present(std::fs::remove_dir_all(self.workspace_dir.join(name))).map(drop)?)
    }

    async fn slot(&self, workspace: &str) -> BackendResult<Box<dyn Slot>> {
        Ok(Box::new(StateFile::new(Arc::new(RealDisk), self.state_path(workspace))))
    }
}

pub fn journal_path(state: &Path) -> PathBuf {
    state.with_added_extension("journal")
}

pub struct StateFile {
    disk: Arc<dyn Disk>,
    path: PathBuf,
    /// The synced copy of what is being written.
    copy: PathBuf,
    locked: Option<Box<dyn DiskFile>>,
    /// Whether the file was created only to be locked.
    created: bool,
    backed_up: bool,
    /// What the backup is to hold, where that is not the file's own bytes.
    backup_as: Option<Bytes>,
}

impl StateFile {
    pub fn new(disk: Arc<dyn Disk>, path: PathBuf) -> Self {
        let copy = path.with_added_extension("new");
        Self { disk, copy, path, locked: None, created: false, backed_up: false, backup_as: None }
    }

    fn lock_info(&self) -> PathBuf {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        self.path.with_file_name(format!(".{}.lock.info", name.strip_prefix('.').unwrap_or(&name)))
    }

    fn backup(&self) -> PathBuf {
        self.path.with_added_extension("backup")
    }

    fn content(&self, path: &Path) -> io::Result<Vec<u8>> {
        Ok(self.disk.read(path)?.unwrap_or_default())
    }

    /// The state file's content, or the copy's if the file was left, or is now, half written.
    fn newest(&self) -> io::Result<Vec<u8>> {
        let mut bytes = self.content(&self.path)?;
        for _ in 0..READS {
            if Outline::of(&bytes).is_some() {
                break;
            }
            let copy = self.content(&self.copy)?;
            if Outline::of(&copy).is_some() {
                return Ok(copy);
            }
            let again = self.content(&self.path)?;
            if again == bytes {
                break;
            }
            bytes = again;
        }
        Ok(bytes)
    }

    /// An empty file counts as no state, but one with a backup has most likely been cut.
    fn emptied(&self) -> Option<Diagnostic> {
        (!self.created && self.disk.exists(&self.path) && self.disk.exists(&self.backup())).then(|| {
            let detail = format!(
                "{} has nothing in it, so settle knows of no objects. If that is not meant, restore {} before you apply.",
                self.name(),
                self.backup().display()
            );
            Diagnostic::warning("The state file is empty", detail)
        })
    }

    /// Finishes or undoes an interrupted write, so that there is no copy and the state file stands alone.
    fn mend(&mut self) -> io::Result<Option<Diagnostic>> {
        let Some(bytes) = self.disk.read(&self.copy)? else { return Ok(None) };
        let name = self.name();
        let warning = match (Outline::of(&bytes), Outline::of(&self.content(&self.path)?)) {
            (Some(copy), Some(file)) if copy.lineage != file.lineage => {
                let aside = self.path.with_added_extension(format!("{:08x}.interrupted", crc32fast::hash(&bytes)));
                self.disk.write(&aside, &bytes)?.sync()?;
                self.disk.sync_name(&aside)?;
                let detail = format!("It has another lineage than {name}, and is now in {}.", aside.display());
                Some(Diagnostic::warning("Set aside a state that an interrupted run was writing", detail))
            }
            (Some(_), None) => {
                // A run that was killed may not have synced its copy.
                self.disk.open(&self.copy)?.sync()?;
                self.disk.sync_name(&self.copy)?;
                self.rewrite(&bytes)?;
                let detail =
                    format!("A run ended while it was writing {name}. The copy that it had made first is complete.");
                Some(Diagnostic::warning("Recovered the state file from its copy", detail))
            }
            // The save never got as far as the file, and the journal has its records; or it was written in full.
            _ => {
                self.disk.open(&self.path)?.sync()?;
                None
            }
        };
        self.disk.remove(&self.copy)?;
        Ok(warning)
    }

    fn rewrite(&mut self, bytes: &[u8]) -> io::Result<()> {
        let mut unlocked = None;
        let file = match &mut self.locked {
            Some(file) => file,
            None => unlocked.insert(self.disk.open(&self.path)?),
        };
        // Cutting it first keeps old and new blocks from mixing into something that parses. One byte stays, because
        // other engines would take an empty file for an empty state.
        file.truncate(1)?;
        file.write_at(0, bytes)?;
        file.sync()
    }

    fn release(&mut self) -> io::Result<()> {
        let Some(file) = self.locked.take() else { return Ok(()) };
        if self.created && file.size()? == 0 {
            self.disk.remove(&self.path)?;
        }
        self.disk.remove(&self.lock_info())
    }
}

impl Drop for StateFile {
    fn drop(&mut self) {
        let _ = self.release();
    }
}

#[async_trait]
impl Slot for StateFile {
    fn name(&self) -> String {
        self.path.strip_prefix(".").unwrap_or(&self.path).display().to_string()
    }

    fn lock_kind(&self) -> LockKind {
        LockKind::EndsWithHolder
    }

    async fn lock(&mut self, lock: &Lock) -> BackendResult<()> {
        self.created |= !self.disk.exists(&self.path);
        self.locked = self.disk.lock(&self.path)?;
        if self.locked.is_none() {
            return Err(Failure::Locked(self.content(&self.lock_info()).ok().and_then(|json| Lock::parse(&json))));
        }
        // The lock holds without its description, which a full disk has no room for.
        let _ = self.disk.write(&self.lock_info(), lock.to_json(&self.name()).as_bytes());
        Ok(())
    }

    async fn unlock(&mut self, _: &Lock) -> BackendResult<()> {
        Ok(self.release()?)
    }

    async fn force_unlock(&mut self, _: &str) -> BackendResult<()> {
        let now =
            if self.disk.is_locked(&self.path) { "that process is still running" } else { "it is not locked now" };
        Err(Failure::Backend(format!("the lock on a local state ends with the process that holds it, and {now}")))
    }

    async fn read(&mut self, warnings: &mut Diagnostics) -> BackendResult<Bytes> {
        if self.locked.is_some() {
            warnings.extend(self.mend()?);
        }
        let newest = self.newest()?;
        if newest.is_empty() {
            warnings.extend(self.emptied());
        }
        Ok(newest.into())
    }

    fn back_up_as(&mut self, snapshot: Bytes) {
        self.backup_as = Some(snapshot);
    }

    fn saved_at(&self) -> Option<jiff::Timestamp> {
        self.path.metadata().ok()?.modified().ok()?.try_into().ok()
    }

    async fn write(&mut self, snapshot: Bytes) -> BackendResult<()> {
        self.mend()?;
        if self.locked.is_none() {
            self.disk.open(&self.path)?;
        }
        if !self.backed_up {
            let previous = self.content(&self.path)?;
            if !previous.is_empty() {
                self.disk.write(&self.backup(), self.backup_as.as_deref().unwrap_or(&previous))?;
            }
            self.backed_up = true;
        }
        if let Err(error) = self.disk.write(&self.copy, &snapshot).and_then(|mut copy| copy.sync()) {
            let _ = self.disk.remove(&self.copy);
            return Err(error.into());
        }
        self.disk.sync_name(&self.copy)?;
        self.rewrite(&snapshot)?;
        Ok(self.disk.remove(&self.copy)?)
    }
}
