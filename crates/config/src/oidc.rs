//! The `[oidc]` table: the identity provider whose tokens the host accepts.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OidcTable {
    pub issuer: String,
    /// A second `iss` value to accept in access tokens. Entra's version 1 tokens need this.
    pub access_token_issuer: Option<String>,
    /// An access token's audience must include one of these.
    #[serde(default, deserialize_with = "one_or_more")]
    pub audience: Vec<String>,
    /// OAuth client id. Enables dashboard sign-in.
    pub client_id: Option<String>,
    pub client_secret_env: Option<String>,
    #[serde(default)]
    pub scopes: Vec<String>,
    pub name_claim: Option<String>,
    pub roles_claim: Option<String>,
    /// Maps values of the roles claim to Wharf's roles.
    #[serde(default)]
    pub roles: BTreeMap<String, String>,
    pub default_role: Option<String>,
}

fn one_or_more<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a string or a list of strings")]
    enum Given {
        One(String),
        More(Vec<String>),
    }
    Ok(match Given::deserialize(input)? {
        Given::One(one) => vec![one],
        Given::More(more) => more,
    })
}
