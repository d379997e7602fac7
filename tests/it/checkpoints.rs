//! What checkpoints include, and whom they attribute changes to, under difficult conditions.

mod edited_meanwhile;
mod full_disk;
mod ignored;
mod limits;
mod neighbours;
mod packs;
mod watching;

use crate::support::*;

/// Returns the paths in a diff, and the paths in its `left_out`.
async fn diff_of(session: &Session, arguments: Value) -> (Value, Value) {
    let diff = session.call("session_diff", arguments).await;
    (json!(each(&diff["files"], "path")), diff.get("left_out").cloned().unwrap_or(json!([])))
}
