//! What a session has of its own, and what it cannot find, when it has namespaces.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;

use super::kernels::{NO_LANDLOCK, on_kernel};
use super::{FILL_HOME, denied};
use crate::support::*;

#[tokio::test]
async fn a_session_has_its_own_tmp_and_home_until_it_is_deleted() {
    for setup in Setup::for_each_user() {
        let mut host = setup.start().await;
        let (session, other) = (host.scratch().await, host.scratch().await);
        let name = format!("file-of-{}", session.id);
        let in_memory = format!("/dev/shm/{name} /run/{name}");
        let on_disk = format!("/tmp/{name} ~/{name}");
        let held = session.terminal("echo ready; read", "ready").await;
        session.output(&format!("echo kept | tee {in_memory} {on_disk}")).await;
        assert_eq!(
            session.output(&format!("cat {in_memory}; echo ${{TMPDIR::4}}")).await,
            "kept\nkept\n/tmp\n"
        );
        let absent =
            format!("for file in {in_memory} {on_disk}; do test ! -e $file || exit 1; done");
        other.output(&absent).await;
        shell(&session.root, &format!("HOME={:?}; {absent}", host.setup.path("user")));

        host.crash().await;
        assert_eq!(held.read().await["running"], true);
        session.call("session_close", json!({})).await;
        assert_eq!(session.output(&format!("cat {on_disk}")).await, "kept\nkept\n");
        session.output("mkdir -p ~/locked/inner; chmod 0 ~/locked").await;
        session.call("session_close", json!({"delete": true})).await;
        assert!(!host.setup.home().join("private").join(&session.id).exists());
    }
}

#[tokio::test]
async fn programs_can_open_ptys_and_see_only_their_sessions_processes() {
    for setup in Setup::for_each_user() {
        let host = setup.start().await;
        let (session, other) = (host.scratch().await, host.scratch().await);
        other.terminal("echo ready; exec -a their-program cat", "ready").await;
        session.terminal("echo ready; exec -a own-program cat", "ready").await;
        let processes = session.output("cat /proc/[0-9]*/cmdline | tr '\\0' ' '").await;
        assert!(processes.contains("own-program") && !processes.contains("their-"), "{processes}");
        assert_eq!(session.output("exec 3<>/dev/ptmx; ls /dev/pts").await, "0\n1\nptmx\n");
        assert_eq!(session.output("cat /proc/self/oom_score_adj").await, "1000\n");
    }
}

#[test]
fn no_way_leads_to_outside_files_their_modes_or_sockets() {
    // Without Landlock, only the mounts stand in the way.
    for refused in [&[][..], &[NO_LANDLOCK]] {
        on_kernel(refused, async || {
            for setup in Setup::for_each_user() {
                let socket = setup.folder("service", "").join("socket");
                let listener = UnixListener::bind(&socket).unwrap();
                listener.set_nonblocking(true).unwrap();
                let home =
                    setup.folder("user", &format!("{FILL_HOME}; mkdir .nvm; touch .nvm/tool"));
                let host = setup.start().await;
                let session = host.scratch().await;
                assert_eq!(session.status().await["sandbox"]["namespaces"], true);
                let source = include_str!("connect.c");
                session.call("write_file", json!({"path": "connect.c", "content": source})).await;
                session.output("cc -o connect connect.c").await;
                denied(&session, &format!("./connect {socket:?}")).await;
                assert!(listener.accept().is_err());

                let notes = home.join("notes");
                for attempt in [
                    "chmod 0 ~/notes",
                    "chmod 0 ~/.nvm/tool",
                    "rm ~/.nvm/tool",
                    "chmod 666 /dev/null",
                    &format!("cat /proc/1/root{}", notes.display()),
                    &format!("cat /proc/1/task/*/root{}", notes.display()),
                    "cat /proc/1/fd/*/holder.key",
                    "test -w /proc/sys/kernel/core_pattern",
                    "umount ~/.nvm",
                    "unshare -Urm mount -o remount,bind,rw ~/.nvm",
                ] {
                    let ran = session.run(attempt).await;
                    assert!(
                        ran["exit_code"] != 0 && !text(&ran["output"]).contains("secret"),
                        "{attempt}: {ran}"
                    );
                }
                for file in [notes, home.join(".nvm/tool")] {
                    assert_ne!(file.metadata().unwrap().permissions().mode() & 0o777, 0);
                }
            }
        });
    }
}

#[tokio::test]
async fn the_users_registries_and_host_aliases_arrive_without_credentials() {
    for setup in Setup::for_each_user() {
        let npmrc =
            "printf 'registry=https://r.test/\\n//r.test/:_authToken=secret\\n' > dotfiles/npmrc";
        let ssh = "printf 'Host work\\n  HostName git.test\\n' > .ssh/config";
        setup.folder(
            "user",
            &format!("{FILL_HOME}; mkdir dotfiles; {npmrc}; ln -s dotfiles/npmrc .npmrc; {ssh}"),
        );
        let mut host = setup.start().await;
        let session = host.scratch().await;
        let seen = session.output("cat ~/.npmrc ~/.ssh/*").await;
        assert_eq!(seen, "registry=https://r.test/\nHost work\n  HostName git.test\n");
        denied(&session, "echo x >> ~/.ssh/config").await;

        host.setup.folder("user", "echo 'registry=https://new.test/' > new; echo _auth=secret >> new; mv new dotfiles/npmrc");
        assert_eq!(session.output("cat ~/.npmrc").await, "registry=https://new.test/\n");
        std::fs::write(host.setup.home().join("config.toml"), "grants.read = ['~/dotfiles/npmrc']")
            .unwrap();
        host.crash().await;
        assert_has!(session.output("cat ~/.npmrc").await, "_auth=secret");
    }
}

#[tokio::test]
async fn each_program_sees_the_grants_as_they_are_when_it_starts() {
    for setup in Setup::for_each_user() {
        let setup = setup.config("grants.read = ['~/data/file', '~/later']");
        setup.folder("user", "mkdir data; echo old > data/file");
        let host = setup.start().await;
        let session = host.scratch().await;
        let _keeps_holder = session.terminal("echo ready; read", "ready").await;
        assert_eq!(session.output("cat ~/data/file").await, "old\n");
        host.setup.folder("user", "echo new > new; mv new data/file; echo later > later");
        assert_eq!(session.output("cat ~/data/file ~/later").await, "new\nlater\n");

        // A program can move the folder around a mount point, and leave something else in its place.
        let outside = host.setup.folder("outside", "");
        for replace in [&format!("ln -s {outside:?} ~/data"), "echo mine > ~/data"] {
            session.output(&format!("mv ~/data ~/$RANDOM$RANDOM; {replace}")).await;
            assert_eq!(session.output("cat ~/data/file").await, "new\n");
        }
        assert_eq!(session.output("cat ~/data.moved-*").await, "mine\n");
        assert_eq!(outside.read_dir().unwrap().count(), 0);
    }
}

#[test]
fn file_tools_reach_the_temporary_folder_and_nothing_beyond_it() {
    super::with_each_layer(async || {
        let host = Host::start().await;
        let session = host.open_on("repo", "echo secret > ../outside").await;
        let link = format!("ln -s {:?} $TMPDIR/link", host.setup.path("outside"));
        let made =
            format!("mkdir $TMPDIR/shots; echo one > $TMPDIR/shots/a; {link}; printf $TMPDIR");
        let folder = session.output(&made).await;
        let (shots, [a, b]) =
            (format!("{folder}/shots"), ["a", "b"].map(|it| format!("{folder}/shots/{it}")));
        assert_eq!(session.call("read_file", json!({"path": a})).await["content"], "one\n");
        session.call("edit_file", json!({"path": a, "old_text": "one", "new_text": "two"})).await;
        assert_eq!(session.call("move_file", json!({"from": a, "to": b})).await["path"], b);
        session.call("write_file", json!({"path": a, "content": "three\n"})).await;
        assert_eq!(session.output("cat $TMPDIR/shots/*").await, "three\ntwo\n");
        assert_eq!(
            session.call("list_files", json!({"path": shots})).await["files"],
            json!([a, b])
        );
        let found = session.call("search_files", json!({"pattern": "two", "path": shots})).await;
        assert_eq!(found["matches"][0]["path"], b);
        assert_eq!(session.call("delete_file", json!({"path": a})).await["deleted"], a);

        for beyond in ["link", "../../home", "shots/../../../tmp2"] {
            let path = format!("{folder}/{beyond}");
            session.fails("read_file", json!({"path": path}), "outside_workspace").await;
        }
        assert_eq!(session.call("session_diff", json!({})).await["total_files"], 0);
    });
}

#[tokio::test]
async fn granting_the_ssh_agents_variable_opens_the_socket_of_the_latest_login() {
    let setup = Setup::new().env("WHARF_TOKEN", "the-same-after-a-restart");
    setup.folder("user", "git config -f .gitconfig commit.gpgsign true");
    let [old, new] = ["old", "new"].map(|login| setup.folder(login, "").join("agent"));
    let _agents = [&old, &new].map(|socket| UnixListener::bind(socket).unwrap());
    let host = setup.env("SSH_AUTH_SOCK", old.to_str().unwrap()).start().await;
    let session = host.scratch().await;
    session
        .call("write_file", json!({"path": "connect.c", "content": include_str!("connect.c")}))
        .await;
    session.output("cc -o connect connect.c").await;
    denied(&session, &format!("./connect {old:?}")).await;
    assert_has!(host.setup.run(&["doctor"]).await.1, "git signs every commit");

    std::fs::write(host.setup.home().join("config.toml"), "grants.env = ['SSH_AUTH_SOCK']")
        .unwrap();
    let restarted = host.setup.command(&["restart"]).env("SSH_AUTH_SOCK", &new).output().await;
    assert!(restarted.unwrap().status.success());
    host.client.move_to(&host.setup.client().url());
    let used = session.output("./connect $SSH_AUTH_SOCK && printf $SSH_AUTH_SOCK").await;
    assert_eq!(used, new.to_str().unwrap());
    denied(&session, &format!("./connect {old:?}")).await;
    assert!(!host.setup.run(&["doctor"]).await.1.contains("git signs"));
}

#[tokio::test]
async fn a_planted_symlink_does_not_choose_which_settings_are_copied() {
    let setup = Setup::new().config("grants.write = ['~/.m2']");
    let planted_earlier = "mkdir -p .config/pip; ln -s ~/../user/.ssh/id .config/pip/pip.conf";
    let home = setup.folder("user", &format!("{FILL_HOME}; mkdir .m2; echo secret > settings.xml"));
    shell(&home, &format!("HOME={home:?}; {planted_earlier}"));
    let host = setup.start().await;
    let session = host.scratch().await;
    session.output("ln -s ~/settings.xml ~/.m2/settings.xml").await;
    for file in ["~/.m2/settings.xml", "~/settings.xml", "~/.config/pip/pip.conf", "~/.ssh/id"] {
        denied(&session, &format!("cat {file}")).await;
    }
}

#[tokio::test]
async fn a_granted_home_is_never_replaced_by_the_sessions_own() {
    let setup = Setup::new().config("grants.write = ['~']");
    // This home contains Wharf's, as by default, so it is mounted one entry at a time.
    let home = setup.folder("docs", "echo kept > report").with_file_name("");
    let host = setup.env("HOME", home.to_str().unwrap()).start().await;
    let session = host.scratch().await;
    session.output("echo more >> ~/docs/report").await;
    let moved = session.run("mkdir ~/archive && mv ~/docs/report ~/archive/").await;
    assert_ne!(moved["exit_code"], 0);
    assert_eq!(std::fs::read_to_string(home.join("docs/report")).unwrap(), "kept\nmore\n");
}

#[tokio::test]
async fn a_link_in_the_home_leads_to_its_grant_and_emptying_tmpdir_spares_the_workspace() {
    let setup = Setup::new().config("grants.read = ['~/data']");
    setup.folder("user", "mkdir data; echo granted > data/file; ln -s data link");
    let host = setup.start().await;
    let session = host.open_on("repo", "echo kept > file").await;
    let printed =
        session.output("touch $TMPDIR/junk; rm -rf $TMPDIR/*; cat file ~/link/file").await;
    assert_eq!(printed, "kept\ngranted\n");
}
