//! `.wharf.toml`, a project's own settings. It may come from a stranger's repository, so nothing in it
//! can widen what the host allows.

use std::path::Path;

use serde::Deserialize;
use wharfd_protocol::{HostPattern, PathPattern};

use crate::error::ConfigError;
use crate::toml_file;

pub const PROJECT_FILE: &str = ".wharf.toml";

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProjectFile {
    pub include: Vec<PathPattern>,
    pub setup: Option<String>,
    pub check: Option<String>,
    pub egress: Option<Vec<HostPattern>>,
    pub hide: Vec<PathPattern>,
}

impl ProjectFile {
    pub fn parse(bytes: &[u8], path: &Path) -> Result<Self, ConfigError> {
        toml_file::parse(bytes, path)
    }
}
