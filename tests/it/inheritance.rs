//! What hosts, holders and programs inherit from the process that started them, and the errors when
//! a holder cannot start.

use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, BufReader};

use crate::support::*;

/// Starts `wharf` through a wrapper script, in which `"$@"` stands for the arguments to `wharf`.
fn behind(mut setup: Setup, script: &str) -> Setup {
    let make = format!("cat > wharf <<'EOF'\n#!/bin/bash\n{script}\nEOF\nchmod +x wharf");
    setup.program = setup.folder("wrapper", &make).join("wharf");
    setup
}

/// Starts `wharf` from a process that has a lock, an open file, and ignored and blocked signals.
fn from_untidy_caller(setup: Setup) -> Setup {
    let (lock, file) = (setup.path("job.lock"), setup.path("outside"));
    let signals = "--ignore-signal=HUP,INT,QUIT,CHLD,TSTP --block-signal=TERM,USR1,USR2,CHLD";
    let open = format!("exec 8>{lock:?} 9>>{file:?}; flock -n 8");
    behind(setup, &format!("{open}; exec env {signals} {WHARF:?} \"$@\""))
}

/// Reads a signal mask from `/proc/PID/status`. Signal 1 is the lowest bit.
fn signals(pid: &str, field: &str) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let set = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    u64::from_str_radix(set.trim(), 16).unwrap()
}

const PIPE: u64 = 1 << (libc::SIGPIPE - 1);

async fn assert_programs_inherit_nothing(setup: &Setup) {
    let session = setup.client().open(json!({"scratch": true})).await;
    assert_has!(session.run("echo x >&9").await["output"], "Bad file descriptor");
    assert_eq!(session.output("ls /proc/self/fd").await, "0\n1\n2\n3\n");
    let sets = session.output("grep -E 'Sig(Blk|Ign)' /proc/self/status").await;
    assert_eq!(sets, format!("SigBlk:\t{0:016}\nSigIgn:\t{0:016}\n", 0));
    shell(&setup.path(""), "flock -n job.lock true; test ! -s outside");
}

#[tokio::test]
async fn a_host_that_a_command_starts_keeps_nothing_of_that_command() {
    let setup = from_untidy_caller(Setup::new().env("WHARF_CONFIG", "my.toml"));
    let folder = setup.folder("job", "echo 'limits.terminals = 7' > my.toml");
    assert!(setup.command(&["ls"]).current_dir(&folder).output().await.unwrap().status.success());
    let pid = setup.daemon()["pid"].to_string();
    assert_eq!(setup.daemon()["config"], json!(folder.join("my.toml")));
    assert_eq!(std::fs::read_link(format!("/proc/{pid}/cwd")).unwrap().to_str(), Some("/"));
    assert_eq!(signals(&pid, "SigIgn:"), PIPE);
    assert_programs_inherit_nothing(&setup).await;
    // These commands rely on signals that the caller had blocked.
    setup.stdout(&["restart"]).await;
    assert_programs_inherit_nothing(&setup).await;
    setup.stdout(&["stop"]).await;
}

#[tokio::test]
async fn a_host_that_a_command_starts_finds_the_certificates_that_its_store_names() {
    let url = "postgres://w@127.0.0.1:1/w?sslmode=verify-full&sslrootcert=my%20ca.crt";
    let by_variable = (Setup::new().env("WHARF_STORE", url), "");
    for (setup, folder) in [by_variable, (Setup::new().config(&format!("store = {url:?}")), "home")]
    {
        let file = setup.folder(folder, "echo 'Not PEM' > 'my ca.crt'").join("my ca.crt");
        let (_, said) = setup.run(&["ls"]).await;
        assert_has!(said, file.to_str().unwrap());
        assert!(!said.contains("No such file"), "{said}");
    }
}

#[tokio::test]
async fn a_host_started_by_hand_keeps_and_passes_on_nothing() {
    let mut host = from_untidy_caller(Setup::new()).start().await;
    assert_eq!(signals(&host.pid().to_string(), "SigIgn:"), PIPE);
    assert_programs_inherit_nothing(&host.setup).await;
    assert!(host.terminate().await.success());
}

#[tokio::test]
async fn a_host_can_read_its_config_through_a_descriptor() {
    let config = "--config <(echo 'limits.request_bytes = 2048')";
    let host = behind(Setup::new(), &format!("exec {WHARF:?} \"$@\" {config}")).start().await;
    let refusal = host.client.rest("POST /api/sessions", json!({"name": "x".repeat(3000)})).await;
    assert_has!(refusal.1, "at most 2048 bytes");
}

#[tokio::test]
async fn a_holder_and_a_pods_worker_drop_what_they_inherit() {
    let setup = from_untidy_caller(Setup::new());
    let run_folder = setup.path("run");
    for arguments in [&["hold", run_folder.to_str().unwrap()][..], &["work"]] {
        let mut command = setup.command(arguments);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap()).lines();
        soon("its first line", output.next_line()).await.unwrap().unwrap();
        assert_eq!(signals(&child.id().unwrap().to_string(), "SigIgn:"), PIPE);
        shell(&setup.path(""), "flock -n job.lock true");
        child.kill().await.unwrap();
    }
}

#[tokio::test]
async fn the_error_says_why_a_holder_did_not_start() {
    // When the host is started through the dynamic loader, its executable is the loader. Starting a
    // holder from that executable fails before any of Wharf's code runs.
    let loader = format!("$(ldd {WHARF:?} | grep -o '/[^ ]*/ld-[^ ]*' | tail -n 1)");
    let host = behind(Setup::new(), &format!("exec {loader} {WHARF:?} \"$@\"")).start().await;
    let session = host.scratch().await;
    let error = session.fails("run_command", json!({"command": "true"}), "unavailable").await;
    assert_has!(error, "exit status: 127");
    assert_has!(error, "error while loading shared libraries");
}
