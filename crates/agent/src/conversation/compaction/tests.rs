use wharfd_protocol::StopReason;

use super::*;
use crate::conversation::fixtures::{Log, dialogue, log, prefix};

/// A fifth of this window holds several short items, but no item of [`long`] text.
const WINDOW: u64 = 1000;

fn long() -> String {
    "x".repeat(900)
}

fn plan(log: &Log, keep: Keep) -> Option<Compaction<'_>> {
    log.conversation.compaction(log.turn, WINDOW, keep)
}

fn summary(log: &Log, keep: Keep) -> Summary {
    plan(log, keep).unwrap().with_summary("Text.", SummaryKind::Written, false)
}

#[test]
fn the_cut_keeps_what_fits_and_what_the_model_has_not_read() {
    let history = || log("one").say(&long()).prompt("two");
    let unread = || history().call(&["a"]).finish("a", &long());
    for (case, log, keep, keep_from) in [
        ("short items", history().say("2").prompt("three"), Keep::Recent, Some(3)),
        ("only the prompt", history().say("2").prompt("three"), Keep::PromptOnly, Some(5)),
        ("a long prompt", log("one").say("1").prompt(&long()), Keep::Recent, Some(3)),
        ("a long unread result", unread(), Keep::Recent, Some(4)),
        ("steering after it", unread().steer("wait"), Keep::Recent, Some(4)),
        ("no item", unread(), Keep::PromptOnly, Some(6)),
        ("a notice before the prompt", history().notice("n"), Keep::Recent, Some(3)),
        ("everything fits", log("one").say("1").prompt("two"), Keep::Recent, None),
        ("nothing but a prompt", log(&long()).steer("now"), Keep::PromptOnly, None),
        ("an earlier summary", history().compact("Old", 3), Keep::PromptOnly, Some(3)),
    ] {
        assert_eq!(plan(&log, keep).map(|it| it.without_summary().keep_from), keep_from, "{case}");
    }
}

#[test]
fn the_transcript_says_how_much_of_it_the_provider_has_accepted() {
    let log = log("one").compact("Old", 1).say("1").prompt("two").call(&["a"]).finish("a", "ok");
    let Transcript { text, accepted_bytes } = plan(&log, Keep::PromptOnly).unwrap().transcript();
    assert_eq!(
        text.split_at(accepted_bytes),
        ("Old\n\nUser: one\nAgent: 1\nUser: two\nAgent: \n", "Call: read {}\nResult: ok\n")
    );
}

#[test]
fn the_current_request_survives_repeated_compactions_but_not_its_turn() {
    let mut log = log("Keep the old API.");
    for id in ["a", "b", "c"] {
        log = log.call(&[id]).finish(id, "ok");
        let compacted = summary(&log, Keep::PromptOnly).into();
        log = log.append(compacted);
        let expected = "user: [Summary of the conversation so far]\nText.".to_owned()
            + TASK_HEADING
            + "Keep the old API.";
        assert_eq!(dialogue(&log.conversation, prefix()), [expected]);
    }
    let log = log.say("Done.").prompt("next");
    assert!(!summary(&log, Keep::PromptOnly).text.contains("old API"));
}

#[test]
fn a_summary_repeats_only_the_stop_notes_that_the_model_has_not_answered() {
    let cancelled = log("Delete src.").end(StopReason::Cancelled).prompt("next");
    let note = stop_note(StopReason::Cancelled);
    assert!(summary(&cancelled, Keep::PromptOnly).text.contains(note));
    assert!(!summary(&cancelled.say("ok").prompt("more"), Keep::PromptOnly).text.contains(note));
}

#[test]
fn a_partial_summary_names_the_calls_whose_results_were_refused() {
    let log = log("go").call(&["a"]).finish("a", "refused");
    let plan = plan(&log, Keep::PromptOnly).unwrap();
    let text = plan.with_summary("Text.", SummaryKind::Written, true).text;
    assert!(text.contains("It began with your calls of read: do not repeat them.]"), "{text}");
}

#[test]
fn a_long_summary_and_a_long_request_each_get_an_eighth_of_the_window() {
    let log = log(&long()).call(&["a"]).finish("a", "ok");
    let plan = plan(&log, Keep::PromptOnly).unwrap();
    let text = plan.with_summary(&"Z".repeat(900), SummaryKind::Written, false).text;
    assert_eq!(["Z", "x"].map(|it| text.matches(it).count()), [374, 374]);
}
