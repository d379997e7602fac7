//! The figures in `docs/performance.md`: `cargo bench`, or `cargo bench -- NAME` for some of them.

#[path = "../tests/support/mod.rs"]
mod support;

mod checkpoints;
mod terminals;

use std::time::{Duration, Instant};

#[tokio::main]
async fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let runs = |name: &str| wanted.is_empty() || wanted.iter().any(|wanted| wanted == name);
    if runs("terminals") {
        terminals::run().await;
    }
    if runs("checkpoints") {
        checkpoints::run().await;
    }
}

async fn time<T>(work: impl Future<Output = T>) -> Duration {
    let start = Instant::now();
    work.await;
    start.elapsed()
}

/// The medians of two things that take turns, so that both meet the same noise.
async fn compare(
    rounds: usize,
    mut one: impl AsyncFnMut() -> Duration,
    mut other: impl AsyncFnMut() -> Duration,
) -> [f64; 2] {
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..rounds {
        times[0].push(one().await);
        times[1].push(other().await);
    }
    times.map(|mut times| {
        times.sort();
        times[rounds / 2].as_secs_f64()
    })
}
