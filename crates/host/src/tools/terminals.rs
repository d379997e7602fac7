//! The terminal tools, and the unlisted ones that `wharf attach` and the dashboard are made of.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wharfd_workspace::{
    End, Ending, Frame, Input, Listed, Look, Program, Sight, Size, TerminalId, Until, Wait, clip,
};

use super::commands::{exit_code, hint, standing, start};
use crate::output::{more, with_notes};
use crate::quotas::Quota;
use crate::session::Session;
use crate::{Call, Code, Reach, Result, ToolOutput};

/// How long output that does not pause is watched, when the caller waits for nothing in it.
const SETTLE_SECONDS: f64 = 3.0;

#[derive(Serialize, JsonSchema)]
pub(super) struct Shown {
    terminal_id: TerminalId,
    /// The visible text. For a command, its last lines.
    screen: String,
    running: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    exit_code: Option<i32>,
    /// With wait_for.
    #[serde(skip_serializing_if = "Option::is_none")]
    matched: Option<bool>,
    /// With cursor.
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<String>,
    #[serde(skip)]
    ending: Option<Ending>,
}

impl ToolOutput for Shown {
    fn text(&self) -> Option<String> {
        let matched = self
            .matched
            .map(|it| if it { "wait_for matched" } else { "wait_for did not match" }.into());
        let standing = format!("{}: {}", self.terminal_id, standing(self.ending));
        let hint = self.hint.clone().filter(|hint| !standing.ends_with(hint));
        with_notes(
            self.output.as_ref().unwrap_or(&self.screen),
            [Some(standing), matched, more(&self.next_cursor), hint],
        )
    }
}

fn shown(
    call: &Call,
    session: &Session,
    terminal_id: TerminalId,
    wait: &Wait,
    sight: Sight,
) -> Shown {
    let Sight { ending, screen, matched, page, .. } = sight;
    let (output, next_cursor) = page.map(|page| (page.output, page.next_cursor)).unzip();
    Shown {
        terminal_id,
        running: ending.is_none(),
        exit_code: exit_code(ending),
        matched: matches!(wait.until, Until::Match(_)).then_some(matched),
        hint: hint(call, session, ending, &screen),
        next_cursor: next_cursor.flatten(),
        screen: clip(&screen, call.host.config.limits.result_bytes).into_owned(),
        output,
        ending,
    }
}

async fn show(call: &Call, session: &Session, look: Look) -> Result<Shown> {
    let (id, wait) = (look.id, look.wait.clone());
    Ok(shown(call, session, id, &wait, call.operate(session, look).await?))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Open {
    /// Shell text to run. Default: an interactive bash.
    command: Option<String>,
    #[serde(flatten)]
    size: Size,
}

pub(super) async fn open(
    call: Call,
    session: Arc<Session>,
    Open { command, size }: Open,
) -> Result<Shown> {
    let _seat = call.admit(&session.header, Quota::Terminals).await?;
    let start = start(
        &call,
        &session,
        Program::Terminal { command, size },
        Until::Quiet,
        Some(SETTLE_SECONDS),
    )
    .await?;
    let (id, wait) = (start.id, start.wait.clone());
    Ok(shown(&call, &session, id, &wait, call.operate(&session, start).await?))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Send {
    /// From terminal_open or run_command.
    terminal_id: TerminalId,
    /// Text to type. It is not submitted without a newline or the Enter key.
    text: Option<String>,
    /// Keys to press after it, such as ["Enter"], ["C-c"] or ["Up", "Escape"].
    keys: Option<Vec<String>>,
    /// A regex to wait for in what appears next, the echo included. Default: wait for a pause.
    wait_for: Option<String>,
    /// The longest wait. Default 45.
    #[schemars(range(min = 0))]
    wait_seconds: Option<f64>,
}

pub(super) async fn send(call: Call, session: Arc<Session>, request: Send) -> Result<Shown> {
    let (text, keys) = (request.text.unwrap_or_default(), request.keys.unwrap_or_default());
    if text.is_empty() && keys.is_empty() {
        return Err(Code::InvalidArgument.because("Pass text or keys. terminal_read only looks."));
    }
    let seconds = call.wait_seconds(request.wait_seconds);
    let wait = match request.wait_for {
        Some(pattern) => Wait { until: Until::Match(pattern), seconds },
        None => Wait { until: Until::Quiet, seconds: seconds.min(SETTLE_SECONDS) },
    };
    let input = Some(Input::new(&text, &keys)?);
    let look = Look { input, ..Look::at(request.terminal_id, wait.clone()) };
    let sight = call.operate(&session, look).await?;
    let warning = typing_warning(&text, &sight);
    let mut shown = shown(&call, &session, request.terminal_id, &wait, sight);
    shown.hint = warning.into_iter().chain(shown.hint).reduce(|all, next| all + ". " + &next);
    Ok(shown)
}

/// Says why `text` may not have arrived as written.
fn typing_warning(text: &str, sight: &Sight) -> Option<String> {
    let has_long_line = text.split(['\r', '\n']).any(|line| line.len() > Input::LONGEST_LINE);
    // Control characters with no other text are a way to press keys.
    let has_control = text.contains(|it: char| it.is_ascii_control() && !"\t\r\n".contains(it))
        && text.contains(|it: char| !it.is_ascii_control());
    let causes = [
        has_control
            .then_some("its control characters can act as keys, for example to edit the line"),
        (text.contains('\t') && !sight.keeps_tabs).then_some(
            "the program that reads it can take a tab as the Tab key, for example to complete",
        ),
        (has_long_line && !sight.keeps_long_lines)
            .then_some("this terminal can cut a line after 4,095 bytes"),
    ];
    let causes: Vec<_> = causes.into_iter().flatten().collect();
    (!causes.is_empty()).then(|| {
        format!(
            "The text may not have arrived as written: {}. Check the result, or put the text in a \
             file with write_file",
            causes.join(", and ")
        )
    })
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Read {
    /// From terminal_open or run_command.
    terminal_id: TerminalId,
    /// A regex to wait for, in recent or coming output.
    wait_for: Option<String>,
    /// Wait until the program ends.
    wait_for_exit: Option<bool>,
    /// The longest wait for either. Default 45.
    #[schemars(range(min = 0))]
    wait_seconds: Option<f64>,
    /// "start" or a next_cursor, to page through all kept output.
    cursor: Option<String>,
    #[serde(flatten)]
    size: Size,
}

pub(super) async fn read(call: Call, session: Arc<Session>, request: Read) -> Result<Shown> {
    let Read { terminal_id, wait_for, wait_for_exit, wait_seconds, cursor, size } = request;
    if size != Size::default() {
        call.principal.check_tool(call.host.table.find("terminal_send", |_| true)?)?;
        call.host.check_reach(&call.principal, &session, Reach::Write)?;
    }
    let waits = wait_for.is_some() || wait_for_exit == Some(true);
    let seconds = if waits { call.wait_seconds(wait_seconds) } else { 0.0 };
    let wait = Wait { until: wait_for.map_or(Until::Exit, Until::Match), seconds };
    show(&call, &session, Look { size, cursor, ..Look::at(terminal_id, wait) }).await
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Close {
    /// From terminal_open or run_command.
    terminal_id: TerminalId,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Closed {
    closed: TerminalId,
}

impl ToolOutput for Closed {}

pub(super) async fn close(call: Call, session: Arc<Session>, request: Close) -> Result<Closed> {
    call.operate(&session, End::Terminal(request.terminal_id)).await?;
    Ok(Closed { closed: request.terminal_id })
}

/// A terminal in `session_status`.
#[derive(Serialize, JsonSchema)]
pub(super) struct Row {
    terminal_id: TerminalId,
    command: String,
    /// False for a command of run_command.
    interactive: bool,
    /// A program keeps the sandbox that it was started with.
    sandboxed: bool,
    running: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    exit_code: Option<i32>,
    /// The process that held it died.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    lost: bool,
}

impl From<Listed> for Row {
    fn from(Listed { id, command, interactive, sandboxed, ending }: Listed) -> Self {
        let (running, lost) = (ending.is_none(), ending == Some(Ending::Lost));
        Self {
            terminal_id: id,
            command,
            interactive,
            sandboxed,
            running,
            exit_code: exit_code(ending),
            lost,
        }
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct View {
    /// The terminal to show.
    terminal_id: TerminalId,
    /// Wait for a frame other than the one with this number.
    after: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Viewed {
    #[serde(skip_serializing_if = "Option::is_none")]
    frame: Option<Frame>,
    /// How the program ended, and its last screen.
    #[serde(skip_serializing_if = "Option::is_none")]
    ended: Option<String>,
}

impl ToolOutput for Viewed {
    fn text(&self) -> Option<String> {
        Some("A frame, for a person.".into())
    }
}

pub(super) async fn view(call: Call, session: Arc<Session>, request: View) -> Result<Viewed> {
    let View { terminal_id, after } = request;
    let frame_after =
        |shown| Wait { until: Until::FrameAfter(shown), seconds: call.wait_seconds(None) };
    let look = Look::at(terminal_id, after.map(frame_after).unwrap_or_default());
    let sight = call.operate(&session, look).await?;
    let ended =
        sight.ending.and_then(|ending| with_notes(&sight.screen, [Some(standing(Some(ending)))]));
    Ok(Viewed { frame: sight.frame, ended })
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Typed {
    /// The terminal to type to.
    terminal_id: TerminalId,
    /// Bytes to type. They are not logged.
    input: Option<Vec<u8>>,
    #[serde(flatten)]
    size: Size,
}

pub(super) async fn type_in(
    call: Call,
    session: Arc<Session>,
    Typed { terminal_id, input, size }: Typed,
) -> Result<Viewed> {
    let look =
        Look { size, input: input.map(Input::raw), ..Look::at(terminal_id, Wait::default()) };
    call.operate(&session, look).await.map(|_| Viewed { frame: None, ended: None })
}
