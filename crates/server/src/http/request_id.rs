//! The id that a request has in its response and in every line that is logged for it.

use axum::http::{HeaderMap, HeaderName, HeaderValue};
use axum::response::Response;
use tracing::Span;

const HEADER: HeaderName = HeaderName::from_static("x-request-id");
const MAX_BYTES: usize = 128;

pub(crate) struct RequestId(HeaderValue);

impl RequestId {
    /// The id that a proxy gave the request, if it is safe to log. Otherwise a random one.
    pub fn of(headers: &HeaderMap) -> Self {
        let is_safe = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.".contains(byte);
        let given = headers.get(HEADER);
        let given = given.filter(|id| id.len() <= MAX_BYTES && id.as_bytes().iter().all(is_safe));
        Self(given.cloned().unwrap_or_else(|| fastrand::u64(..).into()))
    }

    pub fn span(&self) -> Span {
        tracing::info_span!("request", request_id = self.0.to_str().unwrap_or_default())
    }

    pub fn add_to(self, response: &mut Response) {
        response.headers_mut().insert(HEADER, self.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::http::testing::headers;

    #[test]
    fn a_proxys_id_is_kept_only_if_it_is_short_and_plain() {
        for (given, is_kept) in [
            ("from-proxy_1.2", true),
            (&"a".repeat(MAX_BYTES), true),
            (&"a".repeat(MAX_BYTES + 1), false),
            ("two words", false),
            ("a\"b", false),
            ("é", false),
        ] {
            let RequestId(id) = RequestId::of(&headers(&[("x-request-id", given)]));
            assert_eq!(id == given, is_kept, "{given}");
        }
    }
}
