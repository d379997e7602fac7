//! Suggesting paths that exist, when a caller names one that does not.

use std::path::{Path, PathBuf};

use wharfd_protocol::WorkspacePath;

use super::jail::{Jail, or_dot};
use super::walk::Walk;
use crate::error::{ErrorKind, Result};

const MAX_SUGGESTED: usize = 3;
/// This bounds the time that an error takes in a large workspace.
const MAX_COMPARED: usize = 20_000;
/// How alike two names must be, from 0 to 1.
const MIN_LIKENESS: f64 = 0.7;

pub(super) trait Suggest {
    /// If the error is that `path` does not exist, adds the nearest paths that do.
    fn or_suggest(self, jail: &Jail, path: &WorkspacePath) -> Self;
}

impl<T> Suggest for Result<T> {
    fn or_suggest(self, jail: &Jail, path: &WorkspacePath) -> Self {
        self.map_err(|error| {
            let missing = jail.resolve(path).ok().filter(|_| error.kind == ErrorKind::NotFound);
            let nearest = missing
                .filter(|it| it.file_name().is_some())
                .map(|it| nearest(jail, &it))
                .unwrap_or_default();
            if nearest.is_empty() {
                return error;
            }
            let names = Vec::from_iter(nearest.iter().map(|it| format!("{it:?}"))).join(", ");
            error
                .kind
                .because(format!("{path} does not exist. The nearest paths that do: {names}."))
        })
    }
}

/// Compares the entries of the nearest folder that exists, ignored ones too, and then the workspace's files.
fn nearest(jail: &Jail, missing: &Path) -> Vec<PathBuf> {
    let listing =
        missing.ancestors().find_map(|it| Some((it, jail.dir.read_dir(or_dot(it)).ok()?)));
    let beside = listing.into_iter().flat_map(|(folder, entries)| {
        entries.flatten().map(move |entry| folder.join(entry.file_name())).take(MAX_COMPARED)
    });
    let all = Walk::new(jail, None, None, None).into_iter().flatten().take(MAX_COMPARED);
    let candidates = beside.filter(|it| !jail.hides(it)).chain(all).filter(|it| it != missing);
    let mut scored =
        Vec::from_iter(candidates.filter_map(|it| Some((likeness(missing, &it)?, it))));
    scored.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
    scored.dedup();
    scored.into_iter().map(|(_, path)| path).take(MAX_SUGGESTED).collect()
}

/// The names decide whether two paths are alike, and the whole paths which is nearest.
fn likeness(one: &Path, other: &Path) -> Option<f64> {
    let compare = |part: fn(&Path) -> Option<&std::ffi::OsStr>| {
        let [one, other] =
            [one, other].map(|it| part(it).unwrap_or_default().to_string_lossy().to_lowercase());
        strsim::normalized_damerau_levenshtein(&one, &other)
    };
    let (names, stems) = (compare(Path::file_name), compare(Path::file_stem));
    // Short names that share only a long extension are not alike.
    (stems == 1.0 || (names >= MIN_LIKENESS && stems > 0.5))
        .then(|| names + compare(|it| Some(it.as_os_str())))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::Fixture;

    #[test]
    fn a_misspelt_or_misplaced_path_leads_to_the_real_one() {
        let mut fixture = Fixture::new();
        fixture.shell("mkdir -p src/cart tests; touch src/cart/total.ts tests/total.ts README.md a.json .env secret.key");
        fixture.write(".gitignore", ".env");
        fixture.hide("secret.key");
        for (missing, expected) in [
            ("src/cart/totl.ts", &["src/cart/total.ts", "tests/total.ts"][..]),
            ("test/total.js", &["tests/total.ts", "src/cart/total.ts"]),
            ("readme", &["README.md"]),
            ("src/carts", &["src/cart"]),
            (".envs", &[".env"]),
            ("b.json", &[]),
            ("secret.keys", &[]),
        ] {
            let found = nearest(&fixture.jail(), missing.as_ref());
            assert_eq!(found, Vec::from_iter(expected.iter().map(Path::new)), "{missing}");
        }
    }
}
