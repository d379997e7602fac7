//! Sharing a session, and the unlisted tool that tells callers who they are.

use std::path::PathBuf;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wharfd_store::{Event, Share, Summary};

use super::overview::Nothing;
use crate::access::EVERYONE;
use crate::session::Session;
use crate::{Call, Code, Principal, Result, ToolOutput};

const MOST_SHARES: usize = 100;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Request {
    /// A principal's name, or * for all.
    with: String,
    /// What they may do; none takes it back.
    access: Share,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Shares {
    shares: Vec<Shared>,
}

impl ToolOutput for Shares {}

#[derive(Serialize, JsonSchema)]
struct Shared {
    with: String,
    access: Share,
}

impl Shares {
    pub fn of(summary: &Summary) -> Self {
        Self {
            shares: summary
                .shares
                .iter()
                .map(|(with, access)| Shared { with: with.clone(), access: *access })
                .collect(),
        }
    }
}

pub(super) async fn share(
    call: Call,
    session: Arc<Session>,
    Request { with, access }: Request,
) -> Result<Shares> {
    let with = with.trim().to_owned();
    if with != EVERYONE {
        Principal::check_name(&with)
            .map_err(|why| Code::InvalidArgument.because(format!("with: {why}.")))?;
    }
    let shared = session.change(move |log| {
        let shares = &log.summary().shares;
        match shares.get(&with).copied().unwrap_or(Share::None) {
            before if before == access => {}
            Share::None if shares.len() >= MOST_SHARES => {
                return Err(Code::QuotaExceeded.because(format!(
                    "A session has at most {MOST_SHARES} shares. Share it with * instead."
                )));
            }
            _ => drop(log.append(call.draft(Event::Shared { with, access }))?),
        }
        Ok(Shares::of(log.summary()))
    });
    shared.await
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Identity {
    name: String,
    role: String,
    roots: Vec<PathBuf>,
    /// Those that the caller may call.
    tools: Vec<&'static str>,
    models: Vec<String>,
    agents: Vec<String>,
}

impl ToolOutput for Identity {}

pub(super) async fn whoami(Call { host, principal, .. }: Call, _: Nothing) -> Result<Identity> {
    Ok(Identity {
        name: principal.name().into(),
        role: principal.role().name.clone(),
        roots: if principal.is_owner() {
            host.config.roots.clone()
        } else {
            principal.roots().into()
        },
        tools: host
            .table
            .tools()
            .filter(|tool| principal.may_call(tool))
            .map(|tool| tool.name)
            .collect(),
        models: host.models.names().map(String::from).collect(),
        agents: host.config.agents.keys().cloned().collect(),
    })
}
