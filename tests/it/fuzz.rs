//! Fuzzes Wharf's own parsers with valid input that is corrupted at random. Every input must get an
//! answer, and never the error `internal`. In this profile the binary checks for arithmetic
//! overflow.

mod calls;
mod messages;
mod stored;

use fastrand::Rng;

use crate::support::*;

/// Strings that are special to at least one of the parsers.
#[rustfmt::skip]
const PIECES: &[&str] = &[
    "", " ", "\n", "\r\n", "\t", "\0", "\x1b[", "\"", "\\", "'", ".", "..", "/", "-", "_",
    ":", ";", "=", ",", "%", "%00", "*", "**", "{", "}", "[", "]", "(", "^", "é", "漢", "🦀",
    "\u{301}", "\u{feff}", "\u{2028}", "İ", "0", "1", "-1", "1e308", "NaN", "null", "true",
    "4294967296", "9223372036854775807", "18446744073709551615", "b", "s_", "turn_",
    "term_", "C-", "M-", "S-", "F",
];

/// Yields a random generator for each round. There are `usual` times `WHARF_FUZZ_SCALE` rounds.
fn rounds(usual: u64) -> impl Iterator<Item = Rng> {
    let (seed, scale) = (setting("WHARF_FUZZ_SEED", 1), setting("WHARF_FUZZ_SCALE", 1));
    let mut random = Rng::with_seed(seed);
    (0..usual * scale).map(move |_| random.fork())
}

fn piece(random: &mut Rng) -> &'static str {
    random.choice(PIECES).unwrap()
}

fn spoil_bytes(random: &mut Rng, bytes: &mut Vec<u8>) {
    for _ in 0..random.u32(1..4) {
        let start = random.usize(..=bytes.len());
        let end = bytes.len().min(start + random.usize(..12));
        let new = match random.u32(..5) {
            0 => bytes[start..end].repeat(2),
            1 => (start..end).map(|_| random.u8(..)).collect(),
            2 => bytes[start..end].iter().map(|byte| byte ^ 1).collect(),
            _ => piece(random).into(),
        };
        bytes.splice(start..if random.u32(..12) == 0 { bytes.len() } else { end }, new);
    }
}

fn spoil_text(random: &mut Rng, text: &str) -> String {
    if random.bool() {
        // Ids and cursors are numbers with text around them, so try boundary values for the number.
        let numbers = text.split(|c: char| !c.is_ascii_digit()).filter(|run| !run.is_empty());
        if let Some(number) = random.choice(numbers.collect::<Vec<_>>()) {
            let edge = [0, 1, 3, 1 << 32, u64::MAX >> 1, u64::MAX - 1, u64::MAX];
            return text.replacen(number, &random.choice(edge).unwrap().to_string(), 1);
        }
    }
    let mut bytes = text.into();
    spoil_bytes(random, &mut bytes);
    String::from_utf8_lossy(&bytes).into()
}

/// Corrupts one randomly chosen part of the value.
fn spoil(random: &mut Rng, value: &mut Value) {
    let goes_deeper = random.u32(..8) > 0;
    match value {
        Value::Array(items) if goes_deeper && !items.is_empty() => {
            let at = random.usize(..items.len());
            spoil(random, &mut items[at]);
        }
        Value::Object(fields) if goes_deeper && !fields.is_empty() => {
            let at = random.usize(..fields.len());
            spoil(random, fields.values_mut().nth(at).unwrap());
        }
        Value::String(text) if goes_deeper => *text = spoil_text(random, text),
        Value::Number(_) if goes_deeper => {
            let edges = json!([0, 1, 2, -1, 0.5, 65536, 1e19, 1e308, i64::MAX, u64::MAX, "7"]);
            *value = random.choice(list(&edges)).unwrap().clone();
        }
        _ => {
            // The JSON parser allows 128 levels, and a log entry wraps the value in a few more, so
            // aim near the limit.
            let deep = (0..random.u32(115..126)).fold(json!(0), |inner, _| json!([inner]));
            let others =
                json!([null, true, 0, [], {}, [value], value.to_string(), piece(random), deep]);
            *value = random.choice(list(&others)).unwrap().clone();
        }
    }
}

/// Returns the result of a call, or `None` if it is refused. Fails the test on an internal error.
async fn attempt(client: &Client, tool: &str, arguments: Value) -> Option<Value> {
    let (status, body) = client.rest(&format!("POST /api/tools/{tool}"), arguments.clone()).await;
    assert!(status != 500 && !body.to_string().contains("hit a bug"), "{tool} {arguments}: {body}");
    (status < 300).then_some(body)
}
