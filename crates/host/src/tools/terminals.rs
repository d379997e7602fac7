//! The terminal tools, including the unlisted ones that `wharf attach` and the dashboard use.

use std::sync::Arc;

use wharfd_protocol::text::clip;
use wharfd_protocol::tools::{
    Ending, Shown, Size, TerminalClose, TerminalClosed, TerminalOpen, TerminalRead, TerminalRow,
    TerminalSend, TerminalType, TerminalView, Viewed, exit_code, standing,
};
use wharfd_protocol::{AccessLevel, Code, Result, TerminalId, with_notes};
use wharfd_workspace::{End, Input, Listed, Program, ReadTerminal, TerminalState, Until, Wait};

use crate::call::Call;
use crate::call::commands::{hint, start_request};
use crate::policy::Quota;
use crate::session::Session;

/// The longest wait for output to pause, when the caller has given no pattern to wait for.
const SETTLE_SECONDS: f64 = 3.0;

fn shown(
    call: &Call,
    session: &Session,
    terminal_id: TerminalId,
    wait: &Wait,
    state: TerminalState,
) -> Shown {
    let TerminalState { ending, screen, matched, page, incidents, .. } = state;
    let (output, next_cursor) = page.map(|page| (page.output, page.next_cursor)).unzip();
    Shown {
        terminal_id,
        running: ending.is_none(),
        exit_code: exit_code(ending),
        matched: matches!(wait.until, Until::Match(_)).then_some(matched),
        hint: hint(session, ending, &screen, &incidents),
        next_cursor: next_cursor.flatten(),
        screen: clip(&screen, call.result_bytes()).into_owned(),
        output,
        ending,
    }
}

fn pattern_or_pause(call: &Call, pattern: Option<String>, asked: Option<f64>) -> Wait {
    let seconds = call.wait_seconds(asked);
    match pattern {
        Some(pattern) => Wait { until: Until::Match(pattern), seconds },
        None => Wait { until: Until::Quiet, seconds: seconds.min(SETTLE_SECONDS) },
    }
}

pub(super) async fn open(
    call: Call,
    session: Arc<Session>,
    TerminalOpen { command, wait_for, wait_seconds, size }: TerminalOpen,
) -> Result<Shown> {
    let reserved =
        call.policy().reserve(&call.principal, &session.header, Quota::Terminals).await?;
    let wait = pattern_or_pause(&call, wait_for, wait_seconds);
    let program = Program::Terminal { command, size };
    // The wait for a pattern can be long, so it must not hold up the owner's other terminals.
    let waits_afterwards = reserved.is_exclusive() && matches!(wait.until, Until::Match(_));
    let seconds = if waits_afterwards { 0.0 } else { wait.seconds };
    let start = start_request(&call, &session, program, Wait { seconds, ..wait.clone() }).await?;
    let id = start.id;
    let mut state = call.operate(&session, start).await?;
    drop(reserved);
    if waits_afterwards && !state.matched {
        state = call.operate(&session, ReadTerminal::at(id, wait.clone())).await?;
    }
    Ok(shown(&call, &session, id, &wait, state))
}

pub(super) async fn send(
    call: Call,
    session: Arc<Session>,
    request: TerminalSend,
) -> Result<Shown> {
    let (text, keys) = (request.text.unwrap_or_default(), request.keys.unwrap_or_default());
    if text.is_empty() && keys.is_empty() {
        return Err(
            Code::InvalidArgument.because("Pass text or keys. To only look, use terminal_read.")
        );
    }
    let wait = pattern_or_pause(&call, request.wait_for, request.wait_seconds);
    let input = Some(Input::new(&text, &keys)?);
    let read = ReadTerminal { input, ..ReadTerminal::at(request.terminal_id, wait.clone()) };
    let state = call.operate(&session, read).await?;
    let warning = typing_warning(&text, &state);
    let mut shown = shown(&call, &session, request.terminal_id, &wait, state);
    shown.hint = warning.into_iter().chain(shown.hint).reduce(|all, next| all + ". " + &next);
    Ok(shown)
}

/// Says why `text` may not have arrived as written.
fn typing_warning(text: &str, state: &TerminalState) -> Option<String> {
    let has_long_line = text.split(['\r', '\n']).any(|line| line.len() > Input::LONGEST_LINE);
    // Control characters with no other text are a way to press keys.
    let has_control = text.contains(|it: char| it.is_ascii_control() && !"\t\r\n".contains(it))
        && text.contains(|it: char| !it.is_ascii_control());
    let causes = [
        has_control
            .then_some("its control characters can act as keys, for example to edit the line"),
        (text.contains('\t') && !state.keeps_tabs).then_some(
            "the program that reads it can take a tab as the Tab key, for example to complete",
        ),
        (has_long_line && !state.keeps_long_lines)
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

pub(super) async fn read(
    call: Call,
    session: Arc<Session>,
    request: TerminalRead,
) -> Result<Shown> {
    let TerminalRead { terminal_id, wait_for, wait_for_exit, wait_seconds, cursor, size } = request;
    if size != Size::default() {
        // Resizing affects the program, so it needs the same rights as typing.
        call.services.table.require::<TerminalSend>(&call.principal)?;
        call.policy().check_access(&call.principal, &session, AccessLevel::Write)?;
    }
    let waits = wait_for.is_some() || wait_for_exit == Some(true);
    let seconds = if waits { call.wait_seconds(wait_seconds) } else { 0.0 };
    let wait = Wait { until: wait_for.map_or(Until::Exit, Until::Match), seconds };
    let read = ReadTerminal { size, cursor, ..ReadTerminal::at(terminal_id, wait.clone()) };
    Ok(shown(&call, &session, terminal_id, &wait, call.operate(&session, read).await?))
}

pub(super) async fn close(
    call: Call,
    session: Arc<Session>,
    request: TerminalClose,
) -> Result<TerminalClosed> {
    call.operate(&session, End::Terminal(request.terminal_id)).await?;
    Ok(TerminalClosed { closed: request.terminal_id })
}

pub(super) async fn view(
    call: Call,
    session: Arc<Session>,
    request: TerminalView,
) -> Result<Viewed> {
    let TerminalView { terminal_id, after } = request;
    let frame_after =
        |shown| Wait { until: Until::FrameAfter(shown), seconds: call.wait_seconds(None) };
    let read = ReadTerminal::at(terminal_id, after.map(frame_after).unwrap_or_default());
    let state = call.operate(&session, read).await?;
    let ended =
        state.ending.and_then(|ending| with_notes(&state.screen, [Some(standing(Some(ending)))]));
    Ok(Viewed { frame: state.frame, ended })
}

pub(super) async fn type_in(
    call: Call,
    session: Arc<Session>,
    TerminalType { terminal_id, input, size }: TerminalType,
) -> Result<Viewed> {
    let read = ReadTerminal {
        size,
        input: input.map(Input::raw),
        ..ReadTerminal::at(terminal_id, Wait::default())
    };
    call.operate(&session, read).await.map(|_| Viewed { frame: None, ended: None })
}

pub(super) fn row(Listed { id, command, interactive, sandboxed, ending }: Listed) -> TerminalRow {
    let (running, lost) = (ending.is_none(), ending == Some(Ending::Lost));
    let exit_code = exit_code(ending);
    TerminalRow { terminal_id: id, command, interactive, sandboxed, running, exit_code, lost }
}
