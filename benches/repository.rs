//! The repositories that the benchmark works in.

use std::path::PathBuf;

use crate::support::*;

/// The number of files, and the lines in each. A line has about 45 bytes.
pub type Size = (usize, usize);
pub const SMALL: Size = (200, 25);
pub const MEDIUM: Size = (20_000, 90);
pub const LARGE: Size = (200_000, 25);

/// Makes a repository with ten files in each folder, from `d0/e0/f0.rs` on. Their text compresses like
/// source code. Git's untracked cache is on and filled.
pub fn repository(host: &Host, name: &str, (files, lines): Size) -> PathBuf {
    let repo = host.setup.folder(name, "echo target > .gitignore; mkdir target; touch target/out");
    let mut random = fastrand::Rng::with_seed(1);
    for number in 0..files {
        let folder = repo.join(format!("d{}/e{}", number / 500, number / 10 % 50));
        let line = |_| {
            let (value, item, count) = (random.u8(..), random.u8(..), random.u16(..));
            format!("    let value_{value} = compute(item_{item}, {count});\n")
        };
        let text = String::from_iter((0..lines).map(line));
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join(format!("f{}.rs", number % 10)), text).unwrap();
    }
    // With this threshold, git writes one pack and no loose objects.
    let script = format!(
        "export GIT_CONFIG_PARAMETERS=\"'gc.auto=0' 'core.bigFileThreshold=1'\"; {INIT_REPO}
         git repack -adq --window=0; git config core.untrackedCache true; git status -s; sync -f ."
    );
    shell(&repo, &script);
    repo
}
