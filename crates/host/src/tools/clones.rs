//! Sessions whose workspace is a private copy: isolated sessions, and `session_fork`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use wharfd_protocol::tools::{Forked, SessionFork};
use wharfd_protocol::{Result, SessionId};
use wharfd_store::{Header, Origin, Place};
use wharfd_workspace::{
    Checkpoint, CloneFrom, Diff, MakePlan, ObjectName, Restore, Settings, ShareCheckpoints,
    check_hidden,
};

use super::diff::end_of;
use super::opening::{create, opened};
use super::restore::busy;
use super::turns::require_builtin_agent;
use crate::call::Call;
use crate::session::{Creation, Session};
use crate::tasks::blocking;

/// Moves a new session from the folder that its header names to a clone of that folder.
pub(super) async fn isolate(call: &Call, creation: &mut Creation) -> Result<()> {
    let source = creation.workspace();
    let from = source.settings();
    let tree = clone(call, creation, from, from.root.clone(), None).await?;
    creation.header.workspace.set_base(tree);
    Ok(())
}

/// Gives the new session a clone of `from`, and returns its first checkpoint. `source` is the folder to
/// which its changes can be applied.
async fn clone(
    call: &Call,
    creation: &mut Creation,
    from: &Settings,
    source: PathBuf,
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
    (header.workspace, header.repository) =
        (Place::Clone { source, subfolder, base: String::new() }, None);

    let name = header.name.as_str().replace(|c: char| !c.is_alphanumeric() && c != '_', "-");
    let branch = format!("wharf/{name}");
    let sandbox = call.sessions().locations.local.sandbox(&header.owner, false).await?;
    let workspace = creation.make_folder().await?;
    let clone = CloneFrom { tree, git, borrowed: Some(from.borrowed.clone()), branch, sandbox };
    workspace.call(clone, &call.cancel).await?;
    if let Some(shared) = checkpoints {
        workspace.call(shared, &call.cancel).await?;
    }
    Ok(workspace.call(Checkpoint::Everything, &call.cancel).await?)
}

pub(super) async fn fork(call: Call, parent: Arc<Session>, request: SessionFork) -> Result<Forked> {
    require_builtin_agent(&parent, "copy its conversation. Open a new session with isolate")?;
    if let Some(template) = parent.header.workspace.template() {
        call.policy().check_template(&call.principal, template).await?;
    }
    // Git may have come to track a hidden path since the parent was opened.
    let settings = parent.workspace.settings().clone();
    blocking(move || Ok(check_hidden(&settings)?)).await?;
    let through = match request.turn_id {
        Some(turn) => end_of(&parent, turn).await?.ok_or_else(busy)?,
        None => {
            let chain = parent.checkpoints().lock().await?;
            parent.checkpoints().take_whole(&chain).await?;
            let now = parent.summary();
            now.open_turn().map_or(Ok(now.last_seq), |_| Err(busy()))?
        }
    };
    let header = Header {
        session_id: SessionId::generate(),
        created_at: wharfd_store::now(),
        owner: call.principal.name().into(),
        role: call.principal.logged_role(),
        idempotency: None,
        forked_from: Some(Origin { session_id: parent.id().clone(), through }),
        ..Header::clone(&parent.header)
    };
    let (env, mut left_out) = (parent.workspace.settings().env.clone(), Vec::new());
    let created = create(&call, header, request.name, env, async |creation| {
        creation.entries = Some(parent.read(move |log| log.through(through)).await?);
        left_out = copy_files(&call, &parent, creation, through).await?;
        Ok(())
    });
    let session = created.await?;
    call.reopen(&session).await?;
    Ok(Forked { session: opened(&session), left_out })
}

/// A copy of a parent's files as they are now.
struct Copied {
    tree: ObjectName,
    /// The kind of checkpoint that `tree` is.
    scope: Checkpoint,
    /// The changed paths that cannot be taken back, if only the parent's checkpoints show them.
    left_out: Option<Vec<String>>,
}

/// Gives a fork its parent's files as they were after the entry numbered `through`. Returns the paths that
/// could not be taken back to then.
async fn copy_files(
    call: &Call,
    parent: &Arc<Session>,
    creation: &mut Creation,
    through: u64,
) -> Result<Vec<String>> {
    let then = parent.checkpoints().tree_after(through).await?;
    let from = parent.workspace.settings();
    let mut copy = match &parent.header.workspace {
        Place::Pod { .. } => copy_pod(call, parent, creation, then.clone()).await?,
        Place::Clone { source, .. } => copy_folder(call, from, creation, source).await?,
        Place::Folder { .. } | Place::Scratch => {
            copy_folder(call, from, creation, &from.root).await?
        }
    };
    let mut left_out = Vec::new();
    if let Some(then) = then.filter(|then| *then != copy.tree) {
        let workspace = creation.workspace();
        let planned = workspace.call(MakePlan::Undo(vec![(then, copy.tree)]), &call.cancel).await?;
        workspace.call(Restore { plan: planned.plan, folder: None }, &call.cancel).await?;
        left_out = copy.left_out.unwrap_or(planned.left_out);
        copy.tree = workspace.call(copy.scope, &call.cancel).await?;
    }
    // The fork of a clone has the same source, and so the same base.
    let base = parent.header.workspace.base().map_or(copy.tree, str::to_owned);
    creation.header.workspace.set_base(base);
    Ok(left_out)
}

async fn copy_folder(
    call: &Call,
    from: &Settings,
    creation: &mut Creation,
    source: &Path,
) -> Result<Copied> {
    let shared = ShareCheckpoints { from: from.checkpoints.clone() };
    let tree = clone(call, creation, from, source.into(), Some(shared)).await?;
    Ok(Copied { tree, scope: Checkpoint::Everything, left_out: None })
}

async fn copy_pod(
    call: &Call,
    parent: &Arc<Session>,
    creation: &Creation,
    then: Option<ObjectName>,
) -> Result<Copied> {
    let (workspace, spans) = (creation.workspace(), then.zip(parent.checkpoints().latest()));
    workspace.create().await?;
    workspace.copy_from(&parent.workspace).await?;
    // The copy has the ignored files too, but with new times and inodes, so only the parent's checkpoints
    // show which of them have changed.
    let diff = Diff { spans: Vec::from_iter(spans), ..Diff::default() };
    let left_out = Some(workspace.call(diff, &call.cancel).await?.left_out);
    let tree = workspace.call(Checkpoint::Whole, &call.cancel).await?;
    Ok(Copied { tree, scope: Checkpoint::Whole, left_out })
}
