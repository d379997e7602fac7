use super::*;

/// The bytes of one key in normal mode and in application mode.
fn bytes(name: &str) -> Result<[String; 2]> {
    let Input { plain, application, .. } = Input::new("", &[name.into()])?;
    Ok([plain, application].map(|bytes| String::from_utf8(bytes).unwrap()))
}

#[test]
fn cursor_keys_depend_on_the_mode() {
    for (name, letter) in [
        ("Up", 'A'),
        ("Down", 'B'),
        ("Right", 'C'),
        ("ArrowLeft", 'D'),
        ("Home", 'H'),
        ("End", 'F'),
    ] {
        assert_eq!(bytes(name).unwrap(), [format!("\x1b[{letter}"), format!("\x1bO{letter}")]);
    }
}

#[test]
fn other_keys_send_the_same_in_both_modes_under_each_of_their_names() {
    for (names, expected) in [
        (&["Enter", "enter", "Return", "C-m"][..], "\r"),
        (&["Tab"], "\t"),
        (&["Escape", "ESC", "C-["], "\x1b"),
        (&["Space", " "], " "),
        (&["Backspace", "BSpace"], "\x7f"),
        (&["é"], "é"),
        (&["^"], "^"),
        (&["A", "S-a"], "A"),
        (&["C-c", "ctrl+c", "Ctrl-C", "control+c", "^C"], "\x03"),
        (&["C-Space", "C-@"], "\0"),
        (&["M-x", "alt+x", "Meta-x"], "\x1bx"),
        (&["M--"], "\x1b-"),
        (&["C-M-a", "M-C-a"], "\x1b\x01"),
        (&["S-Tab", "shift+tab"], "\x1b[Z"),
        (&["Insert"], "\x1b[2~"),
        (&["Delete", "Del"], "\x1b[3~"),
        (&["PageUp", "page_up", "Page Up", "PgUp"], "\x1b[5~"),
        (&["PageDown", "PgDn"], "\x1b[6~"),
        (&["F1"], "\x1bOP"),
        (&["F4"], "\x1bOS"),
        (&["F5"], "\x1b[15~"),
        (&["F6"], "\x1b[17~"),
        (&["F12"], "\x1b[24~"),
        (&["C-Left"], "\x1b[1;5D"),
        (&["S-F1"], "\x1b[1;2P"),
        (&["C-M-S-Delete"], "\x1b[3;8~"),
    ] {
        for name in names {
            assert_eq!(bytes(name).unwrap(), [expected; 2], "{name}");
        }
    }
}

#[test]
fn an_unknown_key_is_refused_with_the_list_of_keys() {
    for name in ["", "ls -l", "C-", "C-1", "C-é", "F0", "F13", "漢字"] {
        let error = bytes(name).unwrap_err();
        assert_eq!(error.kind, ErrorKind::Invalid, "{name}");
        assert!(error.message.contains("PageUp"), "{error}");
    }
}

#[test]
fn text_comes_before_keys_and_its_line_endings_are_the_enter_key() {
    let input = Input::new("a\r\nb\n", &["Up".into(), "Tab".into()]).unwrap();
    assert_eq!(input.plain, b"a\rb\r\x1b[A\t");
    assert_eq!(input.application, b"a\rb\r\x1bOA\t");
    assert_eq!(input.text_bytes, 4);
}
