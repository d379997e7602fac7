//! `session_share`: giving other principals access to a session.

use std::collections::BTreeMap;
use std::sync::Arc;

use wharfd_protocol::tools::{SessionShare, Shared, Shares};
use wharfd_protocol::{Code, Event, Result, Share};

use crate::call::Call;
use crate::policy::{EVERYONE, HAS_LOGIN, Principal};
use crate::session::Session;

const MAX_SHARES: usize = 100;

pub(super) async fn share(
    call: Call,
    session: Arc<Session>,
    SessionShare { with, access }: SessionShare,
) -> Result<Shares> {
    let with = with.trim().to_owned();
    if with != EVERYONE {
        Principal::check_name(&with)
            .map_err(|why| Code::InvalidArgument.because(format!("with: {why}.")))?;
    }
    if access == Share::Write && call.sessions().locations.login(&session.header).is_some() {
        return Err(Code::Forbidden.because(format!(
            "This session can be shared only for reading, because {HAS_LOGIN}."
        )));
    }
    let shared = session.change(move |log| {
        let mut after = log.summary().shares.clone();
        let before = match access {
            Share::None => after.remove(&with),
            _ => after.insert(with.clone(), access),
        };
        if after.len() > MAX_SHARES {
            return Err(Code::QuotaExceeded.because(format!(
                "A session has at most {MAX_SHARES} shares. Share it with * instead."
            )));
        }
        if before.unwrap_or(Share::None) != access {
            log.append(call.draft(Event::Shared { with, access }))?;
        }
        Ok(shares(&after))
    });
    shared.await
}

pub(super) fn shares(shares: &BTreeMap<String, Share>) -> Shares {
    let shares = shares.iter().map(|(with, access)| Shared { with: with.clone(), access: *access });
    Shares { shares: shares.collect() }
}
