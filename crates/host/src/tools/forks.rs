//! `session_fork`: a new session with a copy of another's conversation and files, and perhaps another engine.

use std::sync::Arc;

use wharfd_protocol::tools::{Forked, SessionFork};
use wharfd_protocol::{Code, Head, Result, SessionId};
use wharfd_store::{CloneStart, Header, Origin, Place};
use wharfd_workspace::{
    Checkpoint, CopyAgentHome, Diff, Lineage, MakePlan, ObjectName, RecordStart, ResetHead,
    Restore, ShareCheckpoints, check_hidden,
};

use super::clones::{clone, include};
use super::diff::end_of;
use super::engines;
use super::opening::{create, opened};
use super::restore::{busy, undo_in_git};
use crate::call::Call;
use crate::session::{Creation, Session};
use crate::tasks::blocking;

pub(super) async fn fork(call: Call, parent: Arc<Session>, request: SessionFork) -> Result<Forked> {
    if let Some(template) = parent.header.workspace.template() {
        call.policy().check_template(&call.principal, template).await?;
    }
    // Git may have come to track a hidden path since the parent was opened.
    let settings = parent.workspace.settings().clone();
    blocking(move || Ok(check_hidden(&settings)?)).await?;
    let files_after = match (request.turn_id, request.seq) {
        (Some(_), Some(_)) => {
            return Err(Code::InvalidArgument.because("Pass turn_id or seq, and not both."));
        }
        (Some(turn), None) => end_of(&parent, turn).await?.ok_or_else(busy)?,
        (None, Some(seq)) if seq > parent.summary().last_seq => {
            return Err(Code::NotFound.because(format!("The session's log has no entry {seq}.")));
        }
        (None, Some(seq)) => seq,
        (None, None) => {
            let chain = call.needing_checkpoint(&parent, parent.checkpoints().lock()).await?;
            parent.checkpoints().take_verified(&chain).await?;
            let now = parent.summary();
            now.open_turn().map_or(Ok(now.last_seq), |_| Err(busy()))?
        }
    };
    let through = last_at_rest(&parent, files_after).await?;
    let mut header = Header {
        session_id: SessionId::generate(),
        created_at: wharfd_store::now(),
        owner: call.principal.name().into(),
        role: call.principal.logged_role(),
        idempotency: None,
        warnings: Vec::new(),
        forked_from: Some(Origin {
            session_id: parent.id().clone(),
            through,
            has_agent_state: false,
        }),
        ..Header::clone(&parent.header)
    };
    engines::choose(&call, &mut header, request.model, request.agent).await?;
    let lost_max_cost = header.max_cost.take_if(|_| header.agent.is_some());
    engines::check_max_cost(&call, &header)?;
    let (env, mut left_out) = (parent.workspace.settings().env.clone(), Vec::new());
    let created = create(&call, header, request.name, env, async |creation| {
        creation.entries = Some(parent.read(move |log| log.through(through)).await?);
        left_out = copy_files(&call, &parent, creation, files_after).await?;
        let has_agent_state = share_agent_state(&call, &parent, creation, through).await?;
        let header = &mut creation.header;
        header.forked_from.iter_mut().for_each(|origin| origin.has_agent_state = has_agent_state);
        header
            .warnings
            .extend(lost_max_cost.map(|_| "max_cost does not apply to an outside agent.".into()));
        Ok(())
    });
    let session = created.await?;
    call.reopen(&session).await?;
    if session.header.workspace.source().is_some() {
        // The copied entries have the parent's branch and changes.
        session.checkpoints().take_between_calls().await;
    }
    Ok(Forked { session: opened(&session), left_out, conversation: session.next_conversation() })
}

/// The last entry up to `seq` after which no turn or restore was under way. A fork would carry either on.
async fn last_at_rest(parent: &Session, mut seq: u64) -> Result<u64> {
    loop {
        let then = parent.summary_before(seq + 1).await?;
        seq = match then.open_turn() {
            Some(turn) => turn.id.0 - 1,
            None if then.restoring.is_some() => seq - 1,
            None => return Ok(seq),
        };
    }
}

/// Lets the fork's outside agent reach its parent's conversation, if the agent's own fork would give the
/// point after the entry numbered `through`. Returns whether it has.
async fn share_agent_state(
    call: &Call,
    parent: &Session,
    creation: &Creation,
    through: u64,
) -> Result<bool> {
    let (own, theirs) = (&creation.header, &parent.header);
    // An agent's home may hold its owner's credentials, and a pod's is not part of what is copied.
    if own.agent.is_none()
        || (&own.agent, &own.owner) != (&theirs.agent, &theirs.owner)
        || !parent.location.is_on_this_machine()
    {
        return Ok(false);
    }
    let then = parent.summary_before(through + 1).await?;
    if !then.agent_point.as_ref().is_some_and(|point| parent.can_fork_at(point)) {
        return Ok(false);
    }
    // With a login, both sessions' conversations are in the same folder.
    if call.sessions().locations.login(theirs).is_some() {
        return Ok(true);
    }
    let from = parent.workspace.settings().agent_home.clone();
    let preset = own.agent.as_ref().and_then(|name| call.config().agents.get(name)?.preset);
    let except = preset.map(|preset| preset.not_copied.clone()).unwrap_or_default();
    Ok(creation.workspace().call(CopyAgentHome { from, except }, &call.cancel).await.is_ok())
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
