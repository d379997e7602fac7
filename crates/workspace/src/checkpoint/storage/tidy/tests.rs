use fastrand::Rng;

use super::*;
use crate::checkpoint::storage::objects::Objects;
use crate::checkpoint::storage::{Id, Kind};
use crate::checkpoint::testing::shell;
use crate::fixture::Fixture;

/// Adds `count` packs, and returns the ids of their objects.
fn add_packs(repository: &Path, rng: &mut Rng, count: usize) -> Vec<Id> {
    let mut add = |_| {
        let mut objects = Objects::open(repository).unwrap();
        let mut put = |_| objects.put(Kind::Blob, rng.u128(..).to_string().into()).unwrap();
        let ids = Vec::from_iter((0..40).map(&mut put));
        objects.sync().unwrap();
        ids
    };
    (0..count).flat_map(&mut add).collect()
}

fn pack_files(repository: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(repository.join("objects/pack")).unwrap();
    let mut paths = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
    paths.sort();
    paths
}

fn assert_whole(repository: &Path, ids: &[Id]) {
    let objects = Objects::open(repository).unwrap();
    assert!(ids.iter().all(|id| objects.get(*id).is_ok()));
    shell(repository, "git fsck --strict --no-dangling");
}

#[test]
fn packs_stay_few_and_an_object_is_copied_only_a_few_times() {
    let (mut rng, mut sizes) = (Rng::with_seed(1), Vec::new());
    let (mut added, mut copied) = (0, 0);
    for _ in 0..5000 {
        let size = rng.u64(1000..5000);
        added += size;
        sizes.push(size);
        sizes.sort();
        let merged: u64 = sizes.drain(..count_to_merge(&sizes)).sum();
        copied += merged;
        sizes.extend((merged > 0).then_some(merged));
        assert!(sizes.len() <= MAX_PACKS, "{sizes:?}");
    }
    assert!(copied < 10 * added, "{copied} bytes were copied for {added}");
}

#[test]
fn a_crash_at_any_step_of_a_merge_loses_nothing_and_is_cleaned_up() {
    // Each step names the files of the merged pack, and of the old ones, that the crash leaves.
    for (new, old) in [("pack", "idx pack"), ("idx pack", "idx pack"), ("idx pack", "pack")] {
        let fixture = Fixture::new();
        let repository = &fixture.settings.checkpoints;
        let ids = add_packs(repository, &mut Rng::with_seed(2), MAX_PACKS + 1);
        shell(repository, "cp -r objects/pack old");
        tidy(repository).unwrap();
        assert_eq!(pack_files(repository).len(), 2);
        let crash = format!(
            "mv objects/pack new; mkdir objects/pack; mkdir tmp_a; touch tmp_a/a objects/pack/tmp_b
            for it in {new}; do cp new/*.$it objects/pack; done
            for it in {old}; do cp old/*.$it objects/pack; done"
        );
        shell(repository, &crash);
        assert_whole(repository, &ids);
        tidy(repository).unwrap();
        assert_whole(repository, &ids);
        assert_eq!((pack_files(repository).len(), repository.join("tmp_a").exists()), (2, false));
    }
}

#[test]
fn nothing_is_removed_while_it_is_in_use_or_damaged() {
    let fixture = Fixture::new();
    let repository = &fixture.settings.checkpoints;
    add_packs(repository, &mut Rng::with_seed(3), MAX_PACKS + 1);
    let before = pack_files(repository);
    let reader = Objects::open(repository).unwrap();
    tidy(repository).unwrap();
    drop(reader);

    let mut bytes = fs::read(&before[1]).unwrap();
    bytes[20] ^= 1;
    fs::write(&before[1], bytes).unwrap();
    assert!(tidy(repository).is_err());
    assert_eq!(pack_files(repository), before);
}
