//! Recognising in a program's output that the sandbox may have stopped it, and saying what would allow it.

use std::path::{Component, Path, PathBuf};

use wharfd_workspace::Hidden;

const DENIED: &[&str] =
    &["permission denied", "operation not permitted", "eacces", "eperm", "out of pty"];
const READ_ONLY: &[&str] = &["read-only file system", "erofs"];
/// A hidden path is a mount point, which cannot be moved or removed. A hidden file looks like a device.
const MASKED: &[&str] =
    &["resource busy", "special file", "unsupported file type", "can only add regular files"];
/// With namespaces, a path that is not granted does not exist.
const MISSING: &[&str] = &["no such file", "enoent"];
const UNRESOLVED: &[&str] = &[
    "could not resolve",
    "name resolution",
    "getaddrinfo",
    "failed to connect",
    "network is unreachable",
];
/// The words in which some programs fail, each with the advice for that failure.
const KNOWN_FAILURES: [(&[&str], &str); 4] = [
    (
        &["gitconfig: device or resource busy"],
        "The user's git config is read-only. Leave out --global, to set it for this repository.",
    ),
    (
        &["permission denied (publickey", "couldn't get agent socket"],
        "SSH keys are not available. The user can lend their agent, with SSH_AUTH_SOCK in env under \
         [grants].",
    ),
    (
        &["gpg failed to sign", "couldn't load public key"],
        "The key that signs commits is not available. Commit with --no-gpg-sign, or ask the user to \
         open the key under [grants].",
    ),
    (
        &["no usable sandbox", "suid sandbox helper", "failed to move to new namespace"],
        "A browser's own sandbox cannot start inside it. Pass --no-sandbox.",
    ),
];
/// Programs can read these, so an error that mentions one is about another path.
const SYSTEM: &[&str] = &["/usr", "/bin", "/lib", "/opt", "/proc", "/sys"];
/// Errors are at the end of the output, and each line that is examined may cost a system call.
const LINES_EXAMINED: usize = 50;

pub(super) struct Circumstances<'a> {
    pub workspace: &'a Path,
    pub hidden: &'a Hidden,
    pub read_only: bool,
    pub network: Network,
}

#[derive(Clone, Copy)]
pub(super) enum Network {
    Direct,
    ThroughProxy,
    Off,
}

impl Circumstances<'_> {
    pub fn hint(&self, output: &str) -> Option<String> {
        let is_denied = says(output, DENIED) || says(output, READ_ONLY);
        let lines = || output.lines().rev().take(LINES_EXAMINED);
        let files = lines().find_map(|line| self.about_hidden(line)).or_else(|| {
            let path = lines().find_map(|line| self.denied_path(line));
            (is_denied || path.is_some()).then(|| self.about_files(path))
        });
        let network = match self.network {
            Network::Off if is_denied || says(output, UNRESOLVED) => {
                Some("The network is off: the host's config.toml has network = false.".into())
            }
            Network::ThroughProxy if says(output, UNRESOLVED) => Some(
                "The session has egress, so its loopback is its own, and it reaches other hosts only \
                 through the proxy in $HTTPS_PROXY. Some programs ignore that, such as Node before version 24."
                    .into(),
            ),
            _ => None,
        };
        let advice = KNOWN_FAILURES.iter().filter(|(phrases, _)| says(output, phrases));
        let advice = advice.map(|(_, advice)| advice.to_string());
        let causes = Vec::from_iter(files.into_iter().chain(network).chain(advice));
        (!causes.is_empty())
            .then(|| format!("The sandbox may have denied this. {}", causes.join(" ")))
    }

    fn about_hidden(&self, line: &str) -> Option<String> {
        if self.hidden.is_empty() || ![DENIED, READ_ONLY, MASKED].iter().any(|it| says(line, it)) {
            return None;
        }
        // The path may be that of a copy, which ends like the original's.
        let is_hidden = |word: &&str| {
            let ends = word.match_indices('/').map(|(at, _)| &word[at + 1..]);
            let mut paths = [*word].into_iter().chain(ends.filter(|_| says(line, MASKED)));
            paths.any(|path| self.hidden.covers(&normalize(&self.workspace.join(path))))
        };
        let path = words(line).find(is_hidden)?;
        Some(format!("{path:?} is hidden by the hide setting of .wharf.toml or config.toml."))
    }

    fn about_files(&self, path: Option<PathBuf>) -> String {
        let writable = if self.read_only {
            "The session's approval is read_only, so only $TMPDIR can be written."
        } else {
            "Outside the workspace and $TMPDIR, most of the machine is closed."
        };
        let path = match path {
            // A grant must not go through a symlink.
            Some(path) => {
                format!("{:?}", path.canonicalize().unwrap_or(path).display().to_string())
            }
            None if self.read_only => return writable.into(),
            None => "a path".into(),
        };
        format!(
            "{writable} The user can open {path} with read or write under [grants] in the host's \
             config.toml."
        )
    }

    /// The path outside the workspace that this line is an error about.
    fn denied_path(&self, line: &str) -> Option<PathBuf> {
        let is_denied = says(line, DENIED) || says(line, READ_ONLY);
        if !is_denied && !says(line, MISSING) {
            return None;
        }
        let path = normalize(&self.workspace.join(words(line).rfind(|word| word.contains('/'))?));
        let is_closed = || !SYSTEM.iter().any(|it| path.starts_with(it)) && path.exists();
        (!path.starts_with(self.workspace) && (is_denied || is_closed())).then_some(path)
    }
}

fn words(line: &str) -> impl DoubleEndedIterator<Item = &str> {
    // A shell starts each message with its script and a line number.
    let message = line.split_once(": line ").map_or(line, |(_, message)| message);
    message.split(|c: char| c.is_whitespace() || "'\"`‘’:,()[]".contains(c))
}

fn says(text: &str, phrases: &[&str]) -> bool {
    let text = text.to_lowercase();
    phrases.iter().any(|phrase| text.contains(phrase))
}

fn normalize(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut normal, part| {
        if part == Component::ParentDir {
            _ = normal.pop()
        } else {
            normal.push(part)
        }
        normal
    })
}

#[cfg(test)]
mod tests;
