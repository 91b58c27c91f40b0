//! Which ticket waits for which, in both directions.

use std::collections::{BTreeSet, HashMap, HashSet};

use ulid::Ulid;

type Edges = HashMap<Ulid, BTreeSet<Ulid>>;

/// It never holds a cycle.
#[derive(Debug, Clone, Default)]
pub(super) struct Links {
    blockers: Edges,
    waiters: Edges,
}

impl Links {
    /// False if the link is there already, or would close a cycle.
    pub fn add(&mut self, ticket: Ulid, blocker: Ulid) -> bool {
        !self.leads_to(blocker, ticket)
            && self.blockers.entry(ticket).or_default().insert(blocker)
            && self.waiters.entry(blocker).or_default().insert(ticket)
    }

    pub fn remove(&mut self, ticket: Ulid, blocker: Ulid) {
        self.blockers.entry(ticket).or_default().remove(&blocker);
        self.waiters.entry(blocker).or_default().remove(&ticket);
    }

    /// Removes every link of a ticket, and returns the tickets that waited for it.
    pub fn isolate(&mut self, id: Ulid) -> BTreeSet<Ulid> {
        for blocker in self.blockers.remove(&id).unwrap_or_default() {
            self.remove(id, blocker);
        }
        let waiters = self.waiters.remove(&id).unwrap_or_default();
        waiters.iter().for_each(|waiter| self.remove(*waiter, id));
        waiters
    }

    /// Whether `from` is `to`, or waits for it however indirectly.
    pub fn leads_to(&self, from: Ulid, to: Ulid) -> bool {
        // Either walk alone would tell. In step they cost only the shorter one, so a chain is
        // cheap to extend at both ends.
        let mut steps = walk(&self.blockers, from).zip(walk(&self.waiters, to));
        from == to || steps.any(|(ahead, behind)| ahead == to || behind == from)
    }
}

/// The far end of each edge that can be reached, one edge at a time.
fn walk(edges: &Edges, start: Ulid) -> impl Iterator<Item = Ulid> {
    let onward = |id| edges.get(&id).map(BTreeSet::iter);
    let (mut open, mut seen) = (Vec::from_iter(onward(start)), HashSet::new());
    std::iter::from_fn(move || {
        loop {
            if let Some(&id) = open.last_mut()?.next() {
                open.extend(onward(id).filter(|_| seen.insert(id)));
                return Some(id);
            }
            open.pop();
        }
    })
}
