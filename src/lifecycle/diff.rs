//! Asks the provider what a configuration means for an object, and picks the action.

use super::{CallError, Client, breach, require_none, unmarked};
use crate::plan::Action;
use crate::provider::{Planned, Remote};
use crate::schema::Block;
use crate::value::{Marks, Path, Value};

/// What the configuration asks of one instance.
pub struct Wanted<'a> {
    pub config: &'a Value,
    /// The paths of `ignore_changes`, or `None` for all.
    pub ignore: Option<&'a [Path]>,
    pub force_replace: bool,
    pub create_before_destroy: bool,
}

impl<'a> Wanted<'a> {
    /// The configuration with no lifecycle settings, as a new object gets it.
    pub fn exactly(config: &'a Value) -> Self {
        Self { config, ignore: Some(&[]), force_replace: false, create_before_destroy: false }
    }
}

pub struct Diff {
    pub action: Action,
    pub planned: Remote,
    /// What was sent as the configuration, with ignored changes taken out and without marks.
    pub config: Value,
    pub replace_paths: Vec<Path>,
    /// The provider is built on the legacy SDK.
    pub legacy: bool,
}

impl Diff {
    /// The ways in which this, planned with all inputs known, breaks what the `approved` plan knew.
    pub fn departures_from(&self, block: &Block, approved: &Value) -> Vec<String> {
        if self.action.is_replace() {
            return vec!["The update in place has become a replacement.".into()];
        }
        let departures = block.check_holds(&approved.unmarked_deep(), &self.planned.value.unmarked_deep());
        departures.iter().map(ToString::to_string).collect()
    }
}

impl Client<'_> {
    /// `prior` is null where there is no object.
    pub async fn diff(&self, prior: &Remote, wanted: &Wanted<'_>) -> Result<Diff, CallError> {
        let block = &self.schema.block;
        let bare_prior = unmarked(prior);
        let exact_config = wanted.config.unmarked_deep();
        let ignores = !prior.value.is_null() && wanted.ignore.is_none_or(|paths| !paths.is_empty());
        let mut config = exact_config.clone();
        if ignores {
            config = block.ignore_changes(&bare_prior.value, &config, wanted.ignore);
        }
        let Planned { object: mut planned, requires_replace, legacy } = self.plan(&bare_prior, &config).await?;
        if ignores && legacy {
            // The legacy SDK may put a default or a normalised value where we passed the prior one.
            planned.value = match wanted.ignore {
                None => bare_prior.value.clone(),
                paths => block.ignore_changes(&bare_prior.value, &planned.value, paths),
            };
        }

        let replace_paths = self.changed(requires_replace, &bare_prior.value, &planned.value);
        let action = if prior.value.is_null() {
            Action::Create
        } else if wanted.force_replace || !replace_paths.is_empty() {
            // The successor starts from nothing, so nothing is ignored for it.
            config = exact_config;
            let blank = Remote { private: planned.private, ..self.nothing() };
            planned = self.plan(&blank, &config).await?.object;
            if wanted.create_before_destroy { Action::CreateThenDelete } else { Action::DeleteThenCreate }
        } else if same(&bare_prior.value, &planned.value) {
            Action::NoOp
        } else {
            Action::Update
        };

        // An ignored value is as sensitive as it was, whatever the configuration now has in its place.
        let sensitive = |value: &Value| value.paths_marked(Marks::SENSITIVE);
        let in_place = ignores && !action.is_replace();
        let is_ignored =
            |path: &Path| in_place && wanted.ignore.is_none_or(|all| all.iter().any(|it| path.0.starts_with(&it.0)));
        let mut secret = sensitive(&block.without_write_only(wanted.config));
        secret.retain(|path| !is_ignored(path));
        secret.extend(sensitive(&prior.value).into_iter().filter(is_ignored));
        planned.value = block.mark_sensitive(&planned.value.marked_at(&secret, Marks::SENSITIVE));
        let remarked = action == Action::NoOp && sensitive(&planned.value) != sensitive(&prior.value);
        Ok(Diff { action: if remarked { Action::Update } else { action }, planned, config, replace_paths, legacy })
    }

    async fn plan(&self, prior: &Remote, config: &Value) -> Result<Planned, CallError> {
        let block = &self.schema.block;
        let proposed = block.without_write_only(&block.propose(&prior.value, config));
        let mut planned =
            self.ask("PlanResourceChange", self.provider.plan(self.call(), prior, &proposed, config)).await?;
        if planned.object.value.is_null() {
            return Err(breach("Provider produced invalid plan", "It planned no object for one that is configured."));
        }
        if !planned.legacy {
            require_none(
                "Provider produced invalid plan",
                block.check_plan(&prior.value, config, &planned.object.value),
            )?;
        }
        planned.object.value = block.without_write_only(&planned.object.value);
        Ok(planned)
    }

    /// Those of `paths` at which something changes. Providers also name paths that merely would force replacement.
    fn changed(&self, mut paths: Vec<Path>, prior: &Value, planned: &Value) -> Vec<Path> {
        let write_only = |path: &Path| self.schema.block.attribute_at(path).is_some_and(|it| it.write_only);
        paths.retain(|path| {
            let differs = match (prior.at(path), planned.at(path)) {
                (Some(before), Some(after)) => !same(before, after),
                (Some(only), None) | (None, Some(only)) => !only.is_null(),
                (None, None) => unknown_above(planned, path),
            };
            !prior.is_null() && (differs || unknown_above(planned, path) || write_only(path))
        });
        paths.sort();
        paths.dedup();
        paths
    }

    /// Lets the provider check a delete, and gives what it wants back with it.
    pub async fn plan_delete(&self, prior: &Remote) -> Result<Vec<u8>, CallError> {
        let nothing = self.nothing().value;
        let planned = self
            .ask("PlanResourceChange", self.provider.plan(self.call(), &unmarked(prior), &nothing, &nothing))
            .await?;
        if !planned.object.value.is_null() {
            return Err(breach(
                "Provider produced invalid plan",
                "It planned an object for one that is to be deleted.",
            ));
        }
        Ok(planned.object.private)
    }
}

/// Whether two values are known to be equal, whatever their marks.
pub fn same(a: &Value, b: &Value) -> bool {
    (a.is_wholly_known() && a == b) || a.equals(b).as_bool() == Some(true)
}

fn unknown_above(value: &Value, path: &Path) -> bool {
    (0..path.0.len()).any(|depth| value.at(&Path(path.0[..depth].to_vec())).is_some_and(|part| !part.is_known()))
}
