//! A pod as it is sent to the API server and read from it.
//!
//! The library's own type has the whole spec, whose code for each way of parsing it takes half a megabyte.
//! Wharf reads almost none of a spec back, so here it is plain JSON.

use k8s_openapi::api::core::v1::{self, PodStatus};
use k8s_openapi::{Metadata, NamespaceResourceScope, Resource};
use kube::api::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Pod {
    api_version: String,
    kind: String,
    pub metadata: ObjectMeta,
    pub spec: Value,
    #[serde(skip_serializing)]
    pub status: Option<PodStatus>,
}

/// What Wharf reads of the container that has the workspace.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct MainContainer {
    pub name: String,
    pub command: Vec<String>,
}

impl Pod {
    pub fn new(metadata: ObjectMeta, spec: Value) -> Self {
        Self {
            api_version: Self::API_VERSION.into(),
            kind: Self::KIND.into(),
            metadata,
            spec,
            status: None,
        }
    }

    pub fn main_container(&self) -> MainContainer {
        self.spec
            .pointer("/containers/0")
            .and_then(|it| MainContainer::deserialize(it).ok())
            .unwrap_or_default()
    }
}

impl Resource for Pod {
    const API_VERSION: &str = v1::Pod::API_VERSION;
    const GROUP: &str = v1::Pod::GROUP;
    const KIND: &str = v1::Pod::KIND;
    const VERSION: &str = v1::Pod::VERSION;
    const URL_PATH_SEGMENT: &str = v1::Pod::URL_PATH_SEGMENT;
    type Scope = NamespaceResourceScope;
}

impl Metadata for Pod {
    type Ty = ObjectMeta;

    fn metadata(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn metadata_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

impl kube::api::Execute for Pod {}
