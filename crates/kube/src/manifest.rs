//! The pod and the volume claim that a template makes for a session.

use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use kube::api::ObjectMeta;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use wharfd_config::{KubeTable, Template};
use wharfd_store::{Header, SessionId};
use wharfd_workspace::POD_FOLDER;

pub(crate) const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
pub(crate) const SESSION: &str = "wharf/session";
pub(crate) const STORE: &str = "wharf/store";
/// Where `wharf` is put, in a pod whose image has none.
const BIN: &str = "/wharf-bin";

/// Only into a volume that has no workspace yet, and whole or not at all.
const CLONE: &str = r#"[ -e workspace ] && exit
rm -rf cloning && git clone ${2:+--branch "$2"} -- "$1" cloning && mv cloning workspace"#;

pub(crate) fn name(session: &SessionId) -> String {
    format!("wharf-{}", session.as_str().replace('_', "-").to_lowercase())
}

/// The store is not compared, so that a session keeps its volume when it moves to another.
pub(crate) fn is_own(object: &ObjectMeta, session: &SessionId) -> bool {
    let has = |key, value| {
        object.labels.as_ref().and_then(|labels| labels.get(key)).is_some_and(|it| it == value)
    };
    has(MANAGED_BY, "wharf") && has(SESSION, session.as_str())
}

pub(crate) fn check(template: &Template) -> Result<(), String> {
    let spec = Value::Object(template.spec.clone());
    if template.image.is_none() && !spec["containers"][0]["image"].is_string() {
        return Err("it needs an image".into());
    }
    let unit = template
        .storage
        .as_deref()
        .unwrap_or("1")
        .trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    if !["", "Ki", "Mi", "Gi", "Ti", "Pi", "k", "M", "G", "T", "P"].contains(&unit) {
        return Err("storage must be a size such as 10Gi".into());
    }
    let known = json!(
        typed::<k8s_openapi::api::core::v1::PodSpec>(spec.clone())
            .map_err(|why| format!("spec.{why}"))?
    );
    // What Kubernetes' types do not know would be dropped in silence.
    unknown_key(&spec, &known)
        .map_or(Ok(()), |key| Err(format!("spec{key} is not part of a pod spec")))
}

fn unknown_key(given: &Value, known: &Value) -> Option<String> {
    match given {
        Value::Null => None,
        _ if known.is_null() => Some(String::new()),
        Value::Object(fields) => fields
            .iter()
            .find_map(|(key, value)| Some(format!(".{key}{}", unknown_key(value, &known[key])?))),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .find_map(|(at, item)| Some(format!("[{at}]{}", unknown_key(item, &known[at])?))),
        _ => None,
    }
}

pub(crate) fn for_session(
    settings: &KubeTable,
    store: &str,
    header: &Header,
    template: &Template,
) -> Result<(Pod, PersistentVolumeClaim), String> {
    let name = name(&header.session_id);
    // A label takes few characters, so the annotation has the name as it is.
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
        typed(json!({"metadata": metadata, "spec": spec(settings, header, template)}))?,
        typed(json!({"metadata": metadata, "spec": claim}))?,
    ))
}

/// Hardened defaults, then the template, then what Wharf cannot do without.
fn spec(settings: &KubeTable, header: &Header, template: &Template) -> Value {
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
    overlay(&mut spec, &Value::Object(template.spec.clone()));
    spec["restartPolicy"] = "Never".into();
    prepend(
        &mut spec["volumes"],
        json!({"name": "wharf", "persistentVolumeClaim": {"claimName": name(&header.session_id)}}),
    );

    let mut given = spec["containers"].as_array().cloned().unwrap_or_default().into_iter();
    let mut main = json!({"image": template.image});
    overlay(&mut main, &hardened(&given.next().unwrap_or(json!({}))));
    prepend(&mut main["volumeMounts"], json!({"name": "wharf", "mountPath": POD_FOLDER}));
    prepend(&mut main["env"], json!({"name": "HOME", "value": format!("{POD_FOLDER}/home")}));
    prepend(
        &mut main["env"],
        json!({"name": "WHARF_OWNER", "value": header.owner.replace('$', "$$")}),
    );
    if settings.image.is_some() {
        prepend(&mut spec["volumes"], json!({"name": "wharf-bin", "emptyDir": {}}));
        prepend(&mut main["volumeMounts"], json!({"name": "wharf-bin", "mountPath": BIN}));
    }
    if let Some(repo) = template.repo.as_ref().filter(|_| header.forked_from.is_none()) {
        let branch = template.branch.as_deref().unwrap_or_default();
        let clone = once(&main, "wharf-clone", json!(["sh", "-c", CLONE, "-", repo, branch]));
        prepend(&mut spec["initContainers"], clone);
    }
    if let Some(image) = &settings.image {
        let copy = format!("cp \"$(command -v wharf)\" {BIN}");
        let mut install = once(&main, "wharf-install", json!(["sh", "-c", copy]));
        overlay(&mut install, &json!({"image": image, "env": null}));
        prepend(&mut spec["initContainers"], install);
    }
    let program = if settings.image.is_some() { format!("{BIN}/wharf") } else { "wharf".into() };
    let idle = json!([program, "idle", settings.idle_seconds.to_string()]);
    spec["containers"] =
        json!([running(&main, main["name"].as_str().unwrap_or("workspace"), idle)]);
    // As sidecars, the others end when the workspace does.
    let sidecars = given.map(|container| {
        let mut sidecar = hardened(&container);
        sidecar["restartPolicy"] = "Always".into();
        sidecar
    });
    let first = spec["initContainers"].as_array().cloned().unwrap_or_default();
    spec["initContainers"] = first.into_iter().chain(sidecars).collect();
    spec
}

fn hardened(given: &Value) -> Value {
    let mut container = json!({
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
    });
    overlay(&mut container, given);
    container
}

/// A container like `main` that runs `command`.
fn running(main: &Value, name: &str, command: Value) -> Value {
    let mut container = main.clone();
    let own = json!({"name": name, "command": command, "args": null, "workingDir": POD_FOLDER});
    overlay(&mut container, &own);
    container
}

/// The same as an init container, without what only one that stays may have.
fn once(main: &Value, name: &str, command: Value) -> Value {
    let mut container = running(main, name, command);
    for key in ["ports", "lifecycle", "livenessProbe", "readinessProbe", "startupProbe"] {
        container[key] = Value::Null;
    }
    container
}

fn overlay(base: &mut Value, over: &Value) {
    match over {
        Value::Object(fields) if base.is_object() => {
            fields.iter().for_each(|(key, value)| overlay(&mut base[key], value))
        }
        _ => *base = over.clone(),
    }
}

fn prepend(list: &mut Value, item: Value) {
    *list = [item].into_iter().chain(list.as_array().cloned().unwrap_or_default()).collect();
}

fn typed<T: DeserializeOwned>(value: Value) -> Result<T, String> {
    serde_path_to_error::deserialize(value).map_err(|error| error.to_string())
}
