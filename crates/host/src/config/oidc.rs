//! The `[oidc]` table: the provider whose tokens the host takes.

use std::collections::BTreeMap;

use serde::Deserialize;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OidcTable {
    pub issuer: String,
    pub audience: Option<String>,
    /// With it, people can sign in to the dashboard.
    pub client_id: Option<String>,
    pub client_secret_env: Option<String>,
    #[serde(default)]
    pub scopes: Vec<String>,
    pub name_claim: Option<String>,
    pub roles_claim: Option<String>,
    /// From a value of the claim to a role.
    #[serde(default)]
    pub roles: BTreeMap<String, String>,
    pub default_role: Option<String>,
}
