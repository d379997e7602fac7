//! Laws that hold for the request that any log gives.

use fastrand::Rng;
use serde_json::json;
use wharfd_config::Provider;
use wharfd_protocol::{Entry, GaveUp};

use super::*;
use crate::conversation::{CallState, Keep, NextAction, SummaryKind};
use crate::fixtures::{call, model, outcome, outcome_with_image, reasoning};
use crate::providers::fixtures::{body, check_body};

const WINDOW: u64 = 2000;

/// Plays the host, the user and the models, and makes each of their choices at random.
struct Session {
    rng: Rng,
    log: Log,
    context: PromptContext,
    /// Whether the session has compactions and refusals, which change what was sent before.
    rewrites_history: bool,
    /// The messages of the latest request that got a reply.
    answered: Vec<String>,
}

impl Session {
    fn new(seed: u64, rewrites_history: bool) -> Self {
        let (rng, log) = (Rng::with_seed(seed), Log::new(WINDOW).prompt("first"));
        Self { rng, log, context: <_>::default(), rewrites_history, answered: Vec::new() }
    }

    fn prefix(&self) -> RequestPrefix<'_> {
        RequestPrefix { context: &self.context, ..prefix() }
    }

    fn asks_model(&self) -> bool {
        matches!(self.log.conversation.next_action(self.log.turn), NextAction::AskModel)
    }

    fn advance(&mut self) {
        let log = self.log.clone();
        self.log = match self.rng.u8(..20) {
            0 => log.steer("steering"),
            1 => log.notice("notice"),
            2 => {
                let early = [StopReason::Cancelled, StopReason::Error, StopReason::MaxSteps];
                log.end(self.rng.choice(early).unwrap()).prompt("after a stop")
            }
            3 => {
                self.context.date = format!("day {}", log.last_seq());
                log
            }
            4 if self.rewrites_history && self.asks_model() => self.compact(log),
            _ => self.take_next_action(log),
        };
    }

    fn compact(&mut self, log: Log) -> Log {
        let keep = self.rng.choice([Keep::Recent, Keep::PromptOnly]).unwrap();
        match self.log.conversation.compaction(log.turn, self.rng.u64(..WINDOW), keep) {
            Some(plan) => log.append(plan.with_summary("text", SummaryKind::Written, false).into()),
            None => log,
        }
    }

    fn take_next_action(&mut self, log: Log) -> Log {
        let (id, state) = match self.log.conversation.next_action(log.turn) {
            NextAction::Call(call, state) => (call.id.clone(), state.clone()),
            NextAction::End(Finish::Stopped) => return log.end(StopReason::Error).prompt("next"),
            NextAction::End(_) => return log.end(StopReason::EndTurn).prompt("next"),
            NextAction::AskModel => {
                self.answered = dialogue(&log.conversation, self.prefix());
                let (saw, reply) = (log.last_seq(), self.random_reply());
                let log = if self.rng.u8(..5) == 0 { log.steer("meanwhile") } else { log };
                return log.append(Event::Reply { saw, reply });
            }
        };
        match (state, self.rng.u8(..4)) {
            (CallState::New, 0) => log.ask(&id),
            (CallState::AwaitingApproval(approval), _) => log.decide(approval.0, self.rng.bool()),
            (CallState::New | CallState::Allowed, 1) => log.start(&id),
            (_, 2) => log.finish_with(&id, outcome_with_image("an image")),
            _ => log.finish_with(&id, outcome(&"漢".repeat(self.rng.usize(..400)))),
        }
    }

    /// A reply in any form that can reach the log.
    fn random_reply(&mut self) -> Reply {
        let (rng, conversation) = (&mut self.rng, &self.log.conversation);
        let provider = rng.choice(Provider::ALL).unwrap();
        let finish = match rng.u8(..8) {
            0 => Finish::MaxTokens,
            1 => Finish::Refusal,
            2 => Finish::Stopped,
            _ => Finish::Complete,
        };
        let mut parts = Vec::new();
        for _ in 0..if finish == Finish::Complete { rng.u8(1..4) } else { rng.u8(..2) } {
            parts.extend(rng.bool().then(|| reasoning_of(provider)));
            parts.push(if finish == Finish::Complete && rng.bool() {
                let id = rng.choice(["", "call_0", "call_1"]).unwrap();
                let name = rng.choice(["read", "", "functions.read file"]).unwrap();
                call(id, name, rng.choice([r#"{"a": 1}"#, "", r#"{"a": "#, "[]"]).unwrap())
            } else {
                said("text")
            });
        }
        let gave_up = (self.rewrites_history && rng.u8(..4) == 0).then(|| {
            let (results, messages) = conversation.unaccepted(self.log.turn);
            let images = conversation.sources_of_images();
            Box::new(GaveUp { reasoning: rng.bool(), images, results, messages, tools: vec![] })
        });
        let prompt_context = conversation.context_if_changed(&self.context);
        let mut reply = Reply { finish, gave_up, prompt_context, ..reply(provider, parts) };
        conversation.fill_in_calls(&mut reply);
        reply
    }
}

fn reasoning_of(provider: Provider) -> Part {
    reasoning(match provider {
        Provider::Openai => json!({"reasoning_content": "Hm."}),
        Provider::OpenaiResponses => json!({"type": "reasoning", "encrypted_content": "e"}),
        Provider::Anthropic => json!({"type": "thinking", "thinking": "Hm."}),
    })
}

/// A session that has run for a while, and is about to ask the model.
fn random_session(seed: u64) -> Session {
    let mut session = Session::new(seed, true);
    (0..seed % 40).for_each(|_| session.advance());
    while !session.asks_model() {
        session.advance();
    }
    session
}

fn assert_valid(conversation: &Conversation, prefix: RequestPrefix, seed: u64) {
    for provider in Provider::ALL {
        let body = body(provider, &conversation.as_seen_by(&model(provider)).request(prefix));
        assert_eq!(check_body(provider, &body), Ok(()), "seed {seed}, {provider:?}: {body:#}");
    }
}

#[test]
fn any_log_gives_a_valid_request_for_each_provider() {
    for seed in 0..200 {
        let session = random_session(seed);
        assert_valid(&session.log.conversation, session.prefix(), seed);
    }
}

#[test]
fn a_log_with_damaged_entries_still_gives_a_valid_request() {
    for seed in 0..200 {
        let mut session = random_session(seed);
        let mut entries = session.log.clone().end(StopReason::EndTurn).prompt("last").entries;
        let prompt = entries.pop();
        // A lost compaction would bring back call ids that later replies were free to use again.
        let is_compaction = |entry: &Entry| matches!(entry.event, Event::Compacted { .. });
        entries.retain(|entry| is_compaction(entry) || session.rng.u8(..5) > 0);
        let mut conversation = Conversation::new(WINDOW);
        entries.into_iter().chain(prompt).for_each(|entry| conversation.apply(entry));
        assert_valid(&conversation, session.prefix(), seed);
    }
}

#[test]
fn each_request_begins_with_the_last_one_that_was_answered() {
    for seed in 0..100 {
        let mut session = Session::new(seed, false);
        for _ in 0..30 {
            session.advance();
            let next = dialogue(&session.log.conversation, session.prefix());
            let answered = &session.answered;
            assert!(next.starts_with(answered), "seed {seed}: {answered:#?} became {next:#?}");
        }
    }
}
