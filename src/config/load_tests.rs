//! Finds and reads the test files of a directory, with the mock files that they name.

use std::collections::BTreeSet;
use std::path::Path;

use super::files::{Files, join};
use super::parse::parse_plain;
use super::report::Report;
use super::syntax::Body;
use super::{Dialect, Mock, TestFile, decode};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};

/// Terraform's endings, each with OpenTofu's own, which takes its place if a file has the same stem.
const ENDINGS: [(&str, &str); 2] = [(".tftest.hcl", ".tofutest.hcl"), (".tftest.json", ".tofutest.json")];
const MOCK_ENDINGS: [&str; 2] = [".tfmock.hcl", ".tfmock.json"];

/// The test files in `root` and in `test_dir` below it, in order of name, with their warnings. Or else every error.
pub fn load_tests(root: &Path, test_dir: &Path, dialect: Dialect) -> Result<(Vec<TestFile>, Diagnostics)> {
    let (files, mut report) = (Files::Disk(root), Report::default());
    let mut paths = BTreeSet::new();
    for dir in [Path::new("."), test_dir].into_iter().filter(|dir| root.join(dir).is_dir()) {
        let unreadable =
            |error| Diagnostic::error("Cannot read test directory", format!("{}: {error}.", dir.display()));
        let names = files.names(dir).map_err(unreadable)?;
        let tests = names.iter().filter(|name| is_test_file(name, &names, dialect));
        paths.extend(tests.map(|name| join(dir, name).to_string_lossy().into_owned()));
    }

    let mut all = Vec::new();
    for name in paths {
        let Some(body) = parse(files, Path::new(&name), &mut report) else { continue };
        let mut file = TestFile { name, ..decode::test_file(body, &mut report) };
        for mock in file.providers.values_mut().filter_map(|provider| provider.mock.as_mut()) {
            add_mock_files(files, mock, &mut report);
        }
        all.push(file);
    }
    let found = report.finish();
    if found.has_errors() { Err(found) } else { Ok((all, found)) }
}

fn is_test_file(name: &str, beside: &BTreeSet<String>, dialect: Dialect) -> bool {
    let reads_its_own = dialect == Dialect::OpenTofu;
    let has_ending = |(common, own): &(&str, &str)| match name.strip_suffix(common) {
        Some(stem) => !(reads_its_own && beside.contains(&format!("{stem}{own}"))),
        None => reads_its_own && name.ends_with(own),
    };
    !name.starts_with('.') && ENDINGS.iter().any(has_ending)
}

fn parse(files: Files<'_>, path: &Path, report: &mut Report) -> Option<Body> {
    report.found.keep(files.read(path).and_then(|source| parse_plain(&source)))
}

/// What the block itself says comes first.
fn add_mock_files(files: Files<'_>, mock: &mut Mock, report: &mut Report) {
    let Some((dir, span)) = mock.source.clone() else { return };
    let dir = Path::new(&*dir);
    let names = match files.names(dir) {
        Ok(names) => names,
        Err(error) => return report.error(&span, "Cannot read mock directory", format!("{}: {error}.", dir.display())),
    };
    let mut from_files = Mock::default();
    for name in names.iter().filter(|name| MOCK_ENDINGS.iter().any(|ending| name.ends_with(ending))) {
        if let Some(body) = parse(files, &join(dir, name), report) {
            decode::mock_file(body, &mut from_files, report);
        }
    }
    for (type_name, defaults) in from_files.defaults {
        mock.defaults.entry(type_name).or_insert(defaults);
    }
    mock.overrides.extend(from_files.overrides);
}
