//! Collects a tool's arguments from a request's query, body and path.

use serde_json::Value;
use wharfd_protocol::{Code, Object, Result, SESSION_ID};

/// If an argument is given twice, the body overrides the query, and the path overrides both. Values
/// from the query stay strings, which the host converts to the types in the tool's schema.
pub(super) fn collect(
    query: Vec<(String, String)>,
    body: &[u8],
    session: Option<String>,
) -> Result<Object> {
    let mut arguments: Object =
        query.into_iter().map(|(name, value)| (name, value.into())).collect();
    arguments.extend(parse_body(body)?);
    arguments.extend(session.map(|session| (SESSION_ID.into(), session.into())));
    Ok(arguments)
}

/// The body is read as JSON whatever its `Content-Type`, because `curl -d` labels it as a form.
fn parse_body(body: &[u8]) -> Result<Object> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body).trim_ascii();
    if body.is_empty() {
        return Ok(Object::new());
    }
    let reason = match serde_json::from_slice(body) {
        Ok(Value::Object(arguments)) => return Ok(arguments),
        Ok(_) => "it must hold the arguments by name".into(),
        Err(error) => error.to_string(),
    };
    Err(Code::InvalidArgument.because(format!("The body is not a JSON object: {reason}.")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_body_overrides_the_query_and_the_path_overrides_both() {
        let query = [("a", "1"), ("b", "1"), ("session_id", "query")];
        let query = query.map(|(name, value)| (name.into(), value.into())).into();
        let body = br#"{"b": 2, "session_id": "body"}"#;
        let arguments = collect(query, body, Some("path".into())).unwrap();
        assert_eq!(json!(arguments), json!({"a": "1", "b": 2, "session_id": "path"}));
    }

    #[test]
    fn a_body_may_be_blank_or_begin_with_a_byte_order_mark() {
        for (body, expected) in [
            ("", json!({})),
            (" \r\n", json!({})),
            ("\u{feff}", json!({})),
            ("\u{feff}{\"a\": 1}\r\n", json!({"a": 1})),
        ] {
            assert_eq!(json!(parse_body(body.as_bytes()).unwrap()), expected, "{body:?}");
        }
    }

    #[test]
    fn a_body_that_is_not_an_object_is_refused_with_the_reason() {
        for (body, reason) in
            [("[]", "by name"), ("null", "by name"), ("a=1", "line 1"), ("{} {}", "trailing")]
        {
            let error = parse_body(body.as_bytes()).unwrap_err();
            assert_eq!(error.code, Code::InvalidArgument);
            assert!(error.message.contains(reason), "{error}");
        }
    }
}
