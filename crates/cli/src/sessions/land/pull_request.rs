//! Opens a pull request for a pushed branch with the user's own `gh`.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use wharfd_protocol::tools::Landed;

use crate::console::print::{self, sanitize};

/// Why no pull request can be opened.
pub fn obstacle() -> Option<String> {
    let error = Command::new("gh").arg("--version").output().err()?;
    Some(format!(
        "--pr needs GitHub's `gh`, which cannot be run: {error}. Install it, or use --push instead"
    ))
}

/// Opens a pull request unless one is open already. With `json` its URL is returned, and otherwise
/// it is printed.
pub fn open(landed: &Landed, json: bool) -> Result<Option<String>> {
    if let Some(url) = find_open(landed) {
        if !json {
            print::out(&sanitize(&format!("Its pull request is already open: {url}")))?;
        }
        return Ok(Some(url));
    }
    let mut create = gh(landed);
    create.args(["pr", "create", "--head", &landed.branch, "--fill"]);
    // `gh` asks its questions only if its stdout is the terminal.
    create.stdout(if json { Stdio::piped() } else { Stdio::inherit() });
    let output = create.spawn().and_then(|gh| gh.wait_with_output()).context("cannot run gh")?;
    ensure!(output.status.success(), "`gh pr create` failed. Mend what it reports, and land again");
    Ok(String::from_utf8_lossy(&output.stdout).lines().last().map(String::from))
}

fn find_open(landed: &Landed) -> Option<String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct PullRequest {
        url: String,
        state: String,
        head_ref_name: String,
    }
    let view = ["pr", "view", &landed.branch, "--json", "url,state,headRefName"];
    let found: PullRequest =
        serde_json::from_slice(&gh(landed).args(view).output().ok()?.stdout).ok()?;
    // `gh` also finds closed pull requests, and takes a branch such as "12" for a number.
    (found.state == "OPEN" && found.head_ref_name == landed.branch).then_some(found.url)
}

fn gh(landed: &Landed) -> Command {
    let mut command = Command::new("gh");
    command.current_dir(&landed.source);
    command
}
