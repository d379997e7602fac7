//! Reads `Cookie` headers and writes `Set-Cookie` headers.

use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::{HeaderMap, HeaderName};
use jiff::SignedDuration;

/// The value of the first cookie with this name. Other programs on the same machine set cookies too,
/// so a malformed one is skipped.
pub(crate) fn find<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let lines = headers.get_all(COOKIE).iter();
    lines
        .flat_map(|line| line.as_bytes().split(|byte| *byte == b';'))
        .filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='))
        .find_map(|(key, value)| (key == name).then_some(value))
}

/// `SameSite` is `Lax` because the OIDC provider's redirect comes from another site, and must carry
/// the cookie.
pub(crate) fn set(
    name: &str,
    value: &str,
    lifetime: SignedDuration,
    is_https: bool,
) -> [(HeaderName, String); 1] {
    let (seconds, secure) = (lifetime.as_secs(), if is_https { "; Secure" } else { "" });
    let cookie =
        format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}");
    [(SET_COOKIE, cookie)]
}

pub(crate) fn remove(name: &str, is_https: bool) -> [(HeaderName, String); 1] {
    set(name, "", SignedDuration::ZERO, is_https)
}

#[cfg(test)]
mod tests {
    use axum::http::HeaderValue;

    use super::*;

    #[test]
    fn a_cookie_is_found_by_its_exact_name_among_others() {
        let cases: [(&[&[u8]], _); 8] = [
            (&[b"a=1"], Some("1")),
            (&[b"b=2;  a=1 ; c=3"], Some("1")),
            (&[b"b=2", b"a=1"], Some("1")),
            (&[b"a=1; a=2"], Some("1")),
            (&[b"a=x=y"], Some("x=y")),
            (&[b"b=\xff; bare; a=1"], Some("1")),
            (&[b"aa=1; A=2; b=a=3"], None),
            (&[], None),
        ];
        for (lines, expected) in cases {
            let headers = lines.iter().map(|line| (COOKIE, HeaderValue::from_bytes(line).unwrap()));
            assert_eq!(find(&headers.collect(), "a"), expected, "{lines:?}");
        }
    }

    #[test]
    fn a_cookie_is_hidden_from_scripts_and_is_secure_over_https() {
        let header = |is_https| set("a", "1", SignedDuration::from_mins(1), is_https)[0].1.clone();
        assert_eq!(header(false), "a=1; Path=/; Max-Age=60; HttpOnly; SameSite=Lax");
        assert_eq!(header(true), header(false) + "; Secure");
    }
}
