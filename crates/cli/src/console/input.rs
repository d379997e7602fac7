//! Reads what a person types or pipes in, in bounded memory.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Read, Write};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::FileType;
use tokio::sync::mpsc;
use wharfd_agent::LONGEST_MESSAGE;
use wharfd_protocol::tools::SessionPrompt;
use wharfd_protocol::{Code, Error, Image};

use super::print;

const TYPING_INTERVAL: Duration = Duration::from_millis(20);

/// An error stands for a line that is too long for any request.
type Line = wharfd_protocol::Result<String>;

/// Reads lines on a thread. The thread starts only when the first line is needed, so that a command
/// in the background does not take the keyboard's input.
pub struct Lines {
    unread: Option<(Box<dyn Read + Send>, mpsc::Sender<Line>)>,
    receiver: mpsc::Receiver<Line>,
}

impl Lines {
    pub fn new(source: impl Read + Send + 'static) -> Self {
        let (sender, receiver) = mpsc::channel(1);
        Self { unread: Some((Box::new(source), sender)), receiver }
    }

    pub async fn next(&mut self) -> Option<Line> {
        if let Some((source, sender)) = self.unread.take() {
            std::thread::spawn(move || send_lines(BufReader::new(source), &sender));
        }
        self.receiver.recv().await
    }
}

/// Reads a line that a person types. Nothing is taken from the terminal once the future is dropped, so
/// the next reader loses nothing. `None` at the end of the input.
pub async fn typed_line(terminal: &File) -> Option<String> {
    // This is the most that a terminal gives as one line.
    let mut line = [0; 4096];
    while !is_ready(terminal, Duration::ZERO) {
        tokio::time::sleep(TYPING_INTERVAL).await;
    }
    let length = (&*terminal).read(&mut line).ok().filter(|length| *length > 0)?;
    Some(decode(&line[..length]))
}

fn send_lines(mut source: impl BufRead, sender: &mpsc::Sender<Line>) -> io::Result<()> {
    loop {
        let mut bytes = Vec::new();
        let read = source.by_ref().take(LONGEST_MESSAGE).read_until(b'\n', &mut bytes)?;
        let is_whole =
            bytes.pop_if(|last| *last == b'\n').is_some() || (read as u64) < LONGEST_MESSAGE;
        let line = if is_whole { Ok(decode(&bytes)) } else { Err(too_long("The line")) };
        if read == 0 || sender.blocking_send(line).is_err() {
            return Ok(());
        }
        if !is_whole {
            source.skip_until(b'\n')?;
        }
    }
}

/// Joins the words into one text. Stdin replaces a `-`, and is the whole text if there are no words.
pub fn read_text(words: &[String]) -> Result<String> {
    if words.is_empty() {
        return read_stdin();
    }
    if !words.iter().any(|word| word == "-") && stdin_may_have_text() {
        // Only warn, because reading stdin would take the input of a `while read` loop around this
        // command.
        print::hint("stdin was not sent. To send it, add `-` to the text.");
    }
    let parts = words.iter().map(|word| {
        if word == "-" { Ok(format!("\n\n{}\n\n", read_stdin()?)) } else { Ok(word.clone()) }
    });
    Ok(parts.collect::<Result<Vec<_>>>()?.join(" ").trim().into())
}

pub fn read_prompt(words: &[String], images: &[PathBuf]) -> Result<SessionPrompt> {
    let images = (!images.is_empty()).then(|| read_images(images)).transpose()?;
    Ok(SessionPrompt { text: read_text(words)?, images, ..SessionPrompt::default() })
}

/// Reads image files, and gives each as a `data:` URL, because the host may be on another machine.
fn read_images(paths: &[PathBuf]) -> Result<Vec<String>> {
    let read = |path: &PathBuf| {
        let invalid = |why| Code::InvalidArgument.because(format!("{} {why}.", path.display()));
        let mut bytes = Vec::new();
        let read =
            File::open(path).and_then(|it| it.take(Image::MAX_BYTES + 1).read_to_end(&mut bytes));
        read.map_err(|error| invalid(format!("cannot be read: {error}")))?;
        Ok(Image::from_bytes(&bytes).map_err(invalid)?.data_url())
    };
    paths.iter().map(read).collect()
}

/// Whether stdin is a file with bytes left, or a pipe that has some or may yet get some.
fn stdin_may_have_text() -> bool {
    let stdin = io::stdin();
    let Ok(stat) = rustix::fs::fstat(&stdin) else { return false };
    let has_ended = || {
        let mut polled = [PollFd::new(&stdin, PollFlags::IN)];
        poll(&mut polled, Some(&Timespec::default())).is_ok_and(|ready| ready > 0)
            && rustix::io::ioctl_fionread(&stdin) == Ok(0)
    };
    let kind = FileType::from_raw_mode(stat.st_mode);
    matches!(kind, FileType::RegularFile | FileType::Fifo | FileType::Socket) && !has_ended()
}

fn read_stdin() -> Result<String> {
    if io::stdin().is_terminal() {
        print::hint("Type the text, then Ctrl-D.");
    }
    Ok(decode(&read_stdin_bytes()?))
}

/// Reads stdin to its end.
pub fn read_stdin_bytes() -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    io::stdin().take(LONGEST_MESSAGE).read_to_end(&mut bytes).context("cannot read stdin")?;
    if bytes.len() as u64 == LONGEST_MESSAGE {
        return Err(too_long("stdin").into());
    }
    Ok(bytes)
}

/// Whether stdin has bytes, or comes to its end, within this time.
pub fn stdin_is_ready(within: Duration) -> bool {
    is_ready(&io::stdin(), within)
}

fn is_ready(input: &impl AsFd, within: Duration) -> bool {
    let within = Timespec::try_from(within).ok();
    poll(&mut [PollFd::new(input, PollFlags::IN)], within.as_ref()).is_ok_and(|ready| ready > 0)
}

/// Whether a person is there to see a question and answer it.
pub fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Asks a question on stderr. Any answer but yes is no.
pub fn confirm(question: &str) -> io::Result<bool> {
    Ok(matches!(&*ask(&format!("{question} [y/N]"))?.to_lowercase(), "y" | "yes"))
}

/// Asks a question on stderr, and reads one line.
pub fn ask(question: &str) -> io::Result<String> {
    write!(io::stderr(), "{} ", print::sanitize(question))?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(answer.trim().into())
}

fn too_long(what: &str) -> Error {
    let advice = "Save it in the workspace, and name the file.";
    Code::TooLarge.because(format!("{what} is too long for a request. {advice}"))
}

/// Decodes as UTF-8, unless a byte order mark names another encoding.
fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn lines_lose_their_newline_and_byte_order_mark() {
        let mut lines = Lines::new(&b"\xef\xbb\xbfone\n\n\xfflast"[..]);
        for expected in ["one", "", "\u{fffd}last"] {
            assert_eq!(lines.next().await.unwrap().unwrap(), expected);
        }
        assert!(lines.next().await.is_none());
    }
}
