//! Workspaces in pods. The host sends each request to a worker (`wharf work`) in the pod, which
//! serves it with the same code as a local workspace.
//!
//! `relay` and `connection` run in the host, `worker` and `idle` run in the pod, and `protocol` has
//! their messages. The kube crate implements `control`.

mod connection;
mod control;
mod idle;
mod protocol;
mod relay;
mod worker;

pub use self::control::PodControl;
pub use self::idle::idle;
pub use self::protocol::POD_FOLDER;
pub(crate) use self::relay::Relay;
pub use self::worker::work;
