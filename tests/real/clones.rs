//! Clones of repositories that use git-lfs, git-crypt, pre-commit and an origin behind SSH. An ordinary user
//! runs both the host and the commands outside it.

mod day;
mod git_crypt;
mod lfs;
mod pre_commit;
mod ssh;

use tokio::process::Child;

use crate::everyday_tools::{as_user, ordinary_user, run};
use crate::network::{HOSTS, sshd};
use crate::output;
use crate::support::*;

/// Runs shell code as the user, in the source, and returns its output.
async fn in_source(setup: &Setup, script: &str) -> String {
    let mut shell = as_user(setup, "bash");
    output(shell.args(["-eo", "pipefail", "-c", script]).current_dir(setup.path("project"))).await
}

/// Runs shell code in a session, and returns its output.
async fn in_clone(session: &Session, script: &str) -> String {
    let ran = run(session, script).await;
    assert_eq!(ran["exit_code"], 0, "{script}: {ran}");
    text(&ran["output"]).into()
}

/// Makes the source, whose first commit has what these scripts leave in it.
async fn create_source(setup: &Setup, scripts: &[&str]) {
    let fill = scripts.join("\n");
    in_source(setup, &format!("git init -q -b main\n{fill}\ngit add -A; git commit -qm first"))
        .await;
}

async fn host_with_source(scripts: &[&str]) -> Host {
    let setup = ordinary_user(HOSTS);
    create_source(&setup, scripts).await;
    setup.start().await
}

async fn isolate(host: &Host, name: &str) -> Session {
    host.open(json!({"cwd": host.setup.path("project"), "isolate": true, "name": name})).await
}

async fn changed_paths(session: &Session) -> Vec<String> {
    let diff = session.call("session_diff", json!({})).await;
    each(&diff["files"], "path").into_iter().map(Into::into).collect()
}

/// Pushes the source to a new `origin.git`, which the user reaches over SSH as `work`. Returns the server.
async fn publish_source(setup: &Setup) -> Child {
    let (server, port) = sshd(setup).await;
    let origin = setup.path("origin.git");
    let script = format!(
        r#"echo '  Port {port}' >> ~/.ssh/config
        echo "[git.example.test]:{port} $(cat ../sshd/host.pub)" > ~/.ssh/known_hosts
        git init -q --bare -b main {origin:?}
        git remote add origin work:{origin:?}
        git push -qu origin main"#
    );
    in_source(setup, &script).await;
    server
}
