//! `session_rewind` and `session_apply`. Each makes a plan, logs it and then carries it out.

use std::sync::Arc;

use wharfd_protocol::tools::{Applied, Restored, Rewound, SessionApply, SessionRewind};
use wharfd_protocol::{Code, Error, Event, Purpose, Restoring, Result, TurnId};
use wharfd_store::Place;
use wharfd_workspace::{Checkpoint, ListTerminals, MakePlan, ObjectName, Planned};

use super::diff::no_such_turn;
use super::turns::require_builtin_agent;
use crate::call::Call;
use crate::session::{FolderLock, OwnChanges, Session};

pub(super) async fn rewind(
    call: Call,
    session: Arc<Session>,
    SessionRewind { turn_id }: SessionRewind,
) -> Result<Rewound> {
    require_builtin_agent(
        &session,
        "rewind its conversation. To undo the files, reverse the patch of session_diff",
    )?;
    let lock = call.sessions().lock_folder(&session, &session.workspace.settings().root).await?;
    check_idle_and_writable(&call, &session).await?;
    match session.read(move |log| log.entry(turn_id.0)).await?.map(|entry| entry.event) {
        Some(
            Event::TurnStarted { .. }
            | Event::RestoreStarted(Restoring { purpose: Purpose::Rewind { .. }, .. }),
        ) => {}
        _ => return Err(no_such_turn(turn_id)),
    }
    let tree = session.checkpoints().take_whole(&lock.chain).await?;
    let OwnChanges { spans, gap } = session.checkpoints().own_changes(turn_id.0, u64::MAX).await?;
    let planned = call.operate(&session, MakePlan::Undo(spans)).await?;
    let then = session.summary_before(turn_id.0).await?;
    let context = then.context.iter().map(|span| (*span.start(), *span.end())).collect();
    let purpose = Purpose::Rewind { to: turn_id, context, untold_calls: then.untold_calls.clone() };
    let (seq, restored) = carry_out(&call, &session, &lock, (planned, tree), purpose).await?;
    let checkpoint_error = gap.or_else(|| session.checkpoints().error());
    Ok(Rewound { undo_turn_id: TurnId(seq), restored, checkpoint_error })
}

pub(super) async fn apply(call: Call, session: Arc<Session>, _: SessionApply) -> Result<Applied> {
    let (source, base) = match &session.header.workspace {
        Place::Clone { source, base, .. } => (source, base),
        Place::Pod { .. } => {
            return Err(Code::InvalidArgument.because(
                "A pod has no source folder, as a session made with isolate has. Push its commits \
                 with git, or take the patch of session_diff.",
            ));
        }
        Place::Folder { .. } | Place::Scratch => {
            return Err(Code::InvalidArgument.because(
                "This session works in its own folder, so its changes are there already. Only a \
                 session made with isolate or session_fork has a source to apply to.",
            ));
        }
    };
    // The source of a scratch session's fork is inside the home, to which roots do not apply.
    if !source.starts_with(call.sessions().locations.home().path()) {
        call.policy().roots(&call.principal).check_in_session(source, &session.header.owner)?;
    }
    let lock = call.sessions().lock_folder(&session, source).await?;
    check_idle_and_writable(&call, &session).await?;
    let tree = session.checkpoints().take_whole(&lock.chain).await?;
    let span = (session.summary().applied.clone().unwrap_or(base.clone()), tree.clone());
    let _one_at_a_time = call.sessions().lock_for_merge(source).await;
    let planned = call.operate(&session, MakePlan::Merge { span, into: source.clone() }).await?;
    let purpose = Purpose::Apply { tree: planned.applied.clone().unwrap_or_else(|| tree.clone()) };
    let (_, restored) = carry_out(&call, &session, &lock, (planned, tree), purpose).await?;
    Ok(Applied { source: source.clone(), restored })
}

async fn check_idle_and_writable(call: &Call, session: &Session) -> Result<()> {
    if session.is_read_only() {
        return Err(Code::Forbidden.because("This session is read_only, so it changes no files."));
    }
    // A call whose host has died is visible only as an intent whose command is still running.
    let (summary, mut programs) = (session.summary(), Vec::new());
    if !summary.open_calls.is_empty() {
        programs = call.operate(session, ListTerminals).await?;
        programs.retain(|it| {
            it.ending.is_none() && !it.interactive && summary.open_calls.contains(&it.id.0)
        });
    }
    if summary.open_turn().is_some()
        || !session.state.now().running_calls.is_empty()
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
async fn carry_out(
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
