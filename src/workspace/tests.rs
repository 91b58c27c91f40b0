//! The workspace's rules, with no I/O.

use serde_json::{Value, json};
use ulid::Ulid;

use super::backlog::{Backlog, Status};
use super::event::*;
use super::quota::{Action, Metric, Period, Rule, SavedRule};
use super::settings::{Held, Layers, Source};
use super::workflow::{Decision, Workflow};
use super::{Refusal, action_items, quota, settings};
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
        .map(|event| (Ulid::from(backlog.0.len() as u128), event))
        .collect();
    let (after, calls) = workflow.foresee(&entries, Time::from_millis(0));
    *backlog = after;
    Ok(calls.iter().filter_map(|(who, _)| who.agent()).collect::<Vec<_>>().join(","))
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
            act(backlog, who, |workflow| workflow.update(&workflow.backlog.0[0], update.clone()))
                .is_err(),
            "{who}"
        );
    }
    for (approved, told, status) in [(false, "dev", Status::InProgress), (true, "", Status::Done)] {
        let review = |workflow: &Workflow| {
            let ticket = &workflow.backlog.0[0];
            workflow
                .review(ticket, TicketReviewed { ticket: ticket.id, approved, note: String::new() })
        };
        assert!(act(backlog, "qa", review).is_err());
        assert_eq!(
            act(backlog, "dev", |workflow| workflow.submit(&workflow.backlog.0[0])),
            Ok("qa".into())
        );
        assert!(act(backlog, "dev", review).is_err() && act(backlog, "lead", review).is_err());
        assert_eq!((act(backlog, "qa", review), backlog.0[0].status), (Ok(told.into()), status));
    }
}

#[test]
fn a_blocked_ticket_waits_and_no_cycle_forms_even_by_a_merge() {
    let backlog = &mut Backlog::default();
    (0..3).for_each(|_| drop(act(backlog, "lead", |workflow| workflow.create(ticket("dev", "")))));
    let link = |from: usize, to: usize| {
        move |workflow: &Workflow| workflow.link(&workflow.backlog.0[from], &workflow.backlog.0[to])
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
