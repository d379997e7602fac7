//! Writing files from checkpoints: a rewind in the workspace, or an apply in a clone's source.
//!
//! `planner` works out the steps and finds conflicts without touching the folder, and `executor`
//! carries the `steps` out. The host logs the plan in between, so it can finish after a crash. Both
//! use `merge`. For an apply, `pending` finds what is left to apply, and `ignored` and `skipped`
//! first deal with the paths that need care.

mod executor;
mod ignored;
mod merge;
mod pending;
mod planner;
mod skipped;
mod steps;

pub(crate) use self::executor::restore;
pub(crate) use self::planner::plan;

fn count_paths(count: usize) -> String {
    format!("{count} path{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests;
