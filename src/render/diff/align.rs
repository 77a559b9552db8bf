//! Matches the elements of an old sequence or set with those of a new one.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;

use super::subsequence;

/// A position in the old and in the new. One is missing for an element that was added or removed.
pub(super) type Match = (Option<usize>, Option<usize>);

/// Keeps the longest common subsequence. Between its elements, old and new ones are paired where `are_akin` says so.
pub(super) fn in_order<T: Hash + Eq>(old: &[T], new: &[T], are_akin: impl Fn(usize, usize) -> bool) -> Vec<Match> {
    let mut numbers = HashMap::new();
    let [old, new] = [old, new].map(|side| {
        let number = |each| {
            let next = numbers.len();
            *numbers.entry(each).or_insert(next)
        };
        side.iter().map(number).collect::<Vec<_>>()
    });
    let mut matches = Vec::with_capacity(old.len().max(new.len()));
    let (mut i, mut j) = (0, 0);
    for kept in subsequence::longest(&old, &new).into_iter().map(Some).chain([None]) {
        let gap_end = |side: &[usize], from: usize| (from..side.len()).find(|&at| Some(side[at]) == kept);
        let (old_end, new_end) = (gap_end(&old, i).unwrap_or(old.len()), gap_end(&new, j).unwrap_or(new.len()));
        for i in i..old_end {
            let paired = j < new_end && are_akin(i, j);
            matches.push((Some(i), paired.then_some(j)));
            j += usize::from(paired);
        }
        matches.extend((j..new_end).map(|j| (None, Some(j))));
        matches.extend(kept.map(|_| (Some(old_end), Some(new_end))));
        (i, j) = (old_end + 1, new_end + 1);
    }
    matches
}

/// The old elements in their order, each with its equal if there is one, and then the rest of the new.
pub(super) fn by_value<T: Hash + Eq>(old: &[T], new: &[T]) -> Vec<Match> {
    let mut unmatched: HashMap<_, VecDeque<_>> = HashMap::new();
    for (at, each) in new.iter().enumerate() {
        unmatched.entry(each).or_default().push_back(at);
    }
    let partner = |(at, each)| (Some(at), unmatched.get_mut(each).and_then(VecDeque::pop_front));
    let mut matches: Vec<_> = old.iter().enumerate().map(partner).collect();
    let mut added: Vec<_> = unmatched.into_values().flatten().map(|at| (None, Some(at))).collect();
    added.sort_unstable();
    matches.extend(added);
    matches
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_element_is_shown_once_and_in_order(old in "[a-d]{0,12}", new in "[a-d]{0,12}") {
            let (old, new) = (old.as_bytes(), new.as_bytes());
            let matches = in_order(old, new, |_, _| false);
            prop_assert!(matches.iter().filter_map(|each| each.0).eq(0..old.len()));
            prop_assert!(matches.iter().filter_map(|each| each.1).eq(0..new.len()));
            prop_assert!(matches.iter().filter_map(|each| each.0.zip(each.1)).all(|(i, j)| old[i] == new[j]));
        }
    }
}
