//! What the store under test has made durable, read without asking the host.

use std::path::PathBuf;

use crate::support::*;

pub enum Store {
    Files { disk: Disk, home: PathBuf },
    Postgres { url: String },
}

impl Store {
    pub fn of(setup: &Setup, disk: &Disk) -> Self {
        match setup.variables().into_iter().find(|(name, _)| name == "WHARF_STORE") {
            Some((_, url)) => Self::Postgres { url },
            None => Self::Files { disk: disk.clone(), home: setup.home() },
        }
    }

    /// The session's entries that are sure to survive a power cut.
    pub fn durable_entries(&self, session: &Session) -> Vec<Value> {
        match self {
            Self::Files { disk, home } => {
                disk.synced_entries(&home.join(format!("sessions/{}.jsonl", session.id)))
            }
            Self::Postgres { url } => {
                let sql = format!(
                    "SELECT rtrim(convert_from(line, 'UTF8'), chr(10)) FROM wharf.lines
                    WHERE session = '{}' ORDER BY start",
                    session.id
                );
                let lines = venue::query(url, &sql);
                assert!(!lines.is_empty(), "{} has never been committed", session.id);
                lines.lines().skip(1).map(|line| line.parse().unwrap()).collect()
            }
        }
    }
}
