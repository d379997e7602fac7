//! A mock model server for the three provider APIs. It rejects what the real providers reject.
//!
//! It gives the answers that a test has queued. With none queued, it follows the script in the
//! latest prompt, or else echoes that prompt. It treats a request with no tools as a request for a
//! summary.

mod requests;
mod scripts;
mod signatures;
mod streams;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use futures::StreamExt;
use tokio::sync::{oneshot, watch};

pub use self::requests::{Request, Said};
use self::scripts::follow_script;
pub use self::scripts::{running, script, writing};
pub use self::signatures::without_cache_marks;
pub use self::streams::{Reply, SIGNATURE, THOUGHT};
use super::*;

pub const KEY: &str = "sk-scripted-0123456789";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wire {
    Chat,
    Responses,
    Anthropic,
    /// Only an outside agent speaks this.
    Gemini,
}

impl Wire {
    pub const ALL: [Self; 3] = [Self::Chat, Self::Responses, Self::Anthropic];

    pub fn provider(self) -> &'static str {
        match self {
            Self::Chat => "openai",
            Self::Responses => "openai-responses",
            Self::Anthropic => "anthropic",
            Self::Gemini => panic!("Wharf does not speak Gemini's own API"),
        }
    }
}

pub enum Answer {
    Reply(Reply),
    /// A stream that is sent in exactly these chunks.
    Raw(Vec<Vec<u8>>),
    /// A stream that repeats this chunk without end.
    Endless(Vec<u8>),
    Error {
        status: u16,
        message: &'static str,
        retry_after: Option<&'static str>,
    },
    /// A stream whose chunks the test sends one at a time.
    Live(futures::channel::mpsc::UnboundedReceiver<Vec<u8>>),
    /// An answer that the test supplies later.
    Held(oneshot::Receiver<Answer>),
    /// The next reply of the script in the prompt.
    Scripted,
}

impl Answer {
    pub fn say(text: &str) -> Self {
        Self::Reply(Reply { text: text.into(), ..Reply::default() })
    }

    pub fn call(tool: &str, arguments: &str) -> Self {
        Self::Reply(Reply::calling(tool, arguments))
    }

    pub fn error(status: u16, message: &'static str) -> Self {
        Self::Error { status, message, retry_after: Some("0") }
    }
}

pub struct Model {
    pub wire: Wire,
    pub url: String,
    shared: Arc<Shared>,
}

struct Shared {
    wire: Wire,
    queue: Mutex<VecDeque<Answer>>,
    requests: watch::Sender<Vec<Request>>,
    refused: Mutex<Vec<String>>,
    /// The size of the largest request that fits the model's context window.
    window_bytes: Mutex<usize>,
    objection: Mutex<Option<Objection>>,
    /// How many requests `objection` has refused.
    objections: AtomicUsize,
    /// The most input tokens that the model reports, to imitate a server that truncates long
    /// prompts.
    counted_tokens: AtomicUsize,
}

/// Returns the status and the message with which to refuse a request, or `None` to accept it.
type Objection = Box<dyn Fn(&Request) -> Option<(u16, &'static str)> + Send>;

impl Model {
    pub async fn start(wire: Wire) -> Self {
        let shared = Arc::new(Shared {
            wire,
            queue: Mutex::default(),
            requests: watch::Sender::default(),
            refused: Mutex::default(),
            window_bytes: Mutex::new(usize::MAX),
            objection: Mutex::default(),
            objections: AtomicUsize::new(0),
            counted_tokens: AtomicUsize::new(usize::MAX),
        });
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let router = axum::Router::new().fallback(answer).layer(DefaultBodyLimit::disable());
        let listener = listener.tap_io(|stream| stream.set_nodelay(true).unwrap());
        tokio::spawn(axum::serve(listener, router.with_state(shared.clone())).into_future());
        Self { wire, url, shared }
    }

    pub fn queue(&self, answers: impl IntoIterator<Item = Answer>) {
        self.shared.queue.lock().unwrap().extend(answers);
    }

    /// Queues an answer that the test supplies later through the sender. The sender is closed if
    /// the request is dropped.
    pub fn hold(&self) -> oneshot::Sender<Answer> {
        let (sender, receiver) = oneshot::channel();
        self.queue([Answer::Held(receiver)]);
        sender
    }

    /// Queues a streamed chat reply. Call the returned function with each piece of text, and with
    /// `None` to end the reply.
    pub fn speak(&self) -> impl Fn(Option<&str>) + use<> {
        let (sender, receiver) = futures::channel::mpsc::unbounded();
        self.queue([Answer::Live(receiver)]);
        move |piece| {
            let finish = piece.is_none().then_some("stop");
            let choice = json!({"delta": {"content": piece}, "finish_reason": finish});
            let end = if piece.is_none() { "data: [DONE]\n\n" } else { "" };
            let _ = sender
                .unbounded_send(format!("data: {}\n\n{end}", json!({"choices": [choice]})).into());
        }
    }

    pub fn limit_context(&self, bytes: usize) {
        *self.shared.window_bytes.lock().unwrap() = bytes;
    }

    pub fn cut_prompts_at(&self, tokens: usize) {
        self.shared.counted_tokens.store(tokens, Ordering::Relaxed);
    }

    /// Refuses every later request for which `is_bad` is true. These refusals do not fail the test.
    pub fn refuse(
        &self,
        status: u16,
        message: &'static str,
        is_bad: impl Fn(&Request) -> bool + Send + 'static,
    ) {
        let objection = move |request: &Request| is_bad(request).then_some((status, message));
        *self.shared.objection.lock().unwrap() = Some(Box::new(objection));
    }

    /// How many requests `refuse` has refused since the last call of this method.
    pub fn refusals(&self) -> usize {
        self.shared.objections.swap(0, Ordering::Relaxed)
    }

    /// Waits for the request with this number, counting from 1.
    pub async fn request(&self, number: usize) -> Request {
        let mut requests = self.shared.requests.subscribe();
        let arrived = requests.wait_for(|requests| requests.len() >= number);
        soon("a model request", arrived).await.unwrap()[number - 1].clone()
    }

    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.borrow().clone()
    }

    /// Clears the recorded requests, and any queued answers that were not used.
    pub fn forget(&self) {
        self.shared.requests.send_replace(Vec::new());
        self.shared.queue.lock().unwrap().clear();
    }

    /// Lets the test pass even though the model has rejected invalid requests.
    pub fn pardon(&self) {
        self.shared.refused.lock().unwrap().clear();
    }

    pub fn last(&self) -> Request {
        self.shared.requests.borrow().last().unwrap().clone()
    }

    /// A `[models.NAME]` config table for this model.
    pub fn table(&self, name: &str) -> String {
        let (provider, url) = (self.wire.provider(), &self.url);
        format!("[models.{name}]\nprovider = {provider:?}\nbase_url = {url:?}\napi_key = {KEY:?}\n")
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        let refused = self.shared.refused.lock().unwrap().clone();
        assert!(refused.is_empty() || std::thread::panicking(), "invalid requests: {refused:?}");
    }
}

async fn answer(
    State(shared): State<Arc<Shared>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    // Codex first asks for a WebSocket, and Claude Code checks that the server is there.
    if method != Method::POST {
        return error(if headers.contains_key("upgrade") { 426 } else { 404 }, "Use POST.", None);
    }
    let request = match Request::read(shared.wire, uri.path(), &headers, &body) {
        Ok(request) => request,
        Err(fault) => {
            shared.refused.lock().unwrap().push(fault.clone());
            return error(400, &fault, None);
        }
    };
    if body.len() > *shared.window_bytes.lock().unwrap() {
        return match shared.wire {
            Wire::Anthropic => error(400, "prompt is too long: 9000 tokens > 8000 maximum", None),
            _ => error(400, "This model's maximum context length is 8000 tokens.", None),
        };
    }
    let objection = shared.objection.lock().unwrap().as_ref().and_then(|it| it(&request));
    if let Some((status, message)) = objection {
        shared.objections.fetch_add(1, Ordering::Relaxed);
        return error(status, message, None);
    }
    let input_tokens = shared.counted_tokens.load(Ordering::Relaxed).min(body.len() / 4);
    let queued = (!request.tools.is_empty()).then(|| shared.queue.lock().unwrap().pop_front());
    let mut answer = queued.flatten().unwrap_or(Answer::Scripted);
    shared.requests.send_modify(|requests| requests.push(request.clone()));
    let pieces = loop {
        answer = match answer {
            Answer::Held(later) => later.await.unwrap_or(Answer::Scripted),
            Answer::Scripted => {
                // Add reasoning, so that every turn on these APIs has some that Wharf must send
                // back.
                let reasons = request.is_wharfs && shared.wire != Wire::Chat;
                Answer::Reply(Reply { reasons, ..follow_script(&request) })
            }
            Answer::Reply(reply) => {
                let binding = signatures::binding(&request.body, usize::MAX);
                Answer::Raw(Reply { binding, ..reply }.events(shared.wire, input_tokens))
            }
            Answer::Raw(pieces) => break futures::stream::iter(pieces).boxed(),
            Answer::Endless(piece) => break futures::stream::repeat(piece).boxed(),
            Answer::Live(pieces) => break pieces.boxed(),
            Answer::Error { status, message, retry_after } => {
                return error(status, message, retry_after);
            }
        }
    };
    let pieces = pieces.then(|piece| async {
        tokio::task::yield_now().await;
        Ok::<_, std::io::Error>(piece)
    });
    ([("content-type", "text/event-stream")], Body::from_stream(pieces)).into_response()
}

fn error(status: u16, message: &str, retry_after: Option<&'static str>) -> Response {
    let body = axum::Json(json!({"type": "error", "error": {"message": message}}));
    let headers = retry_after.map(|seconds| [("retry-after", seconds)]);
    (StatusCode::from_u16(status).unwrap(), headers, body).into_response()
}
