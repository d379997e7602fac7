//! Ordinary development work inside the sandbox, with the user's real home folder, real registries
//! and no configuration.

use crate::support::*;
use crate::with_programs;

async fn check(command: &str, printed: &str) {
    let host = with_programs().env("HOME", &std::env::var("HOME").unwrap()).start().await;
    let session = host.open_on("project", "").await;
    assert_eq!(session.status().await["sandbox"]["enforced"], true);
    let ran = session
        .call("run_command", json!({"command": format!("set -e; {command}"), "wait_seconds": 110}))
        .await;
    assert_eq!(ran["exit_code"], 0, "{ran}");
    assert!(text(&ran["output"]).ends_with(printed), "{ran}");
}

#[tokio::test]
async fn cargo_builds_with_a_dependency() {
    let main = r#"fn main() { println!("{}", itoa::Buffer::new().format(42)) }"#;
    check(
        &format!("cargo init -q; cargo add -q itoa; echo '{main}' > src/main.rs; cargo run -q"),
        "42\n",
    )
    .await;
}

#[tokio::test]
async fn npm_installs_a_dependency() {
    check(r#"npm init -y; npm install ms; node -p 'require("ms")("2s")'"#, "2000\n").await;
}

#[tokio::test]
async fn python_makes_a_venv_and_installs_into_it() {
    let script = "python -m venv .venv; . .venv/bin/activate; pip install -q six";
    check(&format!("{script}; python -c 'import six; print(six.PY3)'"), "True\n").await;
}
