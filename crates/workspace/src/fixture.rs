//! A workspace in a temporary folder, for unit tests.

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

use crate::fs::jail::Jail;
use crate::settings::{Limits, Settings};

pub(crate) struct Fixture {
    /// The root is an empty folder. The other folders are beside it, and do not exist yet.
    pub settings: Settings,
    _folder: TempDir,
}

impl Fixture {
    pub fn new() -> Self {
        // Writes are synced, which is slow on a disk and free in memory.
        let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
        let top = folder.path().canonicalize().unwrap();
        let settings = Settings {
            root: top.join("workspace"),
            repository: None,
            session_id: "unit-test".into(),
            run_folder: top.join("run"),
            checkpoints: top.join("checkpoints"),
            pool: None,
            borrowed: top.join("borrowed"),
            agent_home: top.join("agent"),
            readable: Vec::new(),
            writable: Vec::new(),
            env: Vec::new(),
            granted_env: Vec::new(),
            limits: Limits {
                result_bytes: 50_000,
                scrollback_bytes: 1 << 20,
                terminals: 8,
                checkpoint_file_bytes: 1 << 20,
                checkpoint_files: 1000,
                checkpoint_bytes: 16 << 20,
                watch_seconds: 5,
                lock_seconds: 1,
                resources: Default::default(),
            },
            is_clone: false,
            private_folder: None,
            granted_paths: Vec::new(),
            user_skills: Vec::new(),
            egress: Default::default(),
            hidden: Default::default(),
        };
        fs::create_dir(&settings.root).unwrap();
        Self { settings, _folder: folder }
    }

    pub fn hide(&mut self, pattern: &str) {
        self.settings.hidden.tops = vec![self.settings.root.clone()];
        self.settings.hidden.patterns = vec![pattern.to_owned().try_into().unwrap()];
    }

    pub fn jail(&self) -> Jail<'_> {
        Jail::open(&self.settings).unwrap()
    }

    /// `path` is relative to the root, and may start with `..` to name something outside it.
    pub fn path(&self, path: &str) -> PathBuf {
        match path.strip_prefix("../") {
            Some(beside) => self.settings.root.with_file_name(beside),
            None => self.settings.root.join(path),
        }
    }

    /// Creates the file's folders too.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Runs a bash script in the root, to create files.
    pub fn shell(&self, script: &str) {
        let mut bash = std::process::Command::new("bash");
        assert!(
            bash.args(["-ec", script]).current_dir(&self.settings.root).status().unwrap().success()
        );
    }

    pub fn read(&self, path: &str) -> Vec<u8> {
        fs::read(self.path(path)).unwrap()
    }
}
