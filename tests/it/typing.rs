//! What is typed into a terminal arrives as written, or the call says that it may not have.

use crate::support::*;

const PROMPT: &str = r"[$#] $";

async fn send(terminal: &Terminal, text: &str, keys: &[&str], pattern: &str) -> Value {
    let arguments = json!({"text": text, "keys": keys, "wait_for": pattern, "wait_seconds": 100});
    let shown = terminal.call("terminal_send", arguments).await;
    assert_eq!(shown["matched"], true, "{shown}");
    shown
}

#[tokio::test]
async fn tabs_and_long_lines_reach_the_default_shell_and_its_commands() {
    let host = Setup::new().env("LC_ALL", "C").start().await;
    let session = host.scratch().await;
    let shell = session.terminal("", PROMPT).await;
    let body = format!("all:\n\tcc a\t\tb\t\n\t\tcafé\n{}\nend\n", "0123456789\t".repeat(1000));
    for (number, before) in ["", "sleep 0.2\n", "set -o vi\n"].iter().enumerate() {
        let typed = format!("{before}cat > f <<'EOF'\n{body}EOF\necho $(({number} + 100))\n");
        let shown = send(&shell, &typed, &[], &format!("10{number}$")).await;
        assert!(session.file("f") == body, "{before}: {}", session.file("f"));
        assert_eq!(shown.get("hint"), None);
    }
    // The later lines are input for the command that the first line starts.
    send(&shell, &format!("sed /^end/q > g; echo $((6 * 7))x\n{body}"), &[], "42x").await;
    assert!(session.file("g") == body, "{}", session.file("g"));
}

#[tokio::test]
async fn the_tab_key_completes_in_the_shell_and_is_a_tab_elsewhere() {
    let host = Host::start().await;
    let session = host.open_on("repo", "echo found it > unmistakable").await;
    let shell = session.terminal("", PROMPT).await;
    send(&shell, "cat unm", &["Tab", "Enter"], "found it").await;
    send(&shell, "sleep 0.2\nwc -c unm", &["Tab", "Enter"], "9 unmistakable").await;
    // Raw input from a person: typed keys, and then a bracketed paste.
    let keys = b"tr a-z A-Z < unm\t\recho '\x1b[200~a\tb\x1b[201~' | cat -T\r";
    shell.call("terminal_type", json!({"input": keys[..]})).await;
    assert_has!(shell.shows(r"a\^Ib").await, "FOUND IT");

    send(&shell, "echo $((6 * 7)); cat -T\n", &[], "42").await;
    send(&shell, "c", &["Tab", "d", "Enter", "C-d"], r"c\^Id").await;
    send(&shell, "exec bash --norc\n", &[], PROMPT).await;
    send(&shell, "wc -w unm", &["Tab", "Enter"], "2 unmistakable").await;
}

#[tokio::test]
async fn a_program_that_reads_lines_gets_them_at_any_length() {
    let host = Host::start().await;
    let session = host.scratch().await;
    let terminal = session.terminal("stty -echo; echo ready; cat > f", "ready").await;
    let lengths = [4089, 4090, 4091, 4092, 4095, 4096, 8181, 100_000];
    let lines = lengths.map(|length| "x".repeat(length) + "\n").concat();
    let half = "é".repeat(1500);
    for text in [&lines, &half, &half] {
        let shown = terminal.call("terminal_send", json!({"text": text, "wait_seconds": 0})).await;
        assert_eq!(shown.get("hint"), None);
    }
    terminal.call("terminal_send", json!({"keys": ["Enter", "C-d"]})).await;
    terminal.ended().await;
    assert!(session.file("f") == format!("{lines}{half}{half}\n"));
}

#[tokio::test]
async fn a_long_line_that_nobody_reads_does_not_hold_up_an_interrupt() {
    let host = Host::start().await;
    let terminal = host.scratch().await.terminal("echo ready; sleep 600", "ready").await;
    terminal.call("terminal_send", json!({"text": "x".repeat(20_000)})).await;
    terminal.call("terminal_send", json!({"keys": ["C-c"]})).await;
    assert_eq!(terminal.ended().await["exit_code"], 130);
}

#[tokio::test]
async fn the_call_warns_when_another_line_editor_gets_a_tab() {
    let host = Host::start().await;
    let editor = host.scratch().await.terminal("read -ep 'name: '; read", "name: ").await;
    assert_eq!(send(&editor, "one", &[], "one").await.get("hint"), None);
    assert_has!(send(&editor, "\ttwo", &[], "two").await["hint"], "take a tab as the Tab key");
}

#[tokio::test]
async fn the_call_warns_when_its_text_starts_and_ends_another_line_editor() {
    let host = Host::start().await;
    let shell = host.scratch().await.terminal("", PROMPT).await;
    let heredoc = "cat > f <<'EOF'\nall:\n\tcc\nEOF\n";
    let nested = format!("bash --norc\n{heredoc}exit\necho $((6 * 7))x\n");
    assert_has!(send(&shell, &nested, &[], "42x").await["hint"], "take a tab as the Tab key");
    let direct = format!("{heredoc}echo $((6 * 8))x\n");
    assert_eq!(send(&shell, &direct, &[], "48x").await.get("hint"), None);
    // The shell has not read these tabs yet, so Wharf cannot tell which program will read them.
    let unread = json!({"text": format!("sleep 600\n{heredoc}")});
    assert_has!(shell.call("terminal_send", unread).await["hint"], "take a tab as the Tab key");
    send(&shell, "", &["C-c"], r"\^C").await;
}

#[tokio::test]
async fn the_call_warns_of_control_characters_within_text() {
    let host = Host::start().await;
    let shell = host.scratch().await.terminal("", PROMPT).await;
    let typed = "cat > f <<'EOF'\nabc\x0cdef\x1b[31mred\x01Z\nEOF\necho $((6 * 7))x\n";
    assert_has!(send(&shell, typed, &[], "42x").await["hint"], "control characters");
    let interrupted = shell.call("terminal_send", json!({"text": "\x03"})).await;
    assert_eq!(interrupted.get("hint"), None);
}

#[tokio::test]
async fn an_exclamation_mark_is_ordinary_text_in_the_default_shell() {
    let host = Host::start().await;
    let session = host.scratch().await;
    let shell = session.terminal("", PROMPT).await;
    send(&shell, "echo \"hi!there !!\" > f\necho $((6 * 7))x\n", &[], "42x").await;
    assert_eq!(session.file("f"), "hi!there !!\n");
}
