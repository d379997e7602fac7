//! Chooses the host for a command: the one that a flag or `WHARF_URL` names, or else the home's.

use anyhow::Result;
use clap::Args;
use url::Url;
use wharfd_client::{RemoteHost, Target};
use wharfd_config::Home;
use wharfd_protocol::Code;

#[derive(Args, Default)]
pub struct HostArgs {
    /// Use the host on this local port, and never start one.
    #[arg(long, value_name = "N", conflicts_with = "url")]
    pub(crate) port: Option<u16>,
    /// Use the host at this URL, with the token in WHARF_TOKEN.
    #[arg(long, value_parser = http_url)]
    pub(crate) url: Option<Url>,
}

impl HostArgs {
    /// Takes the URL from `WHARF_URL` if no flag names a host.
    pub(crate) fn or_from_env(self) -> Result<Self> {
        let named = url_from_env().filter(|_| self.port.is_none() && self.url.is_none());
        let named =
            named.map(|url| http_url(&url).map_err(|why| anyhow::anyhow!("WHARF_URL: {why}")));
        Ok(Self { url: named.transpose()?.or(self.url), ..self })
    }

    pub fn client(self) -> Result<RemoteHost> {
        let Self { url, port } = self.or_from_env()?;
        RemoteHost::new(match (url, port) {
            (Some(url), _) => Target::Url(url),
            (None, Some(port)) => Target::Port { home: Home::from_env()?, port },
            // Read the path at the start, because an upgrade unlinks the file that this process runs from.
            (None, None) => {
                Target::Home { home: Home::from_env()?, program: std::env::current_exe()? }
            }
        })
    }
}

/// The home, for a command that cannot act on a host at a URL.
pub(crate) fn local_home() -> Result<Home> {
    if url_from_env().is_some() {
        let why = "this command works on the host's own machine, and WHARF_URL names a remote one. Unset it";
        return Err(Code::InvalidArgument.because(why).into());
    }
    Ok(Home::from_env()?)
}

fn url_from_env() -> Option<String> {
    std::env::var("WHARF_URL").ok().filter(|url| !url.is_empty())
}

fn http_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("give a URL such as https://wharf.example.com")
}
