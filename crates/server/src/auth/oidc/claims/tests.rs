use serde_json::json;

use super::*;
use crate::http::testing::config;

fn mapping(keys: &str) -> ClaimMapping {
    let config = config(&format!(
        "public_url = 'https://a.example'\nroles.tester.extends = 'member'\n\
         [oidc]\nissuer = 'https://id.example'\n{keys}"
    ));
    ClaimMapping::new(config.oidc.as_ref().unwrap(), &config.roles).unwrap()
}

fn credential(keys: &str, sets: &[Value]) -> Result<Credential> {
    mapping(keys).credential(&sets.iter().cloned().map(Claims).collect::<Vec<_>>())
}

#[test]
fn the_role_is_the_highest_that_the_claim_names() {
    let mapped = "roles = { staff = 'viewer', 'Wharf users' = 'member' }";
    let by_url = "roles_claim = 'https://a.example/roles'";
    for (keys, mut claims, role) in [
        ("", json!({"roles": ["viewer", "admin", "member"]}), Some("admin")),
        ("", json!({"roles": ["tester", "member"]}), Some("tester")),
        ("", json!({"roles": [1, "unknown", "viewer"]}), Some("viewer")),
        ("", json!({"roles": "openid member"}), Some("member")),
        ("", json!({"roles": ["unknown"]}), None),
        ("", json!({"roles": {"admin": true}}), None),
        ("", json!({}), None),
        ("default_role = 'viewer'", json!({}), Some("viewer")),
        ("default_role = 'member'", json!({"roles": ["viewer"]}), Some("viewer")),
        (mapped, json!({"roles": ["staff", "Wharf users"]}), Some("member")),
        (mapped, json!({"roles": "Wharf users"}), Some("member")),
        // With a mapping, a group that happens to have a role's name gives nothing.
        (mapped, json!({"roles": ["admin"]}), None),
        ("roles_claim = 'realm.roles'", json!({"realm": {"roles": ["admin"]}}), Some("admin")),
        (by_url, json!({"https://a.example/roles": ["admin"]}), Some("admin")),
    ] {
        claims["sub"] = "ana".into();
        let found = credential(keys, &[claims.clone()]);
        let found = found.as_ref().map(|found| found.role.as_str()).map_err(|error| error.code);
        assert_eq!(found, role.ok_or(Code::Forbidden), "{keys}: {claims}");
    }
}

#[test]
fn a_missing_or_reserved_name_is_refused() {
    for name in [json!(null), json!(7), json!(""), json!("owner"), json!("a/b"), json!("*")] {
        let error = credential("", &[json!({"sub": name, "roles": "admin"})]).unwrap_err();
        assert_eq!(error.code, Code::Unauthorized, "{name}");
    }
}

#[test]
fn an_email_is_a_name_unless_any_set_says_that_it_is_unverified() {
    for (flag, is_accepted) in [
        (json!(true), true),
        (json!("True"), true),
        (json!(null), true),
        (json!(false), false),
        (json!("false"), false),
        (json!(0), false),
    ] {
        let token = json!({"sub": "1", "email": "a@example.com", "roles": "member"});
        let sets = [token, json!({"email_verified": flag})];
        assert_eq!(credential("name_claim = 'email'", &sets).is_ok(), is_accepted, "{flag}");
        assert!(credential("", &sets).is_ok());
    }
}

#[test]
fn each_claim_comes_from_the_first_set_that_has_it() {
    let sets = [json!({"sub": "ana", "roles": null}), json!({"sub": "bo", "roles": "member"})];
    let (mapping, sets) = (mapping(""), sets.map(Claims));
    assert!(!mapping.is_complete(&sets[..1]) && mapping.is_complete(&sets));
    let Credential { name, role, .. } = mapping.credential(&sets).unwrap();
    assert_eq!([name, role], ["ana", "member"]);
}

#[test]
fn only_an_access_token_may_name_its_client_in_place_of_an_audience() {
    let accepted = ["other".to_owned(), "wharf".to_owned()];
    for (claims, as_id_token, as_access_token) in [
        (json!({"aud": "wharf"}), true, true),
        (json!({"aud": ["x", "wharf"]}), true, true),
        (json!({"aud": "wharf2"}), false, false),
        (json!({"aud": []}), false, false),
        (json!({"client_id": "wharf", "token_use": "access"}), false, true),
        (json!({"client_id": "x", "token_use": "access"}), false, false),
        (json!({"client_id": "wharf", "token_use": "id"}), false, false),
        (json!({"client_id": "wharf", "token_use": "access", "aud": "x"}), false, false),
    ] {
        let set = Claims(claims.clone());
        assert_eq!(set.check_audience(&accepted).is_ok(), as_id_token, "{claims}");
        assert_eq!(set.check_access_token_audience(&accepted).is_ok(), as_access_token, "{claims}");
    }
}
