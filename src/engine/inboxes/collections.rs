//! Collections, their members and their memories. This is where their access is checked.

use std::ops::Range;
use std::rc::Rc;

use ulid::Ulid;

use super::Inboxes;
use crate::base::identity::Address;
use crate::base::words::Hits;
use crate::base::{limits, words};
use crate::collection::decide::Request;
use crate::collection::event::{MemoryAdded, MemoryEdited};
use crate::collection::{Collection, IdKind, Memory, Name, Signal};
use crate::engine::admit::Admit;
use crate::engine::logs::ledger::Entries;
use crate::engine::{Caller, Error, Result};
use crate::os;
use crate::projection::Need;

const DEFAULT_KIND: &str = "fact";

#[derive(Debug, Clone, Default)]
pub struct NewMemory {
    pub content: String,
    pub topics: Vec<String>,
    pub kind: Option<String>,
    pub collection: Name,
    /// Whom to signal with it, and for how many hours.
    pub signal: Option<String>,
    pub expires_hours: Option<f64>,
}

/// A signal that stands, new or not.
#[derive(Debug, Clone)]
pub struct Sent {
    pub collection: Name,
    pub signal: Signal,
    pub is_repeat: bool,
    pub warning: Option<String>,
}

/// A memory, and where it is.
#[derive(Debug, Clone)]
pub struct Found {
    pub collection: Name,
    pub memory: Memory,
}

impl Inboxes {
    pub(in crate::engine) fn look_in<T>(
        &self,
        caller: &Caller,
        name: &Name,
        need: Need,
        look: impl FnOnce(&Request) -> T,
    ) -> Result<T> {
        self.collections.read(caller, &self.logs.store().collection(name), need, |collection| {
            self.access.as_reader(&caller.actor, |reader| {
                look(&Request { name, collection, reader, now: os::now() })
            })
        })
    }

    /// Looks in the collection `only`, which the caller must be allowed, or else in all that it is.
    pub(super) fn look_in_each<T>(
        &self,
        caller: &Caller,
        only: Option<&Name>,
        need: Need,
        mut look: impl FnMut(&Request) -> T,
    ) -> Result<Vec<T>> {
        let names =
            only.map_or_else(|| self.logs.store().collections(), |name| Ok(vec![name.clone()]))?;
        let mut found = Vec::new();
        for name in &names {
            match self.look_in(caller, name, need, |request| {
                request.check_access().map(|()| look(request))
            })? {
                Err(refusal) if only.is_some() => return Err(refusal.into()),
                looked => found.extend(looked),
            }
        }
        Ok(found)
    }

    pub(in crate::engine) fn write_in<T>(
        &self,
        caller: &Caller,
        name: &Name,
        need: Need,
        mut decide: impl FnMut(&Request) -> Result<(Entries<Collection>, T)>,
    ) -> Result<T> {
        self.collections.commit(
            caller,
            &self.logs.store().collection(name),
            need,
            |collection, now| {
                self.access.as_reader(&caller.actor, |reader| {
                    decide(&Request { name, collection, reader, now })
                        .inspect(|(entries, _)| self.mark_as_sent_here(entries))
                })
            },
        )
    }

    /// Those that the caller may read, with their members and how many memories each has.
    pub fn collections(&self, caller: &Caller) -> Result<Vec<(Name, Vec<Address>, usize)>> {
        let mut all = self.look_in_each(
            caller,
            None,
            Need::All,
            |Request { name, collection, reader, .. }| {
                let memories = collection.memories.values().filter(|memory| memory.is_for(reader));
                ((*name).clone(), collection.members.clone(), memories.count())
            },
        )?;
        all.retain(|(name, _, memories)| !name.is_personal() || *memories > 0);
        if all.iter().all(|(name, ..)| *name != Name::project()) {
            all.insert(0, (Name::project(), Vec::new(), 0));
        }
        Ok(all)
    }

    pub fn create_collection(&self, caller: &Caller, name: &Name) -> Result<()> {
        self.write_in(caller, name, Need::OPEN, |request| {
            Ok((self.logs.with_new_ids([request.create()?]), ()))
        })
    }

    pub fn add_member(&self, caller: &Caller, name: &Name, member: &str) -> Result<()> {
        let member = self.address(caller, member)?;
        self.write_in(caller, name, Need::OPEN, |request| {
            Ok((self.logs.with_new_ids(request.add_member(&member)?), ()))
        })
    }

    pub fn remove_member(&self, caller: &Caller, name: &Name, member: &str) -> Result<()> {
        let member = self.address(caller, member)?;
        self.write_in(caller, name, Need::OPEN, |request| {
            Ok((self.logs.with_new_ids(request.remove_member(&member)?), ()))
        })
    }

    pub fn add_memory(&self, caller: &Caller, new: NewMemory) -> Result<(Ulid, Option<Sent>)> {
        let added = MemoryAdded {
            content: self.config.admit_message("The content", &new.content)?,
            topics: self.admit_topics(&new.topics)?,
            kind: self.config.admit(
                "The type",
                new.kind.as_deref().unwrap_or(DEFAULT_KIND),
                limits::NAME,
            )?,
            session: None,
            readers: Vec::new(),
        };
        let id = self.logs.new_id();
        let signal = new.signal.as_deref().map(|recipient| (recipient, new.expires_hours));
        let write = |_: &Request| Ok(vec![(id, added.clone().into())]);
        Ok((id, self.write_and_signal(caller, &new.collection, &[id], signal, write)?))
    }

    pub fn edit_memory(
        &self,
        caller: &Caller,
        id: &str,
        content: Option<&str>,
        topics: Option<&[String]>,
        signal: Option<&str>,
    ) -> Result<(Found, Option<Sent>)> {
        if content.is_none() && topics.is_none() && signal.is_none() {
            return Err(Error::Invalid(
                "There is nothing to change. Give `content`, `topics` or `signal`.".into(),
            ));
        }
        let content =
            content.map(|content| self.config.admit_message("The content", content)).transpose()?;
        let topics = topics.map(|topics| self.admit_topics(topics)).transpose()?;
        let Found { collection, memory } = self.memory(caller, id, None)?;
        let write = |request: &Request| {
            request.check_memories(&[memory.id])?;
            let current = &request.collection.memories[&memory.id].current;
            let content = content.clone().filter(|content| *content != current.content);
            let topics = topics.clone().filter(|topics| *topics != current.topics);
            let is_change = content.is_some() || topics.is_some();
            if !is_change {
                return Ok(Vec::new());
            }
            Ok(self.logs.with_new_ids([MemoryEdited { memory: memory.id, content, topics }.into()]))
        };
        let sent = self.write_and_signal(
            caller,
            &collection,
            &[memory.id],
            signal.map(|recipient| (recipient, None)),
            write,
        )?;
        Ok((self.memory(caller, id, Some(&collection))?, sent))
    }

    fn admit_topics(&self, topics: &[String]) -> Result<Vec<String>> {
        limits::POINTERS.check("The list of topics", topics.len())?;
        topics.iter().map(|topic| self.config.admit("A topic", topic, limits::TOPIC)).collect()
    }

    pub fn memory(&self, caller: &Caller, id: &str, only: Option<&Name>) -> Result<Found> {
        let id = IdKind::Memory.parse(id)?;
        let found = self.look_in_each(
            caller,
            only,
            Need::Open(&[id]),
            |Request { name, collection, reader, .. }| {
                Some(Found {
                    collection: (*name).clone(),
                    memory: collection.memory_for(reader, id)?.clone(),
                })
            },
        )?;
        Ok(found.into_iter().flatten().next().ok_or(IdKind::Memory.not_found(id))?)
    }

    /// Those with any word of the query, the best first. With no query, all, the newest first.
    /// Returns one page of them, and how many there are.
    pub fn search_memories(
        &self,
        caller: &Caller,
        query: &str,
        only: Option<&Name>,
        page: Range<usize>,
    ) -> Result<(Vec<Found>, usize)> {
        limits::NAME.check("The query", query.len())?;
        let (phrases, is_search) = (words::parse_query(query), !query.trim().is_empty());
        let (mut found, mut hits) = (Vec::new(), Vec::new());
        self.look_in_each(
            caller,
            only,
            Need::All,
            |Request { name, collection, reader, .. }| {
                let name = Rc::new((*name).clone());
                for Memory { id, current, .. } in
                    collection.memories.values().filter(|it| it.is_for(reader))
                {
                    found.push((current.at, *id, name.clone()));
                    // A topic counts twice.
                    let text = || format!("{0} {0} {1}", current.topics.join(" "), current.content);
                    hits.push(if is_search {
                        Hits::in_text(&text(), &phrases)
                    } else {
                        Hits::default()
                    });
                }
            },
        )?;
        let mut ranked: Vec<_> = words::scores(&hits).into_iter().zip(found).collect();
        ranked.retain(|(score, _)| *score > 0.0 || !is_search);
        ranked
            .sort_by(|(score, one), (others, other)| others.total_cmp(score).then(other.cmp(one)));
        let shown = ranked.iter().take(page.end).skip(page.start);
        let shown =
            shown.map(|(_, (_, id, name))| self.memory(caller, &id.to_string(), Some(name)));
        Ok((shown.collect::<Result<_>>()?, ranked.len()))
    }
}
