//! Kernels that lack a layer of the sandbox, simulated by making its system call fail.

use seccompiler::{SeccompAction, SeccompFilter};

use crate::support::*;

pub const NO_LANDLOCK: i64 = libc::SYS_landlock_create_ruleset;
pub const NO_NAMESPACES: i64 = libc::SYS_unshare;
/// As on Ubuntu 24.04, which lets the namespaces be created and then refuses to mount in them.
const NO_MOUNTS: i64 = libc::SYS_mount;

/// Runs `test` in a thread in which, as in its child processes, these system calls fail.
pub fn on_kernel(refused: &[i64], test: impl AsyncFn() + Sync) {
    let run = || {
        let calls = refused.iter().map(|call| (*call, Vec::new())).collect();
        let (refuse, architecture) =
            (SeccompAction::Errno(libc::EPERM as u32), std::env::consts::ARCH.try_into().unwrap());
        let filter = SeccompFilter::new(calls, SeccompAction::Allow, refuse, architecture).unwrap();
        seccompiler::apply_filter(&Vec::try_from(filter).unwrap()).unwrap();
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap()
            .block_on(test());
    };
    std::thread::scope(|scope| scope.spawn(run).join().unwrap());
}

/// Runs `test` with both layers, and with each alone if this kernel has both.
pub fn with_each_layer(test: impl AsyncFn() + Sync) {
    on_kernel(&[], &test);
    if has_both_layers() {
        on_kernel(&[NO_NAMESPACES], &test);
        on_kernel(&[NO_LANDLOCK], &test);
    }
}

fn has_both_layers() -> bool {
    let trial = std::process::Command::new(WHARF).arg("try-namespaces").output().unwrap();
    trial.status.success() && wharfd_workspace::landlock().is_some()
}

#[test]
fn the_status_and_the_doctor_say_which_layers_are_in_use() {
    for (refused, namespaces, landlock, finding) in [
        (&[][..], true, true, "on\n"),
        (&[NO_LANDLOCK], true, false, "on, but programs can reach abstract sockets"),
        (&[NO_NAMESPACES], false, true, "creating the namespaces failed"),
        (&[NO_MOUNTS], false, true, "separating the mounts failed"),
    ] {
        on_kernel(refused, async || {
            let host = Host::start().await;
            let session = host.scratch().await;
            let sandbox = session.status().await["sandbox"].take();
            let layers = ["enforced", "namespaces", "landlock"].map(|layer| &sandbox[layer]);
            assert_eq!(layers, [true, namespaces, landlock], "{refused:?}");
            assert_eq!(session.output("echo $PPID").await == "1\n", namespaces);
            assert_has!(host.setup.run(&["doctor"]).await.1, finding);
        });
    }
}

#[test]
fn with_no_sandbox_the_status_says_so_turns_ask_and_what_needs_one_is_refused() {
    on_kernel(&[NO_LANDLOCK, NO_NAMESPACES], async || {
        for (config, reason) in [("", "no Landlock"), ("sandbox = 'off'", "off")] {
            let host = Setup::new().config(config).start().await;
            let session = host.open_on("repo", "").await;
            let status = session.status().await;
            assert_eq!(
                (&status["sandbox"]["enforced"], text(&status["approval"])),
                (&json!(false), "ask")
            );
            assert_has!(status["sandbox"]["reason"], reason);
            session.output("touch ../outside").await;
            let read_only = host.open(json!({"scratch": true, "approval": "read_only"})).await;
            read_only.fails("run_command", json!({"command": "true"}), "forbidden").await;
        }
        for config in ["sandbox = \"required\"", "network = false"] {
            assert_has!(Setup::new().config(config).refusal().await, config);
        }
    });
}

#[test]
fn a_holder_without_namespaces_falls_back_to_landlock_or_runs_nothing_and_the_status_says_so() {
    for (refused, has_landlock) in [(&[][..], true), (&[NO_LANDLOCK], false)] {
        on_kernel(refused, async || {
            let mut host = Setup::new().config("sandbox = 'off'").start().await;
            let session = host.open_on("repo", "echo secret > ../outside").await;
            session.terminal("echo ready; read", "ready").await;
            std::fs::write(host.setup.home().join("config.toml"), "").unwrap();
            host.crash().await;
            let sandbox = session.status().await["sandbox"].take();
            assert_eq!([&sandbox["namespaces"], &sandbox["enforced"]], [false, has_landlock]);
            if has_landlock {
                super::denied(&session, "cat ../outside").await;
            } else {
                let refusal =
                    session.fails("run_command", json!({"command": "true"}), "unavailable");
                assert_has!(refusal.await, "session_close");
            }
            session.call("session_close", json!({})).await;
            super::denied(&session, "cat ../outside").await;
            assert_eq!(session.status().await["sandbox"]["namespaces"], true);
        });
    }
}
