//! Requests to the API server: each has a timeout, and is safe to make after another replica has made it.

use std::fmt::Debug;
use std::time::Duration;

use kube::api::{DeleteParams, ObjectMeta, PostParams, Preconditions};
use kube::core::Status;
use kube::{Api, Resource};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep, timeout_at};
use wharfd_workspace::{Error, ErrorKind, Result};

/// The time limit for a request, including its retries.
pub(crate) const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
/// The pause before the first retry. Each later pause is twice as long.
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const MOST_RETRIES: u32 = 6;
const REFUSED: &str = "Kubernetes refused";

/// Sends a request, with retries. An error quotes Kubernetes' message. Its kind is `Unavailable` whatever
/// the HTTP status, because `not_found` or a conflict would wrongly seem to be about the caller's files.
pub(crate) async fn request<T, F: Future<Output = kube::Result<T>>>(
    send: impl Fn() -> F,
) -> Result<T> {
    let (deadline, mut retries) = (Instant::now() + REQUEST_TIMEOUT, 0);
    let why = loop {
        match timeout_at(deadline, send()).await {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(kube::Error::Api(status))) => match pause_before_retry(&status, retries) {
                Some(pause) if Instant::now() + pause < deadline => sleep(pause).await,
                _ => break format!("{REFUSED}: {}", status.message),
            },
            Ok(Err(error)) => {
                break format!("Kubernetes does not answer: {:#}.", anyhow::Error::from(error));
            }
            Err(_) => break "Kubernetes does not answer: it timed out.".into(),
        }
        retries += 1;
    };
    Err(ErrorKind::Unavailable.because(why))
}

/// Whether the API server answered, as opposed to timing out or being unreachable.
pub(crate) fn is_refusal(error: &Error) -> bool {
    error.message.starts_with(REFUSED)
}

/// Two refusals are retried, because they change nothing and are temporary: a rate limit, and a
/// conflict, as when two creations race to update the namespace's ResourceQuota.
fn pause_before_retry(status: &Status, retries: u32) -> Option<Duration> {
    let asked = status.details.as_ref().map_or(0, |details| details.retry_after_seconds);
    let pause = Duration::from_secs(asked.into()).max(FIRST_PAUSE * 2u32.pow(retries));
    Some(pause).filter(|_| matches!(status.code, 409 | 429) && retries < MOST_RETRIES)
}

/// Creates the object, unless it already exists.
pub(crate) async fn create<K: Clone + Serialize + DeserializeOwned + Debug>(
    api: &Api<K>,
    object: &K,
) -> Result<()> {
    request(|| async {
        match api.create(&PostParams::default(), object).await {
            Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(()),
            created => created.map(drop),
        }
    })
    .await
}

/// Deletes the object with this UID if it still exists, and never a newer object of the same name.
pub(crate) async fn remove<K: Resource + Clone + DeserializeOwned + Debug>(
    api: &Api<K>,
    object: &ObjectMeta,
) -> Result<()> {
    let name = object.name.as_deref().unwrap_or_default();
    let this = DeleteParams::default()
        .preconditions(Preconditions { uid: object.uid.clone(), resource_version: None });
    request(|| async {
        match api.delete(name, &this).await {
            Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
            // A failed precondition has no reason of its own, so check whether this object is gone.
            Err(kube::Error::Api(status)) if status.code == 409 => match api.get_opt(name).await? {
                Some(found) if found.meta().uid == object.uid => Err(kube::Error::Api(status)),
                _ => Ok(()),
            },
            deleted => deleted.map(drop),
        }
    })
    .await
}
