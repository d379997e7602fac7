use std::path::PathBuf;

use fastrand::Rng;

use super::{plan, restore};
use crate::api::{Checkpoint, MakePlan, Merge, Planned, Restore};
use crate::checkpoint::checkpoint;
use crate::checkpoint::testing::{Contents, change_randomly, contents, record, shell, take};
use crate::error::{ErrorKind, Result};
use crate::fixture::Fixture;

/// Every table starts from these files.
const START: &str = "seq 9 > f; mkdir d; echo x > d/g; echo '*.log' > .gitignore";

fn run(fixture: &Fixture, planned: &Planned, folder: Option<PathBuf>) -> Result<()> {
    restore(&fixture.jail(), Restore { plan: planned.plan.clone(), folder })
}

/// The contents that a script leaves when it is run after `START`.
fn after_start(script: &str) -> Contents {
    let fixture = Fixture::new();
    shell(&fixture.settings.root, &format!("{START}; {script}"));
    contents(&fixture.settings.root)
}

/// Plans a restore and runs it. `expected` is a script for `after_start`, or the paths in conflict.
fn check(
    fixture: &Fixture,
    request: MakePlan,
    expected: std::result::Result<&str, &str>,
    case: &str,
) {
    let into =
        if let MakePlan::Merge(Merge { into, .. }) = &request { Some(into.clone()) } else { None };
    let target = into.clone().unwrap_or(fixture.settings.root.clone());
    let before = contents(&target);
    let planned = plan(&fixture.jail(), request);
    assert_eq!(contents(&target), before, "{case}: planning changed the folder");
    match (planned, expected) {
        (Ok(planned), Ok(script)) => {
            run(fixture, &planned, into).unwrap();
            assert_eq!(contents(&target), after_start(script), "{case}");
        }
        (Err(error), Err(paths)) => {
            assert_eq!(error.kind, ErrorKind::Conflict, "{case}: {error}");
            assert!(error.message.contains(&format!(": {paths}. ")), "{case}: {error}");
        }
        (planned, _) => panic!("{case}: {:?}", planned.map(|it| it.files)),
    }
}

#[test]
fn an_undo_restores_the_sessions_paths_unless_someone_else_changed_them() {
    for (ours, theirs, expected) in [
        ("echo new > f; rm -r d; touch added", "", Ok("")),
        ("echo new > f", "echo theirs > d/g", Ok("echo theirs > d/g")),
        ("echo new > f", "seq 9 > f", Ok("")),
        ("rm f; mkdir f; touch f/in; rm -r d; ln -s f d", "", Ok("")),
        ("mkdir new; touch new/ours", "touch new/theirs", Ok("mkdir new; touch new/theirs")),
        ("chmod 700 d", "rm -r d", Ok("rm -r d")),
        ("touch a.log", "", Ok("touch a.log")),
        ("sed -i 1d f", "echo 10 >> f", Err("f")),
        ("echo new > f", "chmod +x f", Err("f")),
        ("echo new | tee f d/g", "rm f d/g", Err("d/g, f")),
        ("rm d/g", "rmdir d; touch d", Err("d/g")),
    ] {
        let fixture = Fixture::new();
        shell(&fixture.settings.root, START);
        let span = record(&fixture, ours);
        shell(&fixture.settings.root, theirs);
        check(&fixture, MakePlan::Undo(vec![span]), expected, &format!("{ours} | {theirs}"));
    }
}

#[test]
fn an_undo_does_not_erase_an_edit_that_was_made_between_its_spans() {
    let fixture = Fixture::new();
    shell(&fixture.settings.root, START);
    let first = record(&fixture, "echo ours >> f");
    record(&fixture, "echo theirs >> f");
    let second = record(&fixture, "echo ours >> f");
    check(&fixture, MakePlan::Undo(vec![first, second]), Err("f"), "an edit in the gap");
}

/// A clone of the folder `../source`, with its first checkpoint taken.
fn clone_with(start: &str, file_bytes: u64) -> Fixture {
    let mut fixture = Fixture::new();
    fixture.settings.limits.checkpoint_file_bytes = file_bytes;
    shell(&fixture.settings.root, start);
    shell(&fixture.path("../source"), start);
    checkpoint(&fixture.jail(), Checkpoint::Everything).unwrap();
    fixture
}

fn merge_of(fixture: &Fixture, script: &str) -> MakePlan {
    MakePlan::Merge(Merge {
        span: record(fixture, script),
        into: fixture.path("../source"),
        ..Merge::default()
    })
}

#[test]
fn an_apply_merges_the_clones_changes_with_the_sources() {
    for (ours, theirs, expected) in [
        ("echo new > f; rm -r d", "touch other", Ok("echo new > f; rm -r d; touch other")),
        ("sed -i 1d f", "echo 10 >> f", Ok("seq 2 10 > f")),
        ("chmod +x f", "echo new > f", Ok("chmod +x f; echo new > f")),
        ("echo same > new; rm f", "echo same > new; rm f", Ok("echo same > new; rm f")),
        ("rm -r d", "touch d/theirs", Ok("rm d/g; touch d/theirs")),
        ("touch a.log b", "", Ok("touch b")),
        ("echo ours > f", "echo theirs > f", Err("f")),
        ("echo ours > new", "echo theirs > new", Err("new")),
        ("rm f", "echo 10 >> f", Err("f")),
        ("echo 10 >> f", "rm f", Err("f")),
        ("touch d/new", "mv d moved; ln -s moved d", Err("d/new")),
    ] {
        let fixture = clone_with(START, 100);
        shell(&fixture.path("../source"), theirs);
        check(&fixture, merge_of(&fixture, ours), expected, &format!("{ours} | {theirs}"));
    }
}

#[test]
fn an_apply_fails_only_for_a_skipped_file_that_the_source_needs() {
    for (ours, theirs, expected) in [
        ("touch -d 2020-01-01 large", "", Ok(())),
        ("echo more >> large", "echo more >> large", Ok(())),
        ("rm large", "rm large", Ok(())),
        ("echo more >> large", "", Err(ErrorKind::TooLarge)),
        ("cp large new", "", Err(ErrorKind::TooLarge)),
    ] {
        let fixture = clone_with("seq 100 > large", 100);
        shell(&fixture.path("../source"), theirs);
        let planned = plan(&fixture.jail(), merge_of(&fixture, ours));
        assert_eq!(planned.map(drop).map_err(|error| error.kind), expected, "{ours} | {theirs}");
    }
}

#[test]
fn an_edit_after_planning_is_merged_or_else_the_apply_is_rolled_back() {
    for (edit, expected, is_applied) in [
        ("echo 10 >> f", "echo new > d/g; touch e; seq 2 10 > f", true),
        ("echo theirs > f", "echo theirs > f", false),
        ("rm f", "rm f", false),
    ] {
        let (fixture, ours) = (clone_with(START, 100), "echo new > d/g; touch e; sed -i 1d f");
        let source = fixture.path("../source");
        let planned = plan(&fixture.jail(), merge_of(&fixture, ours)).unwrap();
        shell(&source, edit);
        match run(&fixture, &planned, Some(source.clone())) {
            Ok(()) => assert!(is_applied, "{edit}"),
            Err(error) => assert!(
                !is_applied && error.message.ends_with("Nothing was changed."),
                "{edit}: {error}"
            ),
        }
        assert_eq!(contents(&source), after_start(expected), "{edit}");
    }
}

#[test]
fn a_restore_undoes_any_change_and_can_be_repeated_and_undone() {
    for seed in 0..30 {
        let (fixture, mut rng) = (Fixture::new(), Rng::with_seed(seed));
        let root = &fixture.settings.root;
        let [(first, original), (second, changed)] = [(); 2].map(|()| {
            change_randomly(&mut rng, root, 10);
            (take(&fixture), contents(root))
        });
        let undo = plan(&fixture.jail(), MakePlan::Undo(vec![(first.clone(), second.clone())]));
        let undo = undo.unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        // A host that crashed before it logged the outcome runs the plan again.
        for _ in 0..2 {
            run(&fixture, &undo, None).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
            assert_eq!(contents(root), original, "seed {seed}");
        }
        let recorded = checkpoint(&fixture.jail(), Checkpoint::Plan(undo.plan)).unwrap();
        assert_eq!(recorded, first, "seed {seed}");

        let redo = plan(&fixture.jail(), MakePlan::Undo(vec![(second, first)])).unwrap();
        run(&fixture, &redo, None).unwrap();
        assert_eq!(contents(root), changed, "seed {seed}");
    }
}

#[test]
fn an_apply_to_an_unchanged_source_makes_it_equal_to_the_clone() {
    for seed in 0..30 {
        let (fixture, mut rng) = (Fixture::new(), Rng::with_seed(seed));
        let (root, source) = (&fixture.settings.root, fixture.path("../source"));
        std::fs::create_dir(&source).unwrap();
        change_randomly(&mut rng.clone(), &source, 10);
        change_randomly(&mut rng, root, 10);
        let before = take(&fixture);
        change_randomly(&mut rng, root, 10);
        let request = MakePlan::Merge(Merge {
            span: (before, take(&fixture)),
            into: source.clone(),
            ..Merge::default()
        });
        plan(&fixture.jail(), request)
            .and_then(|planned| run(&fixture, &planned, Some(source.clone())))
            .unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert_eq!(contents(&source), contents(root), "seed {seed}");
    }
}
