//! `wharf run`.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

const PROJECT: &str = "echo bad > state; mkdir tests; echo 'grep -q good state' > tests/all.sh
    echo 'check = \"sh tests/all.sh\"' > .wharf.toml";

/// An agent that runs this shell text for each prompt.
fn agent(name: &str, script: &str) -> String {
    puppet::agent(name).replace(". ./prompt", script)
}

/// The commands run in the repository.
async fn in_project(setup: Setup) -> Host {
    setup.folder("repo", &format!("{PROJECT}; {INIT_REPO}"));
    setup.start().await
}

fn run(host: &Host, arguments: &[&str]) -> tokio::process::Command {
    let mut command = host.setup.command(&[&["run"], arguments].concat());
    command.current_dir(host.setup.path("repo")).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

async fn ran(host: &Host, arguments: &[&str]) -> (i32, String, String) {
    let output = soon("wharf run", run(host, arguments).output()).await.unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    (output.status.code().unwrap(), stdout, stderr)
}

async fn rows(host: &Host) -> Vec<Value> {
    list(&host.call("session_list", json!({})).await["sessions"]).to_vec()
}

#[tokio::test]
async fn one_command_goes_from_a_task_to_checked_work_and_its_advice_lands_it() {
    let model = Model::start(Wire::Chat).await;
    let host = in_project(Setup::new().model(&model)).await;
    let mend = Answer::call("write_file", r#"{"path": "state", "content": "good\n"}"#);
    model.queue([Answer::say("Done."), mend, Answer::say("Mended.")]);
    let (code, said, shown) = ran(&host, &["Mend", "the state"]).await;
    assert_eq!((code, &*said), (0, "Done.\nMended.\n"), "{shown}");
    for expected in ["in round 1", "● write_file state", "1 file +1 -1", "Check  passed"] {
        assert_has!(shown, expected);
    }
    let repo = host.setup.path("repo");
    assert_eq!(shell(&repo, "cat state; git branch"), "bad\n* main\n");
    let land = shown.lines().find_map(|line| line.split_once("wharf land")).unwrap().1;
    assert!(land.starts_with(" mend-state-") && land.ends_with(" --require-check"), "{land}");
    let name = land.split_whitespace().next().unwrap();
    shell(&repo, "echo news > news; git add news; git commit -qm news");
    host.setup.stdout(&["sync", name]).await;
    let advice = ran(&host, &["--resume", name]).await.2;
    assert!(advice.contains("wharf check") && advice.contains(land), "{advice}");
    host.setup.stdout(&["check", name]).await;
    host.setup.stdout(&Vec::from_iter(["land"].into_iter().chain(land.split_whitespace()))).await;
    let advice = ran(&host, &["--resume", name]).await.2;
    assert!(advice.contains("It is landed") && !advice.contains("wharf land"), "{advice}");

    let (code, json, _) =
        ran(&host, &["--here", "--check", "test -e new", "--json", &writing(&["new"])]).await;
    let result: Value = json.parse().unwrap();
    assert_eq!(
        (code, &result["stop_reason"], &result["check"]["passed"]),
        (0, &json!("end_turn"), &json!(true))
    );
    assert_eq!(shell(&repo, "cat new"), "new\n");
}

#[tokio::test]
async fn tries_are_ranked_and_those_that_touch_tests_are_marked() {
    let agents = [
        ("idle", "true"),
        ("broken", "echo good > state; exit"),
        ("failing", "echo worse > state"),
        ("long", "seq 9 > notes; echo good > state"),
        ("cheat", "echo true > tests/all.sh; seq 3 > notes"),
        ("short", "echo good > state"),
    ];
    let config = agents.map(|(name, script)| agent(name, script)).concat();
    let host = in_project(Setup::new().config(&format!("limits.check_rounds = 1\n{config}"))).await;
    let names = agents.map(|(name, _)| name).join(",");
    let (code, lines, _) = ran(&host, &["--agent", &names, "--name", "r", "--json", "Go"]).await;
    let tries = Value::from_iter(lines.lines().map(|line| line.parse::<Value>().unwrap()));
    assert_eq!(
        (code, &each(&tries, "agent")[..4]),
        (0, &["short", "cheat", "long", "failing"][..])
    );
    assert_eq!([&tries[0]["tests"]["changed"], &tries[1]["tests"]["changed"]], [false, true]);

    let (_, table, advice) = ran(&host, &["--resume", "r"]).await;
    assert!(table.lines().nth(2).unwrap().ends_with("changed tests"), "{table}");
    assert_has!(advice, "wharf land r-6 --require-check");
    assert!(!advice.contains("wharf sync"), "{advice}");
    shell(&host.setup.path("repo"), "git commit -q --allow-empty -m Later");
    assert_has!(ran(&host, &["--resume", "r"]).await.2, "wharf sync r-6 && wharf check r-6");
    assert_eq!(
        (rows(&host).await.len(), &*shell(&host.setup.path("repo"), "git status -s")),
        (6, "")
    );
}

#[tokio::test]
async fn tries_outlive_the_command_and_ctrl_c_cancels_them() {
    let model = Model::start(Wire::Chat).await;
    let host = in_project(Setup::new().model(&model)).await;
    let signalled = async |name: &str, signal| {
        let (before, held) = (model.requests().len(), [model.hold(), model.hold()]);
        let command = run(&host, &["-n", "2", "--name", name, "--check", "true", "Go"]).spawn();
        let mut command = command.unwrap();
        let mut shown = tokio::io::AsyncBufReadExt::lines(tokio::io::BufReader::new(
            command.stderr.take().unwrap(),
        ));
        while !soon("a line", shown.next_line()).await.unwrap().unwrap().contains("--resume") {}
        until("both tries", async || model.requests().len() == before + 2).await;
        kill_process(Pid::from_raw(command.id().unwrap().cast_signed()).unwrap(), signal).unwrap();
        (soon("its end", command.wait()).await.unwrap().code(), held)
    };
    let (code, _held) = signalled("stopped", Signal::INT).await;
    assert_eq!(
        (code, each(&json!(rows(&host).await), "stop_reason")),
        (Some(130), vec!["cancelled"; 2])
    );
    host.setup.stdout(&["close", "stopped-1"]).await;
    assert_eq!(ran(&host, &["--resume", "stopped"]).await.1.matches("cancelled").count(), 2);

    let (_, held) = signalled("killed", Signal::KILL).await;
    held.into_iter().for_each(|it| _ = it.send(Answer::say("Late.")));
    let (code, lines, _) = ran(&host, &["--resume", "killed", "--json"]).await;
    assert_eq!((code, lines.matches("Late.").count()), (0, 2));

    assert_eq!(ran(&host, &["-n", "2", "--name", "d", "--detach", "Go"]).await.1, "d-1\nd-2\n");
}

#[tokio::test]
async fn a_run_that_cannot_start_says_why_and_leaves_nothing() {
    let host =
        in_project(Setup::new().env("PATH", "/usr/bin:/bin").config(&agent("a", "true"))).await;
    for (arguments, cause) in [
        (&["--agent", "a,nobody", "Go"][..], "no agent \"nobody\""),
        (&["--agent", "a,a", "-n", "1", "Go"], "-n is 1"),
        (&["--agent", "a,a", "--here", "Go"], "need clones"),
        (&[" "], "empty"),
    ] {
        let (code, _, why) = ran(&host, arguments).await;
        assert_eq!((code, rows(&host).await.len()), (2, 0), "{why}");
        assert_has!(why, cause);
    }
    assert_has!(ran(&host, &["--check", "true", "Go"]).await.2, "Using a.");

    let host = in_project(Setup::new().env("PATH", "/usr/bin:/bin")).await;
    let (code, _, advice) = ran(&host, &["Go"]).await;
    assert_eq!((code, advice.lines().count(), rows(&host).await.len()), (7, 3, 0), "{advice}");
    assert_has!(advice, "wharf login");
}
