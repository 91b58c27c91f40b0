//! Prints a session for a person, each entry once, with text appearing as it is written.

use ulid::Ulid;

use super::terminal;
use super::terminal::{ADDED, BOLD, DIM, Out, PLAIN, REMOVED, seat_style};
use crate::engine::Progress;
use crate::model::Reply;
use crate::projection::transcript;
use crate::provider::StreamEvent;
use crate::report;
use crate::session::{Asked, Entry, Message, Origin, Session, Step};

/// Text is indented under its speaker, so that none of it can pass for a speaker's line.
const INDENT: &str = "  ";

/// Prints a session's timeline, and the text of its turns as that arrives.
pub struct Narrator {
    /// How many entries of the timeline have been dealt with.
    told: usize,
    speaking: Option<Speaking>,
    /// The caller is at this terminal, and learns of its own messages and errors otherwise.
    is_driver: bool,
    /// Several seats were asked at once, so each is printed when it is whole.
    is_in_batch: bool,
    is_numbered: bool,
    shows_prompts: bool,
    /// The seat under whose name the last thing printed was a step.
    looking: Option<usize>,
    section: Option<String>,
    at_line_start: bool,
}

/// A turn in flight, and how much of it is on the screen.
struct Speaking {
    turn: Ulid,
    seat: usize,
    written: String,
    shown: String,
}

impl Narrator {
    pub fn from_the_start() -> Self {
        Self {
            told: 0,
            speaking: None,
            is_driver: false,
            is_in_batch: false,
            is_numbered: false,
            shows_prompts: false,
            section: None,
            looking: None,
            at_line_start: true,
        }
    }

    /// For a run that this process is about to drive.
    pub fn from_now(session: &Session) -> Self {
        Self { told: session.timeline.len(), is_driver: true, ..Self::from_the_start() }
    }

    /// Shows each message's event number, which `--until` and `fork --at` take.
    pub fn for_replay(args: &super::args::Replay) -> Self {
        Self { is_numbered: true, shows_prompts: args.prompts, ..Self::from_the_start() }
    }

    pub fn header(out: &mut Out, session: &Session) {
        let overview = &session.overview;
        if let Some(title) = &overview.title {
            out.line(BOLD, title);
        }
        out.line(BOLD, &crate::base::text::one_line(&session.topic, 200));
        out.line(DIM, &format!("{}, started {}", overview.id, overview.started_at.to_minute()));
    }

    pub fn observe(&mut self, out: &mut Out, progress: Progress, session: &Session) {
        match progress {
            Progress::Recorded => {
                self.catch_up(out, session);
                let open: Vec<&Asked> =
                    session.model_turns().filter(|asked| asked.brief.compacts.is_none()).collect();
                match (&open[..], &self.speaking) {
                    ([], _) => self.is_in_batch &= session.steps.unfinished().next().is_some(),
                    ([asked], None) if !self.is_in_batch => self.announce(out, session, asked),
                    (batch @ [_, _, ..], _) if !std::mem::replace(&mut self.is_in_batch, true) => {
                        let names: Vec<_> =
                            batch.iter().map(|asked| session.seat_name(asked.seat)).collect();
                        terminal::tell(&format!("\nAsking {} in parallel.", names.join(", ")));
                    }
                    _ => {}
                }
            }
            Progress::Streamed { seat, news: StreamEvent::Text(text) } => {
                if let Some(speaking) =
                    self.speaking.as_mut().filter(|speaking| speaking.seat == seat)
                {
                    speaking.written.push_str(text);
                    // A steering line is not part of the message, so what may become one is held back.
                    let end = session.overview.format.rules().certain_len(&speaking.written);
                    let new =
                        speaking.written.get(speaking.shown.len()..end).unwrap_or("").to_owned();
                    speaking.shown.push_str(&new);
                    self.indented(out, &new);
                }
            }
            Progress::Streamed { seat, news: StreamEvent::Retrying { cause, wait } } => {
                self.end_line(out);
                self.speaking
                    .iter_mut()
                    .for_each(|speaking| (speaking.written, speaking.shown) = Default::default());
                let name = session.seat_name(seat);
                terminal::warn(&format!(
                    "{cause} Asking {name} again in {:.1} s.",
                    wait.as_secs_f64()
                ));
            }
            Progress::Waiting => {}
        }
    }

    /// Prints what is new. Whatever arrived during a turn that is being shown waits for its end.
    pub fn catch_up(&mut self, out: &mut Out, session: &Session) {
        if self
            .speaking
            .as_ref()
            .is_some_and(|speaking| session.open_turn_with(speaking.turn).is_some())
        {
            return;
        }
        let spoken = self.speaking.take();
        let is_spoken = |message: &Message| {
            message
                .turn()
                .zip(spoken.as_ref())
                .is_some_and(|(turn, spoken)| turn.asked.id == spoken.turn)
        };
        if let (Some(message), Some(spoken)) =
            (session.messages.iter().rfind(|message| is_spoken(message)), &spoken)
        {
            let steering = message.turn().and_then(|turn| turn.steering.as_ref());
            let was_shown = steering.is_some() && spoken.shown.starts_with(message.text());
            let rest = match message.text().strip_prefix(&spoken.shown) {
                Some(rest) => rest,
                None if was_shown => "",
                None => {
                    self.end_line(out);
                    out.line(DIM, "(That included reasoning. The reply is:)");
                    message.text()
                }
            };
            self.indented(out, rest);
        }
        self.end_line(out);
        for entry in session.timeline.iter().skip(self.told) {
            match entry {
                Entry::Message(index) if is_spoken(&session.messages[*index]) => {
                    self.looking = None;
                    notes(out, session, entry)
                }
                Entry::TurnFailed(index)
                    if self.is_driver && !session.failures[*index].how.excused => {}
                entry => self.entry(out, session, entry),
            }
        }
        self.told = session.timeline.len();
    }

    fn step(&mut self, out: &mut Out, session: &Session, step: &Step) {
        self.open_section(out, step.section.clone());
        if self.looking.replace(step.asked.seat) != Some(step.asked.seat) {
            speaker(out, session, &step.asked);
            out.line(PLAIN, "");
        }
        self.prompt(out, session, &step.asked, &step.reply);
        let number = if self.is_numbered { format!(" #{}", step.seq) } else { String::new() };
        out.line(DIM, &format!("{INDENT}· {}{number}", step.line()));
    }

    fn prompt(&self, out: &mut Out, session: &Session, asked: &Asked, reply: &Reply) {
        if !self.shows_prompts || asked.target.is_live() {
            return;
        }
        for sent in report::request::prompt(&session.request_as_sent(asked, reply)) {
            out.line(DIM, &format!("{INDENT}┌ {}", sent.role));
            let calls =
                sent.tool_calls.iter().map(|call| format!("\n{} {}", call.name, call.arguments));
            let media = sent.media.iter().map(|media| format!("\n[media/{}]", media.file_name()));
            let whole =
                String::from_iter([sent.content.clone()].into_iter().chain(calls).chain(media));
            crate::base::text::printable(&whole)
                .lines()
                .for_each(|line| out.line(DIM, &format!("{INDENT}│ {line}")));
        }
        out.line(DIM, &format!("{INDENT}└ reply"));
    }

    pub fn entry(&mut self, out: &mut Out, session: &Session, entry: &Entry) {
        if let Entry::Step(index) = entry {
            return self.step(out, session, &session.steps.taken[*index]);
        }
        let looking = self.looking.take().filter(|_| !self.is_numbered);
        if let Entry::Message(index) = entry {
            let message = &session.messages[*index];
            if self.is_driver && matches!(message.origin, Origin::Caller(_)) {
                return;
            }
            self.open_section(out, transcript::section(message));
            if message.turn().is_none_or(|turn| looking != Some(turn.asked.seat)) {
                match message.turn() {
                    Some(turn) => speaker(out, session, &turn.asked),
                    None => out.put(BOLD, &format!("\n{}", transcript::heading(message))),
                }
                out.line(
                    DIM,
                    &if self.is_numbered { format!(" #{}", message.seq) } else { String::new() },
                );
            }
            if let Some(turn) = message.turn() {
                self.prompt(out, session, &turn.asked, &turn.reply);
            }
            self.indented(out, message.text());
            self.end_line(out);
        }
        notes(out, session, entry);
        for line in transcript::persona_diff(session, entry).iter().flat_map(|diff| diff.lines()) {
            let style = [('+', ADDED), ('-', REMOVED)]
                .into_iter()
                .find(|(mark, _)| line.starts_with(*mark));
            out.line(style.map_or(DIM, |(_, style)| style), &format!("{INDENT}{line}"));
        }
    }

    fn announce(&mut self, out: &mut Out, session: &Session, asked: &Asked) {
        self.open_section(out, session.section(asked));
        if self.looking.replace(asked.seat) != Some(asked.seat) || asked.previous_step().is_none() {
            speaker(out, session, asked);
            out.line(PLAIN, "");
        }
        self.speaking = Some(Speaking {
            turn: asked.id,
            seat: asked.seat,
            written: String::new(),
            shown: String::new(),
        });
    }

    fn open_section(&mut self, out: &mut Out, section: Option<String>) {
        if let Some(name) = &section
            && section != self.section
        {
            out.line(DIM, &format!("\n── {name} ──"));
            self.section = section;
        }
    }

    pub fn indented(&mut self, out: &mut Out, text: &str) {
        let mut indented = String::new();
        for line in crate::base::text::printable(text).split_inclusive('\n') {
            if self.at_line_start && line != "\n" {
                indented.push_str(INDENT);
            }
            indented.push_str(line);
            self.at_line_start = line.ends_with('\n');
        }
        out.put(PLAIN, &indented);
    }

    pub fn end_line(&mut self, out: &mut Out) {
        if !std::mem::replace(&mut self.at_line_start, true) {
            out.line(PLAIN, "");
        }
    }
}

fn speaker(out: &mut Out, session: &Session, asked: &Asked) {
    out.put(
        seat_style(asked.seat),
        &format!("\n{}", crate::base::text::one_line(session.seat_name(asked.seat), 200)),
    );
    out.put(DIM, &format!(" ({})", crate::base::text::one_line(&asked.target.to_string(), 200)));
}

fn notes(out: &mut Out, session: &Session, entry: &Entry) {
    for note in transcript::notes(session, entry) {
        out.line(DIM, &format!("\n({})", crate::base::text::one_line(&note, 1000)));
    }
}
