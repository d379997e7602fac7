//! `wharf serve`: resolving the settings, starting the host, and the message that it prints when ready.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};
use wharfd_cli::shell_quote;
use wharfd_client::daemon::StartedBy;
use wharfd_config::{Config, ConfigFile, Environment, Home, Overrides, Transport};
use wharfd_host::Table;
use wharfd_server::{Next, Serving};

use crate::args::Serve;

pub async fn run(flags: Serve) -> Result<()> {
    if flags.detached {
        // A new process session keeps signals for the client that started this host from reaching it.
        // After a restart the host already leads a session, so the call fails harmlessly.
        let _ = rustix::process::setsid();
    }
    wharfd_workspace::reap_inherited();
    // Read the path at the start, because an upgrade unlinks the file that this process runs from.
    let program = std::env::current_exe()?;
    let home = Home::from_env()?;
    let environment = Environment::current();
    let file = ConfigFile::load(&home, flags.config.as_deref(), &environment)?;
    let overrides = Overrides {
        bind: flags.bind,
        port: flags.port,
        roots: flags.roots,
        transport: flags.transport,
        mcp_mode: flags.mcp_mode,
        store: flags.store.store,
        kube_namespace: flags.kube_namespace,
    };
    let config = Config::resolve(file, overrides, &environment)?;
    let started_by = if flags.detached { StartedBy::Client } else { StartedBy::User };
    let table = Table::new(wharfd_host::tools());
    if flags.check {
        return wharfd_server::check(config, &table);
    }
    let cluster = wharfd_kube::connect(&config).await?;
    wharfd_workspace::close_inherited_descriptors();
    let serving = wharfd_server::serve(home.clone(), config, table, cluster, started_by).await?;
    // Stdout may be closed, which is not an error.
    let _ = std::io::stdout().write_all(greeting(&home, &serving).as_bytes());
    let mut trial = tokio::process::Command::new(&program);
    trial.args(std::env::args_os().skip(1)).arg("--check");
    if serving.run(trial).await == Next::Exit {
        return Ok(());
    }
    let mut again = Command::new(&program);
    again.args(std::env::args_os().skip(1)).envs(wharfd_client::daemon::take_ssh_agent(&home));
    let error = again.exec();
    Err(error).with_context(|| format!("cannot run {} again", program.display()))
}

fn greeting(home: &Home, Serving { daemon, host, .. }: &Serving) -> String {
    let model = host.config.models.get(None).ok().map(|models| models[0].describe());
    let model =
        model.as_deref().unwrap_or("none; set WHARF_MODEL and WHARF_API_KEY for session_prompt");
    let token = match std::env::var_os("WHARF_TOKEN") {
        Some(token) if !token.is_empty() => "$WHARF_TOKEN".into(),
        _ => format!("$(cat {})", shell_quote(&home.join("token").to_string_lossy())),
    };
    let (url, header) = (&daemon.url, format!("--header \"Authorization: Bearer {token}\""));
    let (path, advice) = match host.config.transport {
        Transport::Rest => ("api", format!("Try it:\n  curl {url}/api/sessions {header}")),
        Transport::All | Transport::Mcp => (
            "mcp",
            format!(
                "`wharf open` shows the dashboard, and `wharf connect CLIENT` prints a client's set-up. \
                 For Claude Code over HTTP:\n  claude mcp add --transport http wharf {url}/mcp {header}"
            ),
        ),
    };
    let sandbox = wharfd_host::why_no_sandbox(host.config.sandbox)
        .map_or("on".into(), |why| format!("OFF, because {why}"));
    let (version, home) = (&daemon.version, home.path().display());
    format!(
        "Wharf {version} is ready at {url}/{path}\n  Home:    {home}\n  Model:   {model}\n  Sandbox: {sandbox}\n\n{advice}\n"
    )
}
