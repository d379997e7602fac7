//! Tests of Wharf against real components. `tests/real/run` installs the components and runs these
//! tests.

#[path = "../support/mod.rs"]
mod support;

mod agents;
mod clients;
mod clones;
mod cluster;
mod conformance;
mod dashboard;
mod egress;
mod everyday_tools;
mod kernels;
mod limits;
mod llama;
mod network;
mod oidc;
mod postgres;
mod postgres_outages;
mod postgres_tables;
mod postgres_urls;
mod programs;
mod proxy;
mod schema;
mod toolchains;

use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::support::{Setup, soon};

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

fn node(script: &str) -> Command {
    let mut command = program("node");
    command.arg(component(script)).env("NODE_PATH", installed("node_modules"));
    command
}

/// A host whose commands find the installed programs, and this machine's toolchains and certificates.
fn with_programs() -> Setup {
    let path = format!("{}:{}", installed("conda/bin").display(), std::env::var("PATH").unwrap());
    let passed =
        ["CARGO_HOME", "RUSTUP_HOME", "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS"];
    let passed = std::env::vars().filter(|(name, _)| passed.contains(&name.as_str()));
    passed.fold(Setup::new().env("PATH", &path), |setup, (name, value)| setup.env(&name, &value))
}

/// Runs a program, asserts that it succeeds, and returns its output.
async fn output(command: &mut Command) -> String {
    let output = soon("a program", command.output()).await.unwrap();
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(output.status.success(), "{printed}{}", String::from_utf8_lossy(&output.stderr));
    printed
}

/// Starts a server, and returns it with the line of its stderr that says it is ready.
async fn serve(command: &mut Command, ready: &str) -> (Child, String) {
    let mut server = command.stderr(Stdio::piped()).spawn().unwrap();
    let (mut lines, mut said) =
        (BufReader::new(server.stderr.take().unwrap()).lines(), String::new());
    while let Some(line) = soon(ready, lines.next_line()).await.unwrap() {
        if line.contains(ready) {
            tokio::spawn(async move { while let Ok(Some(_)) = lines.next_line().await {} });
            return (server, line);
        }
        said += &(line + "\n");
    }
    panic!("{command:?} has exited: {said}")
}

/// Runs the tests of `tests/it` that match these filters again, with one of the variables in
/// `venue` set. Returns what they print.
async fn run_again((name, value): (&str, &str), filters: &[&str], but_for: &[&str]) -> String {
    let suite = std::env::var("WHARF_TEST_SUITE").expect("run these tests with tests/real/run");
    let picked = output(Command::new(&suite).arg("--list").args(filters)).await;
    for name in but_for {
        assert!(picked.contains(name), "no test matches {name}");
    }
    let mut run = Command::new(suite);
    run.env(name, value).args(["--test-threads", "6", "--show-output"]).args(filters);
    run.args(but_for.iter().flat_map(|name| ["--skip", name]));
    // Do not use `output`: each test has its own time-out, and together they may take longer than
    // it waits.
    let ended = run.kill_on_drop(true).output().await.unwrap();
    let printed = String::from_utf8_lossy(&ended.stdout);
    assert!(ended.status.success(), "{printed}");
    assert!(filters.iter().all(|filter| printed.contains(&format!("test {filter}"))), "{printed}");
    printed.into_owned()
}

/// Starts nginx as one process, with this inside its `http` block.
async fn nginx(folder: &Path, http: &str) -> Child {
    let scratch = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path {kind};"))
        .concat();
    // When run as root, nginx looks up a default user for its workers, which not every system has.
    let user = if rustix::process::geteuid().is_root() { "user root root;" } else { "" };
    let settings = format!(
        "{user} daemon off; master_process off; pid pid; error_log stderr notice; events {{}} http {{ access_log off; {scratch} {http} }}"
    );
    std::fs::write(folder.join("nginx.conf"), settings).unwrap();
    serve(
        program("nginx").args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder),
        "event method",
    )
    .await
    .0
}
