//! A review as text and as Markdown. Nothing that a model or a change has written can start a line.

use std::fmt::Write;

use super::{FindingRow, ReviewResult};
use crate::base::text::{inert_in_ci, one_line, printable};

const PROSE_CHARS: usize = 4000;

impl FindingRow {
    /// Its id, and how it stands with the review before.
    fn tag(&self) -> String {
        let history = self.history.map(|it| format!(", {}", it.replace('_', " ")));
        format!("{}{}", one_line(&self.id, 40), history.unwrap_or_default())
    }

    fn paragraphs(&self) -> impl Iterator<Item = (&'static str, String)> {
        let also = self.also.iter().map(|it| ("Also", it));
        let all = [("Why", &self.why)]
            .into_iter()
            .chain(also)
            .chain(self.fix.iter().map(|it| ("Fix", it)));
        all.filter(|(_, text)| !text.is_empty())
            .map(|(label, text)| (label, one_line(text, PROSE_CHARS)))
    }
}

impl ReviewResult {
    pub(super) fn closed_lines(&self) -> impl Iterator<Item = String> {
        let gone = self
            .rest
            .gone
            .iter()
            .map(|it| format!("Gone: {}: {} ({}; {})", it.path, it.title, it.id, it.why));
        // Such a finding does not come back, but its dismissal may have come with the change.
        let dismissed = self.rest.dismissed.iter().map(|it| {
            format!(
                "Dismissed: {}: {} ({}, {}; {})",
                it.path,
                it.title,
                it.severity.name(),
                it.id,
                it.why
            )
        });
        gone.chain(dismissed).map(|line| one_line(&line, 600))
    }
}

pub fn text(result: &ReviewResult) -> String {
    let mut out = String::new();
    for finding in &result.findings {
        let (severity, path, title) =
            (finding.severity.name(), one_line(&finding.path, 400), one_line(&finding.title, 200));
        let _ = writeln!(out, "{severity}  {path}:{}  {title}  ({})", finding.line, finding.tag());
        let mark = if finding.removed { '-' } else { '│' };
        printable(&finding.quote)
            .lines()
            .for_each(|line| out.extend(["  ", mark.encode_utf8(&mut [0; 4]), " ", line, "\n"]));
        finding.paragraphs().for_each(|(label, text)| out.extend(["  ", label, ": ", &text, "\n"]));
        let _ = writeln!(out, "  {}\n", one_line(&finding.standing(), PROSE_CHARS));
    }
    out.extend(result.closed_lines().map(|line| line + "\n"));
    inert_in_ci(&format!("{out}{}\n", result.closing_line()))
}

pub fn markdown(result: &ReviewResult) -> String {
    let mut out = String::new();
    for finding in &result.findings {
        let (severity, place) =
            (finding.severity.name(), plain(&format!("{}:{}", finding.path, finding.line)));
        let _ = writeln!(
            out,
            "### {severity}: {}\n\n**{place}** ({})\n",
            plain(&finding.title),
            plain(&finding.tag())
        );
        let longest_run = finding.quote.split(|c| c != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(longest_run.max(2) + 1);
        let quote = printable(&finding.quote);
        [&*fence]
            .into_iter()
            .chain(quote.lines())
            .chain([&*fence])
            .for_each(|line| out.extend(["> ", line, "\n"]));
        finding
            .paragraphs()
            .for_each(|(label, text)| out.extend(["\n**", label, ":** ", &plain(&text), "\n"]));
        let _ = writeln!(out, "\n*{}*\n", plain(&finding.standing()));
    }
    out.extend(result.closed_lines().map(|line| format!("- {}\n", plain(&line))));
    inert_in_ci(format!("{out}\n{}\n", plain(&result.closing_line())).trim_start())
}

/// One line that renders as it reads: no link, image, tag or mention. Code spans stay.
fn plain(text: &str) -> String {
    let text = one_line(text, PROSE_CHARS);
    let has_spans =
        text.matches('`').count().is_multiple_of(2) && !text.contains("``") && !text.contains('|');
    let (mut out, mut is_in_span) = (String::new(), false);
    for c in text.chars() {
        match c {
            '`' if has_spans => is_in_span = !is_in_span,
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '&' | '#' | '~' | '|'
                if !is_in_span =>
            {
                out.push('\\')
            }
            _ => {}
        }
        out.push(c);
        if c == '@' && !is_in_span {
            out.push('\u{200b}');
        }
    }
    out
}
