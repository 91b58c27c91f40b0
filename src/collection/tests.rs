//! The rules, played out with no I/O.

use ulid::Ulid;

use super::decide::Request;
use super::event::{Event, MailSent, SignalSent};
use super::*;
use crate::base::event::{Ledger, Meta};
use crate::base::identity::{Actor, Address, Reader};
use crate::base::time::Time;

#[derive(Default)]
struct Office {
    name: Name,
    collection: Collection,
    events: u64,
    seconds: i64,
}

fn actor(name: &str) -> Actor {
    let (user, agent) = name.split_once('/').unwrap_or(("pat", name));
    Actor { user: user.into(), agent: agent.into() }
}

fn to(name: &str) -> Address {
    name.to_owned().into()
}

impl Office {
    fn now(&self) -> Time {
        Time::from_millis(self.seconds * 1000)
    }

    fn next_id(&self) -> Ulid {
        Ulid::from(u128::from(self.events + 1))
    }

    fn ask<T>(&self, who: &str, ask: impl FnOnce(&Request) -> T) -> T {
        let actor = actor(who);
        let reader = Reader::new(&actor, &|| None);
        ask(&Request {
            name: &self.name,
            collection: &self.collection,
            reader: &reader,
            now: self.now(),
        })
    }

    fn apply(&mut self, who: &str, events: impl IntoIterator<Item = Event>) {
        for event in events {
            let meta =
                Meta { seq: self.events + 1, id: self.next_id(), at: self.now(), by: actor(who) };
            self.events += 1;
            self.collection.evolve(meta, event);
        }
    }

    fn signal(&mut self, from: &str, recipient: &str) -> Result<Ulid, Refusal> {
        let sent = SignalSent {
            recipient: to(recipient),
            memories: vec![Ulid::nil()],
            expires_at: self.now().plus_millis(60_000),
        };
        let (signal, event) = self.ask(from, |request| request.send(self.next_id(), sent))?;
        self.apply(from, event);
        Ok(signal.id)
    }

    fn mail(
        &mut self,
        from: &str,
        recipient: &str,
        reply_to: Option<Ulid>,
    ) -> Result<Ulid, Refusal> {
        let sent = MailSent {
            to: vec![to(recipient)],
            subject: String::new(),
            body: "Thanks!".into(),
            reply_to,
            notification: false,
        };
        self.collection.mailbox.admit(&actor(from), &sent, self.now())?;
        let id = self.next_id();
        self.apply(from, [sent.into()]);
        Ok(id)
    }
}

#[test]
fn a_send_is_repeated_only_while_its_signal_is_open() {
    let mut office = Office::default();
    let first = office.signal("a", "b").unwrap();
    assert_eq!(office.signal("A", "b"), Ok(first));
    assert_ne!(office.signal("c", "b"), Ok(first));

    assert!(matches!(office.ask("a", |request| request.ack(first)), Err(Refusal::NotYours(..))));
    office.apply("b", office.ask("b", |request| request.ack(first)).unwrap());
    assert_eq!(office.ask("b", |request| request.ack(first)), Ok(None));
    let second = office.signal("a", "b").unwrap();
    office.seconds += 60;
    assert!(first < second && second < office.signal("a", "b").unwrap());
}

#[test]
fn a_closed_collection_is_for_its_members_and_their_people() {
    let mut office = Office { name: "ops".parse().unwrap(), ..Office::default() };
    assert!(matches!(office.signal("a", "b"), Err(Refusal::NoSuchCollection(_))));
    let created = office.ask("a", |request| request.create()).unwrap();
    office.apply("a", [created.clone()]);
    office.apply("sam/rival", [created]);
    office.apply("a", office.ask("a", |request| request.add_member(&to("b"))).unwrap());

    let admitted = ["a", "b", "kim/b", "owner", "c", "kim/a", "sam/rival", "sam/owner"];
    let admitted = admitted.map(|who| office.ask(who, |request| request.check_access().is_ok()));
    assert_eq!(admitted, [true, true, true, true, false, false, false, false]);
    assert!(office.signal("b", "a").is_ok() && office.signal("b", "pat/owner").is_ok());
    assert!(matches!(office.signal("a", "c"), Err(Refusal::Unreachable(..))));
}

#[test]
fn two_polite_agents_are_stopped_however_they_thank_each_other() {
    for (replies, seconds_apart, most) in [(true, 1, 12), (false, 1, 12), (true, 120, 40)] {
        let (mut office, mut last) = (Office::default(), None);
        let turns = [("a", "b"), ("b", "a")].into_iter().cycle().take(100);
        let sent = turns.take_while(|(from, recipient)| {
            office.seconds += seconds_apart;
            office.mail(from, recipient, last).map(|id| last = replies.then_some(id)).is_ok()
        });
        assert_eq!(sent.count(), most);
    }
    let mut office = Office::default();
    assert!((0..50).all(|_| office.mail("a", "b", None).is_ok()));
}

#[test]
fn a_name_is_one_safe_file_on_any_disk() {
    assert_eq!(" Ops-2 ".parse::<Name>().unwrap().to_string(), "ops-2");
    for name in [
        "",
        "..",
        "../x",
        "a/b",
        "a\\b",
        "a.b",
        "-a",
        "NUL",
        "com1",
        "é",
        "\u{212a}",
        &"x".repeat(65),
    ] {
        assert!(name.parse::<Name>().is_err(), "{name}");
    }
}
