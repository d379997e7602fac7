use fastrand::Rng;

use super::*;
use crate::fixture::Fixture;

use ErrorKind::{Invalid, NotFound, NotText, Outside};

fn fixture() -> Fixture {
    let fixture = Fixture::new();
    fixture.shell(
        "mkdir -p a/b ../outside; touch file; mkfifo fifo
         ln -s a/b deep; ln -s $PWD/file absolute; ln -s ../workspace/a back; ln -s new dangling
         ln -s ../outside out; ln -s ../missing dangling-out; ln -s loop loop",
    );
    fixture
}

fn path(text: &str) -> WorkspacePath {
    WorkspacePath(text.into())
}

#[test]
fn a_path_resolves_to_its_target_inside_the_root_or_is_refused() {
    let fixture = fixture();
    let root = fixture.settings.root.display();
    for (written, expected) in [
        ("", Ok("")),
        ("./a//b/", Ok("a/b")),
        ("new/../file", Ok("file")),
        ("../workspace/file", Ok("file")),
        (&format!("{root}/file"), Ok("file")),
        ("deep/new", Ok("a/b/new")),
        // As in the kernel, `..` applies to the symlink's target.
        ("deep/..", Ok("a")),
        ("absolute", Ok("file")),
        ("back", Ok("a")),
        ("dangling", Ok("new")),
        ("~", Ok("~")),
        ("..", Err(Outside)),
        ("a/../../outside", Err(Outside)),
        ("/", Err(Outside)),
        (&format!("{root}-2/file"), Err(Outside)),
        ("out/file", Err(Outside)),
        ("dangling-out", Err(Outside)),
        ("~/file", Err(Outside)),
        ("loop", Err(Invalid)),
        ("a\0b", Err(Invalid)),
        (&"a/".repeat(2049), Err(Invalid)),
    ] {
        let resolved = fixture.jail().resolve(&path(written)).map_err(|error| error.kind);
        assert_eq!(resolved, expected.map(PathBuf::from), "{written}");
    }
}

#[test]
fn an_entry_is_the_symlink_itself_and_never_the_root() {
    let fixture = fixture();
    for (written, expected) in [
        ("out", Ok("out")),
        ("loop", Ok("loop")),
        ("deep/new", Ok("a/b/new")),
        ("out/file", Err(Outside)),
        (".", Err(Invalid)),
        ("a/..", Err(Invalid)),
        ("../workspace", Err(Invalid)),
    ] {
        let resolved = fixture.jail().resolve_entry(&path(written)).map_err(|error| error.kind);
        assert_eq!(resolved, expected.map(PathBuf::from), "{written}");
    }
}

#[test]
fn an_existing_path_resolves_as_the_kernel_resolves_it() {
    let (fixture, mut rng) = (fixture(), Rng::with_seed(1));
    let (jail, mut compared) = (fixture.jail(), 0);
    let names = ["..", "..", ".", "a", "b", "deep", "back", "out", "absolute", "workspace"];
    for _ in 0..5000 {
        let written =
            Vec::from_iter((0..rng.usize(1..6)).map(|_| rng.choice(names).unwrap())).join("/");
        let Ok(real) = jail.root.join(&written).canonicalize() else { continue };
        let resolved = jail.resolve(&path(&written)).ok();
        assert_eq!(resolved.as_deref(), real.strip_prefix(jail.root).ok(), "{written}");
        compared += 1;
    }
    assert!(compared > 500);
}

#[test]
fn only_a_regular_file_inside_the_root_is_opened() {
    let fixture = fixture();
    let open =
        |path: &str| fixture.jail().open_file(path.as_ref(), path).err().map(|error| error.kind);
    for (path, expected) in
        [("file", None), ("a", Some(Invalid)), ("fifo", Some(NotText)), ("new", Some(NotFound))]
    {
        assert_eq!(open(path), expected, "{path}");
    }
    // This is what a path looks like if its folder becomes a symlink after it was resolved.
    fixture.write("../outside/secret", "");
    assert!(open("out/secret").is_some());
}

#[test]
fn a_root_that_was_replaced_by_a_symlink_counts_as_removed() {
    let fixture = fixture();
    fixture.shell("cd ..; mv workspace moved; ln -s outside workspace");
    assert_eq!(Jail::open(&fixture.settings).err().unwrap().kind, NotFound);
}
