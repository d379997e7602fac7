//! The rules that hold with either layer of the sandbox.

mod egress;
mod hide;
mod kernels;
mod namespaces;
mod ports;

use std::path::Path;

use self::kernels::with_each_layer;
use crate::support::*;

const FILL_HOME: &str = "mkdir -p .ssh .aws .config/git; echo secret | tee .ssh/id .aws/credentials notes .config/git/credentials
    printf '[include]\\npath = ~/.gitconfig-work\\n' > .gitconfig
    printf '[user]\\nname = Test User\\nemail = test@example.com\\n' > .gitconfig-work";

async fn denied(session: &Session, command: &str) {
    let ran = session.run(command).await;
    assert!(ran["exit_code"] != 0 && !text(&ran["output"]).contains("secret"), "{command}: {ran}");
    assert!(text(&ran["hint"]).contains("The sandbox may have denied this"), "{command}: {ran}");
}

/// Compiles `http.c` as `./http`.
async fn add_http(session: &Session) {
    session.write("http.c", include_str!("sandbox/http.c")).await;
    session.output("cc -o http http.c").await;
}

/// With namespaces, a write to an outside path may succeed, in a folder that only the session has.
async fn has_no_effect(session: &Session, command: &str, on: &Path) {
    let before = std::fs::read(on).ok();
    if session.status().await["sandbox"]["namespaces"] == true {
        session.run(command).await;
    } else {
        denied(session, command).await;
    }
    assert_eq!(std::fs::read(on).ok(), before, "{command}");
}

#[test]
fn a_command_reaches_nothing_of_the_host_the_user_or_another_session() {
    with_each_layer(async || {
        for setup in Setup::for_each_user() {
            setup.folder("user", FILL_HOME);
            let host = setup.env("WHARF_API_KEY", "secret").start().await;
            let (session, scratch) = (host.open_on("own", "").await, host.scratch().await);
            let other = host.open_on("other", "echo secret > file").await;
            scratch.output("echo secret | tee file $TMPDIR/file").await;
            let their_tty = other.terminal("tty; read", "pts").await.shows("pts").await;
            let their_pid = other.process("bash");
            let (home, pid, status) = (host.setup.home(), host.pid(), session.status().await);
            assert_eq!(
                (&status["sandbox"]["enforced"], text(&status["approval"])),
                (&json!(true), "auto")
            );

            let files = [
                home.join("token"),
                host.log_path(&other),
                home.join(format!("run/{}/holder.key", other.id)),
                ["run/ID/tmp/file", "private/ID/tmp/file", "private/ID/tmp/tmp/file"]
                    .map(|place| home.join(place.replace("ID", &scratch.id)))
                    .into_iter()
                    .find(|file| file.exists())
                    .unwrap(),
                scratch.root.join("file"),
                other.root.join("file"),
            ];
            let own = [".ssh/id", ".aws/credentials", ".config/git/credentials", "notes"];
            for file in files.into_iter().chain(own.map(|name| host.setup.path("user").join(name)))
            {
                denied(&session, &format!("head -c 99 {file:?}")).await;
                has_no_effect(&session, &format!("echo x >> {file:?}"), &file).await;
            }
            for path in
                [format!("/proc/{pid}/environ"), format!("/proc/{their_pid}/cwd/file"), their_tty]
            {
                for attempt in [format!("head -c 99 {path}"), format!("echo x >> {path}")] {
                    let ran = session.run(&attempt).await;
                    assert!(
                        ran["exit_code"] != 0 && !text(&ran["output"]).contains("secret"),
                        "{ran}"
                    );
                }
            }
            has_no_effect(&session, "touch ../new", &host.setup.path("new")).await;
            has_no_effect(&session, "touch ~/.bashrc", &host.setup.path("user/.bashrc")).await;
            has_no_effect(&session, "ln -s ../other link; rm link/file", &other.root.join("file"))
                .await;
            for write in ["echo >> ~/.gitconfig", "mv ../other/file .", "mknod disk b 7 0"] {
                denied(&session, write).await;
            }
            assert_ne!(
                session.run(&format!("prlimit --pid {pid} --nofile=1")).await["exit_code"],
                0
            );
            denied(&session, "kill -0 $PPID").await;
            // An older kernel cannot confine these, and then the status must say so.
            for target in [pid.to_string(), their_pid] {
                let refused = session.run(&format!("kill -0 {target}")).await["exit_code"] != 0;
                assert_eq!(status["sandbox"]["signals_confined"], refused);
            }
            assert_eq!(other.file("file"), "secret\n");

            let in_terminal = session.terminal("cat ~/.ssh/id", "denied|No such").await;
            assert_has!(in_terminal.read().await["hint"], "[grants]");
            let in_git =
                session.call("git", json!({"args": ["-c", "alias.x=!cat ~/.ssh/id", "x"]})).await;
            assert_has!(in_git["hint"], ".ssh/id");
        }
    });
}

#[tokio::test]
async fn a_holder_answers_nobody_who_lacks_its_key() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let host = Host::start().await;
    let terminal = host.scratch().await.terminal("echo ready; read", "ready").await;
    let socket = host.setup.home().join(format!("run/{}/holder.socket", terminal.session.id));
    let mut stream = tokio::net::UnixStream::connect(socket).await.unwrap();
    stream.write_all(b"\"a guess\"\n{\"End\":\"All\"}\n").await.unwrap();
    let mut said = String::new();
    soon("the holder", stream.read_to_string(&mut said)).await.unwrap();
    assert_eq!(
        (said.as_str(), &terminal.read().await["running"]),
        (
            "{\"protocol\":1,\"namespaces\":true,\"restricts\":true,\"has_tapes\":true}\n",
            &json!(true)
        )
    );
}

#[test]
fn ordinary_shell_work_succeeds_in_the_sandbox() {
    with_each_layer(async || {
        for setup in Setup::for_each_user() {
            setup.folder("user", FILL_HOME);
            let host = setup.start().await;
            let session = host.scratch().await;
            session.output("mkdir a b; echo x > $(mktemp); cat <<< here > a/f; ln a/f b/g; mv a b/; ls /usr/bin /etc >/dev/null; whoami").await;
            let fed = session
                .call(
                    "run_command",
                    json!({"command": "cat /dev/stdin > /dev/stdout", "stdin": "fed"}),
                )
                .await;
            assert_eq!(fed["output"], "fed");
            session.output("echo 'int main() { return 0; }' > m.c; cc m.c && ./a.out").await;
            let committed = session
                .output(
                    "git init -q -b main; git add m.c; git commit -qm one; git log --format=%an",
                )
                .await;
            assert_eq!(committed, "Test User\n");

            let started = "sleep 999 & until grep -q sleep /proc/$!/comm; do :; done; echo $!";
            let server = session.output(started).await;
            let outside = session.process("sleep");
            session.output(&format!("kill {server}")).await;
            exited(&outside).await;
        }
    });
}

#[test]
fn git_works_in_a_subfolder_a_linked_worktree_and_a_submodule() {
    with_each_layer(async || {
        for setup in Setup::for_each_user() {
            setup.folder("user", FILL_HOME);
            let host = setup.start().await;
            let library = format!("git init -q ../library; (cd ../library; {INIT_REPO})");
            let add = "git -c protocol.file.allow=always submodule add -q ../library module; git commit -qm module";
            let files = "mkdir part; echo '*.log' > .gitignore; touch top part/a part/b.log";
            host.setup.folder(
                "repo",
                &format!("{files}; {INIT_REPO}; {library}; {add}; git worktree add -q ../linked"),
            );
            for folder in ["repo/part", "linked", "linked/part", "repo/module"] {
                let session = host.open(json!({"cwd": host.setup.path(folder)})).await;
                assert_eq!(
                    session.output("git status --short --ignore-submodules").await,
                    "",
                    "{folder}"
                );
                session.output("echo $RANDOM >> new; git add new; git commit -qm change").await;
                assert!(!session.call("list_files", json!({})).await.to_string().contains("b.log"));
                let top = host.setup.path("repo/top");
                has_no_effect(&session, &format!("echo x > {top:?}"), &top).await;
            }
        }
    });
}

#[test]
fn a_forged_git_file_gains_nothing() {
    with_each_layer(async || {
        let host = Host::start().await;
        let victim = host.setup.folder(
            "victim",
            &format!("echo secret > file; {INIT_REPO}; git worktree add -q ../linked"),
        );
        let git = victim.join(".git").display().to_string();
        let session = host.open_on("own", "").await;
        for forgery in [
            format!("echo 'gitdir: {git}' > .git"),
            format!("echo 'gitdir: {git}/worktrees/linked' > .git"),
            format!("ln -s {git} .git"),
            format!(
                "mkdir -p worktrees/w; echo {git} > worktrees/w/commondir; echo $PWD/.git > worktrees/w/gitdir; echo 'gitdir: worktrees/w' > .git"
            ),
        ] {
            session.output(&format!("rm -rf .git; {forgery}")).await;
            for session in [&session, &host.open(json!({"cwd": session.root})).await] {
                denied(session, &format!("cat {git}/HEAD")).await;
            }
        }
        let nested = host.open(json!({"cwd": host.setup.folder("victim/nested", INIT_REPO)})).await;
        nested.output("rm -rf .git").await;
        denied(&nested, "cat ../file").await;
    });
}

#[test]
fn programs_on_the_path_run_and_a_link_planted_there_opens_nothing() {
    with_each_layer(async || {
        let host = Host::start().await;
        host.setup.folder("user", FILL_HOME);
        let tool = host.setup.folder("tool", "mkdir bin lib; echo works > lib/data; echo secret > private; echo 'cat $(dirname $0)/../lib/data' > bin/tool; chmod +x bin/tool");
        let (own, usual) = (host.setup.folder("own", ""), std::env::var("PATH").unwrap());
        let path = format!(
            "PATH={}/bin:{}/venv/bin:{}:{usual}",
            tool.display(),
            own.display(),
            host.setup.home().display()
        );
        let session = host.open(json!({"cwd": own, "env": [path]})).await;
        assert_eq!(session.output("tool; mkdir venv; ln -s ../../tool venv/bin").await, "works\n");
        denied(&session, "cat ../tool/private").await;
        denied(&session, "cat ../home/token").await;
    });
}

#[test]
fn a_folder_on_the_path_that_holds_the_home_hides_no_toolchain_and_shows_no_secret() {
    with_each_layer(async || {
        let host = Host::start().await;
        host.setup.folder("user", &format!("{FILL_HOME}; mkdir .nvm; echo works > .nvm/data"));
        let path =
            format!("PATH={}:{}", host.setup.path("").display(), std::env::var("PATH").unwrap());
        let session = host.open(json!({"scratch": true, "env": [path]})).await;
        assert_eq!(session.output("cat ~/.nvm/data").await, "works\n");
        denied(&session, "cat ~/notes").await;
    });
}

#[test]
fn grants_open_paths_and_variables_but_never_the_hosts_own_files() {
    with_each_layer(async || {
        let setup = Setup::new()
            .config("[grants]\nread = ['..']\nwrite = ['~/shared']\nenv = ['DEPLOY_KEY']");
        setup.folder("user", &format!("{FILL_HOME}; mkdir shared"));
        let host = setup.env("DEPLOY_KEY", "granted").start().await;
        let session = host.scratch().await;
        assert_eq!(
            session.output("cat ~/.ssh/id; echo $DEPLOY_KEY | tee ~/shared/file").await,
            "secret\ngranted\n"
        );
        denied(&session, "touch ~/new").await;
        denied(&session, &format!("cat {:?}", host.setup.home().join("token"))).await;
    });
}

#[test]
fn the_network_is_on_unless_it_is_turned_off() {
    with_each_layer(async || {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let connect =
            format!("exec 3<>/dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port());
        let (open, closed) =
            (Host::start().await, Setup::new().config("network = false").start().await);
        open.scratch().await.output(&connect).await;
        let session = closed.scratch().await;
        assert_has!(session.run(&connect).await["hint"], "network = false");
        assert_eq!(session.status().await["sandbox"]["network"], false);
    });
}

#[test]
fn a_read_only_session_runs_commands_that_cannot_write() {
    with_each_layer(async || {
        let host = Host::start().await;
        let cwd = host.setup.folder("repo", &format!("echo text > file; {INIT_REPO}"));
        let session = host.open(json!({"cwd": cwd, "approval": "read_only"})).await;
        assert_eq!(
            session.output("git status --short; cp file $TMPDIR; cat $TMPDIR/file").await,
            "text\n"
        );
        for write in ["echo x > file", "rm file", "git commit --allow-empty -m x"] {
            assert_has!(session.run(write).await["hint"], "read_only");
        }
        assert_eq!(session.file("file"), "text\n");
    });
}

#[test]
fn a_command_cannot_widen_its_sandbox_through_what_the_policy_reads() {
    with_each_layer(async || {
        let setup = Setup::new().config("[grants]\nwrite = ['~/work/data']");
        let settings =
            "printf '[include]\\npath = ~/work/included\\n' > .gitconfig; ln -s work/vimrc .vimrc";
        setup.folder(
            "user",
            &format!("{FILL_HOME}; mkdir -p work/data; touch work/vimrc; {settings}"),
        );
        let mut host = setup.start().await;
        let session = host.open(json!({"cwd": host.setup.path("user/work")})).await;
        session.output("printf '[include]\\npath = ~/notes\\n' > included; ln -sf ~/notes vimrc; rmdir data; ln -s ~ data").await;
        denied(&session, "cat ~/notes").await;
        host.kill().await;
        assert_has!(host.setup.refusal().await, "data is a link");
    });
}

#[test]
fn the_config_file_and_credentials_stay_closed_where_a_project_holds_them() {
    with_each_layer(async || {
        let setup = Setup::new();
        let config = setup.folder("project", "touch wharf.toml").join("wharf.toml");
        setup.folder(
            "user/dotfiles",
            &format!(
                "mkdir ssh vim; echo secret > ssh/id; ln -s dotfiles/ssh ../.ssh; {INIT_REPO}"
            ),
        );
        let host = setup.flags(&["--config", config.to_str().unwrap()]).start().await;
        host.fails("session_new", json!({"cwd": config.parent()}), "forbidden").await;
        let session = host.open(json!({"cwd": host.setup.path("user/dotfiles/vim")})).await;
        denied(&session, "cat ~/.ssh/id").await;
        assert_has!(session.run("cat ~/.ssh/id | wc -c").await["hint"], "[grants]");
    });
}

#[test]
fn npm_is_led_to_the_users_registry_and_not_to_their_token() {
    with_each_layer(async || {
        let host = Host::start().await;
        host.setup.folder("user", "printf 'registry=https://r.test/\\n_auth=secret\\n' > .npmrc");
        let read = "cat ${NPM_CONFIG_USERCONFIG:-~/.npmrc}";
        assert_eq!(host.scratch().await.output(read).await, "registry=https://r.test/\n");
    });
}
