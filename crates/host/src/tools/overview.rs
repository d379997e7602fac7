//! `session_list` and `session_status`. Neither reads more than one log entry.

use std::sync::Arc;
use std::time::Duration;

use wharfd_protocol::text::serialized_name;
use wharfd_protocol::tools::{
    SessionList, SessionPage, SessionRow, SessionStatus, Status, TurnReport,
};
use wharfd_protocol::{AccessLevel, Code, Result, SessionId, StopReason};
use wharfd_store::{CheckRun, Filter, Having, ListPosition, Listed, TurnState, Work};
use wharfd_workspace::{ListTerminals, ReadHead, has_holder, is_script};

use super::fleet::{count_behind, is_unsaved, overlaps, own_upstream};
use super::opening::{opened, stored_branch};
use super::report::{clip_arguments, report};
use super::waiting::commands;
use crate::call::Call;
use crate::session::Session;

/// How much of a long text an overview shows.
const PREVIEW_BYTES: usize = 1000;
/// A holder that is stuck must not hold up the list.
const HOLDER_PATIENCE: Duration = Duration::from_millis(500);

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
        let cursor = format!("{}.{}", listed.id, listed.summary.updated_at.as_microsecond());
        let row = row(&call, listed).await;
        bytes += serde_json::to_vec(&row).map_or(0, |json| json.len());
        sessions.push(row);
        if sessions.len() == limit || bytes >= budget {
            next_cursor = (sessions.len() < total).then_some(cursor);
            break;
        }
    }
    Ok(SessionPage { sessions, next_cursor, unreadable })
}

pub(super) async fn row(call: &Call, listed: Listed) -> SessionRow {
    let pending_approval = listed.summary.pending_approval().cloned();
    let pending_approval = pending_approval.map(|approval| clip_arguments(approval, PREVIEW_BYTES));
    let (work, turn) = (&listed.summary.work, listed.summary.turn.as_ref());
    SessionRow {
        title: work.title.clone().unwrap_or_default(),
        branch: stored_branch(&listed.place, work),
        changes: work.standing.as_ref().map(|it| it.changes).unwrap_or_default(),
        conflicts: work.standing.iter().flat_map(|it| it.conflicts.clone()).collect(),
        landed: work.landed_branch(),
        setup: work.setup,
        cost: listed.summary.usage.cost,
        check: work.check.as_ref().map(CheckRun::status),
        running_command: is_running_command(call, &listed.id, work).await,
        stop_reason: turn
            .filter(|_| listed.summary.open_turn().is_none())
            .map(|it| serialized_name(it.stop_reason())),
        workspace: call.sessions().locations.root(&listed.id, &listed.place),
        source: listed.place.source().map(Into::into),
        session_id: listed.id,
        name: listed.name,
        own: listed.owner == call.principal.name(),
        owner: listed.owner,
        busy: listed.summary.open_turn().is_some(),
        paused_until: listed.summary.open_turn().and_then(super::report::pause_end),
        failed: listed.summary.turn.as_ref().is_some_and(|turn| {
            matches!(turn.state, TurnState::Ended { stop_reason: StopReason::Error, .. })
        }),
        closed: listed.summary.closed,
        updated_at: format!("{:.6}", listed.summary.updated_at),
        pending_approval,
    }
}

/// Only a session that has a holder on this machine, or a set-up or check to follow, is loaded and asked.
async fn is_running_command(call: &Call, id: &SessionId, work: &Work) -> bool {
    let run_folder = call.sessions().locations.home().run_folder(id);
    let must_follow = work.setup.is_some_and(|it| it.running) || work.running_check().is_some();
    if !has_holder(&run_folder) && !must_follow {
        return false;
    }
    let Ok(session) = call.sessions().load(id.clone()).await else { return false };
    let listed = tokio::time::timeout(HOLDER_PATIENCE, commands(call, &session)).await;
    matches!(listed, Ok(Ok(commands)) if commands.iter().any(|it| it.ending.is_none()))
}

fn parse_cursor(cursor: &str) -> Option<ListPosition> {
    let (id, time) = cursor.split_once('.')?;
    Some(ListPosition { id: SessionId::parse(id)?, updated_at: time.parse().ok()? })
}

pub(super) async fn status(call: Call, session: Arc<Session>, _: SessionStatus) -> Result<Status> {
    let check = super::checks::status(&call, &session).await;
    let summary = session.summary();
    let mut last_turn = None;
    if let Some(turn) = &summary.turn {
        let report = report(&session, &summary, turn.id, PREVIEW_BYTES).await?;
        last_turn = Some(TurnReport { approval: None, ..report });
    }
    let models = call.config().models.get(session.header.model.as_deref());
    let (sandbox, ports) = session.location.survey(&session.workspace).await?;
    let mut opened = opened(&session);
    if session.location.is_on_this_machine() {
        opened.branch = call.operate(&session, ReadHead).await?.and_then(|head| head.branch);
    }
    let standing = summary.work.standing.clone().unwrap_or_default();
    Ok(Status {
        session: opened,
        title: summary.work.title.clone().unwrap_or_default(),
        changes: standing.changes,
        conflicts: standing.conflicts,
        landed: summary.work.landed_branch(),
        unsaved: is_unsaved(&call, &session).await,
        // A status must work even if the source cannot be read.
        behind: count_behind(&call, &session, own_upstream(&session)).await.unwrap_or_default(),
        check_command: session.header.check.as_ref().map(|check| check.command.clone()),
        check,
        overlaps: overlaps(&call, &session).await?,
        owner: session.header.owner.clone(),
        access: call.principal.access_to(&session).unwrap_or(AccessLevel::Read),
        shares: super::sharing::shares(&summary.shares),
        source: session.header.workspace.source().map(Into::into),
        template: session.header.workspace.template().map(String::from),
        entry_count: summary.last_seq,
        busy: summary.open_turn().is_some(),
        closed: summary.closed,
        approval: session.approval_mode(),
        allowed_tools: summary.allowed_tools.iter().cloned().collect(),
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
            .filter(|it| !is_script(it.id) || it.ending.is_none())
            .map(super::terminals::row)
            .collect(),
        ports,
        sandbox,
        checkpoint_error: session.checkpoints().error(),
    })
}
