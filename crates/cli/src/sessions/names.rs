//! The session names that a shell offers as completions.

use std::time::Duration;

use anyhow::Result;
use wharfd_client::{Client, StartPolicy};
use wharfd_protocol::tools::SessionList;

use crate::console::print::{self, sanitize};
use crate::display::listing::label;
use crate::host_args::HostArgs;

/// A person is waiting at the Tab key.
const TIMEOUT: Duration = Duration::from_secs(2);

/// Prints the names that start with `prefix`. It never starts a host, and prints nothing if it fails.
pub async fn print_session_names(prefix: &str) {
    if let Ok(Ok(names)) = tokio::time::timeout(TIMEOUT, names(prefix)).await {
        let _ = names.iter().try_for_each(|name| print::out(&sanitize(name)));
    }
}

/// Closed sessions are offered only if no open one matches, because they can be many.
async fn names(prefix: &str) -> Result<Vec<String>> {
    let host = HostArgs::default().client()?.with_start_policy(StartPolicy::Never);
    let search = prefix.rsplit('/').next().filter(|part| !part.is_empty()).map(String::from);
    for include_closed in [Some(false), Some(true)] {
        let request = SessionList { include_closed, search: search.clone(), ..Default::default() };
        let sessions = host.call(request).await?.sessions;
        let names =
            Vec::from_iter(sessions.iter().map(label).filter(|name| name.starts_with(prefix)));
        if !names.is_empty() {
            return Ok(names);
        }
    }
    Ok(Vec::new())
}
