//! Putting a project's own settings, from `.wharf.toml`, in a new session's header.

use std::path::{Path, PathBuf};

use wharfd_config::{PROJECT_FILE, ProjectFile};
use wharfd_protocol::tools::RunCommand;
use wharfd_protocol::{ApprovalMode, Code, HostPattern, ListedIn, PathPattern, Result};
use wharfd_store::{Header, Place, ProjectCommand, SetupCommand};
use wharfd_workspace::{Settings, check_hidden, find_repository, read_project_file};

use crate::call::Call;
use crate::session::Locations;

/// Adds the `egress` argument, and every project file from the workspace up to the top of its repository.
/// All of their lists apply, and the nearest `setup` and `check`. This blocks on the file system.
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
    for (levels, folder) in root.ancestors().take_while(|it| it.starts_with(&highest)).enumerate() {
        let ProjectFile { include, setup, check, egress, hide } = project_file(&settings, folder)?;
        if top.strip_prefix(folder).is_ok_and(|down| hide.iter().any(|it| it.covers(down))) {
            return Err(Code::Forbidden
                .because(format!("{} is hidden by the hide setting.", root.display())));
        }
        header.egress.narrow(ListedIn::ProjectFile, egress);
        header.hide.extend(hide.iter().filter_map(|pattern| from_top(pattern, folder, top)));
        header.include.extend(include.iter().filter_map(|pattern| from_top(pattern, folder, top)));
        let line = |text: Option<String>| {
            let command = text.filter(|it| !it.trim().is_empty() && folder.starts_with(top))?;
            let folder = PathBuf::from_iter(std::iter::repeat_n("..", levels));
            Some(ProjectCommand { command, is_callers: false, folder })
        };
        let setup = line(setup).map(|line| SetupCommand { line, runs: false });
        header.setup = header.setup.take().or(setup);
        header.check = header.check.take().or(line(check));
    }
    let settings = locations.settings(header);
    header.hide = [check_hidden(&settings)?, settings.hidden.patterns].concat();
    Ok(())
}

/// A pattern of the file in `folder`, as one that starts from `top`.
fn from_top(pattern: &PathPattern, folder: &Path, top: &Path) -> Option<PathPattern> {
    match folder.strip_prefix(top) {
        Ok(below) => Some(pattern.under(below)),
        Err(_) => pattern.within(top.strip_prefix(folder).ok()?),
    }
}

fn project_file(settings: &Settings, folder: &Path) -> Result<ProjectFile> {
    let Some(bytes) = read_project_file(settings, folder, PROJECT_FILE)? else {
        return Ok(ProjectFile::default());
    };
    ProjectFile::parse(&bytes, &folder.join(PROJECT_FILE))
        .map_err(|error| Code::InvalidArgument.because(error.0))
}

/// Decides whether the session keeps its check and runs its set-up. If it should and cannot, its warnings
/// say why.
pub(super) async fn decide_commands(call: &Call, header: &mut Header) -> Result<()> {
    let location = call.sessions().locations.of(header, false);
    if header.check.as_ref().is_some_and(|check| !check.is_callers)
        && location.sandbox(&header.owner, false).await?.is_none()
    {
        header.check = None;
        header.warnings.push(
            "The session has no check, because that comes from the repository, and there is no sandbox. \
             If you trust it, open a session and pass check."
                .into(),
        );
    }
    decide_setup(call, header).await
}

async fn decide_setup(call: &Call, header: &mut Header) -> Result<()> {
    let Some(setup) = &header.setup else { return Ok(()) };
    let is_wanted = setup.line.is_callers || header.workspace.source().is_some();
    let location = call.sessions().locations.of(header, false);
    let obstacle = if !is_wanted {
        None
    } else if header.approval.unwrap_or(location.default_approval()) == ApprovalMode::ReadOnly {
        Some("the session is read_only")
    } else if call.services.table.require::<RunCommand>(&call.principal).is_err() {
        Some("your role may not call run_command")
    } else if !setup.line.is_callers && location.sandbox(&header.owner, false).await?.is_none() {
        Some(
            "it comes from the repository, and there is no sandbox. If you trust it, pass it as setup",
        )
    } else {
        None
    };
    header.warnings.extend(obstacle.map(|why| format!("The set-up was not run, because {why}.")));
    header.setup.iter_mut().for_each(|setup| setup.runs = is_wanted && obstacle.is_none());
    Ok(())
}
