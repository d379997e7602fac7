//! `wharf doctor`: what is wrong with the host, its config, model, git or sandbox, and the fix.

use anyhow::Result;
use serde_json::json;
use wharfd_client::daemon::{self, StartedBy, State};
use wharfd_client::{Absent, Remote, Target};
use wharfd_config::{ConfigFile, Environment, Home};
use wharfd_host::{Finding, check_sandbox, diagnose_alone, model_variables};

use crate::Exit;
use crate::print::{self, DIM, GREEN, RED, YELLOW, paint, plain};

pub async fn doctor(remote: Remote, json: bool) -> Result<Exit> {
    let remote = remote.when_absent(Absent::Fail);
    let findings = match remote.target() {
        Target::Home { home, .. } => examine(home, &remote).await?,
        _ => ask_host(&remote, false).await?,
    };
    if json {
        print::json(&json!({"findings": findings}))?;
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
            [[paint(style, mark), check.clone(), plain(found)]].into_iter().chain(advice)
        }))?;
    }
    Ok(if findings.iter().any(|finding| finding.failed) { Exit::Failed } else { Exit::Done })
}

async fn examine(home: &Home, remote: &Remote) -> Result<Vec<Finding>> {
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
            findings.extend(ask_host(remote, true).await?);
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
        for finding in diagnose_alone(config, &environment).await {
            // A file that can be read may still name a model or a variable that is lacking.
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

async fn ask_host(remote: &Remote, is_local: bool) -> Result<Vec<Finding>> {
    let variables = if is_local { model_variables() } else { Default::default() };
    Ok(match remote.ask("host_diagnose", json!({"variables": variables})).await {
        Ok(mut result) => {
            let mut findings: Vec<_> = serde_json::from_value(result["findings"].take())?;
            findings.insert(0, Finding::fine("host", format!("ready at {}", remote.url().await?)));
            findings
        }
        Err(error) if error.code == wharfd_host::Code::Forbidden => {
            vec![Finding::fine("host", "it takes your token; only an admin can check the rest")]
        }
        Err(error) => vec![Finding::failure(
            "host",
            error.message,
            "Check that it runs, its address, and WHARF_TOKEN.",
        )],
    })
}
