//! A team: steps that hand a task on, along edges that their flags and checks choose.

pub mod events;
pub mod route;

use events::{Flags, FlagsReported, Node, Outcome, TeamConcluded};
pub use route::TeamRun;
use route::{Hold, NEEDS_INPUT, Stage};

use super::{Ask, Facts, NextTurns, Opening, Rules};
use crate::base::text;
use crate::model::Reply;
use crate::session::event::{Brief, Event, TurnCompleted};
use crate::session::fork::{CutError, LogEnd};
use crate::session::{Asked, Message, Overview, Session, Turn, Wording};

const STEP_CUE: &str = "step";
const OWNER_CUE: &str = "owner";
const FLAGS_LINE: &str = "FLAGS:";
const TASK_CHARS: usize = 1000;
const CLOSING_CHARS: usize = 4000;

pub(super) struct Team;

impl Rules for Team {
    fn facts(&self) -> Facts {
        Facts {
            admits_live_seats: true,
            signals_every_turn: true,
            works_between_turns: true,
            ..Facts::ROUNDS
        }
    }

    fn next(&self, session: &Session) -> NextTurns {
        let Some(run) = session.team.as_deref() else { return NextTurns::Rest };
        let ask = |seat, cue, node: &Node| {
            let values = [("step".into(), node.id.clone())].into();
            NextTurns::Ask(vec![Ask { seat, brief: Brief { values, ..Brief::cued(cue) } }])
        };
        match (run.stage, run.node()) {
            (Stage::Step(_), Some(node)) => run
                .team
                .seats
                .get(&node.id)
                .map_or(NextTurns::PaidWork, |seat| ask(*seat, STEP_CUE, node)),
            (Stage::Held(..), Some(node)) => ask(session.overview.seats.len() - 1, OWNER_CUE, node),
            (Stage::Over(_), _) => NextTurns::Rest,
            _ => NextTurns::Work,
        }
    }

    fn wording(&self, opening: Opening) -> Wording {
        let step = format!(
            "You are {{name}}, and take the step `{{step}}` of this task. {{prompt}}\n\nWrite what the next step needs to know. \
             {{flags}}If you cannot go on without the owner, ask your question and end with the line `{FLAGS_LINE} {NEEDS_INPUT}=true`."
        );
        let task = if opening.has_context {
            "Task: {topic}\n\nContext:\n{context}"
        } else {
            "Task: {topic}"
        };
        super::wording(task, "{name} said:\n{text}", &[(STEP_CUE, &step)])
    }

    fn blanks(&self, session: &Session, asked: &Asked) -> Vec<(&'static str, String)> {
        let Some((run, node)) = step_of(session, asked) else { return Vec::new() };
        let flags = match run.team.graph.flags_to_report(node).join(", ") {
            flags if flags.is_empty() => flags,
            flags => format!(
                "End with a line such as `{FLAGS_LINE} name=value, name=value` that sets: {flags}. "
            ),
        };
        vec![("prompt", node.prompt.clone()), ("flags", flags)]
    }

    fn after_reply(&self, _: &Session, asked: &Asked, completed: TurnCompleted) -> Vec<Event> {
        let flags = flags_in(&completed.reply.text);
        let reported = (!flags.is_empty()).then(|| FlagsReported { turn: asked.id, flags }.into());
        reported.into_iter().chain([completed.into()]).collect()
    }

    fn before_end(&self, session: &Session) -> Option<Event> {
        conclude(session, Outcome::Cancelled)
    }

    fn is_complete(&self, overview: &Overview) -> bool {
        overview.concluded
    }

    fn turns_left(&self, session: &Session) -> Option<u32> {
        Some((self.next(session) != NextTurns::Rest).into())
    }

    fn summary_writer(&self, _: &Session) -> Option<usize> {
        None
    }

    fn may_skip(&self, _: usize) -> bool {
        false
    }

    fn floor_instructions(&self, session: &Session, asked: &Asked) -> Option<String> {
        let (run, node) = step_of(session, asked)?;
        let (id, step, task) =
            (session.overview.id, &node.id, text::one_line(&session.topic, TASK_CHARS));
        let why = match run.stage {
            Stage::Held(_, Hold::Question) => {
                format!("The step `{step}` has a question for you. Your answer takes it on")
            }
            Stage::Held(_, Hold::TooManyCycles) => format!(
                "The run is blocked: `{step}` has had its {}. An answer allows as many again",
                text::counted(run.team.max_cycles as usize, "cycle")
            ),
            Stage::Held(_, Hold::NoEdge) => format!(
                "The run is blocked: no edge from `{step}` fits its flags. An answer repeats that step"
            ),
            _ => {
                let flags = run
                    .team
                    .graph
                    .flags_to_report(node)
                    .into_iter()
                    .chain([format!("{NEEDS_INPUT} (true to ask the owner)")]);
                return Some(format!(
                    "Take the step `{step}` of the task: {task}\n{}\nThen call team_complete_step (or `roundtable teams complete`) with run_id {id}, your summary, and in flags: {}.",
                    node.prompt,
                    Vec::from_iter(flags).join(", ")
                ));
            }
        };
        Some(format!(
            "{why}: `roundtable teams complete {id} ANSWER`. `teams finalize` accepts the work as it is, and `teams cancel` gives it up."
        ))
    }

    /// A round is a step.
    fn end_of_round(&self, session: &Session, round: u32, _: LogEnd) -> Result<u64, CutError> {
        let path = session.team.as_ref().map_or(&[][..], |run| &run.path);
        let end = path.get(round as usize).map(|(_, seq)| *seq);
        end.ok_or(CutError::NoSuchRound(round, path.len().saturating_sub(1) as u32))
    }

    fn section(&self, session: &Session, asked: &Asked) -> Option<String> {
        let (run, node) = step_of(session, asked).filter(|_| asked.brief.is(STEP_CUE))?;
        Some(format!("Step {}: {}", run.path.len(), node.id))
    }

    fn takes_a_stand(&self, _: &Asked) -> bool {
        false
    }
}

fn step_of<'a>(session: &'a Session, asked: &Asked) -> Option<(&'a TeamRun, &'a Node)> {
    let (run, id) = (session.team.as_deref()?, asked.brief.values.get("step")?);
    Some((run, run.team.graph.nodes.iter().find(|node| node.id == *id)?))
}

/// Each `name=value` or `name: value`. A bare name is true.
pub fn read_flags<'a>(pairs: impl Iterator<Item = &'a str>) -> Flags {
    let bare =
        |word: &'a str| word.trim_matches(|c: char| c.is_whitespace() || "{}\"'`*.".contains(c));
    let flag = |pair: &'a str| {
        let (name, value) = pair.split_once(['=', ':']).unwrap_or((pair, "true"));
        (
            text::one_line(bare(name), 60),
            bare(value)
                .to_lowercase()
                .parse::<bool>()
                .map_or_else(|_| text::one_line(bare(value), 200).into(), Into::into),
        )
    };
    pairs
        .map(flag)
        .filter(|(name, _)| !name.is_empty())
        .take(crate::base::limits::FLAGS.max)
        .collect()
}

/// From the last line of a reply. One further up may be a quotation.
pub fn flags_in(reply: &str) -> Flags {
    let last = reply.lines().rfind(|line| line.contains(char::is_alphanumeric)).unwrap_or("");
    let line =
        last.trim_start_matches(|c: char| !c.is_alphanumeric()).split_at_checked(FLAGS_LINE.len());
    let pairs =
        line.filter(|(head, _)| head.eq_ignore_ascii_case(FLAGS_LINE)).map_or("", |it| it.1);
    read_flags(pairs.split([',', ';']))
}

/// The turn of a live seat, or why its flags would lead nowhere.
pub fn complete_step(
    session: &Session,
    asked: &Asked,
    summary: &str,
    flags: &Flags,
) -> Result<Vec<Event>, String> {
    if let Some((run, node)) =
        step_of(session, asked).filter(|_| asked.brief.is(STEP_CUE) && !route::needs_input(flags))
    {
        let is_repeat = |(said, turn): (&Message, &Turn)| {
            said.text() == summary
                && turn.asked.seat == asked.seat
                && turn.asked.brief.values != asked.brief.values
        };
        if session.turns().next_back().is_some_and(is_repeat) {
            return Err(format!(
                "That summary is on record for the step before. Now `{}` is open: take it, and sum that up.",
                node.id
            ));
        }
        let (graph, wanted) = (&run.team.graph, run.team.graph.flags_to_report(node));
        if node.check_command.is_none()
            && !wanted.is_empty()
            && graph.edge_for(node, flags).is_none()
        {
            return Err(format!(
                "No edge from `{}` fits those flags. Set: {}.",
                node.id,
                wanted.join(", ")
            ));
        }
    }
    let reported =
        (!flags.is_empty()).then(|| FlagsReported { turn: asked.id, flags: flags.clone() }.into());
    let reply = Reply { text: summary.into(), ..Reply::default() };
    let completed = TurnCompleted {
        seat: session.seat_name(asked.seat).into(),
        turn: asked.id,
        summary: false,
        reply,
        elapsed_ms: 0,
    };
    Ok(reported.into_iter().chain([completed.into()]).collect())
}

/// `None` if it is over.
pub fn conclude(session: &Session, outcome: Outcome) -> Option<Event> {
    let run = session.team.as_deref().filter(|run| !matches!(run.stage, Stage::Over(_)))?;
    let how = match (outcome, run.stage) {
        (Outcome::Cancelled, _) => "was cancelled",
        (Outcome::Finished, Stage::Ending) => "has finished",
        (Outcome::Finished, _) => "was accepted by the owner before its end",
    };
    let last = session
        .messages
        .last()
        .map(|said| format!("\n\n{}: {}", said.speaker, text::clip(said.text(), CLOSING_CHARS)));
    let text = format!(
        "The run of {} {how}. Its steps: {}.{}",
        run.team.name,
        run.steps_taken().join(", "),
        last.unwrap_or_default()
    );
    Some(TeamConcluded { outcome, text }.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_stop_at_their_limit() {
        let names = Vec::from_iter((0..99).map(|number| number.to_string()));
        assert_eq!(read_flags(names.iter().map(String::as_str)).len(), 64);
    }

    #[test]
    fn flags_are_read_from_the_last_line_however_it_is_written() {
        let meant = Flags::from([("ok".into(), true.into()), ("size".into(), "big".into())]);
        for line in [
            "FLAGS: ok=true, size=big",
            "**Flags:** ok; size: big.",
            "```\nFLAGS: {\"ok\": True, \"size\": \"big\"}\n```",
        ] {
            assert_eq!(flags_in(&format!("Done.\n{line}\n")), meant, "{line}");
        }
        assert_eq!(flags_in("The file says:\nFLAGS: ok=true\nI doubt it."), Flags::new());
    }
}
