//! `wharf restart` and `wharf stop`, for the host on this machine. Its sessions outlive both.

use anyhow::{Result, bail};
use wharfd_client::daemon::{self, StartedBy, State};
use wharfd_client::{RemoteHost, Target};
use wharfd_config::{Config, ConfigFile, Environment, Overrides};
use wharfd_host::Table;

use crate::console::print;
use crate::exit::Exit;
use crate::host_args::local_home;

/// Restarts the host with its current binary and config, or starts one if none is running.
pub async fn restart() -> Result<Exit> {
    let home = local_home()?;
    let running = match daemon::state(&home)? {
        State::Ready(daemon) => Some(daemon),
        State::Changing => bail!("the host is starting or stopping. Try again"),
        State::Died(_) | State::Stopped => None,
    };

    // The host keeps its flags and variables, unless a client started it and this shell names a model.
    let names_model = std::env::var_os("WHARF_MODEL").is_some();
    match running {
        Some(daemon) if daemon.started_by == StartedBy::User || !names_model => {
            daemon::restart(&home).await?;
            if let Ok(program) = std::fs::read_link(format!("/proc/{}/exe", daemon.pid))
                && program != std::env::current_exe()?
            {
                print::hint(&format!(
                    "The host runs {}. To change to this program, run `wharf stop` and start it again.",
                    program.display()
                ));
            }
            if names_model {
                print::hint(
                    "It was started with `wharf serve`, and keeps the variables that it had then.",
                );
            }
        }
        Some(_) => {
            // Check the settings before stopping the old host, so that a mistake leaves it running.
            let environment = Environment::current();
            let file =
                ConfigFile::load(&home, daemon::config_file(&home)?.as_deref(), &environment)?;
            let config = Config::resolve(file, Overrides::default(), &environment)?;
            wharfd_server::check(config, &Table::new(wharfd_host::tools()))?;
            daemon::stop(&home).await?;
        }
        None => {}
    }
    let target = Target::Home { home, program: std::env::current_exe()? };
    print::out(&format!("The host is ready at {}/mcp", RemoteHost::new(target)?.url().await?))?;
    Ok(Exit::Done)
}

pub async fn stop() -> Result<Exit> {
    let was_running = daemon::stop(&local_home()?).await?;
    print::out(if was_running { "The host has stopped." } else { "No host is running." })?;
    Ok(Exit::Done)
}
