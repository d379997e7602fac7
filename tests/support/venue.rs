//! Where the tests' hosts keep their sessions. Usually that is files and local folders. The tests
//! against real components run this suite again, with a variable that moves it to Postgres or pods.

use std::path::{Path, PathBuf};

use super::*;

/// The URL of a server, without a database.
pub const POSTGRES: &str = "WHARF_TEST_POSTGRES";
/// The name of a template in the namespace `default`.
pub const TEMPLATE: &str = "WHARF_TEST_TEMPLATE";
/// An installed `wharf`, to run in place of the one that was built with the tests.
pub const PROGRAM: &str = "WHARF_TEST_PROGRAM";

pub(super) fn variables() -> Vec<(String, String)> {
    let store = std::env::var(POSTGRES).map(|server| ("WHARF_STORE".into(), new_database(&server)));
    let cluster = std::env::var(TEMPLATE).into_iter().flat_map(|_| in_cluster("default"));
    store.into_iter().chain(cluster).collect()
}

/// Returns its URL.
pub fn new_database(server: &str) -> String {
    let (name, rigs) =
        (format!("test_{}", fastrand::u64(..)), std::env::var("WHARF_RIGS").unwrap());
    shell(
        Path::new("/"),
        &format!("{rigs}/cluster/bin/psql {server}/postgres -c 'CREATE DATABASE {name}'"),
    );
    format!("{server}/{name}")
}

pub fn in_cluster(namespace: &str) -> [(String, String); 2] {
    let config = std::env::var("KUBECONFIG").expect("run this under tests/real/with-cluster");
    [("KUBECONFIG".into(), config), ("WHARF_KUBE_NAMESPACE".into(), namespace.into())]
}

pub fn kubectl(arguments: &str) -> String {
    shell(Path::new("/"), &format!("kubectl {arguments}"))
}

impl Session {
    /// The name of its pod, and of its volume claim.
    pub fn pod(&self) -> String {
        format!("wharf-{}", self.id.replace('_', "-"))
    }

    /// The same session, with its `root` where the node has it.
    pub fn seen_from_node(self, namespace: &str) -> Self {
        let volume = kubectl(&format!(
            "-n {namespace} get pvc {} -o jsonpath={{.spec.volumeName}}",
            self.pod()
        ));
        Self {
            root: PathBuf::from_iter([
                &std::env::var("WHARF_VOLUMES").unwrap(),
                &volume,
                "workspace",
            ]),
            ..self
        }
    }
}
