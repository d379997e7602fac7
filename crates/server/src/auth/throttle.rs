//! Enforces each principal's request quotas, so that one principal's flood leaves room for the others.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use parking_lot::Mutex;
use wharfd_config::Quotas;
use wharfd_host::Principal;
use wharfd_protocol::{Code, Result};

/// A principal that has been idle may send this many seconds' worth of requests at once.
const BURST_SECONDS: f64 = 5.0;
/// Once more principals than this are tracked, the idle ones are forgotten.
const MAX_TRACKED: usize = 1000;

/// Usage by the principal's name.
#[derive(Default)]
pub(crate) struct Throttle(Mutex<HashMap<String, Usage>>);

struct Usage {
    /// A leaky bucket: each request adds one, and it drains at the principal's rate.
    level: f64,
    /// When the bucket had that level.
    measured_at: Instant,
    open_requests: Arc<AtomicUsize>,
}

/// Counts requests as open until it is dropped.
pub(crate) struct Permit {
    open_requests: Arc<AtomicUsize>,
    count: usize,
}

impl Throttle {
    /// Counts `count` requests, or refuses all of them. A principal with no quota needs no permit.
    pub fn acquire(&self, principal: &Principal, count: usize) -> Result<Option<Permit>> {
        let quotas = &principal.role().quotas;
        if quotas.requests_per_second.is_none() && quotas.requests_at_once.is_none() {
            return Ok(None);
        }
        self.acquire_at(Instant::now(), principal.name(), quotas, count).map(Some)
    }

    fn acquire_at(
        &self,
        now: Instant,
        name: &str,
        quotas: &Quotas,
        count: usize,
    ) -> Result<Permit> {
        let mut usages = self.0.lock();
        if usages.len() > MAX_TRACKED && !usages.contains_key(name) {
            usages.retain(|_, usage| usage.open() > 0 || usage.age_seconds(now) < BURST_SECONDS);
        }
        let usage = usages.entry(name.into()).or_insert_with(|| Usage {
            level: 0.0,
            measured_at: now,
            open_requests: Arc::default(),
        });
        let exceeded = |quota: String| {
            Code::QuotaExceeded.because(format!(
                "{name} is at the quota of {quota}. Wait a second, and call again."
            ))
        };
        if let Some(limit) = quotas.requests_at_once
            && usage.open() + count > limit as usize
        {
            return Err(exceeded(format!("requests open at once, {limit}")));
        }
        if let Some(rate) = quotas.requests_per_second.map(f64::from) {
            let level = (usage.level - usage.age_seconds(now) * rate).max(0.0) + count as f64;
            if level > rate * BURST_SECONDS {
                return Err(exceeded(format!("requests a second, {rate}")));
            }
            // Another thread may have read the clock later and taken the lock first.
            (usage.level, usage.measured_at) = (level, now.max(usage.measured_at));
        }
        usage.open_requests.fetch_add(count, Ordering::Relaxed);
        Ok(Permit { open_requests: usage.open_requests.clone(), count })
    }
}

impl Usage {
    fn open(&self) -> usize {
        self.open_requests.load(Ordering::Relaxed)
    }

    fn age_seconds(&self, now: Instant) -> f64 {
        now.saturating_duration_since(self.measured_at).as_secs_f64()
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.open_requests.fetch_sub(self.count, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests;
