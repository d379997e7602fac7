//! `session_rewind` and `session_apply`. Each makes a plan, logs it and carries it out, so one that
//! a crash cuts short is finished by the next host.

use std::sync::Arc;
use wharfd_protocol::tools::*;

use tokio_util::sync::CancellationToken;
use wharfd_store::{ApprovalMode, Draft, Event, Place, Purpose, Restoring, TurnId};
use wharfd_workspace::{Checkpoint, ListTerminals, MakePlan, ObjectName, Planned, Restore};

use super::diff::no_such_turn;
use crate::checkpoints::{Chain, OwnChanges, Writing};
use crate::session::Session;
use crate::{Call, Code, Host, Result};

pub(super) async fn rewind(
    call: Call,
    session: Arc<Session>,
    SessionRewind { turn_id }: SessionRewind,
) -> Result<Rewound> {
    super::turns::needs_own_agent(
        &session,
        "rewind its conversation. To undo the files, reverse the patch of session_diff",
    )?;
    let writing = Writing::lock(&call.host, &session, &session.workspace.settings().root).await?;
    check_free(&call, &session).await?;
    match session.read(move |log| log.entry(turn_id.0)).await?.map(|entry| entry.event) {
        Some(
            Event::TurnStarted { .. }
            | Event::RestoreStarted(Restoring { purpose: Purpose::Rewind { .. }, .. }),
        ) => {}
        _ => return Err(no_such_turn(turn_id)),
    }
    let tree = session.checkpoint(&writing.chain, Checkpoint::Whole, false).await?;
    let OwnChanges { spans, gap } = session.own_changes(turn_id.0, u64::MAX).await?;
    let planned = call.operate(&session, MakePlan::Undo(spans)).await?;
    let then = session.summary_before(turn_id.0).await?;
    let context = then.context.iter().map(|span| (*span.start(), *span.end())).collect();
    let purpose = Purpose::Rewind { to: turn_id, context, untold_calls: then.untold_calls.clone() };
    let (seq, restored) = carry_out(&call, &session, &writing, (planned, tree), purpose).await?;
    let checkpoint_error = gap.or_else(|| session.checkpoint_error());
    Ok(Rewound { undo_turn_id: TurnId(seq), restored, checkpoint_error })
}

pub(super) async fn apply(call: Call, session: Arc<Session>, _: SessionApply) -> Result<Applied> {
    if session.header.workspace.template().is_some() {
        return Err(Code::InvalidArgument.because(
            "A pod has no source folder, as a session made with isolate has. Push its commits with \
             git, or take the patch of session_diff.",
        ));
    }
    let Place::Clone { source, base, .. } = &session.header.workspace else {
        return Err(Code::InvalidArgument.because(
            "This session works in its own folder, so its changes are there already. Only a session \
             made with isolate or session_fork has a source to apply to.",
        ));
    };
    if !source.starts_with(call.host.home.path()) {
        call.host.check_folder(&call.principal, &session, source)?;
    }
    let writing = Writing::lock(&call.host, &session, source).await?;
    check_free(&call, &session).await?;
    let tree = session.checkpoint(&writing.chain, Checkpoint::Whole, false).await?;
    let span = (session.summary().applied.clone().unwrap_or(base.clone()), tree.clone());
    let _one_at_a_time = call.host.applying.lock().await;
    let planned = call.operate(&session, MakePlan::Merge { span, into: source.clone() }).await?;
    let purpose = Purpose::Apply { tree: planned.applied.clone().unwrap_or_else(|| tree.clone()) };
    let (_, restored) = carry_out(&call, &session, &writing, (planned, tree), purpose).await?;
    Ok(Applied { source: source.clone(), restored })
}

async fn check_free(call: &Call, session: &Session) -> Result<()> {
    if call.host.approval_mode(session) == ApprovalMode::ReadOnly {
        return Err(Code::Forbidden.because("This session is read_only, so it changes no files."));
    }
    // A call whose host has died shows only as an intent whose command still runs.
    let (summary, mut programs) = (session.summary(), Vec::new());
    if !summary.open_calls.is_empty() {
        programs = call.operate(session, ListTerminals).await?;
        programs.retain(|it| {
            it.ending.is_none() && !it.interactive && summary.open_calls.contains(&it.id.0)
        });
    }
    if summary.open_turn().is_some()
        || !session.state.borrow().in_flight.is_empty()
        || !programs.is_empty()
    {
        return Err(busy());
    }
    Ok(())
}

pub(super) fn busy() -> crate::Error {
    Code::SessionBusy
        .because("A turn or a call is running in this session. Wait for it, or cancel it.")
}

async fn carry_out(
    call: &Call,
    session: &Arc<Session>,
    writing: &Writing,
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
    writing.apart_from_neighbours(paths, finish(&call.host, session, &writing.chain)).await?;
    Ok((seq, Restored { files, total_files, left_out }))
}

/// Carries out the restore that the log has begun, if there is one, and logs how that went.
pub(crate) async fn finish(host: &Host, session: &Arc<Session>, chain: &Chain) -> Result<()> {
    let Some(Restoring { plan, purpose }) = session.summary().restoring.clone() else {
        return Ok(());
    };
    let folder = match (&purpose, &session.header.workspace) {
        (Purpose::Apply { .. }, Place::Clone { source, .. }) => Some(source.clone()),
        _ => None,
    };
    let is_here = folder.is_none();
    let mut done = session
        .workspace
        .call(Restore { plan: plan.clone(), folder }, &CancellationToken::new())
        .await
        .map_err(crate::Error::from);
    // After a failure, whatever still differs at the plan's paths is someone else's.
    if is_here
        && done.is_ok()
        && let Err(error) = session.checkpoint(chain, Checkpoint::Plan(plan), true).await
    {
        tracing::warn!(session_id = %session.header.session_id, %error, "no checkpoint after a rewind");
    }
    let event =
        Event::RestoreFinished { error: done.as_ref().err().map(|error| error.message.clone()) };
    if let Err(error) = host.record(session, Draft::of_host(event)).await {
        done = Err(error);
    }
    done
}
