//! Creates a temporary home for Wharf, and runs the binary on it.

use std::path::PathBuf;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::*;

pub const WHARF: &str = env!("CARGO_BIN_EXE_wharf");
const NOBODY: u32 = 65534;

/// A Wharf home, a user's home folder, and the settings with which to start Wharf's processes.
pub struct Setup {
    folder: Folder,
    pub program: PathBuf,
    env: Vec<(String, String)>,
    pub(super) flags: Vec<String>,
    /// The user id to run Wharf as, if that is not the user who runs the tests.
    user: Option<u32>,
}

/// A temporary folder. If `WHARF_TEST_KEEP` is set, a test that fails leaves it behind.
struct Folder(TempDir);

impl Drop for Folder {
    fn drop(&mut self) {
        if std::thread::panicking() && std::env::var_os("WHARF_TEST_KEEP").is_some() {
            eprintln!("kept {}", self.0.path().display());
            self.0.disable_cleanup(true);
        }
    }
}

impl Setup {
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("wharf-").tempdir().unwrap();
        for name in ["home", "user"] {
            std::fs::create_dir(folder.path().join(name)).unwrap();
        }
        Self {
            folder: Folder(folder),
            program: std::env::var_os(venue::PROGRAM).unwrap_or(WHARF.into()).into(),
            env: venue::variables(),
            flags: Vec::new(),
            user: None,
        }
    }

    /// Yields a set-up for the user who runs the tests and, if that is root, another for an
    /// ordinary user.
    pub fn for_each_user() -> impl Iterator<Item = Self> {
        let ordinary = rustix::process::geteuid().is_root().then(|| {
            let mut setup = Self::new().env("PATH", "/usr/local/bin:/usr/bin:/bin");
            setup.user = Some(NOBODY);
            // The build's folder may be closed to that user.
            match std::env::var_os(venue::PROGRAM) {
                None => {
                    setup.program =
                        setup.folder("bin", &format!("cp {WHARF:?} wharf")).join("wharf")
                }
                Some(_) => _ = setup.folder("bin", ""),
            }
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
        self.folder.0.path().canonicalize().unwrap().join(name)
    }

    pub fn home(&self) -> PathBuf {
        self.path("home")
    }

    /// Creates a folder beside the home, and runs `script` in it.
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

    /// A client with the host owner's token, for the host that is running on this home.
    pub fn client(&self) -> Client {
        Client::new(text(&self.daemon()["url"]), &self.token())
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

    /// Runs `wharf` until it exits, and returns whether it succeeded, and its stdout and stderr
    /// together.
    pub async fn run(&self, arguments: &[&str]) -> (bool, String) {
        let (code, stdout, stderr) = self.cli(arguments, b"").await;
        (code == 0, stdout + &stderr)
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

    /// Runs `wharf`, sends it the signal of Ctrl-C once `moment` has come, and returns its exit code.
    pub async fn interrupted(&self, arguments: &[&str], moment: impl Future) -> Option<i32> {
        let mut command = self.command(arguments);
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        moment.await;
        let pid = Pid::from_raw(child.id().unwrap().cast_signed()).unwrap();
        kill_process(pid, Signal::INT).unwrap();
        soon("wharf to exit", child.wait()).await.unwrap().code()
    }

    /// The stdout of a command that must succeed.
    pub async fn stdout(&self, arguments: &[&str]) -> String {
        let (code, stdout, stderr) = self.cli(arguments, b"").await;
        assert_eq!(code, 0, "{arguments:?}: {stdout}{stderr}");
        stdout
    }

    /// Runs a command with `--json`, asserts that it succeeds, and parses its output.
    pub async fn json(&self, arguments: &[&str]) -> Value {
        self.stdout(&[arguments, &["--json"]].concat()).await.parse().unwrap()
    }

    /// Asserts that the host refuses to start, and returns its output.
    pub async fn refusal(&self) -> String {
        let (started, said) = self.run(&["serve", "--port", "0"]).await;
        assert!(!started, "{said}");
        said
    }
}

impl Drop for Setup {
    /// Stops any host that a bridge started. Holders exit by themselves once the folder is deleted.
    fn drop(&mut self) {
        let _ = self.command(&["stop"]).env_remove("WHARF_URL").as_std_mut().output();
    }
}
