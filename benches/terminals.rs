//! Measures terminals and the sandbox. Needs `tmux` and `bwrap`.

use crate::figures::*;
use crate::support::*;

pub async fn run() {
    flood().await;
    idle_memory().await;
    sandbox_cost().await;
    first_command().await;
}

async fn flood() {
    let host = Host::start().await;
    let line = r"\033[32m%07d\033[0m compiling \033[1msome_crate\033[0m v1.2.3 (a/path/here)\n";
    let fill =
        format!(r#"awk 'BEGIN {{ for (n = 0; n < 1000000; n++) printf "{line}", n }}' > flood"#);
    let session = host.open_on("flood", &fill).await;
    let megabytes = session.root.join("flood").metadata().unwrap().len() as f64 / 1e6;
    let wharf = async || {
        let terminal = session.terminal("echo ready; read; cat flood", "ready").await;
        let taken = time(async {
            terminal.call("terminal_send", json!({"text": "\n", "wait_seconds": 0})).await;
            terminal.ended().await
        });
        taken.await
    };
    let tmux = "tmux -f /dev/null -S socket new -d -x 100 -y 30 'cat flood; tmux wait -S done' \\; wait done";
    let times = compare(5, wharf, async || time(async { shell(&session.root, tmux) }).await);
    report(&format!("A flood of {megabytes:.0} MB through a terminal, ms"), "tmux", &times.await);
}

async fn idle_memory() {
    let host = Host::start().await;
    let session = host.scratch().await;
    let holder = async |field: &str| {
        let pid = session.process("wharf-holder");
        let line = shell(&session.root, &format!("grep ^{field}: /proc/{pid}/smaps_rollup"));
        line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() * 1024.0 / 1e6
    };
    // Make the terminal scroll, because the emulator allocates most of its memory then.
    let open = || session.terminal("seq 5000; exec bash --norc", "[$#] $");
    open().await;
    let (own, resident) = (holder("Anonymous").await, holder("Rss").await);
    for _ in 0..20 {
        open().await;
    }
    let further = (holder("Anonymous").await - own) / 20.0;
    println!(
        "An idle terminal: the first {own:.1} MB with its holder ({resident:.1} MB with the pages of the binary and libraries, which all holders share), each further one {further:.1} MB"
    );
}

async fn sandbox_cost() {
    let hosts = [Host::start().await, Setup::new().config("sandbox = 'off'").start().await];
    let (sandboxed, unsandboxed) = (hosts[0].scratch().await, hosts[1].scratch().await);
    let times = compare(
        301,
        async || time(sandboxed.output("true")).await,
        async || time(unsandboxed.output("true")).await,
    );
    report("run_command of `true` in the sandbox, ms", "without", &times.await);
}

/// A session's first command starts its holder, and creates its namespaces and mounts.
async fn first_command() {
    let host = Host::start().await;
    let example = host.scratch().await;
    let mut bwrap = std::process::Command::new("bwrap");
    bwrap.args(["--unshare-pid", "--unshare-ipc", "--proc", "/proc", "--dev", "/dev"]);
    let mounts = example.output("cut -d ' ' -f 5 /proc/self/mountinfo").await;
    let is_bind = |at: &&str| *at != "/" && !at.starts_with("/proc") && !at.starts_with("/dev");
    for at in mounts.lines().filter(is_bind) {
        bwrap.args(["--ro-bind", at, at]);
    }
    for link in ["bin", "lib", "lib64"] {
        bwrap.args(["--symlink", &format!("usr/{link}"), link]);
    }
    bwrap.args(["bash", "-c", "true"]);
    let wharf = async || time(host.scratch().await.output("true")).await;
    let peer = async || time(async { assert!(bwrap.status().unwrap().success()) }).await;
    let what = format!("A session's first command, with {} mounts, ms", mounts.lines().count());
    report(&what, "bwrap", &compare(51, wharf, peer).await);
}
