//! Checking at start-up that the account has every permission that Wharf needs in the namespace.

use anyhow::{Result, bail};
use futures::future::try_join_all;
use k8s_openapi::api::authorization::v1::SelfSubjectAccessReview;
use kube::api::PostParams;
use kube::{Api, Client};
use serde_json::json;

use crate::api::request;

/// `deploy/wharf.yaml` has the same rules.
const RULES: &[(&str, &[&str])] = &[
    ("pods", &["create", "get", "list", "delete"]),
    ("pods/exec", &["create", "get"]),
    ("persistentvolumeclaims", &["create", "get", "list", "delete"]),
    ("configmaps", &["list"]),
];

pub(crate) async fn check(client: &Client, namespace: &str) -> Result<()> {
    let reviews = &Api::<SelfSubjectAccessReview>::all(client.clone());
    let needed =
        RULES.iter().flat_map(|(name, verbs)| verbs.iter().map(move |verb| (*name, *verb)));
    let asked = needed.map(|(name, verb)| async move {
        let (resource, subresource) = name.split_once('/').unwrap_or((name, ""));
        let attributes = json!({
            "namespace": namespace, "verb": verb, "resource": resource, "subresource": subresource,
        });
        let review = serde_json::from_value(json!({"spec": {"resourceAttributes": attributes}}))?;
        let parameters = PostParams::default();
        let answer = request(|| reviews.create(&parameters, &review)).await?;
        let is_allowed = answer.status.is_some_and(|status| status.allowed);
        anyhow::Ok((!is_allowed).then(|| format!("{verb} {name}")))
    });
    let missing: Vec<_> = try_join_all(asked).await?.into_iter().flatten().collect();
    if missing.is_empty() {
        return Ok(());
    }
    let rules = RULES.iter().map(|(name, verbs)| {
        format!("\n  - {{apiGroups: [\"\"], resources: [{name}], verbs: [{}]}}", verbs.join(", "))
    });
    bail!(
        "in the namespace {namespace}, this account may not: {}. Bind it to this Role:\n\n\
         apiVersion: rbac.authorization.k8s.io/v1\nkind: Role\nmetadata: {{name: wharf, namespace: {namespace}}}\nrules:{}",
        missing.join(", "),
        rules.collect::<String>()
    )
}
