//! Limits on memory, processes and processors. This changes cgroups, so it runs only in the guests that
//! `kernels.rs` boots.

use std::path::Path;
use std::process::Stdio;

use tokio::process::Command;

use crate::support::*;

const CONFIG: &str = "[limits]\nmemory_bytes = 100000000\nprocesses = 20\ncpus = 0.5";
const CGROUPS: &str = "/sys/fs/cgroup";
const NOBODY: u32 = 65534;

async fn start() -> Host {
    Setup::for_each_user().last().unwrap().config(CONFIG).start().await
}

/// Gives the ordinary user a cgroup, and moves this process into it, so that its children start there.
fn delegate(name: &str) {
    let script = format!(
        "echo +memory +pids +cpu > cgroup.subtree_control; mkdir {name}; chown -R {NOBODY} {name}
        echo {} > {name}/cgroup.procs",
        std::process::id()
    );
    shell(CGROUPS.as_ref(), &script);
}

/// The session's cgroup, once its memory limit has been seen to work.
async fn kills_a_runaway(session: &Session) -> String {
    assert_eq!(session.status().await["sandbox"]["limits"], true);
    let ran = session
        .run("cut -d : -f 3 /proc/self/cgroup; dd if=/dev/zero of=/dev/null bs=300M count=1")
        .await;
    assert_eq!(ran["exit_code"], 137, "{ran}");
    assert_has!(ran["hint"], "limits.memory_bytes = 100000000");
    format!("{CGROUPS}{}", text(&ran["output"]).lines().next().unwrap())
}

fn require_guest() {
    std::env::var(crate::kernels::EXPECTED)
        .expect("this test must not change the machine's cgroups");
}

#[tokio::test]
#[ignore = "a test of `kernels` runs it in its guest"]
async fn without_systemd() {
    require_guest();
    without_delegation().await;
    in_a_delegated_cgroup().await;
}

async fn without_delegation() {
    let host = start().await;
    let session = host.scratch().await;
    let sandbox = session.status().await["sandbox"].take();
    assert_eq!(sandbox["limits"], false);
    assert_has!(sandbox["limits_reason"], "is not delegated");
    assert_eq!(session.output("cat /proc/self/oom_score_adj").await, "1000\n");
    assert_has!(host.setup.run(&["doctor"]).await.1, "not enforced");
}

async fn in_a_delegated_cgroup() {
    delegate("by-hand");
    let mut host = start().await;
    let (session, other) = (host.scratch().await, host.scratch().await);
    let bystander = other.terminal("echo ready; read; echo still here", "ready").await;
    session.terminal("echo ready; read", "ready").await;
    let group = kills_a_runaway(&session).await;
    assert!(session.run("true").await["hint"].is_null());

    let throttled = format!("until grep -q '^nr_throttled [1-9]' {group}/cpu.stat; do :; done");
    assert_eq!(
        session.output(&format!("{throttled}; cat {group}/cpu.max")).await,
        "50000 100000\n"
    );
    for file in [format!("{group}/memory.max"), format!("{group}/../wharf-host/cgroup.procs")] {
        assert_ne!(session.run(&format!("echo 0 > {file}")).await["exit_code"], 0);
    }

    host.crash().await;
    let bomb = session.terminal("bomb() { bomb | bomb & }; bomb; read", "fork: retry").await;
    assert_has!(bomb.read().await["hint"], "limits.processes = 20");
    other.output("ls | cat").await;
    session.call("session_close", json!({})).await;
    let members = format!("{group}/cgroup.procs");
    let is_empty = async || std::fs::read_to_string(&members).unwrap_or_default().is_empty();
    until("the session's processes to end", is_empty).await;
    bystander.send("\n", "still here").await;

    // A new holder removes the cgroup of one that was killed.
    host.scratch().await.output("true").await;
    assert!(!Path::new(&group).exists());
}

#[tokio::test]
#[ignore = "a test of `kernels` runs it in its guest"]
async fn with_systemd() {
    require_guest();
    delegate("user");
    let runtime = format!("/run/user/{NOBODY}");
    let prepare = format!("mkdir -p /run/systemd/system {runtime}; chown {NOBODY} {runtime}");
    shell("/".as_ref(), &prepare);
    let mut systemd = Command::new("/lib/systemd/systemd");
    systemd.args(["--user", "--unit=basic.target"]).env("XDG_RUNTIME_DIR", &runtime);
    systemd.env("HOME", &runtime).uid(NOBODY).gid(NOBODY).stdout(Stdio::null());
    let _systemd = systemd.kill_on_drop(true).spawn().unwrap();
    until("systemd", async || Path::new(&runtime).join("systemd/private").exists()).await;

    let host = start().await;
    assert_has!(kills_a_runaway(&host.scratch().await).await, ".scope/wharf-session-");
    as_the_shipped_unit(&runtime).await;
    shell("/".as_ref(), "rmdir /run/systemd/system");
}

/// Runs `deploy/wharf.service` unchanged, under the user's systemd, whose home is `runtime`.
async fn as_the_shipped_unit(runtime: &str) {
    let setup = Setup::for_each_user().last().unwrap().config(CONFIG);
    let (home, program, unit) = (
        setup.home(),
        &setup.program,
        concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/wharf.service"),
    );
    let install = format!(
        "ln -s {program:?} /usr/bin/wharf; install -Dm 644 -t .config/systemd/user {unit:?}
        echo WHARF_HOME={home:?} | install -Dm 644 /dev/stdin .config/wharf/env; chown -R {NOBODY} .config"
    );
    shell(runtime.as_ref(), &install);
    let systemctl = |words: &str| {
        let user = format!("setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups");
        shell("/".as_ref(), &format!("XDG_RUNTIME_DIR={runtime} {user} systemctl --user {words}"))
    };
    let main_process = || systemctl("show --value --property MainPID wharf").trim().to_owned();
    let serving = async || {
        let daemon =
            || std::fs::read_to_string(home.join("daemon.json")).ok()?.parse::<Value>().ok();
        let is_up = async || daemon().is_some_and(|it| it["pid"].to_string() == main_process());
        until("the service", is_up).await;
        // Every host has the same port, so a connection that is kept may be to an earlier one.
        let http = reqwest::Client::builder().pool_max_idle_per_host(0);
        Client::over(http, &setup.client().url(), &setup.token())
    };

    systemctl("enable --now wharf");
    let session = serving().await.open(json!({"scratch": true})).await;
    let terminal = session.terminal("echo ready; cat", "ready").await;
    for action in ["restart", "reload", "kill --kill-whom main --signal KILL"] {
        let earlier = main_process();
        systemctl(&format!("{action} wharf"));
        if action != "reload" {
            exited(&earlier).await;
        }
        serving().await;
        terminal.send(&format!("{action}\n"), &format!(r"{action}\s+{action}")).await;
    }
    assert_has!(kills_a_runaway(&session).await, ".scope/wharf-session-");
    systemctl("stop wharf");
    assert_eq!(systemctl("show --value --property Result wharf"), "success\n");
}
