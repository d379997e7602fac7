mod random_logs;

use wharfd_protocol::{Event, StopReason};

use super::*;
use crate::conversation::fixtures::{Log, PROVIDER, dialogue, log, prefix};
use crate::fixtures::{reply, said};

/// Checks the messages of the next request. In `expected`, a `*` stands for any text.
#[track_caller]
fn check(log: Log, expected: &[&str]) {
    let actual = dialogue(&log.conversation, prefix());
    let matches = |(line, pattern): (&String, &&str)| match pattern.split_once('*') {
        Some((start, end)) => line.starts_with(start) && line.ends_with(end),
        None => line == pattern,
    };
    assert!(
        actual.len() == expected.len() && actual.iter().zip(expected).all(matches),
        "{actual:#?}"
    );
}

#[test]
fn consecutive_user_text_is_one_message_with_notices_first() {
    check(
        log("go").steer("now").notice("A file changed."),
        &["user: A file changed.\n\ngo\n\nnow"],
    );
}

#[test]
fn text_that_the_model_has_not_read_goes_after_its_reply_and_results() {
    let overtaken = Event::Reply { saw: 1, reply: reply(PROVIDER, [said("Done.")]) };
    check(log("go").steer("wait").append(overtaken), &["user: go", "agent: Done.", "user: wait"]);
    check(
        log("go").call(&["a"]).steer("wait").finish("a", "ok"),
        &["user: go", "agent:", "a: ok", "user: wait"],
    );
}

#[test]
fn a_call_with_no_outcome_gets_the_reason_as_its_result() {
    check(
        log("go").call(&["a", "b", "c", "d"]).ask("a").decide(3, false).start("b").ask("c"),
        &["user: go", "agent:", "a: Denied*", "b: Outcome unknown*", "c: Not run*", "d: Not run*"],
    );
}

#[test]
fn a_turn_that_ended_early_gets_a_placeholder_reply_and_a_note() {
    for (stop_reason, note) in [
        (StopReason::Cancelled, "user: [The user cancelled*]\n\nnext"),
        (StopReason::MaxSteps, "user: [The turn above reached its limit*]\n\nnext"),
        (StopReason::Error, "user: [The turn above failed*]\n\nnext"),
    ] {
        check(log("go").end(stop_reason).prompt("next"), &["user: go", "agent: [No reply]", note]);
    }
}

#[test]
fn a_reply_that_was_cut_off_or_declined_gets_only_its_own_note() {
    for (finish, stop_reason, note) in [
        (Finish::MaxTokens, StopReason::MaxTokens, CUT_BY_LIMIT),
        (Finish::Refusal, StopReason::Refusal, DECLINED),
    ] {
        check(
            log("go").reply(Reply { finish, ..Reply::default() }).end(stop_reason).prompt("next"),
            &["user: go", "agent: [No reply]", &format!("user: {note}\n\nnext")],
        );
    }
}

#[test]
fn a_summary_replaces_the_entries_before_those_that_are_kept() {
    let log = log("one").say("1").prompt("two").call(&["a"]).finish("a", "ok");
    check(log.clone().compact("Summary", 3), &["user: Summary\n\ntwo", "agent:", "a: ok"]);
    check(log.compact("Old", 3).compact("New", 4), &["user: New", "agent:", "a: ok"]);
}

#[test]
fn a_log_that_has_lost_its_first_prompt_still_starts_with_the_user() {
    check(Log::new(1000).say("Done.").prompt("next"), &["user: [*]", "agent: Done.", "user: next"]);
}

#[test]
fn a_lost_prompt_between_two_replies_gets_a_placeholder() {
    let expected = ["user: one", "agent: 1", "user: [A message is lost here.]", "agent: 2"];
    check(log("one").say("1").say("2"), &expected);
}

#[test]
fn a_changed_context_is_a_notice_and_leaves_the_system_prompt_alone() {
    let [monday, tuesday] =
        ["Monday", "Tuesday"].map(|it| PromptContext { date: it.into(), ..<_>::default() });
    let told = Reply { prompt_context: Some(monday.into()), ..reply(PROVIDER, [said("1")]) };
    let Log { conversation, .. } = log("one").reply(told).prompt("two");
    let prefix = RequestPrefix { context: &tuesday, ..prefix() };
    assert!(conversation.request(prefix).system.ends_with("Today is Monday."));
    assert_eq!(
        dialogue(&conversation, prefix)[2],
        "user: [Update to your instructions: Today is Tuesday.]\n\ntwo"
    );
}
