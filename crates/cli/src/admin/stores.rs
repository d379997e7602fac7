//! `wharf export` and `wharf import`, and the flag that chooses the store for a command that opens it.

use std::fs::File;
use std::io::{self, BufReader, BufWriter};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::Args;
use wharfd_client::daemon::{self, State};
use wharfd_config::{ConfigFile, Environment, Home};
use wharfd_host::Principal;
use wharfd_protocol::{Code, SessionId};
use wharfd_store::{CredentialKind, Filter, Imported, ListPosition, Opened, Store, Whose};

use crate::console::print::{self, sanitize};
use crate::exit::Exit;
use crate::host_args::local_home;

const PAGE_SIZE: usize = 1000;

#[derive(Args)]
pub struct StoreArgs {
    /// The URL of a Postgres database [default: the files in WHARF_HOME]
    #[arg(long, env = "WHARF_STORE", value_name = "URL", hide_env_values = true, global = true)]
    pub store: Option<String>,
}

impl StoreArgs {
    /// The home, its config file, and the Postgres URL if the store is not the home's files.
    pub(crate) fn settings(self) -> Result<(Home, ConfigFile, Option<String>)> {
        let home = local_home()?;
        let file = daemon::config_file(&home)?;
        let config = ConfigFile::load(&home, file.as_deref(), &Environment::current())?;
        let url = config.store_url(self.store)?;
        if url.is_none() && matches!(daemon::state(&home)?, State::Ready(host) if host.postgres) {
            bail!("the host's store is Postgres. Name it here too, in WHARF_STORE");
        }
        Ok((home, config, url))
    }

    /// Opening the file store takes the home's lock, so it fails while a host is running.
    fn open(self) -> Result<(Opened, Option<File>)> {
        let (home, _, url) = self.settings()?;
        let lock = url.is_none().then(|| daemon::lock(&home)).transpose()?;
        Ok((wharfd_host::open_store(&home, url.as_deref())?, lock))
    }
}

#[derive(Args)]
pub struct Export {
    /// Ids, names, or OWNER/NAME [default: all sessions]
    #[arg(value_name = "SESSION")]
    sessions: Vec<String>,
    /// Also write sessions' variables and, with all sessions, the hashes of tokens.
    #[arg(long)]
    secrets: bool,
    #[command(flatten)]
    store: StoreArgs,
}

#[derive(Args)]
pub struct Import {
    /// What `wharf export` wrote, or a session's log [default: stdin]
    file: Option<PathBuf>,
    /// Also add the file's tokens, even those that have been revoked since the export.
    #[arg(long)]
    tokens: bool,
    #[command(flatten)]
    store: StoreArgs,
}

pub fn export(Export { sessions, secrets, store }: Export) -> Result<Exit> {
    let ((store, credentials), _lock) = store.open()?;
    let (mut tokens, mut exit) = (credentials.all()?, Exit::Done);
    tokens.retain(|token| secrets && sessions.is_empty() && token.kind == CredentialKind::Token);
    let ids = if sessions.is_empty() {
        for file in store.unreadable()? {
            print::note(&sanitize(&format!("Left out {}: {}.", file.file, file.reason)));
            exit = Exit::Failed;
        }
        all_sessions(&*store)?
    } else {
        sessions.iter().map(|wanted| find_session(&*store, wanted)).collect::<Result<_>>()?
    };
    let left_out = wharfd_store::export(
        &*store,
        &ids,
        &tokens,
        secrets,
        &mut BufWriter::new(io::stdout().lock()),
    )?;
    if left_out > 0 {
        print::note(&format!(
            "Left out the variables of {left_out} of {} sessions. --secrets writes them too.",
            ids.len()
        ));
    }
    store.close()?;
    Ok(exit)
}

pub fn import(Import { file, tokens: takes_tokens, store }: Import) -> Result<Exit> {
    let input: Box<dyn io::Read> = match file.filter(|path| path.as_os_str() != "-") {
        Some(path) => {
            Box::new(File::open(&path).with_context(|| format!("cannot open {}", path.display()))?)
        }
        None => Box::new(io::stdin()),
    };
    let ((store, credentials), _lock) = store.open()?;
    let [mut added, mut present, mut tokens, mut failed] = [0; 4];
    let read = wharfd_store::import(&*store, BufReader::new(input), |imported| {
        match imported {
            Imported::Session(_, Ok(())) => added += 1,
            Imported::Present => present += 1,
            Imported::Token(token) if !takes_tokens => print::note(&sanitize(&format!(
                "Left out a token of {}. --tokens adds it.",
                token.name
            ))),
            Imported::Token(token) => credentials.add(&token).map(|()| tokens += 1)?,
            Imported::Session(header, Err(error)) => {
                print::note(&sanitize(&format!(
                    "Not imported: {}/{}: {error}.",
                    header.owner, header.name
                )));
                failed += 1;
            }
        }
        Ok(())
    });
    print::out(&format!(
        "Sessions imported: {added}. Already there: {present}. Tokens: {tokens}."
    ))?;
    read.context("cannot import the rest")?;
    store.close()?;
    Ok(if failed == 0 { Exit::Done } else { Exit::Failed })
}

fn all_sessions(store: &dyn Store) -> Result<Vec<SessionId>> {
    let mut ids = Vec::new();
    let mut filter = Filter { include_closed: true, ..Filter::new(Whose::Everyone, PAGE_SIZE) };
    loop {
        let page = store.list(&filter)?;
        let Some(last) = page.last() else { return Ok(ids) };
        filter.after = Some(ListPosition {
            updated_at: last.summary.updated_at.as_microsecond(),
            id: last.id.clone(),
        });
        ids.extend(page.into_iter().map(|listed| listed.id));
    }
}

fn find_session(store: &dyn Store, wanted: &str) -> Result<SessionId> {
    let found = match SessionId::parse(wanted) {
        Some(id) => store.has(&id).then_some(id),
        None => store.resolve_name(Principal::owner().name(), wanted)?,
    };
    Ok(found
        .ok_or_else(|| Code::SessionNotFound.because(format!("there is no session {wanted:?}")))?)
}
