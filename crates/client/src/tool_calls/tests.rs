use super::*;

#[test]
fn a_title_has_the_first_line_of_the_main_argument() {
    for (arguments, expected) in [
        (json!({}), "tool".to_owned()),
        (json!({"path": "a", "command": " make\n"}), "tool make".into()),
        (json!({"command": "one\ntwo"}), "tool one…".into()),
        (json!({"args": ["log", "-1"]}), "tool log -1".into()),
        (json!({"other": 1}), r#"tool {"other":1}"#.into()),
        (json!({"path": "é".repeat(121)}), format!("tool {}…", "é".repeat(120))),
    ] {
        assert_eq!(call_title("tool", arguments.as_object().unwrap()), expected);
    }
}

#[test]
fn an_argument_of_the_wrong_type_does_not_hide_the_others() {
    for (arguments, expected) in [
        (json!({"path": "a", "old_text": 1, "edits": "none"}), vec![Some("a")]),
        (json!({"path": 1, "edits": [7, {"path": "b", "old_text": null}]}), vec![Some("b"), None]),
    ] {
        let parsed = FileArguments::parse(arguments.as_object().unwrap());
        assert_eq!(Vec::from_iter(parsed.files().map(|file| file.path.as_deref())), expected);
    }
}
