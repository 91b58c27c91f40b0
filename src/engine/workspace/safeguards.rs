//! Keeps a copy, in the user's own folder, of each change to a setting or quota rule that was made
//! or approved on this machine. What the store says is held against that.

use ulid::Ulid;

use super::Workspace;
use crate::base::event::Meta;
use crate::base::identity::{Actor, OWNER};
use crate::engine::{Caller, Result, Traced};
use crate::log::Record;
use crate::os::disk::Stamp;
use crate::os::lock::locked;
use crate::projection::{self, Need};
use crate::workspace::event::{Event, QuotaRuleSaved};
use crate::workspace::quota::SavedRule;
use crate::workspace::safeguards::{self, Safeguards};
use crate::workspace::settings;

/// The changes in the store's log that were made here, when its copies had these stamps.
pub(super) type OwnChanges = Option<(Vec<Option<Stamp>>, Vec<(Meta, Event)>)>;

impl Workspace {
    /// Changes that this user made with a build that kept no copies are taken in first.
    pub(super) fn approved(&self, stored: &Safeguards) -> Result<Safeguards> {
        let copies = self.logs.approvals().safeguards();
        let copied = copies.map(|log| self.ledgers.read_whole(&log, |it| it.safeguards.clone()));
        let mut approved = copied.transpose()?.unwrap_or_default();
        let newest = approved.newest.values().max().copied().unwrap_or_default();
        if stored.newest.get(&self.config.user.to_lowercase()).is_some_and(|id| *id > newest) {
            let mut own = self.own_changes();
            own.retain(|(meta, _)| meta.id > newest);
            self.copy(own.iter().map(|(meta, change)| (meta.id, change.clone())).collect())
                .traced("this user's own settings and rules were not copied");
            own.into_iter().for_each(|(meta, change)| approved.evolve(meta, change));
        }
        Ok(approved)
    }

    fn own_changes(&self) -> Vec<(Meta, Event)> {
        let log = self.logs.store().workspace();
        let main = self.logs.store().original_of(&log).and_then(|(_, main)| main);
        let logs = Vec::from_iter(main.into_iter().chain([log]));
        let stamp = logs.iter().map(|log| log.file().stamp()).collect();
        let mut known = locked(&self.own_changes);
        known.take_if(|(seen, _)| *seen != stamp);
        let change = |record: Record| match projection::decode(&record).ok()? {
            // No build writes such a rule, whatever name it bears.
            Event::QuotaRuleSaved(QuotaRuleSaved { rule, .. })
                if rule.redirect.as_ref().is_some_and(|target| target.base_url.is_some()) =>
            {
                None
            }
            event => Safeguards::are_changed_by(&event).then(|| (projection::meta(&record), event)),
        };
        let (_, own) = known.get_or_insert_with(|| {
            let records = logs.iter().flat_map(|log| self.logs.approvals().own_records(log));
            let mut own: Vec<_> = records.filter_map(change).collect();
            own.sort_by_key(|(meta, _)| meta.id);
            own.dedup_by_key(|(meta, _)| meta.id);
            (stamp, own)
        });
        own.clone()
    }

    fn copy(&self, changes: Vec<(Ulid, Event)>) -> Result<()> {
        let Some(log) = self.logs.approvals().safeguards().filter(|_| !changes.is_empty()) else {
            return Ok(());
        };
        let owner = Actor { user: self.config.user.clone(), agent: OWNER.into() };
        let owner = Caller::new(owner, Default::default());
        self.ledgers.commit(&owner, &log, Need::All, |_, _| Ok((changes.clone(), ())))
    }

    pub(in crate::engine) fn approve_changes(&self, changes: Vec<Event>) -> Result<()> {
        self.copy(self.logs.with_new_ids(changes))
    }

    /// `decide` is given the store's safeguards and the approved ones.
    pub(in crate::engine) fn change_safeguard(
        &self,
        caller: &Caller,
        mut decide: impl FnMut(&Safeguards, &Safeguards) -> Result<Event>,
    ) -> Result<()> {
        let approved = self.approved(&self.read(caller, |it| it.safeguards.clone())?)?;
        let entry = self.change(caller, |workspace, _| {
            let entry = (self.logs.new_id(), decide(&workspace.safeguards, &approved)?);
            Ok((vec![entry.clone()], entry))
        })?;
        if let Err(error) = self.copy(vec![entry]) {
            caller.notify(format!("It is saved, but may yet need `roundtable allow`. {error}"));
        }
        Ok(())
    }

    /// It is an error if damage may hide one.
    pub(in crate::engine) fn rules(&self, caller: &Caller) -> Result<Vec<SavedRule>> {
        let stored = self.read_whole(|workspace| workspace.safeguards.clone())?;
        let rules = stored.all_rules(&self.approved(&stored)?).into_iter().map(|rule| {
            tell_of_waiting(caller, rule.waiting.as_slice());
            rule.value
        });
        Ok(rules.collect())
    }

    /// Every change that the store has and that is not in force.
    pub(in crate::engine) fn waiting_changes(&self, caller: &Caller) -> Result<Vec<Event>> {
        let stored = self.read(caller, |workspace| workspace.safeguards.clone())?;
        let approved = self.approved(&stored)?;
        let rules = stored.all_rules(&approved).into_iter();
        let mut waiting: Vec<Event> = rules.filter_map(|rule| rule.waiting).collect();
        let agents: std::collections::BTreeSet<&str> =
            stored.settings.agents().chain(approved.settings.agents()).collect();
        for agent in std::iter::once(None).chain(agents.into_iter().map(Some)) {
            for setting in settings::ALL {
                waiting.extend(self.setting(&caller.detached(), setting, agent)?.waiting);
            }
        }
        Ok(waiting)
    }
}

pub(super) fn tell_of_waiting(caller: &Caller, changes: &[Event]) {
    for change in changes {
        caller.notify(format!(
            "This checkout would {}. That is not in force, unless a person approves it with \
             `roundtable allow`.",
            safeguards::describe(change)
        ));
    }
}
