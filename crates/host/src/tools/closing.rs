//! `session_close`: ending everything that a session runs, and deleting the session if asked.

use std::sync::Arc;

use wharfd_protocol::tools::{SessionClose, SessionClosed};
use wharfd_protocol::{Code, Event, Result};
use wharfd_workspace::End;

use super::revision::check_revision;
use super::turns::stop_turn;
use crate::call::Call;
use crate::session::Session;

/// How long the calls whose programs have just been ended get to log their outcomes.
const LAST_OUTCOMES_SECONDS: f64 = 5.0;

pub(super) async fn close(
    call: Call,
    session: Arc<Session>,
    request: SessionClose,
) -> Result<SessionClosed> {
    let deleted = request.delete == Some(true);
    if request.revision.is_some() {
        session.checkpoints().take_verified(&*session.checkpoints().lock().await?).await?;
        check_revision(&session, request.revision.as_deref())?;
        // What a turn is about to do has not been reviewed.
        if deleted && session.summary().open_turn().is_some() {
            return Err(super::restore::busy());
        }
    }
    // Deleting must work on a full disk, where the turn's end cannot be logged.
    if let Err(error) = stop_turn(&call, &session, None).await
        && !deleted
    {
        return Err(error);
    }
    session.peers.stop();
    session.checkpoints().abandon_first();
    call.operate(&session, End::All).await?;
    let calls_ended = session.state.wait_until(|state| state.running_calls.is_empty());
    call.wait_for(Some(LAST_OUTCOMES_SECONDS), calls_ended).await;

    let _no_checkpoint_meanwhile = session.checkpoints().lock().await?;
    if deleted {
        call.sessions().delete(&session).await?;
    } else {
        log_closed(&call, &session).await?;
    }
    Ok(SessionClosed { session_id: session.id().clone(), closed: true, deleted })
}

async fn log_closed(call: &Call, session: &Arc<Session>) -> Result<()> {
    let closed = call.draft(Event::Closed);
    let logged = session.change(move |log| {
        if log.summary().open_turn().is_some() {
            return Err(
                Code::SessionBusy.because("A turn is still running. Close the session again.")
            );
        }
        if !log.summary().closed {
            log.append(closed)?;
        }
        Ok(())
    });
    logged.await
}
