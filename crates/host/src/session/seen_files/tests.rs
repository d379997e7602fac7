use wharfd_protocol::{Reply, ToolOutcome, TurnId};

use super::*;

fn finished(version: &str, page: Option<Page>, started: Option<u64>) -> Event {
    let file_versions = vec![FileVersion { path: "a".into(), version: Some(version.into()), page }];
    let outcome = ToolOutcome { file_versions, ..ToolOutcome::default() };
    Event::ToolFinished { tool: "tool".into(), call_id: None, started, outcome }
}

fn read(version: &str) -> Event {
    finished(version, None, None)
}

fn page(version: &str, page: Page) -> Event {
    finished(version, Some(page), None)
}

fn wrote(version: &str) -> Event {
    finished(version, None, Some(0))
}

fn reply() -> Event {
    Event::Reply { saw: 0, reply: Reply::default() }
}

fn rewind(to: u64) -> Event {
    let purpose = Purpose::Rewind {
        agent_point: None,
        to: TurnId(to),
        context: Vec::new(),
        untold_calls: Default::default(),
        head: None,
        rewound_commits: Vec::new(),
    };
    Event::RestoreStarted(Restoring { plan: String::new(), purpose })
}

fn restored(error: Option<&str>) -> Event {
    Event::RestoreFinished { error: error.map(str::to_owned) }
}

/// Applies the events as the next entries, and returns whether the cache is still valid.
fn extend(seen: &mut SeenFiles, events: Vec<Event>) -> bool {
    let entry =
        |(seq, event)| Entry { seq, at: Default::default(), turn_id: None, by: None, event };
    seen.extend((seen.last + 1..).zip(events).map(entry).map(Ok)).unwrap()
}

#[test]
fn a_new_version_counts_as_seen_once_the_model_has_read_all_of_it_or_written_it() {
    use Page::{First, Last, Middle};
    for (case, later, expected) in [
        ("no more reads", vec![], "1"),
        ("a read that the model has not had yet", vec![read("2")], "1"),
        ("a read and a reply", vec![read("2"), reply()], "2"),
        ("a write", vec![wrote("2")], "2"),
        ("a write after a read", vec![read("2"), wrote("3"), reply()], "3"),
        ("only the first page", vec![page("2", First), reply()], "1"),
        ("only the last page", vec![page("2", Last), reply()], "1"),
        ("all pages", vec![page("2", First), page("2", Middle), page("2", Last), reply()], "2"),
        ("pages of two versions", vec![page("2", First), page("3", Last), reply()], "1"),
        ("a rewind", vec![wrote("2"), rewind(3), restored(None)], "1"),
        ("a rewind that failed", vec![wrote("2"), rewind(3), restored(Some("no"))], "2"),
        (
            "a rewind that was undone",
            vec![wrote("2"), rewind(3), restored(None), rewind(4), restored(None)],
            "2",
        ),
    ] {
        let mut seen = SeenFiles::starting_at(1);
        assert!(extend(&mut seen, [read("1"), reply()].into_iter().chain(later).collect()));
        assert_eq!(seen.version("a"), Some(&Some(expected.into())), "{case}");
        assert_eq!(seen.version("b"), None);
    }
}

#[test]
fn a_rewind_of_entries_that_were_applied_earlier_invalidates_the_cache() {
    let mut seen = SeenFiles::starting_at(1);
    assert!(extend(&mut seen, vec![wrote("1"), wrote("2")]));
    assert!(!extend(&mut seen, vec![rewind(2), restored(None)]));
}
