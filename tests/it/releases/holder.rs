//! A release's holder must work with a new host, because holders keep running through an upgrade.
//!
//! An old host never talks to a new holder, because a host starts its holders from its own running
//! binary. So only one direction is replayed.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::process::Child;

use super::archive::{decode, encode};
use super::tape::{Tape, receive, run_peer, send, variant, waits};
use super::{ROOT, Release, decoder, members, replaced, scenario, setup_for_recording};
use crate::support::*;

pub const FILE: &str = "holder.json";
const SOCKET: &str = "holder.socket";
const KEY: &str = "holder.key";

type Connection = BufReader<UnixStream>;

#[tokio::test]
async fn a_new_host_works_with_the_holder_of_each_release() {
    for release in Release::all() {
        let (mut host, session, _model) = open_session(Setup::new()).await;
        let tape = Tape::replaying(replaced(&release.load(FILE), ROOT, &root_of(&host)));
        let folder = RunFolder::new(&host, &session.id);
        fs::write(folder.path.join(KEY), "the key").unwrap();
        let (listener, stand_in) = (UnixListener::bind(folder.socket(SOCKET)), tape.clone());
        serve(listener.unwrap(), move |host| answer(stand_in.clone(), folder.clone(), host));

        scenario::programs(&tape, &mut host, &session).await;
        scenario::close(&tape, &session).await;
        tape.assert_complete();
    }
}

#[tokio::test]
async fn a_holder_that_would_ignore_egress_or_hide_is_sent_no_program() {
    let host = Setup::new().config("egress = []").start().await;
    // The second is a holder that has namespaces, but no restrictions.
    for greeting in [json!({"protocol": 1}), json!({"protocol": 1, "namespaces": true})] {
        let session = host.scratch().await;
        let folder = RunFolder::new(&host, &session.id);
        fs::write(folder.path.join(KEY), "the key").unwrap();
        let listener = UnixListener::bind(folder.socket(SOCKET)).unwrap();
        let holder = async {
            let mut host = BufReader::new(listener.accept().await.unwrap().0);
            send(&mut host, &greeting).await;
            [receive(&mut host).await, receive(&mut host).await]
        };
        let run = session.fails("run_command", json!({"command": "true"}), "unavailable");
        let (received, refusal) = tokio::join!(holder, run);
        assert_eq!(received, [Some(json!("the key")), None]);
        assert_has!(refusal, "session_close");
    }
}

async fn open_session(setup: Setup) -> (Host, Session, Model) {
    let model = Model::start(Wire::Chat).await;
    let host = setup.model(&model).config(&scenario::config()).start().await;
    let session = host.open(json!({"scratch": true, "name": "held"})).await;
    (host, session, model)
}

fn root_of(host: &Host) -> String {
    host.setup.home().parent().unwrap().to_str().unwrap().into()
}

/// The folder that has a holder's socket, its key, and a subfolder for each terminal.
struct RunFolder {
    path: PathBuf,
    opened: File,
    /// The terminals' files as they were last recorded.
    recorded: Mutex<BTreeMap<String, Vec<u8>>>,
}

impl RunFolder {
    fn new(host: &Host, session_id: &str) -> Arc<Self> {
        let path = host.setup.home().join("run").join(session_id);
        fs::create_dir_all(&path).unwrap();
        Arc::new(Self { opened: File::open(&path).unwrap(), path, recorded: Mutex::default() })
    }

    /// A short path to the socket, through `/proc`, because the full path may be too long for a
    /// socket address.
    fn socket(&self, name: &str) -> String {
        format!("/proc/self/fd/{}/{name}", self.opened.as_raw_fd())
    }

    /// The terminals' files that have changed. They are part of an answer, because the host reads
    /// them.
    fn changed_files(&self) -> Value {
        let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
        let terminals = entries(&self.path);
        let terminals =
            terminals.filter(|it| it.file_name().to_string_lossy().starts_with("term_"));
        let (mut recorded, mut changed) = (self.recorded.lock().unwrap(), json!({}));
        for path in terminals.flat_map(|it| entries(&it.path())).map(|file| file.path()) {
            let name = path.strip_prefix(&self.path).unwrap().to_str().unwrap();
            let Ok(content) = fs::read(&path) else { continue };
            if recorded.insert(name.into(), content.clone()).as_ref() != Some(&content) {
                changed[name] = encode(&content);
            }
        }
        changed
    }

    async fn start_holder(&self, setup: &Setup) -> Child {
        let mut command = setup.command(&["hold", self.path.to_str().unwrap()]);
        let mut holder = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let ready = soon("the holder", holder.stdout.as_mut().unwrap().read_u8()).await;
        assert_eq!(ready.unwrap(), b'\n');
        holder
    }

    /// Connects and sends the key. Returns the connection and the holder's greeting.
    async fn connect(&self, socket: &str) -> (Connection, Value) {
        let mut holder = BufReader::new(UnixStream::connect(self.socket(socket)).await.unwrap());
        let greeting = receive(&mut holder).await.unwrap();
        send(&mut holder, &fs::read_to_string(self.path.join(KEY)).unwrap().into()).await;
        (holder, greeting)
    }
}

fn serve<F>(listener: UnixListener, handle: impl Fn(Connection) -> F + Send + 'static)
where
    F: Future<Output = Option<()>> + Send + 'static,
{
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(handle(BufReader::new(stream)));
        }
    });
}

/// Serves one connection as the mock holder.
async fn answer(tape: Tape, folder: Arc<RunFolder>, mut host: Connection) -> Option<()> {
    send(&mut host, tape.recorded("greeting")).await;
    let key = receive(&mut host).await?;
    if key != fs::read_to_string(folder.path.join(KEY)).ok()? {
        return tape.refuse(format!("{key} is not the holder's key"));
    }
    let request = tape.receive_checked("request", &mut host).await?;
    let exchange = tape.replay(variant(&request), &request)?;
    if exchange["interrupted"] == true {
        let _ = host.fill_buf().await;
    }
    for (name, content) in members(&exchange["files"]) {
        let path = folder.path.join(name);
        fs::create_dir_all(path.parent()?).unwrap();
        fs::write(path, decode(content)).unwrap();
    }
    send(&mut host, &exchange["answer"]).await;
    if let Some(launch) = request.get("Connect") {
        run_peer(&launch["arguments"], host).await;
    }
    Some(())
}

pub async fn record(program: &Path) -> Value {
    const MOVED_SOCKET: &str = "real.socket";
    let (mut host, session, _model) = open_session(setup_for_recording(program)).await;
    let (tape, folder) = (Tape::blank(), RunFolder::new(&host, &session.id));
    let _holder = folder.start_holder(&host.setup).await;
    // Keep a connection open, so that the holder does not exit while it has no program.
    let (_open, greeting) = folder.connect(SOCKET).await;
    fs::rename(folder.path.join(SOCKET), folder.path.join(MOVED_SOCKET)).unwrap();
    let (listener, recorder) = (UnixListener::bind(folder.socket(SOCKET)), tape.clone());
    serve(listener.unwrap(), move |host| {
        let (tape, folder) = (recorder.clone(), folder.clone());
        async move {
            let holder = UnixStream::connect(folder.socket(MOVED_SOCKET)).await.unwrap();
            pass_on(tape, &folder, host, BufReader::new(holder)).await
        }
    });
    scenario::programs(&tape, &mut host, &session).await;
    scenario::close(&tape, &session).await;

    let mut recording = tape.to_recording();
    recording["decoder"] = learn_decoder(&host, &session, &recording["exchanges"]).await;
    recording["greeting"] = greeting;
    let mut recording = replaced(&recording, &root_of(&host), ROOT);
    recording["exchanges"].as_array_mut().unwrap().iter_mut().for_each(drop_system_paths);
    recording
}

/// Removes the recording machine's system folders from the sandbox rules, because no replay
/// compares them.
fn drop_system_paths(exchange: &mut Value) {
    let pointer = format!("/request/{}/rules/paths", text(&exchange["kind"]));
    if let Some(Value::Array(paths)) = exchange.pointer_mut(&pointer) {
        paths.retain(|rule| text(&rule[0]).starts_with(ROOT));
    }
}

/// Records one connection between the release's host and its holder.
async fn pass_on(
    tape: Tape,
    folder: &RunFolder,
    mut host: Connection,
    mut holder: Connection,
) -> Option<()> {
    send(&mut host, &receive(&mut holder).await?).await;
    send(&mut holder, &receive(&mut host).await?).await;
    let request = receive(&mut host).await?;
    let exchange = tape.begin(variant(&request), &request);
    send(&mut holder, &request).await;
    // A host interrupts a wait by closing its half of the connection.
    let is_interrupted = tokio::select! {
        _ = holder.fill_buf() => false,
        _ = host.fill_buf(), if waits(&request) => true,
    };
    if is_interrupted {
        tape.note(exchange, "interrupted", true.into());
        holder.shutdown().await.unwrap();
    }
    let answer = receive(&mut holder).await?;
    tape.note(exchange, "answer", answer.clone());
    tape.note(exchange, "files", folder.changed_files());
    send(&mut host, &answer).await;
    tokio::io::copy_bidirectional(&mut host, &mut holder).await.ok().map(drop)
}

async fn learn_decoder(host: &Host, session: &Session, exchanges: &Value) -> Value {
    let folder = RunFolder::new(host, &format!("{}-probes", session.id));
    let _holder = folder.start_holder(&host.setup).await;
    let _open = folder.connect(SOCKET).await;
    let decodes = async |request: &Value| {
        let (mut holder, _) = folder.connect(SOCKET).await;
        send(&mut holder, request).await;
        holder.shutdown().await.unwrap();
        soon("the holder's answer", receive(&mut holder)).await.is_some()
    };
    let mut rules = json!({});
    for exchange in list(exchanges) {
        decoder::learn(&mut rules, "request", &exchange["request"], &decodes).await;
    }
    // End the programs that the probing requests started.
    assert!(decodes(&json!({"End": "All"})).await);
    rules
}
