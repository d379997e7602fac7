//! The commands on sessions. Most make one call and print its result, and are in this file.
//!
//! `args` defines the command line, `turn` has the commands that show a turn, `attach` shows a
//! terminal, and `pages` joins the pages of a long result.

mod args;
mod attach;
mod pages;
mod turn;

use std::io;

use anyhow::Result;
use serde_json::Value;
use wharfd_client::{Client, Follower, RemoteHost, SessionEvent, parse_result};
use wharfd_protocol::tools::{
    HostWhoami, SessionApply, SessionCancel, SessionClose, SessionDiff, SessionFork, SessionList,
    SessionNew, SessionRewind, SessionShare, SessionStatus, SessionSteer,
};
use wharfd_protocol::{Request, WorkspacePath};

pub use self::args::{AgentArgs, SessionCommand};
use self::args::{SessionArg, parse_optional, parse_required};
use self::turn::{Decision, TurnConsole};
use crate::console::input::read_text;
use crate::console::print;
use crate::display::events::{EventPrinter, Mode};
use crate::display::results;
use crate::exit::Exit;

pub async fn run(command: SessionCommand, host: RemoteHost, json: bool) -> Result<Exit> {
    use SessionCommand::*;
    let runner = Runner { host: &host, json };
    let console = async |session: &str| TurnConsole::new(&host, session, json).await;
    match command {
        New(args) => runner.call(None, args.into_request()?, results::opened).await,
        Ls { include_closed, limit, search } => {
            let (include_closed, limit) = (Some(include_closed), Some(limit));
            runner.list(SessionList { include_closed, limit, search, ..Default::default() }).await
        }
        Status(session) => runner.call(Some(session), SessionStatus {}, results::status).await,
        Prompt { session, text, detach } => {
            let text = read_text(&text)?;
            let mut console = console(&session.session_id).await?;
            if detach { console.start_turn(text).await } else { console.run_turn(text).await }
        }
        Chat { session: Some(session), .. } => console(&session).await?.chat().await,
        Chat { session: None, agent } => {
            let opened = host.call(SessionNew { cwd: Some(".".into()), ..agent.into() }).await?;
            console(opened.session_id.as_str()).await?.chat().await
        }
        Wait(session) => console(&session.session_id).await?.wait().await,
        Steer { session, text } => {
            let request = SessionSteer { text: read_text(&text)? };
            runner.call(Some(session), request, results::steered).await
        }
        Log { session, follow, last } => runner.log(&session.session_id, follow, last).await,
        Diff { session, path, turn_id } => {
            let (turn_id, path) = (parse_optional("turn_id", turn_id)?, path.map(WorkspacePath));
            let request = SessionDiff { turn_id, path, ..Default::default() };
            let result = pages::diff(&host, &session.session_id, request).await?;
            runner.print::<SessionDiff>(&result, results::diff)
        }
        Cancel(session) => {
            runner.call(Some(session), SessionCancel::default(), results::cancelled).await
        }
        Approve { session, approval, deny, remember } => {
            let decision = match (deny, remember) {
                (true, _) => Decision::Deny,
                (false, true) => Decision::AllowAlways,
                (false, false) => Decision::Allow,
            };
            let mut console = console(&session.session_id).await?;
            let approval = approval.map(|id| parse_required("approval_id", id)).transpose()?;
            console.approve(approval, decision).await
        }
        Fork { session, turn_id, name } => {
            let turn_id = parse_optional("turn_id", turn_id)?;
            let request = SessionFork { turn_id, name: parse_optional("name", name)? };
            runner.call(Some(session), request, results::forked).await
        }
        Rewind { session, turn_id } => {
            let request = SessionRewind { turn_id: parse_required("turn_id", turn_id)? };
            runner.call(Some(session), request, results::rewound).await
        }
        Apply(session) => {
            runner.call(Some(session), SessionApply::default(), results::applied).await
        }
        Share { session, with, access } => {
            runner.call(Some(session), SessionShare { with, access }, results::shared).await
        }
        Close { session, delete } => {
            runner.call(Some(session), SessionClose { delete: Some(delete) }, results::closed).await
        }
        Attach { session, terminal } => attach::attach(&host, &session.session_id, terminal).await,
    }
}

struct Runner<'a> {
    host: &'a RemoteHost,
    json: bool,
}

impl Runner<'_> {
    async fn call<R: Request>(
        &self,
        session: Option<SessionArg>,
        request: R,
        show: fn(&R::Output) -> io::Result<()>,
    ) -> Result<Exit> {
        let session = session.as_ref().map(|session| session.session_id.as_str());
        self.print::<R>(&self.host.call_raw(session, request).await?.structured, show)
    }

    /// `--json` prints the result without parsing it, so that a newer host's fields are kept.
    fn print<R: Request>(
        &self,
        result: &Value,
        show: fn(&R::Output) -> io::Result<()>,
    ) -> Result<Exit> {
        if self.json {
            print::json(result)?;
        } else {
            show(&parse_result::<R>(result)?)?;
        }
        Ok(Exit::Done)
    }

    async fn list(&self, request: SessionList) -> Result<Exit> {
        let result = pages::sessions(self.host, request).await?;
        if self.json {
            print::json(&result)?;
            return Ok(Exit::Done);
        }
        let page = parse_result::<SessionList>(&result)?;
        if !page.sessions.is_empty() {
            results::sessions(&page)?;
        } else if self.may_open_sessions().await {
            print::note("No sessions. `wharf new` opens one on this folder.");
        } else {
            print::note("No sessions.");
        }
        results::unreadable(&page.unreadable);
        Ok(Exit::Done)
    }

    async fn may_open_sessions(&self) -> bool {
        let identity = self.host.call(HostWhoami {}).await;
        identity.is_ok_and(|identity| identity.tools.iter().any(|tool| tool == SessionNew::TOOL))
    }

    async fn log(&self, session: &str, follow: bool, last: Option<u64>) -> Result<Exit> {
        let status = self.host.call_in(session, SessionStatus {}).await?;
        let after = last.map_or(0, |last| status.entry_count.saturating_sub(last));
        let mut follower = Follower::new(self.host, &status, after);
        let mut printer = EventPrinter::new(if self.json { Mode::Silent } else { Mode::Log });
        loop {
            match follower.next().await? {
                SessionEvent::CaughtUp if !follow => break,
                SessionEvent::RawEntry(entry) if self.json => print::json(&entry)?,
                event => printer.print(&event)?,
            }
        }
        printer.end_line()?;
        Ok(Exit::Done)
    }
}
