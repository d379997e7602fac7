use fastrand::Rng;

use super::*;
use crate::process::holder::output::emulator::{Emulator, ScreenSize};

fn frame_after(output: &str) -> Frame {
    let mut emulator = Emulator::new(ScreenSize { rows: 3, cols: 12 });
    emulator.feed(output.as_bytes(), &mut Vec::new());
    of_screen(emulator.term(), 1)
}

#[test]
fn a_line_has_its_text_and_styles_and_no_other_sequence() {
    for (output, expected) in [
        ("plain", "plain"),
        ("\x1b[1;31ma漢\x1b[0mb", "\x1b[0;1;31ma漢\x1b[0mb"),
        ("\x1b[4;92;104ma", "\x1b[0;4;92;104ma"),
        ("\x1b[38;5;200;48;2;1;2;3ma", "\x1b[0;38;5;200;48;2;1;2;3ma"),
        ("\x1b[41m ", "\x1b[0;41m "),
        // A window title and a write to the clipboard.
        ("\x1b]0;title\x07\x1b]52;c;YQ==\x07a", "a"),
    ] {
        assert_eq!(frame_after(output).lines, [expected, "", ""], "{output:?}");
    }
}

#[test]
fn the_state_places_the_cursor_and_turns_modes_off_before_it_turns_others_on() {
    assert_eq!(
        frame_after("a\r\nbc\x1b[?25l\x1b[?1000h\x1b[?2004h").state.replace('\x1b', ""),
        "[2;3H[?1l[?25l[?1002l[?1003l[?1006l[?1000h[?2004h"
    );
}

#[test]
fn a_terminal_that_draws_a_frame_shows_the_same_frame() {
    let pieces = [
        "a",
        "word ",
        "é",
        "\r\n",
        "\x1b[1m",
        "\x1b[7;33m",
        "\x1b[48;5;99m",
        "\x1b[0m",
        "\x1b[2;3H",
        "\x1b[?1h",
        "\x1b[?25l",
        "\x1b[?1002h",
    ];
    for seed in 0..100 {
        let mut rng = Rng::with_seed(seed);
        let output = String::from_iter((0..seed % 20).map(|_| rng.choice(pieces).unwrap()));
        let frame = frame_after(&output);
        let copy = frame_after(&(frame.lines.join("\x1b[0m\r\n") + &frame.state));
        let trimmed = |frame: &Frame| {
            Vec::from_iter(frame.lines.iter().map(|line| line.trim_end().to_owned()))
        };
        assert_eq!((trimmed(&copy), &copy.state), (trimmed(&frame), &frame.state), "{output:?}");
    }
}

#[test]
fn a_commands_frame_has_no_control_characters() {
    assert_eq!(of_text("a\x1b[2Jb\r\nc\x07", 1).lines, ["a [2Jb", "c "]);
}
