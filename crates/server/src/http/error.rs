//! Turns an error into a response. The caller gets the code and the message, and the log gets the detail.

use axum::Json;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::http::StatusCode;
use axum::http::header::RETRY_AFTER;
use axum::response::{IntoResponse, Response};
use wharfd_protocol::{Code, Error, ErrorBody, ErrorFields};

/// An error that a route can return with `?`.
pub(crate) struct HttpError(Error);

/// Logs the part of an error that its caller is not shown. Call it wherever an error leaves the server.
pub(crate) fn log_detail(error: &Error) {
    let Some(detail) = error.detail.as_deref() else { return };
    if error.code.status() >= 500 {
        tracing::warn!(%error, detail, "a request failed");
    } else {
        tracing::debug!(%error, detail, "a request was refused");
    }
}

pub(crate) fn error_response(error: &Error) -> Response {
    log_detail(error);
    let status = StatusCode::from_u16(error.code.status()).expect("each code has a valid status");
    let retry_after = (error.code == Code::QuotaExceeded).then_some([(RETRY_AFTER, "1")]);
    (status, retry_after, Json(error.body())).into_response()
}

/// A 405 with the usual error body. No error code has this status, so it uses `invalid_argument`.
pub(crate) fn method_not_allowed(message: String) -> Response {
    let status = StatusCode::METHOD_NOT_ALLOWED;
    let error = ErrorFields { code: Code::InvalidArgument, status: status.as_u16(), message };
    (status, Json(ErrorBody { error })).into_response()
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        error_response(&self.0)
    }
}

impl From<Error> for HttpError {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<PathRejection> for HttpError {
    fn from(rejection: PathRejection) -> Self {
        Self(Code::InvalidArgument.because(rejection.body_text()))
    }
}

impl From<QueryRejection> for HttpError {
    fn from(rejection: QueryRejection) -> Self {
        Self(Code::InvalidArgument.because(rejection.body_text()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::http::testing::{logged_by, text_of};

    #[tokio::test]
    async fn the_status_is_the_same_in_the_response_and_in_its_body() {
        for (response, status, code) in [
            (error_response(&Code::NotText.because("Why.")), 400, "not_text"),
            (error_response(&Code::SessionBusy.because("Why.")), 409, "session_busy"),
            (error_response(&Code::StorageFailed.because("Why.")), 507, "storage_failed"),
            (method_not_allowed("Why.".into()), 405, "invalid_argument"),
        ] {
            assert_eq!(response.status(), status);
            let body = json!({"error": {"code": code, "status": status, "message": "Why."}});
            assert_eq!(text_of(response).await, body.to_string());
        }
    }

    #[test]
    fn only_an_exceeded_quota_says_when_to_retry() {
        let headers = |code: Code| error_response(&code.because("")).headers().clone();
        assert_eq!(headers(Code::QuotaExceeded)[RETRY_AFTER], "1");
        assert!(!headers(Code::Unavailable).contains_key(RETRY_AFTER));
    }

    #[tokio::test]
    async fn the_detail_goes_to_the_log_and_not_to_the_caller() {
        let (response, log) = logged_by(|| error_response(&Error::bug("the cause")));
        assert!(log.contains("the cause"), "{log}");
        assert!(!text_of(response).await.contains("the cause"));
    }
}
