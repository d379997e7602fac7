//! The proxy that the host itself is set to use, which the gateway then uses too.

use hyper::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use serde::{Deserialize, Serialize};

/// The values of the usual variables. A holder has no environment, so the host sends them.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Upstream {
    all: String,
    http: String,
    https: String,
    no: String,
}

impl Upstream {
    pub fn from_env() -> Self {
        let [all, http, https, no] = ["ALL", "HTTP", "HTTPS", "NO"].map(|prefix| {
            let name = format!("{prefix}_PROXY");
            std::env::var(&name).or_else(|_| std::env::var(name.to_lowercase())).unwrap_or_default()
        });
        Self { all, http, https, no }
    }

    /// The proxy for a tunnel to this host, or for plain HTTP.
    pub(super) fn for_host(&self, authority: &str, is_tunnel: bool) -> Option<Intercept> {
        let Self { all, http, https, no } = self;
        let scheme = if is_tunnel { "https" } else { "http" };
        let uri: Uri = format!("{scheme}://{authority}").parse().ok()?;
        Matcher::builder().all(all).http(http).https(https).no(no).build().intercept(&uri)
    }
}
