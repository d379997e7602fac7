//! Chooses where the tests' hosts keep their sessions. The default is the file store and local
//! folders. `tests/real` runs this suite again with a variable that moves the store to Postgres, or
//! the workspaces to pods.

use std::path::{Path, PathBuf};

use super::*;

/// The variable that gives a Postgres server's URL, without a database name.
pub const POSTGRES: &str = "WHARF_TEST_POSTGRES";
/// The variable that names a pod template in the namespace `default`.
pub const TEMPLATE: &str = "WHARF_TEST_TEMPLATE";
/// The variable that names an installed `wharf`, to run instead of the one built with the tests.
pub const PROGRAM: &str = "WHARF_TEST_PROGRAM";

pub(super) fn variables() -> Vec<(String, String)> {
    let store = std::env::var(POSTGRES).map(|server| ("WHARF_STORE".into(), new_database(&server)));
    let cluster = std::env::var(TEMPLATE).into_iter().flat_map(|_| in_cluster("default"));
    store.into_iter().chain(cluster).collect()
}

/// Creates a database on this server, and returns its URL.
pub fn new_database(server: &str) -> String {
    let name = format!("test_{}", fastrand::u64(..));
    query(&format!("{server}/postgres"), &format!("CREATE DATABASE {name}"));
    format!("{server}/{name}")
}

/// Runs SQL, and returns a line for each row.
pub fn query(database: &str, sql: &str) -> String {
    let psql = format!("{}/cluster/bin/psql", std::env::var("WHARF_RIGS").unwrap());
    let output = std::process::Command::new(psql).args([database, "-XAtc", sql]).output().unwrap();
    assert!(output.status.success(), "{sql}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

pub fn in_cluster(namespace: &str) -> [(String, String); 2] {
    let config = std::env::var("KUBECONFIG").expect("run this under tests/real/with-cluster");
    [("KUBECONFIG".into(), config), ("WHARF_KUBE_NAMESPACE".into(), namespace.into())]
}

pub fn kubectl(arguments: &str) -> String {
    shell(Path::new("/"), &format!("kubectl {arguments}"))
}

impl Session {
    /// The name of the session's pod, which is also the name of its volume claim.
    pub fn pod(&self) -> String {
        format!("wharf-{}", self.id.replace('_', "-"))
    }

    /// The same session, with `root` set to the workspace's path on the cluster's node.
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
