//! The identifiers of sessions, turns, approvals and terminals, and paths in a workspace.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Sixteen hexadecimal digits that nobody can guess.
pub fn random_hex() -> String {
    format!("{:016x}", getrandom::u64().expect("the system has random numbers"))
}

/// `s_` and 16 hex digits. An id is used as a file name, so every constructor checks this format.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
#[schemars(description = "")]
pub struct SessionId(String);

impl SessionId {
    pub fn generate() -> Self {
        Self(format!("s_{}", random_hex()))
    }

    pub fn parse(text: &str) -> Option<Self> {
        let digits = text.strip_prefix("s_")?;
        (digits.len() == 16 && digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
            .then(|| Self(text.to_owned()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for SessionId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(&text).ok_or_else(|| format!("{text:?} is not a session id"))
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A session's name for people. It never has the format of an id, so one argument can take either.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
#[schemars(description = "")]
pub struct SessionName(String);

impl SessionName {
    const MAX_CHARS: usize = 100;

    /// An adjective and an animal. From the fourth attempt on, a number of growing length is added,
    /// so that a caller who retries soon finds an unused name.
    pub fn generate(attempt: u32) -> Self {
        const ADJECTIVES: &str = "amber bold brave brisk calm clever coral crisp daring deft eager \
            fair fleet gentle glad golden hardy humble jolly keen kind lively lucky mellow merry \
            misty nimble noble patient plucky proud quick quiet rapid rosy salty sandy silver \
            sleek snug spry steady sunny swift tidy vivid warm wise witty young";
        const ANIMALS: &str = "albatross auk badger beaver bison crab crane curlew dolphin eel \
            egret falcon ferret finch fox gannet gecko gull hare heron ibis kestrel koala lemur \
            lynx marlin marten mink narwhal newt orca osprey otter owl panda pelican penguin \
            petrel plover puffin raven robin salmon seal stoat swan tern turtle walrus wren";
        let pick = |words: &'static str| {
            fastrand::choice(words.split_whitespace().collect::<Vec<_>>()).unwrap_or_default()
        };
        let pair = format!("{}-{}", pick(ADJECTIVES), pick(ANIMALS));
        match attempt {
            0..3 => Self(pair),
            _ => Self(format!("{pair}-{}", fastrand::u32(2..10u32.pow((attempt - 1).min(9))))),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for SessionName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let name = text.trim();
        if name.is_empty() || name.chars().count() > Self::MAX_CHARS {
            Err(format!("a name has 1 to {} characters", Self::MAX_CHARS))
        } else if name.contains(char::is_control) {
            Err("a name is one line with no control characters".into())
        } else if SessionId::parse(name).is_some() {
            Err("a name may not look like a session id".into())
        } else {
            Ok(Self(name.to_owned()))
        }
    }
}

impl fmt::Display for SessionName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Defines an id made of a prefix and the number of the log entry that started the turn or
/// approval, so the entry can be found without a lookup table.
macro_rules! entry_id {
    ($name:ident, $prefix:literal) => {
        #[derive(
            Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
        )]
        #[serde(try_from = "String", into = "String")]
        pub struct $name(pub u64);

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                text.strip_prefix($prefix)
                    .and_then(|seq| seq.parse().ok())
                    .map(Self)
                    .ok_or_else(|| format!("expected an id such as \"{}1\"", $prefix))
            }
        }

        impl From<$name> for String {
            fn from(id: $name) -> String {
                id.to_string()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}{}", $prefix, self.0)
            }
        }
    };
}

entry_id!(TurnId, "turn_");
entry_id!(ApprovalId, "approval_");

/// `term_` and the number of the log entry that started the terminal, so the log alone identifies
/// it.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(into = "String", try_from = "String")]
#[schemars(description = "")]
pub struct TerminalId(pub u64);

impl fmt::Display for TerminalId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "term_{}", self.0)
    }
}

impl From<TerminalId> for String {
    fn from(id: TerminalId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for TerminalId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let number = text.trim().strip_prefix("term_").and_then(|number| number.parse().ok());
        number.map(Self).ok_or("expected an id such as term_7")
    }
}

/// A path as a caller wrote it: relative to the workspace, or absolute.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(transparent)]
#[schemars(description = "")]
pub struct WorkspacePath(pub String);

impl fmt::Display for WorkspacePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.0)
    }
}

#[cfg(test)]
mod tests;
