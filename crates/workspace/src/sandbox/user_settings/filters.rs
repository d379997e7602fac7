//! Removing the credentials from a settings file, for each format.

use std::sync::LazyLock;

use regex::Regex;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// Removes `user:password@` from URLs, and from a proxy's address that has no scheme.
fn without_url_credentials(text: &str) -> String {
    static USER_INFO: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(://)[^/\s"<>]*@|([=\s"])[^/\s"<>=:]+:[^/\s"<>]*@"#));
    USER_INFO.replace_all(text, "$1$2").into_owned()
}

/// For a format whose credentials are only in URLs, or in comments such as an old token.
pub(super) fn plain(text: &str) -> String {
    static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)(^|[ \t])[#;].*$"));
    without_url_credentials(&COMMENT.replace_all(text, ""))
}

/// Npm and yarn accept any key, so only those that are known to be harmless are kept, and switches,
/// whose values cannot be secrets.
fn is_harmless(line: &str) -> bool {
    const KEYS: &[&str] = &[
        "registry",
        "npmregistryserver",
        "proxy",
        "httpproxy",
        "httpsproxy",
        "noproxy",
        "strictssl",
        "enablestrictssl",
        "cafile",
        "httpscafilepath",
        "saveprefix",
        "nodelinker",
        "installstrategy",
        "minreleaseage",
    ];
    static SWITCH: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"^\s*[a-zA-Z][\w-]*\s*[=: ]\s*"?(true|false)"?\s*(#.*)?$"#));
    let key =
        line.trim_start_matches(['\u{feff}', '"', ' ', '\t']).split(['=', ' ', '\t', '"']).next();
    let key = key.unwrap_or_default().trim_end_matches(':');
    let key = key.strip_prefix('@').and_then(|it| it.split_once(':')).map_or(key, |it| it.1);
    let key = key.replace(['-', '_'], "").to_lowercase();
    // `always-auth` would make a tool demand the token that was removed.
    KEYS.contains(&&*key) || (SWITCH.is_match(line) && !key.contains("auth"))
}

pub(super) fn registry_lines(text: &str) -> String {
    plain(&String::from_iter(text.lines().filter(|it| is_harmless(it)).flat_map(|it| [it, "\n"])))
}

/// Like `registry_lines`, but also keeps the keys that a kept line is nested in, such as a scope's name.
pub(super) fn registry_yaml(text: &str) -> String {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let (text, mut kept, mut parents) = (plain(text), String::new(), Vec::new());
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        parents.retain(|parent: &&str| indent(parent) < indent(line));
        if is_harmless(line) {
            kept.extend(parents.drain(..).chain([line]).flat_map(|it| [it, "\n"]));
        } else if line.trim_end().ends_with(':') {
            parents.push(line);
        }
    }
    kept
}

/// Keeps the mirrors, proxies and repositories. Properties often hold passphrases and tokens.
pub(super) fn maven_settings(text: &str) -> String {
    static SECRETS: LazyLock<Regex> = LazyLock::new(|| {
        let elements = ["servers", "properties", "username", "password", "localRepository"];
        let elements = elements.map(|name| format!(r"<{name}(\s[^>]*[^/>])?\s*>.*?</{name}\s*>"));
        pattern(&format!("(?s)<!--.*?-->|{}", elements.join("|")))
    });
    without_url_credentials(&SECRETS.replace_all(text, ""))
}

/// Maven prefers these to Java's properties, but a session with `egress` cannot reach them.
pub(super) fn no_maven_proxies(text: &str) -> String {
    static PROXIES: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?s)<proxies\s*>.*?</proxies\s*>"));
    PROXIES.replace_all(text, "").into_owned()
}

/// `SetEnv` and `sshpass` may hold a secret, and a shared connection's socket would not be there.
pub(super) fn ssh_config(text: &str) -> String {
    static LEFT_OUT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?im)^[ \t]*(SetEnv|Control(Master|Path|Persist)|.*sshpass)\b.*\n?")
    });
    plain(&LEFT_OUT.replace_all(text, ""))
}

#[cfg(test)]
mod tests;
