//! Holds the store against the model, from a new process on a sound machine.

use std::collections::BTreeSet;

use super::commands;
use super::commands::{RECIPIENT, caller};
use super::model::{has_lost_events, marks};
use super::themes;
use super::world::Process;
use crate::engine::{Error, View};
use crate::layout::Store;
use crate::projection::transcript;
use crate::session::{Format, Kind, RECORD, SessionId, Status};

fn read(Process { engine, .. }: &Process, id: SessionId) -> View {
    engine.sessions.read(&caller("auditor"), id.into()).unwrap()
}

/// Those of evaluations too.
fn read_all(process: &Process) -> Vec<View> {
    let store = Store::at(process.engine.config.places.store.clone()).with_its_repository();
    let trials = store.stamped_trials().unwrap().into_iter().map(|(at, _)| at.id);
    let ids =
        BTreeSet::from_iter(store.sessions().unwrap().into_iter().map(|at| at.id).chain(trials));
    ids.into_iter().map(|id| read(process, id)).collect()
}

/// No two of `texts` have the same mark. Returns all that they have.
#[track_caller]
fn each_once<'a>(texts: impl IntoIterator<Item = &'a str>) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    for mark in texts.into_iter().flat_map(marks) {
        assert!(found.insert(mark.to_owned()), "{mark} stands twice");
    }
    found
}

/// Damage is only what a power loss can do, and `repair` mends it.
fn check_damage(Process { engine, shared, .. }: &Process) {
    let (auditor, holed) =
        (caller("auditor"), shared.with(|world| std::mem::take(&mut world.disk.holed)));
    let mut needs_repair = false;
    engine
        .upkeep
        .verify(&auditor, |finding| {
            let is_hole = holed.iter().any(|path| finding.path == *path)
                && finding.path.extension() == Some("jsonl");
            needs_repair |= is_hole;
            assert!(is_hole || finding.message.contains("unfinished"), "{finding:?}");
        })
        .unwrap();
    if needs_repair {
        shared.with(|world| world.tell("repair", ""));
        engine
            .upkeep
            .repair(&auditor, None)
            .unwrap()
            .into_iter()
            .for_each(|(_, result)| drop(result.unwrap()));
    }
}

/// Everything acknowledged is there, once, and so is all that follows from it.
pub fn after_reboot(process: &Process) {
    check_damage(process);
    let (engine, recipient) = (&process.engine, caller(RECIPIENT));
    let (mut present, mut summaries) = (BTreeSet::new(), BTreeSet::new());
    let views = read_all(process);
    themes::check_causes(process, &views);
    for view in views {
        let session = view.session();
        let id = session.overview.id;
        assert_eq!((view.condition.busy, &view.condition.fault), (false, &None));
        assert_eq!(
            std::fs::read_to_string(view.transcript_path()).unwrap(),
            transcript::render(session)
        );
        present.insert(id.to_string());
        // A debate's record quotes its turns.
        let said = session.messages.iter().filter(|message| message.speaker != RECORD);
        present.extend(each_once(said.map(|message| message.text())));
        for step in &session.steps.taken {
            let results = step.answers.iter().flatten().map(|it| it.result.text.as_str());
            present.extend(each_once(results.chain([step.reply.text.as_str()])));
        }
        let summary = session
            .messages
            .last()
            .filter(|last| last.is_summary() && matches!(id.kind, Kind::Meeting | Kind::Collab));
        summaries.extend(each_once(
            summary.filter(|_| !has_lost_events(session)).map(|summary| summary.text()),
        ));
    }
    let inbox = engine.inboxes.inbox_with_history(&recipient).unwrap();
    let told: Vec<String> = inbox
        .signals
        .iter()
        .chain(&inbox.acked)
        .map(|item| engine.inboxes.text_of(&recipient, item))
        .collect();
    // Without a summary a signal names its session, and quotes what a fork has too.
    let (quoting, told): (Vec<_>, Vec<_>) =
        told.into_iter().partition(|text| text.contains("ended without a summary"));
    assert_eq!(BTreeSet::from_iter(&quoting).len(), quoting.len(), "a session ended twice");
    let (told, backlog) =
        (each_once(told.iter().map(String::as_str)), engine.tickets.backlog(&recipient).unwrap());
    let tickets = each_once(backlog.iter().map(|ticket| ticket.title.as_str()));
    assert!(
        summaries.is_subset(&told) && summaries.is_subset(&tickets),
        "{summaries:?} lack their signal or ticket"
    );
    present.extend(told.into_iter().chain(tickets));

    process.shared.with(|world| {
        let model = &world.model;
        assert_eq!(
            model.acknowledged.difference(&present).next(),
            None,
            "it was acknowledged, and is lost"
        );
        let open: BTreeSet<_> = inbox.pending().collect();
        assert!(
            model.open_signals.is_subset(&open) && model.closed_signals.is_disjoint(&open),
            "a signal or an ack is lost"
        );
        for (ticket, writer) in &model.claims {
            assert_eq!(
                backlog.get(*ticket).unwrap().assignee.as_ref().unwrap().agent(),
                Some(&*format!("writer{writer}"))
            );
        }
    });
    themes::sleep(process);
}

/// Whatever was left unfinished can be finished.
pub fn at_the_end(process: &Process) {
    after_reboot(process);
    themes::finish(process, read_all);
    for at in Store::at(process.engine.config.places.store.clone()).sessions().unwrap() {
        let view = read(process, at.id);
        if view.condition.interrupted.is_none() || view.session().overview.ended {
            continue;
        }
        drop(view);
        match commands::run(process, "finish", Some(at.id), "") {
            // A repaired log needs approval. So does one whose approval was lost, with no real git
            // to say that it was made here.
            Err(Error::Waiting(_))
                if process.shared.with(|world| {
                    world.counts.contains_key("repair") || world.project.join(".git").exists()
                }) =>
            {
                continue;
            }
            finished => finished.unwrap(),
        }
        let view = read(process, at.id);
        let overview = &view.session().overview;
        assert_eq!(view.condition.interrupted, None);
        if overview.format == Format::Collaboration && overview.status() == Status::Completed {
            assert_eq!(Some(overview.turns), overview.max_rounds.map(|rounds| 2 * rounds));
        }
    }
}
