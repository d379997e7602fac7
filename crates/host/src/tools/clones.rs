//! Giving a new session a private copy of a folder, for `isolate` and for `session_fork`.

use std::path::Path;

use wharfd_protocol::Result;
use wharfd_store::{CloneStart, Place};
use wharfd_workspace::{
    Checkpoint, CloneFrom, CopyIncluded, ObjectName, Settings, ShareCheckpoints,
};

use super::branches::own_branch;
use crate::call::Call;
use crate::session::Creation;

/// Moves a new session from the folder that its header names to a clone of that folder.
pub(super) async fn isolate(
    call: &Call,
    creation: &mut Creation,
    base: Option<String>,
) -> Result<()> {
    let source = creation.workspace();
    let from = source.settings();
    let tree = clone(call, creation, from, base, None).await?;
    let tree = include(call, creation, from).await?.unwrap_or(tree);
    creation.header.workspace.set_base(tree);
    Ok(())
}

/// Gives the new session a clone of `from`, and returns its first checkpoint. Until then, the session's
/// header describes `from`.
pub(super) async fn clone(
    call: &Call,
    creation: &mut Creation,
    from: &Settings,
    base: Option<String>,
    checkpoints: Option<ShareCheckpoints>,
) -> Result<ObjectName> {
    let own_repository = || {
        let git = from.root.join(".git");
        git.symlink_metadata()
            .is_ok_and(|it| it.is_dir() && git.join("HEAD").is_file())
            .then(|| (from.root.clone(), git))
    };
    let (tree, git) = from.repository.clone().or_else(own_repository).unzip();
    let tree = tree.unwrap_or_else(|| from.root.clone());
    let subfolder = from.root.strip_prefix(&tree).unwrap_or(Path::new("")).to_owned();
    let header = &mut creation.header;
    // The fork of a clone has the same source, and began at the same place in its history.
    let (parent, branch) = (header.workspace.clone(), own_branch(&header.name));
    let source = parent.source().unwrap_or(&from.root).to_owned();
    (header.workspace, header.repository) =
        (Place::Clone { source, subfolder, base: String::new(), start: None }, None);

    let sandbox = call.sessions().locations.local.sandbox(&header.owner, false).await?;
    let workspace = creation.make_folder().await?;
    let borrowed = parent.source().map(|_| from.borrowed.clone());
    let request =
        CloneFrom { tree, git: git.clone(), borrowed, branch: branch.clone(), base, sandbox };
    let cloned = workspace.call(request, &call.cancel).await?;
    let start = match (parent.start(), git, cloned.commit.zip(cloned.files)) {
        (Some(start), ..) => Some(CloneStart { branch, ..start.clone() }),
        (None, Some(git), Some((commit, files))) => Some(CloneStart {
            git,
            branch,
            from: cloned.from,
            commit,
            files,
            later_commits: Vec::new(),
        }),
        _ => None,
    };
    creation.header.workspace.set_start(start);
    creation.header.warnings = cloned.warnings;
    if let Some(shared) = checkpoints {
        workspace.call(shared, &call.cancel).await?;
    }
    Ok(workspace.call(Checkpoint::Everything, &call.cancel).await?)
}

/// Copies the ignored paths that the project asks for. This comes after the first checkpoint, which would
/// store their content. If there are any, returns a checkpoint that only watches them.
pub(super) async fn include(
    call: &Call,
    creation: &Creation,
    from: &Settings,
) -> Result<Option<ObjectName>> {
    let (workspace, patterns) = (creation.workspace(), creation.header.include.clone());
    if !workspace.call(CopyIncluded { tree: from.top().into(), patterns }, &call.cancel).await? {
        return Ok(None);
    }
    Ok(Some(workspace.call(Checkpoint::Whole, &call.cancel).await?))
}
