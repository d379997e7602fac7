//! Idempotency keys. A call that repeats a key is not run again, and gets the first call's outcome.

use std::sync::Arc;

use serde_json::Value;
use sha2::{Digest, Sha256};
use wharfd_protocol::{Code, Error, Event, Idempotency, Object, Output, Result, ToolOutcome};
use wharfd_store::{KeyUse, Transaction};

use super::Call;
use crate::session::Session;

const MAX_KEY_BYTES: usize = 256;

/// The key, with a fingerprint of what the call asks for. Logs store the fingerprint, so the way in which
/// it is computed must not change. It ignores how long the caller waits, and the `PATH` that a bridge adds.
pub(super) fn of(key: String, tool: &str, arguments: &Object) -> Result<Idempotency> {
    if key.len() > MAX_KEY_BYTES {
        return Err(Code::InvalidArgument
            .because(format!("idempotency_key has at most {MAX_KEY_BYTES} bytes.")));
    }
    let mut asked = arguments.clone();
    asked.remove("wait_seconds");
    if let Value::Array(env) = asked.entry("env").or_insert(Value::Array(Vec::new())) {
        env.retain(|pair| !pair.as_str().is_some_and(|pair| pair.starts_with("PATH=")));
    }
    asked.sort_keys();
    let hash = Sha256::digest(format!("{tool} {}", Value::Object(asked)));
    Ok(Idempotency { key, fingerprint: hex::encode(&hash[..16]) })
}

impl Call {
    /// The number of the entry that first used this call's key, if there is one. Fails if that entry's
    /// call had other arguments.
    pub(crate) fn repeated_entry(&self, log: &mut Transaction) -> Result<Option<u64>> {
        let Some(Idempotency { key, .. }) = &self.idempotency else { return Ok(None) };
        let Some(first) = log.key_use(key)? else { return Ok(None) };
        self.check_is_repeat_of(Some(&first.idempotency))?;
        Ok(Some(first.seq))
    }

    /// Fails if this call's key was first used with other arguments.
    pub(crate) fn check_is_repeat_of(&self, first: Option<&Idempotency>) -> Result<()> {
        if self.idempotency.as_ref() == first {
            return Ok(());
        }
        Err(Code::InvalidArgument
            .because("This idempotency_key was used before with other arguments. Use a new key."))
    }
}

/// The logged outcome of the call that first used the key. If that call is still running, this waits for it.
/// `None` if it ended without one.
pub(super) async fn first_outcome(
    call: &Call,
    session: &Arc<Session>,
    KeyUse { idempotency, seq: intent }: KeyUse,
) -> Result<Option<Output>> {
    call.check_is_repeat_of(Some(&idempotency))?;
    let ended = async {
        session.state.wait_until(|state| !state.running_calls.contains(&intent)).await;
        session.replication.await_call(session, intent).await
    };
    call.wait_for(Some(f64::MAX), ended).await.ok_or_else(|| {
        Code::Unavailable.because("The first call with this key is still running. Call again.")
    })??;
    let logged = session.read(move |log| {
        log.seek(intent)?;
        for entry in log.entries() {
            if let Event::ToolFinished { started, outcome, .. } = entry?.event
                && started == Some(intent)
            {
                return Ok(Some(outcome));
            }
        }
        Ok(None)
    });
    match logged.await? {
        Some(ToolOutcome { text, result: Some(structured), image, .. }) => {
            Ok(Some(Output { structured, text, image }))
        }
        Some(failed) => Err(Error::from_body(&failed.text).unwrap_or_else(unknown_outcome)),
        None => Ok(None),
    }
}

pub(super) fn unknown_outcome() -> Error {
    Code::Unavailable.because(
        "The outcome of the first call with this key is unknown: the host was interrupted while it \
         ran. It was not run again. Check what it did, then use a new key.",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fingerprint(tool: &str, arguments: &str) -> String {
        of("key".into(), tool, &serde_json::from_str(arguments).unwrap()).unwrap().fingerprint
    }

    #[test]
    fn a_fingerprint_changes_only_with_what_the_call_asks_for() {
        let first = fingerprint("tool", r#"{"a": 1, "b": 2}"#);
        for (tool, arguments, is_same) in [
            ("tool", r#"{"b": 2, "a": 1}"#, true),
            ("tool", r#"{"a": 1, "b": 2, "wait_seconds": 5}"#, true),
            ("tool", r#"{"a": 1, "b": 2, "env": ["PATH=/bin"]}"#, true),
            ("tool", r#"{"a": 1, "b": 2, "env": ["MODE=test"]}"#, false),
            ("tool", r#"{"a": 1, "b": 3}"#, false),
            ("other", r#"{"a": 1, "b": 2}"#, false),
        ] {
            assert_eq!(fingerprint(tool, arguments) == first, is_same, "{tool} {arguments}");
        }
    }

    #[test]
    fn a_fingerprint_is_the_one_that_released_logs_hold() {
        assert_eq!(
            fingerprint("run_command", r#"{"command": "make"}"#),
            "40d3b1ff8a97a7f7734b0bf76292b3c4"
        );
    }
}
