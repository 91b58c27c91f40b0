//! Who is connected now, and which name each editor window has. All of it is disposable.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tracing::warn;
use ulid::Ulid;

use super::Inboxes;
use crate::base::identity::{Actor, agent_name};
use crate::base::limits;
use crate::base::time::Time;
use crate::collection::Name;
use crate::collection::event::{AgentJoined, StatusReported};
use crate::engine::{Caller, Inbox, Result};
use crate::os::confined::Confined;
use crate::os::disk::{Durability, IoContext};
use crate::os::lock::Lock;
use crate::projection::Need;

/// Someone who is connected now.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Attendee {
    pub actor: Actor,
    /// What its host calls itself.
    pub client: String,
    pub since: Time,
    /// The process that started the server.
    pub host_pid: Option<u32>,
}

/// A connection's entry among those present. It counts while its lock is held, so a killed
/// process drops off by itself.
pub struct Presence {
    lock: Lock,
    path: Confined,
    present: Attendee,
}

impl Drop for Presence {
    fn drop(&mut self) {
        forget(&self.path);
    }
}

fn forget(entry: &Confined) {
    if let Err(error) = entry.remove().and(entry.with_extension("lock").remove()) {
        warn!(%error, "presence not removed");
    }
}

/// One conversation in a host that says which it is.
#[derive(Debug, Clone, Default)]
pub struct Window {
    pub id: Option<String>,
    pub host_pid: Option<u32>,
}

/// The agent that a host's window has named itself.
#[derive(Serialize, Deserialize)]
struct WindowName {
    client: String,
    agent: String,
}

impl Inboxes {
    /// Keeps a connection's entry true, as far as there is a store to keep it in. `named` is its window,
    /// if that has taken a name.
    pub fn stay_present(
        &self,
        presence: &mut Option<Presence>,
        present: Attendee,
        named: Option<&Window>,
    ) {
        if presence.as_ref().is_some_and(|it| it.present == present && it.lock.is_intact())
            || !self.logs.store().is_in_use()
        {
            return;
        }
        self.logs.register();
        if let Some(window) = named {
            self.name_window(window, &present.client, &present.actor.agent);
        }
        write(&self.keyed("clients", &present.client.to_lowercase()), &present.client);
        let path = self.logs.store().unstashed(&format!("live/{}.json", self.logs.new_id()));
        let lock =
            Lock::acquire(&path.with_extension("lock"), Duration::ZERO).unwrap_or_else(|error| {
                warn!(%error, "this connection is not listed as present");
                None
            });
        *presence = lock.map(|lock| Presence { lock, path, present });
        if let Some(entry) = presence {
            write(&entry.path, &entry.present);
        }
    }

    /// In the order that they came.
    pub fn present(&self) -> Vec<Attendee> {
        let folder = self.logs.store().unstashed("live");
        let names = folder.names().into_iter().flatten();
        let entries = names.filter(|name| name.ends_with(".json")).map(|name| folder.join(name));
        let (live, dead): (Vec<_>, Vec<_>) =
            entries.partition(|entry| Lock::is_held(&entry.with_extension("lock")));
        dead.iter().for_each(forget);
        let mut present: Vec<Attendee> = live.iter().filter_map(read).collect();
        present.sort_by_key(|present| present.since);
        present
    }

    /// Whether a host that calls itself this has ever connected here.
    pub(super) fn is_client_name(&self, name: &str) -> bool {
        self.keyed("clients", &name.to_lowercase()).exists()
    }

    pub fn status_of(
        &self,
        caller: &Caller,
        actor: &Actor,
    ) -> Result<Option<(Time, StatusReported)>> {
        self.look_in(caller, &Name::project(), Need::OPEN, |request| {
            request.collection.statuses.get(&actor.address()).cloned()
        })
    }

    /// Gives a connection its name, which its window then keeps.
    pub fn join(
        &self,
        caller: &Caller,
        name: &str,
        client: &str,
        window: &Window,
    ) -> Result<Actor> {
        if caller.is_remote() {
            return Err(crate::engine::Error::Denied(format!(
                "Over HTTP your token fixes your name, which is {}. For another, use another \
                 token.",
                caller.actor.agent
            )));
        }
        let actor =
            Actor { agent: agent_name(&self.config.secrets.scrub(name))?, ..caller.actor.clone() };
        let joined = Caller::like(caller, actor.clone());
        self.write_in(&joined, &Name::project(), Need::OPEN, |request| {
            if request.collection.writers.contains(&actor.address()) {
                return Ok((Vec::new(), ()));
            }
            Ok((self.logs.with_new_ids([AgentJoined {}.into()]), ()))
        })?;
        if actor.address() != caller.actor.address()
            && self.present().iter().any(|other| other.actor.address() == actor.address())
        {
            caller.notify(format!(
                "Another connection is called {} too; you share its inbox.",
                actor.agent
            ));
        }
        self.name_window(window, client, &actor.agent);
        Ok(actor)
    }

    fn name_window(&self, window: &Window, client: &str, agent: &str) {
        if let Some(id) = &window.id {
            write(
                &self.keyed("windows", id),
                &WindowName { client: client.into(), agent: agent.into() },
            );
        }
    }

    /// The name that this window took. Its host's process tells too, since a window gets a new id
    /// when its conversation is cleared.
    pub fn window_name(&self, window: &Window, client: &str) -> Option<String> {
        let is_this_host =
            |present: &Attendee| window.host_pid.is_some() && present.host_pid == window.host_pid;
        if let Some(Attendee { actor, client, .. }) =
            window.host_pid.and_then(|_| self.present().into_iter().find(is_this_host))
        {
            self.name_window(window, &client, &actor.agent);
            return Some(actor.agent);
        }
        let named: WindowName = read(&self.keyed("windows", window.id.as_ref()?))?;
        // A host that was started from inside the window inherits its id.
        (client.is_empty() || named.client == client).then_some(named.agent)
    }

    /// What is waiting that this window has not been told of.
    pub fn news_for(&self, caller: &Caller, window: &Window) -> Result<Inbox> {
        let mut inbox = self.inbox(caller, None)?.reviving_expired();
        let (told, pending) =
            (self.told(&caller.actor, window), BTreeSet::from_iter(inbox.pending()));
        inbox.retain(|id| !told.contains(&id));
        if !inbox.is_empty() {
            write(&self.told_file(&caller.actor, window), &pending);
            self.note_as_heard(&caller.actor, inbox.pending());
        }
        Ok(inbox)
    }

    /// So that the window's hook does not announce what its agent has sent or seen.
    pub fn mark_told(&self, actor: &Actor, window: &Window, ids: &[Ulid]) {
        self.note_as_heard(actor, ids.iter().copied());
        if window.id.is_some() && !ids.is_empty() {
            let mut told = self.told(actor, window);
            told.extend(ids);
            write(&self.told_file(actor, window), &told);
        }
    }

    /// Makes them news again, for the hook and for a wake-up.
    pub fn mark_untold(&self, actor: &Actor, window: &Window, ids: &BTreeSet<Ulid>) {
        for path in [self.told_file(actor, window), self.heard_by(actor)] {
            if let Some(known) = read::<BTreeSet<Ulid>>(&path).filter(|it| !it.is_disjoint(ids)) {
                write(&path, &(&known - ids));
            }
        }
    }

    fn told(&self, actor: &Actor, window: &Window) -> BTreeSet<Ulid> {
        read(&self.told_file(actor, window)).unwrap_or_default()
    }

    fn told_file(&self, actor: &Actor, window: &Window) -> Confined {
        self.keyed("told", &(actor.address(), &window.id))
    }

    /// No name is ever part of a path.
    pub(super) fn keyed(&self, folder: &str, key: &impl Hash) -> Confined {
        let mut hasher = DefaultHasher::new();
        key.hash(&mut hasher);
        self.logs.store().unstashed(&format!("{folder}/{:016x}.json", hasher.finish()))
    }
}

pub(super) fn read<T: DeserializeOwned>(path: &Confined) -> Option<T> {
    serde_json::from_slice(&path.read(limits::MESSAGE).ok()?).ok()
}

/// Nothing here is worth failing a call for.
pub(super) fn write(path: &Confined, value: &impl Serialize) {
    let json =
        serde_json::to_vec(value).map_err(std::io::Error::from).doing("encode", path.shown());
    if let Err(error) = json.and_then(|json| path.replace(&json, Durability::Buffered)) {
        warn!(%error, "presence not written");
    }
}
