//! The `store` setting, which is a Postgres URL. The store parses the URL when it connects.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use crate::error::ConfigError;

/// The URL parameters whose value is the path of a file.
const FILE_KEYS: [&str; 4] = ["sslrootcert", "sslcert", "sslkey", "sslcrl"];

/// Checks the URL's scheme. An empty URL counts as none, so `WHARF_STORE=` overrides the file.
pub(crate) fn checked(url: Option<String>) -> Result<Option<String>, ConfigError> {
    let is_postgres =
        |url: &str| url.starts_with("postgres://") || url.starts_with("postgresql://");
    match url.filter(|url| !url.is_empty()) {
        Some(url) if !is_postgres(&url) => Err(ConfigError(
            "store must be a URL such as postgres://user@db.example.com/wharf".into(),
        )),
        url => Ok(url),
    }
}

/// Joins the URL's certificate and key paths to `folder`, so that the URL works from any working
/// directory. A path stays as it is if there is no such file in `folder`.
pub fn resolve_tls_paths(url: &str, folder: &Path) -> String {
    let Some((start, query)) = url.rsplit_once('?') else { return url.into() };
    let resolved = |pair: &str| {
        let (key, value) = pair.split_once('=').filter(|(key, _)| FILE_KEYS.contains(key))?;
        let file = folder.join(&*percent_decode_str(value).decode_utf8().ok()?);
        let encoded = percent_encode(file.as_os_str().as_bytes(), NON_ALPHANUMERIC);
        (value != "system" && file.is_file()).then(|| format!("{key}={encoded}"))
    };
    let pairs = query.split('&').map(|pair| resolved(pair).unwrap_or_else(|| pair.into()));
    format!("{start}?{}", Vec::from_iter(pairs).join("&"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_tls_files_that_exist_get_the_folders_path() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["my ca.crt", "system"] {
            std::fs::write(folder.path().join(name), "").unwrap();
        }
        let full = folder.path().join("my ca.crt");
        let full = percent_encode(full.as_os_str().as_bytes(), NON_ALPHANUMERIC);
        let resolve =
            |query: &str| resolve_tls_paths(&format!("postgres://db{query}"), folder.path());
        for key in ["sslrootcert", "sslcert", "sslkey", "sslcrl"] {
            let expected = format!("postgres://db?a=b&{key}={full}");
            assert_eq!(resolve(&format!("?a=b&{key}=my%20ca.crt")), expected);
        }
        for query in ["", "?sslrootcert=system", "?sslcert=missing", "?user=my%20ca.crt"] {
            assert_eq!(resolve(query), format!("postgres://db{query}"));
        }
    }
}
