use super::*;

/// The URL's keys as `key=value`, in order of name, and then its password.
fn parsed(url: &str) -> (String, Option<Vec<u8>>) {
    let Keys { values, password } = Keys::parse(&format!("postgres://{url}")).unwrap();
    let pairs: Vec<_> = values.iter().map(|(key, value)| format!("{key}={value}")).collect();
    (pairs.join(" "), password)
}

#[test]
fn a_url_is_split_into_libpqs_keys() {
    for (url, expected) in [
        ("", ""),
        ("db", "host=db"),
        ("ann@db:5433/wharf", "dbname=wharf host=db port=5433 user=ann"),
        ("a%40b@db/my%20db", "dbname=my db host=db user=a@b"),
        ("[::1]:5433", "host=::1 port=5433"),
        ("a:1,[::1],c:3/w", "dbname=w host=a,::1,c port=1,,3"),
        ("%2Frun%2Fpostgresql/w", "dbname=w host=/run/postgresql"),
        ("/w?host=/run/postgresql", "dbname=w host=/run/postgresql"),
        ("ann@db/w?user=bob&dbname=x", "dbname=x host=db user=bob"),
        ("db/w?user=a@b", "dbname=w host=db user=a@b"),
        ("?host=a&host=b&port=1&port=2", "host=a,b port=1,2"),
        ("db?sslmode=allow&&sslmode=require&", "host=db sslmode=require"),
        ("db?sslmode=", "host=db"),
        ("db?ssl=true", "host=db sslmode=require"),
        ("db?requiressl=0", "host=db sslmode=prefer"),
        ("db?options=-c%20a=b", "host=db options=-c a=b"),
    ] {
        assert_eq!(parsed(url), (expected.into(), None), "{url}");
    }
}

#[test]
fn a_password_may_hold_any_bytes() {
    for (url, password) in [
        ("ann:pass@db", &b"pass"[..]),
        ("ann:a:b/c?d@db", b"a:b/c?d"),
        ("ann:%40%ff@db", b"@\xff"),
        ("ann:old@db?password=new", b"new"),
    ] {
        assert_eq!(parsed(url), ("host=db user=ann".into(), Some(password.into())), "{url}");
    }
}

#[test]
fn a_malformed_url_is_refused_without_being_quoted() {
    for (url, expected) in [
        ("postgres://db?password=a&secret", "a parameter of the URL has no `=`"),
        ("postgres://%ff@db", "the URL's user is not UTF-8"),
    ] {
        assert_eq!(Keys::parse(url).err().as_deref(), Some(expected));
    }
}

#[test]
fn a_choice_ignores_case_and_its_error_lists_the_words() {
    let choose = |query: &str| {
        let mut keys = Keys::parse(&format!("postgres://?{query}")).unwrap();
        keys.choice("mode", &[("on", true), ("off", false)])
    };
    assert_eq!((choose(""), choose("mode=OFF")), (Ok(None), Ok(Some(false))));
    assert_eq!(choose("mode=1"), Err("the URL's mode must be one of: on, off".into()));
}

#[test]
fn a_key_that_nothing_has_taken_is_an_error() {
    let finish = |taken: &[&str]| {
        let mut keys = Keys::parse("postgres://db?require_auth=none").unwrap();
        taken.iter().for_each(|key| drop(keys.take(key)));
        keys.finish()
    };
    assert!(finish(&["host"]).unwrap_err().contains("the key require_auth"));
    assert_eq!(finish(&["host", "require_auth"]), Ok(()));
}
