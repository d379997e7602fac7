use crate::support::*;

const FILL_HOME: &str = "mkdir -p .ssh .aws .config/git; echo secret | tee .ssh/id .aws/credentials notes .config/git/credentials
    printf '[include]\\npath = ~/.gitconfig-work\\n' > .gitconfig
    printf '[user]\\nname = Test User\\nemail = test@example.com\\n' > .gitconfig-work";

async fn denied(session: &Session, command: &str) {
    let ran = session.run(command).await;
    assert!(ran["exit_code"] != 0 && !text(&ran["output"]).contains("secret"), "{command}: {ran}");
    assert_has!(ran["hint"], "The sandbox may have denied this");
}

#[tokio::test]
async fn a_command_reaches_nothing_of_the_host_the_user_or_another_session() {
    for setup in Setup::for_each_user() {
        setup.folder("user", FILL_HOME);
        let host = setup.env("WHARF_API_KEY", "secret").start().await;
        let (session, scratch) = (host.open_on("own", "").await, host.scratch().await);
        let other = host.open_on("other", "echo secret > file").await;
        scratch.output("echo secret | tee file $TMPDIR/file").await;
        let their_terminal = other.terminal("echo $$ $(tty); read", "pts").await.shows("pts").await;
        let (their_pid, their_tty) = their_terminal.split_once(' ').unwrap();
        let (home, pid, status) = (host.setup.home(), host.pid(), session.status().await);
        assert_eq!(
            (&status["sandbox"]["enforced"], text(&status["approval"])),
            (&json!(true), "auto")
        );

        let files = [
            home.join("token"),
            host.log_path(&session),
            home.join(format!("run/{}/holder.key", other.id)),
            home.join(format!("run/{}/tmp/file", scratch.id)),
            scratch.root.join("file"),
            other.root.join("file"),
            format!("/proc/{pid}/environ").into(),
            format!("/proc/{their_pid}/cwd/file").into(),
            their_tty.into(),
        ];
        let own = [".ssh/id", ".aws/credentials", ".config/git/credentials", "notes"];
        for file in files.into_iter().chain(own.map(|name| host.setup.path("user").join(name))) {
            denied(&session, &format!("head -c 99 {file:?}")).await;
            denied(&session, &format!("echo x >> {file:?}")).await;
        }
        for write in [
            "touch ../new",
            "touch ~/.bashrc",
            "echo >> ~/.gitconfig",
            "mv ../other/file .",
            "ln -s ../other link; rm link/file",
            "mknod disk b 7 0",
        ] {
            denied(&session, write).await;
        }
        denied(&session, &format!("prlimit --pid {pid} --nofile=1")).await;
        denied(&session, "kill -0 $PPID").await;
        // An older kernel cannot confine these, and then the status must say so.
        for target in [pid.to_string().as_str(), their_pid] {
            let refused = session.run(&format!("kill -0 {target}")).await["exit_code"] != 0;
            assert_eq!(status["sandbox"]["signals_confined"], refused);
        }
        assert_eq!(other.file("file"), "secret\n");

        let in_terminal = session.terminal("cat ~/.ssh/id", "denied").await;
        assert_has!(in_terminal.read().await["hint"], "[grants]");
        let in_git =
            session.call("git", json!({"args": ["-c", "alias.x=!cat ~/.ssh/id", "x"]})).await;
        assert_has!(in_git["output"], "denied");
    }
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
        ("{\"protocol\":1}\n", &json!(true))
    );
}

#[tokio::test]
async fn ordinary_shell_work_succeeds_in_the_sandbox() {
    for setup in Setup::for_each_user() {
        setup.folder("user", FILL_HOME);
        let host = setup.start().await;
        let session = host.scratch().await;
        session.output("mkdir a b; echo x > $(mktemp); cat <<< here > a/f; ln a/f b/g; mv a b/; ls /usr/bin /etc >/dev/null; whoami").await;
        let fed = session
            .call("run_command", json!({"command": "cat /dev/stdin > /dev/stdout", "stdin": "fed"}))
            .await;
        assert_eq!(fed["output"], "fed");
        session.output("echo 'int main() { return 0; }' > m.c; cc m.c && ./a.out").await;
        let committed = session
            .output("git init -q -b main; git add m.c; git commit -qm one; git log --format=%an")
            .await;
        assert_eq!(committed, "Test User\n");

        let server = session.output("sleep 999 & echo $!").await;
        session.output(&format!("kill {server}")).await;
        exited(&server).await;
    }
}

#[tokio::test]
async fn git_works_in_a_subfolder_a_linked_worktree_and_a_submodule() {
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
            denied(&session, &format!("echo x > {:?}", host.setup.path("repo/top"))).await;
        }
    }
}

#[tokio::test]
async fn a_forged_git_file_gains_nothing() {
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
}

#[tokio::test]
async fn programs_on_the_path_run_and_a_link_planted_there_opens_nothing() {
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
}

#[tokio::test]
async fn a_folder_on_the_path_that_holds_the_home_hides_no_toolchain_and_shows_no_secret() {
    let host = Host::start().await;
    host.setup.folder("user", &format!("{FILL_HOME}; mkdir .nvm; echo works > .nvm/data"));
    let path = format!("PATH={}:{}", host.setup.path("").display(), std::env::var("PATH").unwrap());
    let session = host.open(json!({"scratch": true, "env": [path]})).await;
    assert_eq!(session.output("cat ~/.nvm/data").await, "works\n");
    denied(&session, "cat ~/notes").await;
}

#[tokio::test]
async fn grants_open_paths_and_variables_but_never_the_hosts_own_files() {
    let setup =
        Setup::new().config("[grants]\nread = ['..']\nwrite = ['~/shared']\nenv = ['DEPLOY_KEY']");
    setup.folder("user", &format!("{FILL_HOME}; mkdir shared"));
    let host = setup.env("DEPLOY_KEY", "granted").start().await;
    let session = host.scratch().await;
    assert_eq!(
        session.output("cat ~/.ssh/id; echo $DEPLOY_KEY | tee ~/shared/file").await,
        "secret\ngranted\n"
    );
    denied(&session, "touch ~/new").await;
    denied(&session, &format!("cat {:?}", host.setup.home().join("token"))).await;
}

#[tokio::test]
async fn the_network_is_on_unless_it_is_turned_off() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!("exec 3<>/dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port());
    let (open, closed) =
        (Host::start().await, Setup::new().config("network = false").start().await);
    open.scratch().await.output(&connect).await;
    let session = closed.scratch().await;
    assert_has!(session.run(&connect).await["hint"], "network = false");
    assert_eq!(session.status().await["sandbox"]["network"], false);
}

#[tokio::test]
async fn a_read_only_session_runs_commands_that_cannot_write() {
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
}

/// Runs `test` in a thread that, like its child processes, sees a kernel without Landlock.
fn without_landlock(test: impl AsyncFnOnce() + Send + 'static) {
    use seccompiler::{SeccompAction, SeccompFilter};
    let thread = std::thread::spawn(|| {
        let (calls, missing) = (
            [(libc::SYS_landlock_create_ruleset, vec![])],
            SeccompAction::Errno(libc::ENOSYS as u32),
        );
        let filter = SeccompFilter::new(
            calls.into(),
            SeccompAction::Allow,
            missing,
            std::env::consts::ARCH.try_into().unwrap(),
        );
        seccompiler::apply_filter(&Vec::try_from(filter.unwrap()).unwrap()).unwrap();
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap()
            .block_on(test());
    });
    thread.join().unwrap();
}

#[test]
fn with_no_sandbox_the_status_says_so_turns_ask_and_what_needs_one_is_refused() {
    without_landlock(async || {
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

#[tokio::test]
async fn a_command_cannot_widen_its_sandbox_through_what_the_policy_reads() {
    let setup = Setup::new().config("[grants]\nwrite = ['~/work/data']");
    let settings =
        "printf '[include]\\npath = ~/work/included\\n' > .gitconfig; ln -s work/vimrc .vimrc";
    setup.folder("user", &format!("{FILL_HOME}; mkdir -p work/data; touch work/vimrc; {settings}"));
    let mut host = setup.start().await;
    let session = host.open(json!({"cwd": host.setup.path("user/work")})).await;
    session.output("printf '[include]\\npath = ~/notes\\n' > included; ln -sf ~/notes vimrc; rmdir data; ln -s ~ data").await;
    denied(&session, "cat ~/notes").await;
    host.kill().await;
    assert_has!(host.setup.refusal().await, "data is a link");
}

#[tokio::test]
async fn the_config_file_and_credentials_stay_closed_where_a_project_holds_them() {
    let setup = Setup::new();
    let config = setup.folder("project", "touch wharf.toml").join("wharf.toml");
    setup.folder(
        "user/dotfiles",
        &format!("mkdir ssh vim; echo secret > ssh/id; ln -s dotfiles/ssh ../.ssh; {INIT_REPO}"),
    );
    let host = setup.flags(&["--config", config.to_str().unwrap()]).start().await;
    host.fails("session_new", json!({"cwd": config.parent()}), "forbidden").await;
    let session = host.open(json!({"cwd": host.setup.path("user/dotfiles/vim")})).await;
    denied(&session, "cat ~/.ssh/id").await;
    assert_has!(session.run("cat ~/.ssh/id | wc -c").await["hint"], "[grants]");
}
