//! The background work of a host that has a cluster: removing the pods that have exited, and the pods and
//! volumes of sessions that do not exist.

use std::sync::Arc;
use std::time::Duration;

use super::Health;
use crate::call::Services;
use crate::session::Pods;

/// How often exited pods are removed. That request also shows whether the cluster answers.
const INTERVAL: Duration = Duration::from_secs(3);

pub(super) async fn collect(services: Arc<Services>, health: Arc<Health>) {
    let Pods::In { cluster, store_id } = &services.sessions.locations.pods else { return };
    let remove_exited = async {
        loop {
            health.cluster.report(cluster.remove_finished(store_id).await);
            tokio::time::sleep(INTERVAL).await;
        }
    };
    // A session's log is created last, so anything younger may belong to a session that is being created.
    let age = Duration::from_secs(services.config.kube.start_seconds.get().into()) * 5;
    let remove_strays = async {
        loop {
            for id in cluster.sessions_older_than(store_id, age).await.unwrap_or_default() {
                let wanted = id.clone();
                let exists = services.sessions.storage.run(move |store| Ok(store.has(&wanted)));
                if let Ok(false) = exists.await {
                    let removed = cluster.remove(&id).await.is_ok();
                    tracing::info!(session_id = %id, removed, "a stray pod or volume");
                }
            }
            tokio::time::sleep(age).await;
        }
    };
    tokio::join!(remove_exited, remove_strays);
}
