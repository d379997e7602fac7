use super::Presented::{Bearer, Browser};
use super::*;
use crate::http::testing::headers;

#[test]
fn a_bearer_token_is_read_whatever_the_case_of_its_scheme() {
    for (value, expected) in [
        ("Bearer abc", Some(Bearer("abc"))),
        ("bearer abc", Some(Bearer("abc"))),
        ("BEARER   abc ", Some(Bearer("abc"))),
        ("Bearer", None),
        ("Bearer é", None),
        ("Basic abc", None),
        ("abc", None),
    ] {
        let headers = headers(&[("authorization", value)]);
        assert_eq!(Presented::from_headers(&headers), expected, "{value}");
    }
}

#[test]
fn a_cookie_counts_only_with_a_key_and_without_a_bearer_token() {
    let (cookie, key) = (("cookie", "wharf_1=other; wharf_7000=c"), (KEY_HEADER, "k"));
    for (mut request, expected) in [
        (vec![cookie, key], Some(Browser { cookie: "c", key: "k" })),
        (vec![cookie], None),
        (vec![key], Some(Browser { cookie: "", key: "k" })),
        (vec![cookie, key, ("authorization", "Bearer t")], Some(Bearer("t"))),
        // A proxy in front of the host may ask for a password of its own.
        (vec![cookie, key, ("authorization", "Basic x")], Some(Browser { cookie: "c", key: "k" })),
    ] {
        request.push(("host", "localhost:7000"));
        assert_eq!(Presented::from_headers(&headers(&request)), expected, "{request:?}");
    }
}

#[test]
fn each_port_has_its_own_cookie() {
    for (host, name) in [
        ("localhost:7000", "wharf_7000"),
        ("[::1]:7001", "wharf_7001"),
        ("[::1]", "wharf_0"),
        ("wharf.example.com", "wharf_0"),
    ] {
        assert_eq!(cookie_name(&headers(&[("host", host)])), name);
    }
}
