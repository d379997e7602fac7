use std::sync::Arc;

use futures::future::{BoxFuture, join_all};
use parking_lot::Mutex;
use tokio::io::BufReader;
use tokio::net::UnixStream;
use wharfd_protocol::WorkspacePath;
use wharfd_protocol::tools::ReadFile;

use super::*;
use crate::api::ListTerminals;
use crate::fixture::Fixture;
use crate::local::Local;
use crate::remote::worker::serve_calls;
use crate::workspace::Workspace;

#[derive(Clone, Copy)]
enum Worker {
    Working,
    NewerThanHost,
    DiesOnFirstCall,
}

type Events = Arc<Mutex<Vec<&'static str>>>;

/// A pod whose worker is a task in this process. It is running only for a dial that may start it.
struct FakePod(Worker, Events);

impl PodControl for FakePod {
    fn make_volume(&self) -> BoxFuture<'_, Result<()>> {
        self.1.lock().push("make volume");
        Box::pin(async { Ok(()) })
    }

    fn dial(&self, may_start: bool) -> BoxFuture<'_, Result<Option<Stream>>> {
        let stream = may_start.then(|| {
            self.1.lock().push("start");
            let (host, worker) = UnixStream::pair().unwrap();
            tokio::spawn(work(self.0, worker));
            BufReader::new(host)
        });
        Box::pin(async { Ok(stream) })
    }

    fn release(&self, volume: bool) -> BoxFuture<'_, Result<()>> {
        self.1.lock().push(if volume { "delete volume" } else { "delete pod" });
        Box::pin(async { Ok(()) })
    }
}

async fn work(worker: Worker, stream: UnixStream) -> std::io::Result<()> {
    let (input, mut output) = stream.into_split();
    let mut input = BufReader::new(input);
    let protocol = VERSION + u32::from(matches!(worker, Worker::NewerThanHost));
    json_lines::send(&mut output, &Greeting { protocol, ..Greeting::default() }).await?;
    let (settings, _): (Settings, Purpose) = json_lines::receive(&mut input, 1 << 20).await?;
    json_lines::send(&mut output, &Result::Ok(())).await?;
    match worker {
        Worker::DiesOnFirstCall => {
            json_lines::receive::<serde_json::Value>(&mut input, 1 << 20).await.map(drop)
        }
        _ => serve_calls(Local::new(settings, None), input, output).await,
    }
}

fn in_pod(fixture: &Fixture, worker: Worker) -> (Arc<Workspace>, Events) {
    let events = Events::default();
    let pod = Box::new(FakePod(worker, events.clone()));
    (Workspace::in_pod(fixture.settings.clone(), pod, Duration::from_secs(60)), events)
}

async fn read(workspace: &Workspace, path: &str) -> Result<String> {
    let request = ReadFile { path: WorkspacePath(path.into()), ..ReadFile::default() };
    Ok(workspace.call(request, &CancellationToken::new()).await?.content)
}

#[tokio::test]
async fn concurrent_calls_share_one_connection_and_each_gets_its_own_reply() {
    let fixture = Fixture::new();
    let (workspace, events) = in_pod(&fixture, Worker::Working);
    workspace.create().await.unwrap();
    let names = Vec::from_iter((0..20).map(|number| number.to_string()));
    names.iter().for_each(|name| fixture.write(name, name));
    let replies = join_all(names.iter().map(|name| read(&workspace, name))).await;
    assert_eq!(Vec::from_iter(replies.into_iter().flatten()), names);
    assert_eq!(read(&workspace, "missing").await.unwrap_err().kind, ErrorKind::NotFound);
    workspace.remove().await.unwrap();
    assert_eq!(*events.lock(), ["make volume", "start", "delete volume"]);
}

#[tokio::test]
async fn no_pod_is_started_to_list_or_end_programs_or_to_mirror_the_log() {
    let (fixture, interrupt) = (Fixture::new(), CancellationToken::new());
    let (workspace, events) = in_pod(&fixture, Worker::Working);
    assert!(workspace.call(ListTerminals, &interrupt).await.unwrap().is_empty());
    let mirror = Mirror { file_name: "log".into(), at: 2, bytes: vec![0; 3] };
    assert_eq!(workspace.call(mirror, &interrupt).await.unwrap(), 5);
    workspace.call(End::All, &interrupt).await.unwrap();
    assert_eq!(*events.lock(), ["delete pod"]);
}

#[tokio::test]
async fn a_failed_call_says_why_and_is_not_sent_again() {
    for (worker, why) in [
        (Worker::NewerThanHost, "Upgrade the host"),
        (Worker::DiesOnFirstCall, "may have taken effect"),
    ] {
        let (workspace, events) = in_pod(&Fixture::new(), worker);
        let error = read(&workspace, "file").await.unwrap_err();
        assert_eq!(error.kind, ErrorKind::Unavailable);
        assert!(error.message.contains(why), "{error}");
        assert_eq!(*events.lock(), ["start"]);
    }
}
