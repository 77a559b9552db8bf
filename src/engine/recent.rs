//! What this run and the runs just before it wrote or deleted. The cloud may not have caught up with those.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use crate::rules::{Token, token};

/// Longer than the lag that clouds admit to.
const REMEMBERED_FOR: Duration = Duration::from_secs(5 * 60);

/// The file is only a hint, so one that is missing or unreadable counts as empty.
pub struct Recent {
    file: Option<PathBuf>,
    /// When each name was last written, in seconds since the Unix epoch.
    names: OnceCell<RefCell<BTreeMap<Token, i64>>>,
    written: Cell<bool>,
    unsaved: Cell<bool>,
}

impl Recent {
    pub fn new(file: Option<PathBuf>) -> Self {
        Self { file, names: OnceCell::new(), written: Cell::new(false), unsaved: Cell::new(false) }
    }

    fn names(&self) -> &RefCell<BTreeMap<Token, i64>> {
        self.names.get_or_init(|| {
            let stored = self.file.as_ref().and_then(|file| serde_json::from_slice(&std::fs::read(file).ok()?).ok());
            let mut names: BTreeMap<Token, i64> = stored.unwrap_or_default();
            let now = jiff::Timestamp::now().as_second();
            names.retain(|_, at| now.abs_diff(*at) <= REMEMBERED_FOR.as_secs());
            RefCell::new(names)
        })
    }

    /// Whether this run has changed anything.
    pub fn has_written(&self) -> bool {
        self.written.get()
    }

    pub fn contains(&self, name: Token) -> bool {
        self.names().borrow().contains_key(&name)
    }

    pub fn has_deleted(&self, name: &str) -> bool {
        token(name).is_some_and(|name| self.contains(!name))
    }

    /// A delete is also remembered under the complement of each token, until that name is written again.
    pub fn add(&self, names: Vec<Token>, deleted: bool) {
        self.written.set(true);
        if !names.is_empty() {
            let now = jiff::Timestamp::now().as_second();
            let mut known = self.names().borrow_mut();
            for name in names {
                known.insert(name, now);
                if deleted {
                    known.insert(!name, now);
                } else {
                    known.remove(&!name);
                }
            }
            self.unsaved.set(true);
        }
    }

    pub fn save(&self) {
        let Some(file) = self.file.as_ref().filter(|_| self.unsaved.take()) else { return };
        let json = serde_json::to_vec(self.names()).expect("a map of numbers is JSON");
        let saved = file.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(file, json));
        if let Err(error) = saved {
            tracing::warn!("cannot write {}: {error}", file.display());
        }
    }
}
