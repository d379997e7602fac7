use super::*;

/// `tables` is the content of `[roles]`.
fn resolve(tables: &str) -> Result<Roles, String> {
    Roles::resolve(&toml::from_str(tables).unwrap()).map_err(|error| error.0)
}

#[test]
fn the_built_in_roles_need_no_table() {
    let roles = resolve("").unwrap();
    for (name, rank, approves, uses_templates, open_sessions) in [
        ("viewer", Rank::Viewer, false, false, Some(200)),
        ("member", Rank::Member, true, true, Some(200)),
        ("admin", Rank::Admin, true, true, None),
    ] {
        let role = roles.get(name).unwrap();
        assert_eq!((role.rank, role.approves), (rank, approves), "{name}");
        assert_eq!(role.may_use_template("any"), uses_templates, "{name}");
        assert_eq!(role.quotas.open_sessions, open_sessions, "{name}");
    }
    let error = roles.get("guest").unwrap_err();
    assert_eq!(error, "there is no role \"guest\". The roles: admin, member, viewer");
}

#[test]
fn a_role_inherits_the_keys_that_it_does_not_set() {
    let roles = resolve(
        "[member]\nallow = ['a', 'b']\ndeny = ['c', 'd']\napprove = false\nroots = ['/member']\n\
         templates = ['small']\nterminals = 3\nopen_sessions = 4\n\
         [plain]\nextends = 'member'\n\
         [own]\nextends = 'member'\nallow = ['c']\ndeny = ['a']\napprove = true\nroots = ['/own']\n\
         templates = []\nterminals = 5",
    )
    .unwrap();
    for (name, allow, deny, approves, root, uses_small, terminals) in [
        ("plain", ["a", "b"], ["c", "d"], false, "/member", true, 3),
        ("own", ["b", "c"], ["a", "d"], true, "/own", false, 5),
    ] {
        let role = roles.get(name).unwrap();
        assert_eq!((role.rank, role.approves), (Rank::Member, approves), "{name}");
        assert_eq!(Vec::from_iter(&role.allow), allow, "{name}");
        assert_eq!(Vec::from_iter(&role.deny), deny, "{name}");
        assert_eq!(role.roots, [PathBuf::from(root)], "{name}");
        assert_eq!(["small", "big"].map(|it| role.may_use_template(it)), [uses_small, false]);
        assert_eq!((role.quotas.terminals, role.quotas.open_sessions), (Some(terminals), Some(4)));
    }
}

#[test]
fn a_new_role_must_extend_a_built_in_one_and_a_built_in_one_may_not() {
    for (tables, cause) in [
        ("ci.approve = false", "[roles.ci] needs extends"),
        ("member.extends = 'viewer'", "[roles.member] is built in: remove extends"),
    ] {
        let error = resolve(tables).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}
