//! Whether a call that has an effect may run, given the session's approval mode.

use wharfd_protocol::ApprovalMode;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Decision {
    Run,
    /// The turn waits until a person allows or denies the call.
    Ask,
    Refuse,
}

/// `is_approved` is true if a person makes the call, has allowed it, or has allowed its tool for good.
///
/// A read-only session may still run programs, because their sandbox keeps them from writing.
pub(crate) fn decide(mode: ApprovalMode, writes_files: bool, is_approved: bool) -> Decision {
    match mode {
        ApprovalMode::ReadOnly if writes_files => Decision::Refuse,
        ApprovalMode::Ask if !is_approved => Decision::Ask,
        ApprovalMode::ReadOnly | ApprovalMode::Ask | ApprovalMode::Auto => Decision::Run,
    }
}

#[cfg(test)]
mod tests {
    use Decision::*;

    use super::*;

    #[test]
    fn only_ask_mode_asks_and_no_approval_lets_a_read_only_session_write() {
        for (mode, writes_files, unapproved, approved) in [
            (ApprovalMode::Auto, true, Run, Run),
            (ApprovalMode::Auto, false, Run, Run),
            (ApprovalMode::Ask, true, Ask, Run),
            (ApprovalMode::Ask, false, Ask, Run),
            (ApprovalMode::ReadOnly, true, Refuse, Refuse),
            (ApprovalMode::ReadOnly, false, Run, Run),
        ] {
            let decisions = [false, true].map(|it| decide(mode, writes_files, it));
            assert_eq!(decisions, [unapproved, approved], "{mode:?}, writes: {writes_files}");
        }
    }
}
