use std::time::Duration;

use super::*;

fn quotas(requests_per_second: Option<u32>, requests_at_once: Option<u32>) -> Quotas {
    let (open_sessions, running_turns, terminals) = (None, None, None);
    Quotas { open_sessions, running_turns, terminals, requests_per_second, requests_at_once }
}

#[test]
fn a_burst_is_followed_by_the_steady_rate() {
    let (throttle, start, quotas) = (Throttle::default(), Instant::now(), quotas(Some(2), None));
    for (millis, name, count, is_accepted) in [
        (0, "ana", 11, false),
        (0, "ana", 10, true),
        (0, "ana", 1, false),
        (0, "bo", 10, true),
        (400, "ana", 1, false),
        (500, "ana", 1, true),
        (500, "ana", 1, false),
        // A long pause earns no more than one burst.
        (60_000, "ana", 11, false),
        (60_000, "ana", 10, true),
    ] {
        let now = start + Duration::from_millis(millis);
        let result = throttle.acquire_at(now, name, &quotas, count);
        assert_eq!(result.is_ok(), is_accepted, "{count} from {name} at {millis} ms");
    }
}

#[test]
fn requests_are_open_until_their_permit_is_dropped() {
    let (throttle, quotas) = (Throttle::default(), quotas(None, Some(3)));
    let acquire = |count| throttle.acquire_at(Instant::now(), "ana", &quotas, count);
    let (two, _one) = (acquire(2).unwrap(), acquire(1).unwrap());
    let error = acquire(1).err().unwrap();
    assert_eq!(error.code, Code::QuotaExceeded);
    assert!(error.message.contains("requests open at once, 3"), "{error}");
    drop(two);
    assert!(acquire(3).is_err() && acquire(2).is_ok());
}

#[test]
fn idle_principals_are_forgotten_unless_they_have_an_open_request() {
    let (throttle, start, quotas) = (Throttle::default(), Instant::now(), quotas(Some(1), Some(1)));
    let _open = throttle.acquire_at(start, "ana", &quotas, 1).unwrap();
    for number in 0..MAX_TRACKED {
        throttle.acquire_at(start, &number.to_string(), &quotas, 1).unwrap();
    }
    let later = start + Duration::from_secs(6);
    throttle.acquire_at(later, "bo", &quotas, 1).unwrap();
    assert_eq!(throttle.0.lock().len(), 2);
    assert!(throttle.acquire_at(later, "ana", &quotas, 1).is_err());
}

#[test]
fn no_period_has_more_requests_than_the_rate_and_one_burst_allow() {
    for seed in 0..50 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let rate = rng.u32(1..10);
        let (throttle, mut now) = (Throttle::default(), Instant::now());
        let mut accepted = Vec::new();
        for _ in 0..200 {
            now += Duration::from_millis(if rng.u8(..40) == 0 { 9000 } else { rng.u64(..200) });
            let count = rng.usize(1..6);
            if throttle.acquire_at(now, "ana", &quotas(Some(rate), None), count).is_ok() {
                accepted.push((now, count));
            }
        }
        for (first, (began, _)) in accepted.iter().enumerate() {
            let mut total = 0;
            for (time, count) in &accepted[first..] {
                total += count;
                let allowed = f64::from(rate) * ((*time - *began).as_secs_f64() + BURST_SECONDS);
                assert!(total as f64 <= allowed + 1e-6, "seed {seed}");
            }
        }
    }
}
