use super::*;
use crate::fixture::Fixture;

use Grant::{Read, Write};

/// What the kernel would allow at `path`, for a user whose home is beside the workspace.
fn access(fixture: &Fixture, sandbox: &Sandbox, path: &str) -> Option<Grant> {
    let paths = allowed_paths(
        &fixture.settings,
        sandbox,
        "",
        &fixture.path("../home"),
        &mut Resolver::new(&BTreeSet::new()),
    );
    let path = fixture.path(path);
    let has =
        |wanted: &Grant| paths.iter().any(|(top, grant)| grant == wanted && path.starts_with(top));
    [Write, Read].into_iter().find(has)
}

#[test]
fn a_program_gets_its_workspace_the_toolchains_and_the_grants_and_nothing_else() {
    let fixture = Fixture::new();
    let cases = [
        // The path, the usual access, and the access in a read-only session.
        ("file", Some(Write), Some(Read)),
        ("../borrowed/object", Some(Read), Some(Read)),
        ("../checkpoints/object", None, None),
        ("../home/notes", None, None),
        ("../home/.ssh/id", None, None),
        ("../home/.cargo/bin/cargo", Some(Read), Some(Read)),
        ("../home/.cargo/credentials.toml", None, None),
        ("../readable/file", Some(Read), Some(Read)),
        ("../writable/file", Some(Write), Some(Read)),
        ("../writable/deep/file", Some(Write), Some(Read)),
        ("../writable/deep/private/token", None, None),
    ];
    cases.iter().for_each(|(path, ..)| fixture.write(path, ""));
    let sandbox = Sandbox {
        read: vec![fixture.path("../readable")],
        write: vec![fixture.path("../writable")],
        private: vec![fixture.path("../writable/deep/private")],
        ..Sandbox::default()
    };
    let read_only = Sandbox { read_only: true, ..sandbox.clone() };
    for (path, usual, when_read_only) in cases {
        assert_eq!(access(&fixture, &sandbox, path), usual, "{path}");
        assert_eq!(access(&fixture, &read_only, path), when_read_only, "{path}");
    }
}

#[test]
fn a_repository_around_the_workspace_is_readable_except_for_secrets() {
    let mut fixture = Fixture::new();
    fixture.settings.repository = Some((fixture.path("../"), fixture.path("../.git")));
    let cases = [
        ("../sibling", Some(Read)),
        ("../.git/HEAD", Some(Write)),
        ("../home/.ssh/id", None),
        ("../private/token", None),
    ];
    cases.iter().for_each(|(path, _)| fixture.write(path, ""));
    let sandbox = Sandbox { private: vec![fixture.path("../private")], ..Sandbox::default() };
    for (path, expected) in cases {
        assert_eq!(access(&fixture, &sandbox, path), expected, "{path}");
    }
}

#[test]
fn another_sessions_project_in_a_system_folder_is_excluded() {
    for (workspace, expected) in [
        ("/opt/theirs", true),
        ("/usr/local/src/theirs", true),
        ("/opt", false),
        ("/opt/ours", false),
        ("/opt/ours/part", false),
        ("/srv/theirs", false),
    ] {
        let all = ["/a", workspace, "/z"].map(PathBuf::from).into();
        let others = Vec::from_iter(other_projects(&all, "/opt/ours/part".as_ref()));
        assert_eq!(others, Vec::from_iter(expected.then_some(Path::new(workspace))), "{workspace}");
    }
}

#[test]
fn a_read_only_session_cannot_write_to_the_shared_caches() {
    let fixture = Fixture::new();
    let caches = fixture.path("../caches");
    for read_only in [false, true] {
        let sandbox = Sandbox { read_only, caches: caches.clone(), ..Sandbox::default() };
        let needs =
            Needs { program: "bash", search_path: "", paths: Vec::new(), private_folder: None };
        let Policy { rules, env } = Policy::new(&fixture.settings, &sandbox, needs).unwrap();
        let writable =
            || rules.paths.iter().filter(|(_, grant)| *grant == Write).map(|(path, _)| path);
        assert_eq!(writable().any(|path| path.starts_with(&caches)), !read_only);
        for (name, folder) in env
            .iter()
            .map(|(name, path)| (name, Path::new(path)))
            .filter(|(_, path)| !path.is_file())
        {
            assert!(writable().any(|path| folder.starts_with(path) && path.is_dir()), "{name}");
        }
    }
}
