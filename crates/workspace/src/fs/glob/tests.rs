use wharfd_protocol::tools::{FileList, ListFiles, Matches, SearchFiles};

use super::*;
use crate::fixture::Fixture;
use crate::fs::list::list;
use crate::fs::search::search;

const FILES: &str = r"set -f; mkdir -p src/deep 'app/(group)/[user-id]' 'app/[[...all]]' '{{name}}' dist
    for f in top.rs src/a.rs src/deep/b.rs src/c.md 'app/[slug].tsx' 'app/(group)/[user-id]/p.ts' \
        'app/[[...all]]/q.js' '{{name}}/r.py' 'odd[.txt' dist/out.css; do echo needle > $f; done
    echo dist > .gitignore; ln -s src/deep link";

fn list_and_search(
    fixture: &Fixture,
    path: &str,
    glob: &str,
) -> (Result<FileList>, Result<Matches>) {
    let (path, glob) = (Some(WorkspacePath(path.into())), Some(glob.to_owned()));
    let listing = ListFiles { path: path.clone(), glob: glob.clone(), ..ListFiles::default() };
    let searching = SearchFiles { pattern: "needle".into(), path, glob, ..SearchFiles::default() };
    (list(&fixture.jail(), listing), search(&fixture.jail(), searching))
}

#[test]
fn a_glob_finds_a_path_however_it_is_written() {
    let fixture = Fixture::new();
    fixture.shell(FILES);
    let root = fixture.settings.root.display();
    let (src, page) = ("src/a.rs src/c.md src/deep/b.rs", "app/(group)/[user-id]/p.ts");
    for (glob, expected) in [
        ("./src/*.rs", "src/a.rs"),
        ("/src/*.rs", "src/a.rs"),
        ("src//./deep/../*.rs", "src/a.rs"),
        (&format!("{root}/src/*.rs"), "src/a.rs"),
        (&format!("{root}/*.rs"), "top.rs"),
        (&format!("{root}/**/b.rs"), "src/deep/b.rs"),
        (&format!("{root}/src"), src),
        ("./*.rs", "top.rs"),
        ("src/*", "src/a.rs src/c.md"),
        ("src", src),
        ("src/", src),
        ("./src", src),
        ("src/**", src),
        ("deep", "src/deep/b.rs"),
        ("**/deep/", "src/deep/b.rs"),
        ("link/*.rs", "src/deep/b.rs"),
        ("src/**.rs", "src/a.rs src/deep/b.rs"),
        ("[ab].rs", "src/a.rs src/deep/b.rs"),
        ("[slug].tsx", "app/[slug].tsx"),
        (r"app/\[slug\].tsx", "app/[slug].tsx"),
        ("app/[[]slug[]].tsx", "app/[slug].tsx"),
        ("app/(group)/**", page),
        ("app/(group)/[user-id]/*.[jt]s", page),
        ("**/[[...all]]/*", "app/[[...all]]/q.js"),
        ("{{name}}/*.{py,md}", "{{name}}/r.py"),
        ("odd[.txt", "odd[.txt"),
        ("*.ts{,x}", &format!("{page} app/[slug].tsx")),
        ("{./top.rs,src/{deep/,*.md}}", "src/c.md src/deep/b.rs top.rs"),
        ("*.md, *.py", "src/c.md {{name}}/r.py"),
        ("!{app,src,.*,*.rs,*.py}", "odd[.txt"),
        ("*.rs,!a.rs", "src/deep/b.rs top.rs"),
        ("{*.rs,!a.rs}", "src/deep/b.rs top.rs"),
        ("!*.md, src", "src/a.rs src/deep/b.rs"),
        ("*.{rs,md},!src/deep/**,!top.*", "src/a.rs src/c.md"),
        ("!app,!.*,!*.{py,txt},![a,b].rs,", "src/c.md top.rs"),
        ("dist/*.css", "dist/out.css"),
        ("*.css", ""),
    ] {
        let (listed, found) = list_and_search(&fixture, "", glob);
        let files = listed.unwrap().files.into_iter().filter(|file| file != "link");
        assert_eq!(Vec::from_iter(files).join(" "), expected, "{glob}");
        let paths = found.unwrap().matches.into_iter().map(|found| found.path);
        assert_eq!(Vec::from_iter(paths).join(" "), expected, "{glob}");
    }
    for glob in ["deep/*.rs", "src/deep/*.rs", &format!("{root}/src/deep")] {
        let (listed, _) = list_and_search(&fixture, "src", glob);
        assert_eq!(listed.unwrap().files, ["src/deep/b.rs"], "{glob}");
    }
}

#[test]
fn braces_expand_to_their_alternatives() {
    for (glob, expected) in [
        ("a", &["a"][..]),
        ("{a,b}{1,}", &["a", "a1", "b", "b1"]),
        ("{a,{b,c}d}", &["a", "bd", "cd"]),
        ("{id}", &[r"\{id\}", "id"]),
        (r"\{a,b}", &[r"\{a,b}"]),
        ("{a,b", &["{a,b"]),
    ] {
        assert_eq!(expand_braces(glob).unwrap(), expected);
    }
}

#[test]
fn only_a_comma_outside_braces_and_brackets_separates_items() {
    for (glob, expected) in [
        ("a, b", &["a", "b"][..]),
        (" a ", &[" a "]),
        ("{a,b},c", &["{a,b}", "c"]),
        ("[a,b],c", &["[a,b]", "c"]),
        ("[a,b", &["[a", "b"]),
        (r"a\,b", &[r"a\,b"]),
    ] {
        assert_eq!(split_items(glob), expected);
    }
}

#[test]
fn any_file_name_matches_itself_as_a_glob() {
    let (fixture, mut rng) = (Fixture::new(), fastrand::Rng::with_seed(1));
    for _ in 0..100 {
        let characters = ['a', 'é', ' ', '[', ']', '{', '}', ',', '*', '?', '\\', '(', '-'];
        let name: String = (0..rng.usize(1..7)).map(|_| rng.choice(characters).unwrap()).collect();
        let glob = Glob::new(&fixture.jail(), Path::new(""), &name).unwrap();
        assert!(glob.matches(Path::new(&name)), "{name}");
    }
}
