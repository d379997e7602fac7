//! Whether a try has touched tests, which is an easy way to pass a check. This goes by common conventions.

use serde::Serialize;
use wharfd_protocol::tools::{ChangedFile, FileStatus};

const TEST_WORDS: [&str; 6] = ["test", "tests", "spec", "specs", "testdata", "snap"];
/// How the names of files begin that can decide which tests run.
const SETTINGS: [&str; 12] = [
    "conftest.py",
    "pytest.ini",
    "pyproject.toml",
    "setup.cfg",
    "tox.ini",
    "package.json",
    "jest.config.",
    "vitest.config.",
    ".mocharc",
    "Cargo.toml",
    "Makefile",
    "justfile",
];
/// How the line that declares a test begins.
const DECLARATIONS: [&str; 10] = [
    "#[test]",
    "#[tokio::test",
    "def test",
    "async def test",
    "func Test",
    "@Test",
    "it(",
    "it \"",
    "it '",
    "test(",
];

#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize)]
pub struct TestsTouched {
    pub added: bool,
    pub changed: bool,
    pub deleted: bool,
    /// True if it has touched a file that can decide which tests run.
    pub settings: bool,
}

impl TestsTouched {
    pub fn of(files: &[ChangedFile], patch: &str) -> Self {
        let has = |status| files.iter().any(|it| it.status == status && is_test_path(&it.path));
        // Tests may also stand beside the code. One that has been moved is removed and added again.
        let declared = |sign| {
            let lines =
                patch.lines().filter_map(|line| line.strip_prefix(sign)).map(str::trim_start);
            lines.filter(|line| DECLARATIONS.iter().any(|start| line.starts_with(start))).count()
        };
        Self {
            added: has(FileStatus::Added) || declared('+') > declared('-'),
            changed: has(FileStatus::Modified),
            settings: files
                .iter()
                .filter_map(|it| it.path.rsplit('/').next())
                .any(|name| SETTINGS.iter().any(|start| name.starts_with(start))),
            deleted: has(FileStatus::Deleted) || declared('-') > declared('+'),
        }
    }

    /// Whether the check may be easier to pass than it was.
    pub fn may_be_weaker(self) -> bool {
        self.deleted || self.changed || self.settings
    }

    /// The gravest of them, in words.
    pub fn mark(self) -> Option<&'static str> {
        let marks = [
            (self.deleted, "deleted tests"),
            (self.changed, "changed tests"),
            (self.settings, "changed project settings"),
            (self.added, "added tests"),
        ];
        marks.into_iter().find(|(applies, _)| *applies).map(|(_, words)| words)
    }
}

fn is_test_path(path: &str) -> bool {
    path.split(['/', '.', '_', '-']).any(|word| {
        TEST_WORDS.contains(&&*word.to_lowercase())
            || word.ends_with("Test")
            || word.ends_with("Tests")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_are_known_by_their_paths_or_by_their_declarations() {
        use FileStatus::*;
        for (path, status, patch, expected) in [
            ("src/latest.py", Modified, "-a\n+b\n", None),
            ("src/__tests__/a.js", Modified, "", Some("changed tests")),
            ("api/conftest.py", Added, "", Some("changed project settings")),
            ("a_test.go", Added, "", Some("added tests")),
            ("src/CartTest.java", Deleted, "", Some("deleted tests")),
            ("src/lib.rs", Modified, "-    #[test]\n", Some("deleted tests")),
            ("src/lib.rs", Modified, "-    #[test]\n+#[test]\n", None),
        ] {
            let file = ChangedFile { path: path.into(), status };
            assert_eq!(TestsTouched::of(&[file], patch).mark(), expected, "{path}");
        }
    }
}
