//! The HTTP client that Wharf uses to reach other services.

use std::net::IpAddr;
use std::time::Duration;

use reqwest::{ClientBuilder, Url};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// A builder with Wharf's settings, for requests to `url`. For plain HTTP no certificates are loaded.
pub fn http_client(url: &Url) -> ClientBuilder {
    let builder = reqwest::Client::builder()
        .connect_timeout(CONNECT_TIMEOUT)
        .user_agent(concat!("wharf/", env!("CARGO_PKG_VERSION")))
        // Following a redirect would send the key in `x-api-key` to the redirect's target.
        .redirect(reqwest::redirect::Policy::none());
    let builder = if url.scheme() == "https" { builder } else { builder.tls_certs_only([]) };
    // Loopback bypasses proxies, because to a proxy a loopback address means its own machine.
    if is_loopback(url) { builder.no_proxy() } else { builder }
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']', '.']);
    match host.parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => host == "localhost" || host.ends_with(".localhost"),
    }
}
