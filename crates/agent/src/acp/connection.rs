//! Sending requests to an outside agent, and authenticating when the agent requires it.

use std::sync::Arc;

use agent_client_protocol::{ConnectionTo, Error, ErrorCode, UntypedMessage, UntypedRole};
use serde_json::{Value, json};

use super::messages::{AuthMethod, error_text};

#[derive(Clone)]
pub(super) struct Connection {
    pub rpc: ConnectionTo<UntypedRole>,
    /// The `authMethods` that the agent listed in its response to `initialize`.
    pub auth_methods: Arc<[AuthMethod]>,
    /// The id of the method that the config names.
    pub chosen_method: Option<String>,
}

impl Connection {
    /// Sends the request before returning, not when the future is first polled. A cancellation that
    /// is sent next therefore cannot overtake it.
    pub fn request(
        &self,
        method: &str,
        params: Value,
    ) -> impl Future<Output = Result<Value, Error>> + Send + use<> {
        self.rpc.send_request(UntypedMessage { method: method.into(), params }).block_task()
    }

    /// Sends a request. If the agent requires authentication, authenticates and sends it again.
    pub async fn request_with_auth(&self, method: &str, params: Value) -> Result<Value, Error> {
        match self.request(method, params.clone()).await {
            Err(refusal) if refusal.code == ErrorCode::AUTH_REQUIRED => {
                self.authenticate(refusal).await?;
                self.request(method, params).await
            }
            response => response,
        }
    }

    /// Tries the suitable methods until one works. If none does, returns `refusal` with the reasons.
    pub async fn authenticate(&self, refusal: Error) -> Result<(), Error> {
        let mut why = error_text(refusal);
        for id in methods_to_try(&self.auth_methods, self.chosen_method.as_deref()) {
            match self.request("authenticate", json!({"methodId": id})).await {
                Ok(_) => return Ok(()),
                Err(error) => why += &format!(". Its method {id:?} failed: {}", error_text(error)),
            }
        }
        let offered = Vec::from_iter(usable(&self.auth_methods).map(|method| &*method.id));
        why += ". Give it its credentials with pass_env or files in its table in the config";
        if offered.len() > 1 {
            why += &format!(", or set auth_method there to one of: {}", offered.join(", "));
        }
        Err(Error::new(ErrorCode::AUTH_REQUIRED, why))
    }
}

/// A method of type `terminal` is a program for a person to run, so `authenticate` cannot use it.
fn usable(methods: &[AuthMethod]) -> impl Iterator<Item = &AuthMethod> {
    methods.iter().filter(|method| method.kind != "terminal")
}

/// The ids to try: the configured method, or else the only method, or else those that appear to read
/// a key. Other methods tend to wait for a browser, and ACP has no field that marks them.
fn methods_to_try<'a>(methods: &'a [AuthMethod], configured: Option<&'a str>) -> Vec<&'a str> {
    if let Some(configured) = configured {
        return vec![configured];
    }
    let is_only = usable(methods).count() == 1;
    let reads_key = |method: &AuthMethod| {
        let names = format!("{} {}", method.id, method.name).to_lowercase();
        method.kind == "env_var" || names.contains("key") || names.contains("token")
    };
    let suitable = usable(methods).filter(|method| is_only || reads_key(method));
    suitable.map(|method| &*method.id).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn methods_that_may_wait_for_a_person_are_tried_only_if_configured_or_alone() {
        for (offered, configured, expected) in [
            (
                &[("oauth", ""), ("api-key", ""), ("env", "env_var")][..],
                None,
                &["api-key", "env"][..],
            ),
            (&[("oauth", ""), ("api-key", "")], Some("oauth"), &["oauth"]),
            (&[("oauth", ""), ("token", "terminal")], None, &["oauth"]),
            (&[("oauth", ""), ("sso", "")], None, &[]),
        ] {
            let methods = Vec::from_iter(offered.iter().map(|&(id, kind)| AuthMethod {
                id: id.into(),
                kind: kind.into(),
                name: String::new(),
            }));
            assert_eq!(methods_to_try(&methods, configured), expected, "{offered:?}");
        }
    }
}
