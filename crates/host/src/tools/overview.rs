//! `session_list` and `session_status`. Neither reads more than one log entry.

use std::path::PathBuf;
use std::sync::Arc;

use wharfd_protocol::tools::{
    SessionList, SessionPage, SessionRow, SessionStatus, Status, TurnReport,
};
use wharfd_protocol::{AccessLevel, Code, Result, SessionId, StopReason};
use wharfd_store::{Filter, Having, ListPosition, Place, TurnState};
use wharfd_workspace::ListTerminals;

use super::report::{clip_arguments, report};
use crate::call::Call;
use crate::session::Session;

/// How much of a long text an overview shows.
const PREVIEW_BYTES: usize = 1000;

pub(super) async fn list(call: Call, request: SessionList) -> Result<SessionPage> {
    let after = request.cursor.as_deref().map(|cursor| {
        parse_cursor(cursor).ok_or_else(|| {
            Code::InvalidArgument.because("cursor is not a next_cursor of session_list.")
        })
    });
    let after = after.transpose()?;
    let budget = call.result_bytes();
    let limit = request.limit.unwrap_or(100).min(budget / 100);
    let shows_unreadable = after.is_none() && call.principal.is_admin();
    let filter = Filter {
        include_closed: request.include_closed == Some(true),
        search: request.search,
        having: (request.needs_approval == Some(true)).then_some(Having::Approval),
        after,
        ..Filter::new(call.principal.visible_sessions(), limit + 1)
    };
    let read = call.sessions().storage.run(move |store| {
        Ok((store.list(&filter)?, if shows_unreadable { store.unreadable()? } else { Vec::new() }))
    });
    let (found, unreadable) = read.await?;

    let (mut sessions, mut bytes, mut next_cursor, total) = (Vec::new(), 0, None, found.len());
    for listed in found {
        let pending_approval = listed.summary.pending_approval().cloned();
        let pending_approval =
            pending_approval.map(|approval| clip_arguments(approval, PREVIEW_BYTES));
        let cursor = format!("{}.{}", listed.id, listed.summary.updated_at.as_microsecond());
        let row = SessionRow {
            workspace: call.sessions().locations.root(&listed.id, &listed.place),
            source: source_of(&listed.place),
            session_id: listed.id,
            name: listed.name,
            own: listed.owner == call.principal.name(),
            owner: listed.owner,
            busy: listed.summary.open_turn().is_some(),
            failed: listed.summary.turn.as_ref().is_some_and(|turn| {
                matches!(turn.state, TurnState::Ended { stop_reason: StopReason::Error, .. })
            }),
            closed: listed.summary.closed,
            updated_at: format!("{:.6}", listed.summary.updated_at),
            pending_approval,
        };
        bytes += serde_json::to_vec(&row).map_or(0, |json| json.len());
        sessions.push(row);
        if sessions.len() == limit || bytes >= budget {
            next_cursor = (sessions.len() < total).then_some(cursor);
            break;
        }
    }
    Ok(SessionPage { sessions, next_cursor, unreadable })
}

fn source_of(place: &Place) -> Option<PathBuf> {
    if let Place::Clone { source, .. } = place { Some(source.clone()) } else { None }
}

fn parse_cursor(cursor: &str) -> Option<ListPosition> {
    let (id, time) = cursor.split_once('.')?;
    Some(ListPosition { id: SessionId::parse(id)?, updated_at: time.parse().ok()? })
}

pub(super) async fn status(call: Call, session: Arc<Session>, _: SessionStatus) -> Result<Status> {
    let summary = session.summary();
    let mut last_turn = None;
    if let Some(turn) = &summary.turn {
        let report = report(&session, &summary, turn.id, PREVIEW_BYTES).await?;
        last_turn = Some(TurnReport { approval: None, ..report });
    }
    let models = call.config().models.get(session.header.model.as_deref());
    let (sandbox, ports) = session.location.survey(&session.workspace).await?;
    Ok(Status {
        session: super::opening::opened(&session),
        owner: session.header.owner.clone(),
        access: call.principal.access_to(&session).unwrap_or(AccessLevel::Read),
        shares: super::sharing::shares(&summary.shares),
        source: source_of(&session.header.workspace),
        template: session.header.workspace.template().map(String::from),
        entry_count: summary.last_seq,
        busy: summary.open_turn().is_some(),
        closed: summary.closed,
        approval: session.approval_mode(),
        model: models
            .ok()
            .filter(|_| session.header.agent.is_none())
            .map(|models| models[0].id.clone()),
        agent: session.header.agent.clone(),
        usage: summary.usage,
        last_turn,
        pending_approval: summary.pending_approval().cloned(),
        terminals: call
            .operate(&session, ListTerminals)
            .await?
            .into_iter()
            .map(super::terminals::row)
            .collect(),
        ports,
        sandbox,
        checkpoint_error: session.checkpoints().error(),
    })
}
