mod watching;

use std::time::SystemTime;

use fastrand::Rng;
use wharfd_protocol::WorkspacePath;

use super::*;
use crate::api::{Diff, Span};
use crate::checkpoint::testing::{change_randomly, record, shell, take};
use crate::fixture::Fixture;

fn workspace(script: &str) -> Fixture {
    let fixture = Fixture::new();
    shell(&fixture.settings.root, script);
    fixture
}

/// The changed files and the paths left out, each joined by spaces.
fn changes(fixture: &Fixture, span: Span, path: &str) -> [String; 2] {
    let request =
        Diff { spans: vec![span], path: Some(WorkspacePath(path.into())), ..Diff::default() };
    let page = crate::checkpoint::diff(&fixture.jail(), request).unwrap();
    [Vec::from_iter(page.files.into_iter().map(|it| it.path)).join(" "), page.left_out.join(" ")]
}

fn take_paths(fixture: &Fixture, path: &str) -> ObjectName {
    checkpoint(&fixture.jail(), Checkpoint::Paths(vec![WorkspacePath(path.into())])).unwrap()
}

#[test]
fn a_checkpoint_is_the_same_with_and_without_the_cache() {
    for seed in 0..30 {
        let (fixture, mut rng) = (Fixture::new(), Rng::with_seed(seed));
        let mut tree = String::new();
        for _ in 0..5 {
            change_randomly(&mut rng, &fixture.settings.root, 4);
            tree = take(&fixture);
        }
        std::fs::write(fixture.settings.checkpoints.join("cache-2"), "").unwrap();
        assert_eq!(take(&fixture), tree, "seed {seed}");
    }
}

#[test]
fn changes_to_paths_that_are_left_out_are_named() {
    for (start, change, expected) in [
        ("", "echo x > file; mkfifo fifo; mkdir .git; touch .git/x", ["file", ""]),
        ("echo '*.log' > .gitignore", "echo x | tee a.log b", ["b", "a.log"]),
        ("echo out > .gitignore; mkdir out; touch out/a", "echo x > out/a", ["", "out"]),
        ("touch a; git init -q; git add a; echo a > .gitignore", "echo x > a", ["a", ""]),
        ("", "head -c 100 /dev/zero > fits; head -c 101 /dev/zero > large", ["fits", "large"]),
        ("head -c 101 /dev/zero > large", "touch other", ["other", ""]),
    ] {
        let mut fixture = workspace(start);
        fixture.settings.limits.checkpoint_file_bytes = 100;
        assert_eq!(changes(&fixture, record(&fixture, change), "."), expected, "{change}");
    }
}

#[test]
fn raising_a_limit_brings_an_unchanged_file_into_earlier_checkpoints() {
    let mut fixture = Fixture::new();
    fixture.settings.limits.checkpoint_file_bytes = 1;
    let span = record(&fixture, "echo long | tee kept changed");
    fixture.settings.limits.checkpoint_file_bytes = 100;
    fixture.write("changed", "longer");
    take(&fixture);
    assert_eq!(changes(&fixture, span, "."), ["kept", "changed"]);
}

#[test]
fn a_checkpoint_of_some_paths_leaves_the_other_changes_unrecorded() {
    let fixture = workspace("mkdir d; touch d/ours d/theirs gone");
    assert_eq!(unrecorded(&fixture.jail(), ListUnrecorded::default()).unwrap(), None);
    let before = take(&fixture);
    shell(&fixture.settings.root, "echo x | tee d/ours d/theirs; rm gone; mkdir new; touch new/a");
    assert_eq!(changes(&fixture, (before, take_paths(&fixture, "d/ours")), "."), ["d/ours", ""]);
    assert_eq!(
        unrecorded(&fixture.jail(), ListUnrecorded::default()).unwrap().unwrap(),
        ["d/theirs", "gone", "new"]
    );
}

#[test]
fn an_ignored_file_that_a_tool_names_is_included_until_it_is_forgotten() {
    let fixture = workspace("echo .env > .gitignore; echo secret > .env");
    let earlier = take(&fixture);
    let named = take_paths(&fixture, ".env");
    assert_ne!(named, earlier);
    assert_eq!(take(&fixture), named);

    let forget = |earlier: &ObjectName| {
        let paths = vec![WorkspacePath(".env".into())];
        forget_ignored(&fixture.jail(), ForgetIgnored { paths, earlier: Some(earlier.clone()) })
    };
    assert!(!forget(&named).unwrap());
    assert!(forget(&earlier).unwrap());
    assert_eq!(take(&fixture), earlier);
}

#[test]
fn a_catch_up_records_only_the_changes_from_before_each_failure() {
    let fixture = workspace("touch early late unnamed");
    let before = take(&fixture);
    shell(&fixture.settings.root, "echo x | tee early late unnamed");
    let future = SystemTime::now() + std::time::Duration::from_secs(60);
    let failures = [("early", future), ("late", SystemTime::UNIX_EPOCH)];
    let request =
        || CatchUp(failures.map(|(path, time)| (WorkspacePath(path.into()), time)).into());
    let left = || {
        let list = ListUnrecorded { since: Some(before.clone()), after: Some(request()) };
        unrecorded(&fixture.jail(), list).unwrap()
    };
    assert_eq!(left().unwrap(), ["late", "unnamed"]);
    let caught_up = catch_up(&fixture.jail(), request()).unwrap().unwrap();
    assert_eq!(caught_up.disputed, ["late"]);
    assert_eq!(left(), None);
    assert_eq!(changes(&fixture, (before, caught_up.tree), "."), ["early", ""]);
}

#[test]
fn versions_of_a_file_count_by_their_size_on_disk() {
    let mut fixture = workspace("yes | head -c 100000 > log");
    fixture.settings.limits.checkpoint_bytes = 1_000_000;
    let first = take(&fixture);
    for _ in 0..15 {
        record(&fixture, "echo more >> log");
    }
    assert_eq!(changes(&fixture, (first, take(&fixture)), "."), ["log", ""]);
}

#[test]
fn untracked_files_cannot_spend_all_the_bytes() {
    let mut fixture = workspace("seq 500 > tracked; git init -q; git add .");
    fixture.settings.limits.checkpoint_bytes = 1_000_000;
    let bulk = "mkdir bulk; head -c 1500000 /dev/urandom | split -b 5000 - bulk/";
    let span = (record(&fixture, bulk).0, record(&fixture, "echo edit >> tracked").1);
    assert_eq!(changes(&fixture, span.clone(), "tracked"), ["tracked", ""]);
    assert_ne!(changes(&fixture, span, "bulk")[1], "");
}
