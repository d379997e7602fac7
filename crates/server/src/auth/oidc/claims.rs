//! Reads a provider's claims, and maps them to a principal's name and role.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::anyhow;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use wharfd_config::{OidcTable, Role, Roles};
use wharfd_host::Principal;
use wharfd_protocol::{Code, Result};
use wharfd_store::Credential;

use super::refused;

/// The claims of one token or one UserInfo response. They stay untyped, because the config chooses
/// which to read, and providers disagree about their types.
#[derive(Clone, Deserialize)]
pub(super) struct Claims(Value);

impl Claims {
    /// Finds a claim by its whole name, which may be a URL, or else by a path with dots. A claim that is
    /// null counts as missing.
    pub fn get(&self, name: &str) -> Option<&Value> {
        let by_path = || name.split('.').try_fold(&self.0, |parent, key| parent.get(key));
        self.0.get(name).or_else(by_path).filter(|value| !value.is_null())
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.get(name)?.as_str()
    }

    pub fn check_audience(&self, accepted: &[String]) -> Result<()> {
        check_audience(self.get("aud"), accepted)
    }

    /// Cognito's access tokens have no audience, so the client that they were issued to counts instead.
    pub fn check_access_token_audience(&self, accepted: &[String]) -> Result<()> {
        let client = self.get("client_id").filter(|_| self.text("token_use") == Some("access"));
        check_audience(self.get("aud").or(client), accepted)
    }

    pub fn expires_at(&self, leeway_seconds: u64) -> Option<Timestamp> {
        Timestamp::from_second((self.get("exp")?.as_f64()? + leeway_seconds as f64) as i64).ok()
    }

    /// Cognito and others send the flag as a string. Entra does not send it at all.
    fn is_email_unverified(&self) -> bool {
        match self.get("email_verified") {
            None => false,
            Some(Value::String(text)) => !text.eq_ignore_ascii_case("true"),
            Some(flag) => *flag != true,
        }
    }
}

/// `claim` is one audience or a list of them.
fn check_audience(claim: Option<&Value>, accepted: &[String]) -> Result<()> {
    let claim = claim.ok_or_else(|| refused("it has no claim \"aud\""))?;
    let given = claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice);
    if accepted.iter().any(|accepted| given.iter().any(|given| given == accepted)) {
        return Ok(());
    }
    Err(refused(format!("its audience is not {}, but {claim}", accepted[0])))
}

/// The config's rules for finding a principal's name and role.
///
/// Providers spread a person's claims over the ID token, the access token and the UserInfo endpoint.
/// So the methods take several sets of claims, and read each claim from the first set that has it.
pub(super) struct ClaimMapping {
    name_claim: String,
    roles_claim: String,
    /// Maps values of the roles claim to names of roles. If it is empty, the values are the names.
    role_names: BTreeMap<String, String>,
    default_role: Option<String>,
    roles: Roles,
}

impl ClaimMapping {
    /// Fails if the table names a role that does not exist.
    pub fn new(table: &OidcTable, roles: &Roles) -> anyhow::Result<Self> {
        for role in table.roles.values().chain(&table.default_role) {
            roles.get(role).map_err(|reason| anyhow!(reason))?;
        }
        Ok(Self {
            name_claim: table.name_claim.as_deref().unwrap_or("sub").into(),
            roles_claim: table.roles_claim.as_deref().unwrap_or("roles").into(),
            role_names: table.roles.clone(),
            default_role: table.default_role.clone(),
            roles: roles.clone(),
        })
    }

    /// Whether `sets` have both the name claim and the roles claim.
    pub fn is_complete(&self, sets: &[Claims]) -> bool {
        first(sets, &self.name_claim).is_some() && first(sets, &self.roles_claim).is_some()
    }

    pub fn credential(&self, sets: &[Claims]) -> Result<Credential> {
        let Self { name_claim, roles_claim, .. } = self;
        let name = first(sets, name_claim)
            .and_then(Value::as_str)
            .ok_or_else(|| refused(format!("it has no claim {name_claim:?}")))?;
        Principal::check_name(name).map_err(refused)?;
        if name_claim == "email" && sets.iter().any(Claims::is_email_unverified) {
            return Err(refused("its email is not verified"));
        }
        let role = self.highest_role(sets).map(|role| &role.name).or(self.default_role.as_ref());
        let role = role.ok_or_else(|| {
            Code::Forbidden.because(format!(
                "{name} has no role on this host: the claim {roles_claim:?} names none. Ask an admin."
            ))
        })?;
        Ok(Credential::new(name, role))
    }

    /// If several roles have the highest rank, the first in the claim wins.
    fn highest_role(&self, sets: &[Claims]) -> Option<&Role> {
        let names = values(first(sets, &self.roles_claim)?).into_iter().filter_map(|value| {
            let mapped = self.role_names.get(value).map(String::as_str);
            if self.role_names.is_empty() { Some(value) } else { mapped }
        });
        let roles = names.filter_map(|name| self.roles.get(name).ok());
        roles.min_by_key(|role| Reverse(role.rank)).map(|role| &**role)
    }
}

fn first<'a>(sets: &'a [Claims], name: &str) -> Option<&'a Value> {
    sets.iter().find_map(|claims| claims.get(name))
}

/// The items of a list. A string counts both as one value, which is how providers send a single group,
/// and as a list of words, as in `scope`.
fn values(claim: &Value) -> Vec<&str> {
    match claim {
        Value::Array(values) => values.iter().filter_map(Value::as_str).collect(),
        Value::String(text) => text.split_whitespace().chain([text.as_str()]).collect(),
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests;
