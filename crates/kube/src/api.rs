//! Requests to the API server: bounded in time, and harmless if another replica made them first.

use std::fmt::Debug;
use std::time::Duration;

use kube::Api;
use kube::api::{DeleteParams, ObjectMeta, PostParams, Preconditions};
use serde::Serialize;
use serde::de::DeserializeOwned;
use wharfd_workspace::{ErrorKind, Result};

/// For each request to the API.
pub(crate) const PATIENCE: Duration = Duration::from_secs(15);

/// The answer to a request, with a failure in Kubernetes' own words.
pub(crate) async fn ask<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T> {
    let silent =
        |why| ErrorKind::Unavailable.because(format!("Kubernetes does not answer: {why}."));
    match tokio::time::timeout(PATIENCE, request)
        .await
        .map_err(|_| silent("it timed out".into()))?
    {
        Ok(answer) => Ok(answer),
        Err(kube::Error::Api(status)) => {
            let kind = match status.code {
                404 => ErrorKind::NotFound,
                409 => ErrorKind::Conflict,
                _ => ErrorKind::Unavailable,
            };
            Err(kind.because(format!("Kubernetes refused: {}", status.message)))
        }
        Err(error) => Err(silent(format!("{:#}", anyhow::Error::from(error)))),
    }
}

/// Makes the object, unless it is there.
pub(crate) async fn create<K: Clone + Serialize + DeserializeOwned + Debug>(
    api: &Api<K>,
    object: &K,
) -> Result<()> {
    match ask(api.create(&PostParams::default(), object)).await {
        Err(error) if error.kind != ErrorKind::Conflict => {
            Err(ErrorKind::Unavailable.because(error.message))
        }
        _ => Ok(()),
    }
}

/// Removes this very object if it is there, and never another that has taken its name.
pub(crate) async fn remove<K: Clone + DeserializeOwned + Debug>(
    api: &Api<K>,
    object: &ObjectMeta,
) -> Result<()> {
    let this = DeleteParams::default()
        .preconditions(Preconditions { uid: object.uid.clone(), resource_version: None });
    match ask(api.delete(object.name.as_deref().unwrap_or_default(), &this)).await {
        Err(error) if !matches!(error.kind, ErrorKind::NotFound | ErrorKind::Conflict) => {
            Err(error)
        }
        _ => Ok(()),
    }
}
