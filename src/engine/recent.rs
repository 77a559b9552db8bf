//! What this run, the runs just before it and other stacks have written. The cloud may not have caught up with those.
//!
//! Invariant: what other stacks did only ever makes a refusal wait longer. Nothing that adopts or deletes asks for it.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::rules::{Token, token};
use crate::value::Value;

/// Longer than the lag that clouds admit to.
pub const REMEMBERED_FOR: Duration = Duration::from_secs(5 * 60);

/// A name of this length with a digit in it is taken for an id, which no other stack has by chance.
const SHORTEST_ID: usize = 8;

/// Where a stack remembers its writes. The files are only hints, so one that cannot be read counts as empty.
pub struct RecentFile {
    pub path: PathBuf,
    /// Finds the directory in which every stack of this user leaves a copy.
    pub shared_dir: fn() -> Option<PathBuf>,
}

/// What can be remembered of a name. Only hashes are stored.
#[derive(Clone, Copy)]
pub enum Note {
    /// An object of this name was written or deleted.
    Touched,
    /// It was deleted, and has not been written since.
    Deleted,
    /// It was written, and the name is an id.
    WrittenId,
    /// An object that referred to this id was deleted.
    Released,
    /// Something that grants access has this among its arguments.
    Grantee,
    /// The stack lies below this directory.
    Above,
}

/// When each note was last made, in seconds since the Unix epoch.
#[derive(Default)]
pub struct Notes(BTreeMap<Token, i64>);

pub struct Recent {
    file: Option<RecentFile>,
    own: OnceCell<RefCell<Notes>>,
    others: OnceCell<Vec<Notes>>,
    written: Cell<bool>,
    unsaved: Cell<bool>,
}

/// Stands for any grant, as a name under [`Note::Grantee`].
const ANYBODY: Token = 0;

impl Note {
    /// These keys are stored, so they must not change between releases.
    fn key(self, name: Token) -> Token {
        match self {
            Self::Touched => name,
            Self::Deleted => !name,
            Self::WrittenId => name ^ 1,
            Self::Released => name ^ 2,
            Self::Grantee => name ^ 3,
            Self::Above => name ^ 4,
        }
    }
}

impl Notes {
    /// As if each string in these outputs had just been written.
    pub fn of_outputs(outputs: &[Value]) -> Self {
        let mut notes = Self::default();
        for output in outputs {
            output.each_string(&mut |text| notes.add_written(text));
        }
        notes
    }

    pub fn has(&self, note: Note, name: Token) -> bool {
        self.0.contains_key(&note.key(name))
    }

    fn read(path: &Path) -> Self {
        let stored = std::fs::read(path).ok().and_then(|json| serde_json::from_slice(&json).ok());
        let mut notes: BTreeMap<Token, i64> = stored.unwrap_or_default();
        let now = jiff::Timestamp::now().as_second();
        notes.retain(|_, at| now.abs_diff(*at) <= REMEMBERED_FOR.as_secs());
        Self(notes)
    }

    fn add(&mut self, note: Note, name: Token) {
        self.0.insert(note.key(name), jiff::Timestamp::now().as_second());
    }

    fn remove(&mut self, note: Note, name: Token) {
        self.0.remove(&note.key(name));
    }

    fn add_written(&mut self, text: &str) {
        let Some(name) = token(text) else { return };
        self.add(Note::Touched, name);
        self.remove(Note::Deleted, name);
        if is_id(text) {
            self.add(Note::WrittenId, name);
        }
    }
}

impl Recent {
    pub fn new(file: Option<RecentFile>) -> Self {
        let (own, others) = (OnceCell::new(), OnceCell::new());
        Self { file, own, others, written: Cell::new(false), unsaved: Cell::new(false) }
    }

    /// Whether this run has changed anything.
    pub fn has_written(&self) -> bool {
        self.written.get()
    }

    /// Whether this stack has written or deleted an object of this name.
    pub fn contains(&self, name: Token) -> bool {
        self.own().borrow().has(Note::Touched, name)
    }

    pub fn has_deleted(&self, name: &str) -> bool {
        token(name).is_some_and(|name| self.own().borrow().has(Note::Deleted, name))
    }

    /// Whether the last that this stack did to any grant was to write it.
    pub fn has_granted(&self) -> bool {
        self.own().borrow().has(Note::Grantee, ANYBODY)
    }

    /// Takes note of a change that has no name to remember.
    pub fn add_nameless(&self) {
        self.written.set(true);
    }

    pub fn add_written(&self, names: &[&str]) {
        self.change(|notes| names.iter().for_each(|name| notes.add_written(name)));
    }

    pub fn add_deleted(&self, names: &[&str], object: &Value) {
        self.change(|notes| {
            for name in names.iter().filter_map(|name| token(name)) {
                notes.add(Note::Touched, name);
                notes.add(Note::Deleted, name);
                notes.remove(Note::WrittenId, name);
            }
            for id in public_strings(object).into_iter().filter(|text| is_id(text)).filter_map(token) {
                notes.add(Note::Released, id);
            }
        });
    }

    pub fn add_grant(&self, object: &Value) {
        let grantees = public_strings(object).into_iter().filter_map(token).chain([ANYBODY]);
        self.change(|notes| grantees.for_each(|name| notes.add(Note::Grantee, name)));
    }

    /// A denial that follows this is more likely its effect than the lag of an earlier grant.
    pub fn add_revocation(&self) {
        self.change(|notes| notes.remove(Note::Grantee, ANYBODY));
    }

    /// The notes of each other stack on this machine, and whether it shares a project's directory with this one.
    pub fn of_other_stacks(&self) -> impl Iterator<Item = (&Notes, bool)> {
        let above = self.file.as_ref().map(RecentFile::directories_above).unwrap_or_default();
        let others = self.others.get_or_init(|| self.file.as_ref().map(RecentFile::read_others).unwrap_or_default());
        others.iter().map(move |notes| (notes, above.iter().any(|&dir| notes.has(Note::Above, dir))))
    }

    pub fn save(&self) {
        let Some(file) = self.file.as_ref().filter(|_| self.unsaved.take()) else { return };
        let mut notes = self.own().borrow_mut();
        file.directories_above().into_iter().for_each(|dir| notes.add(Note::Above, dir));
        let json = serde_json::to_vec(&notes.0).expect("a map of numbers is JSON");
        for path in [Some(file.path.clone()), file.shared_copy()].into_iter().flatten() {
            let made_dir = path.parent().map_or(Ok(()), std::fs::create_dir_all);
            if let Err(error) = made_dir.and_then(|()| std::fs::write(&path, &json)) {
                tracing::warn!("cannot write {}: {error}", path.display());
            }
        }
        file.remove_old_copies();
    }

    fn own(&self) -> &RefCell<Notes> {
        self.own.get_or_init(|| self.file.as_ref().map(|file| Notes::read(&file.path)).unwrap_or_default().into())
    }

    fn change(&self, edit: impl FnOnce(&mut Notes)) {
        self.written.set(true);
        self.unsaved.set(true);
        edit(&mut self.own().borrow_mut());
    }
}

impl RecentFile {
    fn shared_copy(&self) -> Option<PathBuf> {
        Some((self.shared_dir)()?.join(format!("{:08x}.json", hash_of(&self.path))))
    }

    fn copies(&self) -> Vec<PathBuf> {
        let entries = (self.shared_dir)().and_then(|dir| dir.read_dir().ok());
        entries.into_iter().flatten().flatten().map(|entry| entry.path()).collect()
    }

    fn read_others(&self) -> Vec<Notes> {
        let own = self.shared_copy();
        self.copies().iter().filter(|path| Some(*path) != own.as_ref()).map(|path| Notes::read(path)).collect()
    }

    fn remove_old_copies(&self) {
        for path in self.copies() {
            let age = path.metadata().and_then(|file| file.modified()).ok().and_then(|at| at.elapsed().ok());
            if age.is_some_and(|age| age > REMEMBERED_FOR) {
                // Another stack may be removing it too.
                let _ = std::fs::remove_file(path);
            }
        }
    }

    /// Not the home or the temporary directory, nor any above those: unrelated stacks share them.
    fn directories_above(&self) -> Vec<Token> {
        let common = [std::env::home_dir().unwrap_or_default(), std::env::temp_dir()];
        let is_a_projects = |dir: &&Path| !common.iter().any(|common| common.starts_with(dir));
        self.path.ancestors().skip(1).filter(is_a_projects).map(|dir| hash_of(dir).into()).collect()
    }
}

fn hash_of(path: &Path) -> u32 {
    crc32fast::hash(path.as_os_str().as_encoded_bytes())
}

fn is_id(text: &str) -> bool {
    text.len() >= SHORTEST_ID && text.contains(|letter: char| letter.is_ascii_digit())
}

/// A short secret could be guessed from its hash.
fn public_strings(object: &Value) -> Vec<&str> {
    let mut strings = Vec::new();
    let attributes = object.fields().filter(|_| object.marks().is_empty()).into_iter().flat_map(|it| it.values());
    for attribute in attributes.filter(|attribute| attribute.marks_deep().is_empty()) {
        attribute.each_string(&mut |text| strings.push(text));
    }
    strings
}
