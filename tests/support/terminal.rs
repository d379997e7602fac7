//! Shorthands for one terminal of a session.

use super::*;

pub struct Terminal {
    pub session: Session,
    pub id: String,
}

impl Session {
    /// Starts a program on a terminal, and waits until it shows `ready`.
    pub async fn terminal(&self, command: &str, ready: &str) -> Terminal {
        let terminal = self.open_terminal(json!({"command": command})).await;
        terminal.shows(ready).await;
        terminal
    }

    pub async fn open_terminal(&self, arguments: Value) -> Terminal {
        self.terminal_of(&self.call("terminal_open", arguments).await)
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

    /// Types the text, waits for a pattern in the new output, and returns the screen.
    pub async fn send(&self, typed: &str, pattern: &str) -> String {
        let arguments = json!({"text": typed, "wait_for": pattern, "wait_seconds": 100});
        matched(self.call("terminal_send", arguments).await)
    }

    /// Reads all of the terminal's stored output.
    pub async fn scrollback(&self) -> String {
        each(&self.pages("terminal_read", json!({"cursor": "start"})).await, "output").concat()
    }

    pub async fn ended(&self) -> Value {
        let read =
            self.call("terminal_read", json!({"wait_for_exit": true, "wait_seconds": 100})).await;
        assert_eq!(read["running"], false, "{read}");
        read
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

/// Runs `wharf` in a terminal, as a person would. That terminal is provided by a second Wharf host,
/// which has no sandbox.
pub async fn person(host: &Host, arguments: &str) -> (Host, Terminal) {
    let desk = Setup::new().config("sandbox = 'off'").start().await;
    let command = format!("WHARF_HOME={:?} {WHARF:?} {arguments}", host.setup.home());
    let open =
        json!({"command": format!("echo $$ > pid; exec env {command}"), "rows": 12, "cols": 50});
    let terminal = desk.scratch().await.open_terminal(open).await;
    (desk, terminal)
}
