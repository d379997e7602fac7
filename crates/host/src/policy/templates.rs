//! Which pod templates a principal may use. Any other template is reported as missing.

use wharfd_protocol::text::nearest;
use wharfd_protocol::{Code, Result};

use super::{Policy, Principal};
use crate::session::Templates;

impl Policy {
    pub(crate) async fn templates(&self, principal: &Principal) -> Result<Templates> {
        let mut templates = self.sessions.locations.pods.templates().await?;
        templates.retain(|name, _| principal.role().may_use_template(name));
        Ok(templates)
    }

    pub(crate) async fn check_template(&self, principal: &Principal, wanted: &str) -> Result<()> {
        self.sessions.locations.pods.require_cluster()?;
        let templates = self.templates(principal).await?;
        if let Some(template) = templates.get(wanted) {
            return template.clone().map(drop);
        }
        let advice = match nearest(wanted, templates.keys().map(String::as_str)).join(", ") {
            names if names.is_empty() => "You have none: ask an admin".into(),
            names => format!("Yours: {names}"),
        };
        Err(Code::NotFound.because(format!("There is no template {wanted:?}. {advice}.")))
    }
}
