//! Getting one model's next reply, whatever the provider thinks of the conversation so far.
//!
//! No error that the conversation causes may repeat for ever. A refused request is sent again with
//! less in it, by the list in `remedies`. Each try starts from the whole conversation, and only the
//! one that is accepted is logged.

mod remedies;

use std::borrow::Cow;
use std::time::Duration;

use wharfd_store::{Event, Finish, GaveUp, Reply, TurnId};

use self::remedies::{Remedy, Suspects};
use crate::compaction::{Keep, Kind, Summarised};
use crate::error::{Failure, Objection};
use crate::request::{Message, Request};
use crate::{Client, Conversation, Model, ModelError, News, Preamble, ToolSpec, truncation};

/// How long to wait before a refused request is sent again as it was.
const PAUSE: Duration = Duration::from_millis(500);
/// The least room that a summary is planned for, unless the provider has objected to the size.
const LEAST_WINDOW: u64 = 16_000;

pub struct Consultation<'a> {
    pub client: &'a Client,
    pub model: &'a Model,
    pub conversation: &'a Conversation,
    pub turn: TurnId,
    pub preamble: Preamble<'a>,
    pub report: &'a (dyn Fn(News) + Sync),
}

/// What to log, in this order.
pub struct Answer {
    pub compacted: Option<Event>,
    pub reply: Option<Reply>,
}

/// How the provider has turned the conversation down.
struct Refusal<'a> {
    objection: Objection,
    words: &'a str,
    /// True if it failed in a way that is usually not the conversation's fault, such as with a 500.
    is_indirect: bool,
}

impl Consultation<'_> {
    /// The next reply or, if the context is nearly full, a compaction that makes room for it.
    pub async fn run(&self) -> Result<Answer, ModelError> {
        let conversation = self.conversation.as_seen_by(self.model);
        let tools = self.conversation.refused_tools(self.model, self.turn);
        let tools = without(self.preamble.tools, &tools);
        let preamble = Preamble { tools: &tools, ..self.preamble };
        Consultation { conversation: &conversation, preamble, ..*self }.answer().await
    }

    async fn answer(&self) -> Result<Answer, ModelError> {
        if let Some(summarised) = self.make_room().await? {
            return Ok(Answer { compacted: Some(summarised.into()), reply: None });
        }
        let first = self.ask().await;
        if let Some(refusal) = self.refusal(&first).await
            && let Some(answer) = self.step_down(&refusal).await?
        {
            return Ok(answer);
        }
        first.map(|reply| Answer { compacted: None, reply: Some(reply) })
    }

    async fn make_room(&self) -> Result<Option<Summarised>, ModelError> {
        let window = self.model.context_window;
        let for_reply = self.model.max_output_tokens.unwrap_or(0).clamp(window / 5, window / 2);
        let is_full = self.conversation.tokens(self.preamble) > window - for_reply;
        let plan = (is_full && !self.conversation.is_just_compacted())
            .then(|| self.conversation.compaction(self.turn, window, Keep::Recent));
        let Some(plan) = plan.flatten() else {
            return Ok(None);
        };
        let summarised = plan.summarise(self.client, self.model, self.report).await?;
        // A lesser kind is logged only once the provider has shown that it needs and accepts it.
        Ok(Some(summarised).filter(|it| it.kind == Kind::Summary))
    }

    /// `None` unless the conversation may be why the request did not get an answer.
    async fn refusal<'a>(&self, result: &'a Result<Reply, ModelError>) -> Option<Refusal<'a>> {
        let error = match result {
            Err(error) => error,
            Ok(reply) => {
                let words = "the provider declined two requests in a row";
                let refusal = Refusal { objection: Objection::Declined, words, is_indirect: false };
                return self.is_declined_again(reply).then_some(refusal);
            }
        };
        let is_indirect = error.failure != Failure::Refused;
        let is_cause = !is_indirect
            || (error.may_be_content && self.conversation.has_failed() && self.is_up().await);
        is_cause.then_some(Refusal {
            objection: error.objection,
            words: &error.message,
            is_indirect,
        })
    }

    /// Whether the model answers a request that has none of the conversation.
    async fn is_up(&self) -> bool {
        let messages = vec![Message::User("Reply with the word ok.".into())];
        let request = Request { system: "This is a connection test.".into(), tools: &[], messages };
        self.client.complete(self.model, &request, 0, &drop).await.is_ok()
    }

    async fn step_down(&self, refusal: &Refusal<'_>) -> Result<Option<Answer>, ModelError> {
        let is_too_large = matches!(refusal.objection, Objection::Tokens | Objection::Bytes);
        // The real window may be smaller than this request, whatever the config says.
        let least = if is_too_large { 0 } else { LEAST_WINDOW };
        let window =
            self.conversation.tokens(self.preamble).max(least).min(self.model.context_window);
        let plan = |keep| self.conversation.compaction(self.turn, window, keep);

        let suspects = Suspects::of(self, refusal.words);
        for remedy in suspects.remedies(refusal.objection) {
            (self.report)(News::Delay("the request was refused, so trying with less".into()));
            let (gave_up, summarised) = match remedy {
                Remedy::SendAgain => {
                    tokio::time::sleep(PAUSE).await;
                    (GaveUp::default(), None)
                }
                Remedy::LeaveOut(gave_up) => (gave_up, None),
                Remedy::Compact(keep) => {
                    let Some(plan) = plan(keep) else { continue };
                    let summarised = plan.summarise(self.client, self.model, self.report).await?;
                    (GaveUp::default(), Some(summarised))
                }
                Remedy::StartAfresh => {
                    let Some(plan) = plan(Keep::Prompt) else { continue };
                    (GaveUp::default(), Some(plan.without_summary()))
                }
            };
            let Some(mut reply) = self.try_with(&gave_up, summarised.as_ref(), refusal).await?
            else {
                continue;
            };
            if let Some(loss) = remedies::describe(&gave_up, summarised.as_ref().map(|it| it.kind))
            {
                let warning = format!("{loss}, because {}", refusal.words);
                tracing::warn!(model = self.model.id, warning, "a request was accepted with less");
                reply.warnings.push(warning);
            }
            reply.gave_up = Some(Box::new(gave_up)).filter(|it| **it != GaveUp::default());
            return Ok(Some(Answer { compacted: summarised.map(Event::from), reply: Some(reply) }));
        }
        Ok(None)
    }

    /// `None` if the provider refuses this try too.
    async fn try_with(
        &self,
        gave_up: &GaveUp,
        summarised: Option<&Summarised>,
        refusal: &Refusal<'_>,
    ) -> Result<Option<Reply>, ModelError> {
        let mut conversation = self.conversation.clone();
        conversation.give_up(gave_up, self.model, u64::MAX);
        if let Some(Summarised { summary, keep_from, .. }) = summarised {
            conversation.compact(summary.clone(), *keep_from);
        }
        let tools = without(self.preamble.tools, &gave_up.tools);
        let preamble = Preamble { tools: &tools, ..self.preamble };
        let request = conversation.request(preamble);
        let retries = if refusal.is_indirect { 0 } else { self.model.retries };
        match self.client.complete(self.model, &request, retries, self.report).await {
            Ok(reply) if self.is_declined_again(&reply) => Ok(None),
            Ok(reply) => Ok(Some(self.prepare_for_log(reply, &conversation))),
            Err(error) if error.failure == Failure::Refused => Ok(None),
            Err(error) if error.may_be_content && refusal.is_indirect => Ok(None),
            Err(error) => Err(error),
        }
    }

    async fn ask(&self) -> Result<Reply, ModelError> {
        let request = self.conversation.request(self.preamble);
        let mut reply =
            self.client.complete(self.model, &request, self.model.retries, self.report).await?;
        let earlier = self.conversation.last_step(self.turn);
        reply.warnings.extend(truncation::warning(&request, &reply, earlier));
        Ok(self.prepare_for_log(reply, self.conversation))
    }

    fn prepare_for_log(&self, mut reply: Reply, sent: &Conversation) -> Reply {
        self.conversation.name_calls(&mut reply);
        Reply { briefing: sent.news(self.preamble.briefing), ..reply }
    }

    /// A filter judges the whole conversation, so what it declined once gets each later prompt declined.
    fn is_declined_again(&self, reply: &Reply) -> bool {
        reply.finish == Finish::Refusal && self.conversation.was_declined()
    }
}

fn without<'a>(tools: &'a [ToolSpec], names: &[String]) -> Cow<'a, [ToolSpec]> {
    if names.is_empty() {
        return tools.into();
    }
    tools.iter().filter(|tool| !names.iter().any(|name| **name == *tool.name)).cloned().collect()
}
