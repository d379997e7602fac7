//! What `wharf run` prints about its tries.

use std::io;

use wharfd_protocol::StopReason;
use wharfd_protocol::tools::Status;

use super::outcome::{Outcome, seconds};
use crate::console::print::{self, BOLD, DIM, YELLOW, paint, sanitize, shell_quote};
use crate::display::results;
use crate::display::state::{State, changes_text, setup_text};

const HEADINGS: [&str; 8] = ["NAME", "ENGINE", "STATE", "CHECK", "CHANGES", "COST", "TIME", ""];
const NO_CHECK: &str = "none. Set check in .wharf.toml, or pass --check.";

/// The tries have the same warnings, set-up and check, so only the first shows those.
pub fn started(status: &Status, is_first: bool) {
    let session = &status.session;
    print::hint(&format!("Started {} in {}", session.name, session.workspace.display()));
    if is_first {
        results::note_warnings_and_setup(session);
        status
            .check_command
            .iter()
            .for_each(|it| print::hint(&format!("It is done when this passes: {it}")));
    }
}

pub fn progress(statuses: &[Status]) -> Vec<String> {
    table(statuses.iter().map(|status| {
        let activity = status.last_turn.as_ref().and_then(|turn| turn.activity.as_deref());
        row(status, paint(DIM, &activity.unwrap_or_default().replace('\n', " ")))
    }))
}

/// `outcomes` has the best try first.
pub fn finished(outcomes: &[Outcome], resume: &str) -> io::Result<()> {
    let [best, others @ ..] = outcomes else { return Ok(()) };
    if others.is_empty() {
        print::note("");
        crate::display::stat::lines(&best.diff.patch).iter().for_each(|line| print::note(line));
        let [_, _, state, check, _, cost, time, mark] = row(&best.status, mark(best));
        let check = if best.status.check_command.is_some() { check } else { NO_CHECK.into() };
        let state =
            if best.turn.stop_reason == StopReason::EndTurn { String::new() } else { state };
        let facts =
            [("Turn", state), ("Check", check), ("Tests", mark), ("Cost", cost), ("Time", time)];
        let facts = facts.into_iter().filter(|(_, value)| !value.is_empty());
        let lines = print::table_lines(facts.map(|(label, value)| [paint(DIM, label), value]));
        lines.iter().for_each(|line| print::note(line));
    } else {
        let rows = outcomes.iter().map(|outcome| row(&outcome.status, mark(outcome)));
        table(rows).iter().try_for_each(|line| print::out(line))?;
        for Outcome { turn, .. } in outcomes {
            let error = turn.error.as_ref().filter(|_| turn.stop_reason != StopReason::CheckFailed);
            error.iter().for_each(|error| results::warn(&[format!("{}: {error}", turn.name)]));
        }
    }
    if let Some(setup) = best.status.session.setup.filter(|it| it.has_failed()) {
        results::warn(&[format!("The set-up {}", setup_text(best.turn.name.as_str(), &setup))]);
    }
    // The check may depend on such files, although the diff does not show them.
    results::warn_about_checkpoints(best.diff.checkpoint_error.as_deref(), &best.diff.left_out);
    print::note("");
    let lines = print::table_lines(
        next_steps(best, others, resume)
            .into_iter()
            .map(|(label, command)| [paint(DIM, label), sanitize(&command)]),
    );
    lines.iter().for_each(|line| print::note(line));
    Ok(())
}

fn next_steps(best: &Outcome, others: &[Outcome], resume: &str) -> Vec<(&'static str, String)> {
    let name_of = |outcome: &Outcome| shell_quote(outcome.turn.name.as_str());
    let (name, status) = (name_of(best), &best.status);
    if status.busy || others.iter().any(|it| it.status.busy) {
        return vec![("To come back", resume.into())];
    }
    let mut steps = Vec::new();
    if status.changes.files == 0 {
        print::note("No file was changed.");
    } else {
        steps.push(("To review", format!("wharf diff {name}")));
    }
    let is_done = best.is_complete() && best.turn.stop_reason == StopReason::EndTurn;
    if !status.conflicts.is_empty() {
        results::warn(&[format!("A sync has left conflicts in {}.", status.conflicts.join(", "))]);
    } else if let Some(branch) = &status.landed {
        print::note(&format!("It is landed on {}.", sanitize(branch)));
    } else if is_done && status.source.is_some() {
        steps.extend(delivery_steps(best, &name));
    }
    let until = if status.check_command.is_some() { " --until-check" } else { "" };
    steps.push(("To go on", format!("wharf prompt {name}{until} \"…\"")));
    if !others.is_empty() && best.has_passed() && !best.tests.may_be_weaker() {
        let others = Vec::from_iter(others.iter().map(name_of)).join(" ");
        steps.push(("To drop the others", format!("wharf close --delete {others}")));
    }
    steps
}

/// If the check has been run, these steps deliver only what passes it.
fn delivery_steps(best: &Outcome, name: &str) -> Vec<(&'static str, String)> {
    let (status, mut steps) = (&best.status, Vec::new());
    let proof = if status.check.is_some() { " --require-check" } else { "" };
    if status.check.is_some() && status.behind.is_some_and(|commits| commits > 0) {
        steps.push(("To catch up", format!("wharf sync {name} && wharf check {name}")));
    } else if status.check.is_some() && !best.has_passed() {
        steps.push(("To check", format!("wharf check {name}")));
    }
    let has_branch = status.session.branch.is_some();
    steps.extend(has_branch.then(|| ("To land", format!("wharf land {name}{proof}"))));
    let label = if has_branch { "Or to apply" } else { "To apply" };
    steps.push((label, format!("wharf apply {name}{proof}")));
    steps
}

fn mark(outcome: &Outcome) -> String {
    let style = if outcome.tests.may_be_weaker() { YELLOW } else { DIM };
    outcome.tests.mark().map(|words| paint(style, words)).unwrap_or_default()
}

fn table(rows: impl Iterator<Item = [String; HEADINGS.len()]>) -> Vec<String> {
    print::table_lines([HEADINGS.map(|heading| paint(BOLD, heading))].into_iter().chain(rows))
}

fn row(status: &Status, note: String) -> [String; HEADINGS.len()] {
    let engine = status.agent.as_ref().or(status.model.as_ref());
    let time = status.last_turn.as_ref().map_or(0, seconds);
    [
        sanitize(status.session.name.as_str()),
        sanitize(engine.map_or("", String::as_str)),
        State::ignoring_close(status).painted(),
        State::of_check(status.check).painted(),
        changes_text(&status.changes),
        status.usage.cost.map(|cost| format!("{cost:.4}")).unwrap_or_default(),
        format!("{}:{:02}", time / 60, time % 60),
        note,
    ]
}
