//! Output that honours `NO_COLOR` and closed pipes, and lets no text drive the terminal.

use std::io;
use std::io::Write;
use std::sync::Mutex;

use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use crate::base::text;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const ADDED: Style = AnsiColor::Green.on_default();
pub const REMOVED: Style = AnsiColor::Red.on_default();
pub const ALERT: Style = AnsiColor::Yellow.on_default();

pub fn seat_style(seat: usize) -> Style {
    use AnsiColor::{Blue, Cyan, Green, Magenta, Red, Yellow};
    let colours = [Cyan, Magenta, Green, Yellow, Blue, Red];
    colours[seat % colours.len()].on_default().bold()
}

/// Standard output. After a failed write it goes quiet and cancels `closed`, so that nobody pays
/// for turns that nobody reads.
pub struct Out {
    stream: anstream::Stdout,
    closed: CancellationToken,
    error: Option<io::Error>,
}

impl Out {
    pub fn new(closed: CancellationToken) -> Self {
        Self { stream: anstream::stdout(), closed, error: None }
    }

    pub fn put(&mut self, style: Style, text: &str) {
        self.write(format_args!("{style}{}{style:#}", text::printable(text)));
    }

    pub fn line(&mut self, style: Style, text: &str) {
        self.write(format_args!("{style}{}{style:#}\n", text::printable(text)));
    }

    pub fn json(&mut self, value: impl Serialize) {
        self.write_json(serde_json::to_string_pretty(&value));
    }

    pub fn json_line(&mut self, value: impl Serialize) {
        self.write_json(serde_json::to_string(&value));
    }

    fn write_json(&mut self, json: serde_json::Result<String>) {
        match json {
            Ok(json) => self.emit(&(inert_json(json) + "\n")),
            Err(error) => self.error = Some(error.into()),
        }
    }

    /// Text that is already styled and safe.
    pub fn write(&mut self, text: std::fmt::Arguments) {
        self.emit(&text.to_string());
    }

    fn emit(&mut self, text: &str) {
        hide_progress();
        if self.error.is_some() {
            return;
        }
        // The stream that strips styles writes piece by piece, which is slow for a long text.
        let written = if text.contains('\x1b') {
            self.stream.write_all(text.as_bytes())
        } else {
            io::stdout().write_all(text.as_bytes())
        };
        if let Err(error) = written.and_then(|()| self.stream.flush()) {
            self.error = Some(error);
            self.closed.cancel();
        }
    }

    /// A closed pipe is no error; a full disk is.
    pub fn finish(self) -> io::Result<()> {
        hide_progress();
        self.error.filter(|error| error.kind() != io::ErrorKind::BrokenPipe).map_or(Ok(()), Err)
    }
}

/// JSON leaves these raw, and terminals and line readers act on them.
pub fn inert_json(json: String) -> String {
    // Each of them starts with one of these bytes.
    if memchr::memchr3(0x7f, 0xc2, 0xe2, json.as_bytes()).is_none() {
        return json;
    }
    let mut inert = String::with_capacity(json.len());
    for c in json.chars() {
        match c {
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' => {
                inert += &format!("\\u{:04x}", u32::from(c))
            }
            c => inert.push(c),
        }
    }
    inert
}

/// There is one terminal, and whatever else is printed must first take the bar off it.
static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);
/// Smaller jobs are over before a bar could be read.
const LONG_JOB_ITEMS: usize = 200;

/// Draws only on a terminal.
pub fn show_progress(job: &str, done: usize, total: usize) {
    if total >= LONG_JOB_ITEMS || job == crate::engine::ASKING {
        let mut bar = crate::os::lock::locked(&BAR);
        let bar = bar.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}");
            ProgressBar::new(0).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        });
        if bar.message() != job {
            bar.set_length(total as u64);
            bar.set_message(job.to_owned());
        }
        bar.set_position(done as u64);
    }
}

pub fn hide_progress() {
    if let Some(bar) = crate::os::lock::locked(&BAR).take() {
        bar.finish_and_clear();
    }
}

pub fn has_colour() -> bool {
    anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never
}

/// Progress and hints, on standard error.
pub fn tell(text: &str) {
    hide_progress();
    to_stderr(format_args!("{DIM}{}{DIM:#}\n", text::printable(text)));
}

/// As [`tell`], for what the user needs to see.
pub fn say(text: &str) {
    to_stderr(format_args!("{}\n", text::printable(text)));
}

pub fn note(text: &str) {
    labelled(AnsiColor::Cyan.on_default(), "note", text);
}

pub fn warn(text: &str) {
    labelled(ALERT, "warning", text);
}

pub fn error(text: &str) {
    labelled(REMOVED, "error", text);
}

fn labelled(style: Style, label: &str, text: &str) {
    hide_progress();
    let style = style.bold();
    to_stderr(format_args!(
        "{style}{label}:{style:#} {}\n",
        text::inert_in_ci(&text::printable(text))
    ));
}

/// Pads every column but the last to its widest cell.
pub fn table(out: &mut Out, header: &[&str], rows: &[Vec<(Style, String)>]) {
    let width = |column: usize| {
        rows.iter()
            .map(|row| row[column].1.chars().count())
            .chain([header[column].len()])
            .max()
            .unwrap_or(0)
    };
    let widths: Vec<usize> = (0..header.len() - 1).map(width).collect();
    let header = header.iter().map(|title| (BOLD, (*title).to_owned())).collect();
    let (mut text, has_colour) = (String::new(), has_colour());
    for row in std::iter::once(&header).chain(rows) {
        for (column, (style, cell)) in row.iter().enumerate() {
            let cell = text::printable(cell);
            text +=
                &if has_colour { format!("{style}{cell}{style:#}").into() } else { cell.clone() };
            match widths.get(column) {
                Some(width) => text.extend(std::iter::repeat_n(
                    ' ',
                    width.saturating_sub(cell.chars().count()) + 2,
                )),
                None => text.push('\n'),
            }
        }
    }
    out.emit(&text);
}

/// Leaves the cursor after it, for the answer.
pub fn prompt(text: &str) {
    to_stderr(format_args!("{text}"));
}

fn to_stderr(text: std::fmt::Arguments) {
    // This is where a failure would be reported.
    let _ = anstream::stderr().write_fmt(text);
}
