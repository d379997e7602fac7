//! The git config of a clone: its source's settings, without credentials.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

/// Settings about where the source keeps things, or for programs that watch it.
static OF_SOURCE_ONLY: LazyLock<Regex> = LazyLock::new(|| {
    let keys = r"core\.(worktree|bare|fsmonitor|untrackedcache|logallrefupdates|sharedrepository)|lfs\.storage";
    let sections = r"(include|includeif|maintenance)\..*|extensions\.(worktreeconfig|refstorage|relativeworktrees)";
    Regex::new(&format!("^({keys}|{sections})$")).expect("the pattern is valid")
});
static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    let names =
        "extraheader|cookiefile|pat|[^.]*pass(wd)?|[^.]*(token|password|secret|apikey)[^.]*";
    Regex::new(&format!(r"^credential\.|\.({names})$")).expect("the pattern is valid")
});
/// An SSH URL's user name is no secret, and it is needed. In other URLs a token may stand in its place.
static USER_INFO: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\b((?:https?|ftps?|socks\w*)://)[^/\s]*@|(ssh://[^/\s:@]*):[^/\s]*(@)")
        .expect("the pattern is valid")
});

/// A proxy's address needs no scheme, and a token may be in a URL's query.
static OTHER_SECRETS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^[^/\s:@]+:[^/\s@]*@|(https?://[^\s?]*)\?\S*$").expect("the pattern is valid")
});

#[derive(Clone, PartialEq)]
struct Setting {
    is_local: bool,
    key: String,
    /// `None` for a key without a value, which means true.
    value: Option<String>,
}

/// Parses the output of `git config -z --list --show-scope`.
fn parse(listed: &[u8]) -> Vec<Setting> {
    let listed = String::from_utf8_lossy(listed);
    let fields = Vec::from_iter(listed.split('\0'));
    let in_files = fields.as_chunks().0.iter().filter(|[scope, _]| *scope != "command");
    let setting = |[scope, text]: &[&str; 2]| {
        let (key, value) = text.split_once('\n').map_or((*text, None), |(key, it)| (key, Some(it)));
        let is_local = ["local", "worktree"].contains(scope);
        Setting { is_local, key: key.into(), value: value.map(Into::into) }
    };
    in_files.map(setting).collect()
}

pub(super) struct Translation<'a> {
    /// Pairs of a folder of the source, and the clone's folder that takes its place.
    pub moves: [(&'a Path, &'a Path); 2],
    /// The top of the source's work tree, from which a remote's relative path starts.
    pub top: &'a Path,
    pub keeps_credentials: bool,
}

#[derive(Default)]
pub(super) struct Config {
    pub text: String,
    /// The keys whose credentials were left out.
    pub withheld: BTreeSet<String>,
    /// The remotes that are folders on this machine.
    pub local_remotes: BTreeSet<String>,
}

impl Translation<'_> {
    /// `effective` lists the settings in the source, and `general` those outside any repository.
    pub fn config(&self, effective: &[u8], general: &[u8]) -> Config {
        let (effective, general) = (parse(effective), parse(general));
        // The user's own settings reach the clone anyway, except those under an `includeIf`.
        let is_carried = |(at, setting): &(usize, &Setting)| {
            let is_overridden =
                || effective[*at..].iter().any(|it| it.key == setting.key && general.contains(it));
            (setting.is_local || !is_overridden()) && !OF_SOURCE_ONLY.is_match(&setting.key)
        };
        let mut config = Config::default();
        for (_, setting) in effective.iter().enumerate().filter(is_carried) {
            self.carry(setting, &mut config);
        }
        // Git would otherwise skip a filter that fails, and commit the file as it is.
        let drivers = effective.iter().filter_map(|it| it.key.strip_suffix(".clean"));
        for driver in drivers.filter(|it| it.starts_with("filter.")) {
            let smudge = format!("{driver}.smudge");
            if effective.iter().all(|it| it.key != smudge) {
                config.add(&smudge, Some("cat"));
            }
            config.add(&format!("{driver}.required"), Some("true"));
        }
        config.add("core.logAllRefUpdates", Some("true"));
        config
    }

    fn carry(&self, Setting { key, value, .. }: &Setting, config: &mut Config) {
        let mut value = value.clone();
        let is_url =
            key.starts_with("remote.") && (key.ends_with(".url") || key.ends_with(".pushurl"));
        match &mut value {
            Some(url) if is_url && url.split('/').next().is_some_and(|it| !it.contains(':')) => {
                // A path through the source would not work in the sandbox, where the source is absent.
                let folder = self.top.join(&*url);
                *url = folder.canonicalize().unwrap_or(folder).display().to_string();
                config.local_remotes.insert(url.clone());
            }
            Some(text) if !is_url => {
                for (from, to) in self.moves {
                    *text = move_paths(
                        text,
                        &format!("{}/", from.display()),
                        &format!("{}/", to.display()),
                    );
                }
            }
            _ => {}
        }
        if self.keeps_credentials {
            return config.add(key, value.as_deref());
        }
        let strip = |text: &str| USER_INFO.replace_all(text, "$1$2$3").into_owned();
        let (safe_key, safe_value) = (
            strip(key),
            value.as_deref().map(|it| OTHER_SECRETS.replace(&strip(it), "$1").into_owned()),
        );
        let is_credential = CREDENTIAL.is_match(key);
        if !is_credential {
            config.add(&safe_key, safe_value.as_deref());
        }
        if is_credential || safe_key != *key || safe_value != value {
            config.withheld.insert(safe_key);
        }
    }
}

impl Config {
    fn add(&mut self, key: &str, value: Option<&str>) {
        let quoted = |text: &str| {
            format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
        };
        let Some((section, name)) = key.rsplit_once('.') else { return };
        let section = match section.split_once('.') {
            Some((section, subsection)) => format!("[{section} {}]", quoted(subsection)),
            None => format!("[{section}]"),
        };
        if self.text.lines().rfind(|line| line.starts_with('[')) != Some(&section) {
            self.text += &format!("{section}\n");
        }
        let is_plain =
            |it: &&str| it.chars().all(|it| it.is_alphanumeric() || "/.:@*+-_".contains(it));
        let value = value
            .map(|value| Some(value).filter(is_plain).map_or_else(|| quoted(value), Into::into));
        self.text +=
            &format!("\t{name}{}\n", value.map(|it| format!(" = {it}")).unwrap_or_default());
    }
}

/// Replaces `from` wherever it is not the middle of a longer path.
fn move_paths(text: &str, from: &str, to: &str) -> String {
    let (mut moved, mut copied) = (String::new(), 0);
    for (at, _) in text.match_indices(from) {
        if !text[..at].ends_with(char::is_alphanumeric) {
            moved.extend([&text[copied..at], to]);
            copied = at + from.len();
        }
    }
    moved + &text[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::Fixture;

    #[test]
    fn a_path_is_moved_only_if_it_begins_with_the_source() {
        assert_eq!(
            move_paths("/src/a /usr/src/b --c=/src/d", "/src/", "/to/"),
            "/to/a /usr/src/b --c=/to/d"
        );
    }

    /// Each setting is a scope, a key and a value. Returns the clone's settings as git lists them.
    fn translate(
        settings: &[[&str; 3]],
        general: usize,
        keeps_credentials: bool,
    ) -> (String, Config) {
        let listed = |settings: &[[&str; 3]]| {
            String::from_iter(
                settings.iter().map(|[scope, key, value]| format!("{scope}\0{key}\n{value}\0")),
            )
        };
        let moves =
            [("/src/.git".as_ref(), "/new/.git".as_ref()), ("/src".as_ref(), "/new".as_ref())];
        let config = Translation { moves, top: "/src".as_ref(), keeps_credentials }
            .config(listed(settings).as_bytes(), listed(&settings[..general]).as_bytes());
        let fixture = Fixture::new();
        fixture.write("config", &config.text);
        fixture.shell("git config -f config --list > listed");
        (String::from_utf8(fixture.read("listed")).unwrap(), config)
    }

    #[test]
    fn the_clone_gets_what_applies_only_to_the_source_with_its_own_paths() {
        let settings = [
            ["global", "user.email", "home@example.com"],
            ["global", "user.email", "work@example.com"],
            ["local", "core.worktree", "/src"],
            ["local", "include.path", "other"],
            ["worktree", "core.hookspath", "/src/hooks"],
            ["local", "remote.a.b.url", "../origin"],
            ["local", "filter.strip.clean", "\"a b\" \\ ; #\nc"],
        ];
        let expected = "user.email=work@example.com\ncore.hookspath=/new/hooks\nremote.a.b.url=/src/../origin\n\
            filter.strip.clean=\"a b\" \\ ; #\nc\nfilter.strip.smudge=cat\nfilter.strip.required=true\n\
            core.logallrefupdates=true\n";
        assert_eq!(translate(&settings, 1, false).0, expected);
    }

    #[test]
    fn credentials_come_only_with_a_grant() {
        let settings = [
            ["local", "remote.origin.url", "https://me:s3cret@host/repo"],
            ["local", "remote.token.url", "https://s3cret@host/repo"],
            ["local", "remote.ssh.url", "ssh://git:s3cret@host/repo"],
            ["local", "remote.plain.url", "git@host:repo"],
            ["local", "url.https://x:s3cret@host/.insteadof", "https://host/"],
            ["local", "http.https://host/.extraheader", "AUTHORIZATION: s3cret"],
            ["local", "credential.helper", "!echo s3cret"],
            ["local", "github.oauthtoken", "s3cret"],
            ["local", "http.proxy", "me:s3cret@proxy:3128"],
            ["local", "remote.query.url", "https://host/repo?private_token=s3cret"],
            ["local", "imap.pass", "s3cret"],
        ];
        let (listed, config) = translate(&settings, 0, false);
        assert!(!format!("{listed}{:?}", config.withheld).contains("s3cret"), "{listed}");
        assert!(listed.contains("=ssh://git@host/repo") && listed.contains("=git@host:repo"));
        assert_eq!(config.withheld.len(), 10);
        assert_eq!(translate(&settings, 0, true).0.matches("s3cret").count(), 10);
    }
}
