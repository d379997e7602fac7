//! Requests to an agent, and authenticating when it asks for that.

use std::sync::Arc;

use agent_client_protocol::{ConnectionTo, Error, ErrorCode, UntypedMessage, UntypedRole};
use serde_json::{Value, json};

use super::messages::explain;
use crate::json::{items, text};

#[derive(Clone)]
pub(super) struct Connection {
    pub rpc: ConnectionTo<UntypedRole>,
    /// The `authMethods` that the agent gave in answer to `initialize`.
    pub auth_methods: Arc<Value>,
    /// The id of the method that the config names.
    pub chosen_method: Option<String>,
}

impl Connection {
    /// Sends the request at once, so that it comes before anything that is sent after this returns.
    pub fn request(
        &self,
        method: &str,
        params: Value,
    ) -> impl Future<Output = Result<Value, Error>> + Send + use<> {
        self.rpc.send_request(UntypedMessage { method: method.into(), params }).block_task()
    }

    /// Sends a request, and once more after authenticating if the agent asks for that.
    pub async fn authenticated(&self, method: &str, params: Value) -> Result<Value, Error> {
        match self.request(method, params.clone()).await {
            Err(refusal) if refusal.code == ErrorCode::AUTH_REQUIRED => {
                self.authenticate(refusal).await?;
                self.request(method, params).await
            }
            answer => answer,
        }
    }

    /// Tries the suitable methods until one works. If none does, returns `refusal` with the reasons.
    pub async fn authenticate(&self, refusal: Error) -> Result<(), Error> {
        let mut why = explain(refusal);
        for id in self.methods_to_try() {
            match self.request("authenticate", json!({"methodId": id})).await {
                Ok(_) => return Ok(()),
                Err(error) => why += &format!(". Its method {id:?} failed: {}", explain(error)),
            }
        }
        let offered = Vec::from_iter(self.usable_methods().map(|method| text(&method["id"])));
        why += ". Give it its credentials with pass_env or files in its table in the config";
        if offered.len() > 1 {
            why += &format!(", or set auth_method there to one of: {}", offered.join(", "));
        }
        Err(Error::new(ErrorCode::AUTH_REQUIRED, why))
    }

    /// A method of type `terminal` is a program for a person to run, and is not for `authenticate`.
    fn usable_methods(&self) -> impl Iterator<Item = &Value> {
        items(&self.auth_methods).iter().filter(|method| method["type"] != "terminal")
    }

    /// The chosen method, the only one, or those that read a key. The others tend to wait for a
    /// browser, and ACP has no field that tells the two kinds apart.
    fn methods_to_try(&self) -> Vec<&str> {
        if let Some(chosen) = &self.chosen_method {
            return vec![chosen];
        }
        let is_only = self.usable_methods().count() == 1;
        let reads_key = |method: &Value| {
            let names = format!("{} {}", method["id"], method["name"]).to_lowercase();
            method["type"] == "env_var" || names.contains("key") || names.contains("token")
        };
        let suitable = self.usable_methods().filter(|method| is_only || reads_key(method));
        suitable.map(|method| text(&method["id"])).collect()
    }
}
