//! `session_diff`: what a turn, or the whole session, has changed.

use std::sync::Arc;

use wharfd_protocol::tools::{Changed, SessionDiff};
use wharfd_protocol::{Code, Entry, Error, Event, Result, TurnId};
use wharfd_store::Summary;
use wharfd_workspace::{Diff, ObjectName};

use super::apply::{base_error, drop_regenerated, plan};
use super::revision::revision;
use crate::call::Call;
use crate::session::{OwnChanges, Session};

/// Where a page starts. It fixes what the first page covered, so that later changes do not shift the pages.
#[derive(Default)]
struct Cursor {
    /// The number of the last entry that counts.
    last: u64,
    position: (usize, usize),
    /// For a pending diff, the plan of the apply.
    plan: Option<ObjectName>,
}

impl Cursor {
    fn parse(text: &str) -> Option<Self> {
        let mut parts = text.strip_prefix('d')?.splitn(4, '.');
        let last = parts.next()?.parse().ok()?;
        let position = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
        let plan = parts.next().map(String::from);
        let is_id =
            |plan: &String| plan.len() == 40 && plan.bytes().all(|it| it.is_ascii_hexdigit());
        plan.as_ref().is_none_or(is_id).then_some(Self { last, position, plan })
    }

    fn text_at(&self, (file, byte): (usize, usize)) -> String {
        let plan = self.plan.as_ref().map(|plan| format!(".{plan}")).unwrap_or_default();
        format!("d{}.{file}.{byte}{plan}", self.last)
    }
}

pub(super) async fn diff(
    call: Call,
    session: Arc<Session>,
    request: SessionDiff,
) -> Result<Changed> {
    call.policy().check_roots(&call.principal, &session)?;
    let is_pending = request.pending == Some(true);
    let is_partial = request.turn_id.is_some() || request.seq.is_some();
    if (is_pending && is_partial) || (request.turn_id.is_some() && request.seq.is_some()) {
        return Err(Code::InvalidArgument.because("Pass only one of pending, turn_id and seq."));
    }
    let (cursor, mut left_out) = match &request.cursor {
        Some(cursor) => {
            let wrong =
                || Code::InvalidArgument.because("cursor is not a next_cursor of session_diff.");
            (Cursor::parse(cursor).ok_or_else(wrong)?, Vec::new())
        }
        // Use a task, so that a caller who leaves does not interrupt the checkpoint.
        None => {
            let first =
                call.services.tasks.spawn(first_page(call.detached(), session.clone(), is_pending));
            call.needing_checkpoint(&session, first).await.map_err(Error::bug)??
        }
    };
    let is_clone = session.header.workspace.base().is_some();
    // A past summary takes a read of the log, and only a clone needs it.
    let summary = if is_clone {
        session.summary_before(cursor.last.saturating_add(1)).await?
    } else {
        session.summary()
    };
    let OwnChanges { spans, gap } = match (&cursor.plan, request.seq) {
        (Some(_), _) => OwnChanges::default(),
        (None, Some(seq)) => change_in(&session, seq).await?,
        (None, None)
            if let Some(turn) = request.turn_id.filter(|_| request.onwards == Some(true)) =>
        {
            session.checkpoints().own_changes(turn.0, cursor.last).await?
        }
        (None, None) => changes(&session, &summary, request.turn_id, cursor.last).await?,
    };
    let (position, plan) = (cursor.position, cursor.plan.clone());
    let [text_only, names_only] =
        [request.text_only, request.names_only].map(|it| it == Some(true));
    let page = call
        .operate(
            &session,
            Diff {
                spans,
                path: request.path,
                position,
                plan,
                text_only,
                names_only,
                ..Diff::default()
            },
        )
        .await?;
    left_out.extend(page.left_out);
    if is_clone && !is_partial {
        drop_regenerated(&mut left_out);
    }
    Ok(Changed {
        next_cursor: page.next.map(|position| cursor.text_at(position)),
        files: page.files,
        total_files: page.total_files,
        patch: page.patch,
        revision: revision(&session, &summary),
        left_out,
        checkpoint_error: gap,
        is_clone,
    })
}

/// Takes a checkpoint. For a pending diff, this also plans the apply, and returns what that leaves out.
async fn first_page(
    call: Call,
    session: Arc<Session>,
    is_pending: bool,
) -> Result<(Cursor, Vec<String>)> {
    let chain = session.checkpoints().lock().await?;
    let tree = match is_pending {
        true => session.checkpoints().take_verified(&chain).await?,
        false => session.checkpoints().take_whole(&chain).await?,
    };
    let cursor = Cursor { last: session.summary().last_seq, ..Cursor::default() };
    if !is_pending {
        return Ok((cursor, Vec::new()));
    }
    let planned = plan(&call, &session, tree, None).await?;
    Ok((Cursor { plan: Some(planned.plan), ..cursor }, planned.left_out))
}

async fn change_in(session: &Session, seq: u64) -> Result<OwnChanges> {
    match session.read(move |log| log.entry(seq)).await?.map(|entry| entry.event) {
        Some(Event::Checkpoint { from, tree, .. }) => {
            Ok(OwnChanges { spans: Vec::from_iter(from.map(|from| (from, tree))), gap: None })
        }
        _ => Err(Code::NotFound
            .because(format!("Entry {seq} is not a checkpoint. session_history shows those."))),
    }
}

async fn changes(
    session: &Arc<Session>,
    summary: &Summary,
    turn: Option<TurnId>,
    last: u64,
) -> Result<OwnChanges> {
    match (turn, session.base_in(summary)) {
        (Some(turn), _) => {
            session
                .checkpoints()
                .own_changes(turn.0, end_of(session, turn).await?.unwrap_or(last).min(last))
                .await
        }
        (None, None) => session.checkpoints().own_changes(1, last).await,
        // Every change in a clone is the session's own, as it is for session_apply.
        (None, Some(base)) => {
            let spans = Vec::from_iter(summary.tree.clone().map(|tree| (base, tree)));
            Ok(OwnChanges { spans, gap: base_error(summary) })
        }
    }
}

/// The number of the entry that ended a turn, or `None` if it is still open.
pub(super) async fn end_of(session: &Session, turn: TurnId) -> Result<Option<u64>> {
    let found = session.read(move |log| {
        if log.entry(turn.0)?.is_none_or(|first| first.turn_id != Some(turn)) {
            return Ok(None);
        }
        for entry in log.entries() {
            if let Entry { seq, event: Event::TurnEnded { .. }, .. } = entry? {
                return Ok(Some(Some(seq)));
            }
        }
        Ok(Some(None))
    });
    found.await?.ok_or_else(|| no_such_turn(turn))
}

pub(super) fn no_such_turn(turn: TurnId) -> Error {
    Code::NotFound.because(format!("This session has no {turn}. session_history shows its turns."))
}
