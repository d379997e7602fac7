//! A connection to a pod: the stdin and stdout of `wharf work`, through the API server.

use kube::api::AttachParams;
use kube::{Api, ResourceExt};
use tokio::io::{AsyncWriteExt, BufReader, copy};
use tokio::net::UnixStream;
use wharfd_workspace::{ErrorKind, Result, Stream};

use crate::api::{REQUEST_TIMEOUT, request};
use crate::pod_object::Pod;

const BUFFER: usize = 64 << 10;

pub(crate) async fn work(pods: &Api<Pod>, pod: &Pod) -> Result<Stream> {
    let main = pod.main_container();
    let program = main.command.into_iter().take(1);
    let (name, command) = (pod.name_any(), Vec::from_iter(program.chain(["work".into()])));
    let wanted = AttachParams::default()
        .container(main.name)
        .stdin(true)
        .stderr(false)
        .max_stdin_buf_size(BUFFER)
        .max_stdout_buf_size(BUFFER);
    let mut process = request(|| pods.exec(&name, command.clone(), &wanted)).await?;
    let (mut stdin, mut stdout) =
        process.stdin().zip(process.stdout()).expect("the exec request asks for stdin and stdout");

    // Dropping the `kube` crate's pipes does not close the remote process's stdin. So the caller gets
    // one end of a socket pair, and this task closes stdin when that end is dropped.
    let (caller_end, task_end) =
        UnixStream::pair().map_err(|error| ErrorKind::Unavailable.because(error.to_string()))?;
    tokio::spawn(async move {
        let _process = process;
        let (mut from, mut to) = tokio::io::split(task_end);
        let send = async {
            let _ = copy(&mut from, &mut stdin).await;
            let _ = stdin.shutdown().await;
            tokio::time::sleep(REQUEST_TIMEOUT).await;
        };
        tokio::select! {
            _ = copy(&mut stdout, &mut to) => {}
            () = send => {}
        }
    });
    Ok(BufReader::new(caller_end))
}
