//! Connecting to Kubernetes and handling its errors, against a mock API server.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::{Json, Router};
use tokio::task::JoinSet;

use crate::support::*;

const QUOTA_RACE: &str = "Operation cannot be fulfilled on resourcequotas \"quota\": the object has \
    been modified; please apply your changes to the latest version and try again";
/// No pod really runs, so even a successful new session ends with this error.
const NO_EXEC: &str = "admission webhook \"exec.test\" denied the request";

#[derive(Default)]
struct Cluster {
    /// The objects, keyed by resource type. There is one session, so there is at most one of each
    /// type.
    objects: BTreeMap<String, Value>,
    /// Errors to return once each, to the first request of that kind.
    refusals: Vec<(&'static str, (u16, Value))>,
    /// Whether the pod disappears just before the next `exec`.
    loses_pod: bool,
    /// The token that requests must have, if any.
    token: Option<&'static str>,
    /// The requests received so far, such as `POST pods`.
    requests: Vec<String>,
}

struct Api {
    address: SocketAddr,
    cluster: Arc<Mutex<Cluster>>,
    _task: JoinSet<()>,
}

fn refusal(code: u16, reason: &str, message: &str) -> (u16, Value) {
    let status = json!({
        "kind": "Status", "apiVersion": "v1", "status": "Failure",
        "code": code, "reason": reason, "message": message,
    });
    (code, status)
}

impl Cluster {
    fn answer(&mut self, method: &Method, path: &str, mut body: Value) -> (u16, Value) {
        if path.ends_with("/selfsubjectaccessreviews") {
            body["status"] = json!({"allowed": true});
            return (201, body);
        }
        let parts: Vec<_> = path.split('/').skip(5).collect();
        let request = format!("{method} {}", parts.get(2).unwrap_or(&parts[0]));
        self.requests.push(request.clone());
        if let Some(at) = self.refusals.iter().position(|(kind, _)| *kind == request) {
            return self.refusals.remove(at).1;
        }
        let missing = refusal(404, "NotFound", "not found");
        match (method.as_str(), &parts[..]) {
            ("GET", [_]) => (200, json!({"metadata": {}, "items": []})),
            ("GET", [kind, _]) => self.objects.get(*kind).map_or(missing, |it| (200, it.clone())),
            ("DELETE", [kind, _]) => self.objects.remove(*kind).map_or(missing, |it| (200, it)),
            ("POST", [kind]) => {
                body["metadata"]["uid"] = self.requests.len().to_string().into();
                body["status"] = json!({"containerStatuses": [{
                    "name": "workspace", "image": "", "imageID": "", "ready": true, "restartCount": 0,
                    "state": {"running": {}},
                }]});
                self.objects.insert(kind.to_string(), body.clone());
                (201, body)
            }
            _ if std::mem::take(&mut self.loses_pod) => {
                self.objects.remove("pods");
                missing
            }
            _ => refusal(403, "Forbidden", NO_EXEC),
        }
    }
}

impl Api {
    async fn start(cluster: Cluster) -> Self {
        type Shared = State<Arc<Mutex<Cluster>>>;
        let serve = async |State(cluster): Shared, request: Parts, body: String| {
            let mut cluster = cluster.lock().unwrap();
            let given = request.headers.get("authorization").map(|it| it.to_str().unwrap());
            let (code, answer) = match cluster.token {
                Some(token) if given != Some(&format!("Bearer {token}")) => {
                    refusal(401, "Unauthorized", "Unauthorized")
                }
                _ => cluster.answer(
                    &request.method,
                    request.uri.path(),
                    body.parse().unwrap_or_default(),
                ),
            };
            (StatusCode::from_u16(code).unwrap(), Json(answer))
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, cluster) = (listener.local_addr().unwrap(), Arc::new(Mutex::new(cluster)));
        let (routes, mut task) =
            (Router::new().fallback(serve).with_state(cluster.clone()), JoinSet::new());
        task.spawn(async { axum::serve(listener, routes).await.unwrap() });
        Self { address, cluster, _task: task }
    }

    fn setup(&self) -> Setup {
        with_kubeconfig(json!({"server": format!("http://{}", self.address)}))
    }

    /// Tries to open a session, and returns the error message.
    async fn failure(&self) -> String {
        let host = self.setup().start().await;
        host.fails("session_new", json!({"template": "box"}), "unavailable").await
    }

    fn count(&self, request: &str) -> usize {
        self.cluster.lock().unwrap().requests.iter().filter(|it| *it == request).count()
    }
}

fn with_kubeconfig(cluster: Value) -> Setup {
    with_user(cluster, json!({}))
}

fn with_user(cluster: Value, user: Value) -> Setup {
    let setup = Setup::new().config("kube.namespace = 'test'\ntemplates.box.image = 'box'");
    let config = json!({
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "me"}}],
        "users": [{"name": "me", "user": user}],
        "clusters": [{"name": "test", "cluster": cluster}],
    });
    std::fs::write(setup.path("kubeconfig"), config.to_string()).unwrap();
    // kubectl skips a file that is missing.
    let files = format!("{0}.missing:{0}", setup.path("kubeconfig").display());
    setup.env("KUBECONFIG", &files)
}

#[tokio::test]
async fn a_conflict_is_not_taken_for_an_object_that_exists() {
    for request in ["POST persistentvolumeclaims", "POST pods"] {
        let refusals = vec![(request, refusal(409, "Conflict", QUOTA_RACE)); 100];
        let api = Api::start(Cluster { refusals, ..Cluster::default() }).await;
        assert_has!(api.failure().await, QUOTA_RACE);
        assert_eq!(api.count("GET exec"), 0);
    }
}

#[tokio::test]
async fn a_conflict_or_a_rate_limit_that_passes_is_retried() {
    let conflict = refusal(409, "Conflict", QUOTA_RACE);
    let busy = refusal(429, "TooManyRequests", "Too many requests, please try again later.");
    let refusals = vec![
        ("GET configmaps", busy.clone()),
        ("POST persistentvolumeclaims", conflict.clone()),
        ("POST persistentvolumeclaims", busy),
        ("POST pods", conflict.clone()),
        ("DELETE persistentvolumeclaims", conflict),
    ];
    let api = Api::start(Cluster { refusals, ..Cluster::default() }).await;
    assert_has!(api.failure().await, NO_EXEC);
    until("the pod and the claim to go", async || api.cluster.lock().unwrap().objects.is_empty())
        .await;
    assert!(api.cluster.lock().unwrap().refusals.is_empty());
}

#[tokio::test]
async fn a_pod_that_goes_as_it_is_reached_is_started_again() {
    let api = Api::start(Cluster { loses_pod: true, ..Cluster::default() }).await;
    assert_has!(api.failure().await, NO_EXEC);
    assert_eq!(api.count("POST pods"), 2);
}

#[tokio::test]
async fn the_kubeconfigs_proxy_is_used_whatever_no_proxy_says() {
    let api = Api::start(Cluster::default()).await;
    for scheme in ["http", "socks5"] {
        let tunnel = Tunnel::to(api.address).await;
        let cluster =
            json!({"server": "http://cluster.test:6443", "proxy-url": tunnel.url(scheme)});
        with_kubeconfig(cluster).env("NO_PROXY", "*").start().await;
        assert_eq!(tunnel.asked()[0], "cluster.test:6443");
    }
}

#[tokio::test]
async fn https_proxy_is_used_for_a_remote_cluster_and_not_for_one_on_loopback() {
    let api = Api::start(Cluster::default()).await;
    let tunnel = Tunnel::to(api.address).await;
    let proxied = |setup: Setup| {
        setup.env("HTTPS_PROXY", &tunnel.url("http")).env("NO_PROXY", ",other.test,")
    };
    proxied(api.setup()).start().await;
    assert_eq!(tunnel.asked(), [""; 0]);

    // The mock server has no TLS, so this host connects through the proxy and then fails.
    let said = proxied(with_kubeconfig(json!({"server": "https://cluster.test"}))).refusal().await;
    assert_eq!(tunnel.asked()[0], "cluster.test:443");
    assert!(said.contains("through the proxy") && !said.contains("hunter"), "{said}");
}

#[tokio::test]
async fn a_damaged_kubeconfig_is_named_and_not_quoted() {
    let setup = with_kubeconfig(json!({}));
    std::fs::write(setup.path("kubeconfig"), "users:\n- user: {token: hunter2\n  name: [").unwrap();
    let said = setup.refusal().await;
    assert!(said.contains("the kubeconfig") && !said.contains("hunter2"), "{said}");
}

#[tokio::test]
async fn credentials_that_stop_working_are_fetched_again() {
    let api = Api::start(Cluster { token: Some("first"), ..Cluster::default() }).await;
    let version = "client.authentication.k8s.io/v1";
    let plugin = json!({"exec": {
        "apiVersion": version, "command": "cat", "args": ["credential"], "interactiveMode": "Never",
    }});
    let setup = with_user(json!({"server": format!("http://{}", api.address)}), plugin);
    let file = setup.path("credential");
    let issue = |token| {
        let credential =
            json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": token}});
        std::fs::write(&file, credential.to_string()).unwrap();
        api.cluster.lock().unwrap().token = Some(token);
    };
    issue("first");
    let _host = setup.start().await;

    issue("second");
    let before = api.count("GET pods");
    until("a request with the new token", async || api.count("GET pods") > before).await;
}
