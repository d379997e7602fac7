//! A real host process on a home of its own.

use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};

use rustix::process::{Pid, Resource, Rlimit, Signal};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};

use super::*;

pub const WHARF: &str = env!("CARGO_BIN_EXE_wharf");
const NOBODY: u32 = 65534;

/// A home and a user's folder, and the settings that processes start with.
pub struct Setup {
    folder: TempDir,
    pub program: PathBuf,
    env: Vec<(String, String)>,
    flags: Vec<String>,
    /// Who its processes run as, if not the user of the tests.
    user: Option<u32>,
}

impl Setup {
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("wharf-").tempdir().unwrap();
        for name in ["home", "user"] {
            std::fs::create_dir(folder.path().join(name)).unwrap();
        }
        Self {
            folder,
            program: std::env::var_os(venue::PROGRAM).unwrap_or(WHARF.into()).into(),
            env: venue::variables(),
            flags: Vec::new(),
            user: None,
        }
    }

    /// One for the user of the tests and, if that is root, one for an ordinary user.
    pub fn for_each_user() -> impl Iterator<Item = Self> {
        let ordinary = rustix::process::geteuid().is_root().then(|| {
            let mut setup = Self::new().env("PATH", "/usr/local/bin:/usr/bin:/bin");
            let give = format!("cp {WHARF:?} wharf; chown -R {NOBODY}:{NOBODY} ..");
            (setup.program, setup.user) = (setup.folder("bin", &give).join("wharf"), Some(NOBODY));
            setup
        });
        [Self::new()].into_iter().chain(ordinary)
    }

    pub fn config(self, toml: &str) -> Self {
        std::fs::write(self.home().join("config.toml"), toml).unwrap();
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    pub fn in_cluster(mut self, namespace: &str) -> Self {
        self.env.extend(venue::in_cluster(namespace));
        self
    }

    pub fn flags(mut self, flags: &[&str]) -> Self {
        self.flags.extend(flags.iter().map(|flag| flag.to_string()));
        self
    }

    pub fn model(self, model: &Model) -> Self {
        self.env("WHARF_PROVIDER", model.wire.provider())
            .env("WHARF_BASE_URL", &model.url)
            .env("WHARF_MODEL", "scripted")
            .env("WHARF_API_KEY", model::KEY)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(name)
    }

    pub fn home(&self) -> PathBuf {
        self.path("home")
    }

    /// A new folder beside the home, filled by shell text.
    pub fn folder(&self, name: &str, script: &str) -> PathBuf {
        std::fs::create_dir_all(self.path(name)).unwrap();
        shell(&self.path(name), script);
        if let Some(user) = self.user {
            shell(&self.path(""), &format!("chown -R {user}:{user} ."));
        }
        self.path(name)
    }

    pub fn daemon(&self) -> Value {
        std::fs::read_to_string(self.home().join("daemon.json")).unwrap().parse().unwrap()
    }

    pub fn token(&self) -> String {
        match self.env.iter().find(|(name, _)| name == "WHARF_TOKEN") {
            Some((_, token)) => token.clone(),
            None => std::fs::read_to_string(self.home().join("token")).unwrap().trim().into(),
        }
    }

    pub fn variables(&self) -> Vec<(String, String)> {
        let path = |path: PathBuf| path.to_str().unwrap().to_owned();
        let basics = [
            ("PATH".into(), std::env::var("PATH").unwrap()),
            ("HOME".into(), path(self.path("user"))),
            ("LANG".into(), "C.UTF-8".into()),
            ("WHARF_HOME".into(), path(self.home())),
            ("WHARF_LOG".into(), "error".into()),
        ];
        basics.into_iter().chain(self.env.clone()).collect()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command.args(arguments).env_clear().envs(self.variables()).current_dir(self.path(""));
        command.stdin(Stdio::null()).kill_on_drop(true);
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command
    }

    /// Runs `wharf` to its end, and returns whether it succeeded and all that it printed.
    pub async fn run(&self, arguments: &[&str]) -> (bool, String) {
        let output = soon("wharf to exit", self.command(arguments).output()).await.unwrap();
        (
            output.status.success(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    }

    /// Runs `wharf` with this on its stdin, and returns its exit code, stdout and stderr.
    pub async fn cli(&self, arguments: &[&str], stdin: &[u8]) -> (i32, String, String) {
        let mut command = self.command(arguments);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let _ = child.stdin.take().unwrap().write_all(stdin).await;
        let output = soon("wharf to exit", child.wait_with_output()).await.unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        (output.status.code().unwrap(), stdout, stderr)
    }

    /// The stdout of a command that must succeed.
    pub async fn stdout(&self, arguments: &[&str]) -> String {
        let (code, stdout, stderr) = self.cli(arguments, b"").await;
        assert_eq!(code, 0, "{arguments:?}: {stdout}{stderr}");
        stdout
    }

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
        (child, Client::new(text(&self.daemon()["url"]), &self.token()))
    }
}

impl Drop for Setup {
    /// Ends a host that a bridge started. Holders end by themselves once the folder is gone.
    fn drop(&mut self) {
        let _ = self.command(&["stop"]).env_remove("WHARF_URL").as_std_mut().output();
    }
}

pub struct Host {
    child: Child,
    pub client: Client,
    pub setup: Setup,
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

    /// Starts it again on another port. Clients made from it follow.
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

    pub async fn open(&self, mut arguments: Value) -> Session {
        match std::env::var(venue::TEMPLATE) {
            Ok(template) if arguments["scratch"] == true => {
                (arguments["scratch"], arguments["template"]) = (Value::Null, template.into());
                self.client.open(arguments).await.seen_from_node("default")
            }
            _ => self.client.open(arguments).await,
        }
    }

    /// A session on a new folder that shell text has filled.
    pub async fn open_on(&self, name: &str, script: &str) -> Session {
        if std::env::var_os(venue::TEMPLATE).is_some() {
            let session = self.open(json!({"scratch": true, "name": name})).await;
            shell(&session.root, script);
            return session;
        }
        self.open(json!({"cwd": self.setup.folder(name, script), "name": name})).await
    }

    pub fn log_path(&self, session: &Session) -> PathBuf {
        self.setup.home().join(format!("sessions/{}.jsonl", session.id))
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

    /// The processor time that it has used, in hundredths of a second.
    pub fn processor_ticks(&self) -> u64 {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.pid())).unwrap();
        stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<u64>().unwrap()).sum()
    }

    /// The bytes that the host has read, from files and sockets.
    pub fn bytes_read(&self) -> u64 {
        let io = std::fs::read_to_string(format!("/proc/{}/io", self.pid())).unwrap();
        io.split_whitespace().nth(1).unwrap().parse().unwrap()
    }
}

impl Calls for Host {
    async fn result(&self, tool: &str, arguments: Value) -> Value {
        self.client.result(tool, arguments).await
    }
}
