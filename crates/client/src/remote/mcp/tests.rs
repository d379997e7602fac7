use super::*;

fn output(result: Value) -> Result<Output> {
    serde_json::from_value::<ToolResult>(result).unwrap().into_output()
}

#[test]
fn a_header_value_is_encoded_only_if_it_must_be() {
    for (text, expected) in
        [("read_file", "read_file"), ("a b", "=?base64?YSBi?="), ("=?", "=?base64?PT8=?=")]
    {
        assert_eq!(header_value(text), expected);
    }
}

#[test]
fn a_tool_result_keeps_its_text_structure_and_image() {
    let content = json!([{"text": "t"}, {"mimeType": "image/png", "data": "AA=="}]);
    let output = output(json!({"content": content, "structuredContent": {"a": 1}})).unwrap();
    assert_eq!((&*output.text, output.structured), ("t", json!({"a": 1})));
    assert_eq!(output.image, Some(Image { mime_type: "image/png".into(), base64: "AA==".into() }));
}

#[test]
fn a_failed_call_keeps_its_message_even_if_its_code_is_unknown() {
    for (code, expected) in [("name_taken", Code::NameTaken), ("added_later", Code::Internal)] {
        let body = json!({"error": {"code": code, "message": "the reason"}}).to_string();
        let error = output(json!({"content": [{"text": body}], "isError": true})).unwrap_err();
        assert_eq!(error.code, expected);
        assert!(error.message.contains("the reason"));
    }
}

#[test]
fn a_json_rpc_error_gets_its_code_from_its_data() {
    for (data, expected) in [
        (Code::Forbidden.because("no").body(), Code::Forbidden),
        (json!({"uri": "wharf://missing"}), Code::SessionNotFound),
        (Value::Null, Code::Internal),
    ] {
        assert_eq!(Error::from(RpcError { message: "no".into(), data }).code, expected);
    }
}

#[test]
fn an_http_error_body_is_not_a_message() {
    assert!(serde_json::from_value::<Message>(Code::Unauthorized.because("no").body()).is_err());
}
