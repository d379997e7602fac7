//! `wharf open`: a one-time link to the dashboard, opened in a browser if there is one.

use std::process::{Command, Stdio};

use anyhow::Result;
use serde_json::json;
use wharfd_client::Remote;
use wharfd_host::Home;

use crate::{Exit, print};

pub async fn open(remote: Remote, json: bool) -> Result<Exit> {
    let answer = remote.post_json("/auth/link", &Default::default()).await?;
    let code: String = url::form_urlencoded::byte_serialize(
        answer["code"].as_str().unwrap_or_default().as_bytes(),
    )
    .collect();
    let link = format!("{}/#code={code}", remote.url().await?);
    if json {
        print::json(&json!({"url": link}))?;
        return Ok(Exit::Done);
    }
    print::hint("This link signs a browser in once, within five minutes:");
    print::out(&link)?;
    if ["DISPLAY", "WAYLAND_DISPLAY", "BROWSER"].iter().any(|name| std::env::var_os(name).is_some())
    {
        // By way of a file, because sessions' programs can read a process's arguments.
        let page = Home::from_env()?.join("open.html");
        std::fs::write(
            &page,
            format!("<!doctype html><meta http-equiv=\"refresh\" content=\"0;url={link}\">"),
        )?;
        let _ = Command::new("xdg-open")
            .arg(page)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
    }
    Ok(Exit::Done)
}
