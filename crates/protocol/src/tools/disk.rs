//! The unlisted tools that show what takes space in the home, and free it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::tool::ToolOutput;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SessionDiskUse {
    /// Look at the files as `session_prune` does, and not only at the latest checkpoint.
    pub verify: Option<bool>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SessionOnDisk {
    /// What deleting the session would free. Missing if its files are in a pod or on another machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
    /// True if a turn or a program is running.
    pub in_use: bool,
    /// True if it has work that is nowhere else.
    pub unsaved: bool,
}

impl ToolOutput for SessionOnDisk {}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SessionPrune {
    /// Delete it even if it has work that is nowhere else.
    pub force: Option<bool>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct HostDiskUse {}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct HostOnDisk {
    /// The caller's package caches.
    pub cache_bytes: u64,
    /// The checkpoints that sessions on one source share. Only admins are told.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared_bytes: Option<u64>,
}

impl ToolOutput for HostOnDisk {}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct HostClearCaches {}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct CachesCleared {
    pub bytes: u64,
}

impl ToolOutput for CachesCleared {}
