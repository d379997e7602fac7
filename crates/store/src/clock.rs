//! The time that entries and headers are stamped with.

/// The current time, cut to microseconds because the list of sessions is ordered by that precision.
pub fn now() -> jiff::Timestamp {
    let now = jiff::Timestamp::now();
    jiff::Timestamp::from_microsecond(now.as_microsecond()).unwrap_or(now)
}
