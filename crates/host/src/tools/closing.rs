//! `session_close`: ending all that a session runs, and deleting it if that is asked.

use std::sync::Arc;
use wharfd_protocol::tools::*;

use wharfd_store::Event;
use wharfd_workspace::End;

use super::turns::stop_turn;
use crate::session::Session;
use crate::{Call, Code, Result};

/// How long the calls whose programs have just been ended get to log that.
const LAST_OUTCOMES_SECONDS: f64 = 5.0;

pub(super) async fn close(
    call: Call,
    session: Arc<Session>,
    request: SessionClose,
) -> Result<SessionClosed> {
    let deleted = request.delete == Some(true);
    // Deleting must work on a full disk, where the turn's end cannot be logged.
    stop_turn(&call, &session, None)
        .await
        .map(drop)
        .or_else(|error| if deleted { Ok(()) } else { Err(error) })?;
    session.peers.stop();
    call.operate(&session, End::All).await?;
    let mut state = session.state.subscribe();
    call.wait_for(Some(LAST_OUTCOMES_SECONDS), async {
        state.wait_for(|state| state.in_flight.is_empty()).await.map(drop)
    })
    .await;

    let _no_checkpoint_meanwhile = session.lock_chain().await?;
    if deleted {
        session.workspace.remove().await?;
    }
    let (host, doomed, closed) = (call.host.clone(), session.clone(), call.draft(Event::Closed));
    let finish = session.change(move |log| {
        if deleted {
            drop(log);
            return host.delete(&doomed);
        }
        if log.summary().open_turn().is_some() {
            return Err(Code::SessionBusy
                .because("A turn is still running. SessionClose the session again."));
        }
        if !log.summary().closed {
            log.append(closed)?;
        }
        Ok(())
    });
    finish.await?;
    Ok(SessionClosed { session_id: session.header.session_id.clone(), closed: true, deleted })
}
