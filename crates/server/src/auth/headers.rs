//! Reads the credential that a request presents.

use axum::http::HeaderMap;
use axum::http::header::{AUTHORIZATION, HOST};

use crate::http::cookies;

/// The header in which the dashboard sends its key.
const KEY_HEADER: &str = "x-wharf-key";

#[cfg_attr(test, derive(Debug, PartialEq))]
pub(super) enum Presented<'a> {
    Bearer(&'a str),
    /// The two halves of a browser's secret. Browsers send a cookie to every port of a machine, and
    /// with requests that other sites cause, so a cookie alone proves nothing. Only pages from the
    /// dashboard's origin can read the key.
    Browser {
        cookie: &'a str,
        key: &'a str,
    },
}

impl<'a> Presented<'a> {
    pub fn from_headers(headers: &'a HeaderMap) -> Option<Self> {
        let header = |name: &str| headers.get(name)?.to_str().ok();
        if let Some((scheme, token)) =
            header(AUTHORIZATION.as_str()).and_then(|it| it.split_once(' '))
            && scheme.eq_ignore_ascii_case("bearer")
        {
            return Some(Self::Bearer(token.trim()));
        }
        let key = header(KEY_HEADER)?;
        let cookie = cookies::find(headers, &cookie_name(headers)).unwrap_or_default();
        Some(Self::Browser { cookie, key })
    }
}

/// The name of a signed-in browser's cookie. It includes the port, because hosts on different ports
/// of one machine share the browser's cookies.
pub(super) fn cookie_name(headers: &HeaderMap) -> String {
    let port = || headers.get(HOST)?.to_str().ok()?.rsplit_once(':')?.1.parse::<u16>().ok();
    format!("wharf_{}", port().unwrap_or_default())
}

#[cfg(test)]
mod tests;
