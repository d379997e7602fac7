//! Recognising in a program's output that the sandbox may have stopped it, and saying what would allow it.

use std::path::{Component, Path, PathBuf};

const DENIED: &[&str] =
    &["permission denied", "operation not permitted", "eacces", "eperm", "out of pty"];
const READ_ONLY: &[&str] = &["read-only file system", "erofs"];
/// With namespaces, a path that is not granted does not exist.
const MISSING: &[&str] = &["no such file", "enoent"];
const UNRESOLVED: &[&str] =
    &["could not resolve", "name resolution", "getaddrinfo", "failed to connect"];
/// The words in which some programs fail, each with the advice for that failure.
const KNOWN_FAILURES: [(&[&str], &str); 3] = [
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
    pub read_only: bool,
    pub has_network: bool,
}

impl Circumstances<'_> {
    pub fn hint(&self, output: &str) -> Option<String> {
        let is_denied = says(output, DENIED) || says(output, READ_ONLY);
        let path =
            output.lines().rev().take(LINES_EXAMINED).find_map(|line| self.denied_path(line));
        let files = (is_denied || path.is_some()).then(|| self.about_files(path));
        let network = (!self.has_network && (is_denied || says(output, UNRESOLVED)))
            .then(|| "The network is off: the host's config.toml has network = false.".into());
        let advice = KNOWN_FAILURES.iter().filter(|(phrases, _)| says(output, phrases));
        let advice = advice.map(|(_, advice)| advice.to_string());
        let causes = Vec::from_iter(files.into_iter().chain(network).chain(advice));
        (!causes.is_empty())
            .then(|| format!("The sandbox may have denied this. {}", causes.join(" ")))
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
        // A shell starts each message with its script and a line number.
        let message = line.split_once(": line ").map_or(line, |(_, message)| message);
        let mut words = message.split(|c: char| c.is_whitespace() || "'\"`‘’:,()[]".contains(c));
        let path = normalize(&self.workspace.join(words.rfind(|word| word.contains('/'))?));
        let is_hidden = || !SYSTEM.iter().any(|it| path.starts_with(it)) && path.exists();
        (!path.starts_with(self.workspace) && (is_denied || is_hidden())).then_some(path)
    }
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
