//! The `wharf` binary: argument parsing and wiring.

mod args;
mod restart;
mod serve;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use tracing_subscriber::EnvFilter;
use wharfd_host::Home;
use wharfd_server::{Remote, daemon};

use crate::args::Command;

fn main() -> ExitCode {
    match run(args::Cli::parse().command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("wharf: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> Result<()> {
    if let Command::Hold { folder } = &command {
        return Ok(wharfd_workspace::hold(folder)?);
    }
    // rmcp logs several lines for each request, and whole messages at its finer levels.
    let filter = EnvFilter::try_from_env("WHARF_LOG").unwrap_or_else(|_| EnvFilter::new("info"));
    tracing_subscriber::fmt()
        .with_env_filter(filter.add_directive("rmcp=off".parse()?))
        .with_ansi(std::io::IsTerminal::is_terminal(&std::io::stderr()))
        .with_writer(std::io::stderr)
        .log_internal_errors(false)
        .init();
    let mut runtime = match command {
        Command::Serve(_) => tokio::runtime::Builder::new_multi_thread(),
        _ => tokio::runtime::Builder::new_current_thread(),
    };
    let runtime = runtime.enable_all().build()?;
    let done = runtime.block_on(async {
        match command {
            Command::Serve(flags) => serve::run(flags).await,
            Command::Mcp { session, host } => {
                wharfd_server::bridge(Remote::new(host.target()?)?, session).await
            }
            Command::Attach { session, terminal, host } => {
                wharfd_server::attach(Remote::new(host.target()?)?, session, terminal).await
            }
            Command::Restart => restart::run(Home::from_env()?).await,
            Command::Hold { .. } => unreachable!("it runs without this runtime"),
            Command::Stop => {
                let stopped = daemon::stop(&Home::from_env()?).await?;
                println!(
                    "{}",
                    if stopped { "The host has stopped." } else { "No host is running." }
                );
                Ok(())
            }
        }
    });
    // A read of stdin cannot be cancelled, and would hold up an ordinary shutdown.
    runtime.shutdown_background();
    done
}
