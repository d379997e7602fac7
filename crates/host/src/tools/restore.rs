//! `session_rewind`, and what it shares with `session_apply`: each makes a plan, logs it and then carries
//! it out.

use std::sync::Arc;

use wharfd_protocol::tools::{Restored, Rewound, SessionRewind};
use wharfd_protocol::{Code, Error, Event, Head, Purpose, Restoring, Result, TurnId};
use wharfd_store::Summary;
use wharfd_workspace::{Checkpoint, ListTerminals, MakePlan, ObjectName, Planned, is_script};

use super::diff::no_such_turn;
use super::revision::check_revision;
use crate::call::Call;
use crate::session::{FolderLock, OwnChanges, Session};

/// This keeps the summary small.
const MAX_REWOUND_RANGES: usize = 32;

pub(super) async fn rewind(
    call: Call,
    session: Arc<Session>,
    SessionRewind { turn_id, revision }: SessionRewind,
) -> Result<Rewound> {
    let lock = call.sessions().lock_folder(&session, &session.workspace.settings().root).await?;
    check_idle_and_writable(&call, &session).await?;
    match session.read(move |log| log.entry(turn_id.0)).await?.map(|entry| entry.event) {
        Some(
            Event::TurnStarted { .. }
            | Event::SyncStarted { .. }
            | Event::RestoreStarted(Restoring { purpose: Purpose::Rewind { .. }, .. }),
        ) => {}
        _ => return Err(no_such_turn(turn_id)),
    }
    session.stop_agent().await;
    let tree = session.checkpoints().take_verified(&lock.chain).await?;
    check_revision(&session, revision.as_deref())?;
    let OwnChanges { spans, gap } = session.checkpoints().own_changes(turn_id.0, u64::MAX).await?;
    let planned = call.operate(&session, MakePlan::Undo(spans)).await?;
    let then = session.summary_before(turn_id.0).await?;
    let context = then.context.iter().map(|span| (*span.start(), *span.end())).collect();
    let (head, rewound_commits) = undo_in_git(&session, turn_id.0, &then);
    let (untold_calls, head) = (then.untold_calls.clone(), head.map(Box::new));
    let agent_point = then.agent_point.clone();
    let purpose =
        Purpose::Rewind { to: turn_id, context, untold_calls, head, rewound_commits, agent_point };
    let (seq, restored) = carry_out(&call, &session, &lock, (planned, tree), purpose).await?;
    let checkpoint_error = gap.or_else(|| session.checkpoints().error());
    Ok(Rewound {
        undo_turn_id: TurnId(seq),
        restored,
        checkpoint_error,
        conversation: session.next_conversation(),
    })
}

/// What a rewind to the entry numbered `seq` does about git. Commits stay, and their range is remembered.
/// But if the clone has taken in others' commits since, `HEAD` goes back too. Otherwise the diff would show
/// the removal of those as the session's work.
pub(super) fn undo_in_git(
    session: &Session,
    seq: u64,
    then: &Summary,
) -> (Option<Head>, Vec<String>) {
    let (now, mut rewound) = (session.summary(), then.work.rewound_commits.clone());
    let Some((mut old, new)) = session.head_in(then).zip(session.head_in(&now)) else {
        return (None, rewound);
    };
    if now.work.head_moved_at >= seq || now.work.base() != then.work.base() {
        if seq <= now.inherited + 1 {
            // The log names the parent's branch.
            old.branch = new.branch.clone();
        }
        return ((old != new && old.commit.is_some()).then_some(old), rewound);
    }
    if let Some((old, new)) = old.commit.zip(new.commit).filter(|(old, new)| old != new) {
        rewound.insert(0, format!("{old}..{new}"));
        rewound.truncate(MAX_REWOUND_RANGES);
    }
    (None, rewound)
}

pub(super) async fn check_idle_and_writable(call: &Call, session: &Session) -> Result<()> {
    if session.is_read_only() {
        return Err(Code::Forbidden.because("This session is read_only, so it changes no files."));
    }
    // A call whose host has died is visible only as an intent whose command is still running.
    let (summary, mut programs) = (session.summary(), Vec::new());
    let is_other = |seq: &u64| Some(*seq) != call.intent;
    if summary.open_calls.iter().any(is_other) {
        programs = call.operate(session, ListTerminals).await?;
        programs.retain(|it| {
            let is_of_call = summary.open_calls.contains(&it.id.0) || is_script(it.id);
            it.ending.is_none() && !it.interactive && is_of_call
        });
    }
    if summary.open_turn().is_some()
        || session.state.now().running_calls.iter().any(is_other)
        || !programs.is_empty()
    {
        return Err(busy());
    }
    Ok(())
}

pub(super) fn busy() -> Error {
    Code::SessionBusy
        .because("A turn or a call is running in this session. Wait for it, or cancel it.")
}

/// `tree` is the checkpoint on which the plan is based. Returns the number of the entry that has the plan.
pub(super) async fn carry_out(
    call: &Call,
    session: &Arc<Session>,
    lock: &FolderLock,
    (planned, tree): (Planned, ObjectName),
    purpose: Purpose,
) -> Result<(u64, Restored)> {
    let Planned { plan, files, total_files, left_out, .. } = planned;
    let paths = Checkpoint::Plan(plan.clone());
    let intent = call.draft(Event::RestoreStarted(Restoring { plan, purpose }));
    let started = session.change(move |mut log| {
        // Since the plan was made, another replica may have begun or finished something.
        let now = log.summary();
        if now.open_turn().is_some()
            || now.restoring.is_some()
            || now.tree.as_ref().is_some_and(|latest| *latest != tree)
            || log.is_busy_elsewhere()?
        {
            return Err(busy());
        }
        Ok(log.append(intent)?)
    });
    let seq = started.await?;
    lock.write(paths, session.checkpoints().finish_restore(&lock.chain)).await?;
    Ok((seq, Restored { files, total_files, left_out }))
}
