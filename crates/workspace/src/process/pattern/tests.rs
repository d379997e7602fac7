use super::*;

fn matcher(pattern: &str, before: &str) -> Result<PatternMatcher> {
    let wait = Wait { until: Until::Match(pattern.into()), seconds: 0.0 };
    PatternMatcher::for_wait(&wait, before).map(Option::unwrap)
}

#[test]
fn only_text_that_has_changed_since_the_input_matches() {
    for (pattern, before, screen, expected) in [
        (r"\$ $", "", "$ ", true),
        (r"\$ $", "$ ", "$ ", false),
        (r"\$ $", "$ ", "$ ls", false),
        (r"\$ $", "$ ", "$ ls\nfile\n$ ", true),
        // An old line below a changed one does not match.
        ("DONE", "run 1\nDONE", "run 2\nDONE", false),
        ("run 2", "", "run 2\nDONE", true),
        ("^ok$", "", "one\r\nok\r\ntwo", true),
        // The two characters start with the same byte.
        ("è", "é", "è", true),
    ] {
        let matched = matcher(pattern, before).unwrap().matches("", screen);
        assert_eq!(matched, expected, "{pattern} in {screen:?} after {before:?}");
    }
}

#[test]
fn a_match_may_span_updates_and_memory_stays_bounded() {
    let mut matcher = matcher("^4999\n5000\nend$", "$ ").unwrap();
    for number in 0..=5000 {
        assert!(!matcher.matches(&format!("{number}\n"), ""));
        assert!(matcher.finished.len() < 2 * OVERLAP);
    }
    assert!(matcher.matches("", "end"));
}

#[test]
fn an_invalid_pattern_is_refused_with_the_arguments_name() {
    let error = matcher("(", "").err().unwrap();
    assert!(error.kind == ErrorKind::Invalid && error.message.starts_with("wait_for: "), "{error}");
}
