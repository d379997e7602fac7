//! Comparing a checkpoint with the one that the latest check ran on.
//!
//! A check's own ignored output gives a checkpoint another name, so only the held files are compared.

use wharfd_protocol::Result;
use wharfd_workspace::{Diff, ObjectName, Span};

use super::Checkpointer;

const MAX_NAMED_PATHS: usize = 10;

impl Checkpointer<'_> {
    /// Whether the next checkpoint, `tree`, holds the files that the latest check began on. If that cannot
    /// be found out, it does not.
    pub(super) async fn is_as_checked(self, tree: &ObjectName) -> bool {
        let summary = self.session.summary();
        let Some(check) = summary.work.check.as_ref().filter(|it| !it.is_void) else {
            return false;
        };
        // A page that starts after the last file has the count, and no patch.
        let spans = vec![(check.tree.clone(), tree.clone())];
        let count = Diff { spans, position: (u32::MAX as usize, 0), ..Diff::default() };
        check.tree == *tree || self.ask(count).await.is_ok_and(|page| page.total_files == 0)
    }

    pub async fn first_changed(self, span: Span) -> Result<Vec<String>> {
        let page = self.ask(Diff { spans: vec![span], ..Diff::default() }).await?;
        Ok(page.files.into_iter().take(MAX_NAMED_PATHS).map(|file| file.path).collect())
    }
}
