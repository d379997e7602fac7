//! Each principal's share of requests, so that one's flood leaves room for the others.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use wharfd_host::config::Quotas;
use wharfd_host::{Code, Principal, Result};

/// A principal that has been quiet may send this many seconds' worth at once.
const BURST_SECONDS: f64 = 5.0;
/// Past this many, those who have been quiet are forgotten.
const REMEMBERED: usize = 1000;

#[derive(Default)]
pub(crate) struct Throttle(Mutex<HashMap<String, Use>>);

struct Use {
    /// The requests that the rate had not paid off yet at that time.
    owed: f64,
    at: Instant,
    /// Has one more owner for each open request.
    open: Arc<()>,
}

impl Throttle {
    /// Counts requests. They are open until the result is dropped.
    pub fn admit(&self, principal: &Principal, requests: usize) -> Result<Vec<Arc<()>>> {
        let (name, Quotas { requests_per_second, requests_at_once, .. }) =
            (principal.name(), principal.role().quotas);
        if requests_per_second.or(requests_at_once).is_none() {
            return Ok(Vec::new());
        }
        let mut uses = self.0.lock();
        if uses.len() > REMEMBERED && !uses.contains_key(name) {
            uses.retain(|_, it| {
                Arc::strong_count(&it.open) > 1 || it.at.elapsed().as_secs_f64() < BURST_SECONDS
            });
        }
        let used = uses.entry(name.into()).or_insert_with(|| Use {
            owed: 0.0,
            at: Instant::now(),
            open: Arc::default(),
        });
        let refuse = |limit: String| {
            Err(Code::QuotaExceeded.because(format!(
                "{name} is at the quota of {limit}. Wait a second, and call again."
            )))
        };
        if let Some(most) = requests_at_once
            .filter(|most| Arc::strong_count(&used.open) - 1 + requests > *most as usize)
        {
            return refuse(format!("requests open at once, {most}"));
        }
        if let Some(rate) = requests_per_second.map(f64::from) {
            let owed =
                (used.owed - used.at.elapsed().as_secs_f64() * rate).max(0.0) + requests as f64;
            if owed > rate * BURST_SECONDS {
                return refuse(format!("requests a second, {rate}"));
            }
            (used.owed, used.at) = (owed, Instant::now());
        }
        Ok(vec![used.open.clone(); requests])
    }
}
