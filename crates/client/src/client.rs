//! The [`Client`] trait: calling a host's tools with the protocol's types.

use serde::Deserialize;
use serde_json::Value;
use wharfd_protocol::{Code, Error, Object, Output, Request, Result, SESSION_ID};

/// Calls a host's tools as one principal. [`RemoteHost`](crate::RemoteHost) implements it over HTTP,
/// and the server implements it for the host in its own process.
pub trait Client: Sync {
    /// Calls a tool by name. This is for code that passes on another program's call.
    fn call_tool(
        &self,
        tool: &str,
        arguments: Object,
    ) -> impl Future<Output = Result<Output>> + Send;

    /// Calls a tool that takes no session.
    fn call<R: Request>(&self, request: R) -> impl Future<Output = Result<R::Output>> + Send {
        async move { parse_result::<R>(&self.call_raw(None, request).await?.structured) }
    }

    /// Calls a tool in the session with this name or id.
    fn call_in<R: Request>(
        &self,
        session: &str,
        request: R,
    ) -> impl Future<Output = Result<R::Output>> + Send {
        async move { parse_result::<R>(&self.call_raw(Some(session), request).await?.structured) }
    }

    /// Returns the result as the host sent it, with any fields that this build does not know.
    fn call_raw<R: Request>(
        &self,
        session: Option<&str>,
        request: R,
    ) -> impl Future<Output = Result<Output>> + Send {
        async move { self.call_tool(R::TOOL, arguments(session, request)?).await }
    }
}

/// Parses the structured result of a call to `R`'s tool.
pub fn parse_result<R: Request>(result: &Value) -> Result<R::Output> {
    R::Output::deserialize(result).map_err(|error| {
        Code::Internal.because(format!(
            "The result of {} cannot be read: {error}. Check that the host and this program are \
             the same version of Wharf.",
            R::TOOL
        ))
    })
}

/// Leaves out the fields that are not set, because an older host rejects arguments that it does
/// not know.
fn arguments(session: Option<&str>, request: impl Request) -> Result<Object> {
    let Value::Object(fields) = serde_json::to_value(request).map_err(Error::bug)? else {
        return Err(Error::bug("a request is not a JSON object"));
    };
    let session = session.map(|session| (SESSION_ID.to_owned(), session.into()));
    Ok(session.into_iter().chain(fields).filter(|(_, value)| !value.is_null()).collect())
}

#[cfg(test)]
mod tests;
