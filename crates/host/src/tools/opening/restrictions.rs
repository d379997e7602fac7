//! Working out a new session's `egress` and `hide`. These functions block on the file system.

use std::path::Path;

use wharfd_config::{PROJECT_FILE, ProjectFile};
use wharfd_protocol::{Code, HostPattern, ListedIn, Result};
use wharfd_store::{FORMAT_VERSION, Header, Place};
use wharfd_workspace::{Settings, check_hidden, read_project_file};

use crate::session::Locations;

/// Adds the rules of the project files, and the `egress` argument. A workspace that is a subfolder of a
/// repository obeys both the file at the top and its own.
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
    for folder in [top].into_iter().chain((root != top).then_some(root)) {
        let ProjectFile { egress, hide } = project_file(&settings, folder)?;
        let subfolder = folder.strip_prefix(top).unwrap_or(Path::new(""));
        header.egress.narrow(ListedIn::ProjectFile, egress);
        header.hide.extend(hide.iter().map(|pattern| pattern.under(subfolder)));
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
