//! Input beyond a limit is refused without using much memory, and a job's cost grows linearly with
//! its size.

use rustix::process::{Pid, Resource, Rlimit};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::*;

/// The memory cap. Each test's input is larger than this, or would need more than this to be loaded
/// whole.
const CAP_MIB: u64 = 400;

fn cap(process: Pid) {
    let cap = Rlimit { current: Some(CAP_MIB << 20), maximum: None };
    rustix::process::prlimit(Some(process), Resource::Data, cap).unwrap();
}

async fn capped(setup: Setup) -> Host {
    // Limit the threads and the allocator's reserve, because their stacks and reservations count
    // against the cap.
    let setup = setup.env("TOKIO_WORKER_THREADS", "2").env("MIMALLOC_ARENA_RESERVE", "32MiB");
    let host = setup.start().await;
    assert!(host.memory("VmData") < CAP_MIB / 4);
    cap(host.pid());
    host
}

#[tokio::test]
async fn a_body_with_no_end_is_refused_at_the_limit() {
    let host = capped(Setup::new()).await;
    let (address, token) = (host.client.url().replace("http://", ""), host.setup.token());
    let chunk = format!("100000\r\n{}\r\n", " ".repeat(1 << 20));
    for path in ["/mcp", "/api/sessions", "/auth/redeem"] {
        let (mut input, mut output) =
            tokio::net::TcpStream::connect(&address).await.unwrap().into_split();
        let head = format!(
            "POST {path} HTTP/1.1\r\nhost: {address}\r\nauthorization: Bearer {token}\r\n\
             content-type: application/json\r\ntransfer-encoding: chunked\r\n\r\n"
        );
        output.write_all(head.as_bytes()).await.unwrap();
        let mut sent = 0;
        while sent < 2 * CAP_MIB && soon(path, output.write_all(chunk.as_bytes())).await.is_ok() {
            sent += 1;
        }
        let mut status = [0; 12];
        soon(path, input.read_exact(&mut status)).await.unwrap();
        assert_eq!(&status, b"HTTP/1.1 413", "{path}");
        assert!(sent < CAP_MIB, "{path} took {sent} MiB");
    }
    assert!(host.memory("VmHWM") < 150);
}

#[tokio::test]
async fn files_and_arguments_past_their_limits_are_refused_unread() {
    let host = capped(Setup::new()).await;
    let session = host.scratch().await;
    shell(&session.root, r"seq 9999 > text; printf '\x89PNG' > image; truncate -s 8G text image");
    let (long, before) = ("x".repeat(1 << 20), host.bytes_read());
    for (tool, arguments, code) in [
        ("edit_file", json!({"path": "text", "old_text": "1", "new_text": ""}), "too_large"),
        ("read_file", json!({"path": "image"}), "too_large"),
        ("read_file", json!({"path": long}), "invalid_argument"),
        ("run_command", json!({"command": "true", "idempotency_key": long}), "invalid_argument"),
        ("search_files", json!({"pattern": "((a{999}){999}){999}"}), "invalid_argument"),
        ("search_files", json!({"pattern": "a", "context": 1 << 30}), "invalid_argument"),
        ("terminal_open", json!({"rows": 65535, "cols": 65535}), "invalid_argument"),
        ("session_share", json!({"with": long, "access": "read"}), "invalid_argument"),
    ] {
        assert!(session.fails(tool, arguments, code).await.len() < 20_000, "{tool}");
    }
    for (tool, arguments) in [
        ("session_new", json!({"scratch": true, "name": long})),
        ("session_new", json!({"scratch": true, "env": [format!("A={long}")]})),
        ("session_wait_any", json!({"session_ids": vec!["a"; 1001]})),
    ] {
        host.fails(tool, arguments, "invalid_argument").await;
    }
    assert!(host.bytes_read() - before < 16 << 20);
}

#[tokio::test]
async fn a_provider_that_never_ends_a_line_ends_the_turn() {
    let model = Model::start(Wire::Chat).await;
    let host = capped(Setup::new().model(&model)).await;
    model.queue([Answer::Endless(vec![b'x'; 1 << 16])]);
    assert_has!(host.scratch().await.prompt("go").await["error"], "does not end");
}

#[tokio::test]
async fn a_line_on_stdin_that_is_too_long_is_refused_and_the_next_is_answered() {
    let host = capped(Setup::new()).await;
    let piece = " ".repeat(1 << 20);
    for (face, method) in [("mcp", "ping"), ("acp", "initialize")] {
        let bridge = Bridge::spawn(&host.setup, face, &[]);
        cap(bridge.pid());
        bridge.write("x").await;
        for _ in 0..CAP_MIB {
            bridge.write(&piece).await;
        }
        bridge.write("\n").await;
        assert_eq!(bridge.next().await["error"]["code"], -32700);
        bridge.request(method, json!({})).await;
    }
}

#[test]
fn a_prompt_with_no_end_is_refused() {
    let setup = Setup::new();
    let script = format!("ulimit -d {}; ! {WHARF:?} prompt any 2>&1 </dev/zero", CAP_MIB << 10);
    assert_has!(shell(&setup.home(), &format!("export WHARF_HOME=$PWD; {script}")), "too long");
}

#[test]
fn an_import_with_no_end_of_line_is_refused() {
    let setup = Setup::new();
    // This needs a higher cap, because a log's line may be 512 MiB and its buffer grows by
    // doubling.
    let script = format!("ulimit -d {}; ! {WHARF:?} import 2>&1 </dev/zero", 4 << 20);
    let said = shell(&setup.home(), &format!("export WHARF_HOME=$PWD; {script}"));
    assert_has!(said, "a line longer than any that Wharf writes");
}

#[tokio::test]
async fn a_chat_refuses_a_line_that_is_too_long_and_takes_the_next() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    host.open(json!({"scratch": true, "name": "s"})).await;
    let lines = format!("{}\nthe next\n", "x".repeat(66 << 20));
    let (_, said, complaints) = host.setup.cli(&["chat", "s"], lines.as_bytes()).await;
    assert_has!(complaints, "too long for a request");
    assert_has!(said, "the next");
}

/// Compares the host's processor time for a job and for one ten times as large. Unlike wall-clock
/// time, that ratio hardly depends on the machine or its load.
async fn assert_linear(host: &Host, name: &str, size: usize, job: impl AsyncFn(&Session, usize)) {
    /// The smallest cost that can be measured reliably, in hundredths of a second.
    const LEAST: u64 = 4;
    let mut costs = Vec::new();
    for size in [size, size * 10] {
        let (session, before) = (host.scratch().await, host.processor_ticks());
        job(&session, size).await;
        costs.push(host.processor_ticks() - before);
    }
    // A quadratic cost would be a hundred times as high.
    assert!(costs[1] <= costs[0].max(LEAST) * 30, "{name}: {costs:?}");
}

fn lines(count: usize) -> String {
    (0..count).map(|number| format!("line {number}\r\n")).collect()
}

#[tokio::test]
async fn cost_grows_linearly_with_the_size_of_a_file() {
    let host = Host::start().await;
    assert_linear(&host, "write, edit and search", 10_000, async |session, size| {
        session.write("f", &lines(size)).await;
        let all = json!({"path": "f", "old_text": "line", "new_text": "a\nb", "replace_all": true});
        session.call("edit_file", all).await;
        session.call("search_files", json!({"pattern": "absent"})).await;
    })
    .await;
    assert_linear(&host, "pages of UTF-8 and UTF-16", 20_000, async |session, size| {
        let text = format!("\u{feff}{}", lines(size));
        for bytes in [text.encode_utf16().flat_map(u16::to_le_bytes).collect(), text.into_bytes()] {
            std::fs::write(session.root.join("f"), bytes).unwrap();
            session.pages("read_file", json!({"path": "f"})).await;
        }
    })
    .await;
}

#[tokio::test]
async fn cost_grows_linearly_with_the_number_of_files() {
    let host = Host::start().await;
    assert_linear(&host, "checkpoint, list and diff", 300, async |session, size| {
        let make = format!("for n in $(seq {size}); do echo $n > $((n % 10))/$n; done");
        session.output(&format!("mkdir {{0..9}}; {make}")).await;
        session.pages("list_files", json!({})).await;
        session.pages("session_diff", json!({})).await;
    })
    .await;
}

#[tokio::test]
async fn cost_grows_linearly_with_the_length_of_a_reply() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    assert_linear(&host, "text and arguments in small pieces", 500, async |session, size| {
        let event = |text: &str, arguments: &str| {
            let call = json!({"index": 0, "id": "c", "function": {"name": "write_file", "arguments": arguments}});
            format!("data: {}\n\n", json!({"choices": [{"delta": {"content": text, "tool_calls": [call]}}]}))
        };
        let pieces = event("word ", &"x".repeat(40)).repeat(size);
        let stream = [event("", r#"{"path":"f","content":""#), pieces, event("", "\"}"), "data: [DONE]\n\n".into()];
        model.queue([Answer::Raw(stream.map(Vec::from).into()), Answer::say("done")]);
        session.prompt("go").await;
        assert_eq!(session.file("f").len(), size * 40);
    })
    .await;
}
