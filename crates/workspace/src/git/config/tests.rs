use super::*;
use crate::fixture::Fixture;
use crate::git::testing::shell;

#[test]
fn settings_are_parsed_as_git_parses_them() {
    let fixture = Fixture::new();
    for (text, expected) in [
        ("[core]\n\tkey = value\n", &["core.key=value"][..]),
        ("[Core] KEY=Value", &["core.key=Value"]),
        ("\u{feff}[a]\r\nk = v\r\n", &["a.k=v"]),
        ("[a]\nk = 1\n[b]\nk = 2\n[a]\nk = 3", &["a.k=1", "b.k=2", "a.k=3"]),
        ("[remote \"My [x]\"]\nurl = u", &["remote.My [x].url=u"]),
        ("[a]\n# k = 1\n; k = 2\nk = 3 # why\nk = 4; why", &["a.k=3", "a.k=4"]),
        ("[a]\nk = \"x # y\" z", &["a.k=x # y z"]),
        ("[a]\nk = x=y\nempty =", &["a.k=x=y", "a.empty="]),
        ("[a]\nk = q\\\"\\\\\\t\\nz", &["a.k=q\"\\\t\nz"]),
        ("[a]\nk = one\\\n[two]\nl = 3", &["a.k=one[two]", "a.l=3"]),
    ] {
        fixture.write("config", text);
        let parsed = settings(&fixture.path("config")).into_iter().map(|it| {
            let dot = if it.subsection.is_empty() { "" } else { "." };
            format!("{}{dot}{}.{}={}", it.section, it.subsection, it.key, it.value)
        });
        assert_eq!(Vec::from_iter(parsed), expected, "{text:?}");
        let listed = shell(&fixture.settings.root, "git config -f config --list");
        assert_eq!(listed, expected.join("\n") + "\n", "git's own reading of {text:?}");
    }
}

#[test]
fn a_file_that_is_missing_malformed_or_not_regular_has_no_settings() {
    let fixture = Fixture::new();
    shell(&fixture.settings.root, r#"mkdir folder; mkfifo fifo; printf '[\n[a "\n]\n\377' > bad"#);
    for name in ["missing", "folder", "fifo", "bad"] {
        assert!(settings(&fixture.path(name)).is_empty(), "{name}");
    }
}

#[test]
fn an_include_is_followed_if_its_condition_is_true() {
    let fixture = Fixture::new();
    fixture.write("Repo/.git/HEAD", "ref: refs/heads/feature/x\n");
    fixture.write("Repo/.git/config", "[remote \"o\"]\nurl = https://example.com/me/repo");
    fixture.write("included", "[core]\nexcludesFile = found");
    let git = GitFolders::of(&fixture.path("Repo")).unwrap();
    for (section, is_followed) in [
        ("include", true),
        (r#"includeIf "gitdir:Repo/""#, true),
        (r#"includeIf "gitdir:./Repo/.git""#, true),
        (r#"includeIf "gitdir:repo/""#, false),
        (r#"includeIf "gitdir/i:repo/""#, true),
        (r#"includeIf "gitdir:/Repo/""#, false),
        (r#"includeIf "onbranch:feature/""#, true),
        (r#"includeIf "onbranch:feat*""#, false),
        (r#"includeIf "hasconfig:remote.*.url:https://example.com/**""#, true),
        (r#"includeIf "hasconfig:remote.*.url:https://example.org/**""#, false),
        (r#"includeIf "unknown:Repo/""#, false),
    ] {
        fixture
            .write("config", format!("[core]\nexcludesFile = first\n[{section}]\npath = included"));
        let mut search = Search { git: &git, found: None, files_read: 0 };
        search.read(&fixture.path("config"));
        let expected = if is_followed { "found" } else { "first" };
        assert_eq!(search.found, Some(expected.into()), "{section}");
    }
}

#[test]
fn a_loop_of_includes_ends() {
    let fixture = Fixture::new();
    fixture.write(".git/HEAD", "");
    fixture
        .write(".git/config", "[include]\npath = config\npath = config\n[core]\nexcludesFile = x");
    let git = GitFolders::of(&fixture.settings.root).unwrap();
    assert_eq!(excludes_file(&git).effective, Some("x".into()));
}

#[test]
fn a_linked_work_tree_has_its_own_folder_and_shares_the_configuration() {
    let fixture = Fixture::new();
    shell(
        &fixture.path("main"),
        "git init -q --template= --object-format=sha256; mkdir sub
         git -c user.name=T -c user.email=t@example.com commit -q --allow-empty -m first
         git worktree add -q ../linked",
    );
    let linked = GitFolders::of(&fixture.path("linked")).unwrap();
    assert_eq!(linked.own, fixture.path("main/.git/worktrees/linked"));
    assert_eq!(linked.common.canonicalize().unwrap(), fixture.path("main/.git"));
    assert!(linked.uses_sha256());
    assert!(GitFolders::of(&fixture.path("main/sub")).is_none());
}
