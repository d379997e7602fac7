use super::*;
use crate::fixture::Fixture;
use crate::git::testing::shell;

const FILES: &str = "mkdir -p src/deep; touch src/a src/deep/b src/deep/c src.txt src-old 'é x'";

fn read(fixture: &Fixture) -> Index {
    Index::read(&GitFolders::of(&fixture.settings.root).unwrap())
}

fn repository(init: &str, then: &str) -> Fixture {
    let fixture = Fixture::new();
    let script = format!("{FILES}; git init -q --template= {init}; git add .; {then}");
    shell(&fixture.settings.root, &script);
    fixture
}

fn paths(index: &Index) -> Vec<String> {
    let paths = index.paths.iter().map(|path| &index.bytes[path.clone()]);
    paths.map(|path| String::from_utf8_lossy(path).into_owned()).collect()
}

#[test]
fn every_form_of_index_has_the_paths_that_git_lists() {
    let long = format!("touch a{}; git add .", "n".repeat(200));
    for (init, then) in [
        ("", "true"),
        ("", "touch a ab abc abcd abcde abcdef abcdefg abcdefgh; git add .; git write-tree"),
        ("--object-format=sha256", "true"),
        ("", "touch intended; git add -N intended"),
        ("", &format!("{long}; git update-index --index-version 4")),
        ("", "git update-index --split-index; touch more; git add more"),
        ("--object-format=sha256", "git update-index --index-version 4 --split-index"),
    ] {
        let fixture = repository(init, then);
        let listed = shell(&fixture.settings.root, "git ls-files -z");
        let mut found = paths(&read(&fixture));
        // A split index has an entry with an empty path for each shared entry that it replaces.
        found.retain(|path| !path.is_empty());
        assert_eq!(found, Vec::from_iter(listed.split_terminator('\0')), "{init} {then}");
    }
}

#[test]
fn a_folder_is_tracked_if_a_path_below_it_is() {
    let index = read(&repository("", "true"));
    for path in ["", "src", "src/a", "src/deep", "src.txt", "é x"] {
        assert!(index.has(path.as_bytes()), "{path}");
    }
    for path in ["sr", "src/de", "src/a/b", "src/b", "deep", "zzz"] {
        assert!(!index.has(path.as_bytes()), "{path}");
    }
    assert_eq!(index.names_in(b"src"), [&b"a"[..], b"deep"]);
    assert_eq!(index.names_in(b""), ["src-old", "src.txt", "src", "é x"].map(str::as_bytes));
    assert!(index.names_in(b"src/a").is_empty());
}

#[test]
fn a_truncated_index_has_the_paths_before_the_cut() {
    for then in ["true", "git update-index --index-version 4"] {
        let fixture = repository("", then);
        let (bytes, all) = (fixture.read(".git/index"), paths(&read(&fixture)));
        let mut last_count = 0;
        for len in 0..bytes.len() {
            fixture.write(".git/index", &bytes[..len]);
            let found = paths(&read(&fixture));
            assert!(all.starts_with(&found) && found.len() >= last_count, "{len}: {found:?}");
            last_count = found.len();
        }
        assert_eq!(last_count, all.len());
    }
}

#[test]
fn an_index_with_an_unknown_header_is_empty() {
    let fixture = repository("", "true");
    let intact = fixture.read(".git/index");
    for header in [b"DIRX\0\0\0\x02", b"DIRC\0\0\0\x01", b"DIRC\0\0\0\x05"] {
        fixture.write(".git/index", [header, &intact[8..]].concat());
        assert_eq!(read(&fixture).count(), 0);
    }
}

#[test]
fn varints_use_gits_offset_encoding() {
    for (mut bytes, expected) in [
        (&[0][..], Some(0)),
        (&[0x7f], Some(127)),
        (&[0x80, 0], Some(128)),
        (&[0xff, 0x7f], Some(16_511)),
        (&[0x80, 0x80, 0], Some(16_512)),
        (&[0x80], None),
    ] {
        assert_eq!(varint(&mut bytes).ok(), expected);
    }
}
