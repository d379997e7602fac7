//! Searching file contents on all cores, with the matches in path order.

mod text;

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use parking_lot::Mutex;
use wharfd_protocol::text::character_start;
use wharfd_protocol::tools::{Match, Matches, SearchFiles};

use self::text::Text;
use super::jail::Jail;
use super::walk::Walk;
use crate::error::{ErrorKind, Result};
use crate::threads;

/// How much of a long line is shown, around its match.
const LINE_BYTES: usize = 400;
/// A file with a longer line is searched up to that line, and the result marked truncated.
const LONGEST_LINE: usize = 32 << 20;
/// What a match takes up in a result, apart from its texts.
const MATCH_BYTES: usize = 30;
/// Files taken from the walk at a time, so that threads seldom wait for it.
const BATCH: usize = 32;
/// How many of the files that were not searched a hint names.
const MOST_NAMED: usize = 10;

pub(crate) fn search(jail: &Jail, request: SearchFiles) -> Result<Matches> {
    let matcher = RegexMatcherBuilder::new()
        .case_insensitive(request.ignore_case == Some(true))
        .multi_line(true)
        .crlf(true)
        .line_terminator(Some(b'\n'))
        .build(&request.pattern)
        .map_err(|error| ErrorKind::Invalid.because(format!("pattern: {error}")))?;
    let mut files = Walk::new(jail, request.path, request.glob.as_deref(), None)?;
    let walk = Mutex::new(files.by_ref().enumerate());
    // No more than this many matches fit in a result.
    let limit = request.limit.unwrap_or(100).min(jail.result_bytes / MATCH_BYTES);
    let context = request.context.unwrap_or(0);

    // A batch that was taken is always finished, so what is found is a prefix of the walk.
    let found = Mutex::new(Vec::new());
    let count = AtomicUsize::new(0);
    let gave_up = AtomicBool::new(false);
    let skipped = Mutex::new(Skipped::default());
    let cut_short = Mutex::new(Skipped::default());
    threads::on_each(|| {
        let matcher = matcher.clone();
        let mut searcher = SearcherBuilder::new()
            .heap_limit(Some(LONGEST_LINE))
            .before_context(context)
            .after_context(context)
            .build();
        while count.load(Ordering::Relaxed) <= limit {
            let batch: Vec<_> = walk.lock().by_ref().take(BATCH).collect();
            if batch.is_empty() {
                break;
            }
            for (order, path) in batch {
                let mut text = match Text::open(jail, &path) {
                    Ok(text) => text,
                    Err(why) => {
                        skipped.lock().add(path, why);
                        continue;
                    }
                };
                let mut sink = Collector::new(&path, &matcher, limit);
                if searcher.search_reader(&matcher, &mut text, &mut sink).is_err() {
                    if text.turns_binary {
                        cut_short.lock().add(path.clone(), "binary");
                    } else {
                        gave_up.store(true, Ordering::Relaxed);
                    }
                }
                if !sink.matches.is_empty() {
                    count.fetch_add(sink.matches.len(), Ordering::Relaxed);
                    found.lock().push((order, sink.matches));
                }
            }
        }
    });

    let mut found = found.into_inner();
    found.sort_unstable_by_key(|(order, _)| *order);
    let mut bytes = 0;
    let fits = |found: &Match| {
        let room = bytes < jail.result_bytes;
        bytes += size(found);
        room
    };
    let all = found.into_iter().flat_map(|(_, matches)| matches);
    let matches: Vec<_> = all.take(limit).take_while(fits).collect();
    let truncated = matches.len() < count.into_inner() || gave_up.into_inner();
    let mut hints = Vec::from_iter(cut_short.into_inner().hint("Searched only in part"));
    if matches.is_empty() {
        hints.extend(skipped.into_inner().hint("Not searched"));
        hints.extend(files.why_empty()?.or(files.ignored_hint()));
    }
    Ok(Matches { matches, truncated, hint: (!hints.is_empty()).then(|| hints.join(". ")) })
}

/// Files that were not searched, or not to their end.
#[derive(Default)]
struct Skipped {
    count: usize,
    /// The first few, each with its reason.
    first: BTreeSet<(PathBuf, &'static str)>,
}

impl Skipped {
    fn add(&mut self, path: PathBuf, why: &'static str) {
        self.count += 1;
        self.first.insert((path, why));
        if self.first.len() > MOST_NAMED {
            self.first.pop_last();
        }
    }

    fn hint(self, heading: &str) -> Option<String> {
        let named = self.first.iter().map(|(path, why)| format!("{} ({why})", path.display()));
        let more = self.count - self.first.len();
        let all: Vec<_> = named.chain((more > 0).then(|| format!("and {more} more"))).collect();
        (self.count > 0).then(|| format!("{heading}: {}", all.join(", ")))
    }
}

/// Gathers one file's matches, up to one past the limit.
struct Collector<'a> {
    path: &'a Path,
    matcher: &'a RegexMatcher,
    limit: usize,
    before: Vec<String>,
    matches: Vec<Match>,
}

impl<'a> Collector<'a> {
    fn new(path: &'a Path, matcher: &'a RegexMatcher, limit: usize) -> Self {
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

fn size(found: &Match) -> usize {
    let lines = found.before.iter().chain(&found.after).chain([&found.path, &found.text]);
    MATCH_BYTES + lines.map(|line| line.len() + 3).sum::<usize>()
}
