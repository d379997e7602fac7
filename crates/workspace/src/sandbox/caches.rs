//! The temporary and cache folders that a sandboxed program may write to, in place of the user's.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::api::Sandbox;
use crate::settings::Settings;

/// Each package manager's variable, and its folder below the cache folder. Most package managers
/// follow `XDG_CACHE_HOME`.
const CACHES: &[(&str, &str)] = &[
    ("XDG_CACHE_HOME", "shared"),
    ("CARGO_HOME", "cargo"),
    ("npm_config_cache", "shared/npm"),
    ("pnpm_config_store_dir", "shared/pnpm"),
    ("YARN_GLOBAL_FOLDER", "shared/yarn-berry"),
    ("BUN_INSTALL_CACHE_DIR", "shared/bun"),
    ("GOPATH", "shared/go"),
    ("GRADLE_USER_HOME", "shared/gradle"),
    // uvx locks this folder even to run a tool without installing it.
    ("UV_TOOL_DIR", "shared/uv-tools"),
];

pub(super) struct Caches {
    pub temporary: PathBuf,
    caches: PathBuf,
}

impl Caches {
    pub fn new(settings: &Settings, sandbox: &Sandbox, temporary: PathBuf) -> Self {
        // A read-only session gets its own caches, because another session could run what it wrote
        // to the shared ones.
        let caches = if sandbox.read_only {
            settings.run_folder.join("caches")
        } else {
            sandbox.caches.clone()
        };
        Self { temporary, caches }
    }

    pub fn folders(&self) -> [PathBuf; 3] {
        [self.temporary.clone(), self.caches.join("shared"), self.caches.join("cargo")]
    }

    pub fn create(&self, home: &Path) -> io::Result<()> {
        self.folders().iter().try_for_each(fs::create_dir_all)?;
        // Cargo reads its settings, such as a mirror, from the folder that it downloads to.
        let cargo_home = std::env::var_os("CARGO_HOME").map_or(home.join(".cargo"), PathBuf::from);
        if let Ok(config) = cargo_home.join("config.toml").canonicalize() {
            let _ = std::os::unix::fs::symlink(config, self.caches.join("cargo/config.toml"));
        }
        Ok(())
    }

    /// The variables that point programs at the caches.
    pub fn env(&self) -> Vec<(&'static str, PathBuf)> {
        CACHES.iter().map(|(name, folder)| (*name, self.caches.join(folder))).collect()
    }
}
