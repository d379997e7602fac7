//! `session_share`: letting other principals into a session.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wharfd_store::{Event, Share, Summary};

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
