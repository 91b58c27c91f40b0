//! Each part of the engine on a temporary store. No model is called: a run is opened, never driven.

use std::sync::Arc;

use camino::Utf8Path;
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use super::*;
use crate::base::identity::Actor;
use crate::model::Provider;
use crate::model::bills::Bill;
use crate::model::cost::Spend;
use crate::session::decide::Goal;
use crate::session::fork::Cut;
use crate::session::{Format, Kind, Scope, SessionId, Status};
use crate::token::Role;
use crate::workspace::quota::{Action, Metric, Period};
use crate::workspace::settings::{EFFORT, Source};

struct Project {
    engine: Arc<Engine>,
    _runtime: tokio::runtime::Runtime,
    _folder: TempDir,
}

impl Project {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = Utf8Path::from_path(folder.path()).unwrap();
        let variables = [("ROUNDTABLE_USER", "pat"), ("ROUNDTABLE_PROVIDER", "ollama")];
        let config = Config::new(
            variables.into_iter().collect(),
            root.into(),
            Some(root.join("store").as_str()),
        );
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        Self {
            engine: Engine::new(config, runtime.handle().clone()),
            _runtime: runtime,
            _folder: folder,
        }
    }

    fn start(&self, seats: &[&str], scope: Scope) -> Result<Run> {
        let start = Start {
            kind: Kind::Collab,
            format: Format::Collaboration,
            seats: seats.iter().map(|seat| (*seat).into()).collect(),
            topic: "Raise?".into(),
            context: String::new(),
            files: Vec::new(),
            models: ModelChoice::default(),
            options: SessionOptions { scope: Some(scope), ..SessionOptions::default() },
            max_rounds: 1,
            rounds: 1,
        };
        self.engine.runs.start(&owner(), start)
    }

    /// One whose run was dropped before its first turn.
    fn session(&self, scope: Scope) -> SessionId {
        self.start(&["cfo", "skeptic"], scope).unwrap().id()
    }
}

fn caller(user: &str, agent: &str) -> Caller {
    Caller::new(Actor { user: user.into(), agent: agent.into() }, CancellationToken::new())
}

fn owner() -> Caller {
    caller("pat", "owner")
}

#[test]
fn logs_give_rising_ids_and_one_driver_at_a_time() {
    let Project { engine, .. } = &Project::new();
    let ids: Vec<_> = (0..100).map(|_| engine.logs.new_id()).collect();
    assert!(ids.is_sorted_by(|earlier, later| earlier < later));
    let id = SessionId::new(Kind::Collab, ids[0]);
    let lock = engine.logs.take_drive_lock(id).unwrap();
    assert!(matches!(engine.logs.take_drive_lock(id), Err(Error::Busy(_))));
    drop(lock);
    assert!(!engine.logs.is_driven(id));
}

#[test]
fn a_planned_session_is_never_started_over() {
    let Project { engine, .. } = &Project::new();
    let (mut table, id) = (crate::table::Table::default(), engine.logs.new_id());
    table.set_verbatim("agents", &["cfo".into(), "skeptic".into()]).unwrap();
    table.set_verbatim("topic", &["Raise?".into()]).unwrap();
    let start = || engine.runs.start_table_as(&owner(), &table, Some(id), Default::default());
    drop(start().unwrap());
    assert!(matches!(start(), Err(Error::Busy(_))));
}

#[test]
fn access_ends_with_the_revocation_of_a_token() {
    let Project { engine, .. } = &Project::new();
    let secret = engine.access.create_token(&owner(), "Sam", "qa", Role::Viewer).unwrap();
    let token = engine.access.authenticate(&crate::token::hash(&secret)).unwrap();
    let remote = Caller::with_token(&token, CancellationToken::new());
    assert_eq!(remote.actor.user, "sam");
    assert!(matches!(engine.access.revoke_token(&remote, &secret), Err(Error::Denied(_))));
    assert!(!engine.access.is_revoked(&remote));
    engine.access.revoke_token(&owner(), &secret).unwrap();
    assert!(engine.access.is_revoked(&remote));
}

#[test]
fn the_workspace_prefers_an_agents_own_setting() {
    let Project { engine, .. } = &Project::new();
    let set = |value, scope, agent| {
        engine.workspace.change_setting(&owner(), "effort", Some(value), scope, agent).unwrap()
    };
    set("low", Source::Project, None);
    set("high", Source::Agent, Some("cfo"));
    let effort = |agent| {
        engine.workspace.setting(&owner(), &EFFORT, Some(agent)).unwrap().effective().1.clone()
    };
    assert_eq!([effort("cfo"), effort("skeptic")], ["high", "low"]);
}

#[test]
fn an_inbox_holds_a_signal_until_its_recipient_acks() {
    let Project { engine, .. } = &Project::new();
    let memory =
        NewMemory { content: "Ready.".into(), signal: Some("qa".into()), ..NewMemory::default() };
    let id = engine.inboxes.add_memory(&owner(), memory).unwrap().1.unwrap().signal.id;
    let pending =
        || engine.inboxes.inbox(&caller("pat", "qa"), None).unwrap().pending().collect::<Vec<_>>();
    assert!(engine.inboxes.ack(&caller("pat", "dev"), &[id.to_string()]).is_err());
    assert_eq!(pending(), [id]);
    engine.inboxes.ack(&caller("pat", "qa"), &[id.to_string()]).unwrap();
    assert_eq!(pending(), []);
}

#[test]
fn a_ticket_goes_to_one_agent() {
    let Project { engine, .. } = &Project::new();
    let fields = TicketFields { title: Some("Fix it".into()), ..TicketFields::default() };
    let (_, id) = engine.tickets.create_ticket(&owner(), fields).unwrap();
    let claim = |agent| engine.tickets.start_next_ticket(&caller("pat", agent)).unwrap().1;
    assert_eq!([claim("dev"), claim("qa")], [Some(id), None]);
}

#[test]
fn spending_counts_a_bill_once_however_often_it_is_filed() {
    let Project { engine, .. } = &Project::new();
    let bill = Bill {
        id: engine.logs.new_id(),
        at: crate::os::now(),
        user: "pat".into(),
        provider: Provider::OLLAMA,
        model: "m".into(),
        persona: None,
        spend: Spend { calls: 1, input_tokens: 70, ..Spend::default() },
    };
    for scope in [Scope::Shared, Scope::Shared, Scope::Personal] {
        engine.spending.file_bills(&owner(), scope, std::slice::from_ref(&bill)).unwrap();
    }
    let rule = NewRule {
        name: "cap".into(),
        provider: "ollama".into(),
        metric: Metric::Tokens,
        period: Period::Month,
        threshold: 100.0,
        action: Action::Block,
        redirect_to: None,
    };
    engine.spending.save_quota_rule(&owner(), rule).unwrap();
    assert_eq!(engine.spending.quota_rules(&owner()).unwrap()[0].1, 70);
}

#[test]
fn an_effect_happens_once_however_often_its_session_is_read() {
    let project = Project::new();
    let (engine, id) = (&project.engine, project.session(Scope::Shared));
    let delivery = SummaryDelivery { notify: vec!["qa".into()], create_tickets: false };
    let ended = engine.runs.end(&owner(), id.into(), EndRequest { summary: Some(false), delivery });
    assert!(matches!(ended, Ok(EndOutcome::Ended(_))));
    for _ in 0..2 {
        engine.sessions.read(&owner(), id.into()).unwrap();
    }
    assert_eq!(engine.inboxes.inbox(&caller("pat", "qa"), None).unwrap().signals.len(), 1);
}

#[test]
fn seating_that_fails_leaves_no_store() {
    let project = Project::new();
    let refused = project.start(&["cfo", "nobody"], Scope::Shared);
    assert!(matches!(refused, Err(Error::Persona(_))));
    assert!(!project.engine.logs.store().exists());
}

#[test]
fn a_fork_of_a_personal_session_is_hidden_from_others_too() {
    let project = Project::new();
    let (sessions, id) = (&project.engine.sessions, project.session(Scope::Personal));
    let fork =
        Fork { cut: Cut::Latest, moves: Vec::new(), base_url: None, nudge: None, title: None };
    sessions.fork(&owner(), id.into(), fork).unwrap();
    let seen_by = |user| sessions.list(&caller(user, "owner"), &[]).unwrap().len();
    assert_eq!([seen_by("pat"), seen_by("sam")], [2, 0]);
}

#[test]
fn a_run_holds_its_session_and_the_next_owes_what_it_left() {
    let project = Project::new();
    let run = project.start(&["cfo", "skeptic"], Scope::Shared).unwrap();
    let (engine, id) = (&project.engine, run.id());
    let resume = || engine.runs.resume(&owner(), id.into(), Goal::Owed.into());
    assert!(matches!(resume(), Err(Error::Busy(_))));
    drop(run);
    assert_eq!(engine.sessions.read(&owner(), id.into()).unwrap().condition.interrupted, Some(2));
    assert_eq!(resume().unwrap().session().overview.open_run().unwrap().until_turn, 2);
}

#[test]
fn upkeep_finds_a_torn_log_and_repairs_it() {
    let project = Project::new();
    let (engine, id) = (&project.engine, project.session(Scope::Shared));
    let path = engine.sessions.log_path(&owner(), id.into()).unwrap().shown().to_owned();
    std::fs::write(&path, std::fs::read_to_string(&path).unwrap() + "{\"seq\"").unwrap();
    let faults = || {
        let mut count = 0;
        engine.upkeep.verify(&owner(), |_| count += 1).unwrap();
        count
    };
    assert_eq!(faults(), 1);
    engine.upkeep.repair(&owner(), None).unwrap();
    assert_eq!(faults(), 0);
    assert_eq!(
        engine.sessions.read(&owner(), id.into()).unwrap().session().overview.status(),
        Status::Running
    );
}
