//! The `[kube]` table, and the templates from which pods are made.

use std::num::NonZeroU32;

use serde::Deserialize;

use crate::Object;

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KubeTable {
    pub namespace: Option<String>,
    /// An image that has `wharf`, from which it is copied into pods whose own image has not.
    pub image: Option<String>,
    /// Refuses sessions on the host's own disk.
    pub pods_only: bool,
    pub idle_seconds: NonZeroU32,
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

/// A `[templates.NAME]` table, or the same in a ConfigMap.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Template {
    pub description: Option<String>,
    /// For the first container, if `spec` gives it none.
    pub image: Option<String>,
    pub repo: Option<String>,
    pub branch: Option<String>,
    pub storage: Option<String>,
    pub storage_class: Option<String>,
    /// A pod spec. Its first container is the workspace.
    pub spec: Object,
}
