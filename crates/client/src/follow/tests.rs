use serde_json::{Value, json};
use wharfd_protocol::tools::{Followed, LiveText};
use wharfd_protocol::{Event, Object, Part, Reply, TurnId};

use super::SessionEvent::*;
use super::{EventQueue, SessionEvent};

fn entry(seq: u64, event: Value) -> Object {
    let mut entry: Object = serde_json::from_value(event).unwrap();
    entry.extend([("seq".into(), seq.into()), ("at".into(), "2026-01-01T00:00:00Z".into())]);
    entry
}

fn logged(entries: Vec<Object>, cursor: &str) -> Followed {
    Followed { entries, text: None, cursor: cursor.into() }
}

fn logged_reply(text: &str) -> Followed {
    let reply = Reply { parts: vec![Part::text(text.into())], ..Reply::default() };
    logged(vec![entry(1, json!(Event::Reply { saw: 0, reply }))], "1")
}

fn live(first: bool, text: &str) -> Followed {
    let text = Some(LiveText { turn_id: TurnId(1), first, text: text.into() });
    Followed { text, ..logged(Vec::new(), "0") }
}

fn events(entry_count: u64, results: Vec<Followed>) -> Vec<SessionEvent> {
    let mut queue = EventQueue::new(0, entry_count);
    results.into_iter().for_each(|result| queue.push(result));
    std::iter::from_fn(|| queue.pop()).collect()
}

fn text_of(results: Vec<Followed>) -> String {
    let texts = events(0, results).into_iter().filter_map(|event| match event {
        Text(text) => Some(text),
        _ => None,
    });
    texts.collect()
}

#[test]
fn a_reply_is_shown_once_however_much_of_it_came_as_live_text() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let words: Vec<_> = (0..rng.usize(1..8)).map(|_| format!("é{} ", rng.u8(..))).collect();
        let streamed = words.iter().take(rng.usize(..=words.len())).enumerate();
        let mut results: Vec<_> = streamed.map(|(index, word)| live(index == 0, word)).collect();
        results.push(logged_reply(&words.concat()));
        assert_eq!(text_of(results), words.concat());
    }
}

#[test]
fn a_restarted_reply_starts_a_paragraph_unless_it_repeats_the_earlier_text() {
    assert_eq!(text_of(vec![live(true, "one"), live(true, "two")]), "one\n\ntwo");
    assert_eq!(text_of(vec![live(true, "one"), live(true, "one two")]), "one two");
}

#[test]
fn an_entry_of_an_unknown_type_is_passed_on_and_counts_towards_catching_up() {
    let [first, second] = [1, 2].map(|seq| entry(seq, json!({"type": "added_later"})));
    let result = logged(vec![first.clone(), second.clone()], "2");
    assert_eq!(events(1, vec![result]), [RawEntry(first), CaughtUp, RawEntry(second)]);
}

#[test]
fn a_log_that_is_empty_or_ends_in_damaged_entries_is_still_caught_up_with() {
    assert_eq!(events(0, vec![]), [CaughtUp]);
    assert_eq!(events(3, vec![logged(vec![], "2")]), []);
    assert_eq!(events(3, vec![logged(vec![], "3.5")]), [CaughtUp]);
}

#[test]
fn a_direct_call_and_its_outcome_have_the_same_id() {
    let started = json!({"type": "tool_started", "tool": "git", "arguments": {}, "by": "ann"});
    let finished = json!({
        "type": "tool_finished", "tool": "git", "started": 4, "text": "", "is_error": false,
    });
    let events = events(9, vec![logged(vec![entry(4, started), entry(6, finished)], "6")]);
    let [_, ToolCall { id: call, by, .. }, _, ToolOutcome { id: outcome, .. }] = &events[..] else {
        panic!("{events:?}")
    };
    assert_eq!((call, by.as_deref()), (outcome, Some("ann")));
}
