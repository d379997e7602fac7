//! Ordinary development work inside the sandbox, with the user's real home folder, real registries
//! and no configuration.

use crate::everyday_tools::{ordinary_user, run};
use crate::support::*;
use crate::with_programs;

const PYPI: [&str; 2] = ["pypi.org", "*.pythonhosted.org"];

/// Runs the command with the machine's network, and then with only these hosts and empty caches.
async fn check(command: &str, printed: &str, hosts: &[&str]) {
    for egress in [None, Some(hosts)] {
        let host = with_programs().env("HOME", &std::env::var("HOME").unwrap()).start().await;
        let cwd = host.setup.folder("project", "");
        let session = host.open(json!({"cwd": cwd, "egress": egress})).await;
        assert_eq!(session.status().await["sandbox"]["enforced"], true);
        let ran = run(&session, command).await;
        assert_eq!(ran["exit_code"], 0, "{ran}");
        assert!(text(&ran["output"]).ends_with(printed), "{ran}");
    }
}

#[tokio::test]
async fn cargo_builds_with_a_dependency() {
    let main = r#"fn main() { println!("{}", itoa::Buffer::new().format(42)) }"#;
    check(
        &format!("cargo init -q; cargo add -q itoa; echo '{main}' > src/main.rs; cargo run -q"),
        "42\n",
        &["*.crates.io"],
    )
    .await;
}

#[tokio::test]
async fn npm_installs_a_dependency() {
    check(
        r#"npm init -y; npm install ms; node -p 'require("ms")("2s")'"#,
        "2000\n",
        &["registry.npmjs.org"],
    )
    .await;
}

#[tokio::test]
async fn python_makes_a_venv_and_installs_into_it() {
    let script = "python -m venv .venv; . .venv/bin/activate; pip install -q six";
    check(&format!("{script}; python -c 'import six; print(six.PY3)'"), "True\n", &PYPI).await;
}

#[tokio::test]
async fn uv_installs_from_listed_hosts_and_is_told_of_one_that_is_missing() {
    let host = ordinary_user("").start().await;
    let without_index = host.open(json!({"scratch": true, "egress": ["*.pythonhosted.org"]})).await;
    let refused = run(&without_index, "UV_HTTP_RETRIES=0 uvx pycowsay moo").await;
    assert_has!(refused["hint"], "pypi.org (port 443) is not listed");
    let session = host.open(json!({"scratch": true, "egress": PYPI})).await;
    assert_has!(run(&session, "uvx pycowsay moo").await["output"], "< moo >");
}
