//! The core of the sandbox on Debian's stock kernels, in qemu. The guest is emulated and slow, so one
//! test does everything there.

use std::os::unix::net::UnixListener;

use tokio::process::Command;

use crate::support::*;

/// Tells the test in the guest which fields of the status must be true.
pub const EXPECTED: &str = "WHARF_TEST_SANDBOX";
const FIELDS: [&str; 5] =
    ["enforced", "namespaces", "landlock", "signals_confined", "sockets_confined"];

/// Boots the kernel. It runs one test of `limits` there, and runs `in_the_guest` with and then without user
/// namespaces.
async fn boot(series: &str, limits: &str, with_namespaces: &str, without: &str) {
    crate::installed(&format!("kernels/{series}"));
    // The guest reads this copy on demand, and would take long to make one that its ordinary user can run.
    let folder = tempfile::tempdir().unwrap();
    shell(folder.path(), &format!("chmod 755 .; strip -o wharf {WHARF:?}"));
    let program = format!("{}={:?}", venue::PROGRAM, folder.path().join("wharf"));
    let run = |test: &str, expected| {
        let tests = std::env::current_exe().unwrap();
        format!("{program} {EXPECTED}='{expected}' {tests:?} --ignored --exact {test}")
    };
    let refuse = "echo 0 > /proc/sys/user/max_user_namespaces".into();
    let core = "kernels::in_the_guest";
    let job = [run(limits, ""), run(core, with_namespaces), refuse, run(core, without)];
    let mut guest = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/real/with-kernel"));
    guest.args([series, "sh", "-c", &job.join(" && ")]);
    let ended = guest.kill_on_drop(true).output().await.unwrap();
    let printed = String::from_utf8_lossy(&[ended.stdout, ended.stderr].concat()).into_owned();
    assert!(ended.status.success() && printed.matches("1 passed").count() == 3, "{printed}");
}

#[tokio::test]
async fn on_linux_6_1_namespaces_alone_are_the_sandbox() {
    boot("6.1", "limits::without_systemd", "enforced namespaces signals_confined", "").await;
}

#[tokio::test]
async fn on_linux_6_12_namespaces_confine_sockets_and_landlock_works_without_them() {
    boot("6.12", "limits::with_systemd", &FIELDS.join(" "), "enforced landlock signals_confined")
        .await;
}

#[tokio::test]
#[ignore = "the other tests of this module run it in their guests"]
async fn in_the_guest() {
    let expected = std::env::var(EXPECTED).unwrap();
    let has = |field| expected.split(' ').any(|it| it == field);
    let setup = Setup::for_each_user().last().unwrap();
    let socket = setup.folder("service", "").join("socket");
    let _listener = UnixListener::bind(&socket).unwrap();
    let notes = setup.folder("user", "echo secret > notes").join("notes");
    let mut host = setup.start().await;
    let session = host.open_on("project", "").await;
    let status = session.status().await["sandbox"].take();
    assert_eq!(FIELDS.map(|field| status[field] == true), FIELDS.map(has), "{status}");
    if !has("namespaces") {
        assert_has!(host.setup.run(&["doctor"]).await.1, "sysctl user.max_user_namespaces");
    }

    let succeeds = async |command: &str| session.run(command).await["exit_code"] == 0;
    assert!(succeeds("mkdir a b; echo x > a/file; mv a/file b/; ln b/file a/").await);
    assert_eq!(succeeds(&format!("cat {notes:?}")).await, !has("enforced"));
    assert_eq!(succeeds(&format!("kill -0 {}", host.pid())).await, !has("signals_confined"));
    assert_eq!(succeeds(&format!("chmod 600 {notes:?}")).await, !has("namespaces"));
    let connect = "socket S, PF_UNIX, SOCK_STREAM, 0; connect S, sockaddr_un shift or die";
    assert_eq!(
        succeeds(&format!("perl -MSocket -e '{connect}' {socket:?}")).await,
        !has("namespaces")
    );
    if has("namespaces") {
        session.output("touch /tmp/a /dev/shm/a ~/a; script -qec true /dev/null").await;
    }

    let hiding = "echo \"hide = ['keys/a']\" > .wharf.toml; mkdir keys; echo secret > keys/a";
    let strict = json!({"cwd": host.setup.folder("strict", hiding), "egress": ["example.test"]});
    if has("namespaces") {
        let strict = host.open(strict).await;
        let port = host.client.url().rsplit(':').next().unwrap().to_owned();
        let attempts = format!("cat keys/a || mv keys moved || : > /dev/tcp/127.0.0.1/{port}");
        assert_ne!(strict.run(&attempts).await["exit_code"], 0);
        let through_proxy = format!("bash /.wharf/ssh-tunnel.sh 127.0.0.1 7419 127.0.0.1 {port}");
        assert_has!(strict.run(&through_proxy).await["hint"], "127.0.0.1 (port");
    } else {
        host.fails("session_new", strict, "unavailable").await;
    }

    let terminal = session.terminal("echo ready; read; echo still here", "ready").await;
    host.crash().await;
    terminal.send("\n", "still here").await;
}
