//! Converts the host's results and errors to MCP's. An error's detail goes to the log.

use rmcp::ErrorData;
use rmcp::model::{CallToolResult, ContentBlock, ServerJsonRpcMessage};
use wharfd_protocol::{Code, Error, Output, Result};

use crate::http::log_detail;

/// A failure has no `structuredContent`, because strict clients would validate it against the tool's
/// output schema.
pub(super) fn tool_result(outcome: Result<Output>) -> CallToolResult {
    match outcome {
        Ok(Output { structured, text, image }) => {
            let image = image.map(|image| ContentBlock::image(image.base64, image.mime_type));
            let content = [ContentBlock::text(text)].into_iter().chain(image).collect();
            let mut result = CallToolResult::success(content);
            result.structured_content = Some(structured);
            result
        }
        Err(error) => {
            log_detail(&error);
            CallToolResult::error(vec![ContentBlock::text(error.body().to_string())])
        }
    }
}

/// For the methods other than `tools/call`, which can only fail with a JSON-RPC error.
pub(super) fn rpc_error(error: Error) -> ErrorData {
    log_detail(&error);
    let data = Some(error.body());
    match error.code {
        Code::InvalidArgument | Code::Forbidden | Code::SessionNotFound | Code::NotFound => {
            ErrorData::invalid_params(error.message, data)
        }
        _ => ErrorData::internal_error(error.message, data),
    }
}

/// Serializes a message. Most of it is often a file's text, which `sonic_rs` escapes several times as
/// fast as `serde_json`.
pub fn encode(message: &ServerJsonRpcMessage) -> Vec<u8> {
    sonic_rs::to_vec(message).expect("a message holds only JSON values")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::http::testing::logged_by;

    #[test]
    fn a_failed_call_has_the_error_body_as_text_and_no_structured_content() {
        let result = tool_result(Err(Code::NotFound.because("Why.")));
        assert_eq!((result.is_error, &result.structured_content), (Some(true), &None));
        let text = r#"{"error":{"code":"not_found","status":404,"message":"Why."}}"#;
        assert_eq!(json!(result.content), json!([{"type": "text", "text": text}]));
    }

    #[test]
    fn a_callers_mistake_is_invalid_params_and_any_other_error_is_internal() {
        for (code, expected) in [
            (Code::InvalidArgument, -32602),
            (Code::Forbidden, -32602),
            (Code::SessionNotFound, -32602),
            (Code::NotFound, -32602),
            (Code::Unavailable, -32603),
            (Code::Internal, -32603),
        ] {
            assert_eq!(rpc_error(code.because("")).code.0, expected, "{code:?}");
        }
    }

    #[test]
    fn the_detail_goes_to_the_log_and_not_to_the_caller() {
        let conversions: [fn(Error) -> Value; 2] =
            [|error| json!(tool_result(Err(error))), |error| json!(rpc_error(error))];
        for convert in conversions {
            let (sent, log) = logged_by(|| convert(Error::bug("the cause")));
            assert!(log.contains("the cause") && !sent.to_string().contains("the cause"), "{sent}");
        }
    }
}
