use super::*;

const SECRET: &str = "sk-0123456789abcdef";

#[test]
fn no_split_of_a_text_shows_a_secret_or_loses_other_text() {
    let token = "eyJ0aGlz.".repeat(5);
    let text = format!("é {SECRET}, sk-01 \"{token}\" eyJ and {SECRET}{SECRET} sk- {token}");
    let token_prefixes = &*vec!["eyJ".to_owned()].leak();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let mut redactor =
            Redactor { secrets: vec![SECRET.into()], token_prefixes, held: String::new() };
        let (mut rest, mut shown) = (text.as_str(), String::new());
        while !rest.is_empty() {
            let (piece, later) = rest.split_at(rest.floor_char_boundary(random.usize(1..12)));
            shown += &redactor.piece(piece);
            rest = later;
        }
        shown += &redactor.rest();
        assert_eq!(shown, "é [key], sk-01 \"[key]\" eyJ and [key][key] sk- [key]");
    }
}

#[test]
fn only_a_random_looking_word_in_a_file_counts_as_a_key() {
    let file = format!(r#"{{"key": "{SECRET}", "mode": "internationalization", "id": "gpt-5.1"}}"#);
    assert_eq!(Vec::from_iter(keys_in(&file)), [SECRET]);
}
