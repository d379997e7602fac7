//! `wharf land`. The host makes the branch. Then `push` and `pull_request` run the user's own git and
//! `gh` in this process, so that the host and its sessions never need the user's credentials.

mod pull_request;
mod push;

use anyhow::{Context, Result};
use serde_json::Value;
use wharfd_client::{Client, Follower, RemoteHost, SessionEvent, parse_result};
use wharfd_protocol::tools::{Landed, SessionLand, SessionStatus};
use wharfd_protocol::{Code, Entry, Event};

use super::args::LandArgs;
use crate::console::print::{self, sanitize};
use crate::display::results;
use crate::exit::Exit;

pub async fn land(host: &RemoteHost, args: LandArgs, json: bool) -> Result<Exit> {
    let LandArgs { session, branch, message, revision, require_check, push, pr } = args;
    let (session, push) = (session.session_id.as_str(), push || pr);
    if push {
        check_before_landing(host, session, pr).await?;
    }
    let require_check = require_check.then_some(true);
    let request = SessionLand { branch, message, revision, require_check };
    let mut result = host.call_raw(Some(session), request).await?.structured;
    let landed = parse_result::<SessionLand>(&result)?;
    if !json {
        results::landed(&landed)?;
    }
    let publisher = Publisher { host, session, landed: &landed, json };
    let published = if push { publisher.publish(pr, &mut result).await } else { Ok(()) };
    if json {
        print::json(&result)?;
    }
    // The error is flattened, because `--json` would otherwise print its body after the result.
    published.map_err(|error| anyhow::anyhow!("{error:#}")).map(|()| Exit::Done)
}

/// Refuses a push or a pull request that cannot work, while nothing has been changed yet.
async fn check_before_landing(host: &RemoteHost, session: &str, pr: bool) -> Result<()> {
    let status = host.call_in(session, SessionStatus {}).await?;
    // The host's own error explains a session that has no source, or whose source is gone.
    let Some(source) = status.source else { return Ok(()) };
    let is_at_url = matches!(host.target(), wharfd_client::Target::Url(_));
    let obstacle = if !host.target().is_on_this_machine() || (is_at_url && !source.exists()) {
        Some(format!(
            "the host is on another machine, and --push and --pr use this machine's git. Land \
             without them, and push from {} there",
            source.display()
        ))
    } else {
        push::obstacle(&source).or_else(|| pr.then(pull_request::obstacle).flatten())
    };
    obstacle.map_or(Ok(()), |why| {
        Err(Code::InvalidArgument.because(format!("Nothing was landed, because {why}.")).into())
    })
}

struct Publisher<'a> {
    host: &'a RemoteHost,
    session: &'a str,
    landed: &'a Landed,
    json: bool,
}

impl Publisher<'_> {
    /// Adds what has been done to `result`, for `--json`.
    async fn publish(&self, pr: bool, result: &mut Value) -> Result<()> {
        let branch = &self.landed.branch;
        let remote = self.push().await;
        let remote = remote.with_context(|| format!("{branch} was landed, but not pushed"))?;
        if !self.json {
            print::out(&sanitize(&format!("Pushed {branch} to {remote}.")))?;
        }
        result["pushed_to"] = remote.into();
        if pr {
            let url = pull_request::open(self.landed, self.json).with_context(|| {
                format!("{branch} was landed and pushed, but no pull request was opened")
            })?;
            result["pull_request"] = url.into();
        }
        Ok(())
    }

    async fn push(&self) -> Result<String> {
        let remote = push::remote(self.landed)?;
        let mut lease = push::commit_to_replace(self.landed, &remote);
        if let Some(commit) = &lease
            && !self.was_landed_by_session(commit).await?
        {
            lease = None;
        }
        push::push(self.landed, &remote, lease.as_deref())?;
        Ok(remote)
    }

    async fn was_landed_by_session(&self, commit: &str) -> Result<bool> {
        let status = self.host.call_in(self.session, SessionStatus {}).await?;
        let mut follower = Follower::new(self.host, &status, 0);
        loop {
            match follower.next().await? {
                SessionEvent::CaughtUp => return Ok(false),
                SessionEvent::RawEntry(entry) => {
                    if let Ok(Entry { event: Event::Landed(landing), .. }) =
                        serde_json::from_value(entry.into())
                        && landing.commit == commit
                        && landing.branch == self.landed.branch
                    {
                        return Ok(true);
                    }
                }
                _ => {}
            }
        }
    }
}
