use super::*;

const HEADER: &str = "the header\n";

fn line(seq: u64, text_bytes: usize) -> String {
    let text = "x".repeat(text_bytes);
    format!(
        "{{\"seq\":{seq},\"at\":\"2026-01-01T00:00:00Z\",\"type\":\"steered\",\"text\":\"{text}\"}}\n"
    )
}

/// A reader of a file that has `lines`, and after them bytes that the reader must not see.
fn reader(lines: &str) -> Reader {
    let mut file = tempfile::tempfile().unwrap();
    write!(file, "{HEADER}{lines}{}", line(1 << 40, 0)).unwrap();
    Reader::of_file(file, HEADER.len() as u64, (HEADER.len() + lines.len()) as u64).unwrap()
}

fn numbers(reader: &mut Reader) -> Vec<u64> {
    reader.entries().map(|entry| entry.unwrap().seq).collect()
}

#[test]
fn seeking_finds_the_same_entries_as_a_scan() {
    for seed in 0..30 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (last, mut lines, mut valid) = (rng.u64(..120), String::new(), Vec::new());
        for seq in 1..=last {
            let text_bytes = if rng.u8(..20) == 0 { rng.usize(..20_000) } else { rng.usize(..300) };
            let line = line(seq, text_bytes);
            match rng.u8(..12) {
                0 => lines += &format!("{}\n", "?".repeat(text_bytes)),
                1 => lines += &format!("{}\n", &line[..rng.usize(..line.len() - 2)]),
                _ => {
                    lines += &line;
                    valid.push(seq);
                }
            }
        }
        let mut reader = reader(&lines);
        for seq in [0, last, last + 1].into_iter().chain((0..8).map(|_| rng.u64(..=last))) {
            let (before, from): (Vec<u64>, Vec<u64>) =
                valid.iter().partition(|found| **found < seq);
            reader.seek(seq).unwrap();
            assert_eq!(numbers(&mut reader), from, "seed {seed}, seek({seq})");
            let found = reader.entry(seq).unwrap().map(|entry| entry.seq);
            assert_eq!(found, valid.contains(&seq).then_some(seq), "seed {seed}, entry({seq})");
            let mut prefix = reader.through(seq.saturating_sub(1)).unwrap();
            assert_eq!(numbers(&mut prefix), before, "seed {seed}, before {seq}");
        }
    }
}

#[test]
fn a_damaged_line_is_reported_with_its_size_and_reading_continues() {
    let too_high = line(MAX_SEQ + 1, 0);
    for damaged in
        ["garbage\n", "\n", "\0\0\0\n", "{\"seq\":2,\"at\":\"20\n", "{\"seq\":2}\n", &too_high]
    {
        let lines =
            reader(&format!("{}{damaged}{}", line(1, 0), line(3, 0))).map(|line| match line {
                Ok(Line::Entry(entry)) => Ok(entry.seq),
                Ok(Line::Damaged { bytes }) => Err(bytes as usize),
                Err(error) => panic!("{error}"),
            });
        assert_eq!(Vec::from_iter(lines), [Ok(1), Err(damaged.len()), Ok(3)], "{damaged:?}");
    }
}

#[test]
fn a_torn_last_line_is_not_completed_by_bytes_past_the_end() {
    let (lines, mut file) = (line(1, 0) + &line(2, 0), tempfile::tempfile().unwrap());
    file.write_all(lines.as_bytes()).unwrap();
    let torn = Reader::of_file(file, 0, lines.len() as u64 - 5).unwrap();
    let lines: Vec<_> = torn.map(Result::unwrap).collect();
    assert!(matches!(lines[..], [Line::Entry(_), Line::Damaged { .. }]), "{lines:?}");
}

#[test]
fn reading_ends_if_the_file_is_shorter_than_expected() {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(line(1, 0).as_bytes()).unwrap();
    let mut reader = Reader::of_file(file, 0, 1 << 20).unwrap();
    assert_eq!(numbers(&mut reader), [1]);
    assert!(reader.entry(2).unwrap().is_none());
}

#[test]
fn pieces_of_bytes_join_to_the_stored_log() {
    let lines = line(1, 50) + "garbage\n" + &line(3, 50);
    let (mut reader, mut joined) = (reader(&lines), Vec::new());
    for position in (0..400).step_by(40) {
        joined.extend(reader.bytes_from(position, 40).unwrap());
    }
    assert_eq!(joined, format!("{HEADER}{lines}").as_bytes());
}

#[test]
fn a_reader_is_independent_of_those_made_from_it() {
    let mut whole = reader(&String::from_iter((1..=4).map(|seq| line(seq, 0))));
    let (mut all, mut half) = (whole.through(u64::MAX).unwrap(), whole.through(2).unwrap());
    assert_eq!(numbers(&mut whole), [3, 4]);
    assert_eq!(numbers(&mut half), [1, 2]);
    assert_eq!(numbers(&mut all), [1, 2, 3, 4]);
}

#[test]
fn a_copy_can_be_repeated_and_leaves_the_reader_at_the_end() {
    let lines = line(1, 0) + "garbage\n";
    let mut reader = reader(&lines);
    for _ in 0..2 {
        let mut copy = Vec::new();
        reader.copy_to(&mut copy).unwrap();
        assert_eq!(copy, lines.as_bytes());
        assert!(reader.next().is_none());
    }
}
