//! Writing the `.git` folder of a clone, or of one of its submodules.

use std::path::{Path, PathBuf};
use std::{fs, io};

use cap_std::fs::Dir;

use super::config::Translation;
use super::files::{all_below, copy_files};
use super::objects::{borrow_objects, loan_folder};
use super::script::Results;
use super::source::Repository;
use crate::api::CloneFrom;
use crate::error::{ErrorKind, IoContext, Result};
use crate::fs::ignores::copy_excludes;
use crate::fs::jail::Jail;
use crate::settings::Settings;

/// What is copied from the folder that a repository's work trees share. Git-crypt keeps its keys there.
const SHARED: [&str; 4] = ["hooks", "git-crypt", "info/attributes", "shallow"];
/// What is copied from the folder of the one work tree.
const OWN: [&str; 2] = ["git-crypt", "info/sparse-checkout"];
/// What a fork of a clone also gets, so that it goes on where its parent is.
const OF_CLONE: [&str; 4] = ["wharf", "MERGE_HEAD", "MERGE_MSG", "logs/refs/remotes"];
/// Refs that belong to one work tree or one user's session with git.
const PRIVATE_REFS: [&str; 4] = ["refs/stash", "refs/bisect/", "refs/worktree/", "refs/rewritten/"];

pub(super) struct Builder<'a> {
    pub settings: &'a Settings,
    pub request: &'a CloneFrom,
    pub described: &'a Results<'a>,
}

impl Builder<'_> {
    /// Builds the repository that has this `number` in the description, with `HEAD` at `head`. Returns
    /// warnings for the caller.
    pub fn build(
        &self,
        number: usize,
        source: &Repository,
        head: Option<&str>,
    ) -> Result<Vec<String>> {
        let lent = self.request.borrowed.as_deref();
        if source.common.join("objects/info/alternates").exists() && lent.is_none() {
            return Err(ErrorKind::Invalid.because(
                "The repository borrows objects from another, as after git clone --shared. Run \
                 `git repack -a -d` in it, then remove its objects/info/alternates.",
            ));
        }
        let [from, top] =
            [&*self.request.tree, self.settings.top()].map(|it| it.join(&source.path));
        let [from, top] = [from, top].map(|it| PathBuf::from_iter(&it));
        let git = top.join(".git");
        fs::create_dir_all(&git).at("the clone's repository")?;
        borrow_objects(&self.settings.borrowed, source, lent).at("the repository's objects")?;
        self.copy_state(source, &git)?;

        let translation = Translation {
            moves: [(&source.common, &git), (&from, &top)],
            top: &from,
            keeps_credentials: lent.is_some() || self.is_granted(&source.common.join("config")),
        };
        let listed = |name: &str| self.described.bytes(&format!("{name}.settings"));
        let config = translation.config(&listed(&number.to_string()), &listed("general"));
        let write = || {
            let folder = Dir::open_ambient_dir(&git, cap_std::ambient_authority())?;
            ["objects/info", "objects/pack", "refs/heads", "refs/tags", "wharf"]
                .iter()
                .try_for_each(|name| folder.create_dir_all(name))?;
            // The path is absolute, because otherwise git would fail in a copy of the workspace.
            let objects = loan_folder(&self.settings.borrowed, &source.path).join("objects");
            folder.write("objects/info/alternates", format!("{}\n", objects.display()))?;
            folder.write("config", &config.text)?;
            self.write_refs(&folder, number, head)?;
            repoint_hooks(&folder, &from, &top)?;
            copy_excludes(&self.settings.hidden, &from, &top)
        };
        write().at("the clone's repository")?;

        let withheld = (!config.withheld.is_empty()).then(|| {
            format!(
                "The clone's git config has no credentials: they were left out of {}. To pass them \
                 on, add {:?} to read under [grants].",
                Vec::from_iter(config.withheld).join(", "),
                source.common.join("config")
            )
        });
        let closed = config
            .local_remotes
            .into_iter()
            .filter(|it| number == 0 && !self.is_granted(it.as_ref()));
        let closed = closed.map(|remote| {
            format!(
                "The remote {remote} is a folder that the session cannot reach without a grant. `wharf land --push` needs none."
            )
        });
        Ok(withheld.into_iter().chain(closed.filter(|_| self.request.sandbox.is_some())).collect())
    }

    fn is_granted(&self, path: &Path) -> bool {
        let path = path.canonicalize().unwrap_or_else(|_| path.into());
        self.settings.granted_paths.iter().any(|granted| path.starts_with(granted))
    }

    fn copy_state(&self, source: &Repository, git: &Path) -> Result<()> {
        let mut own = Vec::from(OWN.map(PathBuf::from));
        if self.request.base.is_none() {
            // An index may be in two files.
            let names =
                fs::read_dir(&source.own).into_iter().flatten().flatten().map(|it| it.file_name());
            own.extend(
                names
                    .filter(|it| {
                        it == "index" || it.as_encoded_bytes().starts_with(b"sharedindex.")
                    })
                    .map(Into::into),
            );
        }
        if self.request.borrowed.is_some() {
            own.extend(OF_CLONE.map(PathBuf::from));
        }
        for (folder, paths) in
            [(&source.own, own), (&source.common, SHARED.map(PathBuf::from).into())]
        {
            let folder = Jail::at(self.settings, folder)?;
            let is_direct = |path: &PathBuf| {
                path.ancestors().skip(1).all(|it| !folder.root.join(it).is_symlink())
            };
            let files =
                paths.into_iter().filter(is_direct).flat_map(|path| all_below(&folder, path));
            copy_files(
                &folder,
                files.filter(|it| it.extension().is_none_or(|it| it != "sample")),
                git,
            )?;
        }
        Ok(())
    }

    /// The clone's own repository is on its branch. A submodule's `HEAD` is detached.
    fn write_refs(&self, git: &Dir, number: usize, head: Option<&str>) -> io::Result<()> {
        let own = format!("refs/heads/{}", self.request.branch);
        let listed = self.described.bytes(&format!("{number}.refs"));
        let (mut packed, mut others) =
            (String::new(), String::from_iter(head.map(|it| format!("{it}\n"))));
        for line in String::from_utf8_lossy(&listed).lines() {
            let [id, name, target] = Vec::from_iter(line.split(' '))[..] else { continue };
            let collides = Path::new(name).starts_with(&own) || Path::new(&own).starts_with(name);
            if (collides && number == 0) || PRIVATE_REFS.iter().any(|it| name.starts_with(it)) {
                continue;
            }
            if target.is_empty() {
                packed += &format!("{id} {name}\n");
                others += &format!("{id}\n");
            } else {
                write_ref(git, name, &format!("ref: {target}"))?;
            }
        }
        git.write("packed-refs", &packed)?;
        if !git.exists("wharf/others") {
            let names = packed
                .lines()
                .filter_map(|line| line.split_once(' '))
                .flat_map(|(_, name)| [name, "\n"]);
            git.write("wharf/shared-refs", String::from_iter(names))?;
            git.write("wharf/others", others)?;
        }
        let earlier = git.read_to_string("wharf/own-branches").unwrap_or_default();
        git.write("wharf/own-branches", format!("{earlier}{}\n", self.request.branch))?;
        match head {
            Some(commit) if number > 0 => return write_ref(git, "HEAD", commit),
            Some(commit) => write_ref(git, &own, commit)?,
            None => {}
        }
        write_ref(git, "HEAD", &format!("ref: {own}"))
    }
}

fn write_ref(git: &Dir, name: &str, content: &str) -> io::Result<()> {
    if let Some((folder, _)) = name.rsplit_once('/') {
        git.create_dir_all(folder)?;
    }
    git.write(name, format!("{content}\n"))
}

/// A hook, or the folder of hooks, that is a symlink into the source's work tree must lead into the clone's.
fn repoint_hooks(git: &Dir, source: &Path, top: &Path) -> io::Result<()> {
    let hooks = git.read_dir("hooks").into_iter().flatten().flatten();
    for path in
        hooks.map(|entry| Path::new("hooks").join(entry.file_name())).chain(["hooks".into()])
    {
        if let Ok(target) = git.read_link_contents(&path)
            && let Ok(inside) = target.strip_prefix(source)
        {
            git.remove_file(&path)?;
            git.symlink_contents(top.join(inside), &path)?;
        }
    }
    if git.symlink_metadata("hooks").is_err() { git.create_dir("hooks") } else { Ok(()) }
}
