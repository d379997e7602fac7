//! Tool names and call ids in the forms that every provider accepts.

use std::collections::HashSet;

use wharfd_protocol::{Part, Reply};

/// The longest name of a tool or an argument.
pub(crate) const MAX_NAME_LENGTH: usize = 64;

/// Nine letters and digits is the only form of call id that every provider accepts.
pub(crate) const CALL_ID_LENGTH: usize = 9;

/// Replaces each character with an underscore, except ASCII letters, digits and those in `allowed`.
pub(crate) fn sanitize(name: &str, allowed: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && !allowed.contains(c), "_")
}

/// Gives every call in `reply` a name and a unique id, because results are matched to calls by id.
/// A call keeps its id unless that is empty, repeated or among `used_ids`.
pub(crate) fn fill_in_calls(reply: &mut Reply, used_ids: impl IntoIterator<Item = String>) {
    let mut used: HashSet<_> = used_ids.into_iter().chain([String::new()]).collect();
    for part in &mut reply.parts {
        let Part::ToolCall(call) = part else { continue };
        while !used.insert(call.id.clone()) {
            call.id = std::iter::repeat_with(fastrand::alphanumeric).take(CALL_ID_LENGTH).collect();
        }
        if call.name.is_empty() {
            call.name = "unnamed".into();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::call;

    #[test]
    fn a_call_keeps_its_id_unless_it_is_empty_repeated_or_used() {
        let parts = ["a", "", "a", "used", "b"].map(|id| call(id, "", "{}")).into();
        let mut reply = Reply { parts, ..Reply::default() };
        fill_in_calls(&mut reply, ["used".into()]);
        let ids = Vec::from_iter(reply.tool_calls().map(|call| &*call.id));
        assert_eq!([ids[0], ids[4]], ["a", "b"]);
        assert!(ids[1..4].iter().all(|id| id.len() == CALL_ID_LENGTH), "{ids:?}");
        assert_eq!(HashSet::<_>::from_iter(&ids).len(), 5);
        assert!(reply.tool_calls().all(|call| call.name == "unnamed"));
    }
}
