//! Starts what a table describes.

use std::sync::Arc;

use super::Runs;
use super::moderated::{DEFAULT_MODERATOR, ModeratorOptions};
use super::panel::PanelRequest;
use super::review::{ReviewRequest, ReviewStart, Source};
use crate::engine::{Caller, ModelChoice, Result, Run, SessionOptions, Start, Unnamed};
use crate::model::{Target, Tuning};
use crate::session::event::PersonaText;
use crate::session::format::Discussion;
use crate::session::{Format, Kind, SeatSpec};
use crate::table::{TOPIC, Table};

pub(in crate::engine) const DEFAULT_ROUNDS: u32 = 2;

/// What running a table has led to.
pub enum TableStart {
    /// It has yet to be driven.
    Session(Box<Run>),
    Review(ReviewStart),
}

impl Runs {
    /// That each seat without a blank can be read, and has its persona.
    pub fn check_personas(&self, caller: &Caller, table: &Table) -> Result<()> {
        let (names, takes_roles) =
            (self.config.file().names, matches!(table.kind(), Kind::Panel | Kind::Review));
        for seat in table
            .list("agents")
            .iter()
            .chain(table.list("moderator"))
            .filter(|it| !crate::table::has_blank(it))
        {
            if takes_roles
                && names.choice(seat.trim_start_matches('@')).is_ok_and(|it| it.provider.is_some())
            {
                continue;
            }
            match SeatSpec::parse(seat, &names)? {
                spec if spec.is_live() => {}
                spec if takes_roles => {
                    drop(self.role(caller, &PanelRequest::default(), &spec.persona)?)
                }
                spec => drop(self.workspace.persona(caller, &spec.persona)?),
            }
        }
        Ok(())
    }

    /// As much as can be known now of whether it could start with nobody there.
    pub(in crate::engine) fn check_unattended(&self, caller: &Caller, table: &Table) -> Result<()> {
        self.check_personas(caller, table)?;
        self.config.file().names.pair(table.text("provider"), table.text("model"))?;
        if table.kind() == Kind::Collab {
            super::start::check_group(table.list("agents"))?;
        }
        if table.kind() == Kind::Forum {
            self.invite_from_roster(
                caller,
                table.text("moderator").unwrap_or(DEFAULT_MODERATOR),
                table.list("agents").into(),
            )?;
        }
        for check in table.graph.nodes.iter().filter_map(|node| node.check_command.as_ref()) {
            if let Err(waiting) = self.permit_command(caller, check) {
                caller.notify(waiting.to_string());
            }
        }
        Ok(())
    }

    /// Each seat's text and model, as they would be if it started now.
    pub(in crate::engine) fn seats_of(
        &self,
        caller: &Caller,
        table: &Table,
    ) -> Result<Vec<(PersonaText, Target)>> {
        let choice = self.config.file().names.pair(table.text("provider"), table.text("model"))?;
        let request = PanelRequest {
            agents: [table.list("agents"), table.list("moderator")].concat(),
            role: table.get("role"),
            models: ModelChoice { choice, unnamed: Unnamed::FirstUsable, ..ModelChoice::default() },
            ..PanelRequest::default()
        };
        let seats = self.seat_panel(caller, &request)?.into_iter();
        seats
            .map(|seat| {
                Ok(self.providers.check(&seat.target).map(|()| (seat.text, seat.target))?)
            })
            .collect()
    }

    /// The table has no blank left.
    pub fn start_table(self: &Arc<Self>, caller: &Caller, table: &Table) -> Result<TableStart> {
        self.start_table_as(caller, table, None, source(table))
    }

    /// `source` is the change, if it is a review.
    pub(in crate::engine) fn start_table_as(
        self: &Arc<Self>,
        caller: &Caller,
        table: &Table,
        planned_id: Option<ulid::Ulid>,
        source: Source,
    ) -> Result<TableStart> {
        let text = |key| table.text(key).unwrap_or_default().to_owned();
        let (kind, agents, files) =
            (table.kind(), table.list("agents").to_vec(), table.list("files").to_vec());
        let options = SessionOptions {
            scope: table.get("scope"),
            budget_usd: table.get("budget"),
            origin: table.get("origin"),
            title: table.get("title"),
            ticket: table.get("ticket"),
            create_tickets: table.is_on("create_tickets"),
            tools: table.list("tools").to_vec(),
            reads_by_default: false,
            planned_id,
        };
        let models = ModelChoice {
            choice: self.config.file().names.pair(table.text("provider"), table.text("model"))?,
            base_url: None,
            tuning: Tuning {
                effort: table.get("effort"),
                temperature: table.get("temperature"),
                max_tokens: table.get("max_tokens"),
            },
            unnamed: Unnamed::FirstUsable,
        };
        let (min_answers, timeout_seconds) = (table.min_answers(), table.get("timeout"));
        let run = match kind {
            Kind::Review => {
                let request = ReviewRequest {
                    source,
                    focus: text("focus"),
                    skips_verifying: table.is_on("no_verify"),
                    is_fresh: table.is_on("fresh"),
                    agents,
                    min_answers,
                    timeout_seconds,
                    options,
                    models,
                };
                return self.review(caller, &request).map(TableStart::Review);
            }
            Kind::Panel => {
                let request = PanelRequest {
                    prompt: text(TOPIC),
                    context: text("context"),
                    role: table.get("role"),
                    critique: table.is_on("critique"),
                    rank: table.is_on("rank"),
                    synthesize: table.is_on("synthesize"),
                    files,
                    agents,
                    min_answers,
                    timeout_seconds,
                    options,
                    models,
                    ..PanelRequest::default()
                };
                self.ask_panel(caller, &request)?
            }
            _ => {
                let discussion = Discussion::ALL.iter().find(|it| it.name == table.format());
                let rounds =
                    discussion.map_or(0, |_| table.get("rounds").unwrap_or(DEFAULT_ROUNDS));
                let start = Start {
                    format: discussion.map_or(Format::of(kind), |it| it.format),
                    seats: agents,
                    topic: text(TOPIC),
                    context: text("context"),
                    max_rounds: table.get("max_rounds").unwrap_or(rounds),
                    kind,
                    files,
                    models,
                    options,
                    rounds,
                };
                let moderator = ModeratorOptions {
                    moderator: table.get("moderator"),
                    max_turns: table.get("max_turns"),
                    unattended: table.is_on("unattended"),
                };
                match kind {
                    Kind::Team => self.start_team(caller, table, start)?,
                    Kind::Forum => self.start_moderated(caller, start, moderator)?,
                    _ => self.start(caller, start)?,
                }
            }
        };
        Ok(TableStart::Session(run.into()))
    }
}

pub(super) fn source(table: &Table) -> Source {
    let since = if table.is_on("uncommitted") { Source::BaseAndUncommitted } else { Source::Base };
    (table.get("base").map(since))
        .or(table.get("commit").map(Source::Commit))
        .or(table.get("pr").map(Source::PullRequest))
        .or(table.is_on("staged").then_some(Source::Staged))
        .unwrap_or_default()
}
