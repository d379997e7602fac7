//! Filters for the list of sessions, and the SQL that both stores run for them.

use wharfd_protocol::{SessionId, SessionName};

use crate::header::{Header, Place};
use crate::summary::Summary;

#[derive(Debug, Clone)]
pub struct Filter {
    pub whose: Whose,
    pub include_closed: bool,
    /// Text to find in the name, the owner or the folder, ignoring case.
    pub search: Option<String>,
    pub having: Option<Having>,
    pub after: Option<ListPosition>,
    pub limit: usize,
}

#[derive(Debug, Clone)]
pub enum Whose {
    Everyone,
    OwnedBy(String),
    /// The sessions that this principal owns, and those that are shared with them.
    SeenBy(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Having {
    OpenTurn,
    Approval,
    Terminals,
    /// Notifications to send, in a session that has changed since this time.
    UnsentSince(jiff::Timestamp),
}

/// A position in the list of sessions, which is ordered from the most recently changed to the least.
#[derive(Debug, Clone)]
pub struct ListPosition {
    /// In microseconds since the Unix epoch.
    pub updated_at: i64,
    pub id: SessionId,
}

pub struct Listed {
    pub id: SessionId,
    pub name: SessionName,
    pub owner: String,
    pub place: Place,
    pub summary: Summary,
}

impl Filter {
    /// The first `limit` open sessions.
    pub fn new(whose: Whose, limit: usize) -> Self {
        Self { whose, include_closed: false, search: None, having: None, after: None, limit }
    }

    /// Returns the SQL that selects the columns of `Listed`; the id, time and limit to bind as `?1` to
    /// `?3`; and the strings to bind from `?4` on. Each kind of filter gets different SQL, so that the
    /// database can choose the best index for it.
    pub(crate) fn query(&self) -> (String, (&str, i64, i64), Vec<String>) {
        const ORDER: &str = "ORDER BY updated_at DESC, id DESC LIMIT ?3";
        const SELECT: &str = "SELECT id, name, owner, place, summary, updated_at FROM sessions
            WHERE (updated_at, id) < (?2, ?1)";
        let (mut texts, mut select) = (Vec::new(), SELECT.to_owned());
        let mut parameter = |text: String| {
            texts.push(text);
            format!("?{}", texts.len() + 3)
        };
        select += if self.include_closed { "" } else { " AND NOT closed" };
        select += match self.having {
            None => "",
            Some(Having::OpenTurn) => " AND busy",
            Some(Having::Approval) => " AND waiting",
            Some(Having::Terminals) => " AND terminals",
            Some(Having::UnsentSince(_)) => r#" AND summary LIKE '%"unsent":[%'"#,
        };
        if let Some(Having::UnsentSince(time)) = self.having {
            let time = parameter(time.as_microsecond().to_string());
            select += &format!(" AND updated_at > CAST(CAST({time} AS text) AS bigint)");
        }
        if let Some(search) = &self.search {
            let literal =
                search.to_lowercase().replace('!', "!!").replace('%', "!%").replace('_', "!_");
            select += &format!(" AND words LIKE {} ESCAPE '!'", parameter(format!("%{literal}%")));
        }
        let sql = match &self.whose {
            Whose::Everyone => format!("{select} {ORDER}"),
            Whose::OwnedBy(name) => {
                format!("{select} AND owner = {} {ORDER}", parameter(name.clone()))
            }
            Whose::SeenBy(name) => {
                let name = parameter(name.clone());
                let shared =
                    format!("id IN (SELECT session FROM shares WHERE principal IN ({name}, '*'))");
                format!(
                    "SELECT * FROM ({select} AND owner = {name} {ORDER}) AS own
                     UNION SELECT * FROM ({select} AND {shared} {ORDER}) AS shared {ORDER}"
                )
            }
        };
        let (id, time) =
            self.after.as_ref().map_or(("", i64::MAX), |at| (at.id.as_str(), at.updated_at));
        (sql, (id, time, self.limit as i64), texts)
    }
}

/// The text that a search is matched against, which is stored in the `words` column.
pub(crate) fn search_text(header: &Header) -> String {
    let folder = match &header.workspace {
        Place::Folder { path } | Place::Clone { source: path, .. } => path.to_string_lossy(),
        Place::Scratch => "scratch".into(),
        Place::Pod { template } => template.into(),
    };
    let title = header.title.as_ref().map(|title| format!("\n{title}")).unwrap_or_default();
    format!("{}/{}\n{folder}{title}", header.owner, header.name).to_lowercase()
}
