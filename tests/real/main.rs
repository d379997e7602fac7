//! Wharf against real components. `tests/real/run` installs them and runs this.

#[path = "../support/mod.rs"]
mod support;

mod clients;
mod conformance;
mod llama;

use std::path::PathBuf;

use tokio::process::Command;

use crate::support::soon;

fn installed(name: &str) -> PathBuf {
    let rigs = std::env::var_os("WHARF_RIGS").expect("run these tests with tests/real/run");
    let path = PathBuf::from(rigs).join(name);
    assert!(path.exists(), "{} is missing: run tests/real/run", path.display());
    path
}

fn component(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/real/components", name].iter().collect()
}

fn program(name: &str) -> Command {
    let mut command = Command::new(installed(&format!("conda/bin/{name}")));
    command.kill_on_drop(true);
    command
}

/// What a program that must succeed printed.
async fn output(command: &mut Command) -> String {
    let output = soon("a program", command.output()).await.unwrap();
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(output.status.success(), "{printed}{}", String::from_utf8_lossy(&output.stderr));
    printed
}
