//! Providers: choosing versions, installing packages, and checking them against the lock file before each use.
//!
//! Invariant: no package is put in place, or started, unless the lock file accepts it.

mod hosts;
mod init;
mod installed;
mod lock_file;
mod mirror;
mod oci_mirror;
mod package;
mod platforms;
mod registry;
mod search;

use std::collections::BTreeMap;

use futures_util::StreamExt;

pub use self::hosts::Hosts;
pub use self::init::InitOptions;
pub use self::installed::InstalledProvider;
pub use self::package::platform;
use self::package::short_name;
use self::search::Search;
use super::error::Error;
use crate::address::ProviderSource;
use crate::config::Constraints;
use crate::diagnostic::Result;

pub type Requirements = BTreeMap<ProviderSource, Constraints>;

/// Enough to fill a fast link, and few enough not to be throttled.
const PARALLEL_DOWNLOADS: usize = 6;

fn external(required: &Requirements) -> impl Iterator<Item = (&ProviderSource, &Constraints)> {
    required.iter().filter(|(source, _)| !source.is_built_in())
}

/// Does `work` for several providers at a time. One's failure does not stop the others, and comes with what the
/// registries warned of, which may explain it.
async fn for_each<'a, T>(
    search: &Search<'_>,
    providers: impl Iterator<Item = (&'a ProviderSource, &'a Constraints)>,
    verb: &str,
    work: impl AsyncFn(&ProviderSource, &Constraints) -> Result<T, Error>,
) -> Result<Vec<T>> {
    let work = &work;
    let each = futures_util::stream::iter(providers).map(|(source, constraints)| async move {
        work(source, constraints)
            .await
            .map_err(|error| error.report(format!("Could not {verb} provider {}", short_name(source))))
    });
    let outcomes: Vec<_> = each.buffered(PARALLEL_DOWNLOADS).collect().await;
    let mut errors = search.warnings();
    let done = outcomes.into_iter().filter_map(|outcome| errors.keep(outcome)).collect();
    errors.or(done)
}
