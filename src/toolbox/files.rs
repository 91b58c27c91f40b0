//! `read_file` and `list_files`.

use globset::{GlobBuilder, GlobMatcher};

use super::own::Job;
use super::{page, without_secrets};
use crate::base::{limits, text};
use crate::model::{Media, MediaKind, ToolResult};
use crate::setup::config::slashed;

pub fn read(job: &Job) -> Result<ToolResult, String> {
    let relative = job.view.existing(job.arguments.path())?;
    content(job, &slashed(&relative), &job.view.read(&relative)?)
}

/// The lines that are asked for, or the image or PDF that it is.
pub fn content(job: &Job, name: &str, bytes: &[u8]) -> Result<ToolResult, String> {
    if let Some(kind) = MediaKind::of(bytes) {
        limits::MEDIA.check(name, bytes.len()).map_err(|over| over.to_string())?;
        let said = ToolResult::text(format!("{name} is {}.", kind.noun()));
        return Ok(ToolResult { media: Vec::from_iter(Media::new(name, bytes)), ..said });
    }
    let decoded = text::decode_any(bytes).map_err(|_| format!("{name} is binary."))?;
    let whole = without_secrets(&job.view.config, &decoded.text);
    page::numbered(&whole, job.arguments.lines(), job.room).map(ToolResult::text)
}

pub fn list(job: &Job) -> Result<ToolResult, String> {
    let (view, filter) = (&job.view, NameFilter::of(job)?);
    let walk = view.walk(&view.existing(job.arguments.path())?).sort_by_file_name(Ord::cmp).build();
    let entries = walk.flatten().take_while(|_| !job.stop.is_cancelled());
    let files = entries.filter(|entry| entry.file_type().is_some_and(|it| !it.is_dir()));
    let names = files.filter_map(|entry| view.relative(entry.path()).map(slashed));
    let page = page::from_offset(
        names.filter(|name| filter.admits(name)),
        job.arguments.offset(),
        job.room,
    );
    Ok(ToolResult::text(if page.is_empty() { "There are no such files.".into() } else { page }))
}

/// The argument `glob`. It fits the end of a path, so `*.rs` is any Rust file. A `!` before it
/// turns it round.
pub struct NameFilter(Option<(GlobMatcher, bool)>);

impl NameFilter {
    pub fn of(job: &Job) -> Result<Self, String> {
        let Some(given) = job.arguments.text("glob").map(str::trim) else { return Ok(Self(None)) };
        let glob = given.trim_start_matches('!').trim_start_matches("./").replace(", ", ",");
        let glob = if glob.contains('{') || !glob.contains(',') {
            format!("**/{glob}")
        } else {
            format!("**/{{{glob}}}")
        };
        let glob = GlobBuilder::new(&glob).literal_separator(true).build();
        let glob = glob.map_err(|error| format!("`glob` is not valid: {}.", error.kind()))?;
        Ok(Self(Some((glob.compile_matcher(), given.starts_with('!')))))
    }

    pub fn admits(&self, name: &str) -> bool {
        self.0.as_ref().is_none_or(|(glob, is_negated)| glob.is_match(name) != *is_negated)
    }
}
