//! `grep`. All cores find the files that match, and only those on the page are then read whole.

use std::sync::Mutex;

use camino::{Utf8Path, Utf8PathBuf};
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, SearcherBuilder, sinks};
use ignore::WalkState;

use super::files::NameFilter;
use super::own::Job;
use super::{page, without_secrets};
use crate::base::{limits, text};
use crate::model::ToolResult;
use crate::os::lock::locked;
use crate::setup::config::slashed;

const SHOWN_CHARS: usize = 300;

pub fn run(job: &Job) -> Result<ToolResult, String> {
    let pattern = job.arguments.text("pattern").unwrap_or_default();
    let matcher = RegexMatcherBuilder::new().multi_line(true).crlf(true).build(pattern).map_err(|error| {
        format!("`pattern` is not a regular expression: {error}\nPut \\ before a bracket that stands for itself.")
    })?;
    let mut files = files_that_match(job, &matcher)?;
    files.sort();
    let lines = files.iter().flat_map(|file| matches_in(job, &matcher, file));
    let page = page::from_offset(lines, job.arguments.offset(), job.room);
    Ok(ToolResult::text(if page.is_empty() { "Nothing matches.".into() } else { page }))
}

fn files_that_match(job: &Job, matcher: &RegexMatcher) -> Result<Vec<Utf8PathBuf>, String> {
    let (view, filter, found) = (&job.view, &NameFilter::of(job)?, &Mutex::new(Vec::new()));
    view.walk(&view.existing(job.arguments.path())?).build_parallel().run(|| {
        let mut searcher = SearcherBuilder::new();
        searcher.binary_detection(BinaryDetection::quit(0));
        let (mut searcher, matcher) = (
            searcher.line_terminator(grep_matcher::LineTerminator::crlf()).build(),
            matcher.clone(),
        );
        Box::new(move |entry| {
            let file = entry.ok().filter(|entry| entry.file_type().is_some_and(|it| it.is_file()));
            if let Some(file) = file
                && let Some(relative) =
                    view.relative(file.path()).filter(|it| filter.admits(it.as_str()))
                && let Ok(opened) = std::fs::File::open(file.path())
            {
                let first = sinks::Bytes(|_, _| {
                    locked(found).push(relative.to_owned());
                    Ok(false)
                });
                let start = std::io::Read::take(opened, limits::RANGED_FILE.max as u64);
                // A file that cannot be read has no match.
                let _ = searcher.search_reader(&matcher, start, first);
            }
            if job.stop.is_cancelled() { WalkState::Quit } else { WalkState::Continue }
        })
    });
    Ok(std::mem::take(&mut locked(found)))
}

/// In the masked text, so that no pattern can spell out a credential.
fn matches_in(job: &Job, matcher: &RegexMatcher, file: &Utf8Path) -> Vec<String> {
    let name = slashed(file);
    let bytes = match job.view.read(file) {
        Ok(bytes) if !job.stop.is_cancelled() => bytes,
        other => return Vec::from_iter(other.err()),
    };
    let text = text::decode_any(&bytes)
        .map(|it| without_secrets(&job.view.config, &it.text))
        .unwrap_or_default();
    let shown = |(number, line): (usize, &str)| {
        let at = matcher.find(line.as_bytes()).ok()??.start();
        let from = if line.len() > SHOWN_CHARS {
            line.floor_char_boundary(at.saturating_sub(SHOWN_CHARS / 3))
        } else {
            0
        };
        Some(format!(
            "{name}:{number}: {}{}",
            if from > 0 { "…" } else { "" },
            text::clip(&line[from..], SHOWN_CHARS)
        ))
    };
    // No page has more lines than bytes.
    (1..)
        .zip(text.lines())
        .filter_map(shown)
        .take(job.arguments.offset().saturating_add(job.room))
        .collect()
}
