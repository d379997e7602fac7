use serde_json::json;

use super::*;

fn normalized(arguments: Value) -> Result<Value> {
    let schema = json!({
        "properties": {
            "session_id": {"type": "string"},
            "content": {"type": "string", "description": "The new content."},
            "glob": {"type": "string"},
            "limit": {"type": "integer", "minimum": 1, "maximum": 100},
            "seconds": {"type": "number"},
            "all": {"type": "boolean"},
            "args": {"type": "array", "items": {"type": "string"}},
        },
        "required": ["session_id", "content"],
    });
    let mut all = json!({"session_id": "shop", "content": "text"}).as_object().unwrap().clone();
    all.extend(arguments.as_object().unwrap().clone());
    normalize("tool", schema.as_object().unwrap(), all).map(Value::Object)
}

#[test]
fn an_argument_is_converted_to_the_type_in_its_schema() {
    for (name, sent, expected) in [
        ("limit", json!("5"), json!(5)),
        ("limit", json!(5.0), json!(5)),
        ("seconds", json!("0.5"), json!(0.5)),
        ("all", json!(" True "), json!(true)),
        ("args", json!(r#"["log", 3]"#), json!(["log", "3"])),
        ("glob", json!(42), json!("42")),
        ("content", json!("[1, 2]"), json!("[1, 2]")),
        ("content", json!(""), json!("")),
    ] {
        assert_eq!(normalized(json!({name: sent})).unwrap()[name], expected, "{name}: {sent}");
    }
}

#[test]
fn an_optional_argument_that_is_null_or_empty_is_dropped() {
    let kept = normalized(json!({"glob": "", "limit": null, "all": ""})).unwrap();
    assert_eq!(kept, json!({"session_id": "shop", "content": "text"}));
}

#[test]
fn an_error_names_the_argument_and_what_it_must_be() {
    for (arguments, code, message) in [
        (
            json!({"limit": 0}),
            Code::InvalidArgument,
            "limit must be a whole number from 1 up to 100.",
        ),
        (json!({"limit": 1.5}), Code::InvalidArgument, "limit must be a whole number"),
        (json!({"all": "yes"}), Code::InvalidArgument, "all must be true or false."),
        (json!({"args": "log"}), Code::InvalidArgument, "args must be a list"),
        (json!({"args": [[]]}), Code::InvalidArgument, "args must be a list of text."),
        (json!({"limt": 1}), Code::InvalidArgument, "nearest first: limit,"),
        (json!({"content": null}), Code::InvalidArgument, "content: The new content."),
        (json!({"session_id": ""}), Code::SessionRequired, "needs session_id"),
    ] {
        let error = normalized(arguments).unwrap_err();
        assert!(error.code == code && error.message.contains(message), "{error:?}");
    }
}
