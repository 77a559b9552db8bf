//! `settle fix`: gathers what is missing, tries the edits on a copy of the configuration, and writes those that pass.
//!
//! Invariant: the files are written exactly as they were last planned, and the state is never written.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::directory::Workdir;
use super::files;
use super::interrupt::Interrupt;
use super::project::Project;
use super::providers::ProviderSet;
use super::session::{Conduct, Session};
use crate::address::{BlockAddr, Mode};
use crate::config::{self, Edit};
use crate::diagnostic::{Diagnostics, Result};
use crate::fix::{Baseline, NeedlessSleep, Obstacle, Proposer, needless_sleeps};
use crate::order::{References, Standing};
use crate::plan::{Evidence, MissingDependency, Plan, Request, keep_each_pair_once};
use crate::state::State;

#[derive(Default)]
pub struct Fixes {
    pub mended: Vec<(MissingDependency, Edit)>,
    pub left: Vec<(MissingDependency, Obstacle)>,
    pub files: Vec<EditedFile>,
    /// The blocks that inherit `create_before_destroy` through the new dependencies.
    pub now_created_first: Vec<BlockAddr>,
    pub sleeps: Vec<NeedlessSleep>,
    /// How many parts of the configuration the plan deferred, and so could not look into.
    pub deferred: usize,
}

pub struct EditedFile {
    /// From the root directory.
    pub path: PathBuf,
    pub old: String,
    pub new: String,
}

/// A missing dependency, with the edits that have not been ruled out. The first is tried next.
struct Candidate {
    missing: MissingDependency,
    edits: Vec<Edit>,
}

/// What edits are tried against.
struct Trials<'a> {
    workdir: &'a Workdir,
    project: &'a Project,
    conduct: &'a dyn Fn() -> Conduct,
    /// As it was refreshed, so that no trial has to read it again.
    state: &'a State,
    request: &'a Request,
    baseline: Baseline<'a>,
}

/// Works out the fixes, and changes nothing. `conduct` is for each further engine that this takes.
pub async fn find(
    workdir: &Workdir,
    session: &Session<'_>,
    state: State,
    conduct: &dyn Fn() -> Conduct,
) -> Result<Fixes> {
    let project = session.project;
    let mut request = Request { survey: Some(jiff::Timestamp::now().as_second()), ..Request::default() };
    let is_applied = state.instances().next().is_some();
    let current = plan(session, state, &request).await?;
    request.skip_refresh = true;
    // The order matters most to a first apply, and its plan has no values but the configuration's.
    let first_apply = if is_applied { plan(session, State::default(), &request).await.ok() } else { None };

    let proposer = Proposer::new(&project.config, &project.rules, &current);
    let mut missing: Vec<_> =
        [&current].into_iter().chain(&first_apply).flat_map(|it| it.inferred.missing.clone()).collect();
    missing.extend(session.engine.learnt_dependencies()?.into_iter().filter(|each| proposer.still_holds(each)));
    keep_each_pair_once(&mut missing);
    // Where two would make a cycle, the one that is tried first wins.
    missing.sort_by_key(|each| matches!(each.evidence, Evidence::Name | Evidence::Race));

    let references = References::new(&project.config, [])?;
    let sleeps = needless_sleeps(&project.config, &project.rules, &references);
    let mut fixes = Fixes { sleeps, deferred: current.deferred.len(), ..Fixes::default() };
    let candidates = candidates(workdir, project, &proposer, missing, &mut fixes);
    if !candidates.is_empty() {
        let unedited = plan(session, current.prior_state.clone(), &request).await?;
        let baseline = Baseline::new(&unedited, &current, first_apply.as_ref());
        let trials = Trials { workdir, project, conduct, state: &current.prior_state, request: &request, baseline };
        if let Some(edited) = trials.sift(candidates, &mut fixes).await? {
            conclude(project, &references, &edited, &mut fixes)?;
        }
    }
    if workdir.interrupt.is_requested() { Err(Interrupt::error()) } else { Ok(fixes) }
}

async fn plan(session: &Session<'_>, state: State, request: &Request) -> Result<Plan> {
    let (plan, diagnostics) = session.plan(state, request).await;
    // A provider is configured for one plan, and what it is given may differ in the next.
    session.engine.close().await;
    if plan.errored { Err(diagnostics) } else { Ok(plan) }
}

fn candidates(
    workdir: &Workdir,
    project: &Project,
    proposer: &Proposer<'_>,
    missing: Vec<MissingDependency>,
    fixes: &mut Fixes,
) -> Vec<Candidate> {
    let real_path = |name: &Path| fs::canonicalize(workdir.dir.join(name)).ok();
    let mut names_of_file: HashMap<PathBuf, usize> = HashMap::new();
    for file in project.config.files.keys().filter_map(|name| real_path(name)) {
        *names_of_file.entry(file).or_default() += 1;
    }
    let downloads = real_path(&workdir.data_dir.join("modules"));
    // An edit under one of a file's names would not have been planned under the others.
    let is_own = |edit: &Edit| {
        real_path(edit.span().source.name.as_ref()).is_some_and(|file| {
            names_of_file.get(&file) == Some(&1) && !downloads.as_ref().is_some_and(|dir| file.starts_with(dir))
        })
    };

    let mut candidates = Vec::new();
    for missing in missing {
        match proposer.edits(&missing).map(|edits| edits.into_iter().partition::<Vec<_>, _>(is_own)) {
            Ok((edits, barred)) if edits.is_empty() => {
                fixes.left.push((missing, Obstacle::SharedFile(barred[0].span().source.name.clone())));
            }
            Ok((edits, _)) => candidates.push(Candidate { missing, edits }),
            Err(obstacle) => fixes.left.push((missing, obstacle)),
        }
    }
    candidates
}

impl Trials<'_> {
    /// Tries all at once, and halves a batch that fails. Gives the references with all that passed, if any did.
    async fn sift(&self, candidates: Vec<Candidate>, fixes: &mut Fixes) -> Result<Option<References>> {
        let mut accepted = None;
        let mut batches = vec![candidates];
        while let Some(mut batch) = batches.pop() {
            if self.workdir.interrupt.is_requested() {
                return Err(Interrupt::error());
            }
            match self.try_batch(&fixes.mended, &batch).await {
                Ok(references) => {
                    accepted = Some(references);
                    fixes.mended.extend(batch.into_iter().map(|mut it| (it.missing, it.edits.swap_remove(0))));
                }
                Err(_) if batch.len() > 1 => {
                    let second_half = batch.split_off(batch.len() / 2);
                    batches.extend([second_half, batch]);
                }
                Err(_) if batch[0].edits.len() > 1 => {
                    batch[0].edits.remove(0);
                    batches.push(batch);
                }
                Err(obstacle) => fixes.left.push((batch.remove(0).missing, obstacle)),
            }
        }
        Ok(accepted)
    }

    async fn try_batch(
        &self,
        mended: &[(MissingDependency, Edit)],
        batch: &[Candidate],
    ) -> Result<References, Obstacle> {
        let edits = mended.iter().map(|(_, edit)| edit).chain(batch.iter().map(|candidate| &candidate.edits[0]));
        let mut texts = self.project.config.files.clone();
        texts.extend(edited_files(edits).map_err(failure)?.into_iter().map(|file| (file.path, file.new)));
        let project = self.workdir.reload(self.project, &texts).map_err(failure)?;
        let references = References::new(&project.config, []).map_err(|_| Obstacle::Cycle)?;
        for MissingDependency { dependent, dependency, .. } in batch.iter().map(|candidate| &candidate.missing) {
            if references.standing(dependent, dependency) != Standing::Ordered {
                return Err(Obstacle::Fails(format!("{dependent} would still not wait for {dependency}.")));
            }
        }

        let compare = async |session: &Session<'_>| {
            let mut verdict = self.baseline.check(&plan(session, self.state.clone(), self.request).await?);
            if verdict.is_ok() && self.baseline.has_first_apply() {
                verdict = self.baseline.check_first_apply(&plan(session, State::default(), self.request).await?);
            }
            Ok(verdict)
        };
        let providers = ProviderSet::starting(self.workdir, &project.config).map_err(failure)?;
        let session = Session::start(self.workdir, &project, providers, self.state, (self.conduct)()).await;
        session.map_err(failure)?.run(compare).await.map_err(failure)??;
        Ok(references)
    }
}

fn failure(diagnostics: Diagnostics) -> Obstacle {
    let first = diagnostics.iter().find(|diagnostic| diagnostic.is_error());
    Obstacle::Fails(first.map(|error| format!("{}. {}", error.summary, error.detail)).unwrap_or_default())
}

fn edited_files<'e>(edits: impl Iterator<Item = &'e Edit>) -> Result<Vec<EditedFile>> {
    let mut by_file: BTreeMap<&str, Vec<&Edit>> = BTreeMap::new();
    edits.for_each(|edit| by_file.entry(&edit.span().source.name).or_default().push(edit));
    let edit_file = |(name, edits): (&str, Vec<&Edit>)| {
        let source = &edits[0].span().source;
        Ok(EditedFile { path: name.into(), old: source.text.clone(), new: config::edited(source, &edits)? })
    };
    by_file.into_iter().map(edit_file).collect()
}

fn conclude(project: &Project, before: &References, after: &References, fixes: &mut Fixes) -> Result<()> {
    fixes.files = edited_files(fixes.mended.iter().map(|(_, edit)| edit))?;
    fixes.mended.sort_by_cached_key(|(_, edit)| (edit.span().source.name.clone(), edit.span().start));
    // Other edits may have brought it about on the way.
    fixes.left.retain(|(missing, _)| after.standing(&missing.dependent, &missing.dependency) != Standing::Ordered);
    for id in after.all().filter(|&id| after.creates_before_destroy(id)) {
        if let Some(block) = after.node(id).block()
            && project.config.resource(block).is_some_and(|it| it.name.mode == Mode::Managed)
            && before.block_id(block.clone()).is_some_and(|id| !before.creates_before_destroy(id))
        {
            fixes.now_created_first.push(block.clone());
        }
    }
    Ok(())
}

/// Replaces each file whole, through any link and with its permissions, and none until all are ready to be.
pub fn write(workdir: &Workdir, edited: &[EditedFile]) -> Result<()> {
    let mut ready = Vec::new();
    for file in edited {
        let prepare = || {
            let target = fs::canonicalize(workdir.dir.join(&file.path))?;
            let permissions = fs::metadata(&target)?.permissions();
            if permissions.readonly() {
                return Err(std::io::Error::other("It is read-only. No file was changed"));
            }
            if fs::read(&target)? != file.old.as_bytes() {
                return Err(std::io::Error::other("It has changed since it was read. No file was changed"));
            }
            let mut new = tempfile::NamedTempFile::new_in(target.parent().unwrap_or(&workdir.dir))?;
            new.write_all(file.new.as_bytes())?;
            new.as_file().set_permissions(permissions)?;
            new.as_file().sync_all()?;
            Ok((new, target))
        };
        ready.push(prepare().map_err(|error| files::failure("write", &file.path, error))?);
    }
    for (file, (new, target)) in edited.iter().zip(ready) {
        new.persist(target).map_err(|failed| files::failure("write", &file.path, failed.error))?;
    }
    Ok(())
}
