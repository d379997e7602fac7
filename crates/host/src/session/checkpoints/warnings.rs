//! What callers are told when checkpoints do not cover all of a session's changes.

pub(super) fn behind(error: &str) -> String {
    format!(
        "A checkpoint failed ({}). The session's changes stay its own, but diff, rewind and apply \
         fail until a checkpoint succeeds. They leave out any path that someone else changes \
         before then.",
        error.trim_end_matches('.')
    )
}

pub(super) fn changed_again(paths: &[String]) -> String {
    format!(
        "While checkpoints were failing, these paths changed at a time when someone else may have \
         changed them, so diff and rewind leave out what the session did to them then: {}.",
        paths.join(", ")
    )
}

pub(super) fn incomplete(error: &str) -> String {
    format!(
        "A call ran with no checkpoint before it ({}). Diff and rewind may miss what it changed, or \
         include someone else's changes to a file that it moved.",
        error.trim_end_matches('.')
    )
}

pub(super) const RECORDED_EARLIER: &str = "Checkpoints were failing when this turn began, so some of \
    its changes were recorded with earlier ones, and are not included. The session's whole diff has \
    them.";
