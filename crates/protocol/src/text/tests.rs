use fastrand::Rng;

use super::*;

/// Up to 60 characters, of one to four bytes each.
fn random_text(rng: &mut Rng) -> String {
    (0..rng.usize(..60)).map(|_| rng.choice(['a', 'b', '\n', 'é', '€', '🦀']).unwrap()).collect()
}

#[test]
fn only_text_over_the_budget_is_clipped() {
    for (text, budget, expected) in [
        ("", 0, ""),
        ("abcdefgh", 8, "abcdefgh"),
        ("abcdefghi", 8, "abc\n[… 2 bytes left out …]\nfghi"),
        ("ééééé", 6, "é\n[… 6 bytes left out …]\né"),
        ("abc", 0, "\n[… 3 bytes left out …]\n"),
    ] {
        assert_eq!(clip(text, budget), expected);
    }
}

#[test]
fn clipping_keeps_whole_characters_within_the_budget_and_counts_the_rest() {
    for seed in 0..2000 {
        let mut rng = Rng::with_seed(seed);
        let (text, budget) = (random_text(&mut rng), rng.usize(..100));
        let clipped = clip(&text, budget);
        if text.len() <= budget {
            assert_eq!(clipped, text);
            continue;
        }
        let (head, rest) = clipped.split_once("\n[… ").unwrap();
        let (count, tail) = rest.split_once(" bytes left out …]\n").unwrap();
        // A split character would show as U+FFFD, which the text does not contain.
        assert!(text.starts_with(head) && text.ends_with(tail), "seed {seed}: {clipped}");
        let kept = head.len() + tail.len();
        assert!((budget.saturating_sub(8)..=budget).contains(&kept), "seed {seed}: {kept}");
        assert_eq!(count.parse(), Ok(text.len() - kept), "seed {seed}");
    }
}

#[test]
fn a_stream_gives_the_same_text_however_it_is_split() {
    for seed in 0..2000 {
        let mut rng = Rng::with_seed(seed);
        let (text, budget) = (random_text(&mut rng), 2 * rng.usize(..50));
        let (mut stream, mut rest) = (HeadAndTail::new(budget), text.as_bytes());
        while !rest.is_empty() {
            stream.push(rest.split_off(..rng.usize(..=rest.len())).unwrap());
        }
        assert_eq!(stream.is_truncated(), text.len() > budget, "seed {seed}");
        assert_eq!(stream.into_text(), clip(&text, budget), "seed {seed}");
    }
}

#[test]
fn a_character_starts_at_most_three_bytes_earlier() {
    let starts: Vec<_> = (0..=7).map(|at| character_start("aé🦀".as_bytes(), at)).collect();
    assert_eq!(starts, [0, 1, 1, 3, 3, 3, 3, 7]);
    assert_eq!(character_start(&[b'a', 0x80, 0x80, 0x80, 0x80], 4), 4, "not UTF-8");
}

#[test]
fn every_long_string_in_a_value_is_clipped() {
    let (long, short) = ("x".repeat(100), "x\n[… 97 bytes left out …]\nxx");
    let mut value = json!({"a long key": [long, 12345678, {"b": long}], "c": "fits", "d": long});
    assert!(clip_strings(&mut value, 4));
    assert_eq!(
        value,
        json!({"a long key": [short, 12345678, {"b": short}], "c": "fits", "d": short})
    );
    assert!(!clip_strings(&mut value, 100));
}

#[test]
fn the_most_similar_name_comes_first() {
    let names = ["git", "read_file", "write_file", "run_command"];
    for (wanted, first) in [("readfile", "read_file"), ("WRITE", "write_file"), ("gti", "git")] {
        assert_eq!(nearest(wanted, names)[0], first);
    }
    assert_eq!(nearest(&"€".repeat(1000), names).len(), 4);
}
