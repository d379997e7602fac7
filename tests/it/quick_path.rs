//! The quick path serves `tools/call` over HTTP without rmcp. These tests send it the requests of
//! real clients, and check that rmcp gives the same responses.

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use reqwest::Response;
use sse_stream::SseStream;

use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Route {
    Quick,
    Rmcp,
}

/// A host with a session named `repo`. It logs to `host.log`, which shows the route of each call.
struct Fixture {
    setup: Setup,
    client: Client,
    session: Session,
    model: Model,
}

impl Fixture {
    async fn start(approval: &str, config: &str) -> Self {
        let model = Model::start(Wire::Chat).await;
        let setup =
            Setup::new().model(&model).config(config).env("WHARF_LOG", "wharfd_server=trace");
        let repo = setup.folder("repo", "echo 'fn main() {}' > file.rs; printf GIF89a > image");
        // A host that a command starts writes its log to a file.
        setup.stdout(&["ls"]).await;
        let client = setup.client();
        let session = client.open(json!({"cwd": repo, "name": "repo", "approval": approval})).await;
        Self { setup, client, session, model }
    }

    /// Sends a request, and checks that a tool call takes `route`. A `Content-Type` with a parameter
    /// sends it to rmcp, and means the same.
    async fn send(&self, recorded: &RecordedRequest, route: Route) -> Response {
        let id = format!("request-{:016x}", fastrand::u64(..));
        let mut request = self.client.authorised(recorded.method.parse().unwrap(), "/mcp");
        for (name, value) in &recorded.headers {
            request = match (name.as_str(), route) {
                ("content-type", Route::Rmcp) => {
                    request.header(name, format!("{value}; charset=utf-8"))
                }
                _ => request.header(name, value),
            };
        }
        if !recorded.body.is_null() {
            request = request.body(recorded.body.to_string());
        }
        let response = soon("a response", request.header("x-request-id", &id).send()).await;

        let log = std::fs::read_to_string(self.setup.home().join("host.log")).unwrap();
        let was_quick = log.lines().any(|line| line.contains(&id) && line.contains("quick path"));
        let is_quick = route == Route::Quick && recorded.tool().is_some();
        assert_eq!(was_quick, is_quick, "{route:?}: {}", recorded.body);
        response.unwrap()
    }

    /// Sends a request by each route, checks that the final messages are equal, and returns the result.
    async fn same_result(&self, request: &RecordedRequest) -> Value {
        let mut responses = Vec::new();
        for route in [Route::Quick, Route::Rmcp] {
            let response = self.send(request, route).await;
            assert_eq!(u64::from(response.status().as_u16()), request.status);
            let messages: Vec<_> = soon("a result", messages(response).await.collect()).await;
            responses.extend(messages.last().cloned());
        }
        assert_eq!(responses[0], responses[1], "{}", request.body);
        responses[0]["result"].take()
    }
}

async fn messages(response: Response) -> BoxStream<'static, Value> {
    if response.headers()["content-type"] == "application/json" {
        return stream::iter([response.json().await.unwrap()]).boxed();
    }
    let events = SseStream::from_bytes_stream(response.bytes_stream());
    events.filter_map(|event| async { Some(event.unwrap().data?.parse().unwrap()) }).boxed()
}

/// The headers of a response, without those that differ each time.
fn headers(response: &Response) -> Vec<String> {
    let stable = response
        .headers()
        .iter()
        .filter(|(name, _)| !["date", "x-request-id", "content-length"].contains(&name.as_str()));
    let mut headers: Vec<_> = stable.map(|(name, value)| format!("{name}: {value:?}")).collect();
    headers.sort();
    headers
}

#[tokio::test]
async fn each_recorded_call_takes_the_quick_path_and_gets_the_response_that_rmcp_gives() {
    let host = Fixture::start("auto", "").await;
    for recording in recordings() {
        for request in &recording.requests {
            let response = host.send(request, Route::Quick).await;
            assert_eq!(u64::from(response.status().as_u16()), request.status, "{}", request.body);
            response.bytes().await.unwrap();
            let Some(tool) = request.tool() else { continue };

            // A repeat under the same key returns the first result, so the two can be compared.
            let mut arguments = request.body["params"]["arguments"].clone();
            if tool != "read_file" {
                arguments["idempotency_key"] = format!("{} {tool}", recording.client).into();
            }
            let result = host.same_result(&request.with_arguments(arguments)).await;
            assert_eq!(result["isError"], false, "{result}");
        }
    }
}

#[tokio::test]
async fn images_failures_and_headers_are_the_same_on_both_routes() {
    let host = Fixture::start("auto", "").await;
    for recording in recordings() {
        let read = recording.call_of("read_file");
        let of = |path| read.with_arguments(json!({"session_id": "repo", "path": path}));
        assert_eq!(host.same_result(&of("image")).await["content"][1]["type"], "image");
        assert_has!(host.same_result(&of("missing")).await["content"], "not_found");
        let incomplete = read.with_arguments(json!({}));
        assert_eq!(host.same_result(&incomplete).await["isError"], true);

        let (quick, rmcp) =
            (host.send(read, Route::Quick).await, host.send(read, Route::Rmcp).await);
        assert_eq!(quick.headers()["content-type"], "application/json");
        assert_eq!(headers(&quick), headers(&rmcp));
    }
}

#[tokio::test]
async fn a_call_that_waits_streams_the_same_progress_on_both_routes() {
    let host = Fixture::start("auto", "limits.heartbeat_seconds = 1").await;
    for (number, recording) in recordings().iter().enumerate() {
        let held = host.model.hold();
        let prompt =
            json!({"session_id": "repo", "text": "hello", "idempotency_key": recording.client});
        let mut no_wait = prompt.clone();
        no_wait["wait_seconds"] = 0.into();
        host.client.call("session_prompt", no_wait).await;
        host.model.request(number + 1).await;

        let request = recording.call_of("session_prompt").with_arguments(prompt);
        let (quick, rmcp) =
            (host.send(&request, Route::Quick).await, host.send(&request, Route::Rmcp).await);
        assert_eq!(headers(&quick), headers(&rmcp));
        let (mut quick, mut rmcp) = (messages(quick).await, messages(rmcp).await);
        let token = &request.body["params"]["_meta"]["progressToken"];
        for messages in [&mut quick, &mut rmcp] {
            // The activity is reported when it starts, and again as a heartbeat. On a slow machine a
            // heartbeat may come before that.
            let (mut count, mut reports) = (0.0, 0);
            while reports < 2 {
                let notification = soon("progress", messages.next()).await.unwrap();
                let has_started = reports > 0 || notification["params"]["message"] != "working";
                let message = if has_started { "step 1: asking the model" } else { "working" };
                (count, reports) = (count + 1.0, reports + u32::from(has_started));
                let params = json!({"progressToken": token, "progress": count, "message": message});
                let method = "notifications/progress";
                assert_eq!(
                    notification,
                    json!({"jsonrpc": "2.0", "method": method, "params": params})
                );
            }
        }

        drop(held);
        let rest = async { tokio::join!(quick.collect::<Vec<_>>(), rmcp.collect::<Vec<_>>()) };
        let (quick, rmcp) = soon("the results", rest).await;
        assert_eq!(quick.last(), rmcp.last());
        assert_eq!(quick.last().unwrap()["result"]["structuredContent"]["stop_reason"], "end_turn");
    }
}

#[tokio::test]
async fn claude_code_is_asked_for_an_approval_on_both_routes() {
    let host = Fixture::start("ask", "").await;
    let [claude_code, ..] = recordings();
    let prompt =
        json!({"session_id": "repo", "text": writing(&["made"]), "idempotency_key": "once"});
    let mut request = claude_code.call_of("session_prompt").with_arguments(prompt);
    let result = host.same_result(&request).await;
    assert_eq!(result["resultType"], "input_required");

    let id = result["inputRequests"].as_object().unwrap().keys().next().unwrap();
    request.body["params"]["inputResponses"] = json!({id: form_answer(true)});
    request.body["params"]["requestState"] = result["requestState"].clone();
    let result = host.same_result(&request).await;
    assert_eq!(result["structuredContent"]["stop_reason"], "end_turn");
    assert!(host.session.root.join("made").exists());
}
