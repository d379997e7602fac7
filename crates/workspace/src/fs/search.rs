//! `search_files`: searches file contents on all cores, and returns the matches in path order.

mod collector;
mod skipped;
mod text;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use grep_regex::RegexMatcherBuilder;
use grep_searcher::SearcherBuilder;
use parking_lot::Mutex;
use wharfd_protocol::tools::{Match, Matches, SearchFiles};

use self::collector::Collector;
use self::skipped::Skipped;
use self::text::Text;
use super::jail::Jail;
use super::walk::Walk;
use crate::error::{ErrorKind, Result};
use crate::threads;

/// A file with a longer line is searched up to that line, and the result marked truncated.
const LONGEST_LINE: usize = 32 << 20;
/// The size of a match in a result, excluding its path and lines.
const MATCH_BYTES: usize = 30;
/// How many files a thread takes from the walk at a time, so that threads seldom wait for its lock.
const BATCH: usize = 32;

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

    // A thread always finishes its batch, so the searched files are a prefix of the walk.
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
                let searched = match text.whole() {
                    Some(whole) => searcher.search_slice(&matcher, whole, &mut sink),
                    None => searcher.search_reader(&matcher, &mut text, &mut sink),
                };
                if searched.is_err() {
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

fn size(found: &Match) -> usize {
    let lines = found.before.iter().chain(&found.after).chain([&found.path, &found.text]);
    MATCH_BYTES + lines.map(|line| line.len() + 3).sum::<usize>()
}

#[cfg(test)]
mod tests;
