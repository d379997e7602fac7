//! The command line.

use std::net::IpAddr;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Parser, Subcommand};
use url::Url;
use wharfd_host::Home;
use wharfd_host::config::McpMode;
use wharfd_server::Target;

/// A session host for AI agents: one MCP connection, any number of durable sessions.
#[derive(Parser)]
#[command(name = "wharf", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run the host. It needs no configuration.
    Serve(Serve),
    /// Speak MCP on stdio, starting a host if none runs.
    Mcp {
        /// The session for calls that name none.
        #[arg(long, value_name = "NAME")]
        session: Option<String>,
        #[command(flatten)]
        host: WhichHost,
    },
    /// Watch and type in a session's terminal. Ctrl-] detaches.
    Attach {
        /// The session's name or id.
        session: String,
        /// Default: its newest running terminal, or a new shell.
        terminal: Option<String>,
        #[command(flatten)]
        host: WhichHost,
    },
    /// Restart the host with its current binary and config. Turns and terminals go on.
    Restart,
    /// Stop the host. Terminals run on, and turns go on when a host starts again.
    Stop,
    /// Hold a session's commands and terminals, for a host.
    #[command(hide = true)]
    Hold { folder: PathBuf },
}

#[derive(Args)]
pub struct Serve {
    /// The address to listen on [default: 127.0.0.1]
    #[arg(long, env = "WHARF_BIND", value_name = "ADDR", value_parser = address)]
    pub bind: Option<IpAddr>,
    /// The port; 0 picks a free one [default: 7420]
    #[arg(long, env = "WHARF_PORT", value_name = "N")]
    pub port: Option<u16>,
    /// Open sessions only under this folder. May be repeated.
    #[arg(long = "root", value_name = "DIR")]
    pub roots: Vec<PathBuf>,
    /// Whether clients of revisions before 2026 get a transport session [default: stateless]
    #[arg(long, env = "WHARF_MCP_MODE", value_name = "stateless|stateful")]
    pub mcp_mode: Option<McpMode>,
    /// The config file [default: config.toml in WHARF_HOME]
    #[arg(long, env = "WHARF_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Set by the client that starts a host for itself.
    #[arg(long, hide = true)]
    pub detached: bool,
}

#[derive(Args)]
#[group(multiple = false)]
pub struct WhichHost {
    /// Use the host on this local port, and never start one.
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Use the host at this URL, with the token in WHARF_TOKEN.
    #[arg(long, value_parser = http_url)]
    url: Option<Url>,
}

impl WhichHost {
    pub fn target(self) -> Result<Target> {
        Ok(match (self.url, self.port) {
            (Some(url), _) => Target::Url(url),
            (None, Some(port)) => Target::Port { home: Home::from_env()?, port },
            // The path is taken now: after an upgrade, this process's own file has no name.
            (None, None) => {
                Target::Home { home: Home::from_env()?, program: std::env::current_exe()? }
            }
        })
    }
}

fn address(text: &str) -> Result<IpAddr, &'static str> {
    let text = if text == "localhost" { "127.0.0.1" } else { text };
    text.parse().map_err(|_| "give an IP address such as 127.0.0.1; the port goes in --port")
}

fn http_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("give a URL such as https://wharf.example.com")
}
