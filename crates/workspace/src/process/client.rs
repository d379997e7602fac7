//! The host's side of terminals: ask the holder, and where it has no answer, the terminal's folder.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use wharfd_protocol::TerminalId;
use wharfd_protocol::tools::Ending;

use super::link::{Answer, Link, Request, SOCKET};
use super::output::{HeadAndTail, last_lines};
use super::record::{self, Record};
use super::watcher::Watcher;
use super::{launch, spool};
use crate::api::{End, Listed, ReadTerminal, Start, Stream, TerminalState};
use crate::error::{Error, ErrorKind, Result};
use crate::fs::files::remove_tree;
use crate::settings::Settings;
use crate::threads::blocking;

/// A session's commands and terminals.
pub(crate) struct Programs {
    settings: Arc<Settings>,
    /// Held while the holder is started.
    starting: Arc<tokio::sync::Mutex<()>>,
}

impl Programs {
    pub fn new(settings: Arc<Settings>) -> Self {
        Self { settings, starting: Arc::default() }
    }

    pub fn settings(&self) -> &Arc<Settings> {
        &self.settings
    }

    /// Starts programs in the same holder, but with other settings.
    pub fn with_settings(&self, settings: Settings) -> Self {
        Self { settings: Arc::new(settings), starting: self.starting.clone() }
    }

    pub async fn start(
        &self,
        start: Start,
        interrupt: &CancellationToken,
    ) -> Result<TerminalState> {
        let (id, seconds, own) = (start.id, start.wait.seconds, self.settings.clone());
        let request = Request::Start(blocking(move || launch::prepare(&own, start)).await?.into());
        match Link::open_or_start(&self.settings, &self.starting)
            .await?
            .ask(&request, seconds, interrupt)
            .await?
        {
            Some(Answer::TerminalState(sight)) => Ok(*sight),
            _ => self.ended(id).await,
        }
    }

    pub async fn connect(&self, start: Start) -> Result<Stream> {
        let own = self.settings.clone();
        let request =
            Request::Connect(blocking(move || launch::prepare(&own, start)).await?.into());
        let mut link = Link::open_or_start(&self.settings, &self.starting).await?;
        match link.ask(&request, 0.0, &CancellationToken::new()).await? {
            Some(Answer::Connected) => Ok(link.0),
            _ => Err(ErrorKind::Unavailable.because("The session's holder died.")),
        }
    }

    pub async fn look(
        &self,
        look: ReadTerminal,
        interrupt: &CancellationToken,
    ) -> Result<TerminalState> {
        let (id, wait, has_input) = (look.id, look.wait.clone(), look.input.is_some());
        let position = look.cursor.as_deref().map(spool::parse_cursor).transpose()?;
        let watcher = Watcher::for_wait(&wait, "")?;
        let mut sight = match self.ask(Request::ReadTerminal(look), wait.seconds, interrupt).await?
        {
            Some(Answer::TerminalState(sight)) => *sight,
            _ => {
                let mut sight = self.ended(id).await?;
                if has_input {
                    return Err(ErrorKind::Invalid.because(format!(
                    "The program in {id} has ended. terminal_read shows how; terminal_open starts another."
                )));
                }
                sight.matched = watcher.is_some_and(|mut it| it.sees(&sight.output, &sight.screen));
                sight
            }
        };
        let Some(position) = position else { return Ok(sight) };
        let (record, budget) =
            (Record::new(&self.settings.run_folder, id), self.settings.limits.result_bytes);
        blocking(move || {
            sight.page = Some(spool::page(
                &record.folder,
                position,
                sight.spooled,
                &sight.unspooled,
                budget,
            ));
            Ok(sight)
        })
        .await
    }

    pub async fn list(&self) -> Result<Vec<Listed>> {
        // The folders come first: one that exists and then is not running has surely ended.
        let own = self.settings.clone();
        let mut records = blocking(move || Ok(Record::all(&own.run_folder))).await?;
        if records.is_empty() {
            return Ok(Vec::new());
        }
        let running = match self.ask(Request::Running, 0.0, &CancellationToken::new()).await? {
            Some(Answer::Running(running)) => running,
            _ => Vec::new(),
        };
        let budget = self.settings.limits.result_bytes;
        blocking(move || {
            records.retain(|record| !record.is_collected());
            let listed = records.iter().filter_map(|record| {
                let about = record.about()?;
                let ending = if running.contains(&record.id) {
                    None
                } else {
                    settle(record, budget)?.ending
                };
                Some(Listed {
                    id: record.id,
                    command: about.command,
                    interactive: about.interactive,
                    sandboxed: about.sandboxed,
                    ending,
                })
            });
            Ok(listed.collect())
        })
        .await
    }

    pub async fn end(&self, end: End) -> Result<()> {
        let asked = self.ask(Request::End(end.clone()), 0.0, &CancellationToken::new()).await;
        let own = self.settings.clone();
        // What an ended program or a dead holder left behind is found by its mark.
        blocking(move || match end {
            End::Terminal(id) => {
                asked?;
                let record = Record::new(&own.run_folder, id);
                record.about().ok_or_else(|| unknown(&own, id))?;
                record.kill_tree(None);
                record.remove();
                Ok(())
            }
            End::CommandsOf(_) => asked.map(drop),
            End::All => {
                record::kill_session(&own.session_id, None);
                let _ = remove_tree(&own.run_folder);
                Ok(())
            }
        })
        .await
    }

    async fn ask(
        &self,
        request: Request,
        wait_seconds: f64,
        interrupt: &CancellationToken,
    ) -> Result<Option<Answer>> {
        let mut link = match Link::open(&self.settings.run_folder).await? {
            Some(link) => link,
            // The holder died. A new one ends what it left behind.
            None if self.settings.run_folder.join(SOCKET).exists() => {
                Link::open_or_start(&self.settings, &self.starting).await?
            }
            None => return Ok(None),
        };
        link.ask(&request, wait_seconds, interrupt).await
    }

    async fn ended(&self, id: TerminalId) -> Result<TerminalState> {
        let settings = self.settings.clone();
        blocking(move || {
            let record = Record::new(&settings.run_folder, id);
            settle(&record, settings.limits.result_bytes).ok_or_else(|| unknown(&settings, id))
        })
        .await
    }
}

/// The last sight of a terminal that no holder holds. With no ending on record its holder died, and
/// then what it started is killed, since nobody is left to read from it.
fn settle(record: &Record, budget: usize) -> Option<TerminalState> {
    if let Some(sight) = record.ending() {
        return Some(sight);
    }
    let interactive = record.about()?.interactive;
    record.kill_tree(None);
    let spooled = spool::kept(&record.folder).last().map_or(0, |file| file.end);
    let (mut output, mut position) = (HeadAndTail::new(budget), Some(0));
    while let Some(at) = position {
        let page = spool::page(&record.folder, at, spooled, "", 1 << 20);
        output.push(page.output.as_bytes());
        position =
            page.next_cursor.and_then(|it| spool::parse_cursor(&it).ok()).filter(|next| *next > at);
    }
    let unspooled = record.unspooled(spooled);
    output.push(unspooled.as_bytes());
    let (truncated, output) = (output.is_truncated(), output.into_text());
    let (ending, screen) = (Some(Ending::Lost), last_lines(&output).into());
    let sight = TerminalState {
        ending,
        interactive,
        screen,
        output,
        truncated,
        spooled,
        unspooled,
        ..TerminalState::default()
    };
    let _ = record.finish(&sight);
    Some(sight)
}

fn unknown(settings: &Settings, id: TerminalId) -> Error {
    let records =
        Record::all(&settings.run_folder).into_iter().filter(|record| !record.is_collected());
    let known: Vec<_> = records.map(|record| record.id.to_string()).collect();
    let advice = match known.join(", ") {
        known if known.is_empty() => "It has none; terminal_open starts one.".into(),
        known => format!("It has: {known}."),
    };
    ErrorKind::NotFound.because(format!("The session has no terminal {id}. {advice}"))
}
