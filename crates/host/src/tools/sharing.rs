//! `session_share`: giving other principals access to a session.

use std::collections::BTreeMap;
use std::sync::Arc;

use wharfd_protocol::tools::{SessionShare, Shared, Shares, SharesSet};
use wharfd_protocol::{Code, Event, Result, Share};

use crate::call::Call;
use crate::policy::{EVERYONE, HAS_LOGIN, Principal};
use crate::session::Session;
use crate::tasks::blocking;

const MAX_SHARES: usize = 100;

pub(super) async fn share(
    call: Call,
    session: Arc<Session>,
    SessionShare { with, access }: SessionShare,
) -> Result<SharesSet> {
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
    let hint = match access {
        Share::None => None,
        _ => hint_about(&call, with.clone()).await?,
    };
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
    Ok(SharesSet { shares: shared.await?, hint })
}

/// A share with an unknown name is kept, because someone may yet get that name.
async fn hint_about(call: &Call, name: String) -> Result<Option<String>> {
    if name == EVERYONE || name == wharfd_store::HOST_OWNER {
        return Ok(None);
    }
    let credentials = call.services.credentials.clone();
    let known = blocking(move || Ok(credentials.all()?)).await?;
    let similar = known.iter().map(|it| &*it.name).find(|it| it.eq_ignore_ascii_case(&name));
    let advice = match similar {
        _ if known.iter().any(|it| it.name == name) => return Ok(None),
        Some(similar) => format!("Did you mean {similar:?}?"),
        None => format!("To share with everyone, use {EVERYONE}."),
    };
    Ok(Some(format!(
        "Nobody named {name:?} has a token or is signed in, so this may reach nobody. {advice}"
    )))
}

pub(super) fn shares(shares: &BTreeMap<String, Share>) -> Shares {
    let shares = shares.iter().map(|(with, access)| Shared { with: with.clone(), access: *access });
    Shares { shares: shares.collect() }
}
