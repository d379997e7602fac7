//! Shorthands for one terminal of a session.

use super::*;

pub struct Terminal {
    pub session: Session,
    pub id: String,
}

impl Session {
    /// Starts a program on a terminal, and waits until it shows `ready`.
    pub async fn terminal(&self, command: &str, ready: &str) -> Terminal {
        let terminal =
            self.terminal_of(&self.call("terminal_open", json!({"command": command})).await);
        terminal.shows(ready).await;
        terminal
    }

    pub fn terminal_of(&self, result: &Value) -> Terminal {
        Terminal { session: self.clone(), id: text(&result["terminal_id"]).into() }
    }
}

impl Terminal {
    pub async fn read(&self) -> Value {
        self.call("terminal_read", json!({})).await
    }

    /// Waits for a pattern, and returns the screen.
    pub async fn shows(&self, pattern: &str) -> String {
        matched(self.call("terminal_read", json!({"wait_for": pattern, "wait_seconds": 100})).await)
    }

    /// Types, waits for a pattern in what follows, and returns the screen.
    pub async fn send(&self, typed: &str, pattern: &str) -> String {
        let arguments = json!({"text": typed, "wait_for": pattern, "wait_seconds": 100});
        matched(self.call("terminal_send", arguments).await)
    }

    pub async fn ended(&self) -> Value {
        let read =
            self.call("terminal_read", json!({"wait_for_exit": true, "wait_seconds": 100})).await;
        assert_eq!(read["running"], false, "{read}");
        read
    }

    /// All the output that is kept.
    pub async fn pages(&self) -> String {
        let (mut output, mut cursor) = (String::new(), json!("start"));
        while !cursor.is_null() {
            let mut page = self.call("terminal_read", json!({"cursor": cursor})).await;
            output += text(&page["output"]);
            cursor = page["next_cursor"].take();
        }
        output
    }
}

fn matched(shown: Value) -> String {
    assert_eq!(shown["matched"], true, "{shown}");
    text(&shown["screen"]).into()
}

impl Calls for Terminal {
    async fn result(&self, tool: &str, mut arguments: Value) -> Value {
        arguments["terminal_id"] = self.id.clone().into();
        self.session.result(tool, arguments).await
    }
}

/// Returns when a process has ended.
pub async fn exited(pid: &str) {
    let pid = rustix::process::Pid::from_raw(pid.trim().parse().unwrap()).unwrap();
    let Ok(handle) = rustix::process::pidfd_open(pid, rustix::process::PidfdFlags::empty()) else {
        return;
    };
    let ended = tokio::task::spawn_blocking(move || {
        let patience = Duration::from_secs(PATIENCE_SECONDS.into()).try_into().unwrap();
        rustix::event::poll(
            &mut [rustix::event::PollFd::new(&handle, rustix::event::PollFlags::IN)],
            Some(&patience),
        )
    });
    assert_eq!(ended.await.unwrap(), Ok(1), "process {pid} lives on");
}

/// Runs `wharf` as a person would. Their terminal is one of Wharf's, on a second host with no sandbox.
pub async fn person(host: &Host, arguments: &str) -> (Host, Terminal) {
    let desk = Setup::new().config("sandbox = 'off'").start().await;
    let command = format!("WHARF_HOME={:?} {WHARF:?} {arguments}", host.setup.home());
    let open =
        json!({"command": format!("echo $$ > pid; exec env {command}"), "rows": 12, "cols": 50});
    let session = desk.scratch().await;
    let terminal = session.terminal_of(&session.call("terminal_open", open).await);
    (desk, terminal)
}
