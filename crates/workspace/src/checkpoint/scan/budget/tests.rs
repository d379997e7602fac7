use super::*;
use crate::checkpoint::testing::shell;
use crate::fixture::Fixture;

#[test]
fn past_the_file_limit_there_is_room_only_for_tracked_paths_and_files_beside_them() {
    let fixture = Fixture::new();
    shell(&fixture.settings.root, "mkdir src; touch src/a src/b; git init -q; git add .");
    let (jail, limits) = (fixture.jail(), Limits { checkpoint_files: 10, ..Limits::default() });
    let mut tracked = Tracked::new(&jail);
    tracked.enter(Path::new(""));
    for (files, path, is_folder, has_room) in [
        (9, "bulk/new", false, true),
        (10, "bulk/new", false, false),
        (10, "src/new", true, false),
        (17, "src/new", false, true),
        // The last two places are kept for the two tracked files.
        (18, "src/new", false, false),
        (19, "src/a", false, true),
        (19, "src", true, true),
        (20, "src/a", false, false),
    ] {
        let by_file = SizesByFile::new();
        let mut budget = Budget::new(limits, files, 0, &by_file);
        let added = budget.try_add_path(Path::new(path), is_folder, &tracked);
        assert_eq!(
            (added, budget.files),
            (has_room, files + usize::from(has_room)),
            "{files} {path}"
        );
    }
}

#[test]
fn a_version_fits_if_its_file_leaves_as_much_room_as_it_takes() {
    let fixture = Fixture::new();
    let objects = Objects::open(&fixture.settings.checkpoints).unwrap();
    let limits = Limits { checkpoint_bytes: 800, ..Limits::default() };
    // The total used, this file's part of it, and the largest size that fits without and with priority.
    for (total, earlier, largest) in
        [(0, 0, [350, 400]), (200, 0, [250, 300]), (200, 200, [150, 200]), (700, 0, [0, 50])]
    {
        let by_file = [(b"file".into(), earlier)].into();
        let budget = Budget::new(limits, 0, total, &by_file);
        for (has_priority, largest) in [false, true].into_iter().zip(largest) {
            let fits = |size| budget.fits(&objects, Path::new("file"), size, || has_priority);
            assert!(fits(largest) && !fits(largest + 1) && !fits(u64::MAX), "{total} {earlier}");
        }
    }
}
