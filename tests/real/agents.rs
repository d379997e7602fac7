//! Real agents on a scripted model: as MCP clients, as outside agents, and as an ACP client.
//! `tests/real/run` puts these tests in a network that has only loopback.

mod presets;

use std::path::PathBuf;

use tokio::process::Command;

use crate::support::*;
use crate::{installed, output, with_programs};

const OFFLINE: [(&str, &str); 3] = [
    ("npm_config_offline", "true"),
    ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
    ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
];

fn agent(name: &str) -> PathBuf {
    assert_eq!(
        shell("/".as_ref(), "ip -o link show up | cut -d: -f2").trim(),
        "lo",
        "run this with tests/real/run"
    );
    installed(match name {
        "codex" => {
            "node_modules/@openai/codex-linux-x64/vendor/x86_64-unknown-linux-musl/bin/codex"
        }
        "zed-codex-acp" => "node_modules/@zed-industries/codex-acp-linux-x64/bin/codex-acp",
        "opencode" => "node_modules/opencode-linux-x64/bin/opencode",
        _ => "node_modules/.bin/acpx",
    })
}

/// Runs a program without `WHARF_HOME`, so that it can find the host only through what
/// `wharf connect` prints.
fn as_user(setup: &Setup, program: impl Into<PathBuf>) -> Command {
    let mut command = Command::new(program.into());
    command
        .env_clear()
        .envs(setup.variables())
        .env_remove("WHARF_HOME")
        .envs(OFFLINE)
        .env("KEY", model::KEY);
    command
        .current_dir(setup.folder("desk", ""))
        .stdin(std::process::Stdio::null())
        .kill_on_drop(true);
    command
}

/// Codex's settings. Its own sandbox is off, because it runs inside Wharf's.
fn codex_settings(model: &Model) -> String {
    let provider = format!(
        "name = 'scripted', base_url = {:?}, env_key = 'KEY', wire_api = 'responses'",
        model.url
    );
    format!(
        "model = 'scripted'\nmodel_provider = 'scripted'\nmodel_providers.scripted = {{ {provider} }}\n\
         sandbox_mode = 'danger-full-access'\nallow_login_shell = false\nweb_search = 'disabled'\n\
         check_for_update_on_startup = false\nanalytics.enabled = false\n\
         features = {{ apps = false, plugins = false, shell_snapshot = false, model_catalog_lookup = false, daemon_auto_start = false }}\n"
    )
}

fn opencode_settings(model: &Model) -> Value {
    let options = json!({"baseURL": model.url, "apiKey": model::KEY});
    let provider = json!({"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"it": {"tool_call": true}}});
    json!({
        "model": "scripted/it", "enabled_providers": ["scripted"], "provider": {"scripted": provider},
        "share": "disabled", "lsp": false, "formatter": false, "permission": {"edit": "ask"},
    })
}

/// Has the model open two sessions and write in each, calling Wharf's tools by this prefix.
fn queue_work(model: &Model, prefix: &str) {
    let call =
        |tool, arguments: Value| Answer::call(&format!("{prefix}{tool}"), &arguments.to_string());
    model.queue(
        ["one", "two"].map(|name| call("session_new", json!({"scratch": true, "name": name}))),
    );
    model.queue(["one", "two"].map(|name| {
        call(
            "run_command",
            json!({"session_id": name, "command": format!("echo in {name} | tee file")}),
        )
    }));
}

async fn check_work(host: &Host, model: &Model) {
    for name in ["one", "two"] {
        let file = host.call("read_file", json!({"session_id": name, "path": "file"})).await;
        assert_eq!(file["content"], format!("in {name}\n"));
        assert_has!(
            model.requests().iter().flat_map(|it| it.results()).collect::<Vec<_>>(),
            format!("in {name}")
        );
        host.call("session_close", json!({"session_id": name, "delete": true})).await;
    }
}

#[tokio::test]
async fn codex_exec_works_in_two_sessions() {
    let host = with_programs().start().await;
    let url = host.client.url();
    for flags in [&[][..], &["--http"], &["--url", &url]] {
        let connect = &[&["connect", "codex"], flags].concat();
        let model = Model::start(Wire::Responses).await;
        std::fs::write(
            host.setup.folder("user/.codex", "").join("config.toml"),
            codex_settings(&model),
        )
        .unwrap();
        let add = format!(
            "codex() {{ {:?} \"$@\"; }}; set -e; for _ in once again; do {}\ndone",
            agent("codex"),
            host.setup.stdout(connect).await
        );
        output(as_user(&host.setup, "/bin/bash").args(["-c", &add])).await;
        queue_work(&model, "mcp__wharf/");
        let mut codex = as_user(&host.setup, agent("codex"));
        codex.args([
            "exec",
            "--skip-git-repo-check",
            "-c",
            "mcp_servers.wharf.default_tools_approval_mode='approve'",
            "-c",
            "mcp_servers.wharf.required=true",
            "work",
        ]);
        output(codex.env("WHARF_TOKEN", host.setup.token())).await;
        check_work(&host, &model).await;
    }
}

#[tokio::test]
async fn opencode_run_works_in_two_sessions() {
    let host = with_programs().start().await;
    for connect in [&["connect", "opencode"][..], &["connect", "opencode", "--http"]] {
        let model = Model::start(Wire::Chat).await;
        let mut settings = opencode_settings(&model);
        settings["mcp"] = host.setup.stdout(connect).await.parse::<Value>().unwrap()["mcp"].take();
        std::fs::write(
            host.setup.folder("user/.config/opencode", "").join("opencode.json"),
            settings.to_string(),
        )
        .unwrap();
        queue_work(&model, "wharf_");
        output(
            as_user(&host.setup, agent("opencode"))
                .args(["run", "work"])
                .env("WHARF_TOKEN", host.setup.token()),
        )
        .await;
        check_work(&host, &model).await;
    }
}

/// Checks a real agent as a session's outside agent. `edit` builds that agent's own tool call for
/// writing a file in a folder.
async fn check_engine(
    model: Model,
    table: String,
    settings: String,
    edit: fn(&std::path::Path) -> (&str, Value),
) {
    let env: String =
        OFFLINE.iter().map(|(name, value)| format!("env.{name} = {value:?}\n")).collect();
    let setup = with_programs()
        .env("KEY", model::KEY)
        .config(&format!("[agents.it]\n{table}\npass_env = ['KEY']\n{env}"));
    std::fs::write(setup.path("user/settings"), settings).unwrap();
    let (repo, mut host) = (setup.folder("repo", INIT_REPO), setup.start().await);
    let session = host.open(json!({"cwd": repo, "agent": "it", "approval": "ask"})).await;
    let (tool, arguments) = edit(&repo);
    model.queue([Answer::call(tool, &arguments.to_string()), Answer::say("Written.")]);
    let turn = session.prompt("the first task").await;
    assert_eq!(turn["stop_reason"], "needs_approval", "{turn}");
    assert!(!repo.join("made").exists());
    let turn = session.approve(&turn, true).await;
    assert_has!(turn["final_text"], "Written.");
    assert_has!(session.patch(json!({})).await, "+by the agent\n");

    host.crash().await;
    let turn = session.prompt("the second task").await;
    assert_eq!(turn["stop_reason"], "end_turn", "{turn}");
    for earlier in ["the first task", "Written.", "the second task"] {
        assert_has!(model.last().dialogue(), earlier);
    }
    session.call("session_close", json!({})).await;
}

#[tokio::test]
async fn zeds_adapter_for_codex_is_a_sessions_engine() {
    let model = Model::start(Wire::Responses).await;
    let table = format!(
        "command = {:?}\nfiles.'.codex/config.toml' = '~/settings'",
        agent("zed-codex-acp")
    );
    let settings = format!("approval_policy = 'untrusted'\n{}", codex_settings(&model));
    check_engine(model, table, settings, |_| {
        ("exec_command", json!({"cmd": "echo by the agent > made"}))
    })
    .await;
}

#[tokio::test]
async fn acpx_drives_wharf_with_an_approval_and_a_resume() {
    let model = Model::start(Wire::Chat).await;
    let mut host = with_programs().model(&model).start().await;
    let acpx = async |host: &Host, arguments: &[&str]| {
        let mut acpx = as_user(&host.setup, agent("acpx"));
        acpx.env("WHARF_HOME", host.setup.home()).args([
            "--agent",
            &format!("sh -c 'echo $PPID > ../owner; exec {WHARF} acp --approval ask'"),
            "--approve-all",
            "--ttl",
            "2",
        ]);
        output(acpx.args(arguments)).await
    };
    acpx(&host, &["sessions", "new"]).await;
    let prompt = writing(&["made"]);
    assert_has!(acpx(&host, &["prompt", &prompt]).await, "done: ");
    assert_eq!(shell(&host.setup.path("desk"), "cat made"), "new\n");
    assert_has!(shell(&host.setup.home(), "cat sessions/*.jsonl"), "approval_decided");
    // acpx keeps the agent running for a while, and reconnects only after that process has exited.
    exited(&shell(&host.setup.path(""), "cat owner")).await;
    host.crash().await;
    assert_has!(acpx(&host, &["--format", "json", "prompt", "again"]).await, "session/resume");
    assert_eq!(model.last().dialogue()[0], prompt);
}
