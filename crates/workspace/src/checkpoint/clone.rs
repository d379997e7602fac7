//! Making a private copy of a work tree, with a repository of its own.
//!
//! `repository` runs `git clone` in the sandbox, `objects` hard-links the source's git objects, and
//! `files` copies the work tree.

mod files;
mod objects;
mod repository;

use std::fs;

use self::files::copy_files;
use self::objects::borrow_objects;
pub(crate) use self::objects::share_checkpoints;
use self::repository::clone_repository;
use crate::api::CloneFrom;
use crate::error::{ErrorKind, IoContext, Result};
use crate::fs::ignores::copy_excludes;
use crate::fs::jail::Jail;
use crate::process::Programs;
use crate::settings::Settings;
use crate::threads::blocking;

pub(crate) async fn clone(programs: &Programs, request: CloneFrom) -> Result<()> {
    // A fork of a clone copies its parent's folder, which is neither its own nor its source.
    let mut settings = Settings::clone(programs.settings());
    settings.hidden.tops.push(request.tree.clone());
    let programs = &programs.with_settings(settings);
    let settings = programs.settings();
    let top = settings.top().to_owned();
    if let Some(git) = &request.git {
        let borrows_from_wharf = request.borrowed.as_ref().is_some_and(|it| it.exists());
        if git.join("objects/info/alternates").exists() && !borrows_from_wharf {
            return Err(ErrorKind::Invalid.because(
                "The repository borrows objects from another, as after git clone --shared. Run \
                 `git repack -a -d` in it, then remove its objects/info/alternates.",
            ));
        }
        clone_repository(programs, &top, git, &request).await?;
    }
    let own = settings.clone();
    blocking(move || {
        if let Some(git) = &request.git {
            borrow_objects(&own, &top, git, request.borrowed.as_deref())
                .at("the repository's objects")?;
            copy_excludes(&own.hidden, &request.tree, &top).at("the repository's info/exclude")?;
        }
        copy_files(&Jail::at(&own, &request.tree)?, &top)?;
        fs::create_dir_all(&own.root).at("the new workspace")
    })
    .await
}
