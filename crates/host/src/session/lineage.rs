//! Where a clone's work sits in its source's history.

use wharfd_protocol::{Base, Head, Result};
use wharfd_store::Summary;
use wharfd_workspace::{Lineage, ObjectName};

use super::Session;

impl Session {
    /// The checkpoint that a clone's diff starts from, according to `summary`.
    pub fn base_in(&self, summary: &Summary) -> Option<ObjectName> {
        let first = self.header.workspace.base()?;
        Some(summary.work.base().map_or(first, |base| &base.tree).to_owned())
    }

    /// Git's `HEAD` in a clone, according to `summary`.
    pub fn head_in(&self, summary: &Summary) -> Option<Head> {
        let start = self.header.workspace.start()?;
        let first = Head {
            branch: Some(start.branch.clone()),
            commit: Some(start.commit.clone()),
            merging: None,
        };
        Some(summary.work.standing.as_ref().and_then(|it| it.head.clone()).unwrap_or(first))
    }

    /// `None` unless the workspace is a clone whose start in its source's history is known.
    pub async fn lineage(&self) -> Result<Option<Lineage>> {
        let place = &self.header.workspace;
        let (Some(start), Some(top), Some(tree)) =
            (place.start(), place.source_top(), place.base())
        else {
            return Ok(None);
        };
        let first =
            Base { tree: tree.into(), commit: start.commit.clone(), files: start.files.clone() };
        let subfolder = place.source().and_then(|source| source.strip_prefix(top).ok());
        Ok(Some(Lineage {
            subfolder: subfolder.map(Into::into).unwrap_or_default(),
            source: (top.into(), start.git.clone()),
            base: self.summary().work.base().unwrap_or(&first).clone(),
            start: first,
            sandbox: self.sandbox().await?,
        }))
    }
}
