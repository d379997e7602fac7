//! A restore plan as it is stored: a blob of JSON with one step for each path.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::id::{Id, Kind};
use super::objects::Objects;
use super::tree::Entry;

/// Changes what is at `path`. `None` means that the path does not exist.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Step {
    pub path: Vec<u8>,
    pub from: Option<Entry>,
    pub to: Option<Entry>,
}

impl Step {
    pub fn path(&self) -> &Path {
        OsStr::from_bytes(&self.path).as_ref()
    }
}

pub(crate) fn read_plan(objects: &Objects, plan: &str) -> io::Result<Vec<Step>> {
    Ok(serde_json::from_slice(&objects.get(Id::parse(plan)?)?)?)
}

/// Stores a plan, and syncs it together with the other new objects, which its steps may need.
pub(crate) fn write_plan(objects: &mut Objects, steps: &[Step]) -> io::Result<Id> {
    let id = objects.put(Kind::Blob, serde_json::to_vec(steps)?)?;
    objects.sync().map(|()| id)
}
