use std::fs;
use std::path::{Path, PathBuf};

use fastrand::Rng;

use super::objects::Objects;
use super::placeholders::{BACKFILLS, CONTENT_HASHES};
use super::plan::{Step, read_plan, write_plan};
use super::tree::{self, Entry};
use super::{Id, Kind};
use crate::checkpoint::testing::{record, shell};
use crate::fixture::Fixture;

fn open(fixture: &Fixture) -> Objects {
    Objects::open(&fixture.settings.checkpoints).unwrap()
}

fn files_in(objects: &Objects, folder: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(objects.folder.join("objects").join(folder)).unwrap();
    let mut paths = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
    paths.sort();
    paths
}

fn file(content: &str) -> Entry {
    Entry::new(0o100_644, Id::of(Kind::Blob, content.as_bytes()))
}

#[test]
fn ids_are_those_that_git_gives() {
    for (kind, bytes, name) in [
        (Kind::Blob, "", "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"),
        (Kind::Blob, "hello\n", "ce013625030ba8dba906f756967f9e9ca394464a"),
        (Kind::Tree, "", "4b825dc642cb6eb9a060e54bf8d69288fbee4904"),
    ] {
        assert_eq!(Id::of(kind, bytes.as_bytes()).name(), name);
        assert_eq!(Id::parse(name).unwrap().name(), name);
    }
    assert!(Id::parse("e69de29").is_err());
}

#[test]
fn objects_are_read_back_from_one_pack() {
    for (count, pack_files) in [(0, 0), (1, 2), (300, 2)] {
        let (fixture, mut rng) = (Fixture::new(), Rng::with_seed(count));
        // These sizes are on both sides of the first steps in the length of a pack entry's header.
        let sizes = [0, 15, 16, 2047, 2048].into_iter().chain(20..);
        let blobs = Vec::from_iter(sizes.take(count as usize).map(|size| {
            let mut bytes = vec![0; size];
            rng.fill(&mut bytes);
            bytes
        }));
        let mut objects = open(&fixture);
        let ids =
            Vec::from_iter(blobs.iter().map(|it| objects.put(Kind::Blob, it.clone()).unwrap()));
        objects.sync().unwrap();
        assert_eq!(files_in(&objects, "pack").len(), pack_files);

        let reopened = open(&fixture);
        for (id, blob) in ids.iter().zip(&blobs) {
            assert!(reopened.has(*id) && reopened.get(*id).unwrap() == *blob, "{count} objects");
        }
        assert!(!reopened.has(Id::default()) && reopened.get(Id::default()).is_err());
        shell(&objects.folder, "git fsck --strict --no-dangling");
    }
}

#[test]
fn git_reads_the_checkpoints() {
    let fixture = Fixture::new();
    shell(&fixture.settings.root, "seq 100 | split -l 1 - f; mkdir f; echo deep > f/g; touch f.x");
    let (_, last) = record(&fixture, "echo words > later");
    let read = format!(
        "git fsck --strict --no-dangling; git verify-pack objects/pack/*.idx
         git show {last}:later {last}:f/g"
    );
    assert_eq!(shell(&fixture.settings.checkpoints, &read), "words\ndeep\n");
}

#[test]
fn content_counts_once_by_its_size_on_disk() {
    let fixture = Fixture::new();
    let mut objects = open(&fixture);
    let [id, _] = [(); 2].map(|()| objects.put(Kind::Blob, vec![b'x'; 10_000]).unwrap());
    assert_eq!(objects.added(), 10_000);
    objects.sync().unwrap();
    assert!(objects.added() < 1000 && objects.added() == objects.added_size(id));
    let files = files_in(&objects, "pack").into_iter().map(|it| it.metadata().unwrap().len());
    assert_eq!(objects.packed_size(), files.sum::<u64>());

    let mut reopened = open(&fixture);
    reopened.put(Kind::Blob, vec![b'x'; 10_000]).unwrap();
    assert_eq!(reopened.added(), 0);
}

#[test]
fn a_damaged_pack_index_is_an_error_and_never_gives_other_content() {
    let fixture = Fixture::new();
    let mut objects = open(&fixture);
    let ids = Vec::from_iter((0..40).map(|n| objects.put(Kind::Blob, vec![n]).unwrap()));
    objects.sync().unwrap();
    let path = &files_in(&objects, "pack")[0];
    let mut index = fs::read(path).unwrap();
    let offsets = 8 + 256 * 4 + 40 * (20 + 4);

    index[offsets..offsets + 40 * 4].rotate_left(4);
    fs::write(path, &index).unwrap();
    let reopened = open(&fixture);
    assert!(ids.iter().all(|id| reopened.get(*id).is_err()));

    fs::write(path, &index[..offsets]).unwrap();
    assert!(Objects::open(&objects.folder).is_err());
}

#[test]
fn a_tree_keeps_every_kind_of_entry_in_gits_order() {
    let fixture = Fixture::new();
    let (mut objects, id) = (open(&fixture), file("").id);
    let entries = [
        (&b"a b"[..], Entry::new(0o100_600, id)),
        (b"a.txt", Entry::new(0o120_777, id)),
        (b"a", Entry::new(0o040_755, id)),
        (b"a0", Entry::new(0o040_700, id)),
        (b"b", Entry::ignored(1, Some(2))),
        (b"c", Entry::skipped(3)),
        (b"\xff", Entry::ABSENT),
    ];
    let root = objects.put(Kind::Tree, tree::encode(entries.into_iter().rev())).unwrap();
    objects.sync().unwrap();
    assert_eq!(tree::read(&objects, root).unwrap(), entries.map(|(name, it)| (name.into(), it)));
}

#[test]
fn placeholders_say_why_a_path_was_left_out() {
    for (entry, is_ignored, is_skipped) in [
        (Entry::IGNORED, true, false),
        (Entry::ignored(1, None), true, false),
        (Entry::skipped(1), false, true),
        (Entry::ABSENT, false, false),
    ] {
        assert!(entry.is_placeholder());
        assert_eq!((entry.is_ignored(), entry.is_skipped()), (is_ignored, is_skipped));
    }
    let sampled = Entry::ignored(1, Some(2 << 32));
    assert!(sampled.differs_only_in_sampling(Entry::ignored(1, None)));
    assert!(!sampled.differs_only_in_sampling(Entry::ignored(3, None)));
    assert!(!sampled.differs_only_in_sampling(Entry::ignored(1, Some(4 << 32))));
}

#[test]
fn a_tree_without_some_paths_equals_a_checkpoint_without_them() {
    let fixture = Fixture::new();
    shell(&fixture.settings.root, "mkdir -p a/b c; touch a/b/x a/b/y a/z c/w top");
    let (before, after) = record(&fixture, "rm -r a/b/x c");
    let paths = ["a/b/x", "c", "c/w", "missing", "top/below"].map(Path::new);
    let pruned = tree::without(&mut open(&fixture), Id::parse(&before).unwrap(), &paths);
    assert_eq!(pruned.unwrap().name(), after);
}

#[test]
fn a_plan_keeps_its_stored_form() {
    let fixture = Fixture::new();
    let mut objects = open(&fixture);
    let to = Some(Entry::new(0o100_644, Id([1; 20])));
    let id = write_plan(&mut objects, &[Step { path: b"a".into(), from: None, to }]).unwrap();
    let stored = format!(
        r#"[{{"path":[97],"from":null,"to":{{"mode":33188,"id":[{}]}}}}]"#,
        ["1"; 20].join(",")
    );
    assert_eq!(objects.get(id).unwrap(), stored.as_bytes());
    assert_eq!(read_plan(&objects, &id.name()).unwrap()[0].to, to);
}

#[test]
fn a_placeholder_table_adds_and_removes_rows_and_ignores_a_damaged_file() {
    let fixture = Fixture::new();
    let objects = open(&fixture);
    let [one, two] = [1, 2].map(|n| (Entry::skipped(n).id, file(&n.to_string())));
    BACKFILLS.add(&objects, &[one, two]).unwrap();
    CONTENT_HASHES.add(&objects, &[one]).unwrap();
    BACKFILLS.remove(&objects, &[one.0]).unwrap();
    assert_eq!(BACKFILLS.read(&objects), [two].into());
    assert_eq!(CONTENT_HASHES.read(&objects), [one].into());

    fs::copy(&files_in(&objects, "fingerprints")[0], &files_in(&objects, "revealed")[0]).unwrap();
    assert!(BACKFILLS.read(&objects).is_empty());
}
