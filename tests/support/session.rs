//! Shorthands for the tools of one session.

use std::path::PathBuf;

use futures::StreamExt;
use futures::stream::BoxStream;
use reqwest::Method;
use sse_stream::SseStream;

use super::*;

/// A client that adds this session's `session_id` to every call.
#[derive(Clone)]
pub struct Session {
    pub client: Client,
    pub id: String,
    pub root: PathBuf,
}

impl Session {
    /// The id, outside the session's namespaces, of its process that has this name.
    pub fn process(&self, name: &str) -> String {
        let mark = format!("WHARF_SESSION_ID={}\0", self.id);
        let entries = std::fs::read_dir("/proc").unwrap().flatten();
        let mut pids = entries.filter_map(|entry| entry.file_name().into_string().ok());
        let found = pids.find(|pid| {
            let read = |file| std::fs::read_to_string(format!("/proc/{pid}/{file}"));
            read("comm").is_ok_and(|comm| comm.trim_end() == name)
                && read("environ").is_ok_and(|environ| environ.contains(&mark))
        });
        found.unwrap_or_else(|| panic!("the session has no process named {name}"))
    }

    pub fn new(client: &Client, opened: Value) -> Self {
        let (id, root) = (text(&opened["session_id"]).into(), text(&opened["workspace"]).into());
        Self { client: client.clone(), id, root }
    }

    /// The same session, called through another client.
    pub fn by(&self, client: &Client) -> Self {
        Self { client: client.clone(), ..self.clone() }
    }

    pub async fn prompt(&self, text: &str) -> Value {
        self.call("session_prompt", json!({"text": text, "wait_seconds": 100})).await
    }

    /// Starts a turn and does not wait for it.
    pub async fn begin(&self, text: &str) -> Value {
        self.call("session_prompt", json!({"text": text, "wait_seconds": 0})).await
    }

    pub async fn wait(&self) -> Value {
        self.call("session_wait", json!({"wait_seconds": 100})).await
    }

    /// Runs a turn that runs one command. Returns the turn's id as tool arguments:
    /// `{"turn_id": ...}`.
    pub async fn turn_running(&self, command: &str) -> Value {
        let turn = self.prompt(&running(command)).await;
        assert_has!(turn["final_text"], "[Exit code 0]");
        json!({"turn_id": turn["turn_id"]})
    }

    /// Decides the approval that `turn` waits for, and waits for the turn.
    pub async fn approve(&self, turn: &Value, allow: bool) -> Value {
        let id = &turn["approval"]["approval_id"];
        assert!(id.is_string(), "no approval is pending: {turn}");
        self.call("session_approve", json!({"approval_id": id, "allow": allow})).await
    }

    pub async fn fork(&self, arguments: Value) -> Session {
        Session::new(&self.client, self.call("session_fork", arguments).await)
    }

    /// All the pages of a diff, joined.
    pub async fn patch(&self, arguments: Value) -> String {
        each(&self.pages("session_diff", arguments).await, "patch").concat()
    }

    pub async fn status(&self) -> Value {
        self.call("session_status", json!({})).await
    }

    pub async fn run(&self, command: &str) -> Value {
        self.call("run_command", json!({"command": command})).await
    }

    /// The output of a command that must succeed.
    pub async fn output(&self, command: &str) -> String {
        let ran = self.run(command).await;
        assert_eq!(ran["exit_code"], 0, "{command}: {ran}");
        text(&ran["output"]).into()
    }

    pub async fn write(&self, path: &str, content: &str) {
        self.call("write_file", json!({"path": path, "content": content})).await;
    }

    /// Reads a workspace file directly from disk.
    pub fn file(&self, path: &str) -> String {
        std::fs::read_to_string(self.root.join(path))
            .unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    /// Every entry of the log.
    pub async fn history(&self) -> Value {
        let (mut entries, mut after) = (Vec::new(), json!(0));
        while !after.is_null() {
            let mut page = self.call("session_history", json!({"after": after})).await;
            entries.extend_from_slice(list(&page["entries"]));
            after = page["next_after"].take();
        }
        entries.into()
    }

    /// The entries of one type.
    pub async fn entries(&self, kind: &str) -> Vec<Value> {
        list(&self.history().await).iter().filter(|entry| entry["type"] == kind).cloned().collect()
    }

    /// Opens the session's event stream, and yields the kind, id and data of each event.
    pub async fn events(&self, last_id: &str) -> BoxStream<'static, (String, String, Value)> {
        let request =
            self.client.authorised(Method::GET, &format!("/api/sessions/{}/events", self.id));
        let response = request.header("last-event-id", last_id).send().await.unwrap();
        assert_eq!(response.status(), 200);
        let events =
            SseStream::from_bytes_stream(response.bytes_stream()).filter_map(|event| async {
                let event = event.ok()?;
                Some((event.event?, event.id.unwrap_or_default(), event.data?.parse().ok()?))
            });
        events.boxed()
    }

    pub fn transcript_uri(&self) -> String {
        format!("wharf://sessions/{}/transcript", self.id)
    }
}

impl Calls for Session {
    async fn result(&self, tool: &str, mut arguments: Value) -> Value {
        arguments["session_id"] = self.id.clone().into();
        self.client.result(tool, arguments).await
    }
}
