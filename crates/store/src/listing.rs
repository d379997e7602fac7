//! Which sessions a list holds, and in what order.

use crate::{Place, SessionId, SessionName, Summary};

#[derive(Debug, Clone)]
pub struct Filter {
    pub whose: Whose,
    pub include_closed: bool,
    /// Part of the name, the owner or the folder, in any case.
    pub search: Option<String>,
    pub having: Option<Having>,
    pub after: Option<ListPosition>,
    pub limit: usize,
}

#[derive(Debug, Clone)]
pub enum Whose {
    Everyone,
    OwnedBy(String),
    /// Those that are shared with this principal too.
    SeenBy(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Having {
    OpenTurn,
    Approval,
    Terminals,
}

/// A place in the list of sessions, which runs from the latest change to the earliest.
#[derive(Debug, Clone)]
pub struct ListPosition {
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

    /// A query for the columns of `Listed`, and its parameters: an id, a time and a limit, as `?1`
    /// to `?3`, and from `?4` on these texts. Each kind of filter has a text of its own, so that it
    /// gets the index that suits it.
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
        };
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

/// What a search looks in.
pub(crate) fn words(header: &crate::Header) -> String {
    let folder = match &header.workspace {
        Place::Folder { path } | Place::Clone { source: path, .. } => path.to_string_lossy(),
        Place::Scratch => "scratch".into(),
        Place::Pod { template } => template.into(),
    };
    format!("{}/{}\n{folder}", header.owner, header.name).to_lowercase()
}
