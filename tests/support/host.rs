//! A real host process, running on its own temporary home.

use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};

use rustix::process::{Pid, Resource, Rlimit, Signal};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;

use super::*;

pub struct Host {
    child: Child,
    pub client: Client,
    pub setup: Setup,
}

impl Setup {
    pub async fn start(self) -> Host {
        self.start_on(0).await
    }

    pub async fn start_on(self, port: u16) -> Host {
        let (child, client) = self.spawn(&port.to_string()).await;
        Host { setup: self, child, client }
    }

    async fn spawn(&self, port: &str) -> (Child, Client) {
        let mut command = self.command(&["serve", "--port", port]);
        let mut child = command.args(&self.flags).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let greeting = soon("the host", lines.next_line()).await.unwrap();
        assert_has!(greeting.expect("the host did not start"), "is ready at");
        (child, self.client())
    }
}

impl Host {
    pub async fn start() -> Self {
        Setup::new().start().await
    }

    pub async fn with_model(wire: Wire) -> (Self, Model) {
        let model = Model::start(wire).await;
        (Setup::new().model(&model).start().await, model)
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().unwrap().cast_signed()).unwrap()
    }

    pub async fn kill(&mut self) {
        self.child.kill().await.unwrap();
    }

    pub async fn terminate(&mut self) -> ExitStatus {
        rustix::process::kill_process(self.pid(), Signal::TERM).unwrap();
        soon("the host to drain", self.child.wait()).await.unwrap()
    }

    /// Starts the host again on another port. Its existing clients switch to the new port.
    pub async fn revive(&mut self) {
        self.revive_on(0).await;
    }

    pub async fn revive_on(&mut self, port: u16) {
        let (child, client) = self.setup.spawn(&port.to_string()).await;
        self.child = child;
        self.client.move_to(&client.url());
    }

    pub async fn crash(&mut self) {
        self.kill().await;
        self.revive().await;
    }

    /// A client with a new token, made with these arguments of `wharf token create`.
    pub async fn principal(&self, arguments: &[&str]) -> Client {
        self.client.with_token(
            self.setup.stdout(&[&["token", "create"], arguments].concat()).await.trim_end(),
        )
    }

    pub async fn scratch(&self) -> Session {
        self.open(json!({"scratch": true})).await
    }

    /// A scratch session whose turns ask before they write or run.
    pub async fn asking(&self) -> Session {
        self.open(json!({"scratch": true, "approval": "ask"})).await
    }

    pub async fn isolate(&self, cwd: &Path) -> Session {
        self.open(json!({"cwd": cwd, "isolate": true})).await
    }

    /// Opens a session. When the suite runs in pods (see `venue`), a scratch session becomes a pod
    /// session.
    pub async fn open(&self, mut arguments: Value) -> Session {
        match std::env::var(venue::TEMPLATE) {
            Ok(template) if arguments["scratch"] == true => {
                (arguments["scratch"], arguments["template"]) = (Value::Null, template.into());
                self.client.open(arguments).await.seen_from_node("default")
            }
            _ => self.client.open(arguments).await,
        }
    }

    /// Opens a session on a new folder, which the shell code in `script` fills.
    pub async fn open_on(&self, name: &str, script: &str) -> Session {
        if std::env::var_os(venue::TEMPLATE).is_some() {
            let session = self.open(json!({"scratch": true, "name": name})).await;
            shell(&session.root, script);
            return session;
        }
        self.open(json!({"cwd": self.setup.folder(name, script), "name": name})).await
    }

    /// A config table, such as `agents.guest`, that runs `wharf mcp` or `wharf acp` as a bridge to
    /// this host.
    pub fn table(&self, heading: &str, face: &str) -> String {
        let (url, token) = (self.client.url(), self.setup.token());
        format!(
            "[{heading}]\ncommand = {WHARF:?}\nargs = [{face:?}, '--url', {url:?}]\n\
             env.WHARF_TOKEN = {token:?}\n"
        )
    }

    pub fn log_path(&self, session: &Session) -> PathBuf {
        self.setup.home().join(format!("sessions/{}.jsonl", session.id))
    }

    /// A session's log as it is on disk.
    pub fn log(&self, session: &Session) -> String {
        std::fs::read_to_string(self.log_path(session)).unwrap()
    }

    /// While set, every write that the host makes to a file fails, as on a full disk.
    pub fn fill_disk(&self, full: bool) {
        let limit = Rlimit { current: full.then_some(0), maximum: None };
        rustix::process::prlimit(Some(self.pid()), Resource::Fsize, limit).unwrap();
    }

    /// A size from `/proc`, such as `VmRSS`, in MiB.
    pub fn memory(&self, field: &str) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
        let line = status.lines().find(|line| line.starts_with(field)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() / 1024
    }

    /// The processor time that the host has used, in hundredths of a second.
    pub fn processor_ticks(&self) -> u64 {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.pid())).unwrap();
        stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<u64>().unwrap()).sum()
    }

    /// The bytes that the host has read from files. The kernel does not count sockets here.
    pub fn bytes_read(&self) -> u64 {
        self.io_count("rchar:")
    }

    /// The bytes that the host has written to files, not rounded to blocks.
    pub fn bytes_written(&self) -> u64 {
        self.io_count("wchar:")
    }

    fn io_count(&self, name: &str) -> u64 {
        let io = std::fs::read_to_string(format!("/proc/{}/io", self.pid())).unwrap();
        io.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim().parse().unwrap()
    }
}

impl Calls for Host {
    async fn result(&self, tool: &str, arguments: Value) -> Value {
        self.client.result(tool, arguments).await
    }
}
