//! The `wharf` binary: argument parsing and wiring.

mod args;
mod completions;
mod serve;

use std::io::{IsTerminal, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use tracing_subscriber::EnvFilter;
use wharfd_cli::Exit;

use crate::args::{Caller, Command};

/// The C library's allocator is slower, and keeps much of the memory that a burst of calls has freed.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    wharfd_workspace::after_freeing_memory(|| mimalloc::collect(true));
    let (command, caller) = args::parse();
    let json = caller.as_ref().is_some_and(|caller| caller.json);
    start(command, caller).unwrap_or_else(|error| Exit::report(&error, json)).into()
}

fn start(command: Command, caller: Option<Caller>) -> Result<Exit> {
    match &command {
        // `serve` closes inherited descriptors later, because its settings may be read through one.
        Command::Serve(_) => wharfd_workspace::reset_signals(),
        Command::Hold { .. }
        | Command::TryNamespaces
        | Command::TryLimits
        | Command::Work
        | Command::Idle { .. } => {
            wharfd_workspace::reset_signals();
            wharfd_workspace::close_inherited_descriptors();
        }
        _ => {}
    }
    let mut runtime = match &command {
        Command::Hold { folder, namespaces, limits } => {
            return Ok(wharfd_workspace::hold(folder, *namespaces, *limits).map(|()| Exit::Done)?);
        }
        Command::TryNamespaces => {
            return Ok(wharfd_workspace::try_namespaces().map(|()| Exit::Done)?);
        }
        Command::TryLimits => return Ok(wharfd_workspace::try_limits().map(|()| Exit::Done)?),
        Command::Serve(_) => tokio::runtime::Builder::new_multi_thread(),
        _ => tokio::runtime::Builder::new_current_thread(),
    };
    start_logging()?;
    let runtime = runtime.enable_all().build()?;
    let done = runtime.block_on(run(command, caller));
    // A read of stdin cannot be cancelled, and would block an ordinary shutdown.
    runtime.shutdown_background();
    done
}

async fn run(command: Command, caller: Option<Caller>) -> Result<Exit> {
    let caller = || {
        let Caller { json, host } = caller.context("this command calls no host")?;
        anyhow::Ok((host.client()?, json))
    };
    match command {
        Command::Session(command) => {
            let (host, json) = caller()?;
            return wharfd_cli::run(command, host, json).await;
        }
        Command::Doctor => {
            let (host, json) = caller()?;
            return wharfd_cli::doctor(host, json).await;
        }
        Command::Open => {
            let (host, json) = caller()?;
            return wharfd_cli::open(host, json).await;
        }
        Command::Token { command, store } => return wharfd_cli::token(command, store),
        Command::Export(export) => return wharfd_cli::export(export),
        Command::Import(import) => return wharfd_cli::import(import),
        Command::Connect(connect) => return wharfd_cli::connect(connect),
        Command::Init => return wharfd_cli::init(),
        Command::Restart => return wharfd_cli::restart().await,
        Command::Stop => return wharfd_cli::stop().await,
        Command::Serve(flags) => serve::run(flags).await?,
        Command::Mcp { session, host } => {
            wharfd_bridges::serve_mcp(host.client()?, session).await?
        }
        Command::Acp { agent, host } => {
            wharfd_bridges::serve_acp(host.client()?, agent.into()).await?
        }
        Command::Completions { shell } => {
            std::io::stdout().write_all(completions::script(shell).as_bytes())?
        }
        Command::CompleteSession { words } => {
            return Ok(completions::complete_session(&words).await);
        }
        Command::ManualPages { folder } => {
            std::fs::create_dir_all(&folder)?;
            clap_mangen::generate_to(args::visible(), folder)?
        }
        Command::Work => wharfd_workspace::work().await?,
        Command::Idle { seconds } => {
            wharfd_workspace::idle(std::time::Duration::from_secs(seconds)).await?
        }
        Command::Hold { .. } | Command::TryNamespaces | Command::TryLimits => {
            unreachable!("`start` runs these without a runtime")
        }
    }
    Ok(Exit::Done)
}

fn start_logging() -> Result<()> {
    let filter = EnvFilter::try_from_env("WHARF_LOG").unwrap_or_else(|_| EnvFilter::new("info"));
    // These crates log several lines for each request, and whole messages at their finer levels.
    let filter = filter
        .add_directive("rmcp=off".parse()?)
        .add_directive("tokio_postgres=warn".parse()?)
        .add_directive("kube=off".parse()?)
        .add_directive("tungstenite=off".parse()?);
    let logger = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .log_internal_errors(false);
    match std::env::var("WHARF_LOG_FORMAT").unwrap_or_default().as_str() {
        "json" => logger.json().flatten_event(true).with_current_span(false).init(),
        "" | "text" => logger
            .with_ansi(std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none())
            .init(),
        other => bail!("WHARF_LOG_FORMAT is {other:?}: set it to text or json"),
    }
    Ok(())
}
