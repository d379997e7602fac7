//! Verifies a JWT's signature, issuer and period of validity.

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, Header, Validation};
use wharfd_protocol::Result;

use super::claims::Claims;
use super::provider::SigningKey;
use super::refused;

/// How far the host's clock may differ from the provider's.
pub(super) const CLOCK_SKEW_SECONDS: u64 = 5;

/// A token that has not been verified yet.
pub(super) struct Jwt<'a> {
    token: &'a str,
    header: Header,
}

impl<'a> Jwt<'a> {
    /// Refuses HMAC algorithms, because anyone could sign with the provider's public key as the secret.
    pub fn parse(token: &'a str) -> Result<Self> {
        let header =
            jsonwebtoken::decode_header(token).map_err(|_| refused("it is not a signed JWT"))?;
        if matches!(header.alg, Algorithm::HS256 | Algorithm::HS384 | Algorithm::HS512) {
            return Err(refused("it is not signed with a key of the provider's"));
        }
        Ok(Self { token, header })
    }

    /// Returns `None` if none of `keys` signed the token. An error names the first of `issuers`.
    pub fn verify(&self, keys: &[SigningKey], issuers: &[&str]) -> Result<Option<Claims>> {
        let mut validation = Validation::new(self.header.alg);
        validation.set_issuer(issuers);
        validation.set_required_spec_claims(&["iss", "exp"]);
        validation.validate_aud = false;
        validation.validate_nbf = true;
        validation.leeway = CLOCK_SKEW_SECONDS;

        let key_id = &self.header.kid;
        for SigningKey { key, .. } in
            keys.iter().filter(|key| key_id.is_none() || key.id == *key_id)
        {
            let decoded = jsonwebtoken::decode(self.token, key, &validation);
            let reason = match decoded.map_err(|error| error.into_kind()) {
                Ok(token) => return Ok(Some(token.claims)),
                Err(ErrorKind::ExpiredSignature) => "it has expired".into(),
                Err(ErrorKind::ImmatureSignature) => "it is not valid yet".into(),
                Err(ErrorKind::InvalidIssuer) => format!("its issuer is not {}", issuers[0]),
                Err(ErrorKind::MissingRequiredClaim(name)) => format!("it has no claim {name:?}"),
                Err(_) => continue,
            };
            return Err(refused(reason));
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

    use super::*;

    #[test]
    fn only_a_public_key_algorithm_is_accepted() {
        for (algorithm, is_accepted) in [
            ("RS256", true),
            ("ES256", true),
            ("none", false),
            ("HS256", false),
            ("HS384", false),
            ("HS512", false),
        ] {
            let header = BASE64_URL_SAFE_NO_PAD.encode(format!(r#"{{"alg":"{algorithm}"}}"#));
            assert_eq!(Jwt::parse(&format!("{header}.e30.AA")).is_ok(), is_accepted, "{algorithm}");
        }
    }
}
