//! `session_apply`, and the checks that it shares with the other tools that reach a clone's source.

use std::path::Path;
use std::sync::Arc;

use wharfd_protocol::tools::{Applied, SessionApply};
use wharfd_protocol::{Code, Purpose, Result, WorkspacePath};
use wharfd_store::{Place, Summary};
use wharfd_workspace::{CheckApply, MakePlan, Merge, ObjectName, Planned};

use super::checks::require_proof;
use super::restore::{carry_out, check_idle_and_writable};
use super::revision::check_revision;
use crate::call::Call;
use crate::session::Session;

/// Ignored folders that tools fill, and that nobody expects an apply to carry.
const REGENERATED: [&str; 14] = [
    "node_modules",
    ".venv",
    "venv",
    "__pycache__",
    "target",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".tox",
    ".gradle",
    ".next",
    ".turbo",
    ".cache",
    ".terraform",
];

pub(super) async fn apply(
    call: Call,
    session: Arc<Session>,
    request: SessionApply,
) -> Result<Applied> {
    let source = source_of(&call, &session, "apply to")?;
    let requires_check = request.require_check == Some(true);
    if requires_check && request.paths.is_some() {
        return Err(Code::InvalidArgument.because(
            "require_check does not go with paths, because the check ran on all the changes.",
        ));
    }
    session.settle_check().await;
    let lock = call.sessions().lock_folder(&session, source).await?;
    check_idle_and_writable(&call, &session).await?;
    let tree = session.checkpoints().take_verified(&lock.chain).await?;
    check_revision(&session, request.revision.as_deref())?;
    let _one_at_a_time = call.sessions().lock_for_merge(source).await;
    if requires_check {
        // The changes go into whatever is checked out in the source. This name for `HEAD` is left to git,
        // which knows the `HEAD` of a linked work tree.
        require_proof(&call, &session, Some("@".into())).await?;
    }
    let partial = request.paths.is_some();
    let planned = plan(&call, &session, tree.clone(), request.paths).await?;
    let hint = hint(&planned, &session.summary());
    let purpose =
        Purpose::Apply { tree: planned.applied.clone().unwrap_or_else(|| tree.clone()), partial };
    let (_, restored) = carry_out(&call, &session, &lock, (planned, tree), purpose).await?;
    Ok(Applied { source: source.into(), restored, hint })
}

/// What an apply of the checkpoint `tree` would write. It writes nothing.
pub(super) async fn plan(
    call: &Call,
    session: &Session,
    tree: ObjectName,
    only: Option<Vec<WorkspacePath>>,
) -> Result<Planned> {
    let (into, summary) = (source_of(call, session, "apply to")?.into(), session.summary());
    check_base(&summary)?;
    if let (None, Some(lineage)) = (&only, session.lineage().await?) {
        call.operate(session, CheckApply(lineage)).await?;
    }
    let first = session.header.workspace.base().unwrap_or_default();
    let base_then = summary.work.base_when_applied.as_deref().unwrap_or(first).to_owned();
    let earlier = summary.applied.clone().map(|applied| (base_then, applied));
    let span = (session.base_in(&summary).unwrap_or_default(), tree);
    let mut planned =
        call.operate(session, MakePlan::Merge(Merge { span, into, earlier, only })).await?;
    drop_regenerated(&mut planned.left_out);
    Ok(planned)
}

fn hint(planned: &Planned, summary: &Summary) -> Option<String> {
    if !planned.discarded.is_empty() {
        return Some(format!(
            "These were applied earlier, and have since been undone in the source: {}. To apply them \
             again, name them in paths.",
            planned.discarded.join(", ")
        ));
    }
    let has_changes = summary.work.standing.as_ref().is_some_and(|it| it.changes.files > 0);
    let why = match (has_changes, &summary.applied) {
        (false, _) => "The session has no changes of its own.",
        (true, Some(_)) => "The session's changes were applied earlier.",
        (true, None) => "The source has the session's changes already, or git ignores them.",
    };
    (planned.total_files == 0).then(|| why.into())
}

pub(super) fn drop_regenerated(left_out: &mut Vec<String>) {
    left_out.retain(|path| !path.split('/').any(|name| REGENERATED.contains(&name)));
}

/// The folder that a clone came from, if the caller may reach it. `verb` says what is to be done to it.
pub(super) fn source_of<'a>(call: &Call, session: &'a Session, verb: &str) -> Result<&'a Path> {
    let source = match &session.header.workspace {
        Place::Clone { source, .. } => source,
        Place::Pod { .. } => {
            return Err(Code::InvalidArgument.because(
                "A pod has no source folder, as a session made with isolate has. Push its commits \
                 from the session with git, or take the patch of session_diff.",
            ));
        }
        Place::Folder { .. } | Place::Scratch => {
            return Err(Code::InvalidArgument.because(format!(
                "This session works in its own folder, so its changes are there already. Only a \
                 session made with isolate or session_fork has a source to {verb}."
            )));
        }
    };
    // The source of a scratch session's fork is inside the home, to which roots do not apply.
    if !source.starts_with(call.sessions().locations.home().path()) {
        call.policy().roots(&call.principal).check_in_session(source, &session.header.owner)?;
    }
    Ok(source)
}

/// With a base that is out of date, other people's changes would count as the session's.
pub(super) fn check_base(summary: &Summary) -> Result<()> {
    base_error(summary).map_or(Ok(()), |error| Err(Code::Unavailable.because(error)))
}

pub(super) fn base_error(summary: &Summary) -> Option<String> {
    let why = summary.work.standing.as_ref()?.base_error.as_ref()?;
    Some(format!("Wharf cannot tell which of the clone's commits are the session's own. {why}"))
}
