//! `wharf bisect`: finds the change after which a check first fails, by running it in forks. `changes` lists
//! the candidates, from the session's log.

mod changes;

use anyhow::{Result, bail, ensure};
use serde_json::json;
use wharfd_client::{Client, RemoteHost, parse_result};
use wharfd_protocol::text::last_lines;
use wharfd_protocol::tools::{
    RunCommand, SessionCheck, SessionClose, SessionDiff, SessionFork, SessionStatus, TerminalRead,
};
use wharfd_protocol::{Code, random_hex};

use self::changes::{Change, Changes};
use super::args::{BisectArgs, parse_required};
use super::patience::call_patiently;
use super::{pages, setup};
use crate::console::print::{self, BOLD, DIM, paint, sanitize};
use crate::console::signals::StopSignals;
use crate::display::results;
use crate::display::state::count;
use crate::exit::Exit;

/// The shell's exit codes for a program that it cannot run or cannot find.
const NOT_RUN: [i32; 2] = [126, 127];
const OUTPUT_LINES: usize = 12;

pub async fn bisect(host: &RemoteHost, args: BisectArgs, json: bool) -> Result<Exit> {
    let status = host.call_in(&args.session.session_id, SessionStatus {}).await?;
    let words = args.command.iter().map(String::as_str);
    let command = Some(shlex::try_join(words)?).filter(|it| !it.is_empty());
    if command.is_none() && status.check_command.is_none() {
        let why =
            "The session has no check, so give a command, as in: wharf bisect SESSION -- npm test";
        return Err(Code::InvalidArgument.because(why).into());
    }
    let (session, mut changes) = (status.session.session_id.as_str(), Changes::default());
    pages::each_entry(host, session, 0, |entry| changes.add(entry)).await?;
    let fork = format!("bisect-{:.8}", random_hex());
    let mut search = Search { host, session, fork, command, runs: 0, output: String::new() };

    // A fork that is being made cannot be deleted yet, so a signal takes effect only after that.
    let mut signals = StopSignals::all()?;
    let changes = changes.into_list();
    let mut range = Range::new(changes.len());
    let finding = loop {
        let state = match range.next() {
            Ok(state) => state,
            Err(finding) => break finding,
        };
        let seq = state.checked_sub(1).map_or(0, |at| changes[at].seq);
        let Some(code) = search.exit_code_after(seq, &mut signals).await? else {
            return Ok(Exit::Cancelled);
        };
        let verdict =
            if code == 0 { "passes".into() } else { format!("fails with exit code {code}") };
        print::hint(&format!(
            "After {state} of {}, it {verdict}.",
            count(changes.len() as u64, "change")
        ));
        range.note(state, code == 0);
    };
    search.report(finding, &changes, json).await
}

#[derive(Debug, PartialEq)]
enum Finding {
    /// The change at this position is the one.
    BrokenBy(usize),
    FirstFails,
    LastPasses,
}

/// What is known of the states. State 0 is the first, and state N is that after N changes.
struct Range {
    last: usize,
    passing: Option<usize>,
    failing: Option<usize>,
}

impl Range {
    fn new(changes: usize) -> Self {
        Self { last: changes, passing: None, failing: None }
    }

    /// The state to try next, or else the answer.
    fn next(&self) -> std::result::Result<usize, Finding> {
        match (self.passing, self.failing) {
            (None, None) => Ok(self.last),
            (Some(_), None) => Err(Finding::LastPasses),
            (None, Some(0)) => Err(Finding::FirstFails),
            (None, Some(_)) => Ok(0),
            (Some(passing), Some(failing)) if passing + 1 == failing => {
                Err(Finding::BrokenBy(passing))
            }
            (Some(passing), Some(failing)) => Ok(passing.midpoint(failing)),
        }
    }

    fn note(&mut self, state: usize, passes: bool) {
        *(if passes { &mut self.passing } else { &mut self.failing }) = Some(state);
    }
}

struct Search<'a> {
    host: &'a RemoteHost,
    session: &'a str,
    /// The name of each fork in turn.
    fork: String,
    /// `None` for the session's check.
    command: Option<String>,
    runs: u32,
    /// The last lines of the latest run.
    output: String,
}

impl Search<'_> {
    /// Tries the files as they were after this entry. `None` if a signal arrives first.
    async fn exit_code_after(
        &mut self,
        seq: u64,
        signals: &mut StopSignals,
    ) -> Result<Option<i32>> {
        let name = Some(parse_required("name", self.fork.clone())?);
        let request = SessionFork { seq: Some(seq), name, ..SessionFork::default() };
        let forked = setup::call_after(self.host, self.session, request).await?;
        if self.runs == 0 {
            results::warn(&forked.session.warnings);
        }
        self.runs += 1;
        let ran = tokio::select! {
            ran = self.run_in_fork() => ran.map(Some),
            () = signals.recv() => Ok(None),
        };
        let deleted = tokio::select! {
            deleted = call_patiently(self.host, &self.fork, SessionClose::DELETE) => deleted,
            () = signals.recv() => {
                print::hint(&format!("The fork may be left. To delete it: wharf close --delete {}", self.fork));
                return Ok(None);
            }
        };
        match deleted {
            // An earlier attempt may have deleted it, and lost the reply.
            Err(error) if error.code != Code::SessionNotFound => return Err(error.into()),
            _ => {}
        }
        let Some((code, output)) = ran? else { return Ok(None) };
        self.output = last_lines(&output, OUTPUT_LINES);
        ensure!(
            !NOT_RUN.contains(&code),
            "the command cannot be run after entry {seq}:\n{}",
            self.output
        );
        Ok(Some(code))
    }

    /// Only the exit code counts. Nobody else works in the fork, so any change to its files is the check's.
    async fn run_in_fork(&self) -> Result<(i32, String)> {
        let (host, fork) = (self.host, &*self.fork);
        let ran = match self.command.clone() {
            None => setup::call_after(host, fork, SessionCheck::default()).await?.ran,
            Some(command) => {
                let run =
                    RunCommand { command, stdin: None, timeout_seconds: None, wait_seconds: None };
                setup::call_after(host, fork, run).await?
            }
        };
        let (mut running, mut exit_code, mut output) = (ran.running, ran.exit_code, ran.output);
        while let Some(terminal_id) = ran.terminal_id.filter(|_| running) {
            let shown = call_patiently(host, fork, TerminalRead::until_exit(terminal_id)).await?;
            (running, exit_code, output) = (shown.running, shown.exit_code, shown.screen);
        }
        let setup = host.call_in(fork, SessionStatus {}).await?.session.setup;
        ensure!(
            !setup.is_some_and(|it| it.has_failed()),
            "the set-up failed in a fork, so what the command did there would mean nothing"
        );
        let Some(code) = exit_code else { bail!("the command did not finish in a fork") };
        Ok((code, output))
    }

    async fn report(&self, finding: Finding, changes: &[Change], json: bool) -> Result<Exit> {
        let (result, why) = match finding {
            Finding::BrokenBy(at) => return self.report_change(&changes[at], json).await,
            Finding::FirstFails => (
                "first_fails",
                "It fails on the session's first files too, so no change of the session's broke it.",
            ),
            Finding::LastPasses => {
                ("last_passes", "It passes on the latest checkpoint, so there is nothing to find.")
            }
        };
        if json {
            print::json(&json!({"result": result, "runs": self.runs}))?;
        } else {
            print::out(why)?;
            print::hint(&self.output);
        }
        Ok(Exit::Failed)
    }

    async fn report_change(&self, change: &Change, json: bool) -> Result<Exit> {
        let request = SessionDiff { seq: Some(change.seq), ..SessionDiff::default() };
        let changed =
            parse_result::<SessionDiff>(&pages::diff(self.host, self.session, request).await?)?;
        if json {
            let mut result = json!(change);
            (result["result"], result["runs"]) = ("found".into(), self.runs.into());
            result["patch"] = changed.patch.into();
            return Ok(print::json(&result).map(|()| Exit::Done)?);
        }
        print::out(&format!("It first fails after {}", paint(BOLD, &change.describe())))?;
        if let (Some(turn), Some(prompt)) = (change.turn_id, &change.prompt) {
            print::out(&format!(
                "{} {}",
                paint(DIM, &format!("In {turn}:")),
                sanitize(prompt.trim())
            ))?;
        }
        print::out("")?;
        results::diff(&changed)?;
        Ok(Exit::Done)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn search(changes: usize, passes: impl Fn(usize) -> bool) -> (Finding, u32) {
        let (mut range, mut runs) = (Range::new(changes), 0);
        loop {
            match range.next() {
                Ok(state) => range.note(state, passes(state)),
                Err(finding) => return (finding, runs),
            }
            runs += 1;
        }
    }

    #[test]
    fn every_breaking_change_is_found_in_a_logarithm_of_runs_and_two() {
        for changes in 1..70_usize {
            for culprit in 0..changes {
                let (finding, runs) = search(changes, |state| state <= culprit);
                assert_eq!(finding, Finding::BrokenBy(culprit));
                assert!(runs <= changes.next_power_of_two().ilog2() + 2, "{changes}: {runs}");
            }
        }
        assert_eq!(search(0, |_| false), (Finding::FirstFails, 1));
        assert_eq!(search(9, |_| false), (Finding::FirstFails, 2));
        assert_eq!(search(9, |_| true), (Finding::LastPasses, 1));
    }
}
