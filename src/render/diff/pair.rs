//! One place in the old and the new value, with what the plan says of that place.

use std::collections::BTreeSet;

use crate::Str;
use crate::plan::Action;
use crate::value::{Path, Step, Value};

/// A side is `None` where it has no such place, which is not the same as holding a null there.
#[derive(Clone)]
pub struct Pair<'a> {
    pub(super) before: Option<Value>,
    pub(super) after: Option<Value>,
    /// The rest of each path that forces replacement and leads through here.
    forcing: Vec<&'a [Step]>,
    /// Likewise for the paths whose differences matter. `None` when all do.
    relevant: Option<Vec<&'a [Step]>>,
}

/// The side, unless it is absent or null.
pub(super) fn present(side: &Option<Value>) -> Option<&Value> {
    side.as_ref().filter(|value| !value.is_null())
}

pub(super) fn items(side: &Option<Value>) -> &[Value] {
    side.as_ref().and_then(Value::items).unwrap_or_default()
}

impl<'a> Pair<'a> {
    pub fn new(before: &Value, after: &Value) -> Self {
        let (before, after) = (Some(before.clone()), Some(after.clone()));
        Self { before, after, forcing: Vec::new(), relevant: None }.without(Value::is_null)
    }

    pub fn forced_by(self, paths: &'a [Path]) -> Self {
        Self { forcing: paths.iter().map(|path| &*path.0).collect(), ..self }
    }

    /// Differences outside `paths` are passed over.
    pub fn only_at(self, paths: Vec<&'a [Step]>) -> Self {
        Self { relevant: Some(paths).filter(|paths| !paths.iter().any(|path| path.is_empty())), ..self }
    }

    pub(super) fn with(&self, before: Option<Value>, after: Option<Value>) -> Self {
        Self { before, after, forcing: self.forcing.clone(), relevant: self.relevant.clone() }
    }

    /// Counts a side as absent if `is_nothing` says so.
    pub(super) fn without(mut self, is_nothing: fn(&Value) -> bool) -> Self {
        self.before.take_if(|value| is_nothing(value));
        self.after.take_if(|value| is_nothing(value));
        self
    }

    pub(super) fn is_absent(&self) -> bool {
        self.before.is_none() && self.after.is_none()
    }

    pub(super) fn forces_replacement(&self) -> bool {
        self.forcing.iter().any(|path| path.is_empty())
    }

    /// What happens to a container, before its parts are looked at.
    pub(super) fn outer_action(&self) -> Action {
        match (present(&self.before), present(&self.after)) {
            (None, Some(_)) => Action::Create,
            (Some(_), None) => Action::Delete,
            _ => Action::NoOp,
        }
    }

    pub(super) fn keys(&self) -> BTreeSet<&Str> {
        [&self.before, &self.after]
            .into_iter()
            .flatten()
            .filter_map(Value::fields)
            .flat_map(|each| each.keys())
            .collect()
    }

    pub(super) fn field(&self, name: &str) -> Self {
        let side = |side: &Option<Value>| side.as_ref()?.get(name).cloned();
        self.part(side(&self.before), side(&self.after), |step| match step {
            Step::Attribute(key) | Step::Key(key) => **key == *name,
            Step::Index(_) => false,
        })
    }

    /// The elements at the same position.
    pub(super) fn element(&self, at: usize) -> Self {
        self.part(items(&self.before).get(at).cloned(), items(&self.after).get(at).cloned(), |step| is_index(step, at))
    }

    /// Elements that were matched by value. Positions may have shifted, so every difference counts as relevant.
    pub(super) fn matched(&self, (before, after): (Option<usize>, Option<usize>)) -> Self {
        Self {
            before: before.and_then(|at| items(&self.before).get(at).cloned()),
            after: after.and_then(|at| items(&self.after).get(at).cloned()),
            forcing: through(&self.forcing, |step| before.or(after).is_some_and(|at| is_index(step, at))),
            relevant: None,
        }
    }

    fn part(&self, before: Option<Value>, after: Option<Value>, leads_here: impl Fn(&Step) -> bool) -> Self {
        let part = Self { before, after, forcing: through(&self.forcing, &leads_here), relevant: None };
        match self.relevant.as_ref().map(|paths| through(paths, leads_here)) {
            None => part,
            Some(paths) if paths.is_empty() => Self { after: part.before.clone(), ..part },
            Some(paths) => part.only_at(paths),
        }
    }
}

fn is_index(step: &Step, at: usize) -> bool {
    *step == Step::Index(at as u64)
}

fn through<'a>(paths: &[&'a [Step]], first: impl Fn(&Step) -> bool) -> Vec<&'a [Step]> {
    paths.iter().filter_map(|path| path.split_first()).filter(|(step, _)| first(step)).map(|(_, rest)| rest).collect()
}
