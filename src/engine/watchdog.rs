//! Keeps a provider that has frozen from holding up a run that has been told to end.
//!
//! A provider that is only slow is waited for, since the id of what it is making would be lost with it.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

use crate::provider::Providers;

/// Between two rounds of asking.
const PAUSE: Duration = Duration::from_secs(1);

/// Runs `work`. From the first signal or the deadline on, a provider that does not answer at all is ended, so that its
/// calls end as they do after a crash.
pub async fn watching<T>(
    providers: &dyn Providers,
    interrupt: &watch::Receiver<bool>,
    deadline: Option<Instant>,
    work: impl Future<Output = T>,
) -> T {
    let watch = async {
        tokio::select! {
            () = signalled(interrupt) => {}
            () = sleep_until(deadline) => {}
        }
        loop {
            providers.end_frozen().await;
            tokio::time::sleep(PAUSE).await;
        }
    };
    tokio::select! {
        biased;
        result = work => result,
        never = watch => never,
    }
}

pub async fn signalled(interrupt: &watch::Receiver<bool>) {
    let has_sender = interrupt.clone().wait_for(|interrupted| *interrupted).await.is_ok();
    if !has_sender {
        // Nobody is left who could signal.
        std::future::pending().await
    }
}

pub async fn sleep_until(until: Option<Instant>) {
    match until {
        Some(until) => tokio::time::sleep_until(until).await,
        None => std::future::pending().await,
    }
}
