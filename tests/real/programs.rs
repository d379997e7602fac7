//! Real programs in terminals, with tmux as the reference for what the screen should show.

use crate::support::*;
use crate::{installed, with_programs};

#[tokio::test]
async fn a_repl_keeps_its_variables_and_a_server_its_port_across_kill_9() {
    let mut host = with_programs().start().await;
    let session = host.open_on("site", "echo served > page").await;
    let repl = session.terminal("python", ">>> $").await;
    repl.send("answer = 6\n", "^>>> $").await;
    let server = session.terminal("python -m http.server --bind 127.0.0.1 0", r"port \d+ ").await;
    let banner = server.shows("port").await;
    let port = banner.split_whitespace().skip_while(|word| *word != "port").nth(1).unwrap();

    host.kill().await;
    let visitor = Client::new(&format!("http://127.0.0.1:{port}"), "");
    let page = visitor.bare(reqwest::Method::GET, "/page").send().await.unwrap();
    assert_eq!(page.text().await.unwrap(), "served\n");
    host.revive().await;
    repl.send("answer * 7\n", "^42$").await;
    server.shows("GET /page").await;
}

#[tokio::test]
async fn vim_edits_and_less_pages() {
    let host = with_programs().start().await;
    let session = host.open_on("repo", "echo first > file; seq 1000 > long").await;
    let vim = session.terminal("vim file", "first").await;
    vim.send("o漢字 second", "漢字 second").await;
    vim.call("terminal_send", json!({"keys": ["Escape", "Up", "x"]})).await;
    vim.call("terminal_send", json!({"text": ":wq\n"})).await;
    assert_eq!(vim.ended().await["exit_code"], 0);
    assert_eq!(session.file("file"), "firs\n漢字 second\n");

    let less = session.terminal("less long", "^long").await;
    assert!(less.send("/^500$\n", "^528$").await.starts_with("500\n"));
    less.call("terminal_send", json!({"text": "q"})).await;
    assert_eq!(less.ended().await["exit_code"], 0);
}

/// A private tmux server for the test, with one pane of 12 rows and 40 columns.
struct Tmux {
    command: String,
    folder: std::path::PathBuf,
}

impl Tmux {
    fn start(folder: &std::path::Path, program: &str) -> Self {
        let command = format!(
            "LANG=C.UTF-8 {:?} -u -f /dev/null -S tmux.socket",
            installed("conda/bin/tmux")
        );
        std::fs::write(folder.join("pane"), program).unwrap();
        shell(
            folder,
            &format!(
                "{command} start \\; set -g status off \\; new -d -x 40 -y 12 timeout --foreground 120 bash pane"
            ),
        );
        Self { command, folder: folder.into() }
    }

    /// The screen, once it shows `last`.
    async fn screen(&self, flags: &str, last: &str) -> String {
        let (capture, mut screen) =
            (format!("{} capture-pane -p {flags}", self.command), String::new());
        until("tmux", async || {
            screen = shell(&self.folder, &capture);
            screen.contains(last)
        })
        .await;
        screen.trim_end().to_owned()
    }
}

impl Drop for Tmux {
    fn drop(&mut self) {
        shell(&self.folder, &format!("{} kill-server || true", self.command));
    }
}

#[tokio::test]
async fn screens_agree_with_tmux() {
    let host = Host::start().await;
    let cases = [
        r"seq 30; printf '%0100d\n' 7",
        r"printf '%039d漢字 and 🦀 e\xcc\x81\n' 0",
        r"printf 'abcdef\e[3D\e[2PX\e[1@Y\r\e[2C\e[1K\n12345\b\b\e[K\n'",
        r"seq 12; printf '\e[3;6r\e[6;1H\n\nin\e[3;1H\eM\eMup\e[r\e[11;1H'",
        r"seq 8; printf '\e[2;1H\e[2L\e[6;1H\e[1M\e[9;5H\e[J'",
        r"echo main; printf '\e[?1049h\e[5;10Hother\e7\e[Htop\e8!'",
        r"echo main; printf '\e[?1049hother\e[?1049lback'",
        r"printf '\e[31mred \e[1;4;44mloud\e[0m \e[38;5;208mindexed \e[48;2;1;2;3mtrue\e[0m \e[7;93mend\e[0m\n'",
    ];
    for (number, case) in cases.iter().enumerate() {
        let program = format!("{case}; printf END; read");
        let session = host.open_on(&format!("case{number}"), "").await;
        let open = json!({"command": program, "rows": 12, "cols": 40});
        let terminal = session.open_terminal(open).await;
        let direct = Tmux::start(&session.root, &program);
        assert_eq!(terminal.shows("END").await, direct.screen("", "END").await, "{case}");

        // Compare the screen with its colours too, as a person sees it through `wharf attach`.
        let attach = format!("WHARF_HOME={:?} {WHARF:?} attach {}", host.setup.home(), session.id);
        let attached = Tmux::start(&host.setup.folder(&format!("desk{number}"), ""), &attach);
        assert_eq!(attached.screen("-e", "END").await, direct.screen("-e", "END").await, "{case}");
    }
}
