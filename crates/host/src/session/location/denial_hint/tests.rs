use super::*;

#[test]
fn a_hint_names_only_the_settings_that_could_have_caused_the_output() {
    let settings = ["[grants]", "read_only", "network = false"];
    for (output, read_only, has_network, named) in [
        ("touch: x: Permission denied", false, true, [true, false, false]),
        ("Error: EACCES", true, true, [false, true, false]),
        ("touch: a/x: Read-only file system", true, true, [false, true, false]),
        ("socket: Operation not permitted", false, false, [true, false, true]),
        ("Could not resolve host", false, false, [false, false, true]),
        ("Could not resolve host", false, true, [false; 3]),
        ("error: gpg failed to sign the data", false, true, [true, false, false]),
        ("2 tests failed", true, false, [false; 3]),
    ] {
        let network = if has_network { Network::Direct } else { Network::Off };
        let hidden = &Hidden::default();
        let hint =
            Circumstances { workspace: "/w".as_ref(), hidden, read_only, network }.hint(output);
        assert_eq!(hint.is_some(), named.contains(&true), "{output}");
        let hint = hint.unwrap_or_default();
        assert_eq!(settings.map(|setting| hint.contains(setting)), named, "{output}");
    }
}

#[test]
fn a_hint_names_a_path_that_was_denied_or_that_exists_only_outside_the_sandbox() {
    let top = tempfile::tempdir().unwrap();
    let (workspace, notes) = (top.path().join("workspace"), top.path().join("notes"));
    std::fs::write(&notes, "").unwrap();
    let circumstances = Circumstances {
        workspace: &workspace,
        hidden: &Hidden::default(),
        read_only: false,
        network: Network::Direct,
    };
    for (line, path) in [
        ("cat: ../notes: No such file or directory", Some(&*notes)),
        (
            &format!("Error: ENOENT: no such file or directory, open '{}'", notes.display()),
            Some(&notes),
        ),
        ("PermissionError: [Errno 13] Permission denied: '/dev/shm'", Some("/dev/shm".as_ref())),
        ("/run/script: line 1: /etc/x: Read-only file system", Some("/etc/x".as_ref())),
        ("/run/script: line 1: x: Permission denied", None),
        ("cat: ../absent: No such file or directory", None),
        ("cat: src/main.rs: Permission denied", None),
        ("/usr/bin/env: 'node': No such file or directory", None),
        ("compiled ../notes", None),
    ] {
        assert_eq!(circumstances.denied_path(line).as_deref(), path, "{line}");
    }
}
