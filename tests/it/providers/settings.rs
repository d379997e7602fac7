//! How a model's table, and the host's environment, decide where a request goes.

use crate::support::model::KEY;
use crate::support::*;

const SECRET: &str = "gateway-0123456789";

#[tokio::test]
async fn headers_are_sent_and_kept_out_of_errors() {
    let model = Model::start(Wire::Anthropic).await;
    let headers =
        format!("headers = {{ X-Gateway = '{SECRET}', anthropic-beta = 'some-beta-flag' }}");
    let host = Setup::new().config(&(model.table("default") + &headers)).start().await;
    model.queue([Answer::error(401, "Refused gateway-0123456789 with some-beta-flag")]);
    let session = host.scratch().await;
    assert_has!(session.prompt("go").await["error"], "Refused [key] with some-beta-flag");
    assert_eq!(model.last().headers["x-gateway"], SECRET);
    assert!(!host.log(&session).contains(SECRET));

    let broken = model.table("default") + &format!("headers.x-key = \"{SECRET}\\nmore\"");
    let refusal = Setup::new().config(&broken).refusal().await;
    assert_has!(refusal, "the value of the header \"x-key\"");
    assert!(!refusal.contains(SECRET));
}

#[tokio::test]
async fn a_model_on_loopback_is_not_reached_through_a_proxy() {
    let (model, proxy) = (Model::start(Wire::Chat).await, Model::start(Wire::Chat).await);
    for name in ["127.0.0.1", "localhost"] {
        let setup = Setup::new().config(&model.table("default").replace("127.0.0.1", name));
        let host = setup.env("HTTP_PROXY", proxy.url.trim_end_matches("/v1")).start().await;
        assert_eq!(host.scratch().await.prompt("go").await["final_text"], "echo: go");
    }
    assert_eq!([&model, &proxy].map(|it| it.requests().len()), [2, 0]);
}

/// The mock model acts as the HTTP proxy, so that no request leaves the machine.
#[tokio::test]
async fn openais_own_url_gets_responses_unless_the_table_may_mean_chat() {
    for (wire, more) in [
        (Wire::Responses, ""),
        (Wire::Chat, "provider = 'openai'"),
        (Wire::Chat, "extra_body.reasoning_effort = 'high'"),
    ] {
        let proxy = Model::start(wire).await;
        let table =
            format!("[models.m]\nbase_url = 'http://api.openai.com/v1'\napi_key = {KEY:?}\n{more}");
        let setup =
            Setup::new().config(&table).env("HTTP_PROXY", proxy.url.trim_end_matches("/v1"));
        let host = setup.start().await;
        let session = host.scratch().await;
        assert_eq!(session.prompt("go").await["final_text"], "echo: go");
        if wire == Wire::Chat {
            let message = "Function tools with reasoning_effort are not supported for m in \
                /v1/chat/completions. To use function tools, use /v1/responses.";
            proxy.refuse(400, message, |request| !request.tools.is_empty());
            assert_has!(session.prompt("go").await["error"], "provider = \"openai-responses\"");
            assert_has!(host.setup.cli(&["doctor"], b"").await.1, "openai-responses");
        }
    }
}

#[tokio::test]
async fn the_tables_in_the_docs_are_valid() {
    let page = include_str!("../../../docs/configuration.md");
    let (_, section) = page.split_once("\n### Providers\n").unwrap();
    let tables = section.split("```toml").nth(1).unwrap().split("```").next().unwrap();
    let host = Setup::new().config(tables).start().await;
    for name in
        ["anthropic", "openai", "openrouter", "gemini", "deepseek", "mistral", "azure", "ollama"]
    {
        host.open(json!({"scratch": true, "model": name})).await;
    }
}
