//! Sessions whose workspace is a private clone: isolated ones, and forks.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use wharfd_protocol::tools::*;

use wharfd_store::{FORMAT_VERSION, Header, Origin, Place, SessionId};
use wharfd_workspace::{
    Checkpoint, CloneFrom, Diff, MakePlan, ObjectName, Restore, ShareCheckpoints, Workspace,
};

use super::diff::end_of;
use super::restore::busy;
use crate::creation::Creation;
use crate::session::Session;
use crate::{Call, Result};

/// Turns a session that is to be on a folder into one on a clone of that folder.
pub(super) async fn isolate(call: &Call, creation: &mut Creation) -> Result<()> {
    let source = call.host.workspace(&creation.header, Vec::new());
    let tree = fill(call, creation, &source, source.settings().root.clone(), None).await?;
    creation.header.workspace.set_base(tree);
    Ok(())
}

/// Gives the new session a copy of `from`, and returns its first checkpoint.
async fn fill(
    call: &Call,
    creation: &mut Creation,
    from: &Workspace,
    source: PathBuf,
    checkpoints: Option<ShareCheckpoints>,
) -> Result<ObjectName> {
    let from = from.settings();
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

    let branch = format!(
        "wharf/{}",
        header.name.as_str().replace(|c: char| !c.is_alphanumeric() && c != '_', "-")
    );
    let sandbox = call.host.sandbox_for(&header.owner, false).await?;
    let workspace = creation.begin().await?;
    let clone = CloneFrom { tree, git, borrowed: Some(from.borrowed.clone()), branch, sandbox };
    workspace.call(clone, &call.cancel).await?;
    if let Some(shared) = checkpoints {
        workspace.call(shared, &call.cancel).await?;
    }
    Ok(workspace.call(Checkpoint::Everything, &call.cancel).await?)
}

pub(super) async fn fork(call: Call, parent: Arc<Session>, request: SessionFork) -> Result<Forked> {
    super::turns::needs_own_agent(
        &parent,
        "copy its conversation. Open a new session with isolate",
    )?;
    if let Some(template) = parent.header.workspace.template() {
        call.host.check_template(&call.principal, template).await?;
    }
    let through = match request.turn_id {
        Some(turn) => end_of(&parent, turn).await?.ok_or_else(busy)?,
        None => {
            let chain = parent.lock_chain().await?;
            parent.checkpoint(&chain, Checkpoint::Whole, false).await?;
            let now = parent.summary();
            now.open_turn().map_or(Ok(now.last_seq), |_| Err(busy()))?
        }
    };
    let header = Header {
        wharf_log: FORMAT_VERSION,
        session_id: SessionId::generate(),
        created_at: wharfd_store::now(),
        owner: call.principal.name().into(),
        role: call.principal.role_name(),
        idempotency: None,
        forked_from: Some(Origin { session_id: parent.header.session_id.clone(), through }),
        ..Header::clone(&parent.header)
    };
    let mut creation =
        Creation::new(&call, header, request.name, parent.workspace.settings().env.clone()).await?;
    creation.entries = Some(parent.read(move |log| log.through(through)).await?);
    let mut left_out = Vec::new();
    let made = creation.complete(async |creation| {
        let (source, inherited) = match &parent.header.workspace {
            Place::Clone { source, base, .. } => (source.clone(), Some(base.clone())),
            Place::Folder { .. } | Place::Scratch | Place::Pod { .. } => {
                (parent.workspace.settings().root.clone(), None)
            }
        };
        let then = parent.tree_after(through).await?;
        let shared = ShareCheckpoints { from: parent.workspace.settings().checkpoints.clone() };
        let new = creation.workspace();
        let mut changed_in_parent = None;
        let (workspace, mut tree, whole) =
            match creation.header.workspace.template().and(parent.header.workspace.template()) {
                Some(_) => {
                    let spans = Vec::from_iter(then.clone().zip(parent.tree()));
                    new.create().await?;
                    new.copy_from(&parent.workspace).await?;
                    // A pod's copy has the ignored files too, but with new stamps, so only the
                    // parent's checkpoints show which of them have changed.
                    let diff = new.call(Diff { spans, ..Diff::default() }, &call.cancel).await?;
                    changed_in_parent = Some(diff.left_out);
                    let tree = new.call(Checkpoint::Whole, &call.cancel).await?;
                    (new.clone(), tree, Checkpoint::Whole)
                }
                // Filling it gives it its place.
                None => {
                    let tree =
                        fill(&call, creation, &parent.workspace, source, Some(shared)).await?;
                    (creation.workspace(), tree, Checkpoint::Everything)
                }
            };
        // The copy is of the files as they are now.
        if let Some(then) = then.filter(|then| *then != tree) {
            let planned = workspace.call(MakePlan::Undo(vec![(then, tree)]), &call.cancel).await?;
            workspace.call(Restore { plan: planned.plan, folder: None }, &call.cancel).await?;
            left_out = changed_in_parent.unwrap_or(planned.left_out);
            tree = workspace.call(whole, &call.cancel).await?;
        }
        creation.header.workspace.set_base(inherited.unwrap_or(tree));
        Ok(())
    });
    let session = made.await?;
    call.reopen(&session).await?;
    Ok(Forked { session: super::opening::opened(&session), left_out })
}
