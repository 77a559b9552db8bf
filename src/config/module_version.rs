//! The versions of registry modules, and constraints on them. Both peers read these more loosely than a provider's.

use std::cmp::Ordering;
use std::fmt;
use std::sync::LazyLock;

use regex::Regex;

use super::version::{Bound, explain, split_operator};

static VERSION: LazyLock<Regex> = LazyLock::new(|| {
    let words = r"[0-9A-Za-z~-]+(?:\.[0-9A-Za-z~-]+)*";
    Regex::new(&format!(r"^v?([0-9]+(?:\.[0-9]+)*)(?:-({words})|([A-Za-z~](?:\.?{words})?))?(\+{words})?$"))
        .expect("the pattern is valid")
});

/// Any count of numbers, which may have leading zeros, such as `v1.2`, `2024.02.01` or `1.0.0.1-rc1`.
#[derive(Clone, Debug)]
pub struct ModuleVersion {
    /// As many as were written.
    numbers: Vec<u64>,
    /// Empty for a release.
    pre_release: String,
    /// With its `+`. It takes no part in comparisons.
    build: String,
}

impl ModuleVersion {
    pub fn parse(text: &str) -> Option<Self> {
        let parts = VERSION.captures(text)?;
        let part = |at| parts.get(at).map(|found| found.as_str().to_owned());
        Some(Self {
            numbers: parts[1].split('.').map(|number| number.parse().ok()).collect::<Option<_>>()?,
            pre_release: part(2).or(part(3)).unwrap_or_default(),
            build: part(4).unwrap_or_default(),
        })
    }

    fn number(&self, at: usize) -> u64 {
        self.numbers.get(at).copied().unwrap_or(0)
    }

    fn is_release(&self) -> bool {
        self.pre_release.is_empty()
    }

    fn compare_numbers(&self, other: &Self) -> Ordering {
        let places = 0..self.numbers.len().max(other.numbers.len());
        places.clone().map(|at| self.number(at)).cmp(places.map(|at| other.number(at)))
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        // A number comes before a word, as `Ok` does before `Err`.
        let steps = |version: &Self| -> Vec<Result<u64, String>> {
            version.pre_release.split('.').map(|step| step.parse().map_err(|_| step.to_owned())).collect()
        };
        self.compare_numbers(other)
            .then(self.is_release().cmp(&other.is_release()))
            .then_with(|| steps(self).cmp(&steps(other)))
    }
}

/// The form that the manifest of modules has: at least three numbers, without leading zeros.
impl fmt::Display for ModuleVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let numbers: Vec<_> = (0..self.numbers.len().max(3)).map(|at| self.number(at).to_string()).collect();
        let dash = if self.is_release() { "" } else { "-" };
        write!(f, "{}{dash}{}{}", numbers.join("."), self.pre_release, self.build)
    }
}

/// The `version` of a module call. Prints as it was written; the default allows any release.
#[derive(Clone, Debug, Default)]
pub struct ModuleConstraints {
    written: String,
    clauses: Vec<(Bound, ModuleVersion)>,
}

impl ModuleConstraints {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut clauses = Vec::new();
        for clause in text.split(',').map(str::trim).filter(|_| !text.trim().is_empty()) {
            let (version, bound) = split_operator(clause);
            clauses.push((bound, ModuleVersion::parse(version).ok_or_else(|| explain(clause))?));
        }
        Ok(Self { written: text.into(), clauses })
    }

    /// A pre-release is allowed only where a constraint names exactly that version.
    pub fn allows(&self, version: &ModuleVersion) -> bool {
        let is_named = self.clauses.iter().any(|(bound, _)| *bound == Bound::Exactly);
        (version.is_release() || is_named) && self.clauses.iter().all(|(bound, limit)| holds(*bound, limit, version))
    }
}

fn holds(bound: Bound, limit: &ModuleVersion, version: &ModuleVersion) -> bool {
    let order = version.compare(limit);
    match bound {
        Bound::Above => order.is_gt(),
        Bound::AtLeast => order.is_ge(),
        Bound::Exactly => order.is_eq(),
        Bound::AtMost => order.is_le(),
        Bound::Below => order.is_lt(),
        Bound::Except => order.is_ne(),
        // Only the last number that is written may grow, so `~> 5` has no upper bound.
        Bound::SameMinor | Bound::SameMajor => {
            let starts_alike = (0..limit.numbers.len() - 1).all(|at| version.number(at) == limit.number(at));
            let is_long_enough = version.numbers.len().max(3) >= limit.numbers.len();
            order.is_ge() && starts_alike && is_long_enough && version.is_release() == limit.is_release()
        }
    }
}

impl fmt::Display for ModuleConstraints {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}
