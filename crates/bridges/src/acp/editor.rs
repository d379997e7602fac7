//! Sends a session's updates and permission requests to the editor.

use serde::Deserialize;
use serde_json::json;
use wharfd_protocol::tools::SessionApprove;
use wharfd_protocol::{Approval, Code, Result};

use super::connection::Connection;
use super::updates::{SessionUpdate, ToolCall};

const ALLOW_ONCE: &str = "allow_once";
const ALLOW_ALWAYS: &str = "allow_always";
const REJECT_ONCE: &str = "reject_once";

pub(super) struct Editor<'a> {
    connection: Connection,
    session: &'a str,
}

#[derive(Deserialize)]
struct PermissionResponse {
    outcome: Outcome,
}

#[derive(Deserialize)]
#[serde(tag = "outcome", rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Outcome {
    Cancelled,
    Selected { option_id: String },
}

impl<'a> Editor<'a> {
    pub fn new(connection: Connection, session: &'a str) -> Self {
        Self { connection, session }
    }

    pub fn send_update(&self, update: Option<SessionUpdate>) {
        let Some(update) = update else { return };
        let params = json!({"sessionId": self.session, "update": update});
        self.connection.notify("session/update", params);
    }

    /// Returns the user's decision, or `None` if they dismissed the request. Dropping the future
    /// withdraws the request.
    pub async fn request_permission(
        &self,
        call: ToolCall,
        Approval { approval_id, tool, .. }: Approval,
    ) -> Result<Option<SessionApprove>> {
        let always = format!("Always allow {tool} in this session");
        let options = [(ALLOW_ONCE, "Allow"), (ALLOW_ALWAYS, &always), (REJECT_ONCE, "Deny")]
            .map(|(kind, name)| json!({"optionId": kind, "kind": kind, "name": name}));
        let params = json!({"sessionId": self.session, "toolCall": call, "options": options});
        let response = self.connection.request("session/request_permission", params).await;
        let parse = |result| serde_json::from_value(result).map_err(|error| error.to_string());
        let PermissionResponse { outcome } =
            response.map_err(|error| error.message).and_then(parse).map_err(|why| {
                Code::Unavailable.because(format!(
                    "The turn waits for {approval_id}, which the editor did not answer: {why}"
                ))
            })?;
        let Outcome::Selected { option_id } = outcome else { return Ok(None) };
        Ok(Some(SessionApprove {
            reason: None,
            approval_id,
            allow: option_id.starts_with("allow"),
            remember: Some(option_id == ALLOW_ALWAYS),
            wait_seconds: Some(0.0),
        }))
    }
}
