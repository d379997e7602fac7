//! Everything that confines a session's programs: its sandbox, its own network and its cgroup.

use std::ffi::CString;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use wharfd_protocol::tools::Port;

use super::incidents::Incidents;
use crate::gateway::{Gateway, direct_ports};
use crate::json_lines::Greeting;
use crate::os::Rules;
use crate::os::linux::{self, Confiner, NetworkNamespace, SessionGroup, SessionSandbox};
use crate::process::protocol::{Launch, PROTOCOL_VERSION};
use crate::settings::Resources;

pub(super) struct Enclosure {
    run_folder: PathBuf,
    sandbox: SessionSandbox,
    /// Started for the first program that needs it.
    gateway: Option<Gateway>,
    group: Option<Arc<SessionGroup>>,
    /// The limits that `group` has been given.
    limits: Option<Resources>,
}

/// What a new program enters, between `fork` and `exec`.
pub(super) struct Entrance {
    group: Option<Arc<SessionGroup>>,
    network: Option<Arc<NetworkNamespace>>,
    confiner: Option<Confiner>,
    folder: CString,
}

impl Enclosure {
    pub fn new(run_folder: &Path, sandbox: SessionSandbox, group: Option<SessionGroup>) -> Self {
        let (run_folder, group) = (run_folder.into(), group.map(Arc::new));
        Self { run_folder, sandbox, gateway: None, group, limits: None }
    }

    pub fn greeting(&self) -> Greeting {
        Greeting {
            protocol: PROTOCOL_VERSION,
            namespaces: self.sandbox.has_namespaces(),
            restricts: true,
            has_tapes: true,
            controllers: self.group.as_ref().map(|it| it.controllers.clone()).unwrap_or_default(),
        }
    }

    /// `rules` are the launch's, with the grants that only the holder knows. Fails if any part cannot be
    /// enforced.
    pub fn prepare(
        &mut self,
        launch: &Launch,
        rules: Option<Rules>,
    ) -> io::Result<(Entrance, Incidents)> {
        let resources = launch.limits.resources;
        if let Some(group) = self.group.as_ref().filter(|_| self.limits != Some(resources)) {
            group.limit(resources)?;
            self.limits = Some(resources);
        }
        match (launch.routes.clone(), &self.gateway) {
            (Some(routes), Some(gateway)) => gateway.set_routes(routes),
            (Some(routes), None) => self.gateway = Some(Gateway::start(&self.run_folder, routes)?),
            (None, _) => {}
        }
        let gateway = self.gateway.as_ref().filter(|_| launch.routes.is_some());
        let entrance = Entrance {
            group: self.group.clone(),
            network: gateway.map(|it| it.network.clone()),
            confiner: rules.map(|rules| self.sandbox.confiner(rules)).transpose()?,
            folder: CString::new(launch.folder.as_os_str().as_bytes())?,
        };
        let refusals = gateway.map(|it| it.refusals.clone());
        Ok((entrance, Incidents::from_now(refusals, self.group.clone(), resources)))
    }

    /// After a change to the config, a session may have programs in both networks.
    pub fn ports(&self) -> io::Result<Vec<Port>> {
        let mut ports = self.gateway.as_ref().map(Gateway::ports).transpose()?.unwrap_or_default();
        ports.extend(direct_ports(linux::listening_below(rustix::process::getpid())));
        Ok(ports)
    }

    pub fn group(&self) -> Option<&SessionGroup> {
        self.group.as_deref()
    }
}

impl Entrance {
    /// This makes only system calls. It takes no lock, because another thread of the holder may have held
    /// that lock at the time of the `fork`.
    pub fn enter(&mut self) -> io::Result<()> {
        linux::prefer_for_oom_kill();
        self.group.as_ref().map_or(Ok(()), |group| group.enter())?;
        self.network.as_ref().map_or(Ok(()), |network| network.enter())?;
        self.confiner.as_mut().map_or(Ok(()), |confiner| confiner.confine_self(&self.folder))
    }
}
