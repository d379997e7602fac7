use fastrand::Rng;

use super::*;

/// Follows the cursors from the start to the last page.
fn pages(writer: &ScrollbackWriter, pending: &str, budget: usize) -> Vec<String> {
    let (mut pages, mut cursor) = (Vec::new(), Some("start".to_owned()));
    while let Some(position) = cursor.map(|it| parse_cursor(&it).unwrap()) {
        let page = page(&writer.folder, position, writer.len, pending, budget);
        pages.push(page.output);
        assert!(pages.len() < 10_000, "paging makes no progress at {position}");
        cursor = page.next_cursor;
    }
    pages
}

#[test]
fn pages_fit_their_budget_and_join_to_the_output() {
    for seed in 0..50 {
        let (mut rng, folder) = (Rng::with_seed(seed), tempfile::tempdir().unwrap());
        let mut writer = ScrollbackWriter::new(folder.path().into(), 400);
        let mut output = String::new();
        while output.len() < seed as usize * 7 {
            let characters = (0..rng.u8(..8)).map(|_| rng.choice(['a', 'é', '🦀', '\n']).unwrap());
            let piece = String::from_iter(characters);
            writer.push(piece.as_bytes());
            output += &piece;
        }
        let budget = rng.usize(4..60);
        let pages = pages(&writer, "$ ", budget);
        assert_eq!(pages.concat(), output + "$ ", "seed {seed}");
        assert!(pages.iter().all(|page| page.len() <= budget), "seed {seed}: {pages:?}");
    }
}

#[test]
fn a_page_ends_at_a_line_and_pending_text_is_never_divided() {
    let folder = tempfile::tempdir().unwrap();
    let mut writer = ScrollbackWriter::new(folder.path().into(), 400);
    writer.push(b"one\ntwo\nthree\n");
    for (pending, budget, expected) in [
        ("$ ", 16, &["one\ntwo\nthree\n$ "][..]),
        ("$ ", 10, &["one\ntwo\n", "three\n$ "]),
        ("a long screen", 10, &["one\ntwo\n", "three\n", "a long screen"]),
    ] {
        assert_eq!(pages(&writer, pending, budget), expected);
    }
}

#[test]
fn too_much_output_keeps_its_start_and_its_end_around_one_gap() {
    let folder = tempfile::tempdir().unwrap();
    let mut writer = ScrollbackWriter::new(folder.path().into(), 12);
    (10..30).for_each(|number| writer.push(format!("{number}\n").as_bytes()));
    assert_eq!(
        pages(&writer, "", 100).concat(),
        "10\n\n[… 48 bytes are no longer kept …]\n27\n28\n29\n"
    );
    assert_eq!(stored_ranges(folder.path()), [0..3, 51..54, 54..57, 57..60]);
    assert_eq!(fs::read(folder.path().join("51.out")).unwrap(), b"27\n");
}

#[test]
fn a_failed_write_leaves_a_gap_and_later_output_is_stored() {
    let parent = tempfile::tempdir().unwrap();
    let mut writer = ScrollbackWriter::new(parent.path().join("missing"), 400);
    writer.push(b"lost\n");
    fs::create_dir(&writer.folder).unwrap();
    writer.push(b"kept\n");
    assert_eq!(pages(&writer, "", 100).concat(), "\n[… 5 bytes are no longer kept …]\nkept\n");
}

#[test]
fn a_cursor_is_start_or_a_position() {
    for (cursor, expected) in [
        ("start", Some(0)),
        ("b42", Some(42)),
        ("42", None),
        ("b", None),
        ("b-1", None),
        ("", None),
    ] {
        assert_eq!(parse_cursor(cursor).ok(), expected, "{cursor}");
    }
}

#[test]
fn a_commands_screen_is_limited_in_lines_and_in_bytes() {
    let numbers = |from| String::from_iter((from..=100).map(|number| format!("{number}\n")));
    assert_eq!(last_lines("a\nb\n\n"), "a\nb");
    assert_eq!(last_lines(&numbers(1)), numbers(41).trim_end());
    assert_eq!(last_lines(&("漢".repeat(3000) + "a")), "漢".repeat(1999) + "a");
}
