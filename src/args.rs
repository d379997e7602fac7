//! The command line.

use std::net::IpAddr;
use std::path::PathBuf;

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use wharfd_cli::{
    AgentArgs, Connect, Export, HostArgs, Import, SessionCommand, StoreArgs, TokenCommand,
};
use wharfd_config::{McpMode, Transport, setting};

/// A session host for AI agents: one MCP connection, any number of durable sessions.
#[derive(Parser)]
#[command(name = "wharf", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

/// The flags that every command that calls a host accepts.
#[derive(Args)]
pub struct Caller {
    /// Print the result as JSON.
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub host: HostArgs,
}

/// Adds `Caller`'s flags to each command that calls a host, so that none needs a field for them.
fn definition() -> clap::Command {
    Cli::command().mut_subcommands(|command| {
        if !calls_host(command.get_name()) {
            return command;
        }
        // Keep the command's description, which `Caller`'s doc comment would otherwise replace.
        let about = command.get_about().cloned().unwrap_or_default();
        Caller::augment_args(command.next_help_heading("Host and output")).about(about)
    })
}

fn calls_host(command: &str) -> bool {
    SessionCommand::has_subcommand(command) || matches!(command, "doctor" | "open")
}

/// The commands for shell completions and manual pages. The generators would otherwise include hidden commands.
pub fn visible() -> clap::Command {
    let all = definition();
    let shown = all.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let about = all.get_about().cloned().unwrap_or_default();
    clap::Command::new("wharf").version(env!("CARGO_PKG_VERSION")).about(about).subcommands(shown)
}

/// Parses the command line into the command, and its `Caller` flags if it calls a host.
pub fn parse() -> (Command, Option<Caller>) {
    let matches = definition().get_matches();
    let command = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()).command;
    let own = matches.subcommand().filter(|(name, _)| calls_host(name));
    (command, own.and_then(|(_, own)| Caller::from_arg_matches(own).ok()))
}

#[derive(Subcommand)]
pub enum Command {
    #[command(flatten)]
    Session(SessionCommand),
    /// Run the host. It needs no configuration.
    Serve(Serve),
    /// Speak MCP on stdio, starting a host if none runs.
    Mcp {
        /// The session for calls that name none.
        #[arg(long, value_name = "NAME")]
        session: Option<String>,
        #[command(flatten)]
        host: HostArgs,
    },
    /// Speak the Agent Client Protocol on stdio, for an editor.
    Acp {
        #[command(flatten)]
        agent: AgentArgs,
        #[command(flatten)]
        host: HostArgs,
    },
    /// Print the set-up for an MCP client or an editor.
    Connect(Connect),
    /// Open the dashboard, signed in.
    Open,
    /// Create, list and revoke tokens for other principals.
    Token {
        #[command(subcommand)]
        command: TokenCommand,
        #[command(flatten)]
        store: StoreArgs,
    },
    /// Write sessions to stdout as JSON lines, to move them to another store.
    Export(Export),
    /// Add the sessions that `wharf export` wrote.
    Import(Import),
    /// Write a first .wharf.toml for this repository, from its lock files.
    Init,
    /// Check the host, config, model, git, sandbox and .wharf.toml, and say how to fix each.
    Doctor,
    /// Print completions for a shell.
    Completions { shell: clap_complete::Shell },
    /// Restart the host with its current binary and config. Turns and terminals continue.
    Restart,
    /// Stop the host. Terminals keep running, and turns resume when a host starts again.
    Stop,
    /// Print the session names that complete the last of these words. Completion scripts run this.
    #[command(hide = true)]
    CompleteSession {
        #[arg(last = true)]
        words: Vec<String>,
    },
    /// Write a manual page for each command into this folder. The packages are built with this.
    #[command(hide = true)]
    ManualPages { folder: PathBuf },
    /// Run as the holder of a session's commands and terminals. A host starts this.
    #[command(hide = true)]
    Hold {
        folder: PathBuf,
        /// Give the session its own namespaces.
        #[arg(long)]
        namespaces: bool,
        /// Give the session's programs a cgroup.
        #[arg(long)]
        limits: bool,
    },
    /// Find out whether a holder could have a cgroup. A host runs this.
    #[command(hide = true)]
    TryLimits,
    /// Find out whether a holder could have namespaces. A host runs this.
    #[command(hide = true)]
    TryNamespaces,
    /// Run as the worker that serves one connection from a host to this pod.
    #[command(hide = true)]
    Work,
    /// Keep a pod running until it has been idle for this many seconds.
    #[command(hide = true)]
    Idle { seconds: u64 },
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
    /// The interfaces to serve [default: all]
    #[arg(long, env = "WHARF_TRANSPORT", value_name = "all|mcp|rest", value_parser = setting::<Transport>)]
    pub transport: Option<Transport>,
    /// Whether MCP clients of revisions before 2026 get a transport session [default: stateless]
    #[arg(long, env = "WHARF_MCP_MODE", value_name = "stateless|stateful", value_parser = setting::<McpMode>)]
    pub mcp_mode: Option<McpMode>,
    /// The Kubernetes namespace in which sessions with a template get their pods.
    #[arg(long, env = "WHARF_KUBE_NAMESPACE", value_name = "NS")]
    pub kube_namespace: Option<String>,
    #[command(flatten)]
    pub store: StoreArgs,
    /// The config file [default: config.toml in WHARF_HOME]
    #[arg(long, env = "WHARF_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Set by the client that starts a host for itself.
    #[arg(long, hide = true)]
    pub detached: bool,
    /// Only check the settings. A host runs this before it restarts.
    #[arg(long, hide = true)]
    pub check: bool,
}

fn address(text: &str) -> Result<IpAddr, &'static str> {
    let text = if text == "localhost" { "127.0.0.1" } else { text };
    text.parse().map_err(|_| "give an IP address such as 127.0.0.1; the port goes in --port")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_line_is_well_formed() {
        definition().debug_assert();
    }

    #[test]
    fn only_commands_that_print_a_hosts_results_get_the_caller_flags() {
        for (command, expected) in
            [("ls", true), ("doctor", true), ("open", true), ("mcp", false), ("stop", false)]
        {
            let parsed = definition().try_get_matches_from(["wharf", command, "--json"]);
            assert_eq!(parsed.is_ok(), expected, "{command}");
        }
    }

    #[test]
    fn a_bind_address_is_an_ip_address_or_localhost() {
        assert_eq!(address("localhost"), Ok([127, 0, 0, 1].into()));
        assert!(address("::1").is_ok() && address("127.0.0.1:80").is_err());
    }
}
