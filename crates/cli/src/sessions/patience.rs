//! Calls about work that outlives a restart of the host, and that so wait for the host to come back.

use std::time::Duration;

use wharfd_client::{Client, RemoteHost};
use wharfd_protocol::{Code, Request};

use crate::console::print;

const RETRY_INTERVAL: Duration = Duration::from_millis(200);

pub async fn call_patiently<R: Request + Clone>(
    host: &RemoteHost,
    session: &str,
    request: R,
) -> wharfd_protocol::Result<R::Output> {
    let mut is_noted = false;
    loop {
        match host.call_in(session, request.clone()).await {
            Err(error) if error.code == Code::Unavailable => {
                if !std::mem::replace(&mut is_noted, true) {
                    print::hint(&format!("Waiting for the host: {error}"));
                }
                tokio::time::sleep(RETRY_INTERVAL).await;
            }
            result => return result,
        }
    }
}
