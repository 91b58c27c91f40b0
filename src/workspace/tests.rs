//! The workspace's rules, with no I/O.

use serde_json::{Value, json};
use ulid::Ulid;

use super::backlog::{Backlog, Status, Ticket};
use super::event::*;
use super::quota::{Action, Metric, Period, Rule, SavedRule};
use super::settings::{Held, Layers, Source};
use super::workflow::{Decision, Workflow};
use super::{Refusal, action_items, quota, settings};
use crate::base::event::Meta;
use crate::base::identity::{Actor, Reader};
use crate::base::time::Time;
use crate::model::{Provider, Target};

/// Returns who was signalled.
fn act(
    backlog: &mut Backlog,
    who: &str,
    decide: impl Fn(&Workflow) -> Decision,
) -> Result<String, Refusal> {
    let actor = Actor { user: "pat".into(), agent: who.into() };
    let workflow =
        Workflow { backlog, reader: &Reader::new(&actor, &|| None), is_owner: actor.is_owner() };
    let entries: Vec<_> = decide(&workflow)?
        .into_iter()
        .map(|event| (Ulid::from(backlog.iter().count() as u128), event))
        .collect();
    let (after, calls) = workflow.foresee(&entries, Time::from_millis(0));
    *backlog = after;
    Ok(calls.iter().filter_map(|(who, _)| who.agent()).collect::<Vec<_>>().join(","))
}

fn nth(backlog: &Backlog, index: usize) -> &Ticket {
    backlog.iter().nth(index).unwrap()
}

fn ticket(assignee: &str, reviewer: &str) -> TicketCreated {
    TicketCreated {
        assignee: super::backlog::named(assignee),
        reviewer: super::backlog::named(reviewer),
        ..Default::default()
    }
}

#[test]
fn a_ticket_with_a_reviewer_closes_only_through_that_reviewer() {
    let backlog = &mut Backlog::default();
    assert_eq!(
        act(backlog, "lead", |workflow| workflow.create(ticket("dev", "dev"))),
        Err(Refusal::OwnWork)
    );
    assert_eq!(
        act(backlog, "lead", |workflow| workflow.create(ticket("dev", "qa"))),
        Ok("dev".into())
    );
    let (done, unreviewed) = (
        TicketUpdated { status: Some(Status::Done), ..Default::default() },
        TicketUpdated { reviewer: Some(String::new()), ..Default::default() },
    );
    for (who, update) in
        [("dev", &done), ("owner", &done), ("dev", &unreviewed), ("other", &unreviewed)]
    {
        assert!(
            act(backlog, who, |workflow| workflow.update(nth(workflow.backlog, 0), update.clone()))
                .is_err(),
            "{who}"
        );
    }
    for (approved, told, status) in [(false, "dev", Status::InProgress), (true, "", Status::Done)] {
        let review = |workflow: &Workflow| {
            let ticket = nth(workflow.backlog, 0);
            workflow
                .review(ticket, TicketReviewed { ticket: ticket.id, approved, note: String::new() })
        };
        assert!(act(backlog, "qa", review).is_err());
        assert_eq!(
            act(backlog, "dev", |workflow| workflow.submit(nth(workflow.backlog, 0))),
            Ok("qa".into())
        );
        assert!(act(backlog, "dev", review).is_err() && act(backlog, "lead", review).is_err());
        assert_eq!((act(backlog, "qa", review), nth(backlog, 0).status), (Ok(told.into()), status));
    }
}

#[test]
fn a_blocked_ticket_waits_and_no_cycle_forms_even_by_a_merge() {
    let backlog = &mut Backlog::default();
    (0..3).for_each(|_| drop(act(backlog, "lead", |workflow| workflow.create(ticket("dev", "")))));
    let link = |from: usize, to: usize| {
        move |workflow: &Workflow| {
            workflow.link(nth(workflow.backlog, from), nth(workflow.backlog, to))
        }
    };
    assert!(act(backlog, "lead", link(0, 1)).is_ok() && act(backlog, "lead", link(1, 2)).is_ok());
    assert!([(2, 0), (1, 1)].iter().all(|&(from, to)| matches!(
        act(backlog, "lead", link(from, to)),
        Err(Refusal::Cycle(..))
    )));
    act(backlog, "sam", |_| {
        Ok(vec![TicketLinked { ticket: Ulid::from(2), blocked_by: Ulid::from(0) }.into()])
    })
    .unwrap();
    act(backlog, "dev", |workflow| {
        assert_eq!(workflow.next().unwrap().id, Ulid::from(2));
        Ok(vec![])
    })
    .unwrap();
    assert_eq!(
        act(backlog, "lead", |_| Ok(vec![TicketDeleted { ticket: Ulid::from(2) }.into()])),
        Ok("dev".into())
    );
}

/// The rules of order and links at their plainest: each ticket with what it waits for.
#[derive(Default)]
struct PlainBacklog(Vec<(Ulid, Vec<Ulid>)>);

impl PlainBacklog {
    fn leads_to(&self, from: Ulid, to: Ulid) -> bool {
        let mut blockers = self.0.iter().filter(|it| it.0 == from).flat_map(|it| &it.1);
        from == to || blockers.any(|next| self.leads_to(*next, to))
    }

    fn evolve(&mut self, id: Ulid, event: &Event) {
        match event {
            Event::TicketCreated(_) => self.0.push((id, Vec::new())),
            Event::TicketLinked(link) if !self.leads_to(link.blocked_by, link.ticket) => (self.0)
                .iter_mut()
                .filter(|it| it.0 == link.ticket && !it.1.contains(&link.blocked_by))
                .for_each(|it| it.1.push(link.blocked_by)),
            Event::TicketUnlinked(link) => (self.0.iter_mut())
                .for_each(|it| it.1.retain(|id| (it.0, *id) != (link.ticket, link.blocked_by))),
            Event::TicketDeleted(gone) => {
                self.0.retain(|it| it.0 != gone.ticket);
                self.0.iter_mut().for_each(|it| it.1.retain(|id| *id != gone.ticket));
            }
            Event::BacklogReordered(order) => self.0.sort_by_key(|it| {
                order.first.iter().position(|id| *id == it.0).unwrap_or(usize::MAX)
            }),
            _ => {}
        }
    }
}

/// As after a merge, events name tickets that are gone or yet to come, and links close cycles.
#[test]
fn any_events_fold_as_the_plain_rules_say() {
    let by = Actor { user: "pat".into(), agent: "dev".into() };
    for seed in 0..500 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (mut backlog, mut plain, mut made) = (Backlog::default(), PlainBacklog::default(), 0);
        for _ in 0..100 {
            let [ticket, blocked_by, third] = [(); 3].map(|()| Ulid::from(rng.u128(..made + 2)));
            let event: Event = match rng.u8(..12) {
                0 => TicketDeleted { ticket }.into(),
                1 => BacklogReordered { first: vec![ticket, blocked_by, third] }.into(),
                2 => TicketUnlinked { ticket, blocked_by }.into(),
                3 | 4 => TicketCreated::default().into(),
                _ => TicketLinked { ticket, blocked_by }.into(),
            };
            let id = Ulid::from(made);
            made += u128::from(matches!(event, Event::TicketCreated(_)));
            backlog.evolve(&Meta { seq: 0, id, at: Time::from_millis(0), by: by.clone() }, &event);
            plain.evolve(id, &event);
            let folded = Vec::from_iter(backlog.iter().map(|it| (it.id, it.blocked_by.clone())));
            assert_eq!(folded, plain.0, "seed {seed}");
        }
    }
}

#[test]
fn action_items_are_found_however_they_are_laid_out() {
    for summary in [
        "## Decisions\n- Ship.\n\n## Action items\n\n- [ ] One\n- Two\n\n## Dissent\n- None",
        "**Action Items:**\n1. One\n2) Two\nThanks, all.",
        "We agreed.\n\nAction items: One; Two",
        "3. **Next steps**\nWe will do these:\n* One\n* Two",
        "- Decisions: ship\n- Action items:\n  - One\n  - Two\n- Dissent: none",
        "## Key Action Items\nHere is what we will do.\n- One\n- Two\n\n**Dissent**\n- Three",
        "### Action items\n| Task |\n|---|\n| One |\n| Two |",
    ] {
        assert_eq!(action_items::find(summary), ["One", "Two"], "{summary}");
    }
    assert_eq!(action_items::find("Action items\n- One\n  - by Friday"), ["One\n- by Friday"]);
    for groups in [
        "**CFO**\n- One\n\n### CTO\n- Two",
        "CFO:\n- One\nCTO:\n- Two",
        "- **CFO:**\n  - One\n- CTO:\n  - Two",
    ] {
        assert_eq!(
            action_items::find(&format!("## Action items\n{groups}")),
            ["CFO: One", "CTO: Two"],
            "{groups}"
        );
    }
    let found = action_items::find("## Action items\n**1. One**\n- Action items review: soon");
    assert_eq!(
        found.iter().map(|item| action_items::title(item)).collect::<Vec<_>>(),
        ["One", "Action items review: soon"]
    );
    assert!(
        [
            "Action items: None.",
            "Action items\n- None at this time.",
            "Actions speak louder than words, they said.\n- No"
        ]
        .iter()
        .all(|text| action_items::find(text).is_empty())
    );
}

#[test]
fn an_agent_loosens_no_gate_and_nothing_that_the_owner_set() {
    let may = |setting, held: &[(Source, Value, bool)], scope, value| {
        Layers::new(
            setting,
            held.iter()
                .cloned()
                .map(|(source, value, is_owners)| (source, Some(Held { value, is_owners }))),
        )
        .check_change(scope, &value)
        .is_ok()
    };
    let (gate, most, lifted) =
        (&settings::SPAWN_CONSENT, &settings::MOST_SPAWNED, (Source::Global, json!(false), true));
    assert!(
        !may(gate, &[], Source::Agent, json!(false))
            && may(gate, std::slice::from_ref(&lifted), Source::Project, json!(true))
    );
    assert!(!may(
        gate,
        &[lifted, (Source::Project, json!(true), false)],
        Source::Project,
        Value::Null
    ));
    assert!(
        may(most, &[], Source::Project, json!(32))
            && may(most, &[(Source::Global, json!(4), true)], Source::Project, json!(2))
    );
    assert!(!may(
        most,
        &[(Source::Global, json!(4), true), (Source::Project, json!(2), false)],
        Source::Agent,
        json!(5)
    ));
}

#[test]
fn a_block_wins_and_a_redirect_obeys_the_next_providers_rules() {
    let rule = |provider, to: Option<Provider>| {
        let action = to.map_or(Action::Block, |_| Action::Redirect);
        let rule = Rule {
            name: String::new(),
            provider,
            metric: Metric::Spend,
            period: Period::Day,
            threshold: 1,
            action,
            redirect: to.map(|to| Target::new(to, "m")),
        };
        SavedRule {
            is_waiting: false,
            id: Ulid::nil(),
            user: String::new(),
            rule,
            is_owners: false,
        }
    };
    let judge = |rules: &[SavedRule]| {
        let verdict = quota::judge(rules, Provider::ANTHROPIC);
        (verdict.is_blocked, verdict.redirect.map(|it| it.provider))
    };
    assert_eq!(judge(&[rule(Provider::OPENAI, None)]), (false, None));
    assert_eq!(
        judge(&[
            rule(Provider::ANTHROPIC, Some(Provider::OPENAI)),
            rule(Provider::ANTHROPIC, None)
        ]),
        (true, None)
    );
    assert_eq!(
        judge(&[
            rule(Provider::ANTHROPIC, Some(Provider::OPENAI)),
            rule(Provider::OPENAI, Some(Provider::OLLAMA))
        ]),
        (false, Some(Provider::OLLAMA))
    );
    assert_eq!(
        judge(&[
            rule(Provider::ANTHROPIC, Some(Provider::OPENAI)),
            rule(Provider::OPENAI, Some(Provider::ANTHROPIC))
        ]),
        (true, None)
    );
}
