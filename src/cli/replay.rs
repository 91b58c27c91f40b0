//! `replay`: a session played back from its log alone.

use std::io::IsTerminal;
use std::time::Duration;

use super::Shell;
use super::args::Replay;
use super::narrator::Narrator;
use super::terminal::tell;
use crate::base::time::Time;
use crate::engine::Result;
use crate::report::request::Replayed;
use crate::session::Entry;

/// A session that was left overnight should not keep its audience waiting.
const LONGEST_RECORDED_GAP: Duration = Duration::from_secs(60);

impl Shell {
    pub fn replay(&mut self, args: &Replay) -> Result<()> {
        let (session, damage) =
            self.engine.sessions.recall(&self.caller, &args.source, args.until)?;
        let mut narrator = Narrator::for_replay(args);
        if !self.json {
            Narrator::header(&mut self.out, &session);
        }
        let mut previous: Option<Time> = None;
        let mut is_stepping = args.step;
        if is_stepping && std::io::stdin().is_terminal() {
            tell("Press a key for each next turn; q quits.");
        }
        for entry in &session.timeline {
            let message = match entry {
                Entry::Message(index) => Some(&session.messages[*index]),
                _ => None,
            };
            if let Some(turn) = message.filter(|message| message.turn().is_some()) {
                match (previous.replace(turn.at), args.speed) {
                    (Some(_), _) if is_stepping => match self.read_key()? {
                        Some('q' | 'Q') => return Ok(()),
                        key => is_stepping = key.is_some(),
                    },
                    (Some(previous), Some(speed)) => self.sleep(pause(previous, turn.at, speed)),
                    _ => {}
                }
            }
            if self.engine.runtime.is_unwanted(&self.caller) {
                return Ok(());
            }
            if !self.json {
                narrator.entry(&mut self.out, &session, entry);
            } else if let Some(message) = message
                && let Some(turn) = message.turn()
            {
                let has_prompt = args.prompts && !turn.asked.target.is_live();
                let request = has_prompt.then(|| session.request_as_sent(&turn.asked, &turn.reply));
                self.out.json_line(Replayed::turn(message).asked_with(request));
            } else if let Entry::Step(index) = entry {
                let step = &session.steps.taken[*index];
                let request =
                    args.prompts.then(|| session.request_as_sent(&step.asked, &step.reply));
                self.out.json_line(Replayed::step(&session, step).asked_with(request));
            }
        }
        damage.map_or(Ok(()), Err)
    }

    /// `None` at the end of input. From a pipe, a line stands for a key.
    fn read_key(&self) -> Result<Option<char>> {
        let terminal = [console::Term::stderr(), console::Term::stdout()]
            .into_iter()
            .find(console::Term::is_term);
        match terminal {
            Some(terminal) if std::io::stdin().is_terminal() => Ok(match terminal.read_key_raw() {
                Ok(console::Key::Char(key)) => Some(key),
                Ok(console::Key::CtrlC | console::Key::Escape) | Err(_) => Some('q'),
                Ok(_) => Some(' '),
            }),
            _ => Ok(self.read_line()?.and_then(|line| line.chars().next())),
        }
    }

    fn sleep(&self, pause: Duration) {
        self.engine.runtime.block_on(async {
            self.engine.runtime.shutdown().run_until_cancelled(tokio::time::sleep(pause)).await
        });
    }
}

fn pause(previous: Time, next: Time, speed: f64) -> Duration {
    let recorded =
        Duration::from_millis((next.millis() - previous.millis()).try_into().unwrap_or(0));
    Duration::try_from_secs_f64(recorded.min(LONGEST_RECORDED_GAP).as_secs_f64() / speed)
        .unwrap_or(Duration::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_follow_the_record_within_reason() {
        let after =
            |millis, speed| pause(Time::from_millis(1000), Time::from_millis(millis), speed);
        assert_eq!(after(9000, 4.0), Duration::from_secs(2));
        assert_eq!(after(86_400_000, 2.0), Duration::from_secs(30));
        assert_eq!(after(0, 1.0), Duration::ZERO);
    }
}
