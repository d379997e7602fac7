//! Reading the state of a program that is not running from its folder.

use wharfd_protocol::text::HeadAndTail;
use wharfd_protocol::tools::Ending;

use crate::api::TerminalState;
use crate::process::folder::ProgramFolder;
use crate::process::kill::kill_program;
use crate::process::scrollback::{self, last_lines};

/// The final state of a program that no holder is running. `None` if there is no such program.
///
/// If no final state was saved, the holder died. The program's remaining processes are then killed,
/// because nothing reads their output, and the program is recorded as lost.
pub(super) fn final_state(folder: &ProgramFolder, budget: usize) -> Option<TerminalState> {
    if let Some(state) = folder.final_state() {
        return Some(state);
    }
    let interactive = folder.info()?.interactive;
    kill_program(folder, None);
    let state = TerminalState { interactive, ..lost_state(folder, budget) };
    let _ = folder.save_final_state(&state);
    Some(state)
}

/// Rebuilds the output from what the holder had saved, keeping about `budget` bytes of it.
fn lost_state(folder: &ProgramFolder, budget: usize) -> TerminalState {
    let scrollback_len = scrollback::stored_len(&folder.path);
    let (mut output, mut position) = (HeadAndTail::new(budget), Some(0));
    while let Some(at) = position {
        let page = scrollback::page(&folder.path, at, scrollback_len, "", 1 << 20);
        output.push(page.output.as_bytes());
        let next = page.next_cursor.and_then(|it| scrollback::parse_cursor(&it).ok());
        position = next.filter(|next| *next > at);
    }
    let pending = folder.pending_text(scrollback_len);
    output.push(pending.as_bytes());
    let (truncated, output) = (output.is_truncated(), output.into_text());
    TerminalState {
        ending: Some(Ending::Lost),
        screen: last_lines(&output).into(),
        output,
        truncated,
        spooled: scrollback_len,
        unspooled: pending,
        ..TerminalState::default()
    }
}

#[cfg(test)]
mod tests {
    use wharfd_protocol::TerminalId;

    use super::*;
    use crate::process::scrollback::ScrollbackWriter;

    #[test]
    fn a_lost_program_has_its_scrollback_and_the_pending_text_unless_that_is_stale() {
        for (saved_at, expected) in [(8, "one\ntwo\n$ "), (4, "one\ntwo\n")] {
            let temporary = tempfile::tempdir().unwrap();
            let folder = ProgramFolder { id: TerminalId(1), path: temporary.path().into() };
            let mut scrollback = ScrollbackWriter::new(folder.path.clone(), 16);
            scrollback.push(b"one\n");
            scrollback.push(b"two\n");
            folder.save_pending_text(saved_at, "$ ");
            let state = lost_state(&folder, 1000);
            assert_eq!((state.ending, &*state.output), (Some(Ending::Lost), expected));
        }
    }
}
