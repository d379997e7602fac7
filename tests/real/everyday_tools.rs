//! Everyday tools in the sandbox, run by an ordinary user who has usual dotfiles and no grants.

use tokio::process::Command;

use crate::installed;
use crate::support::*;

/// This is not `nobody`, as whom root's files appear in a user namespace.
pub const USER: u32 = 4321;
const DOTFILES: &str = r"mkdir .ssh .m2
    printf 'registry=https://npm.example.test/\n//npm.example.test/:_authToken=secret\n' > .npmrc
    printf 'Host work\n  HostName git.example.test\n' > .ssh/config
    ssh-keygen -qt ed25519 -N '' -f .ssh/id_ed25519
    git config -f .gitconfig user.name Ada
    git config -f .gitconfig user.email ada@example.test
    git config -f .gitconfig user.signingkey '~/.ssh/id_ed25519.pub'
    git config -f .gitconfig gpg.format ssh
    echo '<settings><servers><server><id>a</id><password>secret</password></server></servers></settings>' > .m2/settings.xml";

/// Java and ssh find the home in `/etc/passwd`, so the host runs in a mount namespace in which the user
/// has an entry there. In that namespace the user can also reach the installed tools, and `/etc/hosts` has
/// the extra lines in `hosts`.
pub fn ordinary_user(hosts: &str) -> Setup {
    let mut setup = Setup::new();
    let (top, tools) = (setup.path(""), installed("everyday"));
    setup.folder("user", &format!("PATH={tools:?}/bin:$PATH; {DOTFILES}"));
    let wrapper = |program: &str| {
        format!(
            r#"#!/usr/bin/env -S unshare --mount sh
        mount --bind {top:?}/bin/passwd /etc/passwd && mount --bind {tools:?} {top:?}/tools &&
        mount --bind {top:?}/bin/hosts /etc/hosts &&
        exec setpriv --reuid {USER} --regid {USER} --clear-groups {program} "$@""#
        )
    };
    let account = format!("ada:x:{USER}:{USER}::{}:/bin/bash", setup.path("user").display());
    let bin = setup.folder("bin", "");
    std::fs::write(bin.join("wharf"), wrapper(&format!("{top:?}/bin/real"))).unwrap();
    std::fs::write(bin.join("as-user"), wrapper("")).unwrap();
    let prepare = format!(
        "cp {WHARF:?} real; chmod +x wharf; (cat /etc/passwd; echo {account}) > passwd
         (cat /etc/hosts; echo '{hosts}') > hosts
         mkdir ../tools ../project; chown -R {USER}:{USER} .."
    );
    setup.program = setup.folder("bin", &prepare).join("wharf");
    let certificates = std::env::vars().filter(|(name, _)| name.starts_with("SSL_CERT_"));
    let setup = certificates.fold(setup, |setup, (name, value)| setup.env(&name, &value));
    setup.env("PATH", &format!("{}/tools/bin:/usr/bin:/bin", top.display()))
}

/// Runs a program outside Wharf, as the user of [`ordinary_user`] and with the host's variables.
pub fn as_user(setup: &Setup, program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new("unshare");
    command.args(["--mount", "sh"]).arg(setup.path("bin/as-user")).arg(program);
    command.env_clear().envs(setup.variables()).current_dir(setup.path(""));
    // Node would look for this file where it was installed, which the user may be unable to reach.
    command.env("OPENSSL_CONF", "/dev/null");
    command.stdin(std::process::Stdio::null()).kill_on_drop(true);
    command
}

async fn start() -> (Host, Session) {
    let host = ordinary_user("").start().await;
    let session = host.open(json!({"cwd": host.setup.path("project")})).await;
    (host, session)
}

pub async fn run(session: &Session, command: &str) -> Value {
    let command = format!("set -e; {command}");
    session.call("run_command", json!({"command": command, "wait_seconds": 110})).await
}

async fn check(cases: &[(&str, &str)]) {
    let (_host, session) = start().await;
    for (command, printed) in cases {
        let ran = run(&session, command).await;
        let output = text(&ran["output"]);
        assert!(ran["exit_code"] == 0 && output.contains(printed), "{command}: {ran}");
        assert!(!output.contains("secret"), "{command}: {ran}");
    }
}

#[tokio::test]
async fn tools_that_need_tmp_shared_memory_or_a_pty_work() {
    let pool = "import multiprocessing as m; print(m.Pool(2).map(abs, [-1, -2]))";
    let spawn = "import pexpect; print(pexpect.run('tty').decode())";
    check(&[
        ("echo kept > /tmp/file; cat /tmp/file", "kept"),
        ("tmux new -d cat; tmux ls; tmux kill-server", "1 windows"),
        (&format!("python -c {pool:?}"), "[1, 2]"),
        (&format!("python -c {spawn:?}"), "/dev/pts/"),
        ("script -qec tty /dev/null", "/dev/pts/"),
    ])
    .await;
}

#[tokio::test]
async fn java_makes_temporary_files_and_maven_its_repository() {
    let main = r#"class T { public static void main(String[] a) throws Exception {
        System.out.println(java.io.File.createTempFile("made", null)); } }"#;
    let project = "<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId>\
        <artifactId>b</artifactId><version>1</version></project>";
    check(&[
        (&format!("echo '{main}' > T.java; java T.java"), "/tmp/made"),
        (
            &format!("echo '{project}' > pom.xml; mvn -q -o validate; cat ~/.m2/*.xml; ls ~/.m2"),
            "repository",
        ),
    ])
    .await;
}

#[tokio::test]
async fn uvx_runs_a_tool_and_npm_and_yarn_use_the_companys_registry() {
    check(&[
        ("uvx pycowsay moo", "< moo >"),
        ("cat ~/.npmrc; npm config get registry", "https://npm.example.test/"),
        ("yarn config list", "https://npm.example.test/"),
    ])
    .await;
}

#[tokio::test]
async fn chromium_takes_a_screenshot_that_read_file_shows() {
    let (_host, session) = start().await;
    let quiet = "--no-first-run --disable-background-networking --disable-component-update";
    let plain = run(&session, &format!("chromium --headless {quiet} --dump-dom about:blank")).await;
    assert!(text(&plain["hint"]).contains("--no-sandbox"), "{plain}");
    let shoot =
        format!("chromium --headless --no-sandbox {quiet} --screenshot=/tmp/a.png about:blank");
    let ran = run(&session, &shoot).await;
    assert_eq!(ran["exit_code"], 0, "{ran}");
    assert_eq!(
        session.call("read_file", json!({"path": "/tmp/a.png"})).await["mime_type"],
        "image/png"
    );
}

#[tokio::test]
async fn ssh_knows_the_users_host_aliases_and_a_signed_commit_says_what_it_lacks() {
    check(&[("ssh -G work", "hostname git.example.test")]).await;
    let (_host, session) = start().await;
    let signed = run(&session, "git init -q; git commit -S --allow-empty -m signed").await;
    assert_ne!(signed["exit_code"], 0);
    assert!(text(&signed["hint"]).contains("--no-gpg-sign"), "{signed}");
}
