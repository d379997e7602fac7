//! Reaching the API server through a proxy, by the rules of `kubectl`.
//!
//! The `kube` crate's proxy features are not used. They refuse a `NO_PROXY` with an empty item, do not
//! match subdomains in it, and verify an HTTPS proxy against the cluster's authority.

use std::net::IpAddr;

use anyhow::{Context, Result};
use http::Uri;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connect, HttpConnector};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::ConfigExt;
use kube::{Client, Config};
use rustls_platform_verifier::ConfigVerifierExt;
use tower::{BoxError, ServiceBuilder};

/// Chooses the proxy for `server`. `named` is the kubeconfig's `proxy-url`, which always applies.
/// `HTTPS_PROXY` applies to an HTTPS server that is neither on loopback nor in `NO_PROXY`.
pub(crate) fn choose(
    server: &Uri,
    named: Option<String>,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Intercept>> {
    let either_case = |name: &str| {
        let mut values = [name.to_owned(), name.to_lowercase()].into_iter();
        values.find_map(|name| variable(&name).filter(|value| !value.is_empty()))
    };
    let (source, url) = match (named, either_case("HTTPS_PROXY")) {
        (Some(url), _) => ("The kubeconfig's proxy-url", url),
        (None, Some(url))
            if server.scheme_str() == Some("https")
                && !is_exempt(server, &either_case("NO_PROXY").unwrap_or_default()) =>
        {
            ("HTTPS_PROXY", url)
        }
        _ => return Ok(None),
    };
    let proxy = Matcher::builder().all(url).build().intercept(server);
    let is_supported = |proxy: &Intercept| {
        matches!(proxy.uri().scheme_str(), Some("http" | "https" | "socks5" | "socks5h"))
    };
    // The error does not quote the URL, because it may hold a password.
    let why = || format!("{source} is not the URL of an http, https or socks5 proxy");
    proxy.filter(is_supported).map(Some).with_context(why)
}

fn is_exempt(server: &Uri, no_proxy: &str) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    // The matcher knows addresses, networks and domains, but neither ports nor a leading `*.`.
    let port = format!(":{}", server.port_u16().unwrap_or(443));
    let items = no_proxy.split(',').map(|item| {
        let item = item.trim();
        let item = item.strip_suffix(&port).unwrap_or(item).trim_matches(['[', ']']);
        item.strip_prefix("*.").unwrap_or(item)
    });
    let items: Vec<_> = items.collect();
    let matcher = Matcher::builder().all("http://unused.invalid").no(items.join(",")).build();
    host == "localhost"
        || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
        || items.contains(&"*")
        || matcher.intercept(server).is_none()
}

pub(crate) fn client(config: &Config, proxy: &Intercept) -> Result<Client> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    let uri = proxy.uri().clone();
    match uri.scheme_str() {
        Some("http") => {
            let tunnel = with_auth(Tunnel::new(uri, tcp), proxy);
            client_over(config, config.rustls_https_connector_with_connector(tunnel)?)
        }
        Some("https") => {
            let tls = hyper_rustls::HttpsConnectorBuilder::new()
                .with_tls_config(rustls::ClientConfig::with_platform_verifier()?)
                .https_only()
                .enable_http1()
                .wrap_connector(tcp);
            let tunnel = with_auth(Tunnel::new(uri, tls), proxy);
            client_over(config, config.rustls_https_connector_with_connector(tunnel)?)
        }
        _ => {
            let mut socks = SocksV5::new(uri, tcp);
            if let Some((user, password)) = proxy.raw_auth() {
                socks = socks.with_auth(user.into(), password.into());
            }
            client_over(config, config.rustls_https_connector_with_connector(socks)?)
        }
    }
}

fn with_auth<C>(tunnel: Tunnel<C>, proxy: &Intercept) -> Tunnel<C> {
    match proxy.basic_auth() {
        Some(credentials) => tunnel.with_auth(credentials.clone()),
        None => tunnel,
    }
}

fn client_over(
    config: &Config,
    connector: impl Connect + Clone + Send + Sync + 'static,
) -> Result<Client> {
    let http = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .build::<_, kube::client::Body>(connector);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(http);
    Ok(Client::new(service, &config.default_namespace))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(server: &str, named: Option<&str>, variables: &[(&str, &str)]) -> Result<String> {
        let variable = |name: &str| variables.iter().find(|it| it.0 == name).map(|it| it.1.into());
        let proxy = choose(&server.parse()?, named.map(str::to_owned), variable)?;
        Ok(proxy.map_or("direct".into(), |proxy| proxy.uri().to_string()))
    }

    #[test]
    fn no_proxy_is_read_as_kubectl_reads_it() {
        let (name, address) = ("https://api.corp.example:6443", "https://10.1.2.3:6443");
        for (server, no_proxy, is_direct) in [
            (name, "", false),
            (name, "other.example,orp.example", false),
            (name, "api.corp.example:443", false),
            (name, "api.corp.example:6443", true),
            (name, "corp.example", true),
            (name, ".corp.example", true),
            (name, "*.corp.example", true),
            (name, ",localhost, CORP.example ,", true),
            (address, "10.1.2.4,192.168.0.0/16", false),
            (address, "10.0.0.0/8", true),
            (address, "10.1.2.3:6443", true),
            (address, "*", true),
            ("https://[fd00::1]:6443", "[fd00::1]:6443", true),
            ("https://[fd00::1]:6443", "fd00::/8", true),
            ("https://localhost:6443", "", true),
            ("https://127.0.0.1:6443", "", true),
            ("https://[::1]:6443", "", true),
            ("http://api.corp.example", "", true),
        ] {
            let expected = if is_direct { "direct" } else { "http://proxy:3128/" };
            for [proxy, exempt] in [["HTTPS_PROXY", "NO_PROXY"], ["https_proxy", "no_proxy"]] {
                let variables = [(proxy, "me:secret@proxy:3128"), (exempt, no_proxy)];
                let found = chosen(server, None, &variables).unwrap();
                assert_eq!(found, expected, "{server} with {no_proxy:?}");
            }
        }
    }

    #[test]
    fn the_kubeconfigs_proxy_overrides_the_variables() {
        let variables = [("HTTPS_PROXY", "http://other"), ("NO_PROXY", "*")];
        let found = chosen("https://localhost", Some("socks5://proxy:1080"), &variables);
        assert_eq!(found.unwrap(), "socks5://proxy:1080/");
    }

    #[test]
    fn a_proxy_that_cannot_be_used_is_refused_without_its_password() {
        let variables = [("HTTPS_PROXY", "ftp://me:secret@proxy")];
        let error = chosen("https://api.example", None, &variables).unwrap_err().to_string();
        assert!(error.contains("HTTPS_PROXY") && !error.contains("secret"), "{error}");
    }
}
