use super::fixtures::{Log, PROVIDER, log};
use super::*;
use crate::fixtures::{reply, said};

fn next_action(log: &Log) -> String {
    match log.conversation.next_action(log.turn) {
        NextAction::AskModel => "ask".into(),
        NextAction::Call(call, CallState::Denied(_)) => format!("{} Denied", call.id),
        NextAction::Call(call, state) => format!("{} {state:?}", call.id),
        NextAction::End(finish) => format!("end {finish:?}"),
    }
}

#[test]
fn the_next_action_follows_from_the_entries_alone() {
    let calling = || log("go").call(&["a", "b"]);
    let cut_off = Reply { finish: Finish::MaxTokens, ..reply(PROVIDER, [said("Hal")]) };
    let overtaken = Event::Reply { saw: 1, reply: reply(PROVIDER, [said("Done.")]) };
    for (log, expected) in [
        (log("go"), "ask"),
        (log("go").say("Done."), "end Complete"),
        (log("go").reply(cut_off), "end MaxTokens"),
        (calling(), "a New"),
        (calling().steer("wait"), "a New"),
        (calling().ask("a"), "a AwaitingApproval(ApprovalId(3))"),
        (calling().ask("a").decide(3, true), "a Allowed"),
        (calling().ask("a").decide(3, false), "a Denied"),
        (calling().start("a"), "a Started(3)"),
        (calling().finish("a", "ok"), "b New"),
        (calling().finish("a", "ok").finish("b", "ok"), "ask"),
        // The model must read steering text, even if it arrived during what was to be the last reply.
        (log("go").say("Done.").steer("more"), "ask"),
        (log("go").steer("more").append(overtaken), "ask"),
        // The calls of an earlier turn are never run.
        (calling().end(StopReason::Cancelled).prompt("next"), "ask"),
        // An entry that refers to a missing one is ignored.
        (calling().finish("unknown", "ok").decide(9, true), "a New"),
    ] {
        assert_eq!(next_action(&log), expected, "{:#?}", log.entries);
    }
}

#[test]
fn an_entry_outside_a_turn_is_only_counted() {
    let mut log = log("go").call(&["a"]);
    let direct_call = Entry { turn_id: None, ..log.clone().start("a").entries.remove(2) };
    log.conversation.apply(direct_call);
    assert_eq!((log.conversation.last_seq(), &*next_action(&log)), (3, "a New"));
    assert!(!log.conversation.call_advanced_after(0));
}

#[test]
fn the_results_of_one_step_share_a_third_of_the_window() {
    let long = "x".repeat(50_000);
    let log = Log::new(9000).prompt("go").call(&["a", "b", "c"]);
    let log = log.finish("a", "short").finish("b", &long).finish("c", &long);
    let results = Vec::from_iter(log.conversation.items[1].calls().map(|(_, it)| &it.text));
    assert_eq!(results[0], "short");
    for result in &results[1..] {
        assert!((4400..4600).contains(&result.len()), "{}", result.len());
        let note = "\n[The middle was cut to fit your context. Ask for less at a time.]";
        assert!(result.ends_with(note));
    }
}

#[test]
fn reply_texts_are_those_of_one_turn_from_the_latest() {
    let log = log("one").say("old").prompt("two").say("first").steer("more").say("second");
    assert_eq!(Vec::from_iter(log.conversation.reply_texts(log.turn)), ["second", "first"]);
}

#[test]
fn a_context_is_stored_again_only_after_a_change_or_a_compaction() {
    let [monday, tuesday] =
        ["Monday", "Tuesday"].map(|it| PromptContext { date: it.into(), ..<_>::default() });
    let prompt_context = Some(monday.clone().into());
    let told = log("go").reply(Reply { prompt_context, ..reply(PROVIDER, [said("a")]) });
    for (log, current, is_stored) in [
        (log("go"), &monday, true),
        (told.clone(), &monday, false),
        (told.clone(), &tuesday, true),
        (told.compact("Summary", 2), &monday, true),
    ] {
        assert_eq!(log.conversation.context_if_changed(current).is_some(), is_stored);
    }
}
