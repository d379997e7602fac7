//! The host's side of terminals: ask the holder, and where it has no answer, the terminal's folder.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::link::{Answer, Link, Request, SOCKET};
use super::record::{self, Record};
use super::watcher::Watcher;
use super::{End, Ending, Listed, Look, Sight, Start, TerminalId, launch, spool};
use crate::output::{HeadAndTail, last_lines};
use crate::seam::blocking;
use crate::{Error, ErrorKind, Result, Stream, Workspace, remove_tree};

pub(crate) async fn start(
    workspace: &Arc<Workspace>,
    start: Start,
    interrupt: &CancellationToken,
) -> Result<Sight> {
    let (id, seconds, own) = (start.id, start.wait.seconds, workspace.clone());
    let request = Request::Start(blocking(move || launch::prepare(&own, start)).await?.into());
    match Link::open_or_start(workspace).await?.ask(&request, seconds, interrupt).await? {
        Some(Answer::Sight(sight)) => Ok(*sight),
        _ => ended(workspace, id).await,
    }
}

pub(crate) async fn connect(workspace: &Arc<Workspace>, start: Start) -> Result<Stream> {
    let own = workspace.clone();
    let request = Request::Connect(blocking(move || launch::prepare(&own, start)).await?.into());
    let mut link = Link::open_or_start(workspace).await?;
    match link.ask(&request, 0.0, &CancellationToken::new()).await? {
        Some(Answer::Connected) => Ok(link.0),
        _ => Err(ErrorKind::Unavailable.because("The session's holder died.")),
    }
}

pub(crate) async fn look(
    workspace: &Arc<Workspace>,
    look: Look,
    interrupt: &CancellationToken,
) -> Result<Sight> {
    let (id, wait, has_input) = (look.id, look.wait.clone(), look.input.is_some());
    let position = look.cursor.as_deref().map(spool::parse_cursor).transpose()?;
    let watcher = Watcher::for_wait(&wait, "")?;
    let mut sight = match ask(workspace, Request::Look(look), wait.seconds, interrupt).await? {
        Some(Answer::Sight(sight)) => *sight,
        _ => {
            let mut sight = ended(workspace, id).await?;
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
    let (record, budget) = (Record::new(&workspace.run_folder, id), workspace.limits.result_bytes);
    blocking(move || {
        sight.page =
            Some(spool::page(&record.folder, position, sight.spooled, &sight.unspooled, budget));
        Ok(sight)
    })
    .await
}

pub(crate) async fn list(workspace: &Arc<Workspace>) -> Result<Vec<Listed>> {
    // The folders come first: one that exists and then is not running has surely ended.
    let own = workspace.clone();
    let mut records = blocking(move || Ok(Record::all(&own.run_folder))).await?;
    if records.is_empty() {
        return Ok(Vec::new());
    }
    let running = match ask(workspace, Request::Running, 0.0, &CancellationToken::new()).await? {
        Some(Answer::Running(running)) => running,
        _ => Vec::new(),
    };
    let budget = workspace.limits.result_bytes;
    blocking(move || {
        records.retain(|record| !record.is_collected());
        let listed = records.iter().filter_map(|record| {
            let about = record.about()?;
            let ending =
                if running.contains(&record.id) { None } else { settle(record, budget)?.ending };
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

pub(crate) async fn end(workspace: &Arc<Workspace>, end: End) -> Result<()> {
    let asked = ask(workspace, Request::End(end.clone()), 0.0, &CancellationToken::new()).await;
    let own = workspace.clone();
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
    workspace: &Workspace,
    request: Request,
    wait_seconds: f64,
    interrupt: &CancellationToken,
) -> Result<Option<Answer>> {
    let mut link = match Link::open(&workspace.run_folder).await? {
        Some(link) => link,
        // The holder died. A new one ends what it left behind.
        None if workspace.run_folder.join(SOCKET).exists() => {
            Link::open_or_start(workspace).await?
        }
        None => return Ok(None),
    };
    link.ask(&request, wait_seconds, interrupt).await
}

async fn ended(workspace: &Arc<Workspace>, id: TerminalId) -> Result<Sight> {
    let workspace = workspace.clone();
    blocking(move || {
        let record = Record::new(&workspace.run_folder, id);
        settle(&record, workspace.limits.result_bytes).ok_or_else(|| unknown(&workspace, id))
    })
    .await
}

/// The last sight of a terminal that no holder holds. With no ending on record its holder died, and
/// then what it started is killed, since nobody is left to read from it.
fn settle(record: &Record, budget: usize) -> Option<Sight> {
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
    let sight = Sight {
        ending,
        interactive,
        screen,
        output,
        truncated,
        spooled,
        unspooled,
        ..Sight::default()
    };
    let _ = record.finish(&sight);
    Some(sight)
}

fn unknown(workspace: &Workspace, id: TerminalId) -> Error {
    let records =
        Record::all(&workspace.run_folder).into_iter().filter(|record| !record.is_collected());
    let known: Vec<_> = records.map(|record| record.id.to_string()).collect();
    let advice = match known.join(", ") {
        known if known.is_empty() => "It has none; terminal_open starts one.".into(),
        known => format!("It has: {known}."),
    };
    ErrorKind::NotFound.because(format!("The session has no terminal {id}. {advice}"))
}
