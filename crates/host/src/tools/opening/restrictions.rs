//! Working out a new session's `egress` and `hide`. All but the last function block on the file system.

use std::path::Path;

use wharfd_config::{PROJECT_FILE, ProjectFile};
use wharfd_protocol::{Code, HostPattern, ListedIn, Result, TerminalId};
use wharfd_store::{FORMAT_VERSION, Header, Place};
use wharfd_workspace::{
    End, Program, Settings, Start, Until, Wait, check_hidden, find_repository, read_project_file,
};

use crate::call::Call;
use crate::session::{Creation, Locations};

/// Adds the rules of the project files, and the `egress` argument. A workspace that is a subfolder of a
/// repository obeys every file from the top down to its own.
pub(super) fn add(
    locations: &Locations,
    header: &mut Header,
    egress: Option<Vec<String>>,
) -> Result<()> {
    let parse = |text| {
        HostPattern::try_from(text)
            .map_err(|it| Code::InvalidArgument.because(format!("egress: {it}.")))
    };
    let hosts = egress.map(|hosts| hosts.into_iter().map(parse).collect()).transpose()?;
    header.egress.narrow(ListedIn::Argument, hosts);
    let Place::Folder { .. } = header.workspace else { return Ok(()) };
    let settings = locations.settings(header);
    let (top, root) = (settings.top(), &*settings.root);
    // The top of the repository may be outside the caller's roots. Its rules still apply.
    let highest = find_repository(root).map_or(root.into(), |(tree, _)| tree);
    for folder in root.ancestors().take_while(|folder| folder.starts_with(&highest)) {
        let ProjectFile { egress, hide } = project_file(&settings, folder)?;
        header.egress.narrow(ListedIn::ProjectFile, egress);
        match top.strip_prefix(folder) {
            Ok(down) if hide.iter().any(|pattern| pattern.covers(down)) => {
                return Err(Code::Forbidden
                    .because(format!("{} is hidden by the hide setting.", root.display())));
            }
            Ok(down) => header.hide.extend(hide.iter().filter_map(|it| it.within(down))),
            Err(_) => {
                let up = folder.strip_prefix(top).unwrap_or(folder);
                header.hide.extend(hide.iter().map(|it| it.under(up)));
            }
        }
    }
    let settings = locations.settings(header);
    header.hide = [check_hidden(&settings)?, settings.hidden.patterns].concat();
    Ok(())
}

fn project_file(settings: &Settings, folder: &Path) -> Result<ProjectFile> {
    let Some(bytes) = read_project_file(settings, folder, PROJECT_FILE)? else {
        return Ok(ProjectFile::default());
    };
    ProjectFile::parse(&bytes, &folder.join(PROJECT_FILE))
        .map_err(|error| Code::InvalidArgument.because(error.0))
}

/// Fails if the session's rules cannot be enforced. If it has any, its log gets a version that an earlier
/// host refuses, because that host would ignore them.
pub(super) fn check(locations: &Locations, header: &mut Header) -> Result<()> {
    let settings = locations.settings(header);
    if settings.strict_setting().is_some() || !header.egress.is_unrestricted() {
        header.wharf_log = FORMAT_VERSION;
    }
    locations.of(header, false).check_enforceable(&settings)
}

/// `add` looks at git's index. This finds a hidden path that has left the index but is still in `HEAD`, as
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
