//! The elicitation form that asks a user for an approval, and the user's response to it.

use rmcp::model::{
    ElicitRequest, ElicitRequestParams, ElicitationSchema, InputRequest, InputRequests,
    InputResponses,
};
use serde::Deserialize;
use serde_json::{Value, json};
use wharfd_protocol::tools::TurnReport;
use wharfd_protocol::{Approval, ApprovalId, Code, Result};

pub(super) struct ApprovalForm {
    pub approval_id: ApprovalId,
    pub request: ElicitRequest,
}

#[derive(Debug, PartialEq)]
pub(super) struct Decision {
    pub approval_id: ApprovalId,
    pub allow: bool,
    /// Whether to stop asking for this tool in this session.
    pub remember: bool,
}

/// A response that decides. Any other, such as that for a dismissed form, fails to parse.
#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "lowercase")]
enum FormResponse {
    Accept { content: FormFields },
    Decline {},
}

#[derive(Deserialize)]
struct FormFields {
    allow: bool,
    /// A client may send anything for a field that was left blank, so only `true` counts.
    #[serde(default)]
    remember: Value,
}

impl ApprovalForm {
    /// Returns `None` if the turn is not waiting for an approval.
    pub fn for_turn(report: &TurnReport) -> Option<Self> {
        let Approval { approval_id, tool, arguments } = report.approval.as_ref()?;
        let requested_schema = ElicitationSchema::builder()
            .required_bool_with("allow", |field| field.title("Allow this call"))
            .optional_bool_with("remember", |field| {
                field.title(format!("Do not ask again for {tool} in this session"))
            })
            .build()
            .ok()?;
        let (session, arguments) = (&report.name, json!(arguments));
        let message =
            format!("The agent of session {session} wants to call {tool}:\n{arguments:#}");
        let params =
            ElicitRequestParams::FormElicitationParams { meta: None, message, requested_schema };
        Some(Self { approval_id: *approval_id, request: ElicitRequest::new(params) })
    }

    /// The form as part of a result. The client sends its response under the same key.
    pub fn into_input_requests(self) -> InputRequests {
        [(self.approval_id.to_string(), InputRequest::Elicitation(self.request))].into()
    }
}

impl Decision {
    /// Returns `None` if the user dismissed the form.
    pub fn from_response(approval_id: ApprovalId, response: &Value) -> Option<Self> {
        let (allow, remember) = match FormResponse::deserialize(response).ok()? {
            FormResponse::Accept { content } => (content.allow, content.remember == true),
            FormResponse::Decline {} => (false, false),
        };
        Some(Self { approval_id, allow, remember })
    }

    /// The first decision among the responses to [`ApprovalForm::into_input_requests`].
    pub fn from_input_responses(responses: &InputResponses) -> Result<Option<Self>> {
        let decides = |response| FormResponse::deserialize(response).is_ok();
        let Some((key, response)) = responses.iter().find(|(_, response)| decides(*response))
        else {
            return Ok(None);
        };
        let approval_id = ApprovalId::try_from(key.clone()).map_err(|reason| {
            Code::InvalidArgument
                .because(format!("The response's key {key:?} is invalid: {reason}."))
        })?;
        Ok(Self::from_response(approval_id, response))
    }
}

#[cfg(test)]
mod tests;
