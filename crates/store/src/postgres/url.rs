//! Splitting a Postgres URL into libpq's keys and their values.
//!
//! The driver has a parser too, but it knows few of the keys and cannot pass the others on.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;

/// The keys that may list one value for each server.
const LISTS: [&str; 3] = ["host", "hostaddr", "port"];

/// A URL's settings. The connector and the TLS code each remove the keys that they act on.
pub(super) struct Keys {
    values: BTreeMap<String, String>,
    /// The password is kept separately, because it need not be UTF-8 and must never be shown.
    pub password: Option<Vec<u8>>,
}

impl Keys {
    pub fn parse(url: &str) -> Result<Self, String> {
        let (credentials, rest) = split_credentials(url.split_once("://").map_or(url, |it| it.1));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (servers, database) = rest.split_once('/').unwrap_or((rest, ""));
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
        let (hosts, ports): (Vec<_>, Vec<_>) = servers.split(',').map(split_port).unzip();

        let mut written = BTreeMap::from([
            ("user".to_owned(), user.to_owned()),
            ("password".into(), password.into()),
            ("host".into(), hosts.join(",")),
            ("port".into(), ports.join(",")),
            ("dbname".into(), database.into()),
        ]);
        written.extend(parameters(query)?);
        written.retain(|_, value| !value.is_empty());
        let password = written.remove("password").map(|it| percent_decode_str(&it).collect());
        let decode = |(key, value): (String, String)| match percent_decode_str(&value).decode_utf8()
        {
            Ok(value) => Ok((key, value.into_owned())),
            Err(_) => Err(format!("the URL's {key} is not UTF-8")),
        };
        Ok(Self { values: written.into_iter().map(decode).collect::<Result<_, _>>()?, password })
    }

    pub fn take(&mut self, key: &str) -> Option<String> {
        self.values.remove(key)
    }

    /// Takes a key whose value must be one of a few words, and returns what that word stands for.
    pub fn choice<T: Copy>(&mut self, key: &str, words: &[(&str, T)]) -> Result<Option<T>, String> {
        let Some(value) = self.take(key) else { return Ok(None) };
        let found = words.iter().find(|(word, _)| word.eq_ignore_ascii_case(&value));
        found.map(|(_, meaning)| Some(*meaning)).ok_or_else(|| {
            let words: Vec<_> = words.iter().map(|(word, _)| *word).collect();
            format!("the URL's {key} must be one of: {}", words.join(", "))
        })
    }

    /// Fails if a key is left, since ignoring it could give less security than was asked for.
    pub fn finish(self) -> Result<(), String> {
        match self.values.into_keys().next() {
            Some(key) => Err(format!("the URL has the key {key}, which Wharf does not support")),
            None => Ok(()),
        }
    }
}

/// Splits at the first `@`, unless that is in a parameter. A password may contain an unescaped `/` or `?`.
fn split_credentials(url: &str) -> (&str, &str) {
    let is_number = |port: &str| port.bytes().all(|byte| byte.is_ascii_digit());
    let ends_in_query = |before: &str| {
        before.split_once('/').is_some_and(|(servers, rest)| {
            rest.contains('?') && servers.split(',').all(|server| is_number(split_port(server).1))
        })
    };
    url.split_once('@').filter(|(before, _)| !ends_in_query(before)).unwrap_or(("", url))
}

fn split_port(server: &str) -> (&str, &str) {
    match server.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((address, rest)) => (address, rest.strip_prefix(':').unwrap_or(rest)),
        None => server.split_once(':').unwrap_or((server, "")),
    }
}

/// Parses the query, leaving the values percent-encoded. If a key is repeated, its last value counts,
/// except that hosts and ports are joined into a list.
fn parameters(query: &str) -> Result<BTreeMap<String, String>, String> {
    let mut parameters = BTreeMap::<String, String>::new();
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        // The error does not quote the text, because it may be part of a password.
        let (key, value) = pair.split_once('=').ok_or("a parameter of the URL has no `=`")?;
        let key = percent_decode_str(key).decode_utf8_lossy();
        let (key, value) = match (&*key, value) {
            ("ssl", "true") | ("requiressl", "1") => ("sslmode", "require"),
            ("requiressl", "0") => ("sslmode", "prefer"),
            pair => pair,
        };
        match parameters.get_mut(key).filter(|_| LISTS.contains(&key)) {
            Some(list) => *list = format!("{list},{value}"),
            None => drop(parameters.insert(key.into(), value.into())),
        }
    }
    Ok(parameters)
}

#[cfg(test)]
mod tests;
