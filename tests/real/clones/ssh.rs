//! A session reaches the source's origin over SSH, if the user lends it their agent.

use super::*;

/// Returns a host whose source has an origin, with the SSH server and the user's agent.
async fn start(config: &str) -> (Host, [Child; 2]) {
    let setup = ordinary_user(HOSTS).config(config);
    create_source(&setup, &["echo one > file"]).await;
    let (server, socket) = (publish_source(&setup).await, setup.path("agent"));
    let mut agent = as_user(&setup, "ssh-agent");
    let agent = agent.arg("-Da").arg(&socket).stdout(std::process::Stdio::null()).spawn().unwrap();
    let setup = setup.env("SSH_AUTH_SOCK", socket.to_str().unwrap());
    until("the agent to take the key", async || {
        as_user(&setup, "ssh-add").output().await.unwrap().status.success()
    })
    .await;
    (setup.start().await, [server, agent])
}

#[tokio::test]
async fn with_the_agent_a_session_fetches_rebases_and_pushes() {
    for egress in ["", "egress = ['git.example.test']"] {
        let (host, _servers) = start(&format!("{egress}\n[grants]\nenv = ['SSH_AUTH_SOCK']")).await;
        let session = isolate(&host, "work").await;
        in_source(&host.setup, "echo two > file; git commit -qam second; git push -q").await;
        let work = "echo own > own; git add -A; git commit -qm own
            git fetch -q; git rebase -q origin/main; git push -qu origin HEAD";
        in_clone(&session, work).await;
        let log = "git -C ../origin.git log --format='%s by %ae' wharf/work";
        let expected = ["own", "second", "first"].map(|it| format!("{it} by ada@example.test\n"));
        assert_eq!(in_source(&host.setup, log).await, expected.concat());
        assert_eq!(changed_paths(&session).await, ["own"]);
    }
}

#[tokio::test]
async fn without_the_agent_a_push_fails_and_says_what_to_grant() {
    let (host, _servers) = start("").await;
    let pushed = run(&isolate(&host, "work").await, "git push origin HEAD").await;
    assert_has!(pushed["output"], "Permission denied");
    assert_has!(pushed["hint"], "SSH_AUTH_SOCK");
    assert_eq!(in_source(&host.setup, "git -C ../origin.git branch").await, "* main\n");
}
