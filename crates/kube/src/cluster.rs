//! The namespace as a whole: its templates, and tidying up in it.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, Pod};
use kube::api::ListParams;
use kube::{Api, Resource};
use serde::de::DeserializeOwned;
use wharfd_config::{KubeTable, Template};
use wharfd_host::{Cluster, Code, Config, Templates};
use wharfd_store::{Header, SessionId};
use wharfd_workspace::{Far, Result};

use crate::api::{ask, remove};
use crate::client::Connection;
use crate::manifest::{self, MANAGED_BY, SESSION, STORE};
use crate::pod::SessionPod;

const TEMPLATE_LABEL: &str = "wharf/template=true";
const TEMPLATE_KEY: &str = "template.yaml";
const PAGE: u32 = 500;

pub(crate) struct Namespace {
    pub settings: KubeTable,
    connection: Arc<Connection>,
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

    pub async fn release(&self, session: &SessionId, volume: bool) -> Result<()> {
        remove_own(&self.pods(), session).await?;
        if volume { remove_own(&self.volumes(), session).await } else { Ok(()) }
    }
}

impl Cluster for Namespace {
    fn templates(&self) -> BoxFuture<'_, wharfd_host::Result<Templates>> {
        Box::pin(async {
            let labelled = ListParams::default().labels(TEMPLATE_LABEL);
            let maps = Api::<ConfigMap>::default_namespaced(self.connection.client());
            let maps = ask(|| maps.list(&labelled)).await?;
            let mut templates: Templates = maps.into_iter().map(read_template).collect();
            templates.extend(
                self.configured.iter().map(|(name, template)| (name.clone(), Ok(template.clone()))),
            );
            Ok(templates)
        })
    }

    fn pod(self: Arc<Self>, store: &str, header: &Header) -> Box<dyn Far> {
        Box::new(SessionPod { namespace: self, store: store.into(), header: header.clone() })
    }

    fn remove_finished<'a>(&'a self, store: &'a str) -> BoxFuture<'a, wharfd_host::Result<()>> {
        Box::pin(async {
            let finished = own(store).fields("status.phase!=Pending,status.phase!=Running");
            let pods = self.pods();
            // This runs every few seconds, so it is where expired credentials show first.
            let listed = ask(|| pods.list_metadata(&finished)).await;
            for pod in listed.inspect_err(|_| self.connection.renew())? {
                remove(&pods, &pod.metadata).await?;
            }
            Ok(())
        })
    }

    fn occupants<'a>(
        &'a self,
        store: &'a str,
        age: Duration,
    ) -> BoxFuture<'a, wharfd_host::Result<Vec<SessionId>>> {
        Box::pin(async move {
            let pods = older(&self.pods(), store, age).await?;
            let volumes = older(&self.volumes(), store, age).await?;
            Ok(pods.union(&volumes).cloned().collect())
        })
    }

    fn remove<'a>(&'a self, session: &'a SessionId) -> BoxFuture<'a, wharfd_host::Result<()>> {
        Box::pin(async { Ok(self.release(session, true).await?) })
    }
}

fn read_template(map: ConfigMap) -> (String, wharfd_host::Result<Template>) {
    let name = map.metadata.name.unwrap_or_default();
    let text = map
        .data
        .unwrap_or_default()
        .remove(TEMPLATE_KEY)
        .ok_or(format!("it has no key {TEMPLATE_KEY}"));
    // The parser's own rendering quotes the lines, which may hold a secret.
    let first_line = |error: serde_saphyr::Error| {
        error.to_string().lines().next().unwrap_or_default().to_owned()
    };
    let template = text.and_then(|text| serde_saphyr::from_str(&text).map_err(first_line));
    let template = template.and_then(|template| manifest::check(&template).map(|()| template));
    let template = template.map_err(|why| {
        Code::Unavailable.because(format!("The ConfigMap of the template {name:?} is wrong: {why}"))
    });
    (name, template)
}

fn own(store: &str) -> ListParams {
    ListParams::default().labels(&format!("{MANAGED_BY}=wharf,{STORE}={store}")).limit(PAGE)
}

async fn older<K: Resource + Clone + DeserializeOwned + Debug>(
    api: &Api<K>,
    store: &str,
    age: Duration,
) -> Result<HashSet<SessionId>> {
    let mut sessions = HashSet::new();
    let mut wanted = own(store);
    let before = k8s_openapi::jiff::Timestamp::now() - age;
    loop {
        let page = ask(|| api.list_metadata(&wanted)).await?;
        let old = page
            .iter()
            .map(|it| &it.metadata)
            .filter(|it| it.creation_timestamp.as_ref().is_some_and(|made| made.0 < before));
        sessions.extend(old.filter_map(|it| SessionId::parse(it.labels.as_ref()?.get(SESSION)?)));
        wanted.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if wanted.continue_token.is_none() {
            return Ok(sessions);
        }
    }
}

async fn remove_own<K: Resource + Clone + DeserializeOwned + Debug>(
    api: &Api<K>,
    session: &SessionId,
) -> Result<()> {
    let name = manifest::name(session);
    match ask(|| api.get_opt(&name)).await? {
        Some(found) if manifest::is_own(found.meta(), session) => remove(api, found.meta()).await,
        _ => Ok(()),
    }
}
