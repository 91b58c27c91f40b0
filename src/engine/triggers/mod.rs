//! Triggers. Their files are the repository's, but their approval and their fires are kept in the
//! user's own folder, where no checkout can rewind or forge them.

mod causes;
pub mod fire;
pub mod scheduler;

use std::sync::Arc;

use camino::Utf8PathBuf;

use crate::approval::{self, Grant, Waiting};
use crate::base::identity::OWNER;
use crate::base::time::Time;
use crate::base::{limits, text};
use crate::engine::access::Access;
use crate::engine::findings::Findings;
use crate::engine::inboxes::Inboxes;
use crate::engine::logs::Logs;
use crate::engine::logs::ledger::Ledgers;
use crate::engine::runs::Runs;
use crate::engine::runtime::Runtime;
use crate::engine::sessions::Sessions;
use crate::engine::spending::Spending;
use crate::engine::workspace::Workspace;
use crate::engine::workspace::tables::BUILT_IN_SOURCE;
use crate::engine::workspace::yaml_files::{self, YamlFile};
use crate::engine::{Caller, Error, Result, SavedTable, Traced};
use crate::log::Log;
use crate::model::cost::Money;
use crate::os;
use crate::os::confined::Confined;
use crate::os::disk::Durability;
use crate::persona::documents::key;
use crate::projection::Need;
use crate::session::Kind;
use crate::setup::config::Config;
use crate::token::Role;
use crate::trigger::history::{Cause, Event, History, TriggerArmed, TriggerDeleted, TriggerPaused};
use crate::trigger::{DEFAULT_BUDGET_USD, Trigger, Values, When};

pub const FOLDER: &str = ".claude/roundtable/triggers";
/// It has an empty file for each trigger that may yet fire, so that a server has one thing to look at.
const ARMED: &str = "armed";
const HISTORIES: &str = "triggers";

/// Saves, approves and fires triggers.
pub struct Triggers {
    config: Arc<Config>,
    runtime: Arc<Runtime>,
    logs: Arc<Logs>,
    access: Arc<Access>,
    workspace: Arc<Workspace>,
    inboxes: Arc<Inboxes>,
    spending: Arc<Spending>,
    sessions: Arc<Sessions>,
    findings: Arc<Findings>,
    runs: Arc<Runs>,
    histories: Ledgers<History>,
}

/// A trigger and its table, as they were read at one moment. What is approved is what is run.
pub struct SavedTrigger {
    pub name: String,
    pub source: String,
    pub trigger: Trigger,
    pub history: History,
    table: SavedTable,
    digest: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TriggerState {
    Unapproved,
    Armed,
    Paused,
    /// Its one time has passed.
    Done,
}

impl SavedTrigger {
    fn since(&self) -> Option<Time> {
        self.history.armed_since(&self.digest)
    }

    pub fn state(&self) -> TriggerState {
        match (self.since(), &self.trigger.when) {
            (None, _) => TriggerState::Unapproved,
            _ if self.history.paused.is_some() => TriggerState::Paused,
            (Some(since), When::Time(schedule))
                if !self.history.has_slots_left(schedule, since) =>
            {
                TriggerState::Done
            }
            _ => TriggerState::Armed,
        }
    }

    /// Its coming slots, as if it were approved now if it is not.
    pub fn upcoming(&self) -> impl Iterator<Item = Time> {
        let (now, schedule) = (
            os::now(),
            match &self.trigger.when {
                When::Time(schedule) if self.state() != TriggerState::Paused => Some(schedule),
                _ => None,
            },
        );
        schedule.into_iter().flat_map(move |it| it.upcoming(self.since().unwrap_or(now), now))
    }

    pub fn budget_usd(&self) -> f64 {
        let tables = self.table.table.get("budget").filter(|usd| *usd > 0.0);
        self.trigger.budget_usd.or(tables).unwrap_or(DEFAULT_BUDGET_USD)
    }

    /// It follows "for".
    pub fn allowance(&self) -> String {
        let each = match self.table.table.kind() {
            Kind::Meeting => "one turn".into(),
            _ => format!("up to {}", Money::from_usd(self.budget_usd())),
        };
        format!("{each} each time and {} a day", text::counted(self.trigger.max_per_day, "time"))
    }

    pub(in crate::engine) fn grant(&self) -> Grant {
        let Self { trigger, table, .. } = self;
        let given = ["topic", "set"].map(|key| trigger.values.list(key)).concat();
        let effect = format!(
            "start the table {} {}, for {}{}. The table ({}) is {}",
            table.name,
            trigger.occasion(),
            self.allowance(),
            if given.is_empty() { String::new() } else { format!(", with {}", given.join("; ")) },
            table.source,
            text::clip(&serde_json::Value::from(table.table.to_fields()).to_string(), 1000),
        );
        Grant::Trigger { name: self.name.clone(), digest: self.digest.clone(), effect }
    }

    fn require_approval(&self) -> Result<()> {
        self.since().map(drop).ok_or_else(|| Waiting(self.grant()).into())
    }
}

/// The history of every trigger that there has been.
pub(super) fn logs_in(own_folder: &Confined) -> Result<Vec<Log>> {
    let folder = own_folder.join(HISTORIES);
    let names = folder.names()?.into_iter().filter(|name| name.ends_with(".jsonl"));
    Ok(names.map(|name| Log::merged(folder.join(name))).collect())
}

impl Triggers {
    #[expect(clippy::too_many_arguments, reason = "they are all that this part may touch")]
    pub(super) fn new(
        config: &Arc<Config>,
        runtime: &Arc<Runtime>,
        logs: &Arc<Logs>,
        access: &Arc<Access>,
        workspace: &Arc<Workspace>,
        inboxes: &Arc<Inboxes>,
        spending: &Arc<Spending>,
        sessions: &Arc<Sessions>,
        findings: &Arc<Findings>,
        runs: &Arc<Runs>,
    ) -> Arc<Self> {
        Arc::new(Self {
            config: config.clone(),
            runtime: runtime.clone(),
            logs: logs.clone(),
            access: access.clone(),
            workspace: workspace.clone(),
            inboxes: inboxes.clone(),
            spending: spending.clone(),
            sessions: sessions.clone(),
            findings: findings.clone(),
            runs: runs.clone(),
            histories: Ledgers::new(logs),
        })
    }

    fn folder(&self) -> Option<Utf8PathBuf> {
        self.config.places.has_project().then(|| self.config.places.project.join(FOLDER))
    }

    fn own_file(&self, name: &str, extension: &str) -> Result<Confined> {
        Ok(self.logs.own_folder()?.join(format!("{HISTORIES}/{}.{extension}", key(name))))
    }

    fn log(&self, name: &str) -> Result<Log> {
        Ok(Log::merged(self.own_file(name, "jsonl")?))
    }

    fn mark(&self, name: &str) -> Result<Confined> {
        Ok(self.logs.own_folder()?.join(ARMED).join(format!("{}.armed", key(name))))
    }

    fn record(
        &self,
        caller: &Caller,
        name: &str,
        mut decide: impl FnMut(&History) -> Vec<Event>,
    ) -> Result<()> {
        self.histories.commit(caller, &self.log(name)?, Need::OPEN, |history, _| {
            Ok((self.logs.with_new_ids(decide(history)), ()))
        })
    }

    fn history(&self, caller: &Caller, name: &str) -> Result<History> {
        self.histories.read(caller, &self.log(name)?, Need::OPEN, History::clone)
    }

    fn with_table(
        &self,
        caller: &Caller,
        name: &str,
        source: String,
        yaml: &str,
    ) -> Result<SavedTrigger> {
        let trigger =
            Trigger::parse(yaml).map_err(|faults| yaml_files::refusal(&source, &faults))?;
        let table = self.workspace.table(&trigger.table)?;
        let steps = table.table.graph.nodes.iter().filter_map(|node| node.table.as_ref());
        let steps = steps.map(|step| self.workspace.table(step)).collect::<Result<Vec<_>>>()?;
        // An upgrade may reword a table that is built in.
        let texts = steps
            .iter()
            .chain([&table])
            .map(|it| if it.source == BUILT_IN_SOURCE { &it.name } else { &it.yaml });
        let digest = approval::digest(&(yaml, Vec::from_iter(texts)));
        Ok(SavedTrigger {
            name: name.into(),
            history: self.history(caller, name)?,
            source,
            trigger,
            table,
            digest,
        })
    }

    fn read(&self, caller: &Caller, file: &YamlFile) -> Result<SavedTrigger> {
        let (source, yaml) = self.workspace.read_yaml(&file.path)?;
        self.with_table(caller, &file.name, source, &yaml)
    }

    /// One that cannot be read is a notice.
    pub fn list(&self, caller: &Caller) -> Vec<SavedTrigger> {
        let read = |file: &YamlFile| {
            let tell = |problem: &Error| {
                caller.notify(format!(
                    "The trigger {} cannot fire. {problem}",
                    text::one_line(&file.name, 80)
                ))
            };
            self.read(caller, file).inspect_err(tell).ok()
        };
        let all = Vec::from_iter(yaml_files::files_in(self.folder()).iter().filter_map(read));
        if !all.is_empty()
            && let Err(why) =
                self.access.permit_on_hub(caller, crate::engine::access::HubSwitch::Triggers)
        {
            caller.notify(why.to_string());
        }
        all
    }

    fn file(&self, name: &str) -> Result<YamlFile> {
        yaml_files::find(yaml_files::files_in(self.folder()), "Trigger", name)
    }

    pub fn get(&self, caller: &Caller, name: &str) -> Result<SavedTrigger> {
        self.read(caller, &self.file(name)?)
    }

    /// It replaces the whole of an older one. All that a fire would stumble on is refused now.
    pub fn save(&self, caller: &Caller, name: &str, mut values: Values) -> Result<SavedTrigger> {
        caller.require(Role::Manager)?;
        let own_zone = || jiff::tz::TimeZone::system().iana_name().unwrap_or("UTC").into();
        values.fix_times(os::now(), own_zone);
        let trigger = Trigger::new(values).map_err(|(_, why)| Error::Invalid(why))?;
        let yaml = yaml_serde::to_string(&trigger.values.to_fields()).unwrap_or_default();
        limits::TABLE.check("The trigger", yaml.len())?;
        let (file, yaml) =
            (self.workspace.file_to_save(self.folder(), name)?, self.config.secrets.scrub(yaml));
        let saved =
            self.with_table(caller, &file.name, self.config.places.portable(&file.path), &yaml)?;
        self.check(caller, &saved)?;
        self.workspace.write_yaml(&file.path, &yaml)?;
        if caller.is_at_command_line() {
            self.arm(caller, &saved)?;
        } else if saved.since().is_none() {
            caller.notify("It does nothing until a person on this machine approves it with `roundtable allow`.");
        }
        self.get(caller, &file.name)
    }

    fn check(&self, caller: &Caller, saved: &SavedTrigger) -> Result<()> {
        let SavedTrigger { trigger, .. } = saved;
        let table = self.table_for(saved, &Cause::Manual)?;
        self.runs.check_unattended(caller, &table)?;
        self.recipients(caller, saved)?;
        let now = os::now();
        let unfit = match &trigger.when {
            When::Time(schedule) if schedule.next(now, now).is_none() => {
                "That time has passed. Give a later one, or a span such as 2h.".into()
            }
            When::Commit(branch) if self.tip(branch).is_none() => format!(
                "Git knows no branch `{}` here. Make or fetch it first.",
                text::one_line(branch, 80)
            ),
            When::Quota(rule)
                if !self
                    .spending
                    .quota_rules(caller)?
                    .iter()
                    .any(|(it, _)| it.rule.name.eq_ignore_ascii_case(rule)) =>
            {
                format!(
                    "There is no quota rule `{}`. `roundtable quota` lists them.",
                    text::one_line(rule, 80)
                )
            }
            _ => String::new(),
        };
        if !unfit.is_empty() {
            return Err(Error::Invalid(unfit));
        }
        if let When::Webhook(variable) = &trigger.when {
            caller.notify(format!("A hub with ROUNDTABLE_HUB_TRIGGERS=1 and the secret in {variable} takes it at /hooks/{}.", saved.name));
        }
        let in_a_day = saved.upcoming().take_while(|slot| *slot < now.plus_millis(86_400_000));
        if in_a_day.take(1441).count() > trigger.max_per_day as usize {
            caller.notify(format!("It is due more often than its `max_per_day`, {}. The rest of each day's slots are skipped.", trigger.max_per_day));
        }
        Ok(())
    }

    /// Who is signalled with a result.
    fn recipients(
        &self,
        caller: &Caller,
        saved: &SavedTrigger,
    ) -> Result<Vec<crate::base::identity::Address>> {
        let named = saved.trigger.values.list("notify");
        limits::RECIPIENTS.check("`notify`", named.len())?;
        let names = named.iter().map(String::as_str).chain(named.is_empty().then_some(OWNER));
        names.map(|name| self.inboxes.address(caller, name)).collect()
    }

    /// Approves exactly this, whatever its files say by now.
    pub(in crate::engine) fn arm(&self, caller: &Caller, saved: &SavedTrigger) -> Result<()> {
        let armed = TriggerArmed {
            digest: saved.digest.clone(),
            known: self.key_now(caller, &saved.trigger.when)?,
        };
        self.record(caller, &saved.name, |history| {
            let is_armed = history.armed_since(&saved.digest).is_some() && history.paused.is_none();
            if is_armed { Vec::new() } else { vec![armed.clone().into()] }
        })?;
        Ok(self.mark(&saved.name)?.replace(b"", Durability::Synced)?)
    }

    pub fn pause(&self, caller: &Caller, name: &str) -> Result<SavedTrigger> {
        caller.require(Role::Manager)?;
        let (saved, reason) =
            (self.get(caller, name)?, format!("Paused by {}.", caller.actor.agent));
        self.record(caller, &saved.name, |_| {
            vec![TriggerPaused { reason: reason.clone() }.into()]
        })?;
        self.get(caller, name)
    }

    /// The slots that it was paused for are not made up.
    pub fn resume(&self, caller: &Caller, name: &str) -> Result<SavedTrigger> {
        if !caller.is_operator() {
            return Err(Error::Denied(
                "Only the owner can resume a trigger. Ask them to run `roundtable trigger resume`."
                    .into(),
            ));
        }
        let saved = self.get(caller, name)?;
        saved.require_approval()?;
        self.arm(caller, &saved)?;
        self.get(caller, name)
    }

    /// Stops its fire too. Returns where its file was.
    pub fn delete(&self, caller: &Caller, name: &str) -> Result<String> {
        caller.require(Role::Manager)?;
        let (file, mut running) = (self.file(name)?, None);
        let source = self.workspace.remove_yaml(&file.path)?;
        self.record(caller, &file.name, |history| {
            running = history.open().and_then(|fire| fire.session);
            if let Some(id) = history.left_waiting() {
                caller.notify(format!(
                    "Its run {id} is left as it is. `roundtable teams cancel {id}` ends it."
                ));
            }
            vec![TriggerDeleted {}.into()]
        })?;
        self.mark(&file.name)?.remove()?;
        if let Some(id) = running {
            self.sessions
                .stop(caller, id.into())
                .traced("a deleted trigger's session was not stopped");
        }
        Ok(source)
    }
}
