//! `session_sync` and `session_land`. Each holds the lock on the session's files while git runs.

use std::sync::Arc;

use wharfd_protocol::tools::{Landed, SessionLand, SessionSync, Synced};
use wharfd_protocol::{Code, Event, Landing, Result, SessionName, TurnId};
use wharfd_workspace::{Commit, Fetch, FindBranch, Lineage, MergeFetched, Merged, Publish};

use super::apply::{check_base, source_of};
use super::checks::{require_passed, require_proof};
use super::fleet::own_upstream;
use super::restore::check_idle_and_writable;
use super::revision::check_revision;
use crate::call::Call;
use crate::session::Session;

/// The branch that a clone of a session with this name is on, and lands on by default.
pub(super) fn own_branch(name: &SessionName) -> String {
    format!("wharf/{}", name.as_str().replace(|it: char| !it.is_alphanumeric() && it != '_', "-"))
}

pub(super) async fn sync(
    call: Call,
    session: Arc<Session>,
    request: SessionSync,
) -> Result<Synced> {
    source_of(&call, &session, "sync with")?;
    let chain = session.checkpoints().lock().await?;
    check_idle_and_writable(&call, &session).await?;
    session.checkpoints().take_verified(&chain).await?;
    let lineage = lineage(&session).await?;
    let default = own_upstream(&session);
    let revision = checked("from", request.from)?.or(default).ok_or_else(|| {
        Code::InvalidArgument
            .because("The clone did not come from a branch. Pass from, such as \"main\".")
    })?;
    let fetched = call.operate(&session, Fetch { lineage: lineage.clone(), revision }).await?;

    let (from, commit) = (fetched.name.clone(), fetched.commit.clone());
    let started =
        session.append(call.draft(Event::SyncStarted { from: from.clone(), commit })).await?;
    let Merged { is_changed, commits, conflicts, warnings } =
        call.operate(&session, MergeFetched { lineage, fetched }).await?;
    if is_changed {
        session
            .append(call.draft(Event::Synced { from: from.clone(), conflicts: conflicts.clone() }))
            .await?;
    }
    Ok(Synced { from, commits, conflicts, undo_turn_id: TurnId(started), warnings })
}

pub(super) async fn land(
    call: Call,
    session: Arc<Session>,
    request: SessionLand,
) -> Result<Landed> {
    let source = source_of(&call, &session, "land in")?.to_owned();
    session.settle_check().await;
    let chain = session.checkpoints().lock().await?;
    check_idle_and_writable(&call, &session).await?;
    session.checkpoints().take_verified(&chain).await?;
    check_revision(&session, request.revision.as_deref())?;
    let (lineage, summary) = (lineage(&session).await?, session.summary());
    let requires_check = request.require_check == Some(true);
    if requires_check {
        require_proof(&call, &session, own_upstream(&session)).await?;
    }
    let branch =
        checked("branch", request.branch)?.unwrap_or_else(|| own_branch(&session.header.name));
    let branch = branch.strip_prefix("refs/heads/").unwrap_or(&branch).to_owned();
    let previous = call
        .operate(&session, FindBranch { lineage: lineage.clone(), branch: branch.clone() })
        .await?;

    // A session may replace what it landed itself, as after a rebase, but nothing that was there before.
    let mut landings = summary.work.landings.iter();
    let own = landings.find(|it| it.branch == branch && Some(&it.commit) == previous.as_ref());
    let onto = own.map_or(previous.clone(), |landing| landing.onto.clone());
    let of_fork = session.header.workspace.start().into_iter().flat_map(|it| &it.later_commits);
    let commit = Commit {
        lineage: lineage.clone(),
        branch: branch.clone(),
        previous: previous.clone(),
        required: onto.clone(),
        message: checked("message", request.message)?.filter(|it| !it.is_empty()),
        title: summary
            .work
            .title
            .clone()
            .unwrap_or_else(|| format!("Work of {}", session.header.name)),
        rewound: summary.work.rewound_commits.iter().chain(of_fork).cloned().collect(),
    };
    let committed = call.operate(&session, commit).await?;
    session.checkpoints().take_verified(&chain).await?;
    let digest =
        |session: &wharfd_store::Summary| session.work.standing.clone().unwrap_or_default().digest;
    if request.revision.is_some()
        && (committed.is_changed_by_hook || digest(&session.summary()) != digest(&summary))
    {
        return Err(Code::EditConflict.because(
            "Nothing was landed, because a hook changed the files that were reviewed. The commit is in \
             the session. Review it with session_diff, and land with its revision.",
        ));
    }
    if requires_check && (committed.is_changed_by_hook || require_passed(&session).is_err()) {
        return Err(Code::CheckRequired.because(
            "Nothing was landed, because a hook changed the files that were checked. The commit is in \
             the session. Call session_check again.",
        ));
    }
    if let Some(paths) = committed.left_out.filter(|_| requires_check) {
        return Err(Code::CheckRequired.because(format!(
            "Nothing was landed, because the check ran with changes that a land leaves out, such as your \
             uncommitted work: {paths}. Commit them in the source, call session_sync and check again. \
             Or land without insisting on the check."
        )));
    }

    let commit = committed.commit;
    call.operate(
        &session,
        Publish { lineage, branch: branch.clone(), commit: commit.clone(), previous },
    )
    .await?;
    let landing = Landing { branch: branch.clone(), commit: commit.clone(), onto };
    session.append(call.draft(Event::Landed(landing))).await?;
    Ok(Landed { source, branch, commit, commits: committed.commits, warnings: committed.warnings })
}

async fn lineage(session: &Session) -> Result<Lineage> {
    check_base(&session.summary())?;
    session.lineage().await?.ok_or_else(|| {
        Code::InvalidArgument.because(
            "The session's source was not a git repository with a commit, or an earlier version of Wharf \
             made its clone. Use session_apply instead.",
        )
    })
}

/// The text is passed to a script in a variable, which cannot have a NUL or be very long.
pub(super) fn checked(name: &str, text: Option<String>) -> Result<Option<String>> {
    match text {
        Some(text) if text.contains('\0') || text.len() > 100_000 => {
            Err(Code::InvalidArgument
                .because(format!("{name} has at most 100,000 bytes, and no NUL.")))
        }
        text => Ok(text.map(|it| it.trim().to_owned())),
    }
}
