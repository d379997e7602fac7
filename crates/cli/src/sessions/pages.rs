//! Fetches all the pages of a long result, and joins them into one. They are joined as JSON, so that
//! `--json` keeps any fields that this build does not know.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use wharfd_client::Client;
use wharfd_protocol::tools::{SessionDiff, SessionHistory, SessionList};
use wharfd_protocol::{Entry, Object, Result};

/// Stops after `request.limit` sessions. The result then has a `next_cursor` if there are more.
pub async fn sessions(host: &impl Client, mut request: SessionList) -> Result<Value> {
    let (limit, mut pages) = (request.limit.unwrap_or(usize::MAX), Pages::default());
    loop {
        pages.add(host.call_raw(None, request.clone()).await?.structured);
        let Position { next_cursor, sessions } = pages.position();
        let remaining = limit.saturating_sub(sessions.len());
        if next_cursor.is_none() || remaining == 0 {
            return Ok(pages.0.into());
        }
        (request.cursor, request.limit) = (next_cursor, Some(remaining));
    }
}

pub async fn diff(host: &impl Client, session: &str, mut request: SessionDiff) -> Result<Value> {
    let mut pages = Pages::default();
    loop {
        pages.add(host.call_raw(Some(session), request.clone()).await?.structured);
        request.cursor = pages.position().next_cursor;
        if request.cursor.is_none() {
            return Ok(pages.0.into());
        }
    }
}

/// Visits the log's entries after the one numbered `after`, except those of a type that this build does not
/// know.
pub async fn each_entry(
    host: &impl Client,
    session: &str,
    after: u64,
    mut visit: impl FnMut(Entry),
) -> Result<()> {
    let mut after = Some(after);
    while after.is_some() {
        let page = host.call_in(session, SessionHistory { after, limit: Some(1000) }).await?;
        page.entries.iter().filter_map(|raw| Entry::deserialize(raw).ok()).for_each(&mut visit);
        after = page.next_after;
    }
    Ok(())
}

#[derive(Default)]
struct Pages(Object);

/// The fields of a result that say how far the paging has got.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Position {
    next_cursor: Option<String>,
    sessions: Vec<IgnoredAny>,
}

impl Pages {
    fn position(&self) -> Position {
        Position::deserialize(&self.0).unwrap_or_default()
    }

    /// Appends the page's patch and lists. Any other field but `revision` takes its value from the latest page.
    fn add(&mut self, page: Value) {
        self.0.remove("next_cursor");
        let Value::Object(page) = page else { return };
        for (name, new) in page {
            match (self.0.get_mut(&name), new) {
                (Some(Value::String(text)), Value::String(more)) if name == "patch" => {
                    *text += &more
                }
                // A later revision would vouch for changes that the earlier pages did not show.
                (Some(_), _) if name == "revision" => {}
                // Every page of a diff repeats the whole of `left_out`.
                (Some(Value::Array(items)), Value::Array(more)) if name != "left_out" => {
                    items.extend(more)
                }
                (_, new) => drop(self.0.insert(name, new)),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn join(pages: [Value; 2]) -> Value {
        let mut joined = Pages::default();
        pages.into_iter().for_each(|page| joined.add(page));
        joined.0.into()
    }

    #[test]
    fn the_pages_of_a_diff_become_one_diff() {
        let joined = join([
            json!({"files": [1], "total_files": 2, "patch": "a", "next_cursor": "c", "left_out": ["x"]}),
            json!({"files": [2], "total_files": 2, "patch": "b", "left_out": ["x"]}),
        ]);
        assert_eq!(
            joined,
            json!({"files": [1, 2], "total_files": 2, "patch": "ab", "left_out": ["x"]})
        );
    }

    #[test]
    fn the_first_pages_revision_is_kept() {
        let joined = join([json!({"revision": "a"}), json!({"revision": "b"})]);
        assert_eq!(joined, json!({"revision": "a"}));
    }

    #[test]
    fn only_the_latest_cursor_is_kept() {
        let joined = join([json!({"next_cursor": "a"}), json!({"next_cursor": "b"})]);
        assert_eq!(joined, json!({"next_cursor": "b"}));
    }
}
