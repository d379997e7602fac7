use serde_json::{Value, json};

use super::*;

/// The entry with these fields, at a time that follows from its number.
fn entry(seq: u64, mut fields: Value) -> Entry {
    fields["seq"] = seq.into();
    fields["at"] = json!(Timestamp::from_microsecond(seq as i64 * 1_000_001).unwrap());
    serde_json::from_value(fields).unwrap()
}

fn fold(events: impl IntoIterator<Item = Value>) -> Summary {
    let mut summary = Summary::default();
    (1..).zip(events).for_each(|(seq, fields)| summary.apply(&entry(seq, fields)));
    summary
}

fn in_turn(turn: u64, mut fields: Value) -> Value {
    fields["turn_id"] = json!(TurnId(turn));
    fields
}

fn plain(kind: &str) -> Value {
    json!({"type": kind})
}

fn prompt() -> Value {
    json!({"type": "turn_started", "text": "", "role": "member"})
}

fn intent(tool: &str) -> Value {
    json!({"type": "tool_started", "tool": tool, "arguments": {}})
}

fn outcome(started: u64, is_error: bool) -> Value {
    json!({"type": "tool_finished", "tool": "", "started": started, "text": "", "is_error": is_error})
}

fn usage() -> Value {
    json!({"input_tokens": 10, "output_tokens": 1})
}

fn reply() -> Value {
    json!({
        "type": "reply", "saw": 0, "provider": "", "model": "", "parts": [], "finish": "complete",
        "usage": usage(), "fell_back": "overloaded", "fallback": "local", "warnings": ["cut"],
    })
}

fn compacted(keep_from: u64) -> Value {
    json!({"type": "compacted", "summary": "", "keep_from": keep_from, "usage": usage()})
}

fn request_approval() -> Value {
    json!({
        "type": "approval_requested", "call_id": "", "approval_id": "approval_1", "tool": "git",
        "arguments": {"args": ["push"]},
    })
}

fn decide(allow: bool, remember: bool) -> Value {
    json!({"type": "approval_decided", "approval_id": "approval_1", "allow": allow, "remember": remember})
}

fn agent_prompted() -> Value {
    json!({"type": "agent_prompted", "agent_session": "theirs"})
}

fn end() -> Value {
    json!({"type": "turn_ended", "stop_reason": "end_turn", "final_text": "", "usage": usage()})
}

fn share(with: &str, access: &str) -> Value {
    json!({"type": "shared", "with": with, "access": access})
}

fn rewind(context: (u64, u64)) -> Value {
    json!({
        "type": "restore_started", "plan": "", "purpose": "rewind", "to": "turn_1",
        "context": [context], "untold_calls": [],
    })
}

/// Any event, whether or not a host would write it at this point.
fn random_event(rng: &mut fastrand::Rng, seq: u64) -> Value {
    let earlier = rng.u64(..seq);
    let missed =
        json!({"due": earlier, "error": "full", "changed": {format!("f{seq}"): Timestamp::MAX}});
    let events = [
        prompt(),
        json!({"type": "steered", "text": ""}),
        json!({"type": "notice", "text": "", "through": earlier}),
        reply(),
        intent("git"),
        intent("terminal_open"),
        outcome(earlier, rng.bool()),
        request_approval(),
        decide(rng.bool(), rng.bool()),
        compacted(earlier),
        agent_prompted(),
        plain("cancel_requested"),
        plain("turn_paused"),
        json!({"type": "turn_resumed", "crashed": rng.bool()}),
        end(),
        json!({"type": "checkpoint", "tree": format!("t{seq}"), "own": true, "due": earlier}),
        json!({"type": "checkpoint", "tree": "t", "own": true, "missed": missed}),
        rewind((1, earlier)),
        json!({"type": "restore_started", "plan": "", "purpose": "apply", "tree": "t"}),
        json!({"type": "restore_finished", "error": rng.bool().then_some("failed")}),
        share(["ann", "*"][rng.usize(..2)], ["none", "read", "write"][rng.usize(..3)]),
        plain("closed"),
        plain("reopened"),
    ];
    let event = rng.choice(events).unwrap();
    if rng.bool() { in_turn(seq / 20, event) } else { event }
}

#[test]
fn folding_in_pieces_through_a_stored_summary_equals_folding_at_once() {
    for seed in 0..40 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut at_once = Summary { inherited: rng.u64(..20), ..Summary::default() };
        let mut in_pieces = at_once.clone();
        for seq in 1..=100 {
            let entry = entry(seq, random_event(&mut rng, seq));
            at_once.apply(&entry);
            // A host that restarts reads the summary from the index and the entry from the log.
            if rng.u8(..4) == 0 {
                in_pieces = serde_json::from_str(&json!(in_pieces).to_string()).unwrap();
            }
            in_pieces.apply_line(Line::parse(&serde_json::to_vec(&entry).unwrap(), 0));
            assert_eq!(in_pieces, at_once, "seed {seed}, entry {seq}");
        }
    }
}

#[test]
fn a_turns_state_follows_its_entries() {
    use StopReason::{EndTurn, NeedsApproval, Running};
    let cancel = || plain("cancel_requested");
    for (events, stop_reason, is_runnable) in [
        (vec![prompt()], Running, true),
        // The turn's first entry is damaged.
        (vec![reply()], Running, true),
        (vec![prompt(), plain("turn_paused")], Running, true),
        (vec![prompt(), request_approval()], NeedsApproval, false),
        (vec![prompt(), agent_prompted(), request_approval()], NeedsApproval, true),
        (vec![prompt(), request_approval(), decide(false, false)], Running, true),
        (vec![prompt(), request_approval(), cancel()], Running, true),
        (vec![prompt(), cancel(), request_approval()], Running, true),
        (vec![prompt(), end()], EndTurn, false),
        (vec![prompt(), end(), cancel()], EndTurn, false),
    ] {
        let summary = fold(events.iter().map(|event| in_turn(1, event.clone())));
        let found = (summary.turn.as_ref().unwrap().stop_reason(), summary.is_runnable());
        assert_eq!(found, (stop_reason, is_runnable), "{events:?}");
    }
}

#[test]
fn usage_adds_up_for_the_session_and_starts_again_for_each_turn() {
    let summary = fold([in_turn(1, reply()), in_turn(2, reply()), in_turn(2, compacted(1))]);
    let turn = summary.turn.unwrap();
    assert_eq!((summary.usage.total(), turn.usage.total(), turn.steps), (33, 22, 1));
}

#[test]
fn a_tool_stays_allowed_only_if_the_approval_says_to_remember_it() {
    for (allow, remember) in [(true, true), (true, false), (false, true)] {
        let summary = fold([request_approval(), decide(allow, remember)].map(|it| in_turn(1, it)));
        assert_eq!(summary.allowed_tools.contains("git"), allow && remember);
    }
}

#[test]
fn the_context_spans_the_entries_of_turns_since_a_compaction_or_rewind() {
    let turn = |fields| vec![in_turn(1, fields)];
    let direct = |count| vec![intent("git"); count];
    let finish = |error: Option<&str>| vec![json!({"type": "restore_finished", "error": error})];
    for (pieces, expected) in [
        (vec![direct(1), turn(prompt()), turn(reply())], vec![2..=3]),
        (vec![turn(prompt()), direct(31), turn(reply())], vec![1..=33]),
        (vec![turn(prompt()), direct(32), turn(reply())], vec![1..=1, 34..=34]),
        (vec![turn(prompt()), turn(reply()), turn(compacted(2))], vec![2..=3]),
        (
            vec![turn(prompt()), vec![rewind((1, 1))], finish(None), turn(reply())],
            vec![1..=1, 4..=4],
        ),
        (vec![turn(prompt()), vec![rewind((1, 1))], finish(Some("x")), turn(reply())], vec![1..=4]),
    ] {
        assert_eq!(fold(pieces.concat()).context, expected);
    }
}

#[test]
fn the_agent_is_to_be_told_of_direct_calls_that_did_not_fail() {
    let calls = [intent("a"), intent("b"), intent("c"), outcome(1, false), outcome(2, true)];
    let summary = fold(calls.clone());
    assert_eq!((summary.untold_calls, summary.open_calls), ([1, 3].into(), [3].into()));
    let notice = json!({"type": "notice", "text": "", "through": 1});
    assert_eq!(fold(calls.into_iter().chain([notice])).untold_calls, [3]);
}

#[test]
fn the_lists_of_calls_are_bounded() {
    let summary = fold(vec![intent("git"); 130]);
    assert_eq!((summary.untold_calls, summary.untold_earlier), ((31..=130).collect(), 30));
    assert_eq!(summary.open_calls.len(), MAX_LISTED_CALLS);
}

#[test]
fn a_session_has_terminals_from_the_first_that_is_opened_until_it_is_closed() {
    for (events, expected) in [
        (vec![intent("run_command")], false),
        (vec![intent("terminal_open"), outcome(1, false)], true),
        (vec![intent("terminal_open"), plain("closed"), plain("reopened")], false),
    ] {
        assert_eq!(fold(events.clone()).has_terminals, expected, "{events:?}");
    }
}

#[test]
fn a_fork_ignores_the_shares_that_it_copied() {
    let mut summary = Summary { inherited: 1, ..Summary::default() };
    let shares =
        [share("ann", "write"), share("bob", "read"), share("*", "read"), share("*", "none")];
    (1..).zip(shares).for_each(|(seq, fields)| summary.apply(&entry(seq, fields)));
    assert_eq!(summary.shares, [("bob".to_owned(), Share::Read)].into());
}

#[test]
fn the_number_of_a_damaged_line_is_not_used_again() {
    let mut summary = fold([plain("closed")]);
    assert!(summary.apply_line(Line::Damaged { bytes: 8 }).is_none());
    assert_eq!(summary.last_seq, 2);
}
