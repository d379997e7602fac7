//! The `[[notify]]` tables: who is told when a turn ends or needs approval.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use url::Url;
use wharfd_protocol::Receivers;

use crate::environment::Environment;
use crate::error::ConfigError;

/// The least that Standard Webhooks allows.
const SHORTEST_KEY: usize = 24;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct NotifyTable {
    url: Option<String>,
    command: Option<String>,
    events: Option<Vec<NotifyEvent>>,
    secret_env: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum NotifyEvent {
    NeedsApproval,
    TurnEnded,
}

/// It is not `Debug`, because a URL or a command may hold a secret.
pub struct Receiver {
    /// Stands for the receiver in sessions' logs.
    pub id: String,
    pub target: Target,
    events: Vec<NotifyEvent>,
}

pub enum Target {
    /// With a key, requests are signed.
    Url(Url, Option<Vec<u8>>),
    /// Shell text.
    Command(String),
}

pub(crate) fn resolve(
    tables: &[NotifyTable],
    environment: &Environment,
) -> Result<Vec<Receiver>, ConfigError> {
    let mut receivers = Vec::<Receiver>::new();
    for (number, table) in (1..).zip(tables) {
        let wrong = |why: &str| ConfigError(format!("[[notify]] number {number}: {why}"));
        let receiver = table.resolve(environment).map_err(|why| wrong(&why))?;
        if receivers.iter().any(|earlier| earlier.id == receiver.id) {
            return Err(wrong("an earlier table has the same url or command"));
        }
        receivers.push(receiver);
    }
    Ok(receivers)
}

/// Who is to be told of the events of a turn that starts now.
pub fn receivers_of_turn(receivers: &[Receiver]) -> Receivers {
    let of = |event| {
        receivers.iter().filter(|it| it.events.contains(&event)).map(|it| it.id.clone()).collect()
    };
    Receivers {
        needs_approval: of(NotifyEvent::NeedsApproval),
        turn_ended: of(NotifyEvent::TurnEnded),
    }
}

impl NotifyTable {
    fn resolve(&self, environment: &Environment) -> Result<Receiver, String> {
        let (text, target) = match (&self.url, &self.command) {
            (Some(text), None) => {
                let url =
                    Url::parse(text).ok().filter(|it| ["http", "https"].contains(&it.scheme()));
                let key =
                    self.secret_env.as_ref().map(|name| key(name, environment)).transpose()?;
                (text, Target::Url(url.ok_or("url must be an http or https URL")?, key))
            }
            (None, Some(_)) if self.secret_env.is_some() => {
                return Err("secret_env goes with url".into());
            }
            (None, Some(text)) if !text.trim().is_empty() => (text, Target::Command(text.clone())),
            _ => return Err("it needs url or command, and not both".into()),
        };
        let all = vec![NotifyEvent::NeedsApproval, NotifyEvent::TurnEnded];
        let id = hex::encode(&Sha256::digest(text)[..4]);
        Ok(Receiver { id, target, events: self.events.clone().unwrap_or(all) })
    }
}

fn key(variable: &str, environment: &Environment) -> Result<Vec<u8>, String> {
    let secret = environment.trimmed(variable).ok_or(format!("{variable} is not set"))?;
    let key = BASE64_STANDARD.decode(secret.strip_prefix("whsec_").unwrap_or(&secret)).ok();
    key.filter(|key| key.len() >= SHORTEST_KEY).ok_or(format!(
        "{variable} must be whsec_ and at least {SHORTEST_KEY} bytes in base64. To make one: \
         echo whsec_$(openssl rand -base64 32)"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_table_is_refused_without_showing_its_secrets() {
        let environment = Environment::with(&[("SHORT", "whsec_c2VjcmV0")]);
        for (table, expected) in [
            ("events = []", "url or command"),
            ("url = 'http://a'\ncommand = 'b'", "not both"),
            ("url = 'ftp://secret'", "http or https"),
            ("command = 'a'\nsecret_env = 'SHORT'", "goes with url"),
            ("url = 'http://a'\nsecret_env = 'NONE'", "NONE is not set"),
            ("url = 'http://a'\nsecret_env = 'SHORT'", "at least 24 bytes"),
            ("command = 'twice'", "the same url or command"),
        ] {
            let table: NotifyTable = toml::from_str(table).unwrap();
            let error = resolve(&[table.clone(), table], &environment).err().unwrap().0;
            assert!(error.contains(expected), "{error}");
            assert!(!error.contains("//secret") && !error.contains("c2VjcmV0"), "{error}");
        }
    }
}
