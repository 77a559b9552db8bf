//! Version constraints, for providers and the engine itself.

use std::collections::BTreeSet;
use std::fmt;

use semver::Version;

/// Version constraints, such as `>= 1.2, ~> 1.4`. Prints in the lock file's normal form; the default allows any release.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Constraints(BTreeSet<(Version, Bound)>);

/// In the order that the lock file gives to constraints on one version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Bound {
    Above,
    AtLeast,
    Exactly,
    /// `~> 1.2.3`
    SameMinor,
    /// `~> 1.2`
    SameMajor,
    AtMost,
    Below,
    Except,
}

/// Longer spellings come before their prefixes.
const OPERATORS: [(&str, Bound); 7] = [
    (">=", Bound::AtLeast),
    (">", Bound::Above),
    ("<=", Bound::AtMost),
    ("<", Bound::Below),
    ("!=", Bound::Except),
    ("~>", Bound::SameMinor),
    ("=", Bound::Exactly),
];

impl Constraints {
    pub fn parse(text: &str) -> Result<Self, String> {
        let clauses = text.split(',').map(str::trim).filter(|_| !text.trim().is_empty());
        clauses.map(|clause| parse_clause(clause).ok_or_else(|| explain(clause))).collect::<Result<_, _>>().map(Self)
    }

    /// A pre-release is allowed only where a constraint names exactly that version.
    pub fn allows(&self, version: &Version) -> bool {
        let is_named =
            |(limit, bound): &(Version, Bound)| *bound == Bound::Exactly && limit.cmp_precedence(version).is_eq();
        let holds = |(limit, bound): &(Version, Bound)| {
            let order = version.cmp_precedence(limit);
            match bound {
                Bound::Above => order.is_gt(),
                Bound::AtLeast => order.is_ge(),
                Bound::Exactly => order.is_eq(),
                Bound::SameMinor => order.is_ge() && (version.major, version.minor) == (limit.major, limit.minor),
                Bound::SameMajor => order.is_ge() && version.major == limit.major,
                Bound::AtMost => order.is_le(),
                Bound::Below => order.is_lt(),
                Bound::Except => order.is_ne(),
            }
        };
        (version.pre.is_empty() || self.0.iter().any(is_named)) && self.0.iter().all(holds)
    }

    /// Makes these demand what `other` does too.
    pub fn add(&mut self, other: &Self) {
        self.0.extend(other.0.iter().cloned());
    }
}

pub(super) fn explain(clause: &str) -> String {
    format!("{clause:?} is not a version constraint such as \"1.2.3\", \">= 1.2\" or \"~> 1.2\"")
}

/// The version's text, and what the operator before it asks.
pub(super) fn split_operator(clause: &str) -> (&str, Bound) {
    let operator = OPERATORS.iter().find_map(|(spelling, bound)| Some((clause.strip_prefix(spelling)?, *bound)));
    operator.map_or((clause, Bound::Exactly), |(version, bound)| (version.trim_start(), bound))
}

fn parse_clause(clause: &str) -> Option<(Version, Bound)> {
    let (version, bound) = split_operator(clause);
    let version = version.strip_prefix('v').unwrap_or(version);
    let (numbers, suffix) = version.split_at(version.find(['-', '+']).unwrap_or(version.len()));
    let numbers = numbers.split('.').map(|number| number.parse().ok()).collect::<Option<Vec<u64>>>()?;
    let (major, minor, patch) = match numbers[..] {
        [major] => (major, 0, 0),
        [major, minor] => (major, minor, 0),
        [major, minor, patch] => (major, minor, patch),
        _ => return None,
    };
    let bound = if bound == Bound::SameMinor && numbers.len() < 3 { Bound::SameMajor } else { bound };
    Some((Version::parse(&format!("{major}.{minor}.{patch}{suffix}")).ok()?, bound))
}

impl fmt::Display for Constraints {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, (version, bound)) in self.0.iter().enumerate() {
            f.write_str(if position > 0 { ", " } else { "" })?;
            match (bound, OPERATORS.iter().find(|(_, each)| each == bound)) {
                (Bound::Exactly, _) => write!(f, "{version}")?,
                (_, Some((spelling, _))) => write!(f, "{spelling} {version}")?,
                (_, None) => write!(f, "~> {}.{}", version.major, version.minor)?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constraints_print_in_normal_form_and_select_versions() {
        for (text, normal, allowed, refused) in [
            ("", "", "0.0.1", "1.0.0-rc1"),
            ("=1.2", "1.2.0", "1.2.0+build", "1.2.1"),
            ("~> 1.2", "~> 1.2", "1.9.0", "2.0.0"),
            ("~>1", "~> 1.0", "1.9.0", "0.9.0"),
            ("~> 1.2.3", "~> 1.2.3", "1.2.9", "1.3.0"),
            ("<2, >= 1, != 1.5, >=1.0.0", ">= 1.0.0, != 1.5.0, < 2.0.0", "1.4.0", "1.5.0"),
            ("> 1, <= v2", "> 1.0.0, <= 2.0.0", "2.0.0", "1.0.0"),
            ("2.0.0-beta1", "2.0.0-beta1", "2.0.0-beta1", "2.0.0"),
            (">= 2.0.0-beta1", ">= 2.0.0-beta1", "2.0.0", "2.0.0-beta2"),
        ] {
            let constraints = Constraints::parse(text).unwrap();
            assert_eq!(constraints.to_string(), normal);
            assert!(constraints.allows(&allowed.parse().unwrap()), "{text}");
            assert!(!constraints.allows(&refused.parse().unwrap()), "{text}");
        }
    }

    #[test]
    fn other_notations_are_refused() {
        for text in ["^1.2", "1.*", ">= 1 < 2", "1,", "1.2.3.4", "latest", "=> 1"] {
            assert!(Constraints::parse(text).is_err(), "{text}");
        }
    }
}
