//! Making a private copy of a work tree, with a repository of its own.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;
use parking_lot::Mutex;
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use tokio_util::sync::CancellationToken;
use wharfd_protocol::TerminalId;
use wharfd_protocol::tools::Ending;

use super::sync_tree;
use crate::api::{CloneFrom, Program, ShareCheckpoints, Start, TerminalState, Until, Wait};
use crate::error::{ErrorKind, IoContext, Result};
use crate::fs::ignores::copy_excludes;
use crate::fs::jail::{Jail, or_dot};
use crate::fs::walk::Walk;
use crate::os::linux;
use crate::process::Programs;
use crate::settings::Settings;
use crate::threads::{self, blocking};

const GIT_SECONDS: f64 = 600.0;
/// Files taken from the walk at a time.
const BATCH: usize = 64;

/// Git reads the source's settings here, so this runs in the sandbox. Files that are ignored but
/// tracked are copied too, since the clone would otherwise show them as deleted.
const CLONE: &str = r#"set -e
git clone --quiet --shared --no-checkout --template= -- "$SOURCE" .
if git rev-parse --quiet --verify HEAD >/dev/null; then
    git branch --force --no-track -- "$BRANCH" HEAD 2>/dev/null || true
    git read-tree HEAD
fi
git symbolic-ref HEAD "refs/heads/$BRANCH"
for key in user.name user.email core.autocrlf core.filemode; do
    if value=$(git -C "$SOURCE" config --local "$key"); then git config "$key" "$value"; fi
done
clone=$PWD
cd "$SOURCE"
git ls-files -z --cached --ignored --exclude-standard | xargs -0r cp -Pp --parents -t "$clone" -- 2>/dev/null || true
"#;

pub(crate) async fn clone(programs: &Programs, request: CloneFrom) -> Result<()> {
    let settings = programs.settings();
    let top = settings.repository.as_ref().map_or(&settings.root, |(tree, _)| tree).clone();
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
            copy_excludes(&request.tree, &top).at("the repository's info/exclude")?;
        }
        copy_files(&Jail::at(&own, &request.tree)?, &top)?;
        fs::create_dir_all(&own.root).at("the new workspace")
    })
    .await
}

async fn clone_repository(
    programs: &Programs,
    top: &Path,
    git: &Path,
    request: &CloneFrom,
) -> Result<()> {
    let mut cloning =
        Settings { root: top.into(), repository: None, ..Settings::clone(programs.settings()) };
    cloning
        .readable
        .extend([request.tree.clone(), git.into()].into_iter().chain(request.borrowed.clone()));
    cloning.env.extend([
        format!("SOURCE={}", request.tree.display()),
        format!("BRANCH={}", request.branch),
    ]);
    let start = Start {
        id: TerminalId(0),
        turn: None,
        program: Program::Shell {
            command: CLONE.into(),
            stdin: None,
            timeout_seconds: Some(GIT_SECONDS),
        },
        sandbox: request.sandbox.clone(),
        wait: Wait { until: Until::Exit, seconds: 2.0 * GIT_SECONDS },
    };
    match programs.with_settings(cloning).start(start, &CancellationToken::new()).await? {
        TerminalState { ending: Some(Ending::Exited(0)), .. } => Ok(()),
        failed => Err(ErrorKind::Invalid.because(format!(
            "git cannot clone {}: {}",
            request.tree.display(),
            failed.output.trim()
        ))),
    }
}

/// The source's objects are linked into a folder that the clone can only read. That takes no
/// space, gives no way to write to them, and holds if the source is pruned or removed.
fn borrow_objects(
    settings: &Settings,
    top: &Path,
    git: &Path,
    lent: Option<&Path>,
) -> io::Result<()> {
    let open = |path: &Path| linux::open_without_links(path, OFlags::DIRECTORY).map(Dir::from);
    let borrowed = &settings.borrowed;
    link_objects(&open(git)?.open_dir("objects")?, borrowed)?;
    if let Some(lent) = lent.filter(|lent| lent.exists()) {
        link_objects(&open(lent)?, borrowed)?;
    }
    let top = open(top)?;
    top.create_dir_all(".git/objects/info")?;
    // Absolute, or git would fail in a copy of the workspace.
    top.write(".git/objects/info/alternates", format!("{}\n", borrowed.display()))
}

pub(crate) fn share_checkpoints(
    jail: &Jail,
    ShareCheckpoints { from }: ShareCheckpoints,
) -> Result<()> {
    let objects = Dir::open_ambient_dir(from.join("objects"), cap_std::ambient_authority());
    objects
        .and_then(|objects| link_objects(&objects, &jail.settings.checkpoints.join("objects")))
        .at("the checkpoints")
}

/// Objects never change, so hard links share them safely. Across file systems they are copied.
fn link_objects(objects: &Dir, into: &Path) -> io::Result<()> {
    fs::create_dir_all(into)?;
    for folder in objects.entries()? {
        let folder = folder?;
        if !folder.file_type()?.is_dir() || folder.file_name() == "info" {
            continue;
        }
        let (from, to) = (folder.open_dir()?, into.join(folder.file_name()));
        fs::create_dir_all(&to)?;
        let to = Dir::open_ambient_dir(to, cap_std::ambient_authority())?;
        for file in from.entries()? {
            let file = file?;
            let name = file.file_name();
            if !file.file_type()?.is_file() || name.as_encoded_bytes().starts_with(b"tmp_") {
                continue;
            }
            use io::ErrorKind::{AlreadyExists, NotFound};
            match from.hard_link(&name, &to, &name) {
                Err(error) if !matches!(error.kind(), AlreadyExists | NotFound) => {
                    from.copy(&name, &to, &name)?;
                }
                _ => {}
            }
        }
    }
    sync_tree(into)
}

fn copy_files(source: &Jail, top: &Path) -> Result<()> {
    let walk = Mutex::new(Walk::new(source, None, None, None)?);
    let work = || loop {
        let batch: Vec<_> = walk.lock().by_ref().take(BATCH).collect();
        if batch.is_empty() {
            return Ok(());
        }
        for files in batch.chunk_by(|a, b| a.parent() == b.parent()) {
            let folder = files[0].parent().unwrap_or(Path::new(""));
            let subject = format!("the copy of {}", source.root.join(folder).display());
            copy_some(source, top, folder, files).at(subject)?;
        }
    };
    threads::on_each(work).into_iter().collect()
}

fn copy_some(source: &Jail, top: &Path, folder: &Path, files: &[PathBuf]) -> io::Result<()> {
    let from = source.dir.open_dir(or_dot(folder))?;
    let mode = cap_std::fs::MetadataExt::mode(&from.dir_metadata()?);
    fs::DirBuilder::new().recursive(true).mode(mode | 0o700).create(top.join(folder))?;
    let to = Dir::open_ambient_dir(top, cap_std::ambient_authority())?.open_dir(or_dot(folder))?;
    for name in files.iter().filter_map(|path| path.file_name()) {
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        match rustix::fs::openat(&from, name, flags, Mode::empty()).map(File::from) {
            Ok(mut file) => {
                let metadata = file.metadata()?;
                if metadata.is_file() {
                    let mode = Mode::from_raw_mode(metadata.mode() & 0o777);
                    let flags = flags | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
                    let mut copy = match rustix::fs::openat(&to, name, flags, mode) {
                        // `CLONE` has copied it, as a tracked file that is also ignored.
                        Err(Errno::EXIST) => continue,
                        opened => File::from(opened?),
                    };
                    io::copy(&mut file, &mut copy)?;
                    rustix::fs::fchmod(&copy, mode)?;
                }
            }
            Err(Errno::LOOP) => drop(to.symlink_contents(from.read_link_contents(name)?, name)),
            // Gone, closed to this user, or a socket.
            Err(Errno::NOENT | Errno::ACCESS | Errno::NXIO) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}
