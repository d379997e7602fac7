use crate::support::*;

#[tokio::test]
async fn a_person_shares_a_terminal_across_a_restart_and_detaches() {
    let mut host = Host::start().await;
    let shared = host.open_on("repo", "").await.terminal("", r"[$#] $").await;
    shared.send("echo from the $((1 + 1))nd agent\n", "2nd agent").await;
    let (_desk, person) = person(&host, "attach repo").await;
    person.shows("2nd agent").await;
    person.send("stty size\n", "12 50").await;
    shared.shows("12 50").await;

    shared
        .send(
            "trap 'stty size' WINCH; sleep 999 & echo $((5 * 5)); while :; do wait; done\n",
            "^25",
        )
        .await;
    person.call("terminal_read", json!({"rows": 15, "cols": 70})).await;
    person.shows("15 70").await;
    host.kill().await;
    person.shows("Waiting for the host").await;
    host.revive().await;
    person.send("\x03echo back $((3 * 3))\n", "back 9").await;

    person.send("\x1d", "Detached").await;
    assert_eq!(person.ended().await["exit_code"], 0);
    assert_eq!(shared.read().await["running"], true);
    assert!(!host.log(&shared.session).contains("echo back"));
}

#[tokio::test]
async fn a_viewer_that_has_stopped_reading_stalls_nothing() {
    let host = Host::start().await;
    let shared = host
        .open_on("repo", "")
        .await
        .terminal("echo ready; read; seq 200000; read", "ready")
        .await;
    let (_desk, person) = person(&host, &format!("attach repo {}", shared.id)).await;
    person.shows("ready").await;
    shell(&person.session.root, "kill -STOP $(cat pid)");
    shared.send("\n", "^200000$").await;
    shell(&person.session.root, "kill -CONT $(cat pid)");
    person.shows("^200000$").await;
    person.send("\n", "Exit code 0").await;
}

#[tokio::test]
async fn attach_opens_a_shell_if_there_is_none_and_names_what_it_cannot_find() {
    let host = Host::start().await;
    host.open_on("repo", "").await;
    let (_desk, lost) = person(&host, "attach repo term_9").await;
    assert_has!(lost.ended().await["screen"], "no terminal term_9");
    let (_desk, person) = person(&host, "attach repo").await;
    person.shows(r"repo[$#] $").await;
    assert_has!(host.setup.run(&["attach", "repo"]).await.1, "needs a terminal");
}

#[tokio::test]
async fn attach_new_opens_a_shell_beside_a_running_terminal() {
    let host = Host::start().await;
    let session = host.open_on("repo", "").await;
    session.terminal("echo serving; read", "serving").await;
    let (_desk, person) = person(&host, "attach repo --new").await;
    person.shows(r"repo[$#] $").await;
    assert_eq!(list(&session.status().await["terminals"]).len(), 2);
}
