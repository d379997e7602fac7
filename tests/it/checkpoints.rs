//! What checkpoints hold, and whose changes they take them for, when conditions are bad.

mod edited_meanwhile;
mod full_disk;
mod ignored;
mod limits;
mod neighbours;

use crate::support::*;

/// The paths in a diff, and those that it names as left out.
async fn diff_of(session: &Session, arguments: Value) -> (Value, Value) {
    let diff = session.call("session_diff", arguments).await;
    (json!(each(&diff["files"], "path")), diff.get("left_out").cloned().unwrap_or(json!([])))
}
