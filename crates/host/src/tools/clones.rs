//! Sessions whose workspace is a private copy: isolated sessions, and `session_fork`.

use std::path::Path;
use std::sync::Arc;

use wharfd_protocol::tools::{Forked, SessionFork};
use wharfd_protocol::{Head, Result, SessionId};
use wharfd_store::{CloneStart, Header, Origin, Place};
use wharfd_workspace::{
    Checkpoint, CloneFrom, CopyIncluded, Diff, Lineage, MakePlan, ObjectName, RecordStart,
    ResetHead, Restore, Settings, ShareCheckpoints, check_hidden,
};

use super::branches::own_branch;
use super::diff::end_of;
use super::opening::{create, opened};
use super::restore::{busy, undo_in_git};
use super::turns::require_builtin_agent;
use crate::call::Call;
use crate::session::{Creation, Session};
use crate::tasks::blocking;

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
async fn clone(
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
async fn include(call: &Call, creation: &Creation, from: &Settings) -> Result<Option<ObjectName>> {
    let (workspace, patterns) = (creation.workspace(), creation.header.include.clone());
    if !workspace.call(CopyIncluded { tree: from.top().into(), patterns }, &call.cancel).await? {
        return Ok(None);
    }
    Ok(Some(workspace.call(Checkpoint::Whole, &call.cancel).await?))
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
            let chain = call.needing_checkpoint(&parent, parent.checkpoints().lock()).await?;
            parent.checkpoints().take_verified(&chain).await?;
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
        warnings: Vec::new(),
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
    if session.header.workspace.source().is_some() {
        // The copied entries have the parent's branch and changes.
        session.checkpoints().take_between_calls().await;
    }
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
        _ => {
            let shared = ShareCheckpoints { from: from.checkpoints.clone() };
            let tree = clone(call, creation, from, None, Some(shared)).await?;
            Copied { tree, scope: Checkpoint::Everything, left_out: None }
        }
    };
    let mut left_out = Vec::new();
    if let Some(then) = then.filter(|then| *then != copy.tree) {
        let workspace = creation.workspace();
        let planned = workspace.call(MakePlan::Undo(vec![(then, copy.tree)]), &call.cancel).await?;
        workspace.call(Restore { plan: planned.plan, folder: None }, &call.cancel).await?;
        left_out = copy.left_out.unwrap_or(planned.left_out);
        take_back_git(call, parent, creation, through).await?;
        copy.tree = workspace.call(copy.scope, &call.cancel).await?;
    }
    if creation.header.workspace.source().is_some() {
        copy.tree = include(call, creation, from).await?.unwrap_or(copy.tree);
    }
    // The fork of a clone has the same source, and so the same base.
    let base = parent.header.workspace.base().map_or(copy.tree, str::to_owned);
    creation.header.workspace.set_base(base);
    Ok(left_out)
}

/// Makes a fork's repository agree with its files, which have been taken back to an earlier entry.
async fn take_back_git(
    call: &Call,
    parent: &Session,
    creation: &mut Creation,
    through: u64,
) -> Result<()> {
    let Some(start) = creation.header.workspace.start().cloned() else { return Ok(()) };
    let workspace = creation.workspace();
    let sandbox = call.sessions().locations.local.sandbox(&creation.header.owner, false).await?;
    let Some(lineage) = parent.lineage().await? else {
        let recorded = workspace.call(RecordStart(sandbox), &call.cancel).await?;
        creation
            .header
            .workspace
            .set_start(recorded.files.map(|files| CloneStart { files, ..start }));
        return Ok(());
    };
    match undo_in_git(parent, through + 1, &*parent.summary_before(through + 1).await?) {
        (Some(head), _) => {
            let (lineage, head) =
                (Lineage { sandbox, ..lineage }, Head { branch: Some(start.branch), ..head });
            workspace.call(ResetHead { lineage, head }, &call.cancel).await?;
        }
        (None, rewound) => {
            let later_commits = start.later_commits.iter().cloned().chain(rewound).collect();
            creation.header.workspace.set_start(Some(CloneStart { later_commits, ..start }));
        }
    }
    Ok(())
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
