use super::*;
use crate::http::testing::{config, headers};

const OWN: &str = "127.0.0.1:7000";
const EXPOSED: &str = "bind = '0.0.0.0'";
const NAMED: &str =
    "allowed_hosts = ['wharf.example.com']\nallowed_origins = ['https://app.example.com/']";

/// The message with which the request is refused, if it is.
fn refusal(toml: &str, request: &[(&'static str, &str)]) -> Option<String> {
    let check = OriginCheck::new(&config(toml)).unwrap().with_port(7000);
    let error = check.check(&headers(request)).err()?;
    assert_eq!(error.code, Code::Forbidden);
    Some(error.message)
}

#[test]
fn a_host_must_be_loopback_or_configured_or_an_address_of_an_exposed_server() {
    let with_port = "allowed_hosts = ['wharf.example.com:8443']";
    for (toml, host, is_allowed) in [
        ("", OWN, true),
        ("", "LocalHost:1", true),
        ("", "[::1]:7000", true),
        ("", "192.0.2.1:7000", false),
        ("", "", false),
        ("", "é", false),
        (EXPOSED, "192.0.2.1:7000", true),
        (EXPOSED, "[2001:db8::1]", true),
        (EXPOSED, "evil.example.com", false),
        (NAMED, "Wharf.Example.com:443", true),
        (NAMED, "evil.example.com", false),
        (NAMED, "localhost.evil.example.com", false),
        (NAMED, "sub.wharf.example.com", false),
        (NAMED, "app.example.com", false),
        (with_port, "wharf.example.com:8443", true),
        (with_port, "wharf.example.com:8444", false),
        (with_port, "wharf.example.com", false),
        ("public_url = 'https://public.example.com'", "public.example.com", true),
    ] {
        let refusal = refusal(toml, &[("host", host)]);
        assert_eq!(refusal.is_none(), is_allowed, "{toml}: {host}");
        assert!(refusal.is_none_or(|message| message.contains("allowed_hosts")));
    }
    assert!(refusal("", &[]).is_some());
}

#[test]
fn an_origin_must_be_the_servers_own_or_configured() {
    for (toml, host, origin, is_allowed) in [
        (NAMED, OWN, "http://127.0.0.1:7000", true),
        (NAMED, OWN, "http://localhost:7000", true),
        (NAMED, OWN, "https://wharf.example.com", true),
        (NAMED, OWN, "https://app.example.com", true),
        (NAMED, OWN, "http://app.example.com", false),
        (NAMED, OWN, "https://app.example.com:8443", false),
        (NAMED, OWN, "https://evil.example.com", false),
        (NAMED, OWN, "http://localhost:1", false),
        (NAMED, OWN, "null", false),
        (NAMED, OWN, "é", false),
        // A forwarded port, as with `ssh -L`.
        ("", "localhost:9000", "http://localhost:9000", true),
        (EXPOSED, "192.0.2.1:7000", "http://192.0.2.1:7000", true),
        (EXPOSED, "192.0.2.1:7000", "http://192.0.2.2:7000", false),
    ] {
        let refusal = refusal(toml, &[("host", host), ("origin", origin)]);
        assert_eq!(refusal.is_none(), is_allowed, "{host}: {origin}");
        assert!(refusal.is_none_or(|message| message.contains("allowed_origins")));
    }
}

#[test]
fn an_invalid_entry_is_reported_with_its_key() {
    for (key, entry) in [
        ("allowed_hosts", "https://a.example.com/"),
        ("allowed_hosts", "*.example.com"),
        ("allowed_origins", "app.example.com"),
        ("allowed_origins", "localhost:3000"),
    ] {
        let error = OriginCheck::new(&config(&format!("{key} = [{entry:?}]"))).err().unwrap();
        assert!(error.to_string().starts_with(&format!("{key}: {entry:?}")), "{error}");
    }
}
