//! The environment variables that Wharf reads, and those that it gives to commands. A variable that
//! stands for a flag is described with its command.

use std::process::Stdio;

use tokio::io::{AsyncReadExt, BufReader};

use crate::support::*;

const CHECK: &str = "serve --check";

/// Each probe is a command and some variables. The first variable decides whether the command
/// succeeds. No model is called: the check only reads the settings, and finds that `wrong` is not a
/// URL.
const PROBES: &[(&str, &str)] = &[
    (CHECK, "WHARF_HOME=/dev/null/home"),
    (CHECK, "XDG_STATE_HOME=/dev/null/state WHARF_HOME="),
    (CHECK, "WHARF_LOG_FORMAT=wrong"),
    (CHECK, "WHARF_PROVIDER=wrong"),
    (CHECK, "WHARF_MODEL=a WHARF_BASE_URL=wrong"),
    (CHECK, "WHARF_BASE_URL=wrong WHARF_MODEL=a"),
    (CHECK, "OPENAI_MODEL=a OPENAI_BASE_URL=wrong"),
    (CHECK, "OPENAI_BASE_URL=wrong OPENAI_MODEL=a"),
    (CHECK, "ANTHROPIC_MODEL=a ANTHROPIC_BASE_URL=wrong WHARF_PROVIDER=anthropic"),
    (CHECK, "ANTHROPIC_BASE_URL=wrong ANTHROPIC_MODEL=a WHARF_PROVIDER=anthropic"),
    // Anthropic is the default provider only if its key is the only key set.
    (CHECK, "ANTHROPIC_API_KEY=a ANTHROPIC_BASE_URL=wrong WHARF_MODEL=a"),
    (CHECK, "OPENAI_API_KEY=a ANTHROPIC_API_KEY=a ANTHROPIC_BASE_URL=wrong WHARF_MODEL=a"),
    (CHECK, "WHARF_API_KEY=a ANTHROPIC_API_KEY=a ANTHROPIC_BASE_URL=wrong WHARF_MODEL=a"),
    ("connect codex", "WHARF_URL=wrong"),
];

pub async fn read(setup: Setup) -> Value {
    let mut found = json!({});
    for (command, variables) in PROBES {
        let variables: Vec<_> = variables.split(' ').filter_map(|it| it.split_once('=')).collect();
        let succeeds = async |variables: &[(&str, &str)]| {
            let mut command = setup.command(&command.split(' ').collect::<Vec<_>>());
            soon("wharf", command.envs(variables.to_vec()).output()).await.unwrap().status.success()
        };
        if succeeds(&variables).await != succeeds(&variables[1..]).await {
            found[variables[0].0] = json!({});
        }
    }

    let setup =
        setup.env("WHARF_TOKEN", "a-token-that-only-this-test-uses").env("WHARF_LOG", "debug");
    let mut serve = setup.command(&["serve", "--port", "0"]);
    let mut host = serve.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut stderr = BufReader::new(host.stderr.take().unwrap());
    let log = tokio::spawn(async move {
        let mut log = String::new();
        stderr.read_to_string(&mut log).await.map(|_| log)
    });
    soon("the host", host.stdout.as_mut().unwrap().read_u8()).await.unwrap();
    if setup.client().rest("GET /api/sessions", Value::Null).await.0 == 200 {
        found["WHARF_TOKEN"] = json!({});
        let session = setup.client().open(json!({"scratch": true})).await;
        for name in session.output("compgen -e WHARF_").await.lines() {
            found[format!("{name}, given to commands")] = json!({});
        }
    }
    host.kill().await.unwrap();
    if soon("the host's log", log).await.unwrap().unwrap().contains("DEBUG") {
        found["WHARF_LOG"] = json!({});
    }
    found
}
