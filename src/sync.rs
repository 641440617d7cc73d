//! Small helpers for locks, blocking work, signals and memory.

use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

use futures::future::select_all;
use tokio::signal::unix::{SignalKind, signal};

/// One task's panic must not take every later one with it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` away from the threads that answer webhooks.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    tokio::task::spawn_blocking(work).await?
}

/// Ends at the first of these signals. From the call on, they no longer kill the process.
pub fn any_signal<const N: usize>(kinds: [SignalKind; N]) -> io::Result<impl Future<Output = ()>> {
    let mut signals = kinds.map(signal).into_iter().collect::<io::Result<Vec<_>>>()?;
    Ok(async move { _ = select_all(signals.iter_mut().map(|one| Box::pin(one.recv()))).await })
}

/// After work that needed much memory. glibc keeps what is freed for the thread that used it, and the
/// next such work may get another thread.
pub fn release_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it only gives pages that the allocator holds unused back to the kernel.
    unsafe {
        libc::malloc_trim(0);
    }
}
