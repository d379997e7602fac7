//! Errors that several parts of the host return.

pub(crate) use wharfd_protocol::text::nearest;
use wharfd_protocol::{Code, Error};

const HANDED_OVER: &str = "The host is shutting down, and the command runs on.";

pub(crate) fn handed_over() -> Error {
    Code::Unavailable.because(HANDED_OVER)
}

pub(crate) fn is_handed_over(error: &Error) -> bool {
    error.message == HANDED_OVER
}

pub(crate) fn stopping() -> Error {
    Code::Unavailable.because("The host is shutting down. Call again once it is back.")
}
