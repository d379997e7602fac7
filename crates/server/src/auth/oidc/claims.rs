//! From a provider's claims to a principal's name and role.
//!
//! Providers spread a person's claims over the ID token, the access token and the UserInfo endpoint.
//! So these functions take several sets of claims, and read each claim from the first that has it.

use serde_json::Value;
use wharfd_host::{Code, Principal, Result};
use wharfd_store::Credential;

use super::{Oidc, refused};

impl Oidc {
    fn name_claim(&self) -> &str {
        self.table.name_claim.as_deref().unwrap_or("sub")
    }

    fn roles_claim(&self) -> &str {
        self.table.roles_claim.as_deref().unwrap_or("roles")
    }

    pub(super) fn lacks_a_claim(&self, sets: &[Value]) -> bool {
        [self.name_claim(), self.roles_claim()].iter().any(|name| first(sets, name).is_null())
    }

    pub(super) fn credential(&self, sets: &[Value]) -> Result<Credential> {
        let (name_claim, roles_claim) = (self.name_claim(), self.roles_claim());
        let name = first(sets, name_claim)
            .as_str()
            .ok_or_else(|| refused(format!("it has no claim {name_claim:?}")))?;
        Principal::check_name(name).map_err(refused)?;
        if name_claim == "email" && sets.iter().any(is_unverified) {
            return Err(refused("its email is not verified"));
        }
        let mapping = &self.table.roles;
        let names = values(first(sets, roles_claim)).into_iter().filter_map(|value| {
            if mapping.is_empty() { Some(value) } else { mapping.get(value).map(String::as_str) }
        });
        let role = names
            .filter_map(|name| self.roles.get(name).ok())
            .min_by_key(|role| std::cmp::Reverse(role.rank));
        let role = role.map(|role| &role.name).or(self.table.default_role.as_ref());
        let role = role.ok_or_else(|| {
            Code::Forbidden.because(format!(
                "{name} has no role on this host: the claim {roles_claim:?} names none. Ask an admin."
            ))
        })?;
        Ok(Credential::new(name, role))
    }
}

/// A claim by its whole name, which may be a URL, or by a path with dots. Null if no set has it.
fn first<'a>(sets: &'a [Value], name: &str) -> &'a Value {
    let by_path = |set: &'a Value| name.split('.').fold(set, |inner, part| &inner[part]);
    let mut found = sets.iter().map(|set| set.get(name).unwrap_or_else(|| by_path(set)));
    found.find(|value| !value.is_null()).unwrap_or(&Value::Null)
}

/// The items of a list. A string is both one value, as providers send a lone group, and a list of
/// words, as in `scope`.
fn values(claim: &Value) -> Vec<&str> {
    match claim {
        Value::Array(values) => values.iter().filter_map(Value::as_str).collect(),
        Value::String(text) => text.split_whitespace().chain([text.as_str()]).collect(),
        _ => Vec::new(),
    }
}

/// Cognito and others send the flag as a string. Entra does not send it at all.
fn is_unverified(claims: &Value) -> bool {
    match &claims["email_verified"] {
        Value::Null => false,
        Value::String(text) => !text.eq_ignore_ascii_case("true"),
        flag => *flag != true,
    }
}
