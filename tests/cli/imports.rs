//! What a Rust source file refers to, and the circles that a set of them form. It reads tokens, and expands no macro.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

/// From the crate's root, such as `["cli", "commands", "plan"]`.
type ModulePath = Vec<String>;

/// A comment, a raw string, a string, a character, or in the group a token that counts.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r###"//.*|r##"(?s:.*?)"##|r#"(?s:.*?)"#|r"[^"]*"|"(?s:\\.|[^"\\])*"|'(?:\\.|[^'\\])'|(\w+|::|->|\S)"###)
        .unwrap()
});

/// One file, without its tests.
pub struct Module {
    path: ModulePath,
    tokens: Vec<String>,
}

impl Module {
    /// `file` is a path from `src`. `None` if it holds only tests.
    pub fn new(file: &str, text: &str) -> Option<Self> {
        let path: ModulePath =
            file.trim_end_matches(".rs").split('/').filter(|it| *it != "mod").map(String::from).collect();
        let code = text.split("#[cfg(test)]\nmod tests {").next()?;
        let tokens = TOKEN.captures_iter(code).filter_map(|found| Some(found.get(1)?.as_str().into())).collect();
        (!path.iter().any(|name| name == "tests")).then_some(Self { path, tokens })
    }

    /// Every path of two or more names, with `use a::{b, c}` as two.
    fn paths(&self) -> Vec<Vec<&str>> {
        let (mut paths, mut current, mut groups) = (Vec::new(), Vec::new(), Vec::new());
        let mut previous = "";
        for token in self.tokens.iter().map(String::as_str) {
            match (previous, token) {
                (_, "::") => {}
                ("::", "{") => groups.push(current.clone()),
                ("::", name) => current.push(name),
                ("{" | ",", name) if !groups.is_empty() && name != "}" => {
                    paths.push(current);
                    current = [&groups[groups.len() - 1][..], &[name]].concat();
                }
                (_, "}") if !groups.is_empty() => drop(groups.pop()),
                _ if !groups.is_empty() => {}
                (_, name) => paths.push(std::mem::replace(&mut current, vec![name])),
            }
            if token == "{" && previous == "::" {
                current = Vec::new();
            }
            previous = token;
        }
        paths.retain(|path| path.len() > 1);
        paths
    }

    /// The modules among `known` whose items this one names. What a module re-exports counts as its own.
    fn uses<'a>(&self, known: &BTreeSet<&'a ModulePath>) -> BTreeSet<&'a ModulePath> {
        let owner = |path: Vec<&str>| {
            let mut whole = self.path.clone();
            for name in &path {
                match *name {
                    "crate" => whole.clear(),
                    "super" => drop(whole.pop()),
                    "self" => {}
                    _ => whole.push((*name).into()),
                }
            }
            (1..=whole.len()).rev().find_map(|length| known.get(&whole[..length].to_vec()).copied())
        };
        self.paths().into_iter().filter_map(owner).filter(|used| **used != self.path).collect()
    }

    /// The types that have an `impl` block here, with or without a trait.
    fn implements(&self) -> BTreeSet<&str> {
        let starts_item = |at: usize| at == 0 || ["}", ";", "]"].contains(&&*self.tokens[at - 1]);
        let starts = (0..self.tokens.len()).filter(|&at| self.tokens[at] == "impl" && starts_item(at));
        let subject = |start: usize| {
            let (mut depth, mut name) = (0, None);
            for token in self.tokens[start + 1..].iter().take_while(|it| *it != "{" && *it != "where") {
                depth += i32::from(token == "<") - i32::from(token == ">");
                if depth == 0 && token.starts_with(char::is_uppercase) {
                    name = Some(token.as_str());
                }
            }
            name
        };
        starts.filter_map(subject).collect()
    }

    fn declares(&self, name: &str) -> bool {
        self.tokens.windows(2).any(|pair| ["struct", "enum"].contains(&&*pair[0]) && pair[1] == name)
    }
}

/// Circles among the parts of each module, at every depth. The parts are its children, each as a whole, and its own file.
pub fn circles(modules: &[Module]) -> Vec<String> {
    let known = modules.iter().map(|module| &module.path).collect();
    let mut edges: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for module in modules {
        for used in module.uses(&known) {
            let shared = module.path.iter().zip(used).take_while(|(a, b)| a == b).count();
            let part = |path: &ModulePath| match path.get(..=shared) {
                Some(child) => child.join("/"),
                None => path.join("/") + "/mod.rs",
            };
            edges.entry(part(&module.path)).or_default().insert(part(used));
        }
    }
    let from_least = |circle: &Vec<&str>| circle.iter().min() == circle.first();
    let circles = edges.keys().filter_map(|start| shortest_circle(start, &edges)).filter(from_least);
    circles.map(|circle| circle.join(" -> ")).collect()
}

fn shortest_circle<'a>(start: &'a str, edges: &'a BTreeMap<String, BTreeSet<String>>) -> Option<Vec<&'a str>> {
    let (mut routes, mut seen) = (std::collections::VecDeque::from([vec![start]]), BTreeSet::new());
    while let Some(route) = routes.pop_front() {
        for next in edges.get(*route.last()?).into_iter().flatten() {
            let longer = [&route[..], &[next.as_str()]].concat();
            if next == start {
                return Some(longer);
            } else if seen.insert(next) {
                routes.push_back(longer);
            }
        }
    }
    None
}

/// For each type that has methods outside the file that declares it, all the files that have any.
pub fn spread_of_methods(modules: &[Module]) -> BTreeMap<&str, Vec<String>> {
    let mut spread: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for module in modules {
        for name in module.implements().into_iter().filter(|name| !module.declares(name)) {
            spread.entry(name).or_default().push(module.path.join("/"));
        }
    }
    for (name, files) in &mut spread {
        let home = modules.iter().find(|module| module.declares(name) && module.implements().contains(name));
        files.extend(home.map(|module| module.path.join("/")));
    }
    spread
}

/// `files` is as in `a/mod.rs: text | a/b.rs: text`.
fn parsed(files: &str) -> Vec<Module> {
    files
        .split(" | ")
        .map(|file| file.split_once(": ").unwrap())
        .filter_map(|(name, text)| Module::new(name, text))
        .collect()
}

#[test]
fn circles_are_found_at_every_depth_and_in_every_spelling() {
    for (files, expected) in [
        ("m/a.rs: use super::b::B; | m/b.rs: use std::a::A;", ""),
        ("m/a.rs: use super::b::B; | m/b.rs: fn f() { crate::m::a::f(); }", "m/a -> m/b -> m/a"),
        (
            "m/a.rs: use super::{x::{Y, Z}, b}; | m/b.rs: use super::c::*; | m/c.rs: use crate::{m::a as z};",
            "m/a -> m/b -> m/c -> m/a",
        ),
        ("m/mod.rs: mod a; struct M; | m/a.rs: use super::M;", ""),
        ("m/mod.rs: mod a; fn f() { a::f(); } | m/a.rs: use super::M;", "m/a -> m/mod.rs -> m/a"),
        ("m/mod.rs: pub use self::a::A; | m/a.rs: use super::*;", "m/a -> m/mod.rs -> m/a"),
        ("m/mod.rs: pub use a::A; | m/a.rs: use super::{b::B, c}; | m/b.rs:  | m/c.rs: ", ""),
        ("m/n/a.rs: use super::b::B; | m/n/b.rs: use super::a::{self, A};", "m/n/a -> m/n/b -> m/n/a"),
        ("m/n/a.rs: use super::super::c::C; | m/n/b.rs:  | m/c.rs: use super::n::b::B;", "m/c -> m/n -> m/c"),
        ("m/a.rs: use super::b::B; | m/b.rs: f('\"', \"super::a::A\"); // super::a::A", ""),
        (
            "m/mod.rs: pub use a::A; | m/a.rs: #[cfg(test)]\nmod tests { use super::super::*; } | m/tests.rs: use super::*;",
            "",
        ),
    ] {
        assert_eq!(circles(&parsed(files)).join(", "), expected, "{files}");
    }
}

#[test]
fn methods_are_counted_wherever_they_are() {
    let modules = parsed(
        "a.rs: struct T; impl T {} | b.rs: impl<'a, F: Fn() -> U> super::T<'a, F> {} | c.rs: #[x] impl From<U> for T {} \
         | d.rs: fn f(_: impl T) -> impl T {} | e.rs: struct T; impl T {}",
    );
    assert_eq!(spread_of_methods(&modules), [("T", ["b", "c", "a"].map(String::from).to_vec())].into());
}
