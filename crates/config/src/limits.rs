//! The `[limits]` table. `docs/configuration.md` says what each limit bounds.

use std::num::{NonZeroU32, NonZeroU64, NonZeroUsize};
use std::time::Duration;

use serde::Deserialize;

use crate::error::ConfigError;

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub request_bytes: usize,
    pub result_bytes: usize,
    pub steps: NonZeroU32,
    pub check_rounds: u32,
    pub turn_tokens: Option<NonZeroU64>,
    pub wait_seconds: u32,
    pub terminals: NonZeroUsize,
    pub memory_bytes: Option<u64>,
    pub processes: Option<u32>,
    pub cpus: Option<f64>,
    pub scrollback_bytes: usize,
    pub checkpoint_file_bytes: u64,
    pub checkpoint_files: usize,
    pub checkpoint_bytes: u64,
    pub watch_seconds: u32,
    pub agent_idle_seconds: u32,
    pub drain_seconds: u32,
    pub heartbeat_seconds: NonZeroU32,
    pub transport_sessions: NonZeroUsize,
    pub transport_idle_seconds: NonZeroU32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            request_bytes: 16 << 20,
            result_bytes: 32 << 10,
            steps: const { NonZeroU32::new(100).unwrap() },
            check_rounds: 5,
            turn_tokens: None,
            wait_seconds: 3600,
            terminals: const { NonZeroUsize::new(64).unwrap() },
            memory_bytes: None,
            processes: None,
            cpus: None,
            scrollback_bytes: 16 << 20,
            checkpoint_file_bytes: 16 << 20,
            checkpoint_files: 250_000,
            checkpoint_bytes: 4 << 30,
            watch_seconds: 300,
            agent_idle_seconds: 300,
            drain_seconds: 10,
            heartbeat_seconds: const { NonZeroU32::new(10).unwrap() },
            transport_sessions: const { NonZeroUsize::new(1000).unwrap() },
            transport_idle_seconds: const { NonZeroU32::new(24 * 3600).unwrap() },
        }
    }
}

impl Limits {
    /// The longest that a waiting call or a stream may go without sending anything.
    pub fn heartbeat(&self) -> Duration {
        Duration::from_secs(self.heartbeat_seconds.get().into())
    }

    pub(crate) fn check(&self) -> Result<(), ConfigError> {
        let Self { request_bytes, result_bytes, scrollback_bytes, .. } = *self;
        for (key, bytes) in [
            ("request_bytes", request_bytes),
            ("result_bytes", result_bytes),
            ("scrollback_bytes", scrollback_bytes),
        ] {
            if !(1024..=64 << 20).contains(&bytes) {
                return Err(ConfigError(format!("limits.{key} must be from 1024 to {}", 64 << 20)));
            }
        }
        // The upper bounds are the kernel's. Below the lower ones, not even a shell would run.
        for (key, value, range) in [
            ("memory_bytes", self.memory_bytes.map(|it| it as f64), 8e6..=1e18),
            ("processes", self.processes.map(f64::from), 4.0..=4e6),
            ("cpus", self.cpus, 0.01..=1e4),
        ] {
            if value.is_some_and(|value| !range.contains(&value)) {
                let (least, most) = range.into_inner();
                return Err(ConfigError(format!("limits.{key} must be from {least} to {most}")));
            }
        }
        Ok(())
    }
}
