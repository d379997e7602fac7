//! A release's pod worker must work with a new host, because a pod may run an older image. A new
//! worker must also work with the release's host, because replicas are upgraded one at a time.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::process::{Child, Command};

use super::archive::decode;
use super::comparison::Ids;
use super::kubernetes::{self, Exec, TEMPLATE};
use super::scenario::{self, call};
use super::tape::{Tape, receive, run_peer, send, variant, waits};
use super::{Release, decoder, setup_for_recording};
use crate::support::*;

pub const FILE: &str = "worker.json";
/// Answer fields that may differ: wording, and values that depend on how a program's output was
/// split into reads.
const FREE_IN_ANSWERS: &[&str] = &["message", "number"];

#[tokio::test]
async fn a_new_host_works_with_the_pod_worker_of_each_release() {
    for release in Release::all() {
        let tape = Tape::replaying(release.load(FILE));
        let stand_in = tape.clone();
        let setup = kubernetes::start(Setup::new(), move |_, host| answer(stand_in.clone(), host));
        run_scenario(&tape, setup.await).await;
        tape.assert_complete();
    }
}

#[tokio::test]
#[ignore = "it needs root to mount a volume at /wharf, and .ci/run runs it"]
async fn a_new_pod_worker_answers_the_host_of_each_release() {
    for release in Release::all() {
        let (recording, setup, mut ids) = (release.load(FILE), Setup::new(), Ids::default());
        // The worker that serves each pod's calls.
        let mut workers = BTreeMap::new();
        for exchange in list(&recording["exchanges"]) {
            let (pod, step) = (text(&exchange["pod"]), text(&exchange["step"]));
            let request = ids.translate(&exchange["request"]);
            let mut opened = None;
            let worker = if request.is_array() {
                let worker = opened.insert(Worker::start(&setup.program, &setup.path(pod)));
                let greeting = worker.receive().await;
                // A host refuses a worker whose protocol is later than its own.
                assert_eq!(greeting["protocol"], recording["greeting"]["protocol"]);
                worker
            } else {
                workers.get_mut(pod).unwrap()
            };
            send(&mut worker.stream, &request).await;
            if let Some(interruption) = exchange.get("interruption") {
                send(&mut worker.stream, interruption).await;
            }
            if let Some(expected) = exchange.get("answer") {
                let mut answer = worker.receive().await;
                while answer == recording["heartbeat"] {
                    answer = worker.receive().await;
                }
                let difference = ids.difference(expected, &answer, FREE_IN_ANSWERS);
                assert_eq!(difference, None, "in the step {step:?}, {request} got {answer}");
            }
            match opened {
                Some(worker) if exchange["kind"] == "Calls" => drop(workers.insert(pod, worker)),
                Some(worker) => soon(step, replay_stream(worker, exchange)).await,
                None => {}
            }
        }
    }
}

/// Sends the bytes that the release's host sent after its opening message, and checks the response.
async fn replay_stream(mut worker: Worker, exchange: &Value) {
    let sent = exchange.get("sent").map(decode).unwrap_or_default();
    worker.stream.write_all(&sent).await.unwrap();
    let (expected, mut received) = (decode(&exchange["received"]), Vec::new());
    if exchange["kind"] == "Connect" {
        (&mut worker.stream).take(expected.len() as u64).read_to_end(&mut received).await.unwrap();
    } else {
        worker.stream.shutdown().await.unwrap();
        worker.stream.read_to_end(&mut received).await.unwrap();
    }
    let received = String::from_utf8_lossy(&received);
    if exchange["kind"] == "Pack" {
        // Check only parts of the archive, because its timestamps differ on every run.
        for part in ["ustar", "workspace/src/b.txt\0", "one\ntwo\n3\n", "checkpoints/objects/"] {
            assert!(received.contains(part), "the archive lacks {part:?}");
        }
    } else {
        assert_eq!(received, String::from_utf8_lossy(&expected));
    }
}

async fn run_scenario(tape: &Tape, setup: Setup) -> (Host, Model) {
    let model = Model::start(Wire::Chat).await;
    std::fs::write(setup.home().join("login"), "key").unwrap();
    let agent = puppet::agent("puppet") + "files.login = 'login'\nenv.MODE = 'test'\n";
    let config = format!("{}{TEMPLATE}{agent}", scenario::config());
    let mut host = setup.model(&model).config(&config).start().await;
    let open = async |host: &Host, name: &str, mut arguments: Value| {
        (arguments["template"], arguments["name"]) = ("plain".into(), name.into());
        let step = format!("open the session {name}");
        Session::new(&host.client, call(tape, &step, host, "session_new", arguments).await)
    };

    let session = open(&host, "main", json!({"env": ["GREETING=hello"]})).await;
    scenario::programs(tape, &mut host, &session).await;
    scenario::files(tape, &open(&host, "files", json!({})).await).await;
    let outside = open(&host, "outside", json!({"agent": "puppet"})).await;
    let prompt = async { outside.prompt("hello").await["stop_reason"].take() };
    tape.step("prompt an outside agent", prompt).await;
    scenario::close(tape, &session).await;

    // These settings make the host send one more kind of request, and add a sandbox to the requests
    // that start programs.
    let config = format!("mirror_log = true\nnetwork = false\n{config}");
    host.kill().await;
    std::fs::write(host.setup.home().join("config.toml"), config).unwrap();
    host.revive().await;
    let confined = open(&host, "confined", json!({})).await;
    call(tape, "run in a sandbox", &confined, "run_command", json!({"command": "echo in"})).await;
    (host, model)
}

/// Serves one connection as the mock worker.
async fn answer(tape: Tape, mut host: Exec) -> Option<()> {
    send(&mut host, tape.recorded("greeting")).await;
    let opening = tape.receive_checked("opening", &mut host).await?;
    let purpose = &opening[1];
    let exchange = tape.replay(variant(purpose), &opening)?;
    send(&mut host, &exchange["answer"]).await;
    match variant(purpose) {
        "Calls" => return answer_calls(tape, host).await,
        "Connect" => run_peer(&purpose["Connect"]["program"]["Peer"]["arguments"], host).await,
        _ => {
            if let Some(expected) = exchange.get("sent").map(decode) {
                let mut archive = Vec::new();
                host.read_to_end(&mut archive).await.ok()?;
                if archive != expected {
                    return tape.refuse("the archive is not the one that was packed".into());
                }
            }
            host.write_all(&decode(&exchange["received"])).await.ok()?;
        }
    }
    Some(())
}

async fn answer_calls(tape: Tape, mut host: Exec) -> Option<()> {
    send(&mut host, tape.recorded("heartbeat")).await;
    // Answers that are held back until the host interrupts their calls.
    let mut waiting = BTreeMap::new();
    loop {
        let mut message = tape.receive_checked("message", &mut host).await?;
        let id = replace_id(&mut message, 0);
        let answer = match variant(&message) {
            "Call" => {
                let mut exchange = tape.replay(variant(&message["Call"][1]), &message)?;
                if exchange.get("interruption").is_some() {
                    waiting.insert(id, exchange["answer"].take());
                }
                exchange["answer"].take()
            }
            "Interrupt" => waiting.remove(&id).unwrap_or_default(),
            _ => Value::Null,
        };
        if let mut answer @ Value::Object(_) = answer {
            replace_id(&mut answer, id);
            send(&mut host, &answer).await;
        }
    }
}

/// Replaces a message's call id, and returns the old id. All recorded ids are 0.
fn replace_id(message: &mut Value, new: u64) -> u64 {
    let content = message.as_object_mut().unwrap().values_mut().next().unwrap();
    let id = if content.is_array() { &mut content[0] } else { content };
    std::mem::replace(id, new.into()).as_u64().unwrap()
}

/// A real `wharf work`, with a folder for its volume.
struct Worker {
    stream: BufReader<UnixStream>,
    _process: Child,
}

impl Worker {
    /// Mounts the volume at `/wharf`, where a host expects it. The mounts need root, and
    /// only this process and its children see them.
    fn start(program: &Path, volume: &Path) -> Self {
        const MOUNTS: &str = r#"umask 022; mkdir -p "$1" "$1.root"
            mount -t tmpfs none "$1.root"; cd "$1.root"
            for name in bin dev etc lib lib64 proc usr; do
                if [ -e /$name ]; then mkdir $name; mount --rbind /$name $name; fi
            done
            mkdir tmp wharf; mount --bind "$1" wharf; touch program; mount --bind "$0" program
            exec unshare --root . --wd /wharf /program work"#;
        let mut command = Command::new("unshare");
        command.args(["--mount", "sh", "-ec", MOUNTS]).args([program, volume]).env_clear();
        command.env("HOME", "/wharf/home").env("PATH", "/usr/bin:/bin");
        let (near, far) = std::os::unix::net::UnixStream::pair().unwrap();
        let far = std::os::fd::OwnedFd::from(far);
        command.env("WHARF_OWNER", "owner").stdin(far.try_clone().unwrap()).stdout(far);
        near.set_nonblocking(true).unwrap();
        // The worker exits by itself once the stream is dropped.
        let process = command.spawn().unwrap();
        Self { stream: BufReader::new(UnixStream::from_std(near).unwrap()), _process: process }
    }

    async fn receive(&mut self) -> Value {
        soon("the worker", receive(&mut self.stream)).await.expect("the worker hung up")
    }
}

/// Passes the messages between the release's host and its workers, and records them.
struct Recorder {
    tape: Tape,
    program: PathBuf,
    volumes: PathBuf,
    heartbeat: Mutex<Value>,
}

pub async fn record(program: &Path) -> Value {
    let (tape, setup) = (Tape::blank(), setup_for_recording(program));
    let (volumes, heartbeat) = (setup.path("volumes"), Mutex::default());
    let recorder = Arc::new(Recorder { tape, program: program.into(), volumes, heartbeat });
    let greeting = recorder.worker("probes").receive().await;
    let shared = recorder.clone();
    let setup = kubernetes::start(setup, move |pod, host| shared.clone().pass_on(pod, host)).await;
    let _running = run_scenario(&recorder.tape, setup).await;
    until("a heartbeat", async || !recorder.heartbeat.lock().unwrap().is_null()).await;

    let mut recording = recorder.tape.to_recording();
    recording["decoder"] = recorder.learn_decoder(list(&recording["exchanges"])).await;
    recording["greeting"] = greeting;
    recording["heartbeat"] = recorder.heartbeat.lock().unwrap().clone();
    recording
}

impl Recorder {
    fn worker(&self, pod: &str) -> Worker {
        Worker::start(&self.program, &self.volumes.join(pod))
    }

    fn begin(&self, pod: &str, kind: &str, request: &Value) -> usize {
        let exchange = self.tape.begin(kind, request);
        self.tape.note(exchange, "pod", pod.into());
        exchange
    }

    async fn pass_on(self: Arc<Self>, pod: String, mut host: Exec) -> Option<()> {
        let mut worker = self.worker(&pod);
        send(&mut host, &worker.receive().await).await;
        let opening = receive(&mut host).await?;
        let exchange = self.begin(&pod, variant(&opening[1]), &opening);
        send(&mut worker.stream, &opening).await;
        let answer = worker.receive().await;
        self.tape.note(exchange, "answer", answer.clone());
        send(&mut host, &answer).await;
        if opening[1] == "Calls" {
            return self.pass_on_calls(&pod, host, worker).await;
        }
        let ((from_host, to_host), (from_worker, to_worker)) =
            (tokio::io::split(host), tokio::io::split(worker.stream));
        tokio::join!(
            self.tape.copy((exchange, "sent"), from_host, to_worker),
            self.tape.copy((exchange, "received"), from_worker, to_host),
        );
        Some(())
    }

    async fn pass_on_calls(&self, pod: &str, host: Exec, worker: Worker) -> Option<()> {
        let ((from_host, mut to_host), (from_worker, mut to_worker)) =
            (tokio::io::split(host), tokio::io::split(worker.stream));
        let (mut from_host, mut from_worker) =
            (BufReader::new(from_host), BufReader::new(from_worker));
        let exchanges = Mutex::new(BTreeMap::new());
        let up = async {
            while let Some(message) = receive(&mut from_host).await {
                let mut recorded = message.clone();
                let id = replace_id(&mut recorded, 0);
                if let Some(call) = message.get("Call") {
                    let exchange = self.begin(pod, variant(&call[1]), &recorded);
                    exchanges.lock().unwrap().insert(id, (exchange, waits(&call[1])));
                } else if let Some(&(exchange, true)) = exchanges.lock().unwrap().get(&id) {
                    self.tape.note(exchange, "interruption", recorded);
                }
                send(&mut to_worker, &message).await;
            }
        };
        let down = async {
            while let Some(message) = receive(&mut from_worker).await {
                let mut recorded = message.clone();
                if message.get("Reply").is_some() {
                    let id = replace_id(&mut recorded, 0);
                    self.tape.note(exchanges.lock().unwrap()[&id].0, "answer", recorded);
                } else {
                    *self.heartbeat.lock().unwrap() = recorded;
                }
                send(&mut to_host, &message).await;
            }
        };
        tokio::select! { () = up => {} () = down => {} }
        Some(())
    }

    async fn learn_decoder(&self, exchanges: &[Value]) -> Value {
        let open = async |opening: &Value| {
            let mut worker = self.worker("probes");
            worker.receive().await;
            send(&mut worker.stream, opening).await;
            soon("the worker", receive(&mut worker.stream)).await.map(|_| worker)
        };
        let decodes_opening = async |opening: &Value| open(opening).await.is_some();
        // Not every message gets an answer. So send a call after it, which the worker answers only
        // if it is still running.
        let decodes_message = async |message: &Value| {
            let mut worker = open(&exchanges[0]["request"]).await.unwrap();
            send(&mut worker.stream, message).await;
            send(&mut worker.stream, &json!({"Call": [7, {"ListTerminals": null}]})).await;
            while let Some(answer) = soon("the worker", receive(&mut worker.stream)).await {
                if answer["Reply"][0] == 7 {
                    return true;
                }
            }
            false
        };
        let mut rules = json!({});
        for exchange in exchanges {
            let request = &exchange["request"];
            if request.is_array() {
                decoder::learn(&mut rules, "opening", request, &decodes_opening).await;
                continue;
            }
            for message in [request].into_iter().chain(exchange.get("interruption")) {
                decoder::learn(&mut rules, "message", message, &decodes_message).await;
            }
        }
        rules
    }
}
