//! Comparing folders, and changing them at random.

use std::path::Path;

use super::*;

/// Every name, type, mode, link target and content in a folder, apart from `.git`.
pub fn tree(folder: &Path) -> String {
    let all = "find . -mindepth 1 -name .git -prune -o";
    shell(
        folder,
        &format!(
            "{{ {all} -printf '%y %m %p %l\\n'; {all} -type f -exec sha1sum {{}} +; }} | LC_ALL=C sort"
        ),
    )
}

/// Like `tree`, but limited to what a git patch can express: no folders, and only the executable
/// bit of a mode.
pub fn git_tree(folder: &Path) -> String {
    let all = "find . -name .git -prune -o";
    let kinds = format!("{all} -type l -printf '%p %l\\n' -o -type f -perm -100 -printf 'x %p\\n'");
    shell(folder, &format!("{{ {kinds}; {all} -type f -exec sha1sum {{}} +; }} | LC_ALL=C sort"))
}

/// A random tool call that changes files, or fails. It uses few names, so that calls collide.
pub fn random_change(random: &mut fastrand::Rng) -> Value {
    let mut path = || {
        let names = ["a", "b", "c d", "é\"", "a.txt"];
        (0..random.usize(1..=2))
            .map(|_| random.choice(names).unwrap())
            .collect::<Vec<_>>()
            .join("/")
    };
    let (one, other, number) = (path(), path(), random.u8(..));
    let run = |command: String| json!(["run_command", {"command": command}]);
    match random.u8(..12) {
        0 | 1 => {
            json!(["write_file", {"path": one, "content": format!("one\r\n{number}\r\nthree\rend")}])
        }
        2 => {
            json!(["edit_file", {"path": one, "old_text": "one", "new_text": format!("one {number}")}])
        }
        3 => json!(["move_file", {"from": one, "to": other}]),
        4 => json!(["delete_file", {"path": one, "recursive": true}]),
        5 => run(format!(
            "chmod {} '{one}'",
            random.choice(["700", "755", "u+x", "go-r", "g+w"]).unwrap()
        )),
        6 => run(format!("rm -rf '{one}'; ln -s 'to {number}' '{one}'")),
        7 => run(format!("rm -rf '{one}'; mkdir -p '{one}/empty'")),
        8 => run(format!("rm -rf '{one}'; printf '\\0\\377 {number}' > '{one}'")),
        9 => run(format!("rm -rf '{one}'; printf 'caf\\351 {number}\\n' > '{one}'; : > '{other}'")),
        10 => run(format!("seq {number} | sed '0~7s/$/ {number}/' >> '{one}'")),
        _ => run(format!("mkdir -p '{one}'; cd '{one}'; seq 40 | split -l 1 - n{}", number % 2)),
    }
}
