//! Stores whose tickets form one chain.

use ulid::Ulid;

use super::{Sandbox, Value, json, json_lines};

const LOG: &str = ".roundtable/workspace.jsonl";

/// Pairs of a ticket's number and its blocker's, in the order in which they are linked.
pub type Links = Vec<(usize, usize)>;

/// Each direction, linked from each end and at random.
pub fn orders(tickets: usize) -> Vec<(String, Links)> {
    let before = ("on the one before", Vec::from_iter((1..tickets).map(|it| (it, it - 1))));
    let after = ("on the next", Vec::from_iter((1..tickets).map(|it| (it - 1, it))));
    let in_each_order = |(direction, links): (&str, Links)| {
        let (backwards, mut shuffled) = (links.iter().rev().copied().collect(), links.clone());
        fastrand::Rng::with_seed(1).shuffle(&mut shuffled);
        [("first to last", links), ("last to first", backwards), ("at random", shuffled)]
            .map(|(order, links)| (format!("{direction}, {order}"), links))
    };
    [before, after].into_iter().flat_map(in_each_order).collect()
}

/// The log is written directly, as a merge would leave it. A ticket's title is its number.
pub fn store(tickets: usize, links: &Links) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run(&["backlog", "create", "First"]);
    let first = json_lines(&sandbox.read(LOG))[0].take();
    let ids = Vec::from_iter((0..tickets + links.len()).map(|_| Ulid::generate()));
    let created = (0..tickets).map(|it| ("ticket_created", json!({"title": it.to_string()})));
    let linked = links.iter().map(|&(ticket, blocker)| {
        ("ticket_linked", json!({"ticket": ids[ticket], "blocked_by": ids[blocker]}))
    });
    let line = |(index, (kind, data)): (usize, (&str, Value))| {
        let event = json!({"seq": index + 1, "id": ids[index], "type": kind, "data": data});
        format!("{}\n", super::merged(first.clone(), event))
    };
    sandbox.write(LOG, created.chain(linked).enumerate().map(line).collect::<String>());
    sandbox
}
