use super::*;

/// The default shell's keyboard, after `text` and then each of `keys` have been queued.
fn queued(text: &str, keys: &[&str]) -> Keyboard {
    // Queueing needs no real PTY. With any other file, the shell counts as not at its prompt.
    let file = || OwnedFd::from(tempfile::tempfile().unwrap());
    let mut keyboard = Keyboard::new(file(), Some(rustix::process::getpid()));
    keyboard.queue_input(&file(), text.into(), text.len());
    keys.iter().for_each(|keys| keyboard.queue_input(&file(), (*keys).into(), 0));
    keyboard
}

#[test]
fn a_tab_is_the_tab_key_unless_it_is_text_pasted_or_pressed_with_alt() {
    for (text, keys, expected) in [
        ("ab", &["\t", "c\t"][..], &[2, 4][..]),
        ("a\tb", &[], &[]),
        ("", &["\x1b\t"], &[]),
        ("", &["\x1b[200~", "\t", "\x1b[201~\t"], &[13]),
    ] {
        assert_eq!(queued(text, keys).tab_keys, expected, "{text:?} {keys:?}");
    }
}

#[test]
fn typing_pauses_around_the_end_of_each_run_of_lines_with_tabs() {
    for (text, expected) in [
        ("a\rb\r", &[][..]),
        ("a\r\tb\rc\r", &[4, 5]),
        ("\ta\r\tb\r", &[5, 6]),
        ("\ta\rb\r\tc\r", &[2, 3, 7, 8]),
    ] {
        let keyboard = queued(text, &[]);
        assert_eq!(keyboard.pauses, expected, "{text:?}");
        assert_eq!(keyboard.may_have_lost_tabs(), !expected.is_empty(), "{text:?}");
    }
}

#[test]
fn dropped_input_takes_its_tab_keys_and_pauses_with_it() {
    let mut keyboard = queued("\ta\r", &["\tb\t"]);
    keyboard.drop_first(4);
    assert_eq!((keyboard.queued_bytes(), keyboard.pauses.len()), (2, 0));
    assert_eq!(keyboard.tab_keys, [5]);
}
