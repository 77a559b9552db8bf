//! The sensitive and ephemeral marks, and moving them between a value and a list of paths.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Data, Path, Step, Value};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Marks(u8);

impl Marks {
    pub const NONE: Self = Self(0);
    pub const SENSITIVE: Self = Self(1);
    pub const EPHEMERAL: Self = Self(2);
    /// Made from a stand-in for a fact that the rules do not know. It never leaves `rules`, so is never stored.
    pub const STAND_IN: Self = Self(128);

    pub fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl std::ops::BitOr for Marks {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl std::ops::BitOrAssign for Marks {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl Value {
    pub fn marks(&self) -> Marks {
        self.marks
    }

    /// The marks on this value and on anything in it.
    pub fn marks_deep(&self) -> Marks {
        self.marks | self.marks_within
    }

    pub fn marked(mut self, marks: Marks) -> Self {
        self.marks |= marks;
        self
    }

    /// Takes off the value's own marks.
    pub fn unmarked(mut self) -> Self {
        self.marks = Marks::NONE;
        self
    }

    pub fn unmarked_deep(&self) -> Self {
        if self.marks_within.is_empty() {
            self.clone().unmarked()
        } else {
            self.map_children(|_, child| child.unmarked_deep()).unmarked()
        }
    }

    /// The outermost places that carry `mark`, sorted.
    pub fn paths_marked(&self, mark: Marks) -> Vec<Path> {
        let mut found = Vec::new();
        self.find_marked(mark, false, &mut Path::default(), &mut found);
        found
    }

    /// With `nested`, goes on to look inside what it has found.
    pub(super) fn find_marked(&self, mark: Marks, nested: bool, here: &mut Path, found: &mut Vec<Path>) {
        if self.marks.contains(mark) {
            found.push(here.clone());
            if !nested {
                return;
            }
        }
        if self.marks_within.contains(mark) {
            for (at, child) in self.children().enumerate() {
                here.0.push(self.step_to(at));
                child.find_marked(mark, nested, here, found);
                here.0.pop();
            }
        }
    }

    /// Paths that lead nowhere are passed over. One that leads into a set marks the set.
    pub fn marked_at(&self, paths: &[Path], mark: Marks) -> Self {
        self.marked_along(&paths.iter().map(|path| &path.0[..]).collect::<Vec<_>>(), mark)
    }

    fn marked_along(&self, paths: &[&[Step]], mark: Marks) -> Self {
        let any_name = |step: Step| if let Step::Key(name) = step { Step::Attribute(name) } else { step };
        let mut own = Marks::NONE;
        let mut onward: BTreeMap<Step, Vec<&[Step]>> = BTreeMap::new();
        for path in paths {
            match path.split_first() {
                Some((step, rest)) if !matches!(self.data, Data::Set(..)) => {
                    onward.entry(any_name(step.clone())).or_default().push(rest);
                }
                _ => own = mark,
            }
        }
        if onward.is_empty() {
            return self.clone().marked(own);
        }
        let changed = self.map_children(|step, child| match onward.get(&any_name(step)) {
            Some(paths) => child.marked_along(paths, mark),
            None => child.clone(),
        });
        changed.marked(own)
    }
}
