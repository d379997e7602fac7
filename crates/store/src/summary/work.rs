//! The part of a summary that says what a session is working on, and how far that has come.

use serde::{Deserialize, Serialize};
use wharfd_protocol::tools::Setup;
use wharfd_protocol::{Base, Entry, Event, Landing, Purpose, Restoring, Standing, TerminalId};

use super::CheckRun;

const TITLE_CHARACTERS: usize = 72;
/// This keeps the summary small.
const MAX_LANDINGS: usize = 16;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    pub title: Option<String>,
    pub setup: Option<Setup>,
    /// The latest check. A fork does not take its parent's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<CheckRun>,
    /// As of the latest checkpoint that recorded it.
    pub standing: Option<Standing>,
    /// Set if the session has made changes that `standing` does not count.
    pub is_uncounted: bool,
    /// The checkpoint that was the clone's base at the last apply, unless that was its first.
    pub base_when_applied: Option<String>,
    /// The digest of the changes at the last land or whole apply.
    pub saved: Option<String>,
    /// The digest of the changes at the last land.
    pub landed: Option<String>,
    /// The latest land on each branch.
    pub landings: Vec<Landing>,
    /// The number of the latest entry with which Wharf moved git's `HEAD`, or 0.
    pub head_moved_at: u64,
    /// Git's ranges of the commits whose work has been rewound.
    pub rewound_commits: Vec<String>,
}

impl Work {
    pub fn base(&self) -> Option<&Base> {
        self.standing.as_ref()?.base.as_ref()
    }

    pub fn running_check(&self) -> Option<&CheckRun> {
        self.check.as_ref().filter(|check| check.running)
    }

    pub fn branch(&self) -> Option<String> {
        self.standing.as_ref()?.head.as_ref()?.branch.clone()
    }

    /// The branch of the latest land, unless the session's changes are different now.
    pub fn landed_branch(&self) -> Option<String> {
        let is_current = self.landed.as_ref()? == &self.standing.as_ref()?.digest;
        let landing = self.landings.first().filter(|_| is_current && !self.is_uncounted);
        landing.map(|it| it.branch.clone())
    }

    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// `is_inherited` is true for a fork's copy of its parent's entry. `restoring` is the restore that had
    /// begun before this entry.
    pub(super) fn apply(
        &mut self,
        entry: &Entry,
        is_inherited: bool,
        restoring: Option<&Restoring>,
    ) {
        if !is_inherited {
            CheckRun::apply(&mut self.check, entry);
        }
        match &entry.event {
            Event::TurnStarted { text, .. } => _ = self.title.get_or_insert_with(|| title_of(text)),
            Event::Checkpoint { standing: Some(standing), .. } => {
                (self.standing, self.is_uncounted) = (Some(Standing::clone(standing)), false);
            }
            Event::Checkpoint { own, .. } => self.is_uncounted |= own,
            Event::SetupStarted { .. } if !is_inherited => {
                let terminal_id = TerminalId(entry.seq);
                self.setup = Some(Setup { running: true, exit_code: None, terminal_id });
            }
            Event::SetupFinished { exit_code, .. } => {
                self.setup =
                    self.setup.map(|it| Setup { running: false, exit_code: *exit_code, ..it });
            }
            Event::SyncStarted { .. }
            | Event::RestoreStarted(Restoring {
                purpose: Purpose::Rewind { head: Some(_), .. },
                ..
            }) => {
                self.head_moved_at = entry.seq;
            }
            Event::Landed(landing) => {
                self.note_saved();
                // A fork must not replace what its parent has landed.
                if !is_inherited {
                    self.landed.clone_from(&self.saved);
                    self.landings.retain(|earlier| earlier.branch != landing.branch);
                    self.landings.insert(0, landing.clone());
                    self.landings.truncate(MAX_LANDINGS);
                }
            }
            Event::RestoreFinished { error: None } => match restoring.map(|it| &it.purpose) {
                Some(Purpose::Rewind { rewound_commits, .. }) => {
                    self.rewound_commits.clone_from(rewound_commits)
                }
                Some(Purpose::Apply { partial, .. }) => {
                    self.base_when_applied = self.base().map(|base| base.tree.clone());
                    if !partial {
                        self.note_saved();
                    }
                }
                None => {}
            },
            _ => {}
        }
    }

    fn note_saved(&mut self) {
        self.saved = self.standing.as_ref().map(|standing| standing.digest.clone());
    }
}

/// The start of a prompt's first line, cut at a word.
fn title_of(prompt: &str) -> String {
    let line = prompt.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
    let line = Vec::from_iter(line.trim().trim_start_matches('#').split_whitespace()).join(" ");
    let Some((end, _)) = line.char_indices().nth(TITLE_CHARACTERS) else { return line };
    format!("{}…", line[..end].rsplit_once(' ').map_or(&line[..end], |(start, _)| start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_title_is_the_start_of_the_first_line_that_has_text() {
        assert_eq!(title_of("\n ## Fix  the\tcart \r\nmore"), "Fix the cart");
        assert_eq!(title_of(&"word ".repeat(30)), format!("{}word…", "word ".repeat(13)));
        assert_eq!(title_of(&"é".repeat(80)), format!("{}…", "é".repeat(72)));
    }
}
