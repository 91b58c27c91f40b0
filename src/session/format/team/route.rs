//! Where a run stands, and where it goes next. No model has a say in that.

use std::sync::Arc;

use serde_json::Value;

use super::events::{Edge, Flags, FlagsReported, Graph, Node, Outcome, TeamCopied};
use crate::base::event::Meta;
use crate::base::text;
use crate::session::event::Event;

pub const END: &str = "end";
pub const NEEDS_INPUT: &str = "needs_input";
pub const CHECK_TIMED_OUT: &str = "check_timed_out";
pub const PASSED: &str = "passed";

/// Each index is that of a step.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Step(usize),
    Check(usize),
    /// It waits for the owner, whose answer starts that step.
    Held(usize, Hold),
    Ending,
    Over(Outcome),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hold {
    Question,
    TooManyCycles,
    NoEdge,
}

#[derive(Debug, Clone, PartialEq)]
pub struct TeamRun {
    pub team: Arc<TeamCopied>,
    pub stage: Stage,
    /// Of the latest step.
    pub flags: Flags,
    /// Each step that has been started, with the `seq` of the event before it.
    pub path: Vec<(usize, u64)>,
    /// When the stage was reached, in milliseconds.
    pub since: i64,
    /// How much of the path the owner has let pass.
    forgiven: usize,
    reported: Option<FlagsReported>,
}

/// So that `true` is `"True"`, and a flag that nobody has set is false.
fn plain(value: Option<&Value>) -> String {
    let word = match value {
        None | Some(Value::Null) => return "false".into(),
        Some(Value::String(text)) => text.trim().to_lowercase(),
        Some(other) => other.to_string(),
    };
    match word.as_str() {
        "yes" => "true".into(),
        "no" => "false".into(),
        _ => word,
    }
}

fn value_in(flags: &Flags, name: &str) -> String {
    plain(flags.iter().find(|(known, _)| text::is_spelt_alike(known, name)).map(|it| it.1))
}

pub fn needs_input(flags: &Flags) -> bool {
    value_in(flags, NEEDS_INPUT) == "true"
}

impl Node {
    /// The flag that its check sets, if it has one.
    pub fn flag_of_check(&self) -> Option<&str> {
        self.check_command.as_ref().map(|_| self.check_flag.as_deref().unwrap_or(PASSED))
    }

    /// Whether a flag comes from its check, whatever its seat may say.
    pub fn is_set_by_check(&self, flag: &str) -> bool {
        self.flag_of_check().is_some_and(|own| {
            [own, CHECK_TIMED_OUT].iter().any(|it| text::is_spelt_alike(it, flag))
        })
    }
}

impl Graph {
    pub fn edges_from<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = &'a Edge> {
        self.edges.iter().filter(|edge| edge.from == node.id)
    }

    pub fn edge_for<'a>(&'a self, node: &'a Node, flags: &Flags) -> Option<&'a Edge> {
        self.edges_from(node).find(|edge| {
            edge.when.iter().all(|(name, wanted)| value_in(flags, name) == plain(Some(wanted)))
        })
    }

    /// Those that the edges from a step test and its seat has to set, each with the values tested.
    pub fn flags_to_report(&self, node: &Node) -> Vec<String> {
        let mut values = std::collections::BTreeMap::<&str, Vec<String>>::new();
        for (name, value) in self.edges_from(node).flat_map(|edge| &edge.when) {
            let (own, value) = (values.entry(name).or_default(), plain(Some(value)));
            let value =
                if ["true", "false"].contains(&&*value) { "true or false".into() } else { value };
            own.extend((!own.contains(&value)).then_some(value));
        }
        let own = values.into_iter().filter(|(name, _)| !node.is_set_by_check(name));
        own.map(|(name, values)| format!("{name} ({})", values.join(" or "))).collect()
    }
}

impl TeamRun {
    /// `None` if the team has no step, or a step has neither seat nor table.
    pub fn start(meta: &Meta, team: &TeamCopied, seats: usize) -> Option<Self> {
        let is_whole = |node: &Node| {
            team.tables.contains_key(&node.id)
                || team.seats.get(&node.id).is_some_and(|it| *it < seats)
        };
        (!team.graph.nodes.is_empty() && team.graph.nodes.iter().all(is_whole)).then(|| Self {
            team: team.clone().into(),
            stage: Stage::Step(0),
            flags: Flags::new(),
            path: vec![(0, meta.seq)],
            since: meta.at.millis(),
            forgiven: 0,
            reported: None,
        })
    }

    /// The step that is open, or that waits for the owner.
    pub fn node(&self) -> Option<&Node> {
        match self.stage {
            Stage::Step(at) | Stage::Check(at) | Stage::Held(at, _) => {
                self.team.graph.nodes.get(at)
            }
            Stage::Ending | Stage::Over(_) => None,
        }
    }

    pub fn steps_taken(&self) -> Vec<&str> {
        self.path.iter().map(|(at, _)| self.team.graph.nodes[*at].id.as_str()).collect()
    }

    pub fn evolve(&mut self, meta: &Meta, event: &Event) {
        let stage = match (event, self.stage) {
            (Event::FlagsReported(reported), _) => return self.reported = Some(reported.clone()),
            (Event::TurnCompleted(turn), Stage::Step(at)) => {
                let reported = self.reported.take().filter(|it| it.turn == turn.turn);
                self.after_step(at, reported.map(|it| it.flags).unwrap_or_default())
            }
            (Event::TableFinished(table), Stage::Step(at)) => {
                self.after_step(at, [(PASSED.into(), table.passed.into())].into())
            }
            (Event::CheckFinished(check), Stage::Check(at)) => {
                let node = &self.team.graph.nodes[at];
                self.flags.retain(|name, _| !node.is_set_by_check(name));
                self.flags
                    .extend(node.flag_of_check().map(|flag| (flag.into(), check.passed.into())));
                self.flags.insert(CHECK_TIMED_OUT.into(), check.timed_out.into());
                self.route(at)
            }
            (Event::TurnCompleted(_), Stage::Held(at, hold)) => {
                if hold == Hold::TooManyCycles {
                    self.forgiven = self.path.len();
                }
                // The step that has asked goes on, and is no new one.
                if hold == Hold::Question {
                    return (self.stage, self.since) = (Stage::Step(at), meta.at.millis());
                }
                Stage::Step(at)
            }
            (Event::TeamConcluded(concluded), _) => Stage::Over(concluded.outcome),
            _ => return,
        };
        if let Stage::Step(at) = stage {
            self.path.push((at, meta.seq));
        }
        (self.stage, self.since) = (stage, meta.at.millis());
    }

    fn after_step(&mut self, at: usize, flags: Flags) -> Stage {
        self.flags = flags;
        match self.team.graph.nodes[at].check_command {
            _ if needs_input(&self.flags) => Stage::Held(at, Hold::Question),
            Some(_) => Stage::Check(at),
            None => self.route(at),
        }
    }

    fn route(&self, from: usize) -> Stage {
        let (graph, node) = (&self.team.graph, &self.team.graph.nodes[from]);
        let to = graph
            .edge_for(node, &self.flags)
            .map(|edge| graph.nodes.iter().position(|it| it.id == edge.to));
        let runs_of =
            |to: usize| self.path[self.forgiven..].iter().filter(|(at, _)| *at == to).count();
        match to {
            None if graph.edges_from(node).next().is_some() => Stage::Held(from, Hold::NoEdge),
            None | Some(None) => Stage::Ending,
            Some(Some(to)) if runs_of(to) >= self.team.max_cycles as usize => {
                Stage::Held(to, Hold::TooManyCycles)
            }
            Some(Some(to)) => Stage::Step(to),
        }
    }
}
