use serde::de::DeserializeOwned;
use serde_json::json;

use super::*;

/// Reads `text` as a JSON string, as a tool's arguments are read.
fn read<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_json::from_value(json!(text)).map_err(|error| error.to_string())
}

#[test]
fn a_session_id_is_s_and_sixteen_hex_digits() {
    for (text, is_valid) in [
        ("s_0123456789abcdef", true),
        ("s_0123456789ABCDEF", true),
        ("s_0123456789abcde", false),
        ("s_0123456789abcdef0", false),
        ("s_0123456789abcdeg", false),
        ("S_0123456789abcdef", false),
        (" s_0123456789abcdef", false),
        ("s_../../etc/passwd", false),
        ("s_éééééééé", false),
        ("", false),
    ] {
        assert_eq!(SessionId::parse(text).is_some(), is_valid, "{text:?}");
        assert_eq!(read::<SessionId>(text).is_ok(), is_valid, "{text:?}");
    }
}

#[test]
fn generated_ids_are_valid_and_distinct() {
    let ids: std::collections::HashSet<_> = (0..200).map(|_| SessionId::generate()).collect();
    assert_eq!(ids.len(), 200);
    for id in ids {
        assert_eq!(SessionId::parse(id.as_str()), Some(id));
    }
}

#[test]
fn a_name_is_one_trimmed_line_that_is_not_an_id() {
    let (longest, too_long) = ("é".repeat(100), "x".repeat(101));
    for (text, expected) in [
        ("api", Ok("api")),
        ("  fix the parser\n", Ok("fix the parser")),
        ("s_short", Ok("s_short")),
        (&longest, Ok(&*longest)),
        (&too_long, Err("a name has 1 to 100 characters")),
        (" \t", Err("a name has 1 to 100 characters")),
        ("two\nlines", Err("a name is one line with no control characters")),
        ("\x1b[31mred", Err("a name is one line with no control characters")),
        (" s_0123456789abcdef ", Err("a name may not look like a session id")),
    ] {
        let name = read::<SessionName>(text);
        assert_eq!(name.as_ref().map(SessionName::as_str).map_err(String::as_str), expected);
    }
}

#[test]
fn generated_names_are_valid_and_get_a_number_from_the_fourth_attempt() {
    for attempt in (0..40).chain([u32::MAX]) {
        let name = SessionName::generate(attempt);
        assert_eq!(read(name.as_str()), Ok(name.clone()));
        let words: Vec<_> = name.as_str().split('-').collect();
        assert_eq!(words.len(), if attempt < 3 { 2 } else { 3 }, "{name}");
        assert!(words.iter().all(|word| !word.is_empty()), "{name}");
    }
}

#[test]
fn an_entry_id_is_a_prefix_and_the_entry_number() {
    assert_eq!(json!([TurnId(7)]), json!(["turn_7"]));
    assert_eq!(json!([ApprovalId(8)]), json!(["approval_8"]));
    assert_eq!(json!([TerminalId(9)]), json!(["term_9"]));
    assert_eq!(read("turn_7"), Ok(TurnId(7)));
    assert_eq!(read("approval_8"), Ok(ApprovalId(8)));
    assert_eq!(read(" term_9\n"), Ok(TerminalId(9)));
}

#[test]
fn a_malformed_entry_id_is_refused_with_an_example() {
    for text in ["", "7", "turn_", "turn_-1", "turn_x", "term_7", "turn_18446744073709551616"] {
        assert_eq!(read::<TurnId>(text), Err("expected an id such as \"turn_1\"".into()));
    }
    assert_eq!(read::<TerminalId>("turn_7"), Err("expected an id such as term_7".into()));
}

#[test]
fn a_workspace_path_is_kept_as_written_and_quoted_in_messages() {
    for (text, shown) in [
        ("src/main.rs", r#""src/main.rs""#),
        ("", r#""""#),
        (" ../a//b/ ", r#"" ../a//b/ ""#),
        ("line\nbreak\"", r#""line\nbreak\"""#),
    ] {
        let path: WorkspacePath = read(text).unwrap();
        assert_eq!(json!(path), text);
        assert_eq!(path.to_string(), shown);
    }
}
