//! Collects the matches in one file, with their context lines.

use std::io;
use std::path::Path;

use grep_matcher::Matcher;
use grep_regex::RegexMatcher;
use grep_searcher::{Searcher, Sink, SinkContext, SinkMatch};
use wharfd_protocol::text::character_start;
use wharfd_protocol::tools::Match;

/// How much of a long line is shown, around its match.
const LINE_BYTES: usize = 400;

/// Stops one match past the limit, so that the caller can tell that the result is truncated.
pub(super) struct Collector<'a> {
    path: &'a Path,
    matcher: &'a RegexMatcher,
    limit: usize,
    before: Vec<String>,
    pub matches: Vec<Match>,
}

impl<'a> Collector<'a> {
    pub fn new(path: &'a Path, matcher: &'a RegexMatcher, limit: usize) -> Self {
        Self { path, matcher, limit, before: Vec::new(), matches: Vec::new() }
    }
}

impl Sink for Collector<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, line: &SinkMatch) -> io::Result<bool> {
        let found = self.matcher.find(line.bytes()).ok().flatten();
        self.matches.push(Match {
            path: self.path.to_string_lossy().into_owned(),
            line: line.line_number().unwrap_or_default(),
            text: excerpt(line.bytes(), found.map_or(0, |found| found.start())),
            before: std::mem::take(&mut self.before),
            after: Vec::new(),
        });
        Ok(self.matches.len() <= self.limit)
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext) -> io::Result<bool> {
        let text = excerpt(line.bytes(), 0);
        match (line.kind(), self.matches.last_mut()) {
            (grep_searcher::SinkContextKind::After, Some(last)) => last.after.push(text),
            _ => self.before.push(text),
        }
        Ok(true)
    }
}

/// The line without its ending, or if it is long, the part around `focus`.
fn excerpt(line: &[u8], focus: usize) -> String {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    let start = focus.saturating_sub(LINE_BYTES / 4).min(line.len().saturating_sub(LINE_BYTES));
    let end = character_start(line, line.len().min(start + LINE_BYTES));
    let start = character_start(line, start);
    let mark = |cut: bool| if cut { "…" } else { "" };
    format!(
        "{}{}{}",
        mark(start > 0),
        String::from_utf8_lossy(&line[start..end]),
        mark(end < line.len())
    )
}
