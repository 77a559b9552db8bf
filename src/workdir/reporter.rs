//! How a working directory speaks to whoever opened it.

use crate::diagnostic::Diagnostics;

/// Hears what is worth saying on the way to a result.
pub trait Reporter {
    fn warnings(&self, warnings: &Diagnostics);

    /// A line of news, such as that a lock is being waited for.
    fn notice(&self, line: &str);

    /// The lines of the source of this name may hold secrets, so no later diagnostic may quote them.
    fn conceal(&self, source_name: &str);
}
