//! schemathesis against the OpenAPI document, on a host that can open only scratch workspaces.

use crate::support::*;
use crate::{output, program};

#[tokio::test]
async fn no_generated_request_gets_a_5xx_or_an_undocumented_reply() {
    let (model, setup) = (Model::start(Wire::Chat).await, Setup::new());
    let root = setup.folder("root", "");
    let config = format!(
        "roots = [{root:?}]\nsandbox = 'required'\nnetwork = false\nlimits.wait_seconds = 1"
    );
    let host = setup.model(&model).config(&config).start().await;
    host.open(json!({"scratch": true, "name": "known"})).await.prompt("hello").await;
    let checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance";
    // Run first on a session that exists, and then with any session name and with closing allowed.
    for (settings, left_out) in
        [("[parameters]\n'path.id' = 'known'", "session_(events|close)"), ("", "session_events")]
    {
        std::fs::write(root.join("schemathesis.toml"), settings).unwrap();
        let mut run = program("schemathesis");
        run.current_dir(&root).args([
            "run",
            &(host.client.url() + "/api/openapi.json"),
            "--checks",
            checks,
        ]);
        run.args([
            "--header",
            &format!("Authorization: Bearer {}", host.setup.token()),
            "--exclude-operation-id-regex",
            left_out,
        ]);
        run.args(["--phases", "coverage,fuzzing", "--max-examples", "20", "--seed", "1"]);
        assert_has!(output(&mut run).await, " passed");
    }
}
