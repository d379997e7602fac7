//! Reading from a pod's status whether it runs, and if not, why.

use k8s_openapi::api::core::v1::ContainerStatus;

use crate::pod_object::Pod;

/// The reasons for a waiting container that will not go away without a change to the template or cluster.
const PERMANENT_REASONS: &[&str] = &[
    "ErrImagePull",
    "ImagePullBackOff",
    "ErrImageNeverPull",
    "InvalidImageName",
    "CreateContainerConfigError",
    "CreateContainerError",
];

#[derive(Debug, PartialEq)]
pub(super) enum PodState {
    Running,
    /// Holds what the pod is waiting for.
    Waiting(String),
    /// Holds the reason if the pod failed. A pod that can never start also counts as ended.
    Ended(Option<String>),
}

pub(super) fn state_of(pod: &Pod) -> PodState {
    let status = pod.status.clone().unwrap_or_default();
    let describe = |reason: &Option<String>, message: &Option<String>| {
        [reason, message].into_iter().flatten().cloned().collect::<Vec<_>>().join(": ")
    };
    let containers: Vec<_> =
        status.init_container_statuses.iter().chain(&status.container_statuses).flatten().collect();
    let failure = |container: &&ContainerStatus| {
        let state = container.state.as_ref()?;
        let stuck = state
            .waiting
            .as_ref()
            .filter(|it| PERMANENT_REASONS.contains(&it.reason.as_deref().unwrap_or_default()));
        let failed = state.terminated.as_ref().filter(|it| it.exit_code != 0);
        let why = stuck
            .map(|it| describe(&it.reason, &it.message))
            .or(failed.map(|it| describe(&it.reason, &it.message)))?;
        Some(format!("{}: {why}", container.name))
    };
    let name = pod.main_container().name;
    let main = containers.iter().find(|it| it.name == name).and_then(|it| it.state.as_ref());
    let has_failed = status.phase.as_deref() == Some("Failed");
    match containers.iter().find_map(failure) {
        _ if pod.metadata.deletion_timestamp.is_some() => {
            PodState::Waiting("its last pod is still ending".into())
        }
        // An evicted pod may keep the last status of its containers.
        _ if !has_failed && main.is_some_and(|state| state.running.is_some()) => PodState::Running,
        Some(why) => PodState::Ended(Some(why)),
        None if has_failed => PodState::Ended(Some(describe(&status.reason, &status.message))),
        None if main.is_some_and(|state| state.terminated.is_some()) => PodState::Ended(None),
        None => {
            let unmet = status
                .conditions
                .iter()
                .flatten()
                .find(|it| it.status == "False" && it.message.is_some());
            PodState::Waiting(
                unmet.map_or("it is pending".into(), |it| describe(&it.reason, &it.message)),
            )
        }
    }
}

#[cfg(test)]
mod tests;
