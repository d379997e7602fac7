use fastrand::Rng;

use super::*;

const SIZE: ScreenSize = ScreenSize { rows: 4, cols: 12 };

/// Returns the emulator after it has read `chunks`, and all its text, finished and pending.
fn after<'a>(chunks: impl IntoIterator<Item = &'a [u8]>) -> (Emulator, String) {
    let (mut emulator, mut finished) = (Emulator::new(SIZE), Vec::new());
    chunks.into_iter().for_each(|chunk| emulator.feed(chunk, &mut finished));
    let text = String::from_utf8(finished).unwrap() + &emulator.text();
    (emulator, text)
}

#[test]
fn wide_characters_colours_and_the_alternate_screen_read_as_they_look() {
    let first = "\x1b[1;31m漢字\x1b[0me\u{301}\t|\r\n\x1b[?1049h\x1b[Hother".as_bytes();
    assert_eq!(after([first]).0.screen(), "other");
    assert_eq!(after([first, b"\x1b[?1049lback"]).0.screen(), "漢字e\u{301}   |\nback");
}

#[test]
fn text_that_a_program_clears_or_covers_stays_in_the_scrollback() {
    let output = b"one\r\n\x1b[H\x1b[2J\x1b[3Jtwo\r\n\x1bcthree\r\n\x1b[?1049h\x1b[Hfour";
    assert_eq!(after([&output[..]]).1, "one\ntwo\nthree\nfour");
}

#[test]
fn the_screen_has_rows_but_the_text_has_lines() {
    for (output, screen, text) in [
        ("$ ", "$", "$ "),
        ("0123456789abcd", "0123456789ab\ncd", "0123456789abcd"),
        ("0123456789a漢", "0123456789a\n漢", "0123456789a漢"),
        ("1\r\n2\r\n3\r\n4\r\n5\r\n", "3\n4\n5", "1\n2\n3\n4\n5\n"),
        ("10%\r99%", "99%", "99%"),
        ("a\r\n\r\nb\x1b[H", "a\n\nb", "a\n\nb"),
        // A synchronised update that never ends.
        ("\x1b[?2026hshown", "shown", "shown"),
    ] {
        let (emulator, all_text) = after([output.as_bytes()]);
        assert_eq!((&*emulator.screen(), &*all_text), (screen, text), "{output:?}");
    }
}

#[test]
fn plain_text_is_kept_whole_however_it_scrolls_wraps_and_is_split() {
    for seed in 0..50 {
        let mut rng = Rng::with_seed(seed);
        let pieces = ["a", "word", "é", "漢", "e\u{301}", "\n"];
        let text = String::from_iter((0..seed * 8).map(|_| rng.choice(pieces).unwrap()));
        let output = text.replace('\n', "\r\n").replace("word", "\x1b[1;31mword\x1b[0m");
        assert_eq!(after(output.as_bytes().chunks(rng.usize(1..300))).1, text, "seed {seed}");
    }
}

#[test]
fn the_character_after_a_divided_one_is_kept() {
    let (start, rest) = "я и ты".as_bytes().split_at(1);
    assert_eq!(after([start, rest]).1, "я и ты");
}

#[test]
fn a_smaller_screen_loses_no_text() {
    let (mut emulator, text) = after([&b"0123456789\r\ntwo\r\n$ "[..]]);
    let mut finished = Vec::new();
    emulator.resize(SIZE.with(Size { rows: Some(2), cols: Some(4) }), &mut finished);
    assert_eq!(String::from_utf8(finished).unwrap() + &emulator.text(), text);
}

#[test]
fn queries_are_answered_once() {
    for (output, expected) in [
        ("one\r\ntwo\x1b[6n", "\x1b[2;4R"),
        ("\x1b]11;?\x07", "\x1b]11;rgb:0000/0000/0000\x07"),
        ("\x1b]10;?\x07", "\x1b]10;rgb:e5e5/e5e5/e5e5\x07"),
    ] {
        let (emulator, _) = after([output.as_bytes()]);
        assert_eq!(String::from_utf8(emulator.take_responses()).unwrap(), expected);
        assert!(emulator.take_responses().is_empty());
    }
}

#[test]
fn a_program_turns_application_keys_on_and_off() {
    for (output, expected) in [("", false), ("\x1b[?1h", true), ("\x1b[?1h\x1b[?1l", false)] {
        assert_eq!(after([output.as_bytes()]).0.has_application_keys(), expected, "{output:?}");
    }
}
