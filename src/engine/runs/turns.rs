//! All that is looked up when turns start: personas, signals, tuning and quotas.

use super::Runs;
use crate::approval::Grant;
use crate::engine::spending::quotas;
use crate::engine::{Caller, Traced};
use crate::layout::SessionKey;
use crate::model::{Target, Tuning};
use crate::os;
use crate::persona::Frontmatter;
use crate::provider::Fitted;
use crate::session::decide::PersonaUpdate;
use crate::session::event::{Event, QuotaApplied};
use crate::session::{Ask, Entry, Session, decide};
use crate::workspace::quota::SavedRule;
use crate::workspace::settings::EFFORT;

/// The events that start some turns.
pub(super) struct StartedTurns {
    pub events: Vec<Event>,
    /// By seat, why its call is forbidden.
    pub blocked: Vec<(usize, String)>,
}

impl Runs {
    /// The `turn_started` of each, after whatever must reach the log before it. A blocked
    /// panelist's turn starts, and fails; in any other format no turn does.
    pub(super) fn start_turns(
        &self,
        caller: &Caller,
        at: SessionKey,
        session: &Session,
        mut asks: Vec<Ask>,
        reached: &[SavedRule],
        watcher: Option<&Caller>,
    ) -> StartedTurns {
        let seated = |ask: &Ask| &session.overview.seats[ask.seat].target;
        let (mut events, mut blocked, mut targets) = (Vec::new(), Vec::new(), Vec::new());
        for ask in &mut asks {
            let verdict = self.spending.judge(caller, reached, seated(ask).provider);
            for saved in &verdict.applied {
                self.spending.notify_of_quota(caller, saved);
                let applied =
                    QuotaApplied { rule: saved.rule.name.clone(), text: saved.explain(os::now()) };

                let is_news = !session
                    .timeline
                    .iter()
                    .any(|entry| matches!(entry, Entry::Quota(text) if *text == applied.text));
                let event = applied.into();
                if is_news && !events.contains(&event) {
                    events.push(event);
                }
            }
            if verdict.is_blocked {
                blocked.push((ask.seat, quotas::refusal(&verdict)));
            } else if let Err(waiting) = self.access.check_url(at, seated(ask)).and_then(|()| {
                match session.rules().may_use_tools(&ask.brief) {
                    true => self.access.check_tools(at, session),
                    false => Ok(()),
                }
            }) {
                // Git has changed the log under this run.
                blocked.push((ask.seat, waiting.to_string()));
            }
            let conversation =
                ask.brief.resume.as_ref().and_then(|name| Grant::conversation(name, at.id));
            if verdict.redirect.is_some()
                || conversation.is_some_and(|grant| self.access.check_approved(at, grant).is_err())
            {
                ask.brief.resume = None;
            }
            let redirect = verdict
                .redirect
                .map(|to| Target { tuning: to.tuning.clone().or(&seated(ask).tuning), ..to });
            targets.push(redirect.unwrap_or_else(|| seated(ask).clone()));
            if seated(ask).is_live() && session.rules().may_skip(ask.seat) {
                ask.brief.timeout_ms = Some(self.config.floor_timeout.as_millis() as u64);
            }
        }
        if !blocked.is_empty() && !session.overview.format.facts().has_independent_seats {
            return StartedTurns { events, blocked };
        }
        let updates: Vec<PersonaUpdate> = asks
            .iter()
            // Within a turn a request only grows.
            .filter(|ask| !seated(ask).is_live() && session.steps.continued_by(ask).is_none())
            .filter_map(|ask| self.seating.reload(caller, at, session, ask.seat))
            .collect();
        let start = |(ask, target): (&Ask, Target)| {
            let persona = || frontmatter_of(session, ask.seat, &updates);
            let Fitted { target, max_tokens, .. } =
                self.providers.fit(self.tuned(caller, session, ask.seat, persona, target));
            let tools = match session.steps.continued_by(ask) {
                Some(_) => Vec::new(),
                None => self.offer(caller, session, ask, &target, persona),
            };
            decide::start_turn(session, ask, max_tokens, Some(target), tools)
        };
        let starts: Vec<Event> = asks.iter().zip(targets).map(start).collect();
        events.extend(decide::update_personas(session, updates));
        let beginning = asks.iter().filter(|ask| session.steps.continued_by(ask).is_none());
        events.extend(beginning.flat_map(|ask| self.effects.deliveries(caller, session, ask.seat)));
        events.extend(starts);
        events.extend(self.effects.plan_floor_signals(session, &asks, watcher));
        StartedTurns { events, blocked }
    }

    /// Fills what the call and an alias left open, from the persona and the settings.
    fn tuned(
        &self,
        caller: &Caller,
        session: &Session,
        seat: usize,
        persona: impl FnOnce() -> Frontmatter,
        target: Target,
    ) -> Target {
        if target.is_live() {
            return target;
        }
        let (role, frontmatter) = (&session.roles[seat], persona());
        // A persona answers to its declared name and to its file's.
        let declared = frontmatter.word("name").filter(|name| *name != role.name());
        let names = declared.into_iter().chain([role.name()]);
        let layers = names
            .map(|name| self.workspace.layers(caller, &EFFORT, Some(name), &frontmatter))
            .filter_map(|layers| layers.traced("a turn runs without the effort setting"))
            .max_by_key(|layers| layers.effective().0);
        let effort = layers.and_then(|layers| layers.effective().1.as_str().map(Into::into));
        Target { tuning: target.tuning.or(&Tuning { effort, ..frontmatter.tuning().0 }), ..target }
    }
}

fn frontmatter_of(session: &Session, seat: usize, updates: &[PersonaUpdate]) -> Frontmatter {
    let update = updates.iter().find(|update| update.seat == seat);
    Frontmatter::of(
        update.map_or(&session.personas[session.roles[seat].persona], |update| &update.text),
    )
}
