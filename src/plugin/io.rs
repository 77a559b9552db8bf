//! The one thread that starts plugins and talks to them.
//!
//! It lives as long as the process, because a plugin is killed when the thread that started it ends. Being apart from
//! the engine's thread, it also lets the evaluator block on a provider's function.

use std::sync::LazyLock;

use tokio::runtime::{Builder, Handle};
use tokio::task::JoinHandle;

static RUNTIME: LazyLock<Handle> = LazyLock::new(|| {
    let runtime = Builder::new_current_thread().enable_all().build().expect("the system allows another event queue");
    let handle = runtime.handle().clone();
    std::thread::Builder::new()
        .name("plugins".into())
        .spawn(move || runtime.block_on(std::future::pending::<()>()))
        .expect("the system allows another thread");
    handle
});

pub fn spawn<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
    RUNTIME.spawn(work)
}

/// Waits for `work`, which goes on if the caller stops waiting.
pub async fn run<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
    spawn(work).await.expect("plugin tasks do not panic")
}

/// Blocks the calling thread, which may belong to another runtime.
pub fn block_on<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
    let (sender, receiver) = std::sync::mpsc::sync_channel(1);
    spawn(async move { sender.send(work.await).is_ok() });
    receiver.recv().expect("plugin tasks do not panic")
}
