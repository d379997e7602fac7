//! A checkpoint that relies on the watcher must equal one that looks at everything.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::Arc;

use fastrand::Rng;
use wharfd_protocol::WorkspacePath;

use super::workspace;
use crate::api::{Checkpoint, ForgetIgnored};
use crate::checkpoint::marks::Marks;
use crate::checkpoint::scan::memory::Memory;
use crate::checkpoint::scan::node::Node;
use crate::checkpoint::scan::run::Run;
use crate::checkpoint::scan::scope::Scope;
use crate::checkpoint::scan::{forget, take};
use crate::checkpoint::testing::{change_randomly, random_path, remove, shell};
use crate::fixture::Fixture;
use crate::fs::jail::Jail;
use crate::os::linux::Inotify;
use crate::settings::Settings;

/// A process that has just started. Nothing reads its events between checkpoints, so its queue can overflow.
fn process(inotify: &Arc<Inotify>) -> Memory {
    let inotify = inotify.clone();
    Memory::new(move || Some(inotify.clone()))
}

/// Takes a whole checkpoint, and compares it with what full scans make of a copy of the cache's file.
fn assert_exact(fixture: &Fixture, memory: &Memory, context: &str) {
    let checkpoints = fixture.path("../oracle");
    fs::create_dir_all(&checkpoints).unwrap();
    let _ = fs::copy(fixture.settings.checkpoints.join("cache-2"), checkpoints.join("cache-2"));
    let (mut settings, blind) =
        (Settings { checkpoints, ..fixture.settings.clone() }, Memory::new(|| None));
    settings.limits.watch_seconds = 0;
    let scan = |jail: &Jail, memory| {
        let mut run = Run::begin(jail, memory).unwrap();
        run.scan(&mut Scope::default()).unwrap();
        let found = listing(run.root().unwrap(), "");
        run.finish();
        found
    };
    let (found, oracle) = (scan(&fixture.jail(), memory), Jail::open(&settings).unwrap());
    // Reading new files again would hide a change to them that the watcher has missed.
    let mut state = memory.take(&fixture.settings.checkpoints).unwrap();
    state.watcher.unsettled.clear();
    memory.put(&fixture.settings.checkpoints, state);
    if found != scan(&oracle, &blind) {
        // A new hard link causes a second scan, which may use room that the first one has freed.
        let expected = scan(&oracle, &blind);
        let [extra, missing] =
            [found.difference(&expected), expected.difference(&found)].map(Vec::from_iter);
        assert!(found == expected, "{context}\nextra: {extra:#?}\nmissing: {missing:#?}");
    }
}

fn listing(node: &Node, path: &str) -> BTreeSet<String> {
    let path = format!("{path}/{:.20}", String::from_utf8_lossy(&node.name));
    let below = node.children.iter().flat_map(|child| listing(child, &path));
    let (entry, is_ignored, included) = (node.entry, node.is_ignored, node.included);
    below
        .chain([format!("{path} {:o} {} {is_ignored} {included}", entry.mode, entry.id.name())])
        .collect()
}

/// Maps a file that is not empty, and runs `act` with a function that sets the file's first byte.
#[allow(unsafe_code, reason = "only a raw mapping writes a file without a system call")]
fn with_mapping(path: &Path, act: impl FnOnce(&dyn Fn(u8))) {
    let file = File::options().read(true).write(true).open(path).unwrap();
    let (access, null) = (libc::PROT_READ | libc::PROT_WRITE, std::ptr::null_mut());
    // SAFETY: the mapping is new, and only its first byte is used, which the file has.
    unsafe {
        let start = libc::mmap(null, 1, access, libc::MAP_SHARED, file.as_raw_fd(), 0);
        assert_ne!(start, libc::MAP_FAILED);
        drop(file);
        act(&|byte| start.cast::<u8>().write_volatile(byte));
        libc::munmap(start, 1);
    }
}

fn overflow_the_queue(root: &Path) {
    let most = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap();
    let files = ["x", "y"].map(|name| File::create(root.join(name)).unwrap());
    // The kernel joins two events in a row if they are equal.
    (0..=most.trim().parse().unwrap()).for_each(|n: usize| files[n % 2].set_len(0).unwrap());
}

/// Makes one change, and says which. It makes either hard links or ignore rules, because no watcher hears
/// of a write through an ignored name.
fn change(rng: &mut Rng, fixture: &Fixture, memory: &Memory, makes_links: bool) -> String {
    let (root, jail) = (&fixture.settings.root, fixture.jail());
    let (path, other) = (random_path(rng, root), random_path(rng, root));
    let is_file = path.symlink_metadata().is_ok_and(|it| it.is_file() && it.len() > 0);
    let (kind, inside) = (rng.u8(..24), path.strip_prefix(root).unwrap());
    let rules =
        rng.choice(["", "a", "a.txt", "c*/\n!a/c d", "/a/*\n!/a/a", "*\n!*/\n!a.txt"]).unwrap();
    let named = vec![WorkspacePath(inside.display().to_string())];
    // A change may fail, as when a folder is moved into itself.
    match kind {
        0..3 => _ = fs::rename(&path, &other),
        3 => _ = fs::rename(&path, fixture.path("../outside")),
        4 => _ = fs::rename(fixture.path("../outside"), &path),
        5 | 8..12 if makes_links => {
            _ = fs::hard_link(&path, &other);
            if rng.bool() {
                let named = other.strip_prefix(root).unwrap().display().to_string();
                take(&jail, memory, &Checkpoint::Paths(vec![WorkspacePath(named)])).unwrap();
            }
            // A link that is gone again before the next checkpoint leaves no trace.
            assert_exact(fixture, memory, &format!("after a link from {path:?} to {other:?}"));
        }
        6 if is_file => with_mapping(&path, |set| set(rng.u8(..))),
        7 => {
            remove(&path);
            let deep = path.join("a/".repeat(rng.choice([2, 5, 110]).unwrap()));
            _ = fs::create_dir_all(&deep).and_then(|()| fs::write(deep.join("a.txt"), "deep"));
        }
        8 | 9 => _ = fs::write(path.with_file_name(".gitignore"), rules),
        10 => _ = fs::write(fixture.path("../.git/info/exclude"), rules),
        11 => _ = fs::write(root.join(".git/info/exclude"), rules),
        12 => shell_quietly(root, rng.choice(["git add -Af .", "git read-tree --empty"]).unwrap()),
        13 => shell_quietly(path.parent().unwrap(), "git init --template=; mkdir .git/info"),
        14 => remove(&path.with_file_name(".git")),
        15 => (0..70).for_each(|n| _ = fs::write(path.with_file_name(n.to_string()), "")),
        16 | 17 => {
            let earlier = take(&jail, memory, &Checkpoint::Paths(Vec::new())).ok();
            take(&jail, memory, &Checkpoint::Paths(named.clone())).unwrap();
            if kind == 17 {
                forget(&jail, memory, ForgetIgnored { paths: named, earlier }).unwrap();
            }
        }
        18 if rng.u8(..8) == 0 => overflow_the_queue(root),
        _ => change_randomly(rng, root, 1),
    }
    format!("{kind} at {inside:?}")
}

fn shell_quietly(folder: &Path, script: &str) {
    shell(folder, &format!("({script}) >/dev/null 2>&1 || true"));
}

#[test]
fn every_checkpoint_equals_a_full_scan() {
    let [plenty, few] = [usize::MAX, 3].map(|max_watches| Inotify::new(max_watches).unwrap());
    let scale = std::env::var("WHARF_FUZZ_SCALE").map_or(1, |it| it.parse().unwrap());
    for seed in 0..40 * scale {
        let (mut fixture, mut rng) = (Fixture::new(), Rng::with_seed(seed));
        let settings = &mut fixture.settings;
        if rng.bool() {
            let top = settings.root.with_file_name("").components().as_path().to_owned();
            settings.repository = Some((top.clone(), top.join(".git")));
        }
        shell(settings.top(), "git init -q --template=; mkdir .git/info");
        // No watcher hears of a link whose new name is left out for lack of room.
        let (makes_links, room) = (seed % 7 < 2, rng.choice([12, 1000, 1000]).unwrap());
        settings.limits.checkpoint_files = if makes_links { usize::MAX } else { room };
        settings.limits.checkpoint_file_bytes = rng.choice([300, 1 << 20]).unwrap();
        let inotify = if seed % 5 == 0 { &few } else { &plenty };
        // In a pod, two processes take turns.
        let (mut processes, mut steps) = ([process(inotify), process(inotify)], Vec::new());
        if seed % 4 == 0 {
            change_randomly(&mut rng, &fixture.settings.root, 8);
            Run::begin(&fixture.jail(), &processes[0]).and_then(|run| run.prepare(false)).unwrap();
        }
        for _ in 0..25 {
            let memory = &mut processes[usize::from(seed % 3 == 0 && rng.bool())];
            for _ in 0..rng.usize(..4) {
                steps.push(change(&mut rng, &fixture, memory, makes_links));
                if rng.u8(..25) == 0 {
                    steps.push("restart".into());
                    memory.take(&fixture.settings.checkpoints);
                }
            }
            assert_exact(&fixture, memory, &format!("seed {seed}: {steps:?}"));
            steps.push("checkpoint".into());
        }
        processes.iter().for_each(|memory| drop(memory.take(&fixture.settings.checkpoints)));
    }
}

/// Takes checkpoints until no file is too new for its stat hash to be trusted.
fn settle(fixture: &Fixture, memory: &Memory) {
    let began = std::time::Instant::now();
    while !marks(fixture, memory).is_empty() {
        take(&fixture.jail(), memory, &Checkpoint::Whole).unwrap();
        assert!(began.elapsed().as_secs() < 20, "{:?}", marks(fixture, memory));
    }
}

fn marks(fixture: &Fixture, memory: &Memory) -> Marks {
    let jail = fixture.jail();
    let run = Run::begin(&jail, memory).unwrap();
    run.finish();
    let state = memory.take(&fixture.settings.checkpoints).unwrap();
    let marks = state.watcher.marks.clone();
    memory.put(&fixture.settings.checkpoints, state);
    marks
}

#[test]
fn only_what_has_changed_is_looked_at() {
    let memory = process(&Inotify::new(usize::MAX).unwrap());
    let fixture = workspace(
        "git init -q; mkdir -p a/b out/deep; touch a/b/c a/d out/e; echo out > .gitignore; git add .",
    );
    for (script, expected) in [
        ("cat a/d; git status -s; git -c user.name=a -c user.email=a@b commit -qm a", &[][..]),
        ("echo x > a/b/c", &["a/b/c"]),
        ("mv a/b a/f", &["a/b", "a/f"]),
        ("echo x > a/f/c", &["a/f/c"]),
        ("touch out/deep/{1,2,3}", &["out"]),
        ("git add -f out/e", &["out/e"]),
        ("echo d > a/.gitignore", &["a"]),
        ("echo g >> .git/info/exclude", &[""]),
    ] {
        settle(&fixture, &memory);
        shell(&fixture.settings.root, script);
        assert_eq!(marks(&fixture, &memory), Marks::from_iter(expected), "{script}");
    }
}

#[test]
fn a_write_through_a_mapping_that_leaves_the_times_alone_is_found_at_the_unmapping() {
    let (memory, fixture) = (process(&Inotify::new(usize::MAX).unwrap()), workspace("echo 0 > db"));
    let take = || take(&fixture.jail(), &memory, &Checkpoint::Whole).unwrap();
    with_mapping(&fixture.path("db"), |set| {
        set(b'1');
        settle(&fixture, &memory);
        set(b'2');
    });
    let found = take();
    fs::remove_file(fixture.settings.checkpoints.join("cache-2")).unwrap();
    assert_eq!(found, take());
}

#[test]
fn a_cache_that_is_cut_short_gives_an_earlier_checkpoint_or_none() {
    let (blind, fixture) = (Memory::new(|| None), workspace("touch a"));
    let (jail, file) = (fixture.jail(), fixture.settings.checkpoints.join("cache-2"));
    let mut trees = vec![None];
    for script in ["", "mkdir b; touch b/c", "rm a"] {
        shell(jail.root, script);
        trees.push(Some(take(&jail, &blind, &Checkpoint::Whole).unwrap()));
    }
    let bytes = fs::read(&file).unwrap();
    let mut found = Vec::from_iter((0..=bytes.len()).map(|len| {
        fs::write(&file, &bytes[..len]).unwrap();
        blind.take(&fixture.settings.checkpoints);
        Run::begin(&jail, &blind).unwrap().root().map(|root| root.entry.id.name())
    }));
    found.dedup();
    assert_eq!(found, trees);
}
