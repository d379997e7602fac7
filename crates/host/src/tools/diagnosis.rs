//! The checks behind `wharf doctor`. They run in the host, because the host's settings are what count.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sha2::{Digest, Sha256};
use wharfd_agent::ModelClient;
use wharfd_config::{Agent, Config, ConfigFile, Environment, Home, PeerTable, Provider};
use wharfd_protocol::Result;
use wharfd_protocol::tools::{Finding, Findings, HostDiagnose};

use super::sandbox_diagnosis;
use crate::call::Call;

const MODEL_TIMEOUT: Duration = Duration::from_secs(50);

/// The model settings in this process's environment, each with a hash of its value.
pub fn model_variables() -> BTreeMap<String, String> {
    let prefixes = Provider::ALL.map(Provider::variable_prefix).into_iter().chain(["WHARF"]);
    let names = prefixes.flat_map(|prefix| {
        ["PROVIDER", "MODEL", "BASE_URL", "API_KEY"].map(|suffix| format!("{prefix}_{suffix}"))
    });
    let set = names
        .filter_map(|name| Some((std::env::var(&name).ok().filter(|it| !it.is_empty())?, name)));
    set.map(|(value, name)| (name, hex::encode(Sha256::digest(value)))).collect()
}

pub(super) async fn diagnose(call: Call, request: HostDiagnose) -> Result<Findings> {
    let mut findings = checks(call.config(), call.sessions().locations.home()).await;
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

/// The findings of a host that this process would start. This is for when no host is running.
pub async fn diagnose_alone(
    file: ConfigFile,
    home: &Home,
    environment: &Environment,
) -> Vec<Finding> {
    match Config::resolve_for_diagnosis(file, environment) {
        Ok(config) => checks(&config, home).await,
        Err(error) => vec![Finding::failure("config", error.to_string(), "Correct the setting.")],
    }
}

async fn checks(config: &Config, home: &Home) -> Vec<Finding> {
    let general = [check_model(config).await, check_git().await, sandbox_diagnosis::check(config)];
    let agents = config.agents.values().map(|agent| check_agent(config, home, agent));
    let servers = config.mcp_servers.iter().map(|(name, it)| check_program("server", name, it));
    let signing = sandbox_diagnosis::check_signing(config).await;
    general
        .into_iter()
        .chain(sandbox_diagnosis::check_restrictions(config))
        .chain(signing)
        .chain(agents.chain(servers).flatten())
        .collect()
}

async fn check_model(config: &Config) -> Finding {
    let model = match config.models.get(None) {
        Ok(models) => &models[0],
        Err(error) => {
            return Finding::warning(
                "model",
                "none, so the built-in agent cannot run",
                &error.message,
            );
        }
    };
    let (client, name) = (ModelClient::default(), model.describe());
    let failure = |why: &str| {
        let advice = "Correct the model's name, URL or key, then run `wharf restart`.";
        Finding::failure("model", format!("{name}: {why}"), advice)
    };
    match tokio::time::timeout(MODEL_TIMEOUT, client.check(model)).await {
        Ok(Ok(true)) => Finding::fine("model", format!("{name} answers, and calls tools")),
        Ok(Ok(false)) => Finding::warning(
            "model",
            format!("{name} answers, but did not call the tool that it was asked to"),
            "The agent needs a model, and a server, that support tool calls.",
        ),
        Ok(Err(error)) => failure(&error.message),
        Err(_) => failure("it does not answer"),
    }
}

async fn check_git() -> Finding {
    match tokio::process::Command::new("git").arg("--version").output().await {
        Ok(output) => Finding::fine("git", String::from_utf8_lossy(&output.stdout).trim()),
        Err(error) => Finding::failure(
            "git",
            format!("it cannot be run: {error}"),
            "Install git, on the host's PATH.",
        ),
    }
}

/// A preset that nothing asks for is listed, but is no problem if it is missing.
fn check_agent(config: &Config, home: &Home, agent: &Agent) -> Option<Finding> {
    let (name, is_wanted) =
        (&agent.name, agent.is_in_config || config.default_agent.as_ref() == Some(&agent.name));
    let Some(preset) = agent.preset else { return check_program("agent", name, &agent.table) };
    let found = match agent.installed() {
        Ok(installed) => format!("{name}: {}", installed.program.display()),
        Err(_) if is_wanted => {
            let found = format!("{name}: there is no program {:?}", preset.command);
            return Some(Finding::failure("agent", found, &format!("Run `{}`.", preset.install)));
        }
        Err(_) => {
            return Some(Finding::fine(
                "agent",
                format!("{name}: optional, and not installed ({})", preset.install),
            ));
        }
    };
    Some(match agent.keys().next() {
        _ if agent.is_signed_in(&home.login(name)) => Finding::fine("agent", found + ", signed in"),
        Some((key, _)) => Finding::fine("agent", format!("{found}, with {key}")),
        None if agent.is_in_config => Finding::fine("agent", found),
        None => {
            let fix =
                format!("Run `wharf login {name}`, or start the host with {}.", preset.keys[0]);
            Finding::warning("agent", found + ", not signed in", &fix)
        }
    })
}

/// Checks that the command of an agent or an MCP server exists. `None` if that depends on the workspace.
fn check_program(check: &str, name: &str, table: &PeerTable) -> Option<Finding> {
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
