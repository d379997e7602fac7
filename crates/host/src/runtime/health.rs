//! Whether the host is ready for calls, as `/readyz` reports it.

use std::sync::atomic::{AtomicBool, Ordering};

use wharfd_protocol::{Code, Result};

use crate::tasks::Tasks;

pub struct Health {
    pub(super) store: Dependency,
    pub(super) cluster: Dependency,
    tasks: Tasks,
}

/// Something that the host needs, and whether it failed when it was last used.
pub(super) struct Dependency {
    name: &'static str,
    is_down: AtomicBool,
}

impl Health {
    pub(super) fn new(tasks: Tasks) -> Self {
        let up = |name| Dependency { name, is_down: AtomicBool::new(false) };
        Self { store: up("store"), cluster: up("cluster"), tasks }
    }

    pub fn is_stopping(&self) -> bool {
        self.tasks.is_stopping()
    }

    /// The error gives no details, because anyone may ask.
    pub fn check_ready(&self) -> Result<()> {
        if self.is_stopping() {
            return Err(Code::Unavailable.because("The host is shutting down."));
        }
        match [&self.store, &self.cluster].iter().find(|it| it.is_down.load(Ordering::Relaxed)) {
            Some(down) => {
                Err(Code::Unavailable.because(format!("The {} does not answer.", down.name)))
            }
            None => Ok(()),
        }
    }
}

impl Dependency {
    /// Writes the cause of an outage to the host's log, once, and also its end.
    pub fn report(&self, result: Result<()>) {
        match (self.is_down.swap(result.is_err(), Ordering::Relaxed), result) {
            (false, Err(error)) => tracing::warn!(%error, "the {} does not answer", self.name),
            (true, Ok(())) => tracing::info!("the {} answers again", self.name),
            _ => {}
        }
    }
}
