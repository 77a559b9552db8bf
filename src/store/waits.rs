//! The waits between tries at a backend.

use std::time::Duration;

use backoff::ExponentialBackoffBuilder;
use backoff::backoff::Backoff;

/// Doubles from `first` up to `longest`, without end.
pub fn doubling(first: Duration, longest: Duration) -> impl Iterator<Item = Duration> {
    let mut waits = ExponentialBackoffBuilder::new()
        .with_initial_interval(first.min(longest))
        .with_multiplier(2.0)
        .with_max_interval(longest)
        .with_randomization_factor(0.0)
        .with_max_elapsed_time(None)
        .build();
    std::iter::from_fn(move || waits.next_backoff())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_up_to_the_longest() {
        for (first, longest, expected) in [(1, 5, [1, 2, 4, 5, 5]), (9, 2, [2; 5]), (0, 5, [0; 5])] {
            let waits = doubling(Duration::from_secs(first), Duration::from_secs(longest));
            assert_eq!(waits.take(5).map(|wait| wait.as_secs()).collect::<Vec<_>>(), expected);
        }
    }
}
