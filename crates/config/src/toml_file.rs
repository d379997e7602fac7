//! Parsing a TOML file that a person wrote.

use std::path::Path;

use serde::de::DeserializeOwned;

use crate::error::ConfigError;

/// The error names `path` and the line.
pub(crate) fn parse<T: DeserializeOwned>(bytes: &[u8], path: &Path) -> Result<T, ConfigError> {
    // This also decodes UTF-16 if there is a byte order mark.
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed || text.contains('\0') {
        return Err(ConfigError(format!(
            "{} is neither UTF-8 nor UTF-16 with a byte order mark. Save it as UTF-8",
            path.display()
        )));
    }
    // The parser's own message is not used, because it quotes the line, which may hold an API key.
    toml::from_str(&text).map_err(|error| {
        let before = &text[..error.span().map_or(0, |span| span.start)];
        let line = before.matches('\n').count() + 1;
        ConfigError(format!("{}, line {line}: {}", path.display(), error.message().trim()))
    })
}
