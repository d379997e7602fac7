use super::*;

#[test]
fn sanitized_text_keeps_its_layout_and_loses_its_control_characters() {
    for (text, expected) in [
        ("a\tb\r\nc\n", "a\tb\nc\n"),
        ("\x1b]0;title\x07", "\u{fffd}]0;title\u{fffd}"),
        ("over\rwrite", "over\u{fffd}write"),
        ("\u{9b}2J \u{202e}", "\u{fffd}2J \u{fffd}"),
    ] {
        assert_eq!(sanitize(text), expected);
    }
}

#[test]
fn a_patchs_header_is_not_coloured_as_a_change() {
    let lines =
        [(BOLD, "diff --git a b"), (BOLD, "--- a"), (CYAN, "@@"), (RED, "--- x"), (GREEN, "+y")];
    let patch = lines.map(|(_, line)| line).join("\n");
    assert_eq!(paint_patch(&patch), lines.map(|(style, line)| paint(style, line) + "\n").concat());
}
