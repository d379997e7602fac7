use crate::support::*;

#[tokio::test]
async fn doctor_names_each_fault_and_its_fix() {
    let model = Model::start(Wire::Chat).await;
    let mut host = Host::start().await;
    assert_has!(host.setup.stdout(&["doctor"]).await, "WHARF_MODEL");
    host.setup = host.setup.model(&model);
    let (code, report, _) = host.setup.cli(&["doctor"], b"").await;
    assert!(code == 1 && !report.contains(model::KEY));
    assert_has!(report, "does not have this shell's WHARF_API_KEY");
    host.crash().await;
    assert_has!(host.setup.stdout(&["doctor"]).await, "scripted (openai) answers");
    host.kill().await;
    assert_has!(host.setup.cli(&["doctor"], b"").await.1, "wharf serve");
    assert_has!(Setup::new().config("\nprot = 1").cli(&["doctor"], b"").await.1, "line 2");
    assert_has!(Setup::new().env("PATH", "/nowhere").cli(&["doctor"], b"").await.1, "Install git");
}

#[tokio::test]
async fn doctor_makes_a_tool_call_and_sends_its_result_back() {
    for wire in Wire::ALL {
        let (host, model) = Host::with_model(wire).await;
        let call = model::Reply { reasons: true, ..model::Reply::calling("ping", "{}") };
        model.queue([Answer::Reply(call)]);
        assert_has!(host.setup.stdout(&["doctor"]).await, "answers, and calls tools");
        assert_eq!(model.last().results(), ["pong"]);
        assert_has!(host.setup.stdout(&["doctor"]).await, "did not call the tool");

        model.queue([Answer::call("ping", "{}")]);
        model.refuse(400, "No results, please", |request| !request.results().is_empty());
        let (code, report, _) = host.setup.cli(&["doctor"], b"").await;
        assert_eq!(code, 1);
        assert_has!(report, "No results, please");
    }
}

#[tokio::test]
async fn doctor_says_once_what_is_wrong_with_a_config() {
    for (config, fault) in [
        ("[agents.a]\ncommand = 'sh'\npass_env = ['LACKING']", "pass_env: LACKING is not set"),
        ("[agents.a]\ncommand = 'no-such-agent'", "a: there is no program \"no-such-agent\""),
        ("[mcp_servers.m]\ncommand = '/no/server'", "m: there is no program"),
        (
            "\nsandbox = false",
            "line 2: unknown variant `false`, expected one of `auto`, `required`, `off`",
        ),
    ] {
        let (code, report, _) = Setup::new().config(config).cli(&["doctor", "--json"], b"").await;
        let findings = report.parse::<Value>().unwrap()["findings"].take();
        let failed = Vec::from_iter(list(&findings).iter().filter(|it| it["failed"] == true));
        assert_eq!((code, failed.len()), (1, 1), "{report}");
        assert_has!(failed[0]["found"], fault);
        assert_eq!(each(&findings, "check").iter().filter(|it| **it == "config").count(), 1);
    }
}
