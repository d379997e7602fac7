//! Running blocking work on other threads.

use std::any::Any;

use parking_lot::Mutex;
use tokio::task::JoinError;

use crate::error::{self, ErrorKind};

const MAX_THREADS: usize = 8;

/// Runs `work` once for each core, including on this thread, and returns all the results.
pub(crate) fn on_each<T: Send>(work: impl Fn() -> T + Sync) -> Vec<T> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    std::thread::scope(|scope| {
        let helpers: Vec<_> = (1..threads).map(|_| scope.spawn(&work)).collect();
        let mut results = vec![work()];
        for helper in helpers {
            results.push(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    })
}

/// Maps `items` a batch at a time, on all cores if there is more than one batch. The results keep their order.
pub(crate) fn map_batches<I: Sync, O: Send, E: Send>(
    items: &[I],
    batch: usize,
    map: impl Fn(&[I]) -> Result<Vec<O>, E> + Sync,
) -> Result<Vec<O>, E> {
    if items.len() <= batch {
        return if items.is_empty() { Ok(Vec::new()) } else { map(items) };
    }
    let batches = Mutex::new(items.chunks(batch).enumerate());
    let work = || {
        let taken = std::iter::from_fn(|| batches.lock().next());
        taken.map(|(number, batch)| Ok((number, map(batch)?))).collect::<Result<Vec<_>, E>>()
    };
    let done = on_each(work).into_iter().collect::<Result<Vec<_>, E>>()?;
    let mut done = Vec::from_iter(done.into_iter().flatten());
    done.sort_by_key(|(number, _)| *number);
    Ok(done.into_iter().flat_map(|(_, results)| results).collect())
}

/// Runs `work` on tokio's blocking pool, where it goes on if the future is dropped.
pub async fn on_blocking_pool<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, JoinError> {
    // With the types erased, tokio's task code is compiled once, and not for each of many callers.
    let work: Box<dyn FnOnce() -> Box<dyn Any + Send> + Send> = Box::new(|| Box::new(work()));
    let done = tokio::task::spawn_blocking(work).await?;
    Ok(*done.downcast().expect("it is what `work` returned"))
}

/// Like `on_blocking_pool`, but a panic becomes an internal error.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> error::Result<T> + Send + 'static,
) -> error::Result<T> {
    on_blocking_pool(work).await.map_err(|error| ErrorKind::Internal.because(error.to_string()))?
}
