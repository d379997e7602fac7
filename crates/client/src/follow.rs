//! Following a session from another process, as the story that a terminal or an editor shows.

use std::collections::VecDeque;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use wharfd_protocol::{
    Approval, Code, Entry, Event, Object, Part, Result, StopReason, ToolOutcome, TurnId, remark,
};

use crate::{Absent, Remote, object};

const RETRY: Duration = Duration::from_millis(250);

pub enum Beat {
    /// An entry as it is stored. What it means follows.
    Entry(Value),
    Prompt {
        text: String,
        by: String,
        turn: Option<TurnId>,
    },
    /// More of what the agent says. No piece is told twice.
    Text(String),
    /// `by` is set for a direct call.
    Call {
        id: String,
        tool: String,
        arguments: Object,
        by: Option<String>,
    },
    Outcome {
        id: String,
        tool: String,
        outcome: ToolOutcome,
    },
    Asks {
        call_id: String,
        approval: Approval,
    },
    /// The approval is no longer pending.
    Settled,
    Remark(String),
    Ended {
        turn: Option<TurnId>,
        stop_reason: StopReason,
        error: Option<String>,
    },
    /// All that had happened when following began has been told.
    CaughtUp,
    /// The host does not answer. Following goes on when it does.
    Waiting(String),
}

pub struct Follower {
    remote: Remote,
    session: String,
    cursor: String,
    /// The last entry that there was when following began, until it has been told.
    backlog: Option<u64>,
    is_waiting: bool,
    /// What has been told of the reply that is being written.
    told: String,
    beats: VecDeque<Beat>,
}

impl Follower {
    /// Follows the session of this `session_status`, from after the entry numbered `after`.
    pub fn new(remote: &Remote, status: &Value, after: u64) -> Self {
        let mut follower = Self {
            // Watching is no reason to bring back a host that was stopped.
            remote: remote.when_absent(Absent::Revive),
            session: status["session_id"].as_str().unwrap_or_default().into(),
            cursor: after.to_string(),
            backlog: status["entry_count"].as_u64(),
            is_waiting: false,
            told: String::new(),
            beats: VecDeque::new(),
        };
        follower.reached(after);
        follower
    }

    /// Nothing is lost if the future is dropped.
    pub async fn next(&mut self) -> Result<Beat> {
        loop {
            if let Some(beat) = self.beats.pop_front() {
                return Ok(beat);
            }
            match self
                .remote
                .ask("session_follow", json!({"session_id": self.session, "cursor": self.cursor}))
                .await
            {
                Ok(news) => self.take(news),
                Err(error) if error.code != Code::Unavailable => return Err(error),
                Err(error) if !std::mem::replace(&mut self.is_waiting, true) => {
                    return Ok(Beat::Waiting(error.message));
                }
                Err(_) => tokio::time::sleep(RETRY).await,
            }
        }
    }

    fn take(&mut self, mut news: Value) {
        (self.cursor, self.is_waiting) =
            (news["cursor"].as_str().unwrap_or_default().into(), false);
        for stored in news["entries"].as_array_mut().map(std::mem::take).unwrap_or_default() {
            // A later host may log what this build does not know.
            let (seq, entry) = (stored["seq"].as_u64(), Entry::deserialize(&stored));
            self.beats.push_back(Beat::Entry(stored));
            entry.into_iter().for_each(|entry| self.tell(entry));
            self.reached(seq.unwrap_or_default());
        }
        // The last entries may be damaged.
        self.reached(
            self.cursor.split('.').next().and_then(|seq| seq.parse().ok()).unwrap_or_default(),
        );
        match news["text"]["text"].as_str() {
            Some(text) if news["text"]["first"] == true => self.say(text.into()),
            Some(more) => self.say(format!("{}{more}", self.told)),
            None => {}
        }
    }

    fn reached(&mut self, seq: u64) {
        self.beats.extend(self.backlog.take_if(|last| seq >= *last).map(|_| Beat::CaughtUp));
    }

    /// Tells what is new in the reply so far, or all of it if the model has started again.
    fn say(&mut self, so_far: String) {
        let more =
            so_far.strip_prefix(&self.told).map_or_else(|| format!("\n\n{so_far}"), str::to_owned);
        self.beats
            .extend((!more.trim_start_matches("\n\n").is_empty()).then_some(Beat::Text(more)));
        self.told = so_far;
    }

    fn tell(&mut self, entry: Entry) {
        let (remarked, Entry { seq, turn_id: turn, by, event, .. }) = (remark(&entry), entry);
        if matches!(
            event,
            Event::ApprovalDecided { .. } | Event::CancelRequested | Event::TurnEnded { .. }
        ) {
            self.beats.push_back(Beat::Settled);
        }
        self.beats.extend(remarked.map(Beat::Remark));
        let beat = match event {
            Event::TurnStarted { text, .. } | Event::Steered { text } => {
                Beat::Prompt { text, by: by.unwrap_or_default(), turn }
            }
            Event::Reply { reply, .. } => {
                let texts = reply.parts.iter().filter_map(|part| {
                    if let Part::Text { text, .. } = part { Some(&**text) } else { None }
                });
                self.say(texts.collect());
                self.told.clear();
                return self.beats.extend(reply.tool_calls().map(|call| Beat::Call {
                    id: call.id.clone(),
                    tool: call.name.clone(),
                    arguments: call.parse_arguments().unwrap_or_default(),
                    by: None,
                }));
            }
            Event::ToolStarted { tool, call_id: None, arguments, .. } => {
                Beat::Call { id: seq.to_string(), tool, arguments: object(arguments), by }
            }
            Event::ToolFinished { tool, call_id, started, outcome } => Beat::Outcome {
                id: call_id.unwrap_or(started.unwrap_or(seq).to_string()),
                tool,
                outcome,
            },
            Event::ApprovalRequested { call_id, approval } => Beat::Asks { call_id, approval },
            Event::TurnEnded { stop_reason, error, .. } => {
                self.told.clear();
                Beat::Ended { turn, stop_reason, error }
            }
            _ => return,
        };
        self.beats.push_back(beat);
    }
}

/// The number of the entry that an id such as `turn_7` or `approval_9` stands for.
pub fn entry_of(id: &Value) -> Option<u64> {
    id.as_str()?.rsplit_once('_')?.1.parse().ok()
}

/// A call in one line: the tool, and the argument that says most about it.
pub fn headline(tool: &str, arguments: &Object) -> String {
    let telling = ["title", "command", "args", "pattern", "path", "from", "terminal_id"];
    let subject = match telling.iter().find_map(|name| arguments.get(*name)) {
        Some(Value::String(text)) => text.clone(),
        Some(Value::Array(words)) => {
            words.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
        }
        _ if arguments.is_empty() => return tool.into(),
        _ => json!(arguments).to_string(),
    };
    let line = format!("{:.120}", subject.trim().lines().next().unwrap_or_default());
    format!("{tool} {line}{}", if line.len() < subject.trim().len() { "…" } else { "" })
}
