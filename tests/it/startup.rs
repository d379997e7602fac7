mod kubernetes;

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

#[tokio::test]
async fn a_host_needs_no_configuration_and_keeps_its_token_private() {
    let setup = Setup::new();
    std::fs::remove_dir(setup.home()).unwrap();
    let mut host = setup.start().await;
    let mode = |name| host.setup.home().join(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(""), mode("token")), (0o700, 0o600));
    let (daemon, token) = (host.setup.daemon(), host.setup.token());
    assert_eq!(daemon["pid"], host.pid().as_raw_pid());
    assert_eq!(daemon["url"], format!("http://127.0.0.1:{}", daemon["port"]));
    assert_eq!(daemon["version"], env!("CARGO_PKG_VERSION"));

    let session = host.scratch().await;
    let why = session.fails("session_prompt", json!({"text": "hi"}), "model_not_configured").await;
    assert_has!(why, "WHARF_MODEL");
    assert!(host.terminate().await.success() && !host.setup.home().join("daemon.json").exists());
    host.revive().await;
    assert_eq!(host.setup.token(), token);
}

#[tokio::test]
async fn bad_settings_stop_the_host_before_it_binds() {
    for (config, said) in [
        ("mirror_log = true\n\nprot = 1", ["line 3", "prot"]),
        ("[limits]\nsteps = 'many'", ["line 2", "many"]),
        ("[models.a]\napi_key = 'sk-secret' oops", ["line 2", "config.toml"]),
        ("[models.a]\nprovider = 'acme'", ["line 2", "anthropic"]),
        ("[models.a]\nbase_url = 'localhost:8080'", ["base_url", "http://"]),
        ("[models.a]\nfallback = 'b'", ["fallback", "[models.b]"]),
        ("roots = ['/no/such/folder']", ["/no/such/folder", "not a folder"]),
        ("allowed_hosts = ['https://a.example.com/']", ["allowed_hosts", "wharf.example.com"]),
    ] {
        let setup = Setup::new().config(config);
        // Use a port that is taken. If the host tried to bind before its checks, the error would be
        // about the port.
        let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let port = taken.local_addr().unwrap().port().to_string();
        let (started, output) = setup.run(&["serve", "--port", &port]).await;
        assert!(!started && !output.contains("sk-secret"), "{output}");
        said.iter().for_each(|part| assert_has!(output, part));
    }
}

#[tokio::test]
async fn a_flag_beats_the_environment_which_beats_the_file() {
    let is_stateful = async |setup: Setup| {
        let host = setup.config("\u{feff}mcp_mode = 'stateful'\r\n").start().await;
        host.client.initialize(LEGACY).await.0.transport_session.is_some()
    };
    let with_variable = || Setup::new().env("WHARF_MCP_MODE", "stateless");
    assert!(is_stateful(Setup::new()).await);
    assert!(!is_stateful(with_variable()).await);
    assert!(is_stateful(with_variable().flags(&["--mcp-mode", "stateful"])).await);
}

#[tokio::test]
async fn a_token_in_the_environment_replaces_the_file() {
    let host = Setup::new().env("WHARF_TOKEN", "chosen-token").start().await;
    host.call("session_list", json!({})).await;
    assert!(!host.setup.home().join("token").exists());
}

#[tokio::test]
async fn a_second_host_on_one_home_is_refused() {
    let host = Host::start().await;
    assert_has!(host.setup.refusal().await, format!("pid {}", host.pid()));
    assert_eq!(host.setup.daemon()["url"], host.client.url());
    host.call("session_list", json!({})).await;
}

#[tokio::test]
async fn sigterm_answers_waiting_calls_and_the_turn_goes_on_after_it() {
    let (mut host, model) = Host::with_model(Wire::Chat).await;
    let (session, _held) = (host.scratch().await, model.hold());
    let (waited, status) = tokio::join!(session.prompt("work"), async {
        model.request(1).await;
        host.terminate().await
    });
    assert!(status.success());
    assert_eq!(waited["stop_reason"], "running");

    host.revive().await;
    assert_eq!(session.wait().await["final_text"], "echo: work");
    assert_eq!(session.entries("turn_resumed").await[0]["crashed"], false);
}

#[tokio::test]
async fn roots_confine_sessions() {
    let setup = Setup::new();
    let (inside, outside) = (setup.folder("root/repo", ""), setup.folder("other", ""));
    let root = setup.folder("root", "ln -s ../other link");
    let host = setup.flags(&["--root", root.to_str().unwrap()]).start().await;
    host.open(json!({"cwd": inside})).await;
    for cwd in [outside, root.join("link"), root.join("../missing")] {
        host.fails("session_new", json!({"cwd": cwd}), "forbidden").await;
    }
}

#[tokio::test]
async fn new_roots_hold_for_earlier_sessions() {
    let mut host = Host::start().await;
    let session = host.open_on("outside", "").await;
    std::fs::write(host.setup.home().join("config.toml"), "roots = ['~']").unwrap();
    host.crash().await;
    session.fails("list_files", json!({}), "forbidden").await;
    session.call("session_close", json!({})).await;
}

#[tokio::test]
async fn a_restart_that_would_fail_leaves_the_host_serving() {
    let host = Host::start().await;
    let before = host.setup.daemon();
    for (config, said) in [
        ("prot = 1", "prot"),
        ("[models.a]\nfallback = 'b'", "[models.b]"),
        ("[models.a]\napi_key_env = 'ONLY_IN_THE_SHELL'", "api_key_env"),
        ("allowed_hosts = ['*']", "allowed_hosts"),
        ("[oidc]\nissuer = 'https://id.example.com'", "public_url"),
    ] {
        std::fs::write(host.setup.home().join("config.toml"), config).unwrap();
        let mut restart = host.setup.command(&["restart"]);
        let ran = restart.env("ONLY_IN_THE_SHELL", "key").output().await.unwrap();
        assert!(!ran.status.success());
        assert_has!(String::from_utf8(ran.stderr).unwrap(), said);
        assert_eq!(host.setup.daemon(), before);
        host.call("session_list", json!({})).await;
    }
}

#[tokio::test]
async fn what_sessions_hold_is_private_in_a_home_that_is_not() {
    let setup = Setup::new().config("");
    shell(&setup.home(), "chmod 755 .");
    let host = setup.start().await;
    host.scratch().await.output("echo private > file").await;
    let open =
        "find . -mindepth 1 -maxdepth 1 -perm /077 \\( -name 'index.db*' -o -type d ! -empty \\)";
    assert_eq!(shell(&host.setup.home(), open), "");
}
