//! Workspaces in Kubernetes pods. Internal to Wharf: this API is not offered to other programs.
//!
//! This crate keeps no state. It finds a session's pod and volume claim by name, and uses their labels
//! to check that Wharf created them.
//!
//! Start at `cluster.rs`, which implements the host's `Cluster`, and `pod.rs`, which starts one
//! session's pod and connects to it. `template` checks a template, and `manifest` turns one into a pod
//! and a volume claim. `client`, `proxy` and `api` talk to the API server.

mod api;
mod client;
mod cluster;
mod exec;
mod manifest;
mod namespace;
mod permissions;
mod pod;
mod pod_object;
mod proxy;
mod template;

pub use cluster::connect;
