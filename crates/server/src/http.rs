//! The parts of HTTP that every interface shares: the origin check, request ids, bodies, cookies,
//! error responses and event streams. Nothing here knows of tools or principals.

mod body;
pub(crate) mod cookies;
mod error;
pub(crate) mod event_stream;
mod origin_check;
mod request_id;
#[cfg(test)]
pub(crate) mod testing;

pub(crate) use self::body::read_body;
pub(crate) use self::error::{HttpError, error_response, log_detail, method_not_allowed};
pub(crate) use self::origin_check::OriginCheck;
pub(crate) use self::request_id::RequestId;
