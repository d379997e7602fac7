//! `session_new`: checking the request, and creating the session.

mod place;
mod project;
mod restrictions;

use std::sync::Arc;

use wharfd_protocol::tools::{Opened, RunCommand, SessionNew};
use wharfd_protocol::{ApprovalMode, Code, Egress, Idempotency, Result, SessionId, SessionName};
use wharfd_store::{Header, Place, ProjectCommand, SetupCommand, Work};

use super::branches::checked;
use super::clones::isolate;
use super::engines;
use crate::call::Call;
use crate::policy::Quota;
use crate::session::{Creation, Session};
use crate::tasks::blocking;

/// The kernel's limit for one environment variable.
const MAX_VARIABLE_BYTES: usize = 128 << 10;
const MAX_TITLE_CHARACTERS: usize = 200;

pub(super) async fn new(call: Call, request: SessionNew) -> Result<Opened> {
    let Some(Idempotency { key, .. }) = &call.idempotency else {
        return open(&call, request).await;
    };
    let _one_at_a_time =
        call.services.creation_locks.lock((call.principal.name().into(), key.clone())).await;
    if let Some(first) = opened_with_key(&call, key).await? {
        return Ok(first);
    }
    match open(&call, request).await {
        // Another replica may have used the key first.
        Err(error) => opened_with_key(&call, key).await?.ok_or(error),
        opened => opened,
    }
}

async fn opened_with_key(call: &Call, key: &str) -> Result<Option<Opened>> {
    let (owner, key) = (call.principal.name().to_owned(), key.to_owned());
    let found = call.sessions().storage.run(move |store| store.by_key(&owner, &key));
    let Some(id) = found.await? else { return Ok(None) };
    let session = call.sessions().load(id).await?;
    call.check_is_repeat_of(session.header.idempotency.as_ref())?;
    Ok(Some(opened(&session)))
}

async fn open(call: &Call, request: SessionNew) -> Result<Opened> {
    check_request(call, &request).await?;
    let base = checked("base", request.base)?;
    let (isolates, checker) = (request.isolate.unwrap_or(base.is_some()), call.clone());
    if base.is_some() && !isolates {
        return Err(Code::InvalidArgument.because("base needs isolate, because it starts a clone."));
    }
    let (repository, workspace) = blocking(move || {
        let scratch = request.scratch == Some(true);
        let place = place::choose(&checker, request.cwd, scratch, request.template)?;
        Ok((place::repository(&checker, &place), place))
    })
    .await?;
    if isolates && !matches!(workspace, Place::Folder { .. }) {
        return Err(Code::InvalidArgument
            .because("isolate needs cwd. Any other workspace is private already."));
    }
    let mut header = Header {
        wharf_log: 1,
        session_id: SessionId::generate(),
        name: SessionName::generate(0),
        owner: call.principal.name().into(),
        role: call.principal.logged_role(),
        created_at: wharfd_store::now(),
        workspace,
        repository,
        model: None,
        agent: engines::default_agent(call),
        max_cost: request.max_cost,
        system: request.system,
        approval: request.approval,
        idempotency: call.idempotency.clone(),
        forked_from: None,
        egress: Egress::default(),
        hide: Vec::new(),
        title: title(request.title)?,
        include: Vec::new(),
        setup: checked("setup", request.setup)?
            .map(|command| SetupCommand { line: ProjectCommand::of_caller(command), runs: true }),
        check: checked("check", request.check)?
            .filter(|it| !it.is_empty())
            .map(ProjectCommand::of_caller),
        warnings: Vec::new(),
    };
    engines::choose(call, &mut header, request.model, request.agent).await?;
    engines::check_max_cost(call, &header)?;
    let sessions = call.sessions().clone();
    let header = blocking(move || {
        project::add(&sessions.locations, &mut header, request.egress).map(|()| header)
    })
    .await?;
    let env = request.env.unwrap_or_default();
    let created = create(call, header, request.name, env, async |creation| {
        restrictions::check_head(call, creation).await?;
        match creation.header.workspace {
            Place::Scratch => creation.make_folder().await.map(drop),
            // Start the pod now, so that a pod that cannot start fails this call and not a later one.
            Place::Pod { .. } => Ok(creation.workspace().create().await?),
            _ if isolates => isolate(call, creation, base).await,
            _ => Ok(()),
        }
    });
    Ok(opened(&*created.await?))
}

/// Creates a session within its owner's quota. `prepare` fills its workspace.
pub(super) async fn create(
    call: &Call,
    mut header: Header,
    name: Option<SessionName>,
    env: Vec<String>,
    prepare: impl AsyncFnOnce(&mut Creation) -> Result<()>,
) -> Result<Arc<Session>> {
    let (policy, principal) = (call.policy(), &call.principal);
    let sessions = call.sessions().clone();
    let header =
        blocking(move || restrictions::check(&sessions.locations, &mut header).map(|()| header))
            .await?;
    // The second check is the one that counts. This one avoids making a clone only to discard it.
    policy.reserve(principal, &header, Quota::OpenSessions).await?;
    let mut creation = Creation::new(call.sessions(), header, name, env).await?;
    let prepared = match prepare(&mut creation).await {
        Ok(()) => project::decide_commands(call, &mut creation.header).await,
        failed => failed,
    };
    let reserved = match prepared {
        Ok(()) => policy.reserve(principal, &creation.header, Quota::OpenSessions).await,
        Err(error) => Err(error),
    };
    let session = creation.finish(reserved).await?;
    // The session exists, so a set-up that cannot be logged now is started by whoever first waits for it.
    if let Err(error) = session.begin_setup().await {
        tracing::warn!(session_id = %session.id(), %error, "a set-up cannot start");
    }
    Ok(session)
}

/// A title is one line.
fn title(given: Option<String>) -> Result<Option<String>> {
    let title = given.map(|text| Vec::from_iter(text.split_whitespace()).join(" "));
    match title.filter(|title| !title.is_empty()) {
        Some(title)
            if title.chars().count() > MAX_TITLE_CHARACTERS || title.contains(char::is_control) =>
        {
            Err(Code::InvalidArgument.because(format!(
                "title has at most {MAX_TITLE_CHARACTERS} characters, all printable."
            )))
        }
        title => Ok(title),
    }
}

async fn check_request(call: &Call, request: &SessionNew) -> Result<()> {
    let config = call.config();
    if request.setup.is_some() || request.check.is_some() {
        call.services.table.require::<RunCommand>(&call.principal)?;
    }
    check_env(request.env.as_deref().unwrap_or_default())?;
    if request.approval == Some(ApprovalMode::Auto)
        && !call.principal.may_approve()
        && call.sessions().locations.local.default_approval() != ApprovalMode::Auto
    {
        return Err(Code::Forbidden
            .because("You may not approve, so you cannot waive approval. Leave it out."));
    }
    match &request.template {
        Some(template) => call.policy().check_template(&call.principal, template).await,
        None if config.kube.pods_only => {
            let names = Vec::from_iter(call.policy().templates(&call.principal).await?.into_keys());
            Err(Code::Forbidden.because(format!(
                "This host keeps workspaces only in pods. Pass template, one of {names:?}."
            )))
        }
        None => Ok(()),
    }
}

/// The error gives the item's position and not its text, which may be a secret.
fn check_env(env: &[String]) -> Result<()> {
    let is_valid = |pair: &String| {
        pair.find('=') > Some(0) && !pair.contains('\0') && pair.len() < MAX_VARIABLE_BYTES
    };
    match env.iter().position(|pair| !is_valid(pair)) {
        Some(at) => Err(Code::InvalidArgument
            .because(format!("env item {} is not KEY=value, under 128 KiB.", at + 1))),
        None => Ok(()),
    }
}

pub(super) fn opened(session: &Session) -> Opened {
    let (session_id, name) = (session.id().clone(), session.header.name.clone());
    let work = &session.summary().work;
    Opened {
        session_id,
        name,
        workspace: session.workspace.settings().root.clone(),
        branch: stored_branch(&session.header.workspace, work),
        setup: work.setup,
        warnings: session.header.warnings.clone(),
    }
}

/// The branch as of the latest checkpoint.
pub(super) fn stored_branch(place: &Place, work: &Work) -> Option<String> {
    match &work.standing {
        Some(_) => work.branch(),
        None => place.start().map(|start| start.branch.clone()),
    }
}
