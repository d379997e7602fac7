//! Working out where a session stands at a checkpoint: the size of its diff, and for a clone its base.
//!
//! This is the only place where a clone's base moves. It follows git's `HEAD`, so a sync, a rebase by hand
//! and a rewind all move it in the same way.

use wharfd_protocol::{Base, Head, Result, Standing};
use wharfd_workspace::{Count, Counted, FindBase, ListConflicts, ObjectName, ReadHead};

use super::Checkpointer;

/// This keeps a session's summary small.
const MAX_CONFLICTS: usize = 20;

impl Checkpointer<'_> {
    /// What to log with the checkpoint from `from` to `tree`. `None` if the standing is as it was. A failure
    /// here must not fail the checkpoint, so it leaves the standing for a later one to work out.
    pub(super) async fn standing_at(
        self,
        from: Option<&ObjectName>,
        tree: &ObjectName,
        own: bool,
    ) -> Option<Box<Standing>> {
        let found = match (self.session.header.workspace.base(), from) {
            (Some(first_base), _) => self.of_clone(first_base, tree, from != Some(tree)).await,
            (None, Some(from)) if own && from != tree => self.after_own_change(from, tree).await,
            _ => return None,
        };
        let standing =
            found.inspect_err(|error| tracing::warn!(%error, "changes cannot be counted"));
        let work = &self.session.summary().work;
        let is_news = |it: &Standing| {
            from != Some(tree) || work.is_uncounted || work.standing.as_ref() != Some(it)
        };
        standing.ok().flatten().filter(is_news).map(Box::new)
    }

    /// Every change in a clone is the session's own.
    async fn of_clone(
        self,
        first_base: &str,
        tree: &ObjectName,
        has_changed: bool,
    ) -> Result<Option<Standing>> {
        let summary = self.session.summary();
        let (known, head) = (summary.work.standing.as_ref(), self.ask(ReadHead).await?);
        let (mut base, mut base_error) = (summary.work.base().cloned(), None);
        let commits = |head: &Option<Head>| head.clone().map(|it| (it.commit, it.merging));
        let has_moved = commits(&head) != commits(&self.session.head_in(&summary));
        if head.is_some() && (has_moved || known.is_some_and(|it| it.base_error.is_some())) {
            match self.find_base().await {
                Ok(found) => base = found,
                Err(error) => base_error = Some(error.message),
            }
        }
        let (changes, digest) = match known {
            Some(known) if !has_changed && !summary.work.is_uncounted && known.base == base => {
                (known.changes, known.digest.clone())
            }
            _ => {
                let from = base.as_ref().map_or(first_base, |base| &base.tree);
                let count = Count { spans: vec![(from.into(), tree.clone())], after: None };
                let Some(Counted { changes, digest, .. }) = self.ask(count).await? else {
                    return Ok(None);
                };
                (changes, digest)
            }
        };
        // Only a sync makes conflicts, and it moves `HEAD`.
        let mut conflicts = known.map(|it| it.conflicts.clone()).unwrap_or_default();
        if (has_moved || !conflicts.is_empty())
            && let Ok(found) = self.list_conflicts().await
        {
            conflicts = Vec::from_iter(found.into_iter().take(MAX_CONFLICTS));
        }
        let standing = Standing { changes, digest, head, base, base_error, conflicts };
        // A new clone's first standing says nothing that its header does not.
        let first = Standing { head: self.session.head_in(&summary), ..Standing::default() };
        Ok(Some(standing).filter(|it| has_changed || known.is_some() || *it != first))
    }

    async fn find_base(self) -> Result<Option<Base>> {
        match self.session.lineage().await? {
            Some(lineage) => self.ask(FindBase(lineage)).await,
            None => Ok(None),
        }
    }

    async fn list_conflicts(self) -> Result<Vec<String>> {
        match self.session.lineage().await? {
            Some(lineage) => self.ask(ListConflicts(lineage)).await,
            None => Ok(Vec::new()),
        }
    }

    /// Adds one change to the last count. If that count is lost or behind, all are read from the log.
    async fn after_own_change(
        self,
        from: &ObjectName,
        tree: &ObjectName,
    ) -> Result<Option<Standing>> {
        let (summary, span) = (self.session.summary(), (from.clone(), tree.clone()));
        let mut counted = None;
        if let Some(known) = summary.work.standing.as_ref().filter(|_| !summary.work.is_uncounted) {
            counted = self
                .ask(Count { spans: vec![span.clone()], after: Some(known.digest.clone()) })
                .await?;
        }
        // An old pod worker answers no count. Finding that out must not take a read of the whole log.
        let can_count = async || {
            let nothing = Count { spans: Vec::new(), after: Some(String::new()) };
            let is_new = summary.work.standing.is_none() && summary.work.is_uncounted;
            Result::Ok(
                !is_new
                    || self.session.location.is_on_this_machine()
                    || self.ask(nothing).await?.is_some(),
            )
        };
        if counted.is_none() && can_count().await? {
            let has_earlier = summary.work.standing.is_some() || summary.work.is_uncounted;
            let mut spans =
                if has_earlier { self.own_changes(1, u64::MAX).await?.spans } else { Vec::new() };
            spans.push(span);
            counted = self.ask(Count { spans, after: None }).await?;
        }
        Ok(counted.map(|Counted { changes, digest, head }| Standing {
            changes,
            digest,
            head,
            ..Standing::default()
        }))
    }
}
