//! Checking that a new session's `egress` and `hide` can be enforced.

use wharfd_protocol::{Code, Result, TerminalId};
use wharfd_store::{FORMAT_VERSION, Header, Place};
use wharfd_workspace::{End, Program, Start, Until, Wait};

use crate::call::Call;
use crate::session::{Creation, Locations};

/// Fails if the session's rules cannot be enforced. If it has any, its log gets a version that an earlier
/// host refuses, because that host would ignore them. This may block.
pub(super) fn check(locations: &Locations, header: &mut Header) -> Result<()> {
    let settings = locations.settings(header);
    if settings.strict_setting().is_some() || !header.egress.is_unrestricted() {
        header.wharf_log = FORMAT_VERSION;
    }
    locations.of(header, false).check_enforceable(&settings)
}

/// `check_hidden` looks at git's index. This finds a hidden path that has left the index but is still in `HEAD`, as
/// after `git rm --cached`.
pub(super) async fn check_head(call: &Call, creation: &Creation) -> Result<()> {
    let workspace = creation.workspace();
    let hidden = &workspace.settings().hidden;
    if hidden.is_empty() || !matches!(creation.header.workspace, Place::Folder { .. }) {
        return Ok(());
    }
    let list =
        "git diff-index --cached --name-only --no-relative --diff-filter=D -z HEAD 2>/dev/null";
    let start = Start {
        id: TerminalId(0),
        turn: None,
        program: Program::Shell { command: list.into(), stdin: None, timeout_seconds: Some(60.0) },
        sandbox: call.sessions().locations.local.sandbox(&creation.header.owner, false).await?,
        wait: Wait { until: Until::Exit, seconds: 90.0 },
    };
    let listed = workspace.call(start, &call.cancel).await?.output;
    workspace.call(End::All, &call.cancel).await?;
    let top = workspace.settings().top();
    listed.split('\0').find(|path| hidden.covers(&top.join(path))).map_or(Ok(()), |path| {
        Err(Code::InvalidArgument.because(format!(
            "hide covers {path:?}, but the latest commit has that path, so `git show` would print \
             it. Take it out of hide, or out of the repository and its history."
        )))
    })
}
