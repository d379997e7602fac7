//! Whether a call that has an effect may run, given the session's approval mode.

use wharfd_protocol::ApprovalMode;

use super::commands::Verdict;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Decision {
    Run,
    /// The turn waits until a person allows or denies the call.
    Ask,
    Refuse,
}

/// What a person has already said about a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Consent {
    None,
    /// They have allowed its tool for the rest of the session.
    ToTool,
    /// They make the call, or have allowed this very call.
    ToCall,
}

/// `verdict` is that of the `[commands]` rules.
///
/// A read-only session may still run programs, because their sandbox keeps them from writing.
pub(crate) fn decide(
    mode: ApprovalMode,
    writes_files: bool,
    consent: Consent,
    verdict: &Verdict,
) -> Decision {
    match (mode, verdict, consent) {
        (ApprovalMode::ReadOnly, ..) if writes_files => Decision::Refuse,
        (_, Verdict::Deny(_), _) => Decision::Refuse,
        (_, Verdict::Ask, Consent::None | Consent::ToTool) => Decision::Ask,
        (ApprovalMode::Ask, Verdict::NoRule, Consent::None) => Decision::Ask,
        _ => Decision::Run,
    }
}

#[cfg(test)]
mod tests {
    use Decision::*;

    use super::*;

    #[test]
    fn a_rule_comes_before_the_mode_and_no_approval_lets_a_read_only_session_write() {
        for (mode, writes_files, verdict, expected) in [
            (ApprovalMode::Auto, true, Verdict::NoRule, [Run; 3]),
            (ApprovalMode::Auto, false, Verdict::NoRule, [Run; 3]),
            (ApprovalMode::Auto, false, Verdict::Ask, [Ask, Ask, Run]),
            (ApprovalMode::Auto, false, Verdict::Deny("a".into()), [Refuse; 3]),
            (ApprovalMode::Ask, true, Verdict::NoRule, [Ask, Run, Run]),
            (ApprovalMode::Ask, false, Verdict::NoRule, [Ask, Run, Run]),
            (ApprovalMode::Ask, false, Verdict::Allow, [Run; 3]),
            (ApprovalMode::ReadOnly, true, Verdict::NoRule, [Refuse; 3]),
            (ApprovalMode::ReadOnly, false, Verdict::NoRule, [Run; 3]),
        ] {
            let consents = [Consent::None, Consent::ToTool, Consent::ToCall];
            let decisions = consents.map(|it| decide(mode, writes_files, it, &verdict));
            assert_eq!(decisions, expected, "{mode:?}, writes: {writes_files}, {verdict:?}");
        }
    }
}
