//! The items of a conversation, and the state of each tool call.

use std::sync::LazyLock;

use wharfd_protocol::{
    ApprovalId, Finish, Image, Reply, StopReason, ToolCall, ToolOutcome, TurnId,
};

#[derive(Clone)]
pub(super) struct Item {
    /// The number of the item's log entry.
    pub seq: u64,
    pub turn: TurnId,
    pub content: Content,
}

#[derive(Clone)]
pub(super) enum Content {
    /// A prompt with its images, or steering text.
    User(String, Vec<Image>),
    /// A part of the record of what an outside agent did.
    Outside(String),
    /// A message from the host, such as a report of direct calls.
    Notice(String),
    /// The turn ended before the model was done.
    Stopped(StopReason),
    /// A reply, and the state of each of its calls.
    Step(Box<Reply>, Vec<CallState>),
}

#[derive(Debug, Clone)]
pub enum CallState {
    New,
    AwaitingApproval(ApprovalId),
    Allowed,
    /// Holds the result that the model is given.
    Denied(ToolOutcome),
    /// The call's intent is logged as the entry with this number, but its outcome is not.
    Started(u64),
    Finished(ToolOutcome),
}

impl Item {
    /// Whether this is text that the user sent in `turn`, as its prompt or by steering.
    pub fn is_prompt_of(&self, turn: TurnId) -> bool {
        self.turn == turn && matches!(self.content, Content::User(..))
    }

    /// Whether this is a reply which proves that the provider accepted everything before it.
    pub fn is_accepted_reply(&self) -> bool {
        self.reply().is_some_and(|it| matches!(it.finish, Finish::Complete | Finish::MaxTokens))
    }

    pub fn stop_reason(&self) -> Option<StopReason> {
        if let Content::Stopped(reason) = self.content { Some(reason) } else { None }
    }

    /// The item's calls, each with the result that the model is given.
    pub fn calls(&self) -> impl Iterator<Item = (&ToolCall, &ToolOutcome)> {
        let step = if let Content::Step(reply, calls) = &self.content {
            Some((reply, calls))
        } else {
            None
        };
        let pairs = step.into_iter().flat_map(|(reply, calls)| reply.tool_calls().zip(calls));
        pairs.map(|(call, state)| (call, state.outcome()))
    }

    pub fn reply(&self) -> Option<&Reply> {
        if let Content::Step(reply, _) = &self.content { Some(reply) } else { None }
    }
}

fn failure(text: &str) -> ToolOutcome {
    ToolOutcome { text: text.into(), is_error: true, ..ToolOutcome::default() }
}

impl CallState {
    pub(super) fn denied(reason: Option<String>) -> Self {
        let denied = "Denied: the user did not allow this call.";
        Self::Denied(failure(&match reason {
            Some(reason) => format!("{denied} They say: {reason}"),
            None => format!("{denied} Do not try it again in another form."),
        }))
    }

    /// The result that the model is given. A call with no logged outcome gets an explanation.
    pub fn outcome(&self) -> &ToolOutcome {
        static NOT_RUN: LazyLock<ToolOutcome> =
            LazyLock::new(|| failure("Not run: the turn was stopped before this call."));
        static UNKNOWN: LazyLock<ToolOutcome> = LazyLock::new(|| {
            failure(
                "Outcome unknown: the host was interrupted while this call ran. It may have taken \
                 effect in whole or in part, and was not run again. Check before you repeat it.",
            )
        });
        match self {
            Self::New | Self::AwaitingApproval(_) | Self::Allowed => &NOT_RUN,
            Self::Started(_) => &UNKNOWN,
            Self::Denied(outcome) | Self::Finished(outcome) => outcome,
        }
    }
}

/// The note that the model gets after a turn that ended early. Without the note, the model would
/// assume that it still has to carry out that turn's request.
pub(super) fn stop_note(stop_reason: StopReason) -> &'static str {
    match stop_reason {
        StopReason::Cancelled => {
            "[The user cancelled the turn above. What they asked in it, including any later \
             guidance, is withdrawn: do not carry it out unless they ask again.]"
        }
        StopReason::CheckFailed => "[The turn above ended, and the check still did not pass.]",
        StopReason::MaxCost => {
            "[The turn above reached its limit of cost before it was finished. Take up what was asked \
             in it only if the user now wants you to.]"
        }
        StopReason::MaxSteps | StopReason::MaxTokens => {
            "[The turn above reached its limit of steps or tokens before it was finished. Take up \
             what was asked in it only if the user now wants you to.]"
        }
        _ => {
            "[The turn above failed with an error before it was finished. Take up what was asked \
             in it only if the user now wants you to.]"
        }
    }
}
