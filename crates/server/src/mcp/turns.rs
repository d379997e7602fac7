//! Names a turn, and makes the calls about it that tasks and approvals share.

use std::fmt;
use std::str::FromStr;

use serde_json::Value;
use wharfd_client::{Client, parse_result};
use wharfd_protocol::tools::{
    SessionApprove, SessionCancel, SessionPrompt, SessionWait, TurnReport,
};
use wharfd_protocol::{Code, Error, Object, Output, Request, Result, TurnId};

use super::forms::Decision;

/// The argument that says how long a call waits for its turn.
pub(super) const WAIT_SECONDS: &str = "wait_seconds";
/// A value for that argument.
pub(super) const NO_WAIT: Option<f64> = Some(0.0);

/// Whether the tool's result is a [`TurnReport`].
pub(super) fn returns_report(tool: &str) -> bool {
    matches!(tool, SessionPrompt::TOOL | SessionWait::TOOL | SessionApprove::TOOL)
}

pub(super) fn parse_report(output: &Output) -> Result<TurnReport> {
    parse_result::<SessionWait>(&output.structured)
}

/// Reads `wait_seconds` from a client's arguments. Like the host, it accepts a number in a string.
pub(super) fn wait_seconds(arguments: &Object) -> Option<f64> {
    match arguments.get(WAIT_SECONDS)? {
        Value::String(text) => serde_json::from_str(text).ok(),
        value => value.as_f64(),
    }
}

/// A turn of a session. As text it is `session/turn`, which is also the id of the turn's task.
pub(super) struct TurnRef {
    pub session: String,
    turn_id: TurnId,
}

impl TurnRef {
    pub fn of(report: &TurnReport) -> Self {
        Self { session: report.session_id.to_string(), turn_id: report.turn_id }
    }

    /// Returns the turn's report as the host sent it, so that it can be passed on unchanged.
    pub async fn wait(&self, client: &impl Client, wait_seconds: Option<f64>) -> Result<Output> {
        let request = SessionWait { turn_id: Some(self.turn_id), wait_seconds };
        client.call_raw(Some(&self.session), request).await
    }

    /// Like [`TurnRef::wait`], but first applies the user's decision, if there is one.
    pub async fn decide_and_wait(
        &self,
        client: &impl Client,
        decision: Option<Decision>,
        wait_seconds: Option<f64>,
    ) -> Result<Output> {
        if let Some(Decision { approval_id, allow, remember }) = decision {
            let request = SessionApprove {
                reason: None,
                approval_id,
                allow,
                remember: Some(remember),
                wait_seconds,
            };
            match client.call_raw(Some(&self.session), request).await {
                // Someone else decided first.
                Err(error) if error.code == Code::NotFound => {}
                outcome => return outcome,
            }
        }
        self.wait(client, wait_seconds).await
    }

    /// Does nothing if the turn has ended.
    pub async fn cancel(&self, client: &impl Client) -> Result<()> {
        client.call_in(&self.session, SessionCancel { turn_id: Some(self.turn_id) }).await.map(drop)
    }
}

impl fmt::Display for TurnRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.session, self.turn_id)
    }
}

impl FromStr for TurnRef {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts =
            text.split_once('/').filter(|(session, turn)| !session.is_empty() && !turn.is_empty());
        let (session, turn) = parts
            .ok_or_else(|| Code::NotFound.because(format!("There is no task or turn {text:?}.")))?;
        let turn_id = TurnId::try_from(turn.to_owned()).map_err(|reason| {
            Code::InvalidArgument.because(format!("The turn in {text:?} is invalid: {reason}."))
        })?;
        Ok(Self { session: session.into(), turn_id })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_turn_is_written_as_it_is_parsed() {
        for (text, error) in [
            ("s_0123456789abcdef/turn_7", None),
            ("a name/turn_1", None),
            ("nothing", Some(Code::NotFound)),
            ("/turn_1", Some(Code::NotFound)),
            ("name/", Some(Code::NotFound)),
            ("name/7", Some(Code::InvalidArgument)),
        ] {
            let written = text.parse::<TurnRef>().map(|turn| turn.to_string());
            assert_eq!(written.map_err(|error| error.code), error.map_or(Ok(text.into()), Err));
        }
    }

    #[test]
    fn a_wait_may_be_a_number_or_a_string_that_holds_one() {
        for (given, expected) in [
            (json!(0), Some(0.0)),
            (json!(1.5), Some(1.5)),
            (json!("0"), Some(0.0)),
            (json!(" 5 "), Some(5.0)),
            (json!(""), None),
            (json!("inf"), None),
            (json!(null), None),
        ] {
            let arguments = Object::from_iter([(WAIT_SECONDS.into(), given)]);
            assert_eq!(wait_seconds(&arguments), expected, "{arguments:?}");
        }
    }
}
