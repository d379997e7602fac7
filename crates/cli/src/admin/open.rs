//! `wharf open`: a one-time link to the dashboard, opened in a browser if there is one.

use std::process::{Command, Stdio};

use anyhow::Result;
use serde_json::json;
use wharfd_client::RemoteHost;
use wharfd_config::Home;

use crate::console::print;
use crate::exit::Exit;

pub async fn open(host: RemoteHost, json: bool) -> Result<Exit> {
    let link = host.sign_in_link().await?;
    if json {
        print::json(&json!({"url": link}))?;
        return Ok(Exit::Done);
    }
    print::hint("This link signs a browser in once, within five minutes:");
    print::out(&link)?;
    if ["DISPLAY", "WAYLAND_DISPLAY", "BROWSER"].iter().any(|name| std::env::var_os(name).is_some())
    {
        // Pass the link in a file, because sessions' programs can read other processes' arguments.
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
