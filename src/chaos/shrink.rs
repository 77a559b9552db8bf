//! Makes a failing list as short as it can be, by delta debugging.

/// A part of `failing` that still fails, and from which no single item can be dropped.
pub fn shrink<T: Clone, E>(mut failing: Vec<T>, mut fails: impl FnMut(&[T]) -> Result<bool, E>) -> Result<Vec<T>, E> {
    let mut size = failing.len();
    while !failing.is_empty() {
        size = size.min(failing.len()).div_ceil(2);
        let (before, mut at) = (failing.len(), 0);
        while at < failing.len() {
            let rest = [&failing[..at], failing.get(at + size..).unwrap_or_default()].concat();
            if fails(&rest)? { failing = rest } else { at += size }
        }
        if size == 1 && failing.len() == before {
            break;
        }
    }
    Ok(failing)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_needed_is_left() {
        for needed in [&[][..], &[0], &[99], &[3, 4], &[7, 50, 98]] {
            let mut tries = 0;
            let fails = |list: &[u32]| {
                tries += 1;
                Ok::<_, ()>(needed.iter().all(|it| list.contains(it)))
            };
            assert_eq!(shrink((0..100).collect(), fails).unwrap(), needed);
            assert!(tries <= 15 * needed.len().max(1), "{tries} tries for {needed:?}");
        }
    }
}
