//! The `[kube]` table, and the templates from which pods are made.

use std::num::NonZeroU32;

use serde::Deserialize;
use serde_json::{Map, Value};

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KubeTable {
    pub namespace: Option<String>,
    /// An image that contains `wharf`. The binary is copied from it into pods whose own image lacks it.
    pub image: Option<String>,
    /// Whether to refuse sessions on the host's own disk.
    pub pods_only: bool,
    /// How long a pod may be idle before it exits.
    pub idle_seconds: NonZeroU32,
    /// How long a call waits for a pod to start.
    pub start_seconds: NonZeroU32,
    /// How long a call waits for a lock on a session's files.
    pub lock_seconds: NonZeroU32,
}

impl Default for KubeTable {
    fn default() -> Self {
        Self {
            namespace: None,
            image: None,
            pods_only: false,
            idle_seconds: const { NonZeroU32::new(900).unwrap() },
            start_seconds: const { NonZeroU32::new(120).unwrap() },
            lock_seconds: const { NonZeroU32::new(30).unwrap() },
        }
    }
}

/// A `[templates.NAME]` table, or a ConfigMap's template with the same keys.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Template {
    pub description: Option<String>,
    /// The image of the first container, unless `spec` sets it.
    pub image: Option<String>,
    pub repo: Option<String>,
    pub branch: Option<String>,
    pub storage: Option<String>,
    pub storage_class: Option<String>,
    /// A pod spec. Its first container is the workspace.
    pub spec: Map<String, Value>,
}
