//! The pod and the volume claim that are made from a template for a session.

use k8s_openapi::api::core::v1::{
    Container, EnvVar, PersistentVolumeClaim, PersistentVolumeClaimVolumeSource, PodSpec, Volume,
    VolumeMount,
};
use kube::api::ObjectMeta;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use wharfd_config::{KubeTable, Template};
use wharfd_protocol::SessionId;
use wharfd_store::Header;
use wharfd_workspace::POD_FOLDER;

use crate::pod_object::Pod;

pub(crate) const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
pub(crate) const SESSION: &str = "wharf/session";
pub(crate) const STORE: &str = "wharf/store";
/// The folder into which `wharf` is copied, in a pod whose image does not have it.
const BIN: &str = "/wharf-bin";

/// Clones the template's repository unless the volume already has a workspace. The final rename
/// ensures that an interrupted clone leaves no workspace.
const CLONE: &str = r#"[ -e workspace ] && exit
rm -rf cloning && git clone ${2:+--branch "$2"} -- "$1" cloning && mv cloning workspace"#;

/// The name of both the session's pod and its volume claim.
pub(crate) fn name(session: &SessionId) -> String {
    format!("wharf-{}", session.as_str().replace('_', "-").to_lowercase())
}

/// Whether Wharf created the object for this session. The store's label is not compared, so that a
/// session keeps its volume when it moves to another store.
pub(crate) fn is_own(object: &ObjectMeta, session: &SessionId) -> bool {
    let has = |key, value| {
        object.labels.as_ref().and_then(|labels| labels.get(key)).is_some_and(|it| it == value)
    };
    has(MANAGED_BY, "wharf") && has(SESSION, session.as_str())
}

pub(crate) fn for_session(
    settings: &KubeTable,
    store: &str,
    header: &Header,
    template: &Template,
) -> Result<(Pod, PersistentVolumeClaim), String> {
    let name = name(&header.session_id);
    // A label's value is limited in length and alphabet, so the owner's exact name goes in an annotation.
    let owner: String = header
        .owner
        .chars()
        .map(|c| if c.is_ascii_alphanumeric() { c } else { '-' })
        .take(63)
        .collect();
    let metadata = json!({
        "name": name,
        "labels": {
            MANAGED_BY: "wharf", SESSION: header.session_id, STORE: store,
            "wharf/owner": owner.trim_matches('-'),
        },
        "annotations": {"wharf/owner": header.owner, "wharf/template": header.workspace.template()},
    });
    let claim = json!({
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": template.storage_class,
        "resources": {"requests": {"storage": template.storage.as_deref().unwrap_or("10Gi")}},
    });
    Ok((
        Pod::new(typed(metadata.clone())?, json!(spec(settings, header, template)?)),
        typed(json!({"metadata": metadata, "spec": claim}))?,
    ))
}

/// Starts from hardened defaults, applies the template, and then sets what Wharf depends on.
fn spec(settings: &KubeTable, header: &Header, template: &Template) -> Result<PodSpec, String> {
    let mut spec = hardened_spec(template)?;
    let mut containers = std::mem::take(&mut spec.containers).into_iter();
    let mut main = containers.next().unwrap_or_default();
    spec.restart_policy = Some("Never".into());

    let claim =
        PersistentVolumeClaimVolumeSource { claim_name: name(&header.session_id), read_only: None };
    let volume = Volume { persistent_volume_claim: Some(claim), ..Volume::default() };
    mount(&mut spec, &mut main, Volume { name: "wharf".into(), ..volume }, POD_FOLDER);
    // The template's own variables come later in the list, so they override these. Kubernetes expands
    // `$(NAME)` in a value, and `$$` escapes that.
    prepend(&mut main.env, variable("HOME", format!("{POD_FOLDER}/home")));
    prepend(&mut main.env, variable("WHARF_OWNER", header.owner.replace('$', "$$")));
    if settings.image.is_some() {
        let volume = Volume { empty_dir: Some(Default::default()), ..Volume::default() };
        mount(&mut spec, &mut main, Volume { name: "wharf-bin".into(), ..volume }, BIN);
    }

    // A fork gets its files from its parent, so it does not clone the repository.
    if let Some(repo) = template.repo.as_ref().filter(|_| header.forked_from.is_none()) {
        let branch = template.branch.as_deref().unwrap_or_default();
        let clone = init_container(&main, "wharf-clone", &["sh", "-c", CLONE, "-", repo, branch]);
        prepend(&mut spec.init_containers, clone);
    }
    if let Some(image) = &settings.image {
        let copy = format!("cp \"$(command -v wharf)\" {BIN}");
        let install = init_container(&main, "wharf-install", &["sh", "-c", &copy]);
        let install = Container { image: Some(image.clone()), env: None, ..install };
        prepend(&mut spec.init_containers, install);
    }
    // The template's other containers become sidecars, so that they end when the main one does.
    let sidecars = containers.map(|it| Container { restart_policy: Some("Always".into()), ..it });
    spec.init_containers.get_or_insert_default().extend(sidecars);

    let program = if settings.image.is_some() { format!("{BIN}/wharf") } else { "wharf".into() };
    let name = if main.name.is_empty() { "workspace" } else { &main.name };
    let idle = [&program, "idle", &settings.idle_seconds.to_string()];
    spec.containers = vec![with_command(&main, name, &idle)];
    Ok(spec)
}

/// The template's spec over the hardened defaults, with at least one container. They are merged as
/// JSON, so that a template can change one nested key and keep the defaults around it.
fn hardened_spec(template: &Template) -> Result<PodSpec, String> {
    #[derive(Deserialize)]
    struct Given {
        containers: Option<Vec<Value>>,
        #[serde(flatten)]
        rest: Map<String, Value>,
    }
    let Given { containers, rest } = typed(Value::Object(template.spec.clone()))?;
    let mut spec = json!({
        "automountServiceAccountToken": false,
        "enableServiceLinks": false,
        "terminationGracePeriodSeconds": 2,
        "securityContext": {
            "runAsNonRoot": true, "runAsUser": 1000, "runAsGroup": 1000,
            "fsGroup": 1000, "fsGroupChangePolicy": "OnRootMismatch",
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    });
    overlay(&mut spec, &Value::Object(rest));

    let mut containers = containers.unwrap_or_default().into_iter();
    let mut main = json!({"image": template.image});
    overlay(&mut main, &hardened_container(&containers.next().unwrap_or(json!({}))));
    let containers = [main].into_iter().chain(containers.map(|given| hardened_container(&given)));
    overlay(&mut spec, &json!({"containers": Vec::from_iter(containers)}));
    typed(spec)
}

fn hardened_container(given: &Value) -> Value {
    let mut container = json!({
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
    });
    overlay(&mut container, given);
    container
}

/// A copy of `main` that has this name and runs `command`.
fn with_command(main: &Container, name: &str, command: &[&str]) -> Container {
    Container {
        name: name.into(),
        command: Some(command.iter().map(|word| word.to_string()).collect()),
        args: None,
        working_dir: Some(POD_FOLDER.into()),
        ..main.clone()
    }
}

/// Like [`with_command`], without the fields that are only for a container that keeps running.
fn init_container(main: &Container, name: &str, command: &[&str]) -> Container {
    Container {
        ports: None,
        lifecycle: None,
        liveness_probe: None,
        readiness_probe: None,
        startup_probe: None,
        ..with_command(main, name, command)
    }
}

/// Adds a volume to the pod, and mounts it in the container at `path`.
fn mount(spec: &mut PodSpec, container: &mut Container, volume: Volume, path: &str) {
    let (name, mount_path) = (volume.name.clone(), path.into());
    prepend(&mut container.volume_mounts, VolumeMount { name, mount_path, ..Default::default() });
    prepend(&mut spec.volumes, volume);
}

fn variable(name: &str, value: String) -> EnvVar {
    EnvVar { name: name.into(), value: Some(value), value_from: None }
}

fn prepend<T>(list: &mut Option<Vec<T>>, item: T) {
    list.get_or_insert_default().insert(0, item);
}

/// Merges objects key by key. Any other value in `over`, such as a list, replaces the one in `base`.
fn overlay(base: &mut Value, over: &Value) {
    match over {
        Value::Object(fields) if base.is_object() => {
            fields.iter().for_each(|(key, value)| overlay(&mut base[key], value))
        }
        _ => *base = over.clone(),
    }
}

pub(crate) fn typed<T: DeserializeOwned>(value: Value) -> Result<T, String> {
    serde_path_to_error::deserialize(value).map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests;
