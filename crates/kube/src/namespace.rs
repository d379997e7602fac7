//! The namespace in which Wharf creates pods, with its settings and templates.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim};
use kube::api::ListParams;
use kube::{Api, Resource};
use serde::de::DeserializeOwned;
use wharfd_config::{Config, KubeTable, Template};
use wharfd_host::Templates;
use wharfd_protocol::SessionId;
use wharfd_workspace::Result;

use crate::api::{remove, request};
use crate::client::Connection;
use crate::pod_object::Pod;
use crate::{manifest, template};

const TEMPLATE_LABEL: &str = "wharf/template=true";

pub(crate) struct Namespace {
    pub settings: KubeTable,
    pub connection: Arc<Connection>,
    /// The templates in the config file.
    configured: BTreeMap<String, Template>,
}

impl Namespace {
    pub fn new(connection: Connection, config: &Config) -> Self {
        Self {
            settings: config.kube.clone(),
            connection: connection.into(),
            configured: config.templates.clone(),
        }
    }

    pub fn pods(&self) -> Api<Pod> {
        Api::default_namespaced(self.connection.client())
    }

    pub fn volumes(&self) -> Api<PersistentVolumeClaim> {
        Api::default_namespaced(self.connection.client())
    }

    /// The templates in the namespace's ConfigMaps and in the config. The config wins a clash of names.
    pub async fn read_templates(&self) -> wharfd_protocol::Result<Templates> {
        let labelled = ListParams::default().labels(TEMPLATE_LABEL);
        let maps = Api::<ConfigMap>::default_namespaced(self.connection.client());
        let maps = request(|| maps.list(&labelled)).await?;
        let mut templates: Templates = maps.into_iter().map(template::from_config_map).collect();
        templates.extend(
            self.configured.iter().map(|(name, template)| (name.clone(), Ok(template.clone()))),
        );
        Ok(templates)
    }

    /// Removes a session's pod, and also its volume claim if `volume` is true.
    pub async fn release(&self, session: &SessionId, volume: bool) -> Result<()> {
        remove_own(&self.pods(), session).await?;
        if volume { remove_own(&self.volumes(), session).await } else { Ok(()) }
    }
}

async fn remove_own<K: Resource + Clone + DeserializeOwned + Debug>(
    api: &Api<K>,
    session: &SessionId,
) -> Result<()> {
    let name = manifest::name(session);
    match request(|| api.get_opt(&name)).await? {
        Some(found) if manifest::is_own(found.meta(), session) => remove(api, found.meta()).await,
        _ => Ok(()),
    }
}
