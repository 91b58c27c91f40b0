//! Text that comes by a pipe or from a file, and not in the arguments.

use std::io::IsTerminal;
use std::time::Duration;

use super::Shell;
use super::args::Command;
use super::backlog::BacklogCommand;
use super::commands::CommandsCommand;
use super::connections::ConnectionsCommand;
use super::ideas::IdeasCommand;
use super::inbox::SignalCommand;
use super::library::{AgentCommand, FileCommand};
use super::projects::ProjectsCommand;
use super::review::ReviewCommand;
use crate::base::limits::Limit;
use crate::base::{limits, text};
use crate::engine::{Error, Result};
use crate::os::disk;

pub const DASH: &str = "-";
const STANDARD_INPUT: &str = "standard input";
/// Time for a command before ours in a pipeline to begin. A pipe that was only inherited never does.
const FIRST_BYTE_PATIENCE: Duration = Duration::from_secs(3);

impl Shell {
    /// Puts standard input in the place of a `-` that stands for a text.
    pub(super) fn fill_dash(&mut self, command: &mut Command) -> Result<()> {
        for text in command.texts().into_iter().filter(|text| *text == DASH) {
            *text = self.read_to_send(DASH, limits::MESSAGE)?.trim_end().into();
        }
        Ok(())
    }

    /// A file, or with `-` standard input.
    pub(super) fn read_input(&mut self, path: &str, limit: Limit) -> Result<String> {
        let decoded = match path {
            DASH if std::mem::replace(&mut self.has_read_input, true) => {
                return Err(Error::Invalid(
                    "Only one argument can be `-`: there is one standard input.".into(),
                ));
            }
            DASH => {
                let read =
                    move || disk::read_any_text(std::io::stdin(), STANDARD_INPUT.into(), limit);
                self.interruptibly(read)
                    .ok_or_else(|| Error::Interrupted("Interrupted.".into()))??
            }
            path => self.engine.workspace.read_named_file(path, limit)?,
        };
        if let Some(caveat) = decoded.caveat() {
            self.caller.notify(format!("{} {caveat}.", shown(path)));
        }
        Ok(decoded.text)
    }

    /// As [`Self::read_input`], for text that goes to a model or into a log.
    pub(super) fn read_to_send(&mut self, path: &str, limit: Limit) -> Result<String> {
        let text = self.read_input(path, limit)?;
        Ok(self.caller.masked(shown(path), &text))
    }

    /// `given`, and after it whatever is piped in. A `-` among `files` asks for that too.
    pub(super) fn with_piped(&mut self, given: String, files: &mut Vec<String>) -> Result<String> {
        let is_asked_for = files.extract_if(.., |file| file == DASH).count() > 0;
        if !is_asked_for && (self.has_read_input || !self.is_piped()) {
            return Ok(given);
        }
        let piped = text::without_trailing_blanks(&self.read_to_send(DASH, limits::CONTEXT)?);
        if piped.is_empty() {
            if is_asked_for || is_a_pipe() {
                self.caller.notify("Standard input is empty.");
            }
            return Ok(given);
        }
        let lines = text::counted(piped.lines().count(), "line");
        self.caller.notify(format!("The seats also get the {lines} of standard input."));
        Ok(if given.trim().is_empty() { piped } else { format!("{}\n\n{piped}", given.trim_end()) })
    }

    /// For a command that a loop may run with its list on standard input, and so leaves that unread.
    pub(super) fn tell_of_unread_input(&self, remedy: &str) {
        if !self.has_read_input && has_bytes_waiting() {
            self.caller.notify(format!("Standard input is not read. {remedy}"));
        }
    }

    fn is_piped(&self) -> bool {
        if std::io::stdin().is_terminal() || is_shared_with_a_loop() {
            return false;
        }
        let has_begun = self.interruptibly(|| await_input(FIRST_BYTE_PATIENCE)) == Some(true);
        if !has_begun {
            self.caller.notify(format!(
                "Standard input was silent for {} s, so it is not read. To wait for it, give \
                 `--files -`. To skip the wait, add `< /dev/null`.",
                FIRST_BYTE_PATIENCE.as_secs()
            ));
        }
        has_begun
    }
}

fn shown(path: &str) -> &str {
    if path == DASH { STANDARD_INPUT } else { path }
}

/// It takes no bytes, so what comes later is there for the script that started us.
#[cfg(unix)]
fn await_input(patience: Duration) -> bool {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    let (stdin, patience) = (std::io::stdin(), Timespec::try_from(patience).ok());
    poll(&mut [PollFd::new(&stdin, PollFlags::IN)], patience.as_ref()).is_ok_and(|ready| ready > 0)
}

#[cfg(not(unix))]
fn await_input(patience: Duration) -> bool {
    let (begun, news) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        begun.send(std::io::BufRead::fill_buf(&mut std::io::stdin().lock()).is_ok())
    });
    news.recv_timeout(patience).unwrap_or(false)
}

fn has_bytes_waiting() -> bool {
    #[cfg(unix)]
    return is_a_pipe()
        && await_input(Duration::from_millis(200))
        && rustix::io::ioctl_fionread(std::io::stdin()).is_ok_and(|bytes| bytes > 0);
    #[cfg(not(unix))]
    false
}

fn is_a_pipe() -> bool {
    #[cfg(unix)]
    return rustix::fs::fstat(std::io::stdin())
        .is_ok_and(|it| rustix::fs::FileType::from_raw_mode(it.st_mode).is_fifo());
    #[cfg(not(unix))]
    false
}

/// A file that is read in part, as by `while read line; do …; done < list`, is not meant for us.
fn is_shared_with_a_loop() -> bool {
    #[cfg(unix)]
    return rustix::fs::tell(std::io::stdin()).is_ok_and(|offset| offset > 0);
    #[cfg(not(unix))]
    false
}

impl Command {
    /// Every argument that is free text. A file's content is not among them: it is saved as it is.
    fn texts(&mut self) -> Vec<&mut String> {
        let texts = match self {
            Self::Discuss(it) => vec![Some(&mut it.topic), it.setup.context.as_mut()],
            Self::Meet(it) => vec![Some(&mut it.topic), it.setup.context.as_mut()],
            Self::Chat(it) => vec![it.agenda.as_mut(), it.setup.context.as_mut()],
            Self::Ask(it) => vec![it.question.as_mut(), it.prompt.as_mut(), it.context.as_mut()],
            Self::Speak { message: text, .. }
            | Self::Nudge { message: text, .. }
            | Self::Teams {
                command: Some(super::teams::TeamsCommand::Complete { summary: text, .. }),
            }
            | Self::Commands {
                command:
                    Some(
                        CommandsCommand::Create { command: text, .. }
                        | CommandsCommand::Propose { command: text, .. },
                    ),
            }
            | Self::Title { title: text, .. }
            | Self::Connections { command: Some(ConnectionsCommand::Query { sql: text, .. }) }
            | Self::Projects { command: Some(ProjectsCommand::Create { mission: text, .. }) }
            | Self::Ideas { command: Some(IdeasCommand::Add { text, .. }) }
            | Self::Agents { command: Some(AgentCommand::Spawn { prompt: text, .. }) }
            | Self::Backlog {
                command:
                    Some(
                        BacklogCommand::Comment { text, .. }
                        | BacklogCommand::Review { note: text, .. },
                    ),
            } => vec![Some(text)],
            Self::Review(it) => match &mut it.command {
                Some(ReviewCommand::Dismiss { reason, .. }) => vec![Some(reason)],
                _ => vec![it.focus.as_mut()],
            },
            Self::Run(it) => {
                let flags = it
                    .flags
                    .0
                    .iter_mut()
                    .filter(|(key, _)| ["context", "focus"].contains(&key.as_str()));
                flags.map(|(_, values)| values.first_mut()).chain([it.topic.as_mut()]).collect()
            }
            Self::Trigger { command: Some(super::triggers::TriggerCommand::Save(it)) } => {
                vec![it.topic.as_mut()]
            }
            Self::Fork(it) => vec![it.nudge.as_mut()],
            Self::Search(it) => it.query.iter_mut().map(Some).collect(),
            Self::Signal(SignalCommand::Send { text, .. })
            | Self::Agents {
                command: Some(AgentCommand::File(FileCommand::Save { description: text, .. })),
            }
            | Self::Prompts { command: Some(FileCommand::Save { description: text, .. }) }
            | Self::Skills { command: Some(FileCommand::Save { description: text, .. }) } => {
                vec![text.as_mut()]
            }
            Self::Backlog { command: Some(BacklogCommand::Create { title, details }) } => {
                vec![Some(title), details.description.as_mut()]
            }
            Self::Backlog {
                command: Some(BacklogCommand::Update { title, append, details, .. }),
            } => {
                vec![title.as_mut(), append.as_mut(), details.description.as_mut()]
            }
            _ => Vec::new(),
        };
        texts.into_iter().flatten().collect()
    }
}
