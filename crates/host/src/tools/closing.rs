//! `session_close`: ending all that a session runs, and deleting it if that is asked.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wharfd_store::{Event, SessionId};
use wharfd_workspace::End;

use super::turns::stop_turn;
use crate::session::Session;
use crate::{Call, Code, Result, ToolOutput};

/// How long the calls whose programs have just been ended get to log that.
const LAST_OUTCOMES_SECONDS: f64 = 5.0;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Close {
    /// Also remove its log and any managed workspace, for good. A cwd folder is never removed.
    delete: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Closed {
    session_id: SessionId,
    closed: bool,
    deleted: bool,
}

impl ToolOutput for Closed {}

pub(super) async fn close(call: Call, session: Arc<Session>, request: Close) -> Result<Closed> {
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
    if let Some(relay) = session.workspace.relay.as_ref().filter(|_| deleted) {
        relay.remove().await?;
    }
    let (host, doomed, closed) = (call.host.clone(), session.clone(), call.draft(Event::Closed));
    let finish = session.change(move |log| {
        if deleted {
            log.unlock();
            return host.delete(&doomed);
        }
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
    finish.await?;
    Ok(Closed { session_id: session.header.session_id.clone(), closed: true, deleted })
}
