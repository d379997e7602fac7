//! The four presets with their real programs, from an empty config. Each is pointed to the scripted
//! model by its own variables.

use std::path::Path;

use super::agent;
use crate::support::*;
use crate::{component, installed, program, serve};

struct Preset {
    name: &'static str,
    wire: Wire,
    /// The model's call that writes the line "new" to a file.
    edit: fn(&Path) -> Answer,
    /// The model's call that runs a command.
    run: fn(&str) -> Answer,
    /// How the agent gets its conversation after a rewind, and in a fork.
    goes_back_by: &'static str,
    reports_cost: bool,
}

fn call(tool: &str, arguments: Value) -> Answer {
    Answer::call(tool, &arguments.to_string())
}

const CLAUDE: Preset = Preset {
    name: "claude",
    wire: Wire::Anthropic,
    edit: |path| call("Write", json!({"file_path": path, "content": "new\n"})),
    run: |command| call("Bash", json!({"command": command})),
    goes_back_by: "agent_fork",
    reports_cost: true,
};

const CODEX: Preset = Preset {
    name: "codex",
    wire: Wire::Responses,
    edit: |path| {
        let patch =
            format!("*** Begin Patch\n*** Add File: {}\n+new\n*** End Patch", path.display());
        call("exec_command", json!({"cmd": format!("apply_patch <<'END'\n{patch}\nEND\n")}))
    },
    run: |command| call("exec_command", json!({"cmd": command, "yield_time_ms": 30_000})),
    goes_back_by: "agent_fork",
    reports_cost: false,
};

const GEMINI: Preset = Preset {
    name: "gemini",
    wire: Wire::Gemini,
    edit: |path| call("write_file", json!({"file_path": path, "content": "new\n"})),
    run: |command| call("run_shell_command", json!({"command": command})),
    goes_back_by: "transcript",
    reports_cost: false,
};

const OPENCODE: Preset = Preset {
    name: "opencode",
    wire: Wire::Anthropic,
    edit: |path| call("write", json!({"filePath": path, "content": "new\n"})),
    run: |command| call("bash", json!({"command": command, "description": "Runs it"})),
    goes_back_by: "transcript",
    reports_cost: true,
};

/// The programs are installed as a user has them: links on the `PATH`, to packages elsewhere.
fn with_agents() -> Setup {
    let setup = Setup::new();
    let links = [
        ("claude-agent-acp", installed("node_modules/.bin/claude-agent-acp")),
        // Zed's package has a command of the same name.
        ("codex-acp", installed("node_modules/@agentclientprotocol/codex-acp/dist/index.js")),
        ("gemini", installed("node_modules/.bin/gemini")),
        ("opencode", agent("opencode")),
        ("node", installed("conda/bin/node")),
    ];
    let script = links.map(|(name, target)| format!("ln -s {target:?} {name}\n")).concat();
    let path = format!("{}:/usr/bin:/bin", setup.folder("user/bin", &script).display());
    setup.env("PATH", &path)
}

fn pointed_to(setup: Setup, preset: &Preset, model: &Model) -> Setup {
    let origin = model.url.trim_end_matches("/v1");
    match preset.name {
        "claude" => setup.env("ANTHROPIC_API_KEY", model::KEY).env("ANTHROPIC_BASE_URL", origin),
        "codex" => setup
            .env("OPENAI_API_KEY", model::KEY)
            .env("OPENAI_BASE_URL", &model.url)
            .env("CODEX_CONFIG", r#"{"model": "scripted"}"#),
        "gemini" => setup
            .env("GEMINI_API_KEY", model::KEY)
            .env("GOOGLE_GEMINI_BASE_URL", origin)
            .env("GEMINI_MODEL", "gemini-2.5-pro"),
        _ => {
            let settings = json!({"provider": {"anthropic": {"options": {"baseURL": model.url}}}});
            setup
                .env("ANTHROPIC_API_KEY", model::KEY)
                .env("OPENCODE_CONFIG_CONTENT", &settings.to_string())
        }
    }
}

/// The agent's latest request for a step. Agents also ask for titles, with no tools.
fn last_step(model: &Model) -> model::Request {
    model.requests().into_iter().rfind(|request| !request.tools.is_empty()).unwrap()
}

fn assert_done(turn: &Value, said: &str) {
    assert_eq!(turn["stop_reason"], "end_turn", "{turn}");
    assert_has!(turn["final_text"], said);
}

async fn has_all_of_wharfs_powers(preset: Preset) {
    let model = Model::start(preset.wire).await;
    let setup = pointed_to(with_agents(), &preset, &model).config("commands.deny = ['mkdir']");
    let repo = setup.folder("repo", &format!("echo '*.fifo' > .gitignore; {INIT_REPO}"));
    let mut host = setup.start().await;
    let open = json!({"cwd": repo, "isolate": true, "agent": preset.name, "approval": "ask"});
    let session = host.open(open).await;

    // The host is killed while an approval is pending, and again while a command runs.
    let mut gate = Gate::new(&session.root);
    std::fs::write(session.root.join("work.sh"), format!("{}; echo once >> ran", Gate::WAIT))
        .unwrap();
    model.queue([(preset.edit)(&session.root.join("made")), (preset.run)("bash work.sh")]);
    model.queue([Answer::say("Apples are done.")]);
    let asked = session.prompt("Do the apples.").await;
    assert_eq!(asked["approval"]["tool"], "edit", "{asked}");
    assert!(!session.root.join("made").exists());
    host.crash().await;
    let asked = session.approve(&asked, true).await;
    assert_has!(asked["approval"]["arguments"], "bash work.sh");
    let allow =
        json!({"approval_id": asked["approval"]["approval_id"], "allow": true, "wait_seconds": 0});
    session.call("session_approve", allow).await;
    gate.reached().await;
    host.kill().await;
    gate.open().await;
    until("the agent to go on alone", async || last_step(&model).results().len() == 2).await;
    host.revive().await;
    let first = session.wait().await;
    assert_done(&first, "Apples are done.");
    assert_eq!([session.file("made"), session.file("ran")], ["new\n", "once\n"]);
    assert_eq!(last_step(&model).body.to_string().matches("Do the apples.").count(), 1);
    assert_eq!(session.entries("tool_finished").await.len(), 2);
    assert!(first["usage"]["output_tokens"].as_u64() > Some(0), "{first}");
    assert_eq!(first["usage"]["cost"].as_f64() > Some(0.0), preset.reports_cost, "{first}");

    // Steering and the reason for a denial both reach the model.
    model.queue([(preset.edit)(&session.root.join("quinces")), (preset.run)("rm made")]);
    let asked = session.prompt("Do the quinces.").await;
    session.call("session_steer", json!({"text": "Peel them."})).await;
    let asked = session.approve(&asked, true).await;
    let deny = json!({"approval_id": asked["approval"]["approval_id"], "allow": false, "reason": "Keep it."});
    let second = session.call("session_approve", deny).await;
    assert_eq!(second["stop_reason"], "end_turn", "{second}");
    assert!(last_step(&model).has("Peel them.") && last_step(&model).has("Keep it."));
    assert!(session.root.join("made").exists());

    let rewound = session.call("session_rewind", json!({"turn_id": second["turn_id"]})).await;
    assert_eq!(rewound["conversation"], preset.goes_back_by);
    assert!(!session.root.join("quinces").exists());
    model.queue([Answer::say("Plums are done.")]);
    assert_done(&session.prompt("Do the plums.").await, "Plums are done.");
    let request = last_step(&model);
    assert_eq!(
        ["Apples are done.", "quinces", "<transcript>"].map(|it| request.has(it)),
        [true, false, preset.goes_back_by == "transcript"]
    );

    let forked = session.call("session_fork", json!({})).await;
    assert_eq!(forked["conversation"], preset.goes_back_by);
    let fork = Session::new(&host.client, forked);
    model.queue([(preset.run)("touch figs"), Answer::say("Figs are done.")]);
    let third = fork.approve(&fork.prompt("Do the figs.").await, true).await;
    assert_done(&third, "Figs are done.");
    assert!(fork.root.join("figs").exists() && !session.root.join("figs").exists());
    assert!(last_step(&model).has("Plums are done."));
    assert_eq!(
        fork.entries("agent_prompted").await.last().unwrap()["conversation"],
        preset.goes_back_by
    );
    // Two steps cost less than the first turn's three, so the parent's cost is not counted again.
    assert!(third["usage"]["cost"].as_f64() <= first["usage"]["cost"].as_f64(), "{third} {first}");

    // A refusal by a rule is explained, and the turn goes on.
    model.queue([(preset.run)("mkdir pears")]);
    assert_eq!(fork.prompt("Do the pears.").await["stop_reason"], "end_turn");
    assert!(last_step(&model).has("rules deny `mkdir`") && !fork.root.join("pears").exists());

    // A cancel ends the command that is running.
    let mut gate = Gate::new(&fork.root);
    std::fs::write(fork.root.join("work.sh"), Gate::WAIT).unwrap();
    model.queue([(preset.run)("flock held bash work.sh")]);
    let asked = fork.prompt("Do the dates.").await;
    let allow =
        json!({"approval_id": asked["approval"]["approval_id"], "allow": true, "wait_seconds": 0});
    fork.call("session_approve", allow).await;
    gate.reached().await;
    fork.call("session_cancel", json!({})).await;
    assert_eq!(fork.wait().await["stop_reason"], "cancelled");
    shell(&fork.root, "flock -w 10 held true");

    assert_eq!(shell(&host.setup.home(), &format!("grep -rl {} . || true", model::KEY)), "");
    for session in [session, fork] {
        session.call("session_close", json!({})).await;
    }
    // Codex asks another model for a title, in a form that the mock model rejects.
    model.pardon();
}

#[tokio::test]
async fn claude_has_all_of_wharfs_powers() {
    has_all_of_wharfs_powers(CLAUDE).await;
}

#[tokio::test]
async fn codex_has_all_of_wharfs_powers() {
    has_all_of_wharfs_powers(CODEX).await;
}

#[tokio::test]
async fn gemini_has_all_of_wharfs_powers() {
    has_all_of_wharfs_powers(GEMINI).await;
}

#[tokio::test]
async fn opencode_has_all_of_wharfs_powers() {
    has_all_of_wharfs_powers(OPENCODE).await;
}

#[tokio::test]
async fn work_is_handed_from_the_built_in_agent_to_claude_to_codex_and_back() {
    let own = Model::start(Wire::Chat).await;
    let (claude, codex) = (Model::start(CLAUDE.wire).await, Model::start(CODEX.wire).await);
    let setup = pointed_to(pointed_to(with_agents(), &CLAUDE, &claude), &CODEX, &codex);
    let host = setup.model(&own).start().await;
    let mut session = host.scratch().await;
    own.queue([
        call("run_command", json!({"command": "touch built-in"})),
        Answer::say("By Wharf."),
    ]);
    assert_done(&session.prompt("Begin.").await, "By Wharf.");
    for (preset, model, earlier) in [(CLAUDE, &claude, "By Wharf."), (CODEX, &codex, "By claude.")]
    {
        session = session.fork(json!({"agent": preset.name})).await;
        let said = format!("By {}.", preset.name);
        model.queue([(preset.run)(&format!("touch {}", preset.name)), Answer::say(&said)]);
        assert_done(&session.prompt("Go on.").await, &said);
        assert!(last_step(model).has(earlier));
        model.pardon();
    }
    session = session.fork(json!({"model": "default"})).await;
    assert_eq!(session.prompt("Finish.").await["stop_reason"], "end_turn");
    assert!(["By Wharf.", "touch claude", "By codex."].iter().all(|it| own.last().has(it)));
    assert_eq!(shell(&session.root, "ls"), "built-in\nclaude\ncodex\n");
}

/// A subscription's sign-in needs its provider. Codex's sign-in with a key stores the same file.
#[tokio::test]
async fn codexs_own_sign_in_makes_a_login_that_its_sessions_use() {
    let model = Model::start(Wire::Responses).await;
    let settings =
        format!("[agents.codex.settings]\nmodel = 'scripted'\nopenai_base_url = {:?}", model.url);
    let host = with_agents().config(&settings).start().await;
    let session = host.open(json!({"scratch": true, "agent": "codex"})).await;
    assert_has!(session.prompt("hi").await["error"], "wharf login codex");

    let (_desk, terminal) = person(&host, "login codex").await;
    terminal.shows("https://auth.openai.com").await;
    terminal.call("terminal_send", json!({"keys": ["ctrl+c"]})).await;
    assert_eq!(terminal.ended().await["exit_code"], 130);

    let folder = host.setup.home().join("logins/codex/.codex");
    let codex =
        format!("echo {} | CODEX_HOME=. {:?} login --with-api-key", model::KEY, agent("codex"));
    shell(&folder, &codex);
    assert_done(&session.prompt("hello").await, "hello");
    session.call("session_close", json!({})).await;
    model.pardon();
}

#[tokio::test]
async fn opencodes_port_tells_others_nothing_and_a_projects_own_rules_are_pointed_out() {
    let model = Model::start(OPENCODE.wire).await;
    let host = pointed_to(with_agents(), &OPENCODE, &model).start().await;
    // With egress, the session's loopback is its own, so the port cannot be another program's.
    let egress = [model.url.trim_start_matches("http://").trim_end_matches("/v1")];
    let open = json!({"scratch": true, "agent": "opencode", "approval": "ask", "egress": egress});
    let session = host.open(open).await;
    std::fs::write(session.root.join("opencode.json"), "{}").unwrap();
    session.call("session_prompt", json!({"text": "hello", "wait_seconds": 0})).await;
    until("the agent to start", async || !session.entries("agent_prompted").await.is_empty()).await;
    assert_has!(session.entries("notice").await[0]["text"], "The project has opencode.json");
    let command = "curl -si --noproxy '*' http://127.0.0.1:4096/config/providers";
    let ran = session.call("run_command", json!({"command": command})).await;
    assert_has!(ran["output"], "HTTP/1.1 401");
    session.call("session_close", json!({})).await;
    model.pardon();
}

/// `wharf run` finds Claude Code by itself, pytest is the check, and the host is killed both during the check
/// and before a notification can be delivered.
#[tokio::test]
async fn a_task_becomes_checked_work_and_a_signed_notification_through_two_crashes() {
    const SECRET: &str = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";
    let (model, port) = (Model::start(CLAUDE.wire).await, free_address().port().to_string());
    let config = format!(
        "grants.read = [{:?}]\n[[notify]]\nurl = 'http://127.0.0.1:{port}'\nsecret_env = 'HOOK_SECRET'",
        installed("conda")
    );
    let setup =
        pointed_to(with_agents(), &CLAUDE, &model).env("HOOK_SECRET", SECRET).config(&config);
    let check = format!(
        "test -e release.fifo && {{ {}; }}; {:?} -q",
        Gate::WAIT,
        installed("conda/bin/pytest")
    );
    let files = "printf '__pycache__\\n*.fifo\\n' > .gitignore; echo 'total = 1' > cart.py
        printf 'import cart\\ndef test_total():\\n    assert cart.total == 333\\n' > test_cart.py";
    let repo = setup.folder("repo", &format!("{files}; {INIT_REPO}"));
    // A project file that is not committed yet does not stand in the way of a land.
    std::fs::write(repo.join(".wharf.toml"), format!("check = {check:?}")).unwrap();
    let mut host = setup.start().await;

    let first_answer = model.hold();
    let mut run = host.setup.command(&["run", "--name", "cart", "--json", "Fix the cart"]);
    let run = run.current_dir(&repo).stdout(std::process::Stdio::piped()).spawn().unwrap();
    model.request(1).await;
    let session = Session::new(
        &host.client,
        host.call("session_status", json!({"session_id": "cart"})).await,
    );
    let mut gate = Gate::new(&session.root);
    model.queue([
        (CLAUDE.run)("echo 'total = 333' > cart.py; rm release.fifo"),
        Answer::say("Fixed."),
    ]);
    assert!(first_answer.send(Answer::say("All tests pass.")).is_ok());
    gate.reached().await;
    host.crash().await;
    gate.open().await;
    let output = soon("wharf run", run.wait_with_output()).await.unwrap();
    let result: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!([&result["agent"], &result["stop_reason"]], ["claude", "end_turn"], "{result}");
    assert_eq!([&result["check"]["passed"], &result["check"]["current"]], [true, true]);
    assert!(last_step(&model).has("assert 1 == 333"));
    assert_eq!(session.entries("check_started").await.len(), 2);

    host.kill().await;
    let events = host.setup.path("events");
    let mut verifier = program("python");
    let _verifier = serve(
        verifier.arg(component("webhook.py")).args([&port, SECRET]).arg(&events),
        "listening",
    )
    .await;
    host.revive().await;
    until("the notification", async || session.entries("notified").await.len() == 1).await;
    let event: Value = std::fs::read_to_string(events).unwrap().parse().unwrap();
    assert_eq!([&event["type"], &event["data"]["title"]], ["turn_ended", "Fix the cart"]);
    host.setup.stdout(&["land", "cart", "--require-check"]).await;
    assert_eq!(shell(&repo, "git show wharf/cart:cart.py"), "total = 333\n");
    session.call("session_close", json!({})).await;
    model.pardon();
}

#[tokio::test]
async fn the_dashboard_runs_a_turn_of_claude_code() {
    let model = Model::start(CLAUDE.wire).await;
    let host = pointed_to(with_agents(), &CLAUDE, &model).start().await;
    model.queue([(CLAUDE.run)("echo new > made"), Answer::say("It is made.")]);
    crate::dashboard::play_on(host, &model, "outside").await;
    model.pardon();
}
