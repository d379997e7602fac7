//! A terminal's folder: what it is, what it printed and, once it has ended, how.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use rustix::process::Pid;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use wharfd_protocol::TerminalId;

use crate::api::TerminalState;
use crate::os::linux;

/// Variables by which a session's processes, and one terminal's, are found wherever they have gone.
pub(crate) const SESSION_MARK: &str = "WHARF_SESSION_ID";
pub(crate) const TERMINAL_MARK: &str = "WHARF_TERMINAL";

/// How many ended terminals are kept.
const KEPT: usize = 32;
/// A collected command is kept only in case the host dies before it has logged the result.
const KEPT_COLLECTED: usize = 8;

/// Kills every process of a session, as well as all that descend from `root`.
pub(crate) fn kill_session(session_id: &str, root: Option<Pid>) {
    linux::kill_tree(root, &format!("{SESSION_MARK}={session_id}"));
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct About {
    pub command: String,
    pub interactive: bool,
    pub sandboxed: bool,
    pub turn: Option<String>,
}

#[derive(Clone)]
pub(crate) struct Record {
    pub id: TerminalId,
    pub folder: PathBuf,
}

impl Record {
    pub fn new(run_folder: &Path, id: TerminalId) -> Self {
        Self { id, folder: run_folder.join(id.to_string()) }
    }

    /// Oldest first.
    pub fn all(run_folder: &Path) -> Vec<Self> {
        let names = fs::read_dir(run_folder).into_iter().flatten().flatten();
        let ids = names.filter_map(|entry| entry.file_name().into_string().ok()?.try_into().ok());
        let mut records: Vec<_> = ids.map(|id| Self::new(run_folder, id)).collect();
        records.sort_by_key(|record| record.id);
        records
    }

    /// The value of [`TERMINAL_MARK`]: the session's id and the terminal's.
    pub fn mark(&self) -> String {
        let session = self.folder.parent().and_then(Path::file_name).unwrap_or_default();
        format!("{}/{}", session.display(), self.id)
    }

    pub fn kill_tree(&self, root: Option<Pid>) {
        linux::kill_tree(root, &format!("{TERMINAL_MARK}={}", self.mark()));
    }

    pub fn create(&self, about: &About) -> io::Result<()> {
        // A log that was restored from a backup gives out its numbers again.
        self.remove();
        fs::create_dir(&self.folder)?;
        self.write("about.json", about)
    }

    pub fn about(&self) -> Option<About> {
        self.read("about.json")
    }

    pub fn finish(&self, sight: &TerminalState) -> io::Result<()> {
        self.write("ending.json", sight)
    }

    pub fn ending(&self) -> Option<TerminalState> {
        self.read("ending.json")
    }

    /// Keeps what is not in the spool yet, in case the holder dies.
    pub fn save_unspooled(&self, spooled: u64, text: &str) {
        let _ = self.write("unspooled.json", &(spooled, text));
    }

    /// What was saved to follow a spool of this length.
    pub fn unspooled(&self, spooled: u64) -> String {
        let saved = self.read::<(u64, String)>("unspooled.json");
        saved.filter(|(then, _)| *then == spooled).map(|(_, text)| text).unwrap_or_default()
    }

    /// Notes that a command's whole result went to its caller, who has no need of its id.
    pub fn collect(&self) {
        let _ = fs::File::create(self.folder.join("collected"));
    }

    pub fn is_collected(&self) -> bool {
        self.folder.join("collected").exists()
    }

    pub fn remove(&self) {
        let _ = fs::remove_dir_all(&self.folder);
    }

    /// Removes those of `ended` that ended longest ago, beyond what is kept.
    pub fn prune(ended: impl Iterator<Item = Self>) {
        let (collected, mut others): (Vec<_>, Vec<_>) = ended.partition(Self::is_collected);
        others.sort_by_cached_key(|it| {
            it.folder.metadata().and_then(|folder| folder.modified()).ok()
        });
        let old = collected.iter().rev().skip(KEPT_COLLECTED).chain(others.iter().rev().skip(KEPT));
        old.for_each(Self::remove);
    }

    fn write(&self, name: &str, value: &impl Serialize) -> io::Result<()> {
        fs::write(self.folder.join(name), serde_json::to_vec(value)?)
    }

    fn read<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(&fs::read(self.folder.join(name)).ok()?).ok()
    }
}
