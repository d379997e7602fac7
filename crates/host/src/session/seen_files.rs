//! The version of each file as the agent last saw it, folded from the session's log.

use std::collections::HashMap;
use std::io;

use wharfd_protocol::{Entry, Event, FileVersion, Page, Purpose, Restoring};
use wharfd_store::Reader;

/// Past this many files, those that were seen longest ago are forgotten.
const MAX_FILES: usize = 10_000;

/// A cache of what the entries in one range of the log say.
#[derive(Clone, Default)]
pub(crate) struct SeenFiles {
    first: u64,
    last: u64,
    /// A rewind that has begun and not finished, and the entry that it goes back to.
    rewinding: Option<u64>,
    /// For each path, the last entry that mentions it, and its version or `None` if it was missing.
    files: HashMap<String, (u64, Option<String>)>,
    /// The version of each file whose first page has been read, and not yet its last.
    partly_read: HashMap<String, Option<String>>,
    /// What has been read since the last reply. It counts as seen only once the model has replied.
    pending: HashMap<String, (u64, Option<String>)>,
}

impl SeenFiles {
    /// `None` if the agent has not seen the file.
    pub fn version(&self, path: &str) -> Option<&Option<String>> {
        self.files.get(path).map(|(_, version)| version)
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.keys().map(String::as_str)
    }

    /// Like `paths`, with those whose content the model is only about to be shown, or has been in part.
    pub fn touched_paths(&self) -> impl Iterator<Item = &str> {
        self.paths().chain(self.pending.keys().chain(self.partly_read.keys()).map(String::as_str))
    }

    /// The earliest entry that `catch_up` reads, unless it meets a rewind.
    pub fn first_unread(&self, first: u64) -> u64 {
        if self.covers(first) { self.last + 1 } else { first }
    }

    fn covers(&self, first: u64) -> bool {
        self.last > 0 && self.first <= first
    }

    /// Reads the new entries. Afterwards the cache covers at least those from `first` on.
    pub fn catch_up(&mut self, log: &mut Reader, first: u64) -> io::Result<()> {
        if !self.covers(first) {
            *self = Self::starting_at(first);
        }
        if !self.read_new(log)? {
            *self = Self::starting_at(first);
            self.read_new(log)?;
        }
        if self.files.len() > MAX_FILES {
            let mut seqs = Vec::from_iter(self.files.values().map(|(seq, _)| *seq));
            let oldest = *seqs.select_nth_unstable(self.files.len() - MAX_FILES).1;
            self.files.retain(|_, (seq, _)| *seq >= oldest);
        }
        Ok(())
    }

    fn starting_at(first: u64) -> Self {
        Self { first, last: first.saturating_sub(1), ..Self::default() }
    }

    /// Returns false if a rewind has undone entries that were applied before this call.
    fn read_new(&mut self, log: &mut Reader) -> io::Result<bool> {
        log.seek(self.last + 1)?;
        self.extend(log.entries())
    }

    fn extend(&mut self, entries: impl Iterator<Item = io::Result<Entry>>) -> io::Result<bool> {
        let (folded, mut steps) = (self.last, Vec::new());
        for entry in entries {
            let entry = entry?;
            self.last = entry.seq;
            match entry.event {
                Event::ToolFinished { outcome, started, .. }
                    if !outcome.file_versions.is_empty() =>
                {
                    // Only a call with an effect has an intent.
                    let step = if started.is_some() { Step::Changed } else { Step::Read };
                    steps.push((entry.seq, step(outcome.file_versions)));
                }
                Event::Reply { .. } => steps.push((entry.seq, Step::Replied)),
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
        // Go backwards, so that a rewind hides what it undid, unless it has itself been undone.
        let (mut end, mut kept) = (u64::MAX, Vec::new());
        for (seq, step) in steps.into_iter().rev() {
            match step {
                _ if seq >= end => {}
                Step::BackTo(to) => end = to,
                step => kept.push((seq, step)),
            }
        }
        kept.into_iter().rev().for_each(|(seq, step)| self.apply(seq, step));
        Ok(end > folded)
    }

    fn apply(&mut self, seq: u64, step: Step) {
        match step {
            Step::Read(versions) => {
                for FileVersion { path, version, page } in versions {
                    self.files.entry(path.clone()).or_insert((seq, version.clone()));
                    let is_whole = match page {
                        None => true,
                        Some(Page::First) => {
                            self.partly_read.insert(path.clone(), version.clone());
                            false
                        }
                        Some(Page::Middle) => false,
                        Some(Page::Last) => {
                            self.partly_read.remove(&path).as_ref() == Some(&version)
                        }
                    };
                    self.pending.extend(is_whole.then_some((path, (seq, version))));
                }
            }
            Step::Changed(versions) => {
                for FileVersion { path, version, .. } in versions {
                    self.pending.remove(&path);
                    self.files.insert(path, (seq, version));
                }
            }
            Step::Replied => self.files.extend(self.pending.drain()),
            Step::BackTo(_) => {}
        }
    }
}

/// An entry that affects what the agent has seen.
enum Step {
    Read(Vec<FileVersion>),
    Changed(Vec<FileVersion>),
    Replied,
    /// A rewind to before this entry.
    BackTo(u64),
}

#[cfg(test)]
mod tests;
