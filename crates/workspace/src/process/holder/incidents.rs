//! What has been stopped in a session while one of its programs ran. A program's own output seldom says:
//! curl prints only "403", and a process that is out of memory prints nothing.

use std::cell::Cell;
use std::sync::Arc;

use crate::gateway::Refusals;
use crate::os::linux::{LimitsMet, SessionGroup};
use crate::settings::Resources;

/// How many refused hosts one result names.
const MAX_NAMED: usize = 5;
const TO_ALLOW: &str = "The user can list it. A change to config.toml applies after `wharf restart`, \
    and any other applies only to a new session.";

pub(super) struct Incidents {
    refusals: Option<Arc<Refusals>>,
    group: Option<Arc<SessionGroup>>,
    limits: Resources,
    /// The counts at the start of the period that is reported.
    earlier: Cell<(u64, LimitsMet)>,
}

impl Incidents {
    pub fn from_now(
        refusals: Option<Arc<Refusals>>,
        group: Option<Arc<SessionGroup>>,
        limits: Resources,
    ) -> Self {
        let incidents = Self { refusals, group, limits, earlier: Cell::default() };
        incidents.restart();
        incidents
    }

    /// Leaves out what has happened so far.
    pub fn restart(&self) {
        self.earlier.set((self.refusals.as_ref().map_or(0, |it| it.count()), self.limits_met()));
    }

    /// A sentence for each incident.
    pub fn describe(&self) -> Vec<String> {
        let ((refused, before), now) = (self.earlier.get(), self.limits_met());
        let memory = self.limits.memory_bytes.filter(|_| now.memory > before.memory).map(|bytes| {
            format!(
                "The session met its memory limit, and a process was killed: the host's config.toml \
                 has limits.memory_bytes = {bytes}."
            )
        });
        let processes = self.limits.processes.filter(|_| now.processes > before.processes);
        let processes = processes.map(|count| {
            format!(
                "The session met its limit on processes and threads, and one could not start: the \
                 host's config.toml has limits.processes = {count}."
            )
        });
        let refusals = self.refusals.iter().flat_map(|it| it.since(refused)).take(MAX_NAMED);
        let refusals = refusals.map(|reason| format!("A connection was refused: {reason}"));
        let refusals = Vec::from_iter(refusals);
        let advice = (!refusals.is_empty()).then(|| TO_ALLOW.to_owned());
        memory.into_iter().chain(processes).chain(refusals).chain(advice).collect()
    }

    fn limits_met(&self) -> LimitsMet {
        self.group.as_ref().map(|group| group.limits_met()).unwrap_or_default()
    }
}
