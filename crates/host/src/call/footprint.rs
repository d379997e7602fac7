//! What a workspace tool declares that it does. Approvals, checkpoints and the check for stale writes go
//! by this declaration, and never by a tool's name or arguments.

use wharfd_protocol::WorkspacePath;

/// What a tool does. The functions say which files a particular input `I` names.
pub(crate) enum Effect<I> {
    /// Changes nothing, and does not show the content of a file in full.
    Inspects,
    ReadsFile(fn(&I) -> FileRead),
    WritesFiles(fn(&I) -> FileWrite),
    /// Runs, controls or ends a program, which may change anything.
    RunsProgram,
    /// The same, for a program that is started by this shell line, if the input has one.
    RunsLine(fn(&I) -> Option<String>),
}

impl<I> Effect<I> {
    pub(super) fn footprint(&self, input: &I) -> Footprint {
        match self {
            Self::Inspects => Footprint::Nothing,
            Self::ReadsFile(declare) => Footprint::Read(declare(input)),
            Self::WritesFiles(declare) => Footprint::Write(declare(input)),
            Self::RunsProgram => Footprint::Program(None),
            Self::RunsLine(declare) => Footprint::Program(declare(input)),
        }
    }
}

/// What one call does.
pub(super) enum Footprint {
    Nothing,
    Read(FileRead),
    Write(FileWrite),
    /// With the shell line that starts it, if that is known.
    Program(Option<String>),
}

impl Footprint {
    pub fn shell_line(&self) -> Option<String> {
        if let Self::Program(line) = self { line.clone() } else { None }
    }

    /// The paths that the call writes, if it is a file tool's.
    pub fn written_paths(&self) -> Option<Vec<WorkspacePath>> {
        let Self::Write(write) = self else { return None };
        Some(match write {
            FileWrite::Replace(path) | FileWrite::Edit(path) | FileWrite::Delete(path) => {
                vec![path.clone()]
            }
            FileWrite::Move { from, to } => vec![from.clone(), to.clone()],
        })
    }
}

pub(crate) struct FileRead {
    pub path: WorkspacePath,
    pub from_start: bool,
}

pub(crate) enum FileWrite {
    /// Discards whatever the file held.
    Replace(WorkspacePath),
    /// Changes a part of the file, and keeps the rest.
    Edit(WorkspacePath),
    /// Deletes a file or a folder.
    Delete(WorkspacePath),
    Move {
        from: WorkspacePath,
        to: WorkspacePath,
    },
}
