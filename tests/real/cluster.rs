//! Workspaces in the pods of a real Kubernetes. `tests/real/with-cluster` starts it.

mod replicas;

use crate::postgres::Postgres;
use crate::run_again;
use crate::support::venue::kubectl;
use crate::support::*;

const TEMPLATE: &str = "[templates.box]\nimage = 'localhost/wharf:test'\n";

/// A namespace for one test.
fn namespace(name: &str) -> Setup {
    kubectl(&format!("create namespace {name}"));
    kubectl(&format!("-n {name} wait --for=create serviceaccount/default --timeout=100s"));
    Setup::new().in_cluster(name)
}

fn add_template(namespace: &str, name: &str, yaml: &str) {
    kubectl(&format!(
        "-n {namespace} create configmap {name} --from-literal template.yaml='{yaml}'"
    ));
    kubectl(&format!("-n {namespace} label configmap {name} wharf/template=true"));
}

async fn until_left(namespace: &str, expected: &[String]) {
    let names = || kubectl(&format!("-n {namespace} get pods,pvc -o name"));
    until(&format!("only {expected:?} to be left"), async || names().lines().eq(expected)).await;
}

#[tokio::test]
async fn the_workspace_contract_holds_in_a_pod() {
    // The pod runs as root, like the tests, because both write to its volume.
    let root = "securityContext: {runAsNonRoot: false, runAsUser: 0, runAsGroup: 0}";
    add_template(
        "default",
        "contract",
        &format!("{{image: \"localhost/wharf:test\", spec: {{{root}}}}}"),
    );
    let suites = [
        "checks::a_check_proves",
        "checks::until::a_failure",
        "commands::",
        "diff::",
        "edits::",
        "files::",
        "rewind::",
        "terminals::",
    ];
    // Skip this test, because it reads the host's home directly.
    let local = ["output_that_was_cut_can_be_paged"];
    run_again((venue::TEMPLATE, "contract"), &suites, &local).await;
}

#[tokio::test]
async fn start_up_names_what_the_account_lacks_and_the_shipped_role_suffices() {
    let manifests = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/wharf.yaml");
    kubectl(
        "create namespace wharf --save-config; kubectl create namespace wharf-sessions --save-config",
    );
    kubectl(&format!(
        "apply --dry-run=server --validate=strict --warnings-as-errors -f {manifests}"
    ));
    kubectl("-n wharf create serviceaccount wharf --save-config");
    let setup = Setup::new().config(&format!(
        "[kube]\npods_only = true\nnamespace = 'wharf-sessions'\nimage = 'localhost/wharf:test'\n{}",
        TEMPLATE.replace("wharf:", "tools:")
    ));
    let own = setup.folder("kube", "cp $KUBECONFIG config; kubectl --kubeconfig config config set-credentials admin --token $(kubectl -n wharf create token wharf)");
    let setup = setup.env("KUBECONFIG", own.join("config").to_str().unwrap());

    let printed = setup.refusal().await;
    assert!(!setup.home().join("daemon.json").exists());
    assert_has!(printed, "may not: create pods, get pods,");
    let rules = &printed[printed.find("rules:").unwrap()..];
    assert_has!(std::fs::read_to_string(manifests).unwrap(), rules);

    // After this, the namespace admits only pods that meet the restricted standard.
    kubectl(&format!("apply -f {manifests}; kubectl -n wharf delete deployment wharf"));
    let host = setup.start().await;
    let session = host.open(json!({"template": "box"})).await;
    assert_has!(host.fails("session_new", json!({"scratch": true}), "forbidden").await, "\"rust\"");
    let powers = session.output("id -u; grep CapBnd /proc/self/status; ls /var/run/secrets 2>/dev/null || env | grep -c WHARF_TOKEN || true").await;
    assert_eq!(powers, "1000\nCapBnd:\t0000000000000000\n0\n");
    assert_has!(host.client.request("resources/list", json!({})).await, "wharf://templates/rust");

    kubectl("-n wharf-sessions delete rolebinding wharf");
    until("the host not to be ready", async || host.client.probe("/readyz").await == 503).await;
    kubectl("-n wharf-sessions create rolebinding wharf --role wharf --serviceaccount wharf:wharf");
    host.client.until_ready().await;
    session.call("session_close", json!({"delete": true})).await;
    until_left("wharf-sessions", &[]).await;
}

#[tokio::test]
async fn a_host_behind_https_proxy_runs_commands_in_a_pod() {
    let (setup, tunnel) = (namespace("proxied"), Tunnel::to(([127, 0, 0, 1], 443).into()).await);
    let remote = "cp $KUBECONFIG config; kubectl --kubeconfig config config set-cluster test \
        --server https://cluster.test --tls-server-name 127.0.0.1";
    let config = setup.folder("kube", remote).join("config");
    let setup = setup.env("KUBECONFIG", config.to_str().unwrap()).config(TEMPLATE);
    let host = setup.env("HTTPS_PROXY", &tunnel.url("http")).start().await;
    assert_eq!(host.open(json!({"template": "box"})).await.output("echo works").await, "works\n");
    assert_eq!(tunnel.asked()[0], "cluster.test:443");
}

/// Nothing enforces policies in this cluster, so the test reads the policy as the API server stores it.
#[test]
fn the_network_policy_opens_dns_on_a_link_local_address_and_no_other_port() {
    let manifests = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/wharf.yaml");
    let stored = kubectl(&format!(
        "create --dry-run=server --validate=strict -o json -f - \
         < <(awk -v RS='---' '/kind: NetworkPolicy/' {manifests} | sed s/wharf-sessions/default/)"
    ));
    let policy: Value = stored.parse().unwrap();
    let allows = |address: &str, protocol: &str, port: u16| {
        let bits = |address: &str| address.parse::<std::net::Ipv4Addr>().unwrap().to_bits();
        let covers = |block: &Value| {
            let (base, length) = text(block).split_once('/').unwrap();
            (bits(base) ^ bits(address)).leading_zeros() >= length.parse().unwrap()
        };
        let reaches = |peer: &Value| {
            let (block, mut except) =
                (&peer["ipBlock"], peer["ipBlock"]["except"].as_array().into_iter().flatten());
            block.is_object() && covers(&block["cidr"]) && !except.any(covers)
        };
        let wanted = json!({"protocol": protocol, "port": port});
        list(&policy["spec"]["egress"]).iter().any(|rule| {
            rule["to"].as_array().is_none_or(|peers| peers.iter().any(reaches))
                && rule["ports"].as_array().is_none_or(|ports| ports.contains(&wanted))
        })
    };
    for resolver in ["169.254.20.10", "169.254.169.254"] {
        assert!(allows(resolver, "UDP", 53) && allows(resolver, "TCP", 53), "{resolver}");
        assert!(!allows(resolver, "TCP", 80) && !allows(resolver, "TCP", 443), "{resolver}");
    }
    assert!(allows("192.0.2.1", "TCP", 443) && !allows("10.0.0.1", "TCP", 53));
}

#[tokio::test]
async fn a_pod_comes_and_goes_and_its_files_stay() {
    let setup = namespace("lives");
    let source =
        setup.folder("source", &format!("echo first > README; {INIT_REPO}; chown -R 1000 ."));
    let mounting = format!(
        "volumes = [{{name = 's', hostPath = {{path = {source:?}}}}}], containers = [{{volumeMounts = [{{name = 's', mountPath = '/source'}}]}}, {{name = 'side', image = 'localhost/tools:test'}}]"
    );
    let config =
        format!("kube.idle_seconds = 2\n{TEMPLATE}repo = '/source'\nspec = {{{mounting}}}");
    let mut host = setup.config(&config).start().await;
    let name = host.setup.stdout(&["new", "--template", "box"]).await;
    let session =
        Session::new(&host.client, host.call("session_status", json!({"session_id": name})).await);
    let volume = [format!("persistentvolumeclaim/{}", session.pod())];
    session.output("echo second >> README").await;
    let terminal = session.terminal("echo ready; cat", "ready").await;
    host.crash().await;
    terminal.send("on\n", r"on\s+on").await;

    kubectl(&format!("-n lives delete pod {}", session.pod()));
    assert_eq!(session.output("cat README; git log --format=%s").await, "first\nsecond\nfirst\n");
    assert_eq!(terminal.read().await["running"], false);
    until_left("lives", &volume).await;
    session.status().await;
    until_left("lives", &volume).await;
    assert_has!(session.patch(json!({})).await, "+second");

    let fork = session.fork(json!({})).await;
    assert_eq!(
        fork.output("echo third >> README; git commit -qam next; git log -1 --format=%an").await,
        "owner\n"
    );
    assert_has!(fork.patch(json!({})).await, "+second\n+third");
    assert_eq!(
        session.call("read_file", json!({"path": "README"})).await["content"],
        "first\nsecond\n"
    );
    session.terminal("echo ready; cat", "ready").await;
    session.call("session_close", json!({})).await;
    fork.call("session_close", json!({"delete": true})).await;
    until_left("lives", &volume).await;

    kubectl(&format!("-n lives delete {}", volume[0]));
    assert_has!(session.fails("list_files", json!({}), "unavailable").await, "is gone");
}

#[tokio::test]
async fn strays_are_collected_and_a_foreign_pod_is_never_touched() {
    let mut host = namespace("strays").config(TEMPLATE).start().await;
    let (stray, kept) =
        tokio::join!(host.open(json!({"template": "box"})), host.open(json!({"template": "box"})));
    kept.call("session_close", json!({})).await;
    let pod = kept.pod();
    kubectl(&format!("-n strays wait --for=delete pod/{pod} --timeout=100s"));
    // Create two pods that are not this host's. One has the name of a session's pod. The other
    // belongs to another Wharf store and has finished.
    kubectl(&format!("-n strays run {pod} --image localhost/tools:test"));
    let labels =
        format!("app.kubernetes.io/managed-by=wharf,wharf/store=other,wharf/session={}", stray.id);
    kubectl(&format!(
        "-n strays run another --image localhost/tools:test --restart Never --labels {labels} -- true"
    ));
    assert_has!(kept.fails("list_files", json!({}), "unavailable").await, "Wharf did not make");

    host.terminate().await;
    std::fs::remove_file(host.log_path(&stray)).unwrap();
    let host = host.setup.config("kube.start_seconds = 1").start().await;
    let mut left = vec![
        "pod/another".to_owned(),
        format!("pod/{pod}"),
        format!("persistentvolumeclaim/{pod}"),
    ];
    until_left("strays", &left).await;
    assert_eq!(
        each(
            &host.call("session_list", json!({"include_closed": true})).await["sessions"],
            "session_id"
        ),
        [&kept.id]
    );
    kept.by(&host.client).call("session_close", json!({"delete": true})).await;
    left.pop();
    until_left("strays", &left).await;
    assert_eq!(kubectl("-n strays get pods -o jsonpath={..deletionTimestamp}"), "");
}

#[tokio::test]
async fn a_pod_that_cannot_start_gives_the_reason_and_leaves_nothing() {
    let config = format!(
        "{TEMPLATE}repo = '/missing'\n[templates.unpulled]\nspec.containers = [{{image = 'localhost/none:test', imagePullPolicy = 'Never'}}]\n\
         [templates.bare]\nimage = 'localhost/tools:test'\n[roles.member]\ntemplates = ['unpulled']"
    );
    let host = namespace("reasons").config(&config).start().await;
    add_template("reasons", "typo", "{image: x, spec: {nodeSelectr: {a: b}}}");
    let cases = [
        ("box", "'/missing' does not exist"),
        ("unpulled", "ErrImageNeverPull"),
        ("bare", "executable file not found"),
        ("typo", "spec.nodeSelectr"),
    ];
    let attempts = cases.map(async |(template, reason)| {
        assert_has!(
            host.fails("session_new", json!({"template": template}), "unavailable").await,
            reason
        )
    });
    futures::future::join_all(attempts).await;
    until_left("reasons", &[]).await;
    assert_eq!(host.call("session_list", json!({})).await["sessions"], json!([]));

    let ana = host.principal(&["ana"]).await;
    assert_has!(
        ana.fails("session_new", json!({"template": "box"}), "not_found").await,
        "Yours: unpulled."
    );
    let listed = ana.request("resources/list", json!({})).await;
    assert_eq!(each(&listed["resources"], "uri"), ["ui://wharf/app", "wharf://templates/unpulled"]);

    let huge = format!("kube.start_seconds = 10\n{TEMPLATE}storage = '1Pi'");
    let host = Setup::new().in_cluster("reasons").config(&huge).start().await;
    assert_has!(
        host.fails("session_new", json!({"template": "box"}), "unavailable").await,
        "Unschedulable"
    );
}

#[tokio::test]
async fn an_outside_agent_runs_in_the_pod() {
    let config = TEMPLATE.to_owned() + &puppet::agent("puppet");
    let mut host = namespace("agents").config(&config).start().await;
    let session = host.open(json!({"template": "box", "agent": "puppet"})).await;
    session.write("prompt", r#"echo "$HOME $PWD" > where"#).await;
    assert_eq!(session.prompt("Where are you?").await["stop_reason"], "end_turn");
    assert_has!(session.patch(json!({})).await, "+/wharf/agent /wharf/workspace");

    let session = host.open(json!({"template": "box", "agent": "puppet", "approval": "ask"})).await;
    session.write("prompt", "echo once >> prompts; ask a; hear").await;
    let asked = session.prompt("go").await;
    host.crash().await;
    assert_eq!(session.approve(&asked, true).await["final_text"], "yes ");
    assert_eq!(session.output("cat prompts").await, "once\n");
    assert_eq!(session.call("session_fork", json!({})).await["conversation"], "transcript");
}

#[tokio::test]
async fn the_dashboard_works_in_a_pod_on_postgres() {
    let (postgres, model) = (Postgres::start(&[]).await, Model::start(Wire::Chat).await);
    let setup = namespace("browser").env("WHARF_STORE", &postgres.database()).model(&model);
    let host = setup.config(&format!("kube.pods_only = true\n{TEMPLATE}")).start().await;
    crate::dashboard::play_on(host, &model, "pod").await;
}

#[tokio::test]
async fn a_pods_worker_watches_its_files_and_a_prune_keeps_their_changes() {
    let host = namespace("watched").config(TEMPLATE).start().await;
    let session = host.open(json!({"template": "box", "name": "pod"})).await;
    session.output("mkdir -p a/b; echo work > a/b/c").await;
    assert_eq!(session.output("cat /proc/*/fdinfo/* 2>/dev/null | grep -c ^inotify").await, "3\n");
    assert_eq!(host.setup.cli(&["prune", "pod", "--yes"], b"").await.0, 5);
    host.setup.stdout(&["prune", "pod", "--yes", "--force"]).await;
    until_left("watched", &[]).await;
}

#[tokio::test]
async fn a_pod_is_refused_what_it_cannot_enforce() {
    let config = format!("limits.cpus = 1\n{TEMPLATE}");
    let mut host = namespace("strict").config(&config).start().await;
    let request = json!({"template": "box", "egress": ["*"]});
    assert_has!(host.fails("session_new", request, "unavailable").await, "NetworkPolicy");
    until_left("strict", &[]).await;
    let session = host.open(json!({"template": "box"})).await;
    assert_has!(session.status().await["sandbox"]["limits_reason"], "template");
    for (setting, tool, arguments) in [
        ("egress", "run_command", json!({"command": "true"})),
        ("hide", "read_file", json!({"path": "a"})),
    ] {
        let stricter = format!("{setting} = ['a']\n{config}");
        std::fs::write(host.setup.home().join("config.toml"), stricter).unwrap();
        host.crash().await;
        assert_has!(session.fails(tool, arguments, "unavailable").await, setting);
        host.fails("session_new", json!({"template": "box"}), "unavailable").await;
    }
    session.call("session_close", json!({"delete": true})).await;
}
