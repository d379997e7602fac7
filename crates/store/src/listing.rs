//! Filters for the list of sessions, and the SQL that both stores run for them.

use wharfd_protocol::{SessionId, SessionName};

use crate::header::{Header, Place};
use crate::summary::Summary;

#[derive(Debug, Clone)]
pub struct Filter {
    pub whose: Whose,
    pub include_closed: bool,
    /// Text to find in the name, the title, the owner or the folder, ignoring case.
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
        let mut texts = Parameters { texts: Vec::new(), earlier: 3 };
        let select = format!("{SELECT}{}", self.conditions(&mut texts));
        let sql = match &self.whose {
            Whose::Everyone => format!("{select} {ORDER}"),
            Whose::OwnedBy(name) => {
                format!("{select} AND owner = {} {ORDER}", texts.add(name.clone()))
            }
            Whose::SeenBy(name) => {
                let name = texts.add(name.clone());
                let shared = shared_with(&name);
                format!(
                    "SELECT * FROM ({select} AND owner = {name} {ORDER}) AS own
                     UNION SELECT * FROM ({select} AND {shared} {ORDER}) AS shared {ORDER}"
                )
            }
        };
        let (id, time) =
            self.after.as_ref().map_or(("", i64::MAX), |at| (at.id.as_str(), at.updated_at));
        (sql, (id, time, self.limit as i64), texts.texts)
    }

    /// Returns the SQL that counts the matching sessions, and the strings to bind. Each row of the result has a
    /// repository and the numbers of `Counts`. A repository may have several rows, to be added up.
    /// `place` is the SQL for that column as JSON.
    pub(crate) fn count_query(&self, place: &str) -> (String, Vec<String>) {
        let mut texts = Parameters { texts: Vec::new(), earlier: 0 };
        let (conditions, repository) = (self.conditions(&mut texts), repository_of(place));
        let (own, shared) = match &self.whose {
            Whose::Everyone => ("TRUE".into(), None),
            Whose::OwnedBy(name) => (format!("owner = {}", texts.add(name.clone())), None),
            Whose::SeenBy(name) => {
                let name = texts.add(name.clone());
                let shared = format!("owner != {name} AND {}", shared_with(&name));
                (format!("owner = {name}"), Some(shared))
            }
        };
        let counting = |total: &str, which: &str| {
            format!(
                "SELECT {repository}, {total}, count(*) FILTER (WHERE waiting), count(*) FILTER (WHERE busy AND NOT waiting)
                 FROM sessions WHERE {which}{conditions} GROUP BY 1"
            )
        };
        let mut parts = Vec::from_iter(shared.map(|shared| counting("count(*)", &shared)));
        if self.search.is_some() || self.having.is_some() {
            parts.push(counting("count(*)", &own));
        } else {
            // The table `tallies` has the totals, so only the sessions with an open turn are read.
            parts.push(counting("0", &format!("{own} AND busy")));
            parts.push(format!(
                "SELECT repository, CAST(sum(sessions) AS bigint), 0, 0 FROM tallies
                 WHERE {own}{conditions} GROUP BY 1 HAVING sum(sessions) > 0"
            ));
        }
        (parts.join(" UNION ALL "), texts.texts)
    }

    /// Each condition begins with `AND`.
    fn conditions(&self, texts: &mut Parameters) -> String {
        let mut sql = String::from(if self.include_closed { "" } else { " AND NOT closed" });
        sql += match self.having {
            None => "",
            Some(Having::OpenTurn) => " AND busy",
            Some(Having::Approval) => " AND waiting",
            Some(Having::Terminals) => " AND terminals",
            Some(Having::UnsentSince(_)) => r#" AND summary LIKE '%"unsent":[%'"#,
        };
        if let Some(Having::UnsentSince(time)) = self.having {
            let time = texts.add(time.as_microsecond().to_string());
            sql += &format!(" AND updated_at > CAST(CAST({time} AS text) AS bigint)");
        }
        if let Some(search) = &self.search {
            let literal =
                search.to_lowercase().replace('!', "!!").replace('%', "!%").replace('_', "!_");
            sql += &format!(" AND words LIKE {} ESCAPE '!'", texts.add(format!("%{literal}%")));
        }
        sql
    }
}

/// The strings to bind to a statement, after its `earlier` parameters.
struct Parameters {
    texts: Vec<String>,
    earlier: usize,
}

impl Parameters {
    /// Returns the placeholder.
    fn add(&mut self, text: String) -> String {
        self.texts.push(text);
        format!("?{}", self.earlier + self.texts.len())
    }
}

/// The SQL for the repository that a session is counted under. `place` is the SQL for that column as JSON.
/// Postgres keeps its tallies by a function of the same name in `3.sql`, and the two must agree.
pub(crate) fn repository_of(place: &str) -> String {
    format!("coalesce({place} ->> 'source', {place} ->> 'path', {place} ->> 'template', '')")
}

fn shared_with(name: &str) -> String {
    format!("id IN (SELECT session FROM shares WHERE principal IN ({name}, '*'))")
}

/// The text that a search is matched against, which is stored in the `words` column.
pub(crate) fn search_text(header: &Header) -> String {
    let folder = match &header.workspace {
        Place::Folder { path } | Place::Clone { source: path, .. } => path.to_string_lossy(),
        Place::Scratch => "scratch".into(),
        Place::Pod { template } => template.into(),
    };
    format!("{}/{}\n{folder}", header.owner, header.name).to_lowercase()
}

/// What is added to `words` unless it is there. A session may get its title as late as its first prompt.
pub(crate) fn title_words(summary: &Summary) -> String {
    summary
        .work
        .title
        .as_ref()
        .map(|title| format!("\n{}", title.to_lowercase()))
        .unwrap_or_default()
}
