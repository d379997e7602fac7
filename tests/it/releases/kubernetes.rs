//! A mock Kubernetes API server, with just enough for a host to create a pod and run `wharf work`
//! in it. Pods are running as soon as they are created, and the test decides what answers an exec.
//! `tests/real` uses a real cluster.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use futures::{SinkExt, StreamExt};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream, UnixStream};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::Role;

use crate::support::*;

/// The config of a template named `plain`.
pub const TEMPLATE: &str = "[templates.plain]\nimage = 'wharf'\ndescription = 'A plain pod.'\n";

/// The stdin and stdout of a process in a pod, from the process's side.
pub type Exec = BufReader<UnixStream>;

/// The first byte of a WebSocket message names its channel.
const STDIN: u8 = 0;
const STDOUT: u8 = 1;
const CLOSE: u8 = 255;

/// Starts the server and points the set-up at it. `exec` gets the pod's name and the connection.
pub async fn start<F>(
    setup: Setup,
    exec: impl Fn(String, Exec) -> F + Send + Sync + 'static,
) -> Setup
where
    F: Future<Output = Option<()>> + Send + 'static,
{
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let server = format!("http://{}", listener.local_addr().unwrap());
    let kubeconfig = json!({
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "clusters": [{"name": "test", "cluster": {"server": server}}],
        "users": [{"name": "test", "user": {}}],
    });
    let path = setup.path("kubeconfig");
    std::fs::write(&path, kubeconfig.to_string()).unwrap();
    let (objects, exec) = (Arc::new(Objects::default()), Arc::new(exec));
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            stream.set_nodelay(true).unwrap();
            let (objects, exec) = (objects.clone(), exec.clone());
            tokio::spawn(async move {
                let (pod, socket) = answer(&objects, BufReader::new(stream)).await?;
                let (near, far) = UnixStream::pair().unwrap();
                tokio::spawn(exec(pod, BufReader::new(far)));
                carry(socket, near).await
            });
        }
    });
    setup.env("KUBECONFIG", path.to_str().unwrap()).env("WHARF_KUBE_NAMESPACE", "test")
}

type Socket = WebSocketStream<BufReader<TcpStream>>;

/// Answers one request. If it is an exec, this returns the pod's name and the upgraded connection.
async fn answer(objects: &Objects, mut stream: BufReader<TcpStream>) -> Option<(String, Socket)> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        stream.read_line(&mut head).await.ok().filter(|length| *length > 0)?;
    }
    let header = |wanted: &str| {
        let mut headers = head.lines().filter_map(|line| line.split_once(": "));
        headers.find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| value)
    };
    let mut words = head.split([' ', '?']);
    let (method, path) = (words.next()?, words.next()?);
    let mut body = vec![0; header("content-length").map_or(0, |length| length.parse().unwrap())];
    stream.read_exact(&mut body).await.ok()?;

    if let Some(pod) = path.strip_suffix("/exec").filter(|pod| objects.has(pod)) {
        let accept = derive_accept_key(header("sec-websocket-key")?.as_bytes());
        let response = format!(
            "HTTP/1.1 101 Switching Protocols\r\nconnection: Upgrade\r\nupgrade: websocket\r\n\
             sec-websocket-accept: {accept}\r\nsec-websocket-protocol: v5.channel.k8s.io\r\n\r\n"
        );
        stream.write_all(response.as_bytes()).await.ok()?;
        let socket = WebSocketStream::from_raw_socket(stream, Role::Server, None).await;
        return Some((pod.rsplit('/').next()?.into(), socket));
    }
    let missing = json!({"status": "Failure", "reason": "NotFound", "message": path, "code": 404});
    let found = objects.handle(method, path, serde_json::from_slice(&body).unwrap_or_default());
    let (status, body) = found.map_or((404, missing.to_string()), |it| (200, it.to_string()));
    let response = format!(
        "HTTP/1.1 {status} \r\nconnection: close\r\ncontent-type: application/json\r\n\
         content-length: {}\r\n\r\n{body}",
        body.len()
    );
    let _ = stream.write_all(response.as_bytes()).await;
    None
}

/// Pods and volume claims, by their paths.
#[derive(Default)]
struct Objects(Mutex<BTreeMap<String, Value>>);

impl Objects {
    fn has(&self, path: &str) -> bool {
        self.0.lock().unwrap().contains_key(path)
    }

    fn handle(&self, method: &str, path: &str, mut body: Value) -> Option<Value> {
        let mut objects = self.0.lock().unwrap();
        match (method, path.rsplit('/').next()?) {
            ("POST", "selfsubjectaccessreviews") => {
                body["status"] = json!({"allowed": true});
                Some(body)
            }
            ("POST", kind @ ("pods" | "persistentvolumeclaims")) => {
                if kind == "pods" {
                    let container = json!({
                        "name": body["spec"]["containers"][0]["name"], "state": {"running": {}},
                    });
                    body["status"] = json!({"phase": "Running", "containerStatuses": [container]});
                }
                objects.insert(format!("{path}/{}", text(&body["metadata"]["name"])), body.clone());
                Some(body)
            }
            // A host lists objects only to find templates, finished pods and orphans, and these
            // tests have none.
            ("GET", "pods" | "persistentvolumeclaims" | "configmaps") => {
                Some(json!({"metadata": {}, "items": []}))
            }
            ("GET", _) => objects.get(path).cloned(),
            ("DELETE", _) => objects.remove(path),
            _ => None,
        }
    }
}

/// Copies bytes between the WebSocket and the process, until either closes.
async fn carry(mut socket: Socket, mut process: UnixStream) -> Option<()> {
    let mut buffer = vec![0; 64 << 10];
    loop {
        tokio::select! {
            message = socket.next() => match &*message?.ok()?.into_data() {
                [STDIN, bytes @ ..] => drop(process.write_all(bytes).await),
                [CLOSE, STDIN] => drop(process.shutdown().await),
                _ => {}
            },
            read = process.read(&mut buffer) => {
                let Ok(length @ 1..) = read else { break };
                socket.send(Message::binary([&[STDOUT], &buffer[..length]].concat())).await.ok()?;
            }
        }
    }
    socket.close(None).await.ok()?;
    // Closing with unread input would reset the connection, and lose the last output.
    while let Some(Ok(_)) = socket.next().await {}
    Some(())
}
