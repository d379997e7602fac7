use wharfd_store::Origin;

use super::*;

fn header(owner: &str) -> Header {
    serde_json::from_value(json!({
        "wharf_log": 1, "session_id": "s_00000000000000AB", "name": "n", "owner": owner,
        "created_at": "2026-01-01T00:00:00Z", "workspace": {"kind": "pod", "template": "rust"},
    }))
    .unwrap()
}

fn manifests(
    wharf_image: Option<&str>,
    header: &Header,
    yaml: &str,
) -> (Pod, PersistentVolumeClaim) {
    let settings = KubeTable { image: wharf_image.map(Into::into), ..KubeTable::default() };
    for_session(&settings, "store-1", header, &serde_saphyr::from_str(yaml).unwrap()).unwrap()
}

fn spec_of(wharf_image: Option<&str>, yaml: &str) -> PodSpec {
    typed(manifests(wharf_image, &header("ann"), yaml).0.spec).unwrap()
}

fn init_names(spec: &PodSpec) -> Vec<&str> {
    spec.init_containers.iter().flatten().map(|container| container.name.as_str()).collect()
}

#[test]
fn a_template_with_only_an_image_gives_a_hardened_pod() {
    let expected = json!({
        "automountServiceAccountToken": false,
        "enableServiceLinks": false,
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 2,
        "securityContext": {
            "runAsNonRoot": true, "runAsUser": 1000, "runAsGroup": 1000, "fsGroup": 1000,
            "fsGroupChangePolicy": "OnRootMismatch", "seccompProfile": {"type": "RuntimeDefault"},
        },
        "volumes": [{"name": "wharf", "persistentVolumeClaim": {"claimName": "wharf-s-00000000000000ab"}}],
        "initContainers": [],
        "containers": [{
            "name": "workspace", "image": "i", "command": ["wharf", "idle", "900"], "workingDir": "/wharf",
            "env": [{"name": "WHARF_OWNER", "value": "ann"}, {"name": "HOME", "value": "/wharf/home"}],
            "volumeMounts": [{"name": "wharf", "mountPath": "/wharf"}],
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
        }],
    });
    assert_eq!(json!(spec_of(None, "image: i")), expected);
}

#[test]
fn a_template_overrides_single_defaults_but_not_what_wharf_depends_on() {
    let spec = spec_of(
        None,
        "{image: unused, spec: {restartPolicy: Always, securityContext: {runAsUser: 7, fsGroup: null},
          containers: [{name: dev, image: own, command: [sleep], args: ['9'], workingDir: /,
          env: [{name: HOME, value: /own}]}]}}",
    );
    let (security, main) = (spec.security_context.unwrap(), &spec.containers[0]);
    assert_eq!((security.run_as_user, security.run_as_group), (Some(7), Some(1000)));
    assert_eq!(security.fs_group, None);
    assert_eq!((main.name.as_str(), main.image.as_deref()), ("dev", Some("own")));
    assert_eq!(main.env.iter().flatten().last(), Some(&variable("HOME", "/own".into())));

    assert_eq!(spec.restart_policy.as_deref(), Some("Never"));
    assert_eq!(main.command.as_deref().unwrap(), ["wharf", "idle", "900"]);
    assert_eq!((&main.args, main.working_dir.as_deref()), (&None, Some("/wharf")));
}

#[test]
fn wharf_is_installed_and_the_repository_cloned_before_the_templates_own_containers() {
    let spec = spec_of(
        Some("wharf-image"),
        "{image: i, repo: url, branch: dev, spec: {initContainers: [{name: setup}],
          containers: [{ports: [{containerPort: 80}], readinessProbe: {}}, {name: db, image: pg}]}}",
    );
    assert_eq!(init_names(&spec), ["wharf-install", "wharf-clone", "setup", "db"]);
    let [install, clone, _, sidecar] = spec.init_containers.as_deref().unwrap() else { panic!() };
    let [main] = &spec.containers[..] else { panic!("only the workspace is a main container") };
    assert_eq!((install.image.as_deref(), &install.env), (Some("wharf-image"), &None));
    assert_eq!(clone.command.as_deref().unwrap()[4..], ["url", "dev"]);
    assert_eq!((&clone.ports, &clone.readiness_probe), (&None, &None));
    assert_eq!(
        (&clone.volume_mounts, &install.volume_mounts),
        (&main.volume_mounts, &main.volume_mounts)
    );
    assert_eq!(main.command.as_deref().unwrap()[0], "/wharf-bin/wharf");
    assert_eq!(sidecar.restart_policy.as_deref(), Some("Always"));
    assert_eq!(sidecar.security_context, main.security_context);
}

#[test]
fn a_fork_does_not_clone_the_repository() {
    let parent = header("ann");
    let origin =
        Origin { has_agent_state: false, session_id: parent.session_id.clone(), through: 1 };
    let fork = Header { forked_from: Some(origin), ..parent.clone() };
    for (header, expected) in [(parent, &["wharf-clone"][..]), (fork, &[])] {
        let (pod, _) = manifests(None, &header, "{image: i, repo: url}");
        assert_eq!(init_names(&typed(pod.spec).unwrap()), expected);
    }
}

#[test]
fn any_owners_name_gives_a_valid_label_and_is_kept_exactly_elsewhere() {
    let long = "a".repeat(80);
    for (owner, label, escaped) in [
        ("ann@example.com", "ann-example-com", "ann@example.com"),
        ("$(HOME)", "HOME", "$$(HOME)"),
        (&long, &long[..63], &long),
    ] {
        let (pod, _) = manifests(None, &header(owner), "image: i");
        assert_eq!(pod.metadata.labels.unwrap()["wharf/owner"], label);
        assert_eq!(pod.metadata.annotations.unwrap()["wharf/owner"], owner);
        let env = typed::<PodSpec>(pod.spec).unwrap().containers.remove(0).env.unwrap();
        assert_eq!(env[0], variable("WHARF_OWNER", escaped.into()));
    }
}

#[test]
fn the_claim_has_the_templates_size_and_class() {
    for (yaml, size, class) in [
        ("image: i", "10Gi", None),
        ("{image: i, storage: 1Gi, storage_class: fast}", "1Gi", Some("fast")),
    ] {
        let claim = manifests(None, &header("ann"), yaml).1.spec.unwrap();
        assert_eq!(claim.resources.unwrap().requests.unwrap()["storage"].0, size);
        assert_eq!(claim.storage_class_name.as_deref(), class);
    }
}

#[test]
fn an_object_is_a_sessions_own_only_if_it_has_both_labels() {
    let header = header("ann");
    let (pod, claim) = manifests(None, &header, "image: i");
    assert_eq!(pod.metadata, claim.metadata);
    assert!(!is_own(&pod.metadata, &SessionId::parse("s_0000000000000001").unwrap()));
    for (removed, expected) in [(STORE, true), (SESSION, false), (MANAGED_BY, false)] {
        let mut metadata = pod.metadata.clone();
        metadata.labels.as_mut().unwrap().remove(removed).unwrap();
        assert_eq!(is_own(&metadata, &header.session_id), expected, "without {removed}");
    }
}
