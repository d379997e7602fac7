//! Measures terminals and the sandbox. Needs `tmux`.

use crate::figures::*;
use crate::support::*;

pub async fn run() {
    flood().await;
    idle_memory().await;
    sandbox_cost().await;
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
        let pid = session.output("echo $PPID").await;
        let line =
            shell(&session.root, &format!("grep ^{field}: /proc/{}/smaps_rollup", pid.trim()));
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
