//! A program's folder, `term_N` in the session's run folder. Its files are a released format.
//!
//! | File | Content |
//! |---|---|
//! | `about.json` | The [`ProgramInfo`] |
//! | `N.out` | The scrollback, from byte N on. See `scrollback.rs` |
//! | `unspooled.json` | The output that was not in the scrollback yet, at the latest pause |
//! | `ending.json` | The final [`TerminalState`], once the program has ended |
//! | `collected` | Exists if no caller needs the program's id, so that it is not listed |
//!
//! The script and the input that a program was given are in the run folder's `inputs`, which is the only
//! part of the run folder that programs can read.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use wharfd_protocol::TerminalId;

use crate::api::TerminalState;

/// How many folders of ended programs are kept, not counting collected ones.
const KEPT: usize = 32;
/// A collected command is kept only in case the host dies before it has logged the result.
const KEPT_COLLECTED: usize = 8;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ProgramInfo {
    /// The command line for display, which may be shortened.
    pub command: String,
    /// Whether the program has a PTY.
    pub interactive: bool,
    pub sandboxed: bool,
    /// The turn that started the program.
    pub turn: Option<String>,
}

#[derive(Clone, Copy)]
pub(super) enum Input {
    Script,
    Stdin,
}

pub(super) fn inputs_folder(run_folder: &Path) -> PathBuf {
    run_folder.join("inputs")
}

#[derive(Clone)]
pub(super) struct ProgramFolder {
    pub id: TerminalId,
    pub path: PathBuf,
}

impl ProgramFolder {
    pub fn new(run_folder: &Path, id: TerminalId) -> Self {
        Self { id, path: run_folder.join(id.to_string()) }
    }

    /// The folders of a session's programs, the oldest first.
    pub fn all(run_folder: &Path) -> Vec<Self> {
        let names = fs::read_dir(run_folder).into_iter().flatten().flatten();
        let ids = names.filter_map(|entry| entry.file_name().into_string().ok()?.try_into().ok());
        let mut folders: Vec<_> = ids.map(|id| Self::new(run_folder, id)).collect();
        folders.sort_by_key(|folder| folder.id);
        folders
    }

    pub fn create(&self, info: &ProgramInfo) -> io::Result<()> {
        // The folder may exist, because a log that was restored from a backup reuses its numbers.
        self.remove();
        fs::create_dir(&self.path)?;
        self.write("about.json", info)
    }

    pub fn info(&self) -> Option<ProgramInfo> {
        self.read("about.json")
    }

    pub fn save_final_state(&self, state: &TerminalState) -> io::Result<()> {
        self.write("ending.json", state)
    }

    pub fn final_state(&self) -> Option<TerminalState> {
        self.read("ending.json")
    }

    /// Saves the output that is not in the scrollback yet, in case the holder dies.
    pub fn save_pending_text(&self, scrollback_len: u64, text: &str) {
        let _ = self.write("unspooled.json", &(scrollback_len, text));
    }

    /// The saved pending text. It is empty if the scrollback has grown since the text was saved,
    /// because the scrollback may then contain it.
    pub fn pending_text(&self, scrollback_len: u64) -> String {
        let saved = self.read::<(u64, String)>("unspooled.json");
        saved.filter(|(len, _)| *len == scrollback_len).map(|(_, text)| text).unwrap_or_default()
    }

    /// Records that no caller needs the program's id, as when a command's whole output has been
    /// returned.
    pub fn mark_collected(&self) {
        let _ = fs::File::create(self.path.join("collected"));
    }

    pub fn is_collected(&self) -> bool {
        self.path.join("collected").exists()
    }

    pub fn remove(&self) {
        let _ = fs::remove_dir_all(&self.path);
        [Input::Script, Input::Stdin]
            .into_iter()
            .for_each(|it| _ = fs::remove_file(self.input(it)));
    }

    pub fn input(&self, input: Input) -> PathBuf {
        let extension = match input {
            Input::Script => "sh",
            Input::Stdin => "stdin",
        };
        inputs_folder(&self.path.with_file_name("")).join(format!("{}.{extension}", self.id))
    }

    /// Removes all but the latest of the `ended` programs' folders.
    pub fn prune(ended: impl Iterator<Item = Self>) {
        let (collected, mut others): (Vec<_>, Vec<_>) = ended.partition(Self::is_collected);
        // A folder was last modified when its program ended.
        others.sort_by_cached_key(|it| it.path.metadata().and_then(|it| it.modified()).ok());
        let old = collected.iter().rev().skip(KEPT_COLLECTED).chain(others.iter().rev().skip(KEPT));
        old.for_each(Self::remove);
    }

    fn write(&self, name: &str, value: &impl Serialize) -> io::Result<()> {
        fs::write(self.path.join(name), serde_json::to_vec(value)?)
    }

    fn read<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(&fs::read(self.path.join(name)).ok()?).ok()
    }
}

#[cfg(test)]
mod tests;
