use crate::support::*;

/// What bash offers for the last of these words, one on each line, after anything on stderr.
async fn offered(setup: &Setup, words: &str) -> String {
    let script = format!(
        r#"exec 2>&1; . <("$0" completions bash); COMP_WORDS=("$0" {words})
        COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _wharf "$0" "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"
        for word in "${{COMPREPLY[@]}}"; do echo "$word"; done"#
    );
    let mut bash = tokio::process::Command::new("bash");
    bash.args(["-c", &script]).arg(&setup.program).env_clear().envs(setup.variables());
    String::from_utf8(bash.output().await.unwrap().stdout).unwrap()
}

#[tokio::test]
async fn bash_completes_session_names_without_starting_a_host() {
    let setup = Setup::new();
    assert_eq!(offered(&setup, "diff ''").await, "");
    assert!(!setup.home().join("daemon.json").exists());
    for name in ["calm-otter", "the cat", "cart"] {
        setup.stdout(&["new", "--scratch", "-n", name]).await;
    }
    setup.stdout(&["close", "cart"]).await;
    for (words, expected) in [
        ("diff --stat ca", "calm-otter\n"),
        ("close calm-otter car", "cart\n"),
        ("exec th", "the\\ cat\n"),
    ] {
        assert_eq!(offered(&setup, words).await, expected, "{words}");
    }
    for shell in ["zsh", "fish"] {
        assert_has!(setup.stdout(&["completions", shell]).await, "complete-session --");
    }
}
