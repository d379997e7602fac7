//! The line editor of `wharf chat`, with its history.

use std::path::PathBuf;

use anyhow::Result;
use rustyline::error::ReadlineError;
use rustyline::{
    Behavior, Cmd, ConditionalEventHandler, Config, DefaultEditor, Event, EventContext,
    EventHandler, KeyCode, KeyEvent, Modifiers, Movement, RepeatCount,
};
use wharfd_config::Home;

const HISTORY_FILE: &str = "chat-history";
const HISTORY_LENGTH: usize = 1000;

pub struct Editor {
    editor: DefaultEditor,
    /// `None` if there is no home to keep it in.
    history: Option<PathBuf>,
}

/// Replaces a key's usual command with the one that the function returns for the text so far.
struct Binding(fn(&str) -> Option<Cmd>);

impl ConditionalEventHandler for Binding {
    fn handle(&self, _: &Event, _: RepeatCount, _: bool, context: &EventContext) -> Option<Cmd> {
        (self.0)(context.line())
    }
}

impl Editor {
    pub fn new() -> Result<Self> {
        // The editor uses the terminal itself, because stdout may be a pipe.
        let config = Config::builder().behavior(Behavior::PreferTerm).auto_add_history(true);
        let mut editor =
            DefaultEditor::with_config(config.max_history_size(HISTORY_LENGTH)?.build())?;
        for (key, binding) in [
            (KeyEvent(KeyCode::Enter, Modifiers::ALT), Binding(|_| Some(Cmd::Newline))),
            (
                KeyEvent(KeyCode::Enter, Modifiers::NONE),
                Binding(|it| it.ends_with('\\').then_some(Cmd::Newline)),
            ),
            (
                KeyEvent::ctrl('C'),
                Binding(|it| (!it.is_empty()).then_some(Cmd::Kill(Movement::WholeBuffer))),
            ),
        ] {
            editor.bind_sequence(key, EventHandler::Conditional(Box::new(binding)));
        }
        let history = Home::from_env().ok().map(|home| home.join(HISTORY_FILE));
        // There is no file before the first chat.
        history.iter().for_each(|file| _ = editor.load_history(file));
        Ok(Self { editor, history })
    }

    /// Reads a prompt. `None` if the person leaves.
    pub fn read(&mut self) -> Result<Option<String>> {
        let text = match self.editor.readline("> ") {
            Err(ReadlineError::Eof | ReadlineError::Interrupted) => return Ok(None),
            read => read?,
        };
        self.history.iter().for_each(|file| _ = self.editor.append_history(file));
        Ok(Some(text.replace("\\\n", "\n")))
    }
}
