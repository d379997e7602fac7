use wharfd_protocol::WorkspacePath;

use crate::fixture::Fixture;
use crate::fs::walk::Walk;

/// The files that a walk from `start` finds, other than ignore files.
fn walk(fixture: &Fixture, start: &str) -> String {
    let jail = fixture.jail();
    let files = Walk::new(&jail, Some(WorkspacePath(start.into())), None, None).unwrap();
    let files = files.filter(|file| !file.ends_with(".gitignore"));
    Vec::from_iter(files.map(|file| file.display().to_string())).join(" ")
}

fn fixture() -> Fixture {
    let fixture = Fixture::new();
    for file in ["a.x", "b.y", "d/a.x", "d/e/b.y"] {
        fixture.write(file, "");
    }
    fixture
}

#[test]
fn rules_match_and_take_precedence_as_in_git() {
    let fixture = fixture();
    for (top, inner, expected) in [
        ("*.x", "", "b.y d/e/b.y"),
        ("/a.x", "", "b.y d/a.x d/e/b.y"),
        ("e/\na.x/", "", "a.x b.y d/a.x"),
        ("*.x\n!d/a.x", "", "b.y d/a.x d/e/b.y"),
        ("*.x", "!a.x", "b.y d/a.x d/e/b.y"),
        ("", "*.y", "a.x b.y d/a.x"),
        // A file in an ignored folder cannot be included again.
        ("d\n!d/a.x", "!a.x", "a.x b.y"),
        ("# a.x\n*.{x,y}\n[", "", "a.x b.y d/a.x d/e/b.y"),
        ("\u{feff}*.x\r\n", "", "b.y d/e/b.y"),
    ] {
        fixture.write(".gitignore", top);
        fixture.write("d/.gitignore", inner);
        assert_eq!(walk(&fixture, ""), expected, "{top:?} {inner:?}");
    }
}

#[test]
fn an_ignored_path_is_walked_if_the_caller_names_it() {
    let fixture = fixture();
    fixture.write(".gitignore", "e\n*.x\n*.y\n");
    for (start, expected) in [("", ""), ("d", ""), ("d/e", "d/e/b.y"), ("d/a.x", "d/a.x")] {
        assert_eq!(walk(&fixture, start), expected, "{start}");
    }
}

#[test]
fn rules_above_the_workspace_apply_in_its_repository_unless_they_ignore_all_of_it() {
    let mut fixture = fixture();
    let all = "a.x b.y d/a.x d/e/b.y";
    fixture.write("../.gitignore", "*.x");
    assert_eq!(walk(&fixture, ""), all);
    fixture.settings.repository = Some((fixture.path("../"), fixture.path("../.git")));
    assert_eq!(walk(&fixture, ""), "b.y d/e/b.y");
    fixture.write("../.gitignore", "*.x\nworkspace");
    assert_eq!(walk(&fixture, ""), all);
}

#[test]
fn an_ignore_file_that_is_a_fifo_or_a_symlink_is_not_read() {
    let fixture = fixture();
    fixture.shell("mkfifo .gitignore; echo '*' > ../rules; ln -s ../../rules d/.gitignore");
    assert_eq!(walk(&fixture, ""), "a.x b.y d/a.x d/e/b.y");
}
