//! The commands on sessions. Most make one call and print its result, and are in this file.
//!
//! `args` defines the command line, `turn` has the commands that show a turn, `attach` shows a
//! terminal, and `pages` joins the pages of a long result. `run`, `check`, `bisect`, `exec`, `land`,
//! `login`, `close` and `prune` are one command each.
//! `setup` waits for a session's set-up, `patience` for a host that restarts, and `names` serves shell
//! completion.

mod args;
mod attach;
mod bisect;
mod check;
mod close;
mod exec;
mod land;
mod login;
mod names;
mod pages;
mod patience;
mod prune;
mod run;
mod setup;
mod turn;

use std::io;

use anyhow::Result;
use serde_json::{Value, json};
use wharfd_client::{Client, Follower, RemoteHost, SessionEvent, parse_result};
use wharfd_protocol::tools::{
    HostWhoami, SessionApply, SessionCancel, SessionDiff, SessionFork, SessionList, SessionNew,
    SessionPrompt, SessionRewind, SessionShare, SessionStatus, SessionSteer, SessionSync,
    SessionWithdraw,
};
use wharfd_protocol::{Request, WorkspacePath};

pub use self::args::{AgentArgs, SessionCommand};
use self::args::{SessionArg, parse_optional, parse_required};
pub use self::names::print_session_names;
use self::turn::{Decision, TurnConsole};
use crate::console::input::{read_prompt, read_text};
use crate::console::print;
use crate::display::events::{EventPrinter, Mode};
use crate::display::{listing, results, status};
use crate::exit::Exit;

pub async fn run(command: SessionCommand, host: RemoteHost, json: bool) -> Result<Exit> {
    use SessionCommand::*;
    let runner = Runner { host: &host, json };
    let console = async |session: &str| TurnConsole::new(&host, session, json).await;
    match command {
        Run(args) => run::run(&host, args, json).await,
        New(args) => runner.call(None, args.into_request()?, results::opened).await,
        Ls { include_closed, limit, search } => {
            let (include_closed, limit) = (Some(include_closed), Some(limit));
            runner.list(SessionList { include_closed, limit, search, ..Default::default() }).await
        }
        Status(session) => runner.call(Some(session), SessionStatus {}, status::print).await,
        Prompt { session, text, images, until_check, detach } => {
            let until_check = until_check.then_some(true);
            let prompt = SessionPrompt { until_check, ..read_prompt(&text, &images)? };
            let mut console = console(&session.session_id).await?;
            if detach { console.start_turn(prompt).await } else { console.run_turn(prompt).await }
        }
        Chat { session: Some(session), .. } => console(&session).await?.chat().await,
        Chat { session: None, isolate, agent } => {
            let (cwd, isolate) = (Some(".".into()), Some(isolate));
            let opened = host.call(SessionNew { cwd, isolate, ..agent.into() }).await?;
            console(opened.session_id.as_str()).await?.chat().await
        }
        Wait(session) => console(&session.session_id).await?.wait().await,
        Steer { session, text } => {
            let request = SessionSteer { text: read_text(&text)? };
            runner.call(Some(session), request, results::steered).await
        }
        Log { session, follow, last } => runner.log(&session.session_id, follow, last).await,
        Diff { session, path, turn_id, pending, stat } => {
            let (turn_id, path) = (parse_optional("turn_id", turn_id)?, path.map(WorkspacePath));
            let request = SessionDiff {
                turn_id,
                path,
                pending: pending.then_some(true),
                ..Default::default()
            };
            runner.diff(&session.session_id, request, stat).await
        }
        Exec(args) => exec::exec(&host, args, json).await,
        Check(session) => check::check(&host, &session.session_id, json).await,
        Bisect(args) => bisect::bisect(&host, args, json).await,
        Path(session) => runner.path(&session.session_id).await,
        Cancel(session) => {
            runner.call(Some(session), SessionCancel::default(), results::cancelled).await
        }
        Approve { session, withdraw: Some(tool), .. } => {
            runner.call(Some(session), SessionWithdraw { tool }, results::withdrawn).await
        }
        Approve { session, approval, deny, reason, remember, withdraw: None } => {
            let decision = match (deny, remember) {
                (true, _) => Decision::Deny(reason),
                (false, true) => Decision::AllowAlways,
                (false, false) => Decision::Allow,
            };
            let mut console = console(&session.session_id).await?;
            let approval = approval.map(|id| parse_required("approval_id", id)).transpose()?;
            console.approve(approval, decision).await
        }
        Fork { session, turn_id, seq, name, model, agent } => {
            let turn_id = parse_optional("turn_id", turn_id)?;
            let request =
                SessionFork { turn_id, seq, name: parse_optional("name", name)?, model, agent };
            runner.call(Some(session), request, results::forked).await
        }
        Rewind { session, turn_id } => {
            let request =
                SessionRewind { turn_id: parse_required("turn_id", turn_id)?, revision: None };
            runner.call(Some(session), request, results::rewound).await
        }
        Apply { session, paths, revision, require_check } => {
            let paths = (!paths.is_empty()).then(|| paths.into_iter().map(WorkspacePath).collect());
            let require_check = require_check.then_some(true);
            runner
                .call(
                    Some(session),
                    SessionApply { paths, revision, require_check },
                    results::applied,
                )
                .await
        }
        Sync { session, from } => runner.sync(&session.session_id, SessionSync { from }).await,
        Land(args) => land::land(&host, args, json).await,
        Share { session, with, access } => {
            runner.call(Some(session), SessionShare { with, access }, results::shared).await
        }
        Close(args) => Ok(close::close(&host, args, json).await),
        Login(args) => login::login(&host, args, json).await,
        Prune(args) => prune::prune(&host, args, json).await,
        Attach { session, terminal, new } => {
            attach::attach(&host, &session.session_id, terminal, new).await
        }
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
        show: impl FnOnce(&R::Output) -> io::Result<()>,
    ) -> Result<Exit> {
        if self.json {
            print::json(result)?;
        } else {
            show(&parse_result::<R>(result)?)?;
        }
        Ok(Exit::Done)
    }

    async fn diff(&self, session: &str, request: SessionDiff, stat: bool) -> Result<Exit> {
        let is_of_turn = request.turn_id.is_some();
        let result = pages::diff(self.host, session, request).await?;
        self.print::<SessionDiff>(&result, if stat { results::diff_stat } else { results::diff })?;
        let revision = parse_result::<SessionDiff>(&result)?.revision;
        // Only a clone can be applied or landed, so only its revision is of use.
        if !(self.json || is_of_turn || revision.is_empty())
            && self.host.call_in(session, SessionStatus {}).await?.source.is_some()
        {
            print::hint(&format!("Revision: {revision}"));
        }
        Ok(Exit::Done)
    }

    async fn path(&self, session: &str) -> Result<Exit> {
        let status = self.host.call_in(session, SessionStatus {}).await?;
        let workspace = status.session.workspace;
        if self.json {
            print::json(&json!({"workspace": workspace}))?;
        } else {
            print::out(&print::sanitize(&workspace.to_string_lossy()))?;
        }
        if status.template.is_some() {
            print::hint("That folder is in the session's pod.");
        } else if !self.host.target().is_on_this_machine() {
            print::hint("That folder is on the host's machine.");
        }
        Ok(Exit::Done)
    }

    async fn sync(&self, session: &str, request: SessionSync) -> Result<Exit> {
        let result = self.host.call_raw(Some(session), request).await?.structured;
        self.print::<SessionSync>(&result, |synced| results::synced(session, synced))?;
        let is_clean = parse_result::<SessionSync>(&result)?.conflicts.is_empty();
        Ok(if is_clean { Exit::Done } else { Exit::Conflict })
    }

    async fn list(&self, request: SessionList) -> Result<Exit> {
        let result = pages::sessions(self.host, request).await?;
        if self.json {
            print::json(&result)?;
            return Ok(Exit::Done);
        }
        let page = parse_result::<SessionList>(&result)?;
        if !page.sessions.is_empty() {
            listing::print(&page)?;
        } else if self.may_open_sessions().await {
            print::note("No sessions. `wharf new` opens one on this folder.");
        } else {
            print::note("No sessions.");
        }
        listing::unreadable(&page.unreadable);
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
