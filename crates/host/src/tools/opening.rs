//! `session_new`: checking where and with what a session is to work, and making it.

use std::io;
use std::path::PathBuf;
use wharfd_protocol::tools::*;

use wharfd_store::{
    ApprovalMode, FORMAT_VERSION, Header, Idempotency, Place, SessionId, SessionName,
};
use wharfd_workspace::find_repository;

use super::clones::isolate;
use crate::creation::Creation;
use crate::session::Session;
use crate::{Call, Code, Result};

/// The kernel takes no longer variable.
const LONGEST_VARIABLE: usize = 128 << 10;

pub(super) async fn new(call: Call, request: SessionNew) -> Result<Opened> {
    let Some(Idempotency { key, .. }) = &call.idempotency else {
        return make(&call, request).await;
    };
    let _one_at_a_time =
        call.host.queues.of(call.principal.name(), &format!("key {key}")).lock_owned().await;
    if let Some(first) = made_with(&call, key).await? {
        return Ok(first);
    }
    match make(&call, request).await {
        // Another replica may have been first.
        Err(error) => made_with(&call, key).await?.ok_or(error),
        made => made,
    }
}

async fn made_with(call: &Call, key: &str) -> Result<Option<Opened>> {
    let (owner, key) = (call.principal.name().to_owned(), key.to_owned());
    let Some(id) = call.host.with_store(move |store| store.by_key(&owner, &key)).await? else {
        return Ok(None);
    };
    let session = call.host.load(id).await?;
    call.check_repeats(session.header.idempotency.as_ref())?;
    Ok(Some(opened(&session)))
}

async fn make(call: &Call, request: SessionNew) -> Result<Opened> {
    let (host, owner) = (&call.host, call.principal.name().to_owned());
    let env = request.env.unwrap_or_default();
    check_env(&env)?;
    if request.model.is_some() && request.agent.is_some() {
        return Err(Code::InvalidArgument
            .because("Pass model or agent: an outside agent has its own model."));
    }
    check_named("model", request.model.as_deref(), host.config.models.names().collect())?;
    check_named(
        "agent",
        request.agent.as_deref(),
        host.config.agents.keys().map(String::as_str).collect(),
    )?;
    if request.approval == Some(ApprovalMode::Auto)
        && !call.principal.approves()
        && host.usual_approval() != ApprovalMode::Auto
    {
        return Err(Code::Forbidden
            .because("You may not approve, so you cannot waive approval. Leave it out."));
    }
    match &request.template {
        Some(template) => host.check_template(&call.principal, template).await?,
        None if host.config.kube.pods_only => {
            let names: Vec<_> = host.templates(&call.principal).await?.into_keys().collect();
            return Err(Code::Forbidden.because(format!(
                "This host keeps workspaces only in pods. Pass template, one of {names:?}."
            )));
        }
        None => {}
    }
    let (isolates, finder) = (request.isolate == Some(true), call.clone());
    let found = tokio::task::spawn_blocking(move || {
        let workspace = place(&finder, request.cwd, request.scratch, request.template)?;
        Ok::<_, crate::Error>((repository(&finder, &workspace), workspace))
    });
    let (repository, workspace) = found.await.map_err(crate::Error::bug)??;
    if isolates && !matches!(workspace, Place::Folder { .. }) {
        return Err(Code::InvalidArgument
            .because("isolate needs cwd. Any other workspace is private already."));
    }
    let header = Header {
        wharf_log: FORMAT_VERSION,
        session_id: SessionId::generate(),
        name: SessionName::generate(0),
        owner,
        role: call.principal.role_name(),
        created_at: wharfd_store::now(),
        workspace,
        repository,
        model: request.model,
        agent: request.agent,
        system: request.system,
        approval: request.approval,
        idempotency: call.idempotency.clone(),
        forked_from: None,
    };
    let creation = Creation::new(call, header, request.name, env).await?;
    let made = creation.complete(async |creation| match creation.header.workspace {
        Place::Scratch => creation.begin().await.map(drop),
        // A pod that cannot start is found now.
        Place::Pod { .. } => Ok(creation.workspace().create().await?),
        _ if isolates => isolate(call, creation).await,
        _ => Ok(()),
    });
    Ok(opened(&*made.await?))
}

/// A session reaches nothing through its repository that it could not be opened on.
fn repository(Call { host, principal, .. }: &Call, place: &Place) -> Option<(PathBuf, PathBuf)> {
    let Place::Folder { path } = place else { return None };
    let admits = |folder: &PathBuf| {
        host.admits(principal, folder)
            && !host.home.path().starts_with(folder)
            && !folder.starts_with(host.home.path())
    };
    find_repository(path).filter(|(tree, git)| admits(tree) && admits(git))
}

fn place(
    Call { host, principal, .. }: &Call,
    cwd: Option<PathBuf>,
    scratch: Option<bool>,
    template: Option<String>,
) -> Result<Place> {
    let cwd = match (cwd, scratch == Some(true), template) {
        (None, true, None) => return Ok(Place::Scratch),
        (None, false, Some(template)) => return Ok(Place::Pod { template }),
        (Some(cwd), false, None) => cwd,
        _ => {
            let message =
                "Pass exactly one of cwd (a folder's absolute path), scratch: true and template.";
            return Err(Code::InvalidArgument.because(message));
        }
    };
    let refuse = |code: Code, why: &str| Err(code.because(format!("cwd {cwd:?} {why}.")));
    if !cwd.is_absolute() {
        return refuse(
            Code::InvalidArgument,
            "is not an absolute path. Name a folder on the host in full, or use scratch",
        );
    }
    let (home, found) = (host.home.path(), cwd.canonicalize());
    // Checked first, so that nothing is learnt of what exists outside the roots.
    let nearest = cwd.ancestors().find_map(|path| path.canonicalize().ok()).unwrap_or_default();
    if !host.admits(principal, &nearest) {
        return refuse(Code::Forbidden, &format!("is outside {}", host.bounds(principal)));
    }
    match found {
        Err(error) if error.kind() == io::ErrorKind::NotFound => refuse(
            Code::NotFound,
            "does not exist on the host. Make it first, or pass scratch: true",
        ),
        Err(error) => refuse(Code::InvalidArgument, &format!("cannot be opened: {error}")),
        Ok(path) if !path.is_dir() => refuse(Code::InvalidArgument, "is not a folder"),
        Ok(path) if path.to_str().is_none() => {
            refuse(Code::InvalidArgument, "leads to a path that is not UTF-8")
        }
        Ok(path) if home.starts_with(&path) || path.starts_with(home) => refuse(
            Code::Forbidden,
            &format!("holds, or lies in, Wharf's own folder {home:?}. Choose a project's folder"),
        ),
        Ok(path)
            if host
                .config
                .file
                .iter()
                .flat_map(|file| file.canonicalize())
                .any(|file| file.starts_with(&path)) =>
        {
            refuse(Code::Forbidden, "holds the host's config file. Move that elsewhere")
        }
        Ok(path) => Ok(Place::Folder { path }),
    }
}

/// The error gives a position and not the text, which may be a secret.
fn check_env(env: &[String]) -> Result<()> {
    let sound = |pair: &String| {
        pair.find('=') > Some(0) && !pair.contains('\0') && pair.len() < LONGEST_VARIABLE
    };
    match env.iter().position(|pair| !sound(pair)) {
        Some(at) => Err(Code::InvalidArgument
            .because(format!("env item {} is not KEY=value, under 128 KiB.", at + 1))),
        None => Ok(()),
    }
}

fn check_named(kind: &str, name: Option<&str>, names: Vec<&str>) -> Result<()> {
    let Some(name) = name.filter(|name| !names.contains(name)) else { return Ok(()) };
    let advice = if names.is_empty() {
        format!("It names none: leave {kind} out")
    } else {
        format!("It names: {}", names.join(", "))
    };
    Err(Code::InvalidArgument
        .because(format!("The host's config has no {kind} {name:?}. {advice}.")))
}

pub(super) fn opened(session: &Session) -> Opened {
    let Header { session_id, name, .. } = &*session.header;
    let workspace = session.workspace.settings().root.clone();
    Opened { session_id: session_id.clone(), name: name.clone(), workspace }
}
