use wharfd_config::Config;

use super::*;

/// A principal with one of the built-in roles.
pub fn principal(name: &str, role: &str) -> Principal {
    Principal::of(&Credential::new(name, role), &Config::default().roles).unwrap()
}

/// Which rules the principal passes for a tool named `tool`.
fn rules_passed(principal: &Principal) -> Vec<Rule> {
    let rules = [Rule::Read, Rule::Change, Rule::Approve, Rule::Administer];
    rules
        .into_iter()
        .filter(|&rule| principal.has(Permission { name: "tool", needs: None, rule }))
        .collect()
}

#[test]
fn each_built_in_role_has_the_permissions_of_its_rank() {
    use Rule::*;
    for (role, passed) in [
        ("viewer", &[Read][..]),
        ("member", &[Read, Change, Approve]),
        ("admin", &[Read, Change, Approve, Administer]),
    ] {
        assert_eq!(rules_passed(&principal("ada", role)), passed, "{role}");
    }
}

#[test]
fn allow_and_deny_affect_only_reading_and_changing_the_named_tool() {
    use Rule::*;
    for (rank, allow, deny, passed) in [
        (Rank::Viewer, "tool", "", &[Read, Change, Approve][..]),
        (Rank::Viewer, "other", "", &[Read, Approve]),
        (Rank::Member, "", "tool", &[Approve]),
        (Rank::Member, "", "other", &[Read, Change, Approve]),
        (Rank::Admin, "", "tool", &[Approve, Administer]),
    ] {
        let (allow, deny) = ([allow.into()].into(), [deny.into()].into());
        let role = Role { rank, allow, deny, ..Role::host_owner() };
        let principal = Principal::with_role(&Credential::new("ada", "custom"), role.into());
        assert_eq!(rules_passed(&principal), passed, "{:?}", principal.role());
    }
}

#[test]
fn a_token_overrides_the_approve_setting_and_roots_of_its_role() {
    let role = Arc::new(Role { roots: vec!["/home/{name}".into()], ..Role::host_owner() });
    let plain = Credential::new("ada", "admin");
    let narrow = Credential { approve: Some(false), roots: vec!["/srv".into()], ..plain.clone() };
    for (credential, may_approve, root) in [(plain, true, "/home/ada"), (narrow, false, "/srv")] {
        let principal = Principal::with_role(&credential, role.clone());
        assert_eq!(rules_passed(&principal).contains(&Rule::Approve), may_approve);
        assert_eq!(principal.roots(), [PathBuf::from(root)]);
    }
}

#[test]
fn a_role_that_has_left_the_config_may_do_nothing() {
    let roles = Config::default().roles;
    let error = Principal::of(&Credential::new("ada", "intern"), &roles).unwrap_err();
    assert_eq!(error.code, Code::Forbidden);
    let logged = Principal::from_log("ada", Some("intern"), &roles);
    assert_eq!(rules_passed(&logged), []);
    assert!(logged.require_role().unwrap_err().message.contains("\"intern\""));
    assert!(Principal::from_log(HOST_OWNER, None, &roles).is_admin());
}

#[test]
fn a_name_must_be_safe_in_a_path_and_not_be_the_host_owners() {
    for name in ["ada", "ada@example.com", "Ada Lovelace", "émile", &"a".repeat(80)] {
        assert_eq!(Principal::check_name(name), Ok(()), "{name}");
    }
    for name in ["", "owner", "*", "a/b", "..", ".a", " a", "a ", "a\nb", &"a".repeat(81)] {
        assert!(Principal::check_name(name).is_err(), "{name:?}");
    }
}
