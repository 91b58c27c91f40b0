//! `diff`: two sessions in two columns.

use anstyle::Style;
use console::measure_text_width;

use super::terminal::{ADDED, BOLD, DIM, PLAIN, REMOVED};
use super::{Shell, terminal};
use crate::base::text;
use crate::engine::{Result, SessionRef};
use crate::projection::compare::{Side, word_changes};
use crate::projection::transcript;
use crate::report::compare::{Diff, Parting, TurnPair};
use crate::session::Message;

const PIPED_WIDTH: usize = 160;
const NARROWEST_COLUMN: usize = 20;
const GUTTER: &str = " │ ";

/// Stretches of a text, each with the style that marks whether the other side has it too.
type Stretches = Vec<(Style, String)>;

impl Shell {
    pub fn diff(&mut self, a: &str, b: &str) -> Result<()> {
        let (a, b) = (
            self.engine.sessions.read(&self.caller, SessionRef::any(a))?,
            self.engine.sessions.read(&self.caller, SessionRef::any(b))?,
        );
        let comparison = a.compare(&b);
        if self.json {
            let turns: Vec<_> =
                comparison.rows.iter().map(|row| TurnPair::of(row, |text| text)).collect();
            self.out.json(Diff { parting: Parting::of([&a, &b], &comparison), turns });
            return Ok(());
        }
        let shared = text::counted(comparison.shared_messages, "message");
        self.out.line(
            PLAIN,
            &match (comparison.shared_events, comparison.rows.is_empty()) {
                (0, _) => "They share no events.".into(),
                (_, true) => format!("They have the same {shared}."),
                (seq, false) => format!("They share {shared}, and part after event {seq}."),
            },
        );
        let width = console::Term::stdout()
            .size_checked()
            .map_or(PIPED_WIDTH, |(_, columns)| columns.into());
        let column = (width.saturating_sub(measure_text_width(GUTTER)) / 2).max(NARROWEST_COLUMN);
        self.out.line(PLAIN, "");
        self.columns(
            [&a, &b].map(|view| vec![(BOLD, view.session().overview.id.to_string())]),
            column,
        );
        for row in &comparison.rows {
            self.out.line(DIM, &format!("{0}─┼─{0}", "─".repeat(column)));
            self.columns(row.map(|message| message.map(heading).unwrap_or_default()), column);
            self.columns(texts(row), column);
        }
        Ok(())
    }

    fn columns(&mut self, sides: [Stretches; 2], width: usize) {
        let [left, right] = sides.map(|runs| wrap(&runs, width));
        for index in 0..left.len().max(right.len()) {
            let [left, right] =
                [&left, &right].map(|lines| lines.get(index).map_or("", String::as_str));
            let padding = " ".repeat(width.saturating_sub(measure_text_width(left)));
            self.out.write(format_args!("{left}{padding}{DIM}{GUTTER}{DIM:#}{right}\n"));
        }
    }
}

fn heading(message: &Message) -> Stretches {
    let model = message.turn().map(|turn| format!(" ({})", turn.asked.target)).unwrap_or_default();
    vec![(BOLD, transcript::heading(message)), (DIM, format!("{model} #{}", message.seq))]
}

/// Changes show in colour or, where there is none, in git's marks.
fn texts(row: &[Option<&Message>; 2]) -> [Stretches; 2] {
    let [left, right] = row.map(|message| message.map_or("", Message::text));
    let runs = word_changes(left, right);
    let is_marked = !terminal::has_colour() && row.iter().all(Option::is_some);
    [(Side::Left, REMOVED), (Side::Right, ADDED)].map(|(own, style)| {
        let shown = runs.iter().filter(|(side, _)| [own, Side::Both].contains(side));
        shown
            .map(|(side, text)| {
                (
                    if *side == own { style } else { PLAIN },
                    if is_marked { side.mark(text) } else { text.clone() },
                )
            })
            .collect()
    })
}

/// Styled lines no wider than `width`, broken after blanks where there are any.
fn wrap(runs: &Stretches, width: usize) -> Vec<String> {
    let (mut lines, mut used) = (Vec::<String>::new(), 0);
    for (style, run) in runs {
        for word in text::printable(run).replace('\t', "    ").split_inclusive([' ', '\n']) {
            let bare = word.trim_end();
            let pieces: Vec<&str> = if measure_text_width(bare) > width {
                bare.split_inclusive(|_| true).collect()
            } else {
                vec![bare]
            };
            for piece in pieces {
                if lines.is_empty() || used + measure_text_width(piece) > width {
                    lines.push(String::new());
                    used = 0;
                }
                if let Some(line) = lines.last_mut() {
                    *line += &format!("{style}{piece}{style:#}");
                }
                used += measure_text_width(piece);
            }
            if word.ends_with('\n') {
                lines.push(String::new());
                used = 0;
            } else if word.ends_with(' ') {
                if used < width
                    && let Some(line) = lines.last_mut()
                {
                    line.push(' ');
                }
                used += 1;
            }
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wraps_by_display_width() {
        let runs = vec![(PLAIN, "one two three\n\n資金調達の時".to_owned())];
        assert_eq!(wrap(&runs, 7), ["one two", "three", "", "資金調", "達の時"]);
    }
}
