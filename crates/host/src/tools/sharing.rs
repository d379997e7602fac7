//! `session_share`: giving other principals access to a session.

use std::sync::Arc;

use wharfd_protocol::tools::{SessionShare, Shared, Shares};
use wharfd_protocol::{Code, Event, Result, Share};
use wharfd_store::Summary;

use crate::call::Call;
use crate::policy::{EVERYONE, Principal};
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
    let shared = session.change(move |log| {
        let shares = &log.summary().shares;
        match shares.get(&with).copied().unwrap_or(Share::None) {
            before if before == access => {}
            Share::None if shares.len() >= MAX_SHARES => {
                return Err(Code::QuotaExceeded.because(format!(
                    "A session has at most {MAX_SHARES} shares. Share it with * instead."
                )));
            }
            _ => drop(log.append(call.draft(Event::Shared { with, access }))?),
        }
        Ok(())
    });
    shared.await?;
    Ok(shares(&session.summary()))
}

pub(super) fn shares(summary: &Summary) -> Shares {
    let shares = summary.shares.iter();
    let shares = shares.map(|(with, access)| Shared { with: with.clone(), access: *access });
    Shares { shares: shares.collect() }
}
