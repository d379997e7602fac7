use std::os::unix::fs::symlink;

use super::*;
use crate::fixture::Fixture;

fn is_readable(fixture: &Fixture, on_path: &str, path: &str) -> bool {
    let (home, workspaces) = (fixture.path("../home"), [fixture.settings.root.clone()].into());
    let readable =
        paths(&home, fixture.path(on_path).to_str().unwrap(), &mut Resolver::new(&workspaces));
    readable.iter().any(|top| fixture.path(path).starts_with(top))
}

#[test]
fn a_bin_folder_on_the_path_brings_its_libraries_but_no_user_data() {
    let fixture = Fixture::new();
    fixture.write("../project/.git/HEAD", "");
    fixture.write("../home/.rustup/settings.toml", "");
    for (on_path, path, expected) in [
        ("../tool/bin", "../tool/bin/tool", true),
        ("../tool/bin", "../tool/lib/libtool.so", true),
        ("../tool/bin", "../tool/notes", false),
        ("../home/bin", "../home/src/secret", false),
        ("../home/.local/bin", "../home/.local/share/secret", false),
        ("../project/bin", "../project/src/secret", false),
        ("../tool/../other", "../other/tool", false),
        ("../", "../home/secret", false),
        ("../", "../home/.rustup/settings.toml", true),
    ] {
        assert_eq!(is_readable(&fixture, on_path, path), expected, "{on_path}: {path}");
    }
}

#[test]
fn symlinks_and_git_includes_count_only_outside_workspaces() {
    let fixture = Fixture::new();
    let cases = [
        ("../rustup/file", true),
        ("../secret/file", false),
        ("../home/identity", true),
        ("../home/named", false),
    ];
    cases.iter().for_each(|(path, _)| fixture.write(path, ""));
    symlink("../rustup", fixture.path("../home/.rustup")).unwrap();
    symlink("../workspace/link", fixture.path("../home/.nvm")).unwrap();
    symlink("../secret", fixture.path("link")).unwrap();
    fixture
        .write("../home/.gitconfig", "[include]\npath = ~/identity\npath = ../workspace/config\n");
    fixture.write("config", "[include]\npath = ~/named\n");
    for (path, expected) in cases {
        assert_eq!(is_readable(&fixture, "../bin", path), expected, "{path}");
    }
}
