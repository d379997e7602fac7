use super::*;

fn read(key: &str, yaml: &str) -> Result<Template, String> {
    let map = json!({"metadata": {"name": "rust"}, "data": {key: yaml}});
    let (name, template) = from_config_map(serde_json::from_value(map).unwrap());
    assert_eq!(name, "rust");
    template.map_err(|error| error.message)
}

#[test]
fn a_valid_template_is_accepted() {
    for yaml in [
        "image: i",
        "spec: {containers: [{image: i}]}",
        "{image: i, storage: 1.5Gi}",
        "{image: i, storage: 500M}",
        "{image: i, spec: {nodeSelector: {any-key: v}, securityContext: null}}",
        "{image: i, spec: {containers: [{resources: {limits: {memory: 1Gi}}}]}}",
    ] {
        assert_eq!(read(TEMPLATE_KEY, yaml).err(), None, "{yaml}");
    }
}

#[test]
fn an_invalid_template_is_refused_with_the_path_of_the_mistake() {
    for (yaml, cause) in [
        ("repo: r", "it needs an image"),
        ("spec: {containers: [{name: a}, {image: i}]}", "it needs an image"),
        ("{image: i, storage: 10GB}", "storage must be a size such as 10Gi"),
        ("{image: i, imag: i}", "imag"),
        ("{image: i, spec: {hostNetwork: [1]}}", "spec.hostNetwork: invalid type"),
        ("{image: i, spec: {nodeSelectr: {}}}", "spec.nodeSelectr is not part of a pod spec"),
        (
            "{image: i, spec: {containers: [{}, {securityContext: {runAs: 1}}]}}",
            "spec.containers[1].securityContext.runAs is not part of a pod spec",
        ),
    ] {
        let error = read(TEMPLATE_KEY, yaml).unwrap_err();
        assert!(error.starts_with("The ConfigMap of the template \"rust\" is wrong: "), "{error}");
        assert!(error.contains(cause), "{yaml}: {error}");
    }
    assert!(read("other.yaml", "image: i").unwrap_err().contains("no key template.yaml"));
}

#[test]
fn a_syntax_error_does_not_quote_the_yaml() {
    let error = read(TEMPLATE_KEY, "repo: https://me:secret@git\nimage: [unclosed").unwrap_err();
    assert!(!error.contains("secret"), "{error}");
}
