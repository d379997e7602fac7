//! The checks behind `wharf doctor`. They run in the host, since its settings are what count.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use wharfd_protocol::tools::*;

use sha2::{Digest, Sha256};

use crate::config::{ConfigFile, Environment, PeerTable};
use crate::{Call, Config, Result};

const MODEL_PATIENCE: std::time::Duration = std::time::Duration::from_secs(50);

/// The model settings in this process's environment, each with a hash of its value.
pub fn model_variables() -> BTreeMap<String, String> {
    let names = ["WHARF", "OPENAI", "ANTHROPIC"].into_iter().flat_map(|prefix| {
        ["PROVIDER", "MODEL", "BASE_URL", "API_KEY"].map(|suffix| format!("{prefix}_{suffix}"))
    });
    let set = names
        .filter_map(|name| Some((std::env::var(&name).ok().filter(|it| !it.is_empty())?, name)));
    set.map(|(value, name)| (name, hex::encode(Sha256::digest(value)))).collect()
}

pub(crate) async fn diagnose(call: Call, request: HostDiagnose) -> Result<Findings> {
    let mut findings = checks(&call.host.config).await;
    let own = model_variables();
    let differing = request.variables.iter().filter(|(name, hash)| own.get(*name) != Some(hash));
    let differing: Vec<_> = differing.map(|(name, _)| name.as_str()).collect();
    if !differing.is_empty() {
        findings.push(Finding::failure(
            "shell",
            format!("the host does not have this shell's {}", differing.join(", ")),
            "Run `wharf stop` and start the host from this shell, or put the model in config.toml and run `wharf restart`.",
        ));
    }
    Ok(Findings { findings })
}

/// What a host that this process started would find.
pub async fn diagnose_alone(file: ConfigFile, environment: &Environment) -> Vec<Finding> {
    match Config::resolve_for_diagnosis(file, environment) {
        Ok(config) => checks(&config).await,
        Err(error) => vec![Finding::failure("config", error.to_string(), "Correct the setting.")],
    }
}

async fn checks(config: &Config) -> Vec<Finding> {
    let model = match config.models.get(None) {
        Err(error) => {
            Finding::warning("model", "none, so the built-in agent cannot run", &error.message)
        }
        Ok(models) => {
            let (client, name) = (
                wharfd_agent::ModelClient::default(),
                format!("{} ({})", models[0].id, models[0].provider.name()),
            );
            let answered = tokio::time::timeout(MODEL_PATIENCE, client.check(&models[0])).await;
            match answered
                .map_or(Err("it does not answer".into()), |it| it.map_err(|error| error.message))
            {
                Ok(true) => Finding::fine("model", format!("{name} answers, and calls tools")),
                Ok(false) => Finding::warning(
                    "model",
                    format!("{name} answers, but did not call the tool that it was asked to"),
                    "The agent needs a model, and a server, that support tool calls.",
                ),
                Err(why) => Finding::failure(
                    "model",
                    format!("{name}: {why}"),
                    "Correct the model's name, URL or key, then run `wharf restart`.",
                ),
            }
        }
    };
    let git = match tokio::process::Command::new("git").arg("--version").output().await {
        Ok(output) => Finding::fine("git", String::from_utf8_lossy(&output.stdout).trim()),
        Err(error) => Finding::failure(
            "git",
            format!("it cannot be run: {error}"),
            "Install git, on the host's PATH.",
        ),
    };
    let sandbox = match crate::sandbox::abilities(config.sandbox) {
        Ok(can) if can.signals && can.sockets => Finding::fine("sandbox", "on"),
        Ok(_) => Finding::warning(
            "sandbox",
            "on, but programs can reach local sockets",
            "Linux 7.1 confines those too.",
        ),
        Err(why) => Finding::warning(
            "sandbox",
            format!("off, because {why}"),
            "Use Linux 6.2 or later with Landlock, and sandbox = \"auto\".",
        ),
    };
    let agents = config.agents.iter().filter_map(|(name, table)| program("agent", name, table));
    let servers =
        config.mcp_servers.iter().filter_map(|(name, table)| program("server", name, table));
    [model, git, sandbox].into_iter().chain(agents).chain(servers).collect()
}

/// Whether the command of an agent or an MCP server is there, unless that depends on the workspace.
fn program(check: &str, name: &str, table: &PeerTable) -> Option<Finding> {
    let command = table.command.as_ref()?;
    let places: Vec<PathBuf> = if Path::new(command).is_absolute() {
        vec![command.into()]
    } else if command.contains('/') {
        return None;
    } else {
        let path = table.env.get("PATH").map(Into::into).or(std::env::var_os("PATH"));
        std::env::split_paths(&path.unwrap_or_default()).map(|it| it.join(command)).collect()
    };
    let runs = |path: &&PathBuf| {
        path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
    };
    Some(match places.iter().find(runs) {
        Some(path) => Finding::fine(check, format!("{name}: {}", path.display())),
        None => Finding::failure(
            check,
            format!("{name}: there is no program {command:?}"),
            "Install it on the host's PATH, or give its full path and run `wharf restart`.",
        ),
    })
}
