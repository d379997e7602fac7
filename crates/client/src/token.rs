//! The owner's bearer token, from `WHARF_TOKEN` or else from the `token` file in the home.

use std::io::{self, Write};

use anyhow::{Context, Result, ensure};
use wharfd_config::{Home, Secret};

pub(crate) fn from_env() -> Result<Option<Secret>> {
    let text = std::env::var("WHARF_TOKEN").ok().filter(|text| !text.trim().is_empty());
    text.map(|text| parse(&text).context("WHARF_TOKEN")).transpose()
}

pub(crate) fn read(home: &Home) -> Result<Secret> {
    if let Some(token) = from_env()? {
        return Ok(token);
    }
    let path = home.join("token");
    let text = std::fs::read_to_string(&path).map_err(anyhow::Error::from);
    text.and_then(|text| parse(&text)).with_context(|| {
        format!("WHARF_TOKEN is not set, and {} has no usable token", path.display())
    })
}

/// Returns the token. If there is none, first writes a token file from `random_secret`.
pub fn read_or_create(home: &Home, random_secret: fn() -> String) -> Result<Secret> {
    if from_env()?.is_none() && !home.join("token").exists() {
        create(home, &random_secret()).context("cannot write the token")?;
    }
    read(home)
}

fn create(home: &Home, secret: &str) -> io::Result<()> {
    // A temporary file has mode 0600, which it keeps when it is renamed.
    let mut file = tempfile::NamedTempFile::new_in(home.path())?;
    writeln!(file, "wharf_{secret}")?;
    file.as_file().sync_all()?;
    Ok(file.persist(home.join("token")).map(drop)?)
}

fn parse(text: &str) -> Result<Secret> {
    let text = text.trim();
    ensure!(
        !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic()),
        "a token is one word of ASCII. Correct it, or remove it so that the host creates one"
    );
    Ok(Secret::new(text))
}
