//! Starts a host in the background, with its output in the home's `host.log`.

use std::ffi::OsString;
use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, bail};
use wharfd_config::Home;

use crate::daemon::{self, POLL_INTERVAL, State};

/// A longer `host.log` is rotated when a host starts.
const MAX_LOG_BYTES: u64 = 8 << 20;
/// How much of a failed host's output the error message quotes.
const QUOTED_BYTES: u64 = 4096;
/// The variables that hold paths for the host. These may be relative to the caller's folder.
const PATH_VARIABLES: &[&str] =
    &["WHARF_CONFIG", "KUBECONFIG", "SSL_CERT_FILE", "SSL_CERT_DIR", "TMPDIR"];

/// Returns once this host is ready, or has exited because another one took the home first.
pub(super) async fn start_host(home: &Home, program: &Path) -> Result<()> {
    let mut log = open_log(home)?;
    let output_start = log.metadata()?.len();
    let mut host = tokio::process::Command::new(program)
        .args(["serve", "--port", "0", "--detached"])
        .env("WHARF_HOME", home.path())
        // The host must not keep the caller's folder busy, or depend on it after it is removed.
        .current_dir("/")
        .envs(PATH_VARIABLES.iter().filter_map(|name| Some((name, with_absolute_paths(name)?))))
        .envs(store_url().map(|url| ("WHARF_STORE", url)))
        .stdin(Stdio::null())
        .stdout(log.try_clone()?)
        .stderr(log.try_clone()?)
        .spawn()
        .with_context(|| format!("Cannot run {}", program.display()))?;
    loop {
        let exited = tokio::time::timeout(POLL_INTERVAL, host.wait()).await.is_ok();
        match daemon::state(home)? {
            State::Ready(_) => return Ok(()),
            State::Changing if exited => return Ok(()),
            _ if exited => break,
            _ => {}
        }
    }
    let mut output = Vec::new();
    log.seek(SeekFrom::Start(output_start))?;
    log.take(QUOTED_BYTES).read_to_end(&mut output)?;
    bail!("The host did not start. {}", String::from_utf8_lossy(&output).trim())
}

fn open_log(home: &Home) -> io::Result<File> {
    let path = home.join("host.log");
    if path.metadata().is_ok_and(|log| log.len() > MAX_LOG_BYTES) {
        std::fs::rename(&path, home.join("host.log.old"))?;
    }
    OpenOptions::new().create(true).read(true).append(true).open(&path)
}

/// The value of a variable that holds a path or a list of paths, with each made absolute.
fn with_absolute_paths(name: &str) -> Option<OsString> {
    let value = std::env::var_os(name)?;
    // Try the value as one path first, because a colon may be part of a file's name.
    if Path::new(&value).exists() {
        return Some(std::path::absolute(value).ok()?.into());
    }
    let paths = std::env::split_paths(&value).map(|it| std::path::absolute(&it).unwrap_or(it));
    std::env::join_paths(paths).ok()
}

/// `WHARF_STORE`, with the paths of its certificates made absolute.
fn store_url() -> Option<String> {
    let (url, folder) = (std::env::var("WHARF_STORE").ok()?, std::env::current_dir().ok()?);
    Some(wharfd_config::resolve_tls_paths(&url, &folder))
}
