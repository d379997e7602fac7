//! Reading git's configuration files, chiefly for `core.excludesFile`.
//!
//! Wharf does not run git for this, because every listing and checkpoint needs the answer, and
//! because a repository's configuration could make git wait for ever by including a FIFO.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use rustix::fs::OFlags;

use crate::os::linux::open_without_links;

/// Bounds the work that includes can cause, also when they form a loop.
const MAX_FILES: usize = 64;
const MAX_FILE_BYTES: u64 = 1 << 20;

/// The folders in which git keeps a repository.
pub(crate) struct GitFolders {
    /// The folder of this one work tree, which contains its `HEAD` and its index.
    pub own: PathBuf,
    /// The folder that all work trees of the repository share.
    pub common: PathBuf,
}

impl GitFolders {
    /// `None` unless `top` is the top of a work tree.
    pub fn of(top: &Path) -> Option<Self> {
        let dot_git = top.join(".git");
        let own = match read_text(&dot_git) {
            Some(link) => top.join(link.strip_prefix("gitdir:")?.trim()).canonicalize().ok()?,
            None => dot_git,
        };
        let common = read_text(&own.join("commondir"))
            .map_or_else(|| own.clone(), |common| own.join(common.trim()));
        own.join("HEAD").exists().then_some(Self { own, common })
    }

    /// Whether the repository names its objects by SHA-256. Git follows no includes for this
    /// setting.
    pub fn uses_sha256(&self) -> bool {
        settings(&self.common.join("config")).iter().any(|it| {
            it.section == "extensions" && it.key == "objectformat" && it.value == "sha256"
        })
    }
}

/// The value of `core.excludesFile`, or its default. A relative path starts at the work tree's top.
pub(crate) struct ExcludesFile {
    /// The value in the system's and the user's configuration.
    pub of_user: Option<PathBuf>,
    /// The value after the repository's configuration, which overrides those.
    pub effective: Option<PathBuf>,
}

pub(crate) fn excludes_file(git: &GitFolders) -> ExcludesFile {
    let variable = |name| std::env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
    let in_home = |name| std::env::home_dir().map(|home| home.join(name));
    let xdg = variable("XDG_CONFIG_HOME").or_else(|| in_home(".config"));
    let in_xdg = |name| xdg.as_ref().map(|folder| folder.join(name));

    let system = variable("GIT_CONFIG_NOSYSTEM")
        .is_none()
        .then(|| variable("GIT_CONFIG_SYSTEM").unwrap_or_else(|| "/etc/gitconfig".into()));
    let user_files = match variable("GIT_CONFIG_GLOBAL") {
        Some(global) => [system, Some(global), None],
        None => [system, in_xdg("git/config"), in_home(".gitconfig")],
    };
    let mut search = Search { git, found: in_xdg("git/ignore"), files_read: 0 };
    user_files.iter().flatten().for_each(|file| search.read(file));
    let of_user = search.found.clone();
    search.read(&git.common.join("config"));
    search.read(&git.own.join("config.worktree"));
    ExcludesFile { of_user, effective: search.found }
}

/// Goes through configuration files in git's order, and keeps the last value.
struct Search<'a> {
    git: &'a GitFolders,
    found: Option<PathBuf>,
    files_read: usize,
}

impl Search<'_> {
    fn read(&mut self, file: &Path) {
        self.files_read += 1;
        if self.files_read > MAX_FILES {
            return;
        }
        for Setting { section, subsection, key, value } in settings(file) {
            match (section.as_str(), key.as_str()) {
                ("core", "excludesfile") => self.found = Some(expand_home(&value)),
                ("include", "path") => self.read(&file.with_file_name(expand_home(&value))),
                ("includeif", "path") if self.condition_is_true(&subsection, file) => {
                    self.read(&file.with_file_name(expand_home(&value)));
                }
                _ => {}
            }
        }
    }

    /// Evaluates the condition of an `includeIf` section in `file`.
    fn condition_is_true(&self, condition: &str, file: &Path) -> bool {
        let Some((kind, pattern)) = condition.split_once(':') else { return false };
        let pattern = format!("{pattern}{}", if pattern.ends_with('/') { "**" } else { "" });
        match kind {
            "gitdir" | "gitdir/i" => {
                let pattern = match pattern.strip_prefix("./") {
                    Some(beside) => file.with_file_name(beside),
                    None => Path::new("**").join(expand_home(&pattern)),
                };
                // The repository's path has no links, so the pattern's are resolved too.
                let resolved = pattern.ancestors().find_map(|start| {
                    let real = start.canonicalize().ok().filter(|_| start.is_absolute())?;
                    Some(real.join(pattern.strip_prefix(start).ok()?).components().collect())
                });
                let pattern: PathBuf = resolved.unwrap_or(pattern);
                matches(&pattern.to_string_lossy(), kind == "gitdir/i", &self.git.own)
            }
            "onbranch" => read_text(&self.git.own.join("HEAD")).is_some_and(|head| {
                let branch = head.trim().strip_prefix("ref: refs/heads/");
                branch.is_some_and(|branch| matches(&pattern, false, branch))
            }),
            "hasconfig" => pattern.strip_prefix("remote.*.url:").is_some_and(|pattern| {
                settings(&self.git.common.join("config")).iter().any(|it| {
                    it.section == "remote" && it.key == "url" && matches(pattern, false, &it.value)
                })
            }),
            _ => false,
        }
    }
}

fn matches(pattern: &str, ignore_case: bool, text: impl AsRef<Path>) -> bool {
    let glob =
        GlobBuilder::new(pattern).literal_separator(true).case_insensitive(ignore_case).build();
    glob.is_ok_and(|glob| glob.compile_matcher().is_match(text))
}

fn expand_home(path: &str) -> PathBuf {
    match path.strip_prefix("~/").zip(std::env::home_dir()) {
        Some((rest, home)) => home.join(rest),
        None => path.into(),
    }
}

/// One assignment. The section and the key are in lower case.
pub(crate) struct Setting {
    section: String,
    subsection: String,
    pub key: String,
    pub value: String,
}

/// The assignments in a file, in order.
pub(crate) fn settings(file: &Path) -> Vec<Setting> {
    let text = read_text(file).unwrap_or_default();
    let (mut lines, mut settings) = (text.lines(), Vec::new());
    let (mut section, mut subsection) = ("", "");
    while let Some(line) = lines.next() {
        let mut line = line.trim_start();
        if let Some(header) = line.strip_prefix('[') {
            let (name, rest) = header.split_at(header.find([' ', '\t', ']']).unwrap_or_default());
            let quoted = rest.trim_start().strip_prefix('"').and_then(|it| it.split_once("\"]"));
            section = name;
            (subsection, line) = quoted.or_else(|| rest.split_once(']')).unwrap_or_default();
        }
        if let Some((key, start)) = line.split_once('=').filter(|it| !it.0.contains(['#', ';'])) {
            settings.push(Setting {
                section: section.to_lowercase(),
                subsection: subsection.into(),
                key: key.trim().to_lowercase(),
                value: value(start, &mut lines),
            });
        }
    }
    settings
}

/// Parses a value: removes its quotes and comment, and decodes its escapes. A backslash at the end
/// of a line continues the value on the next one.
fn value<'a>(start: &'a str, lines: &mut impl Iterator<Item = &'a str>) -> String {
    let (mut value, mut is_quoted) = (String::new(), false);
    let mut characters = start.chars();
    while let Some(character) = characters.next() {
        match character {
            '"' => is_quoted = !is_quoted,
            '#' | ';' if !is_quoted => break,
            '\\' => match characters.next() {
                None => characters = lines.next().unwrap_or_default().chars(),
                Some('t') => value.push('\t'),
                Some('n') => value.push('\n'),
                Some(escaped) => value.push(escaped),
            },
            _ => value.push(character),
        }
    }
    value.trim().into()
}

/// The text of a regular file, which may be reached through links.
fn read_text(path: &Path) -> Option<String> {
    read_unlinked(&path.is_file().then(|| path.canonicalize().ok())??)
}

/// The text of a regular file with no link in its path. It never blocks on a FIFO.
pub(crate) fn read_unlinked(path: &Path) -> Option<String> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY;
    let file = File::from(open_without_links(path, flags).ok()?);
    file.metadata().ok()?.is_file().then(|| text_of(file))?
}

pub(crate) fn text_of(file: File) -> Option<String> {
    let mut bytes = Vec::new();
    file.take(MAX_FILE_BYTES).read_to_end(&mut bytes).ok()?;
    Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

#[cfg(test)]
mod tests;
