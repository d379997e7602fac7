//! `wharf doctor`: checks the host, its config, model, git and sandbox, and the project file, and says how to fix each.

use anyhow::Result;
use wharfd_client::daemon::{self, StartedBy, State};
use wharfd_client::{Client, RemoteHost, StartPolicy, Target};
use wharfd_config::{ConfigFile, Environment, Home};
use wharfd_host::{check_sandbox, diagnose_alone, model_variables};
use wharfd_protocol::Code;
use wharfd_protocol::tools::{Finding, Findings, HostDiagnose};

use super::project;
use crate::console::print::{self, DIM, GREEN, RED, YELLOW, paint, sanitize};
use crate::exit::Exit;

pub async fn doctor(host: RemoteHost, json: bool) -> Result<Exit> {
    let host = host.with_start_policy(StartPolicy::Never);
    let mut findings = match host.target() {
        Target::Home { home, .. } => check_home(home, &host).await?,
        _ => ask_host(&host, false).await?,
    };
    findings.extend(project::check());
    if json {
        print::json(&Findings { findings: findings.clone() })?;
    } else {
        print::table(findings.iter().flat_map(|Finding { check, found, fix, failed }| {
            let (style, mark) = if *failed {
                (RED, "FAIL")
            } else if fix.is_some() {
                (YELLOW, "note")
            } else {
                (GREEN, "ok")
            };
            let advice = fix.as_ref().map(|fix| [String::new(), String::new(), paint(DIM, fix)]);
            [[paint(style, mark), check.clone(), sanitize(found)]].into_iter().chain(advice)
        }))?;
    }
    Ok(if findings.iter().any(|finding| finding.failed) { Exit::Failed } else { Exit::Done })
}

/// Checks the home's config, and then asks its host. If none is running, runs the checks here.
async fn check_home(home: &Home, host: &RemoteHost) -> Result<Vec<Finding>> {
    let state = daemon::state(home)?;
    let file = daemon::config_file(home)?;
    let environment = Environment::current();
    let config = ConfigFile::load(home, file.as_deref(), &environment).and_then(|config| {
        config.check(&environment)?;
        check_sandbox(config.sandbox, config.network).map(|()| config)
    });
    let file = file.unwrap_or(home.join("config.toml"));
    let mut findings = vec![match &config {
        Ok(_) if file.exists() => Finding::fine("config", file.to_string_lossy()),
        Ok(_) => Finding::fine("config", format!("none is needed; it would be {}", file.display())),
        Err(error) => {
            Finding::failure("config", error.to_string(), "Correct it, then run `wharf restart`.")
        }
    }];
    findings.push(match state {
        State::Ready(daemon) => {
            findings.extend(ask_host(host, true).await?);
            let is_old = daemon.version != env!("CARGO_PKG_VERSION");
            findings.extend(is_old.then(|| {
                Finding::warning(
                    "version",
                    format!("the host runs {}", daemon.version),
                    "Run `wharf restart`.",
                )
            }));
            return Ok(findings);
        }
        State::Changing => {
            Finding::warning("host", "starting or stopping", "Try again in a moment.")
        }
        State::Died(daemon) if daemon.started_by == StartedBy::User => Finding::failure(
            "host",
            "it was started by hand, and has died or left turns to finish",
            "Run `wharf serve` again, or `wharf stop` to let clients start one.",
        ),
        State::Died(_) | State::Stopped => {
            Finding::fine("host", "not running; one starts when it is needed")
        }
    });
    if let Ok(config) = config {
        for finding in diagnose_alone(config, home, &environment).await {
            // This replaces the first config finding, because a file that parses may still name a
            // model or a variable that is missing.
            match findings
                .iter_mut()
                .find(|earlier| earlier.check == "config" && finding.check == "config")
            {
                Some(earlier) => *earlier = finding,
                None => findings.push(finding),
            }
        }
    }
    Ok(findings)
}

/// A local host also compares its model variables with this shell's.
async fn ask_host(host: &RemoteHost, is_local: bool) -> Result<Vec<Finding>> {
    let variables = if is_local { model_variables() } else { Default::default() };
    Ok(match host.call(HostDiagnose { variables }).await {
        Ok(Findings { mut findings }) => {
            findings.insert(0, Finding::fine("host", format!("ready at {}", host.url().await?)));
            findings
        }
        Err(error) if error.code == Code::Forbidden => {
            vec![Finding::fine("host", "it takes your token; only an admin can check the rest")]
        }
        Err(error) => vec![Finding::failure(
            "host",
            error.message,
            "Check that it runs, its address, and WHARF_TOKEN.",
        )],
    })
}
