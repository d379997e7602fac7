//! Isolation between principals: roots, the sandbox, shares and the rules of roles.

use futures::StreamExt;

use crate::support::*;

#[tokio::test]
async fn a_member_opens_only_folders_under_their_roots() {
    let host = Setup::new().config("[roles.member]\nroots = ['../people/{name}']").start().await;
    let people = host.setup.folder("people", "mkdir ana bo; ln -s ../bo ana/link");
    let (ana, rootless) =
        (host.principal(&["ana"]).await, host.principal(&["root", "--role", "admin"]).await);
    ana.open(json!({"cwd": people.join("ana")})).await;
    for folder in ["", "bo", "ana/link", "ana/../bo", "bo/missing"] {
        assert_has!(
            ana.fails("session_new", json!({"cwd": people.join(folder)}), "forbidden").await,
            "outside your roots"
        );
    }
    assert_has!(
        rootless.fails("session_new", json!({"cwd": people}), "forbidden").await,
        "scratch"
    );

    // The token's roots replace the role's, also for a session that is open already.
    let theirs = host.principal(&["ana", "--root", people.join("bo").to_str().unwrap()]).await;
    let session = theirs.open(json!({"cwd": people.join("bo")})).await;
    session.by(&ana).fails("list_files", json!({}), "forbidden").await;
}

#[tokio::test]
async fn a_members_command_cannot_read_another_members_workspace() {
    for setup in Setup::for_each_user() {
        let [own, other] =
            ["ana", "bo"].map(|name| setup.folder(name, "mkdir bin; echo secret > bin/file"));
        let host = setup.start().await;
        let ana = host.principal(&["ana", "--root", own.to_str().unwrap()]).await;
        let bo = host.principal(&["bo", "--root", other.to_str().unwrap()]).await;
        let scratch = bo.open(json!({"scratch": true})).await;
        scratch.write("bin/file", "secret").await;

        // The folders on the host owner's PATH are readable. A member must not gain access by
        // setting PATH.
        let path =
            format!("PATH=/usr/bin:/bin:{}/bin:{}/bin", other.display(), scratch.root.display());
        let session = ana.open(json!({"cwd": own, "env": [path]})).await;
        assert_eq!(session.output("cat bin/file").await, "secret\n");
        for file in
            [other.join("bin/file"), scratch.root.join("bin/file"), host.setup.home().join("token")]
        {
            assert_has!(session.run(&format!("cat {file:?}")).await["output"], "No such file");
            session.fails("read_file", json!({"path": file}), "outside_workspace").await;
        }
    }
}

#[tokio::test]
async fn without_a_sandbox_only_the_owner_runs_commands() {
    let host = Setup::new().config("sandbox = 'off'").start().await;
    let (ana, owners) = (host.principal(&["ana"]).await, host.scratch().await);
    owners.call("session_share", json!({"with": "ana", "access": "write"})).await;
    for session in [ana.open(json!({"scratch": true})).await, owners.by(&ana)] {
        assert_has!(
            session.fails("run_command", json!({"command": "true"}), "forbidden").await,
            "sandbox"
        );
    }
}

#[tokio::test]
async fn a_share_lasts_until_it_is_taken_back_and_a_fork_has_none() {
    let mut host = Host::start().await;
    let (ana, bo) = (host.principal(&["ana"]).await, host.principal(&["bo"]).await);
    let session = ana.open(json!({"scratch": true, "name": "api"})).await;
    bo.open(json!({"scratch": true, "name": "api"})).await;
    session.call("session_share", json!({"with": "*", "access": "write"})).await;
    session.call("session_fork", json!({"name": "fork"})).await;
    host.kill().await;
    host.setup.folder("home", "rm index.db*");
    host.revive().await;

    bo.call("write_file", json!({"session_id": "ana/api", "path": "a", "content": ""})).await;
    assert_eq!(each(&bo.call("session_list", json!({})).await["sessions"], "owner"), ["ana", "bo"]);
    let history = session.history().await;
    let authors = list(&history)
        .iter()
        .filter_map(|entry| Some((text(&entry["type"]), entry["by"].as_str()?)));
    assert_eq!(
        authors.collect::<Vec<_>>(),
        [("shared", "ana"), ("tool_started", "bo"), ("tool_finished", "bo")]
    );

    let events = session.by(&bo).events(&list(&history).len().to_string()).await;
    session.call("session_share", json!({"with": "*", "access": "none"})).await;
    let events: Vec<_> = soon("the stream to end", events.collect()).await;
    assert_eq!(
        events.iter().map(|(_, _, data)| &data["error"]["code"]).collect::<Vec<_>>(),
        ["session_not_found"]
    );
    let message =
        bo.fails("session_status", json!({"session_id": "ana/fork"}), "session_not_found").await;
    assert_has!(message, "The nearest names: api.");
}

#[tokio::test]
async fn a_roles_rules_bind_its_calls_and_its_turns() {
    let model = Model::start(Wire::Chat).await;
    let config = "approval = 'ask'\n[roles.member]\napprove = false\n[roles.ci]\nextends = 'member'\ndeny = ['run_command']\n\
        [roles.reviewer]\nextends = 'viewer'\napprove = true\nallow = ['session_cancel']";
    let host = Setup::new().model(&model).config(config).start().await;
    let (ci, reviewer) = (
        host.principal(&["ci", "--role", "ci"]).await,
        host.principal(&["rev", "--role", "reviewer"]).await,
    );
    ci.fails("session_new", json!({"scratch": true, "approval": "auto"}), "forbidden").await;
    let session = ci.open(json!({"scratch": true})).await;
    session.fails("run_command", json!({"command": "true"}), "forbidden").await;
    let owners = host.scratch().await;
    owners.call("session_share", json!({"with": "ci", "access": "write"})).await;
    for session in [&session, &owners.by(&ci)] {
        let turn = session.prompt(&running("true")).await;
        assert_has!(turn["final_text"], "may not call run_command");
    }

    let turn = session.prompt(&writing(&["a"])).await;
    let decision = json!({"approval_id": turn["approval"]["approval_id"], "allow": true});
    session.fails("session_approve", decision.clone(), "forbidden").await;
    session.call("session_share", json!({"with": "rev", "access": "write"})).await;
    assert_eq!(
        session.by(&reviewer).call("session_approve", decision).await["stop_reason"],
        "end_turn"
    );
    session.by(&reviewer).call("session_cancel", json!({})).await;
    session.by(&reviewer).fails("session_prompt", json!({"text": "Hi"}), "forbidden").await;
}

#[tokio::test]
async fn a_bad_rule_stops_the_host_before_it_binds() {
    for (config, cause) in [
        ("[roles.member]\ndeny = ['run_comand']", "The nearest is \"run_command\""),
        ("[roles.member]\ndeny = ['git']\nallow = ['git']", "both allow and deny"),
        ("[roles.member]\nroots = ['/srv/{user}']", "other than {name}"),
        ("[roles.ci]\napprove = false", "needs extends"),
        (
            "public_url = 'https://w.example'\n[oidc]\nissuer = 'https://id.example'\ndefault_role = 'guest'",
            "no role \"guest\"",
        ),
    ] {
        let setup = Setup::new().config(config);
        assert_has!(setup.refusal().await, cause);
        assert!(!setup.home().join("daemon.json").exists(), "{config}");
    }
}

#[tokio::test]
async fn the_sessions_and_turns_of_a_removed_role_lose_their_rights() {
    let model = Model::start(Wire::Chat).await;
    let config = "[roles.ci]\nextends = 'member'\ndeny = ['run_command']";
    let mut host = Setup::new().model(&model).config(config).start().await;
    let (ci, bo) = (host.principal(&["ci", "--role", "ci"]).await, host.principal(&["bo"]).await);
    let own = ci.open(json!({"scratch": true})).await;
    own.call("session_share", json!({"with": "bo", "access": "write"})).await;
    let (shared, asking) = (host.scratch().await, host.asking().await);
    for session in [&shared, &asking] {
        session.call("session_share", json!({"with": "ci", "access": "write"})).await;
    }
    let asked = asking.by(&ci).prompt(&writing(&["ran"])).await;
    let _held = [model.hold(), model.hold()];
    own.begin(&running("touch ran")).await;
    shared.by(&ci).begin(&running("touch ran")).await;
    model.request(3).await;

    host.kill().await;
    host.setup.folder("home", "rm config.toml");
    host.revive().await;
    let own = own.by(&host.client);
    asking.approve(&asked, true).await;
    for session in [&own, &shared, &asking] {
        assert_has!(session.wait().await["error"], "The role \"ci\"");
        session.fails("read_file", json!({"path": "ran"}), "not_found").await;
    }
    assert_eq!(model.requests().len(), 3);
    for caller in [&host.client, &bo] {
        own.by(caller).fails("session_prompt", json!({"text": "Hi"}), "forbidden").await;
    }

    // The session's owner can use it again with a token that has another role.
    let member = host.principal(&["ci"]).await;
    own.by(&member).turn_running("true").await;
    shared.turn_running("true").await;
}
