use AccessLevel::{Own, Read, Write};

use super::*;
use crate::policy::principal::tests::principal;

#[test]
fn access_comes_from_ownership_rank_or_the_wider_of_two_shares() {
    for (name, role, shares, expected) in [
        ("ada", "viewer", &[][..], Some(Own)),
        ("bob", "admin", &[], Some(Own)),
        ("bob", "member", &[], None),
        ("bob", "member", &[("eve", Share::Write)], None),
        ("bob", "member", &[("bob", Share::None)], None),
        ("bob", "member", &[("bob", Share::Read)], Some(Read)),
        ("bob", "member", &[("*", Share::Read)], Some(Read)),
        ("bob", "member", &[("bob", Share::Read), ("*", Share::Write)], Some(Write)),
        ("bob", "member", &[("bob", Share::Write), ("*", Share::Read)], Some(Write)),
    ] {
        let shares = shares.iter().map(|(with, share)| (with.to_string(), *share)).collect();
        assert_eq!(level(&principal(name, role), "ada", &shares), expected, "{name} {shares:?}");
    }
}

#[test]
fn a_call_needs_at_least_its_tools_level_and_a_stranger_learns_nothing() {
    let (allowed, forbidden, hidden) = (None, Some(Code::Forbidden), Some(Code::SessionNotFound));
    for (granted, expected) in [
        (None, [hidden, hidden, hidden]),
        (Some(Read), [allowed, forbidden, forbidden]),
        (Some(Write), [allowed, allowed, forbidden]),
        (Some(Own), [allowed, allowed, allowed]),
    ] {
        let bob = principal("bob", "member");
        let refusal = |needed| check(&bob, "ada", granted, needed, None).err().map(|it| it.code);
        assert_eq!([Read, Write, Own].map(refusal), expected, "{granted:?}");
    }
}

#[test]
fn with_no_sandbox_only_the_hosts_owner_works_in_the_hosts_owners_sessions() {
    let (admin, host_owner) = (principal("bob", "admin"), Principal::owner());
    for (caller, owner, needed, is_allowed) in [
        (&admin, HOST_OWNER, Write, false),
        (&admin, HOST_OWNER, Read, true),
        (&admin, "ada", Write, true),
        (&host_owner, HOST_OWNER, Write, true),
    ] {
        let checked = check(caller, owner, Some(Own), needed, Some("it is off"));
        assert_eq!(checked.is_ok(), is_allowed, "{} in {owner}'s: {needed:?}", caller.name());
    }
}
