//! The longest common subsequence of two sequences of small numbers, at any size.
//!
//! Long sequences are halved as Hirschberg showed, and the lengths that this needs are found 64 columns at a time. The
//! work is bounded by looking only at a band around the diagonal. An alignment that leaves the band is missed, which
//! makes a diff longer but never untrue.

use std::ops::Range;

/// The cells of the largest table: 16 MiB. A table breaks ties as OpenTofu does, so it is used wherever it fits.
const MAX_TABLE_CELLS: usize = 4 << 20;
/// Below this, halving again costs more than a table.
const LEAF_CELLS: usize = 1 << 10;
/// The band's reach times the longer side. Up to 92,681 elements that is everything, and for a million it allows 8,589 edits.
const BAND_CELLS: u64 = 1 << 33;
/// The fewest edits that are always found exactly, however long the sequences are.
const MIN_REACH: usize = 1 << 10;

const WORD_BITS: usize = u64::BITS as usize;

/// The numbers index a table, so they must not be much larger than the lengths.
pub(super) fn longest(old: &[usize], new: &[usize]) -> Vec<usize> {
    let (head, [old, new], tail) = common_ends(old, new);
    let middle = if old.len().saturating_mul(new.len()) <= MAX_TABLE_CELLS {
        by_table(old, new)
    } else {
        let reach = BAND_CELLS / old.len().max(new.len()) as u64;
        by_halving(old, new, MIN_REACH.max(reach as usize))
    };
    [head, &middle, tail].concat()
}

/// The common start, what lies between on each side, and the common end.
fn common_ends<'a>(old: &'a [usize], new: &'a [usize]) -> (&'a [usize], [&'a [usize]; 2], &'a [usize]) {
    let tail = old.iter().rev().zip(new.iter().rev()).take_while(|(a, b)| a == b).count();
    let ((old, tail), new) = (old.split_at(old.len() - tail), &new[..new.len() - tail]);
    let head = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    (&old[..head], [&old[head..], &new[head..]], tail)
}

/// Of several longest, gives the one whose elements come last in the old.
fn by_table(old: &[usize], new: &[usize]) -> Vec<usize> {
    let width = new.len() + 1;
    let mut lengths = vec![0_u32; (old.len() + 1) * width];
    for (i, a) in old.iter().enumerate() {
        for (j, b) in new.iter().enumerate() {
            let (above, here) = (i * width + j + 1, (i + 1) * width + j + 1);
            lengths[here] = if a == b { lengths[above - 1] + 1 } else { lengths[above].max(lengths[here - 1]) };
        }
    }
    let (mut i, mut j, mut kept) = (old.len(), new.len(), Vec::new());
    while i > 0 && j > 0 {
        if old[i - 1] == new[j - 1] {
            kept.push(old[i - 1]);
            (i, j) = (i - 1, j - 1);
        } else if lengths[(i - 1) * width + j] > lengths[i * width + j - 1] {
            i -= 1;
        } else {
            j -= 1;
        }
    }
    kept.reverse();
    kept
}

/// Exact if it takes at most `reach` removals and additions, not counting elements that only one side has.
fn by_halving(old: &[usize], new: &[usize], reach: usize) -> Vec<usize> {
    let alphabet = old.iter().chain(new).max().map_or(0, |largest| largest + 1);
    let also_in = |side: &[usize], other: &[usize]| {
        let mut is_in_other = vec![false; alphabet];
        other.iter().for_each(|&each| is_in_other[each] = true);
        side.iter().copied().filter(|&each| is_in_other[each]).collect::<Vec<_>>()
    };
    let mut search = Search { reach, columns_of: vec![0; alphabet], kept: Vec::new() };
    search.align(&also_in(old, new), &also_in(new, old));
    search.kept
}

struct Search {
    /// How many rows the band extends to each side of the diagonal.
    reach: usize,
    /// For each number, the columns of the current strip that hold it. All zero between strips.
    columns_of: Vec<u64>,
    kept: Vec<usize>,
}

impl Search {
    fn align(&mut self, old: &[usize], new: &[usize]) {
        let (head, [old, new], tail) = common_ends(old, new);
        self.kept.extend(head);
        if old.len() < 2 || old.len().saturating_mul(new.len()) <= LEAF_CELLS {
            self.kept.extend(by_table(old, new));
        } else {
            let (upper, lower) = old.split_at(old.len() / 2);
            let (left, right) = new.split_at(self.best_split(upper, lower, new));
            self.align(upper, left);
            self.align(lower, right);
        }
        self.kept.extend(tail);
    }

    /// Where to cut `new` so that the two halves of the old keep the most between them.
    fn best_split(&mut self, upper: &[usize], lower: &[usize], new: &[usize]) -> usize {
        let reversed = |side: &[usize]| side.iter().rev().copied().collect::<Vec<_>>();
        let height = upper.len() + lower.len();
        let from_start = self.lengths(upper, new, height);
        let from_end = self.lengths(&reversed(lower), &reversed(new), height);
        (0..=new.len()).max_by_key(|&at| from_start[at] + from_end[new.len() - at]).unwrap_or(0)
    }

    /// How much `rows` has in common with each prefix of `columns`. They are the first of `height` rows.
    fn lengths(&mut self, rows: &[usize], columns: &[usize], height: usize) -> Vec<usize> {
        let mut lengths = vec![0];
        let mut length = 0;
        let mut carries = vec![false; rows.len()];
        for (strip, start) in columns.chunks(WORD_BITS).zip((0..).step_by(WORD_BITS)) {
            for (bit, &number) in strip.iter().enumerate() {
                self.columns_of[number] |= 1 << bit;
            }
            // A bit is clear where that column adds one to the length. A row outside the band would change nothing.
            let mut flat = u64::MAX;
            let band = self.band(start..start + strip.len(), columns.len(), height);
            for row in band.start..band.end.min(rows.len()) {
                let matching = self.columns_of[rows[row]];
                let (sum, carry) = flat.carrying_add(flat & matching, carries[row]);
                carries[row] = carry;
                flat = sum | (flat & !matching);
            }
            for (bit, &number) in strip.iter().enumerate() {
                self.columns_of[number] = 0;
                length += usize::from(flat & (1 << bit) == 0);
                lengths.push(length);
            }
        }
        lengths
    }

    /// The rows that are within reach of the diagonal at these columns.
    fn band(&self, columns: Range<usize>, width: usize, height: usize) -> Range<usize> {
        let diagonal = |column: usize| (column as u64 * height as u64 / width as u64) as usize;
        diagonal(columns.start).saturating_sub(self.reach)..diagonal(columns.end) + self.reach + 1
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn is_within(part: &[usize], whole: &[usize]) -> bool {
        let mut rest = whole.iter();
        part.iter().all(|wanted| rest.any(|each| each == wanted))
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64,
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..Default::default()
        })]

        #[test]
        fn halving_is_exact_within_its_reach_and_true_beyond(old in vec(0..6_usize, 0..300), new in vec(1..7_usize, 0..300)) {
            let most = by_table(&old, &new).len();
            let edits = old.len() + new.len() - 2 * most;
            prop_assert_eq!(by_halving(&old, &new, edits).len(), most);
            for reach in [0, 5, edits] {
                let kept = by_halving(&old, &new, reach);
                prop_assert!(is_within(&kept, &old) && is_within(&kept, &new));
            }
        }

        #[test]
        fn a_narrow_band_finds_a_few_edits(old in vec(0..3_usize, 600), edits in vec((0..590_usize, 0..6_usize), 0..8)) {
            let mut new = old.clone();
            for &(at, number) in &edits {
                if number < 3 { new.insert(at, number) } else { new.remove(at); }
            }
            prop_assert_eq!(by_halving(&old, &new, edits.len()).len(), by_table(&old, &new).len());
        }
    }

    #[test]
    fn long_sequences_keep_all_that_they_can() {
        let distinct: Vec<usize> = (0..10_000).collect();
        let repetitive: Vec<usize> = distinct.iter().map(|each| each % 7).collect();
        for (what, old, new, kept) in [
            ("both ends changed", &distinct, [&[10_000], &distinct[1..9_999], &[10_001]].concat(), 9_998),
            ("a block moved", &distinct, [&distinct[3_000..], &distinct[..3_000]].concat(), 7_000),
            ("reversed", &distinct, distinct.iter().rev().copied().collect(), 1),
            ("few values", &repetitive, [&[5], &repetitive[1..9_999], &[5]].concat(), 9_998),
        ] {
            assert_eq!(longest(old, &new).len(), kept, "{what}");
        }
    }
}
