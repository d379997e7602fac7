//! The version of each file as the agent last saw it, folded from the session's log.

use std::collections::HashMap;
use std::io;

use wharfd_store::{Event, FileVersion, Purpose, Reader, Restoring};

/// Past this many files, those that were seen longest ago are forgotten.
const MOST_FILES: usize = 10_000;

/// A cache of what the entries in one range of the log say.
#[derive(Clone, Default)]
pub(crate) struct SeenFiles {
    first: u64,
    last: u64,
    /// A rewind that has begun and not finished, and the entry that it goes back to.
    rewinding: Option<u64>,
    /// By path: the entry that last told of the file, and its version, or `None` if it was missing.
    files: HashMap<String, (u64, Option<String>)>,
}

impl SeenFiles {
    /// `None` if the agent has not seen the file.
    pub fn version(&self, path: &str) -> Option<&Option<String>> {
        self.files.get(path).map(|(_, version)| version)
    }

    /// The paths that were seen last, latest first.
    pub fn latest(&self, most: usize) -> Vec<&str> {
        let mut files: Vec<_> = self.files.iter().collect();
        files.sort_unstable_by_key(|(_, (seq, _))| std::cmp::Reverse(*seq));
        files.into_iter().take(most).map(|(path, _)| path.as_str()).collect()
    }

    /// Takes in the new entries. Afterwards it covers at least those from `first` on.
    pub fn catch_up(&mut self, log: &mut Reader, first: u64) -> io::Result<()> {
        if self.last == 0 || first < self.first {
            *self = Self::starting_at(first);
        }
        if !self.read_on(log)? {
            *self = Self::starting_at(first);
            self.read_on(log)?;
        }
        if self.files.len() > MOST_FILES {
            let oldest = self.files[self.latest(MOST_FILES)[MOST_FILES - 1]].0;
            self.files.retain(|_, (seq, _)| *seq >= oldest);
        }
        Ok(())
    }

    fn starting_at(first: u64) -> Self {
        Self { first, last: first.saturating_sub(1), ..Self::default() }
    }

    /// Returns false if a rewind has taken back entries that were folded before this call.
    fn read_on(&mut self, log: &mut Reader) -> io::Result<bool> {
        enum Step {
            Saw(Vec<FileVersion>),
            BackTo(u64),
        }
        let (folded, mut steps) = (self.last, Vec::new());
        log.seek(folded + 1)?;
        for entry in log.entries() {
            let entry = entry?;
            self.last = entry.seq;
            match entry.event {
                Event::ToolFinished { outcome, .. } if !outcome.file_versions.is_empty() => {
                    steps.push((entry.seq, Step::Saw(outcome.file_versions)));
                }
                Event::RestoreStarted(Restoring {
                    purpose: Purpose::Rewind { to, .. }, ..
                }) => {
                    self.rewinding = Some(to.0);
                }
                Event::RestoreFinished { error } => {
                    let to = self.rewinding.take().filter(|_| error.is_none());
                    steps.extend(to.map(|to| (entry.seq, Step::BackTo(to))));
                }
                _ => {}
            }
        }
        // Backwards, so that a rewind hides what it took back, unless it is itself taken back.
        let (mut end, mut kept) = (u64::MAX, Vec::new());
        for (seq, step) in steps.into_iter().rev() {
            match step {
                _ if seq >= end => {}
                Step::Saw(versions) => kept.push((seq, versions)),
                Step::BackTo(to) => end = to,
            }
        }
        for (seq, versions) in kept.into_iter().rev() {
            for FileVersion { path, version, partial } in versions {
                // What the agent read of the other parts may be out of date.
                if !partial || !self.files.contains_key(&path) {
                    self.files.insert(path, (seq, version));
                }
            }
        }
        Ok(end > folded)
    }
}
