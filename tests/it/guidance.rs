//! What the built-in agent is told about its project, and how it is helped when it slips.

use crate::support::*;

const PROJECT: &str = r"mkdir -p app/web/src app/api app/.agents/skills/ship .claude/skills/ship .claude/skills/lint
    echo 'Top rule.' > AGENTS.md; echo 'Unused rule.' > CLAUDE.md; echo 'App rule.' > app/CLAUDE.md
    echo 'Web rule.' > app/web/AGENTS.md; echo 'Api rule.' > app/api/AGENTS.md; echo code > app/web/src/a.ts
    for it in app/.agents/skills/ship .claude/skills/ship .claude/skills/lint; do
        printf -- '---\ndescription: About %s\n---\nThe steps.' $it > $it/SKILL.md
    done";

fn sent(model: &Model, number: usize) -> String {
    model.requests()[number].body.to_string()
}

#[tokio::test]
async fn rules_come_from_the_top_down_and_a_subfolders_when_the_agent_works_there() {
    let (mut host, model) = Host::with_model(Wire::Chat).await;
    let repo = host.setup.folder("repo", &format!("{PROJECT}; {INIT_REPO}"));
    let request =
        json!({"cwd": repo.join("app"), "isolate": true, "name": "try", "setup": "true # prepare"});
    let session = host.open(request).await;
    session.prompt(&script(json!([[["read_file", {"path": "web/src/a.ts"}]]]))).await;

    let first = sent(&model, 0);
    assert!(first.find("Top rule.").unwrap() < first.find("App rule.").unwrap());
    for told in [
        "ship (.agents/skills/ship/SKILL.md): About app/",
        "lint (../.claude/skills/lint/SKILL.md)",
    ] {
        assert_has!(first, told);
    }
    ["wharf/try", "# prepare", "sandbox"].into_iter().for_each(|told| assert_has!(first, told));
    for untold in ["Unused rule.", "Web rule.", "The steps.", "About .claude/skills/ship"] {
        assert!(!first.contains(untold), "{untold}");
    }
    assert_has!(sent(&model, 1), "Web rule.");

    host.crash().await;
    session.prompt("Go on").await;
    assert_eq!(["Web rule.", "Api rule."].map(|it| sent(&model, 2).matches(it).count()), [1, 0]);
}

#[tokio::test]
async fn only_the_agent_may_misquote_the_style_of_what_it_replaces() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let session = host.open_on("repo", r"printf 'if a:\n\tb \n' > cart.py").await;
    let edit =
        json!({"path": "cart.py", "old_text": "if a:\n    b\n", "new_text": "if a:\n    c\n"});
    session.fails("edit_file", edit.clone(), "edit_conflict").await;
    let mut all = edit.clone();
    all["replace_all"] = true.into();
    assert_has!(
        session.prompt(&script(json!([[["edit_file", all]]]))).await["final_text"],
        "is not in"
    );
    assert_has!(
        session.prompt(&script(json!([[["edit_file", edit]]]))).await["final_text"],
        "file's style"
    );
    assert_eq!(session.file("cart.py"), "if a:\n\tc\n");

    for (tool, arguments) in [
        ("read_file", json!({"path": "src/cart.py"})),
        ("edit_file", json!({"path": "Cart.py", "old_text": "a", "new_text": "b"})),
        ("delete_file", json!({"path": "carts.py"})),
        ("move_file", json!({"from": "cart.js", "to": "b"})),
        ("search_files", json!({"path": "cart", "pattern": "a"})),
    ] {
        assert_has!(session.fails(tool, arguments, "not_found").await, "that do: \"cart.py\"");
    }
}

#[tokio::test]
async fn a_call_that_keeps_failing_earns_a_notice_and_then_ends_the_turn() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    let session = host.scratch().await;
    let [failing, other] = [("read_file", r#"{"path": "missing"}"#), ("list_files", "{}")];
    let calls = [failing, other, failing, failing, failing, other, failing];
    model.queue(calls.map(|(tool, arguments)| Answer::call(tool, arguments)));
    let turn = session.prompt("Read it").await;
    assert_eq!((&turn["stop_reason"], model.requests().len()), (&json!("error"), calls.len()));
    assert_has!(turn["error"], "read_file has failed 5 times");
    assert_eq!([3, 4].map(|number| sent(&model, number).contains("failed 3 times")), [false, true]);

    model.queue([Answer::call(failing.0, failing.1), Answer::say("It is missing.")]);
    assert_eq!(session.prompt("Try once more").await["stop_reason"], "end_turn");
}

#[tokio::test]
async fn the_owners_agent_can_read_their_own_skills_and_nothing_beside_them() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    let make = r"mkdir -p skills/pdf; echo token > secret; printf -- '---\ndescription: Reads PDFs\n---\nSteps' > skills/pdf/SKILL.md";
    let folder = host.setup.folder("user/.claude", make);
    let (skill, session) = (folder.join("skills/pdf/SKILL.md"), host.scratch().await);
    session.prompt("hi").await;
    assert_has!(sent(&model, 0), format!("pdf ({}): Reads PDFs", skill.display()));
    assert_has!(session.call("read_file", json!({"path": skill})).await["content"], "Steps");
    assert_has!(session.output(&format!("cat {skill:?}; ! echo >> {skill:?}")).await, "Steps");
    let beside = json!({"path": folder.join("skills/../secret")});
    session.fails("read_file", beside, "outside_workspace").await;
    session.fails("write_file", json!({"path": skill, "content": ""}), "outside_workspace").await;

    let member = host.principal(&["ann"]).await.open(json!({"scratch": true})).await;
    member.prompt("hi").await;
    assert!(!sent(&model, 1).contains("Reads PDFs"));
}
