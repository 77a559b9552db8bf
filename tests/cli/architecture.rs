//! Imports go one way, as the table in `docs/architecture.md` lists the modules.

use std::path::Path;

use regex::Regex;

use crate::imports::{self, Module};

/// The modules within which imports go one way too, and no type is spread over many files.
const UNTANGLED: &[&str] = &["cli", "encryption", "engine", "library", "workdir"];

/// With more, a file boundary hides nothing.
const MAX_FILES_WITH_METHODS: usize = 3;

/// Crates that only these modules may name.
const CONFINED: [(&str, &[&str]); 5] = [
    ("hcl", &["config"]),
    ("prost", &["plugin"]),
    ("backoff", &["scheduler", "store"]),
    ("nix", &["os"]),
    ("russh", &["ssh"]),
];

/// Each source file's path from `src`, its top module and its text.
fn sources() -> Vec<(String, String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let paths = walkdir::WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path());
    let source = |path: std::path::PathBuf| {
        let name = path.strip_prefix(&root).unwrap().to_str().unwrap().to_owned();
        let module = name.split(['/', '.']).next().unwrap().to_owned();
        (name, module, std::fs::read_to_string(path).unwrap())
    };
    paths.filter(|path| path.extension().is_some_and(|it| it == "rs")).map(source).collect()
}

#[test]
fn a_module_imports_only_from_rows_above_it() {
    let table = Regex::new(r"(?m)^\| `(\w+)` \|").unwrap();
    let rows: Vec<&str> =
        table.captures_iter(include_str!("../../docs/architecture.md")).map(|row| row.extract::<1>().1[0]).collect();
    let (imports, word) = (Regex::new(r"crate::(\{[^;]*|\w+)").unwrap(), Regex::new(r"(?:^|[{,]\s*)(\w+)").unwrap());
    for (name, module, text) in sources().into_iter().filter(|(_, module, _)| module != "lib" && module != "main") {
        let row = rows.iter().position(|row| *row == module).unwrap_or_else(|| panic!("the table lacks {module}"));
        for import in imports.captures_iter(&text) {
            for used in word.captures_iter(&import[1]) {
                assert!(!rows[row + 1..].contains(&&used[1]), "{name} imports {}, which is below it", &used[1]);
            }
        }
    }
}

fn modules_within(top: &str) -> Vec<Module> {
    let files = sources().into_iter().filter(|(_, module, _)| module == top);
    let modules: Vec<_> = files.filter_map(|(name, _, text)| Module::new(&name, &text)).collect();
    assert!(!modules.is_empty(), "there is no module {top}");
    modules
}

#[test]
fn no_modules_import_each_other() {
    let circles: Vec<_> = UNTANGLED.iter().flat_map(|top| imports::circles(&modules_within(top))).collect();
    assert!(circles.is_empty(), "these import each other:\n{}", circles.join("\n"));
}

#[test]
fn a_type_has_its_methods_in_few_files() {
    for top in UNTANGLED {
        for (name, files) in imports::spread_of_methods(&modules_within(top)) {
            assert!(files.len() <= MAX_FILES_WITH_METHODS, "{name} has methods in {files:?}");
        }
    }
}

#[test]
fn some_crates_stay_in_one_module() {
    for (library, modules) in CONFINED {
        let used = Regex::new(&format!(r"(^|[^\w:]){library}::")).unwrap();
        for (name, module, text) in sources() {
            assert!(modules.contains(&&*module) || !used.is_match(&text), "{name} uses {library}");
        }
    }
}

#[test]
fn the_scheduler_does_no_io_and_reads_no_clock() {
    for (name, _, text) in sources().into_iter().filter(|(_, module, _)| module == "scheduler") {
        for banned in ["tokio", "std::fs", "std::io", "std::net", "Instant::now", "SystemTime"] {
            assert!(!text.contains(banned), "{name} uses {banned}");
        }
    }
}

#[test]
fn each_file_starts_by_saying_what_it_is_for() {
    for (name, _, text) in sources() {
        assert!(text.starts_with("//! ") || name.ends_with("tests.rs"), "{name} has no header");
    }
}
