//! Finding the id of a request that cannot be parsed, so that its sender gets an answer.

use serde::Deserialize;
use serde::de::DeserializeOwned;

/// The id can still be read if the fault is in another field, such as half of a surrogate pair in a prompt.
pub(crate) fn id_in<Id: DeserializeOwned>(line: &[u8]) -> Option<Id> {
    #[derive(Deserialize)]
    struct Identified<Id> {
        id: Id,
    }
    serde_json::from_slice(line).ok().map(|Identified { id }| id)
}
