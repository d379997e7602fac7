use fastrand::Rng;

use super::*;

/// The finished text and the pending text, after `output` has been read in chunks of this size.
fn read(output: &str, chunk_bytes: usize) -> (String, String) {
    let (mut piped, mut finished) = (Piped::default(), Vec::new());
    output.as_bytes().chunks(chunk_bytes).for_each(|chunk| piped.feed(chunk, &mut finished));
    (String::from_utf8(finished).unwrap(), piped.text())
}

#[test]
fn a_redrawn_line_keeps_only_its_last_state() {
    for (output, finished, pending) in [
        ("a\nb", "a\n", "b"),
        ("a\r\nb\r\r\n", "a\r\nb\r\r\n", ""),
        ("start\n\r1%\r2%\r\nend\n", "start\n2%\r\nend\n", ""),
        ("100%\rok", "", "ok"),
        ("1%\r2%\r", "", "2%\r"),
    ] {
        assert_eq!(read(output, 100), (finished.into(), pending.into()), "{output:?}");
    }
}

#[test]
fn any_split_of_the_output_gives_the_same_text() {
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let output =
            String::from_iter((0..30).map(|_| rng.choice(['a', 'é', '\r', '\n']).unwrap()));
        assert_eq!(read(&output, rng.usize(1..8)), read(&output, 100), "{output:?}");
    }
}

#[test]
fn a_long_line_is_passed_on_in_whole_characters() {
    let line = "漢".repeat(5000);
    let (mut piped, mut text) = (Piped::default(), String::new());
    for chunk in line.as_bytes().chunks(1000) {
        let mut finished = Vec::new();
        piped.feed(chunk, &mut finished);
        text += str::from_utf8(&finished).unwrap();
        assert!(piped.line.len() <= MAX_PENDING_BYTES);
    }
    assert_eq!(text + &piped.text(), line);
}
