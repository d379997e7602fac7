//! The part of the sandbox that lives in a holder, and that prepares each program's confinement.

use std::io;
use std::path::{Path, PathBuf};

use super::confine::{Confiner, enter_session_layer};
use super::view::{Identity, View, ViewBuilder, identity};
use crate::os::{Mount, Rules};

pub(crate) struct SessionSandbox {
    /// Set if the holder has namespaces.
    views: Option<Views>,
    has_entered_landlock: bool,
}

struct Views {
    /// The folder that is `/` in every view.
    root: PathBuf,
    builder: ViewBuilder,
    latest: Option<Prepared>,
}

/// A view and its rules. Building a view takes milliseconds, so the next program reuses it if building
/// it again would give the same result.
struct Prepared {
    rules: Rules,
    view: View,
    confiner: Confiner,
    /// The files that the rules named when the view was built.
    sources: Vec<Identity>,
    /// The mount points that a program can move, each with the file that was there.
    movable: Vec<(PathBuf, Identity)>,
}

impl SessionSandbox {
    pub fn without_namespaces() -> Self {
        Self { views: None, has_entered_landlock: false }
    }

    /// `root` is the empty folder that becomes each program's `/`.
    pub fn with_namespaces(root: PathBuf) -> io::Result<Self> {
        let builder = ViewBuilder::new(root.clone())?;
        Ok(Self { views: Some(Views { root, builder, latest: None }), has_entered_landlock: false })
    }

    pub fn has_namespaces(&self) -> bool {
        self.views.is_some()
    }

    /// Fails if any part of the rules cannot be enforced.
    pub fn confiner(&mut self, rules: Rules) -> io::Result<Confiner> {
        let root = self.views.as_ref().map(|views| &*views.root);
        // With namespaces, Landlock is an extra layer that a kernel may lack.
        let uses_landlock = rules.mounts.is_none() || super::landlock().is_some();
        if uses_landlock && !self.has_entered_landlock {
            enter_session_layer(root)?;
            self.has_entered_landlock = true;
        }
        match (&mut self.views, &rules.mounts) {
            (_, None) => Confiner::new(&rules, None, true),
            (Some(views), Some(_)) => views.confiner(rules, uses_landlock),
            (None, Some(_)) => Err(io::Error::other("the session's holder has no namespaces")),
        }
    }
}

impl Views {
    fn confiner(&mut self, rules: Rules, uses_landlock: bool) -> io::Result<Confiner> {
        let mounts = rules.mounts.as_deref().unwrap_or_default();
        // Look before building, so that a file that is replaced in between causes another build.
        let sources = source_paths(&rules, mounts).map(identity).collect();
        let is_current = |latest: &&Prepared| {
            latest.rules == rules
                && latest.sources == sources
                && latest.movable.iter().all(|(at, file)| latest.view.identity(at) == *file)
        };
        if let Some(latest) = self.latest.as_ref().filter(is_current) {
            return latest.confiner.try_clone();
        }
        let view = self.builder.build(mounts)?;
        let confiner = Confiner::new(&rules, Some(&view), uses_landlock)?;
        let movable = movable(mounts).map(|at| (at.into(), view.identity(at))).collect();
        self.latest
            .insert(Prepared { rules, view, confiner, sources, movable })
            .confiner
            .try_clone()
    }
}

/// A mount point moves with its folder, if that is inside something writable.
fn movable(mounts: &[Mount]) -> impl Iterator<Item = &Path> {
    let writable = mounts.iter().filter(|it| matches!(it, Mount::Bind { writable: true, .. }));
    let writable = Vec::from_iter(writable.map(Mount::at));
    mounts.iter().map(Mount::at).filter(move |at| writable.iter().any(|it| at.starts_with(it)))
}

fn source_paths<'a>(rules: &'a Rules, mounts: &'a [Mount]) -> impl Iterator<Item = &'a Path> {
    // Any other mount shows a path that Landlock's rules name.
    let elsewhere = mounts.iter().filter_map(|mount| match mount {
        Mount::Bind { at, source, .. } if at != source => Some(&**source),
        Mount::Mask { at } => Some(at),
        _ => None,
    });
    rules.paths.iter().map(|(path, _)| &**path).chain(elsewhere)
}
