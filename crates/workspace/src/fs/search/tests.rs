use wharfd_protocol::WorkspacePath;
use wharfd_protocol::tools::{EditFile, ReadFile};

use super::*;
use crate::fixture::Fixture;
use crate::fs::edit::edit;
use crate::fs::read::read;

fn pattern(pattern: &str) -> SearchFiles {
    SearchFiles { pattern: pattern.into(), ..SearchFiles::default() }
}

fn places(found: &Matches) -> Vec<(&str, u64)> {
    found.matches.iter().map(|it| (it.path.as_str(), it.line)).collect()
}

fn numbered_lines(count: usize) -> String {
    (1..=count).map(|number| format!("{number}\n")).collect()
}

#[test]
fn a_limit_keeps_the_first_matches_in_path_order() {
    let fixture = Fixture::new();
    let names = Vec::from_iter((0..100).map(|number| format!("{number:02}")));
    names.iter().for_each(|name| fixture.write(name, "needle\nhay\nneedle\n"));
    let all = Vec::from_iter(names.iter().flat_map(|name| [(name.as_str(), 1), (name, 3)]));
    for limit in [1, 2, 63, 64, 65, 199, 200, 201] {
        let found =
            search(&fixture.jail(), SearchFiles { limit: Some(limit), ..pattern("needle") })
                .unwrap();
        assert_eq!(places(&found), all[..limit.min(200)]);
        assert_eq!(found.truncated, limit < 200);
    }
}

#[test]
fn a_long_line_is_cut_around_its_match() {
    let fixture = Fixture::new();
    let long = "漢".repeat(500);
    for (before, after) in [("", ""), (&*long, ""), ("", &*long), (&*long, &*long)] {
        fixture.write("f", format!("{before}needle{after}\r\n"));
        let text = search(&fixture.jail(), pattern("needle")).unwrap().matches.remove(0).text;
        assert_eq!(text.trim_matches(['漢', '…']), "needle");
        assert_eq!(
            (text.starts_with('…'), text.ends_with('…')),
            (!before.is_empty(), !after.is_empty())
        );
        assert!(text.len() < 420);
    }
}

#[test]
fn text_with_a_nul_is_searched_and_a_binary_file_is_named() {
    let fixture = Fixture::new();
    let jail = fixture.jail();
    fixture.write("early.js", "needle\nsplit(\0)\nneedle\n");
    fixture.write("late.js", numbered_lines(50_000) + "\0\nneedle\n");
    fixture.write("program", b"\x7fELF\0\0\0\xff hidden");
    let found = search(&jail, pattern("needle")).unwrap();
    assert_eq!(places(&found), [("early.js", 1), ("early.js", 3), ("late.js", 50_002)]);
    assert_eq!(
        search(&jail, pattern("hidden")).unwrap().hint.unwrap(),
        "Not searched: program (binary)"
    );

    let path = |path: &str| WorkspacePath(path.into());
    let (old_text, new_text) = ("split".into(), "join".into());
    edit(&jail, EditFile { path: path("early.js"), old_text, new_text, ..EditFile::default() })
        .unwrap();
    let read = |name| read(&jail, ReadFile { path: path(name), ..ReadFile::default() });
    assert_eq!(read("early.js").unwrap().content, "needle\njoin(\0)\nneedle\n");
    assert_eq!(read("program").unwrap_err().kind, ErrorKind::NotText);
}

#[test]
fn a_search_stops_where_a_file_turns_binary() {
    let fixture = Fixture::new();
    let text = numbered_lines(3000) + "needle\n";
    fixture.write("image", &text);
    fixture.shell("truncate -s 40M image");
    fixture.write("installer", [text.as_bytes(), &b"\xff needle\n\0\x01\n".repeat(9000)].concat());
    // Neither characters that span two blocks nor a NUL in a short last block make a file binary.
    fixture.write("wide", format!("{0}\0{0}\nneedle\n", "漢".repeat(3000)));
    fixture.write("short", "\n".repeat(8187) + "needle\0\n");
    for (wanted, paths) in
        [("needle", &["image", "installer", "short", "wide"][..]), ("absent", &[])]
    {
        let found = search(&fixture.jail(), pattern(wanted)).unwrap();
        assert_eq!(Vec::from_iter(found.matches.iter().map(|it| it.path.as_str())), paths);
        assert!(!found.truncated);
        assert_eq!(
            found.hint.unwrap(),
            "Searched only in part: image (binary), installer (binary)"
        );
    }
}

#[test]
fn an_empty_search_names_links_and_ignored_files_as_such() {
    let fixture = Fixture::new();
    fixture.shell(
        "mkdir src dist; touch src/a; echo needle > dist/b; echo dist > .gitignore
         ln -s src folder; ln -s src/a file",
    );
    let hint = search(&fixture.jail(), pattern("needle")).unwrap().hint.unwrap();
    assert!(hint.contains("file (a link, not followed), folder (a link, not followed)"), "{hint}");
    assert!(hint.contains("What git ignores was left out"), "{hint}");
    let in_src = SearchFiles { path: Some(WorkspacePath("src".into())), ..pattern("needle") };
    assert_eq!(search(&fixture.jail(), in_src).unwrap().hint, None);
}
