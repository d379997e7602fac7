//! `wharf chat`: one prompt after another, from a person or from a pipe.

use std::io::{self, IsTerminal};
use std::os::fd::AsFd;

use anyhow::Result;
use wharfd_protocol::tools::{Opened, SessionPrompt};

use super::{OnInterrupt, TurnConsole};
use crate::console::editor::Editor;
use crate::console::input::Lines;
use crate::console::print;
use crate::exit::Exit;

enum Prompts {
    Typed(Box<Editor>),
    /// Each line is a prompt.
    Piped(Lines),
}

const KEYS: &str =
    " Alt-Enter starts a new line. Ctrl-C cancels a turn; Ctrl-D leaves, and the session stays.";

impl TurnConsole<'_> {
    /// A piped chat exits with the code of its last unsuccessful turn.
    pub async fn chat(&mut self) -> Result<Exit> {
        let is_typed = io::stdin().is_terminal();
        let keyboard = is_typed.then(|| io::stdin().as_fd().try_clone_to_owned());
        (self.keyboard, self.shows_diffs) = (keyboard.transpose()?.map(Into::into), true);
        let mut prompts = match is_typed {
            true => Prompts::Typed(Editor::new()?.into()),
            false => Prompts::Piped(Lines::new(io::stdin())),
        };
        let Opened { name, workspace, .. } = &self.status.session;
        let keys = if is_typed { KEYS } else { "" };
        print::hint(&format!("{name}, in {}.{keys}", workspace.display()));
        let mut exit = Exit::Done;
        let last_turn = self.status.last_turn.as_ref().map(|turn| turn.turn_id);
        if let Some(turn) = last_turn.filter(|_| self.status.busy) {
            exit = self.show(turn, turn.0, OnInterrupt::CancelTurn).await?;
        }
        while exit != Exit::NeedsApproval {
            let text = match &mut prompts {
                Prompts::Typed(editor) => {
                    print::note("");
                    // Nothing else has to run while the person types.
                    editor.read()?.map(Ok)
                }
                Prompts::Piped(lines) => tokio::select! {
                    line = lines.next() => line,
                    _ = self.interrupts.recv() => None,
                },
            };
            let outcome = match text {
                None => break,
                Some(Ok(text)) if text.trim().is_empty() => continue,
                Some(Ok(text)) => self.run_turn(SessionPrompt { text, ..Default::default() }).await,
                Some(Err(too_long)) => Err(too_long.into()),
            };
            match outcome.unwrap_or_else(|error| Exit::report(&error, self.json)) {
                Exit::Done => {}
                unsuccessful => exit = unsuccessful,
            }
        }
        if self.status.source.is_some() {
            let name = print::shell_quote(self.status.session.name.as_str());
            print::hint(&format!("The work is in a clone. To review it: wharf diff {name}"));
        }
        Ok(if is_typed { Exit::Done } else { exit })
    }
}
