//! The URIs of Wharf's resources.

use rmcp::ErrorData;
use serde_json::json;
use wharfd_protocol::{Code, Error};

use super::results::rpc_error;
use crate::http::log_detail;

pub(super) const APP_URI: &str = "ui://wharf/app";
const TEMPLATE_PREFIX: &str = "wharf://templates/";
const TRANSCRIPT_PREFIX: &str = "wharf://sessions/";
const TRANSCRIPT_SUFFIX: &str = "/transcript";

#[derive(Debug, PartialEq)]
pub(super) enum ResourceUri<'a> {
    App,
    /// It holds the template's name.
    PodTemplate(&'a str),
    /// It holds the session's id or name.
    Transcript(&'a str),
}

impl<'a> ResourceUri<'a> {
    pub fn parse(uri: &'a str) -> Option<Self> {
        if uri == APP_URI {
            return Some(Self::App);
        }
        let session = || uri.strip_prefix(TRANSCRIPT_PREFIX)?.strip_suffix(TRANSCRIPT_SUFFIX);
        uri.strip_prefix(TEMPLATE_PREFIX)
            .map(Self::PodTemplate)
            .or_else(|| session().map(Self::Transcript))
    }
}

/// The URI of the transcript of the session with this id or name.
pub fn transcript_uri(session: &str) -> String {
    format!("{TRANSCRIPT_PREFIX}{session}{TRANSCRIPT_SUFFIX}")
}

pub(super) fn pod_template_uri(name: &str) -> String {
    format!("{TEMPLATE_PREFIX}{name}")
}

pub(super) fn not_found(uri: &str, message: String) -> ErrorData {
    ErrorData::resource_not_found(message, Some(json!({"uri": uri})))
}

pub(super) fn not_a_transcript(uri: &str) -> ErrorData {
    not_found(
        uri,
        format!("A session's transcript has the URI {}.", transcript_uri("{session_id}")),
    )
}

/// Converts an error from reading or watching a transcript. A missing session is a missing resource.
pub(super) fn transcript_error(uri: &str, error: Error) -> ErrorData {
    if error.code != Code::SessionNotFound {
        return rpc_error(error);
    }
    log_detail(&error);
    not_found(uri, error.message)
}

#[cfg(test)]
mod tests {
    use super::ResourceUri::{App, PodTemplate, Transcript};
    use super::*;

    #[test]
    fn a_uri_names_one_resource_or_none() {
        for (uri, expected) in [
            ("ui://wharf/app", Some(App)),
            ("wharf://templates/rust", Some(PodTemplate("rust"))),
            ("wharf://sessions/docs/transcript", Some(Transcript("docs"))),
            ("wharf://sessions/ana/docs/transcript", Some(Transcript("ana/docs"))),
            ("wharf://sessions/transcript", None),
            ("wharf://sessions/docs", None),
            ("wharf://sessions/docs/transcript/", None),
            ("ui://wharf/app/", None),
            ("", None),
        ] {
            assert_eq!(ResourceUri::parse(uri), expected, "{uri}");
        }
    }

    #[test]
    fn any_name_can_be_read_back_from_its_uri() {
        let pieces =
            ["a", "é", " ", "/", "%2F", TRANSCRIPT_SUFFIX, TRANSCRIPT_PREFIX, TEMPLATE_PREFIX];
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let name: String = (0..rng.usize(1..5)).map(|_| rng.choice(pieces).unwrap()).collect();
            assert_eq!(ResourceUri::parse(&transcript_uri(&name)), Some(Transcript(&name)));
            assert_eq!(ResourceUri::parse(&pod_template_uri(&name)), Some(PodTemplate(&name)));
        }
    }
}
