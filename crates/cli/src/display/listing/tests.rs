use serde_json::json;

use super::*;
use crate::console::print::without_styles;

const NOW: Timestamp = Timestamp::UNIX_EPOCH;

fn session(name: &str, own: bool, source: &str, title: &str) -> SessionRow {
    let row = json!({
        "session_id": "s_0123456789abcdef", "name": name, "owner": "ann", "own": own,
        "workspace": "/w", "source": source, "title": title, "busy": false, "closed": false,
        "changes": {"files": 12, "added": 3400, "removed": 56}, "updated_at": NOW,
    });
    serde_json::from_value(row).unwrap()
}

fn table(sessions: &[SessionRow]) -> Vec<String> {
    lines(sessions, NOW).iter().map(|line| without_styles(line)).collect()
}

#[test]
fn an_age_is_shown_in_the_largest_unit_that_is_useful() {
    let at = |second| Timestamp::from_second(second).unwrap();
    for (seconds, expected) in
        [(-5, "now"), (59, "now"), (60, "1m"), (3600, "1h"), (172_799, "47h"), (172_800, "2d")]
    {
        assert_eq!(age(at(0), at(seconds)), expected);
    }
}

#[test]
fn another_principals_session_is_listed_with_its_owner() {
    assert_eq!(
        table(&[session("s", true, "/a/shop", "Fix\nit"), session("s", false, "/api", "")]),
        [
            "NAME   REPOSITORY  TITLE   STATE  CHANGES             AGE",
            "s      shop        Fix it  idle   12 files +3400 -56  now",
            "ann/s  api                 idle   12 files +3400 -56  now",
        ]
    );
}

#[test]
fn long_and_wide_text_is_shortened_to_fit_but_a_name_is_not() {
    let (name, long) = ("n".repeat(40), "long ".repeat(30));
    let lines =
        table(&[session(&name, true, &long, &long), session("s", true, "/", &"語".repeat(80))]);
    assert!(lines.iter().all(|line| line.width() == TABLE_WIDTH), "{lines:#?}");
    assert!(lines[1].starts_with(&name) && lines[2].contains("語…"), "{lines:#?}");
}
