//! Who has the floor in a moderated meeting, worked out from all that has happened in it.

use ulid::Ulid;

use crate::session::event::Steer;
use crate::session::{Entry, Origin, Session, Turn};

pub const MODERATOR: usize = 0;
const MOST_TURNS_UNMODERATED: u32 = 3;

/// Why a batch has the floor.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum FloorReason {
    Opening,
    /// The moderator's answers are in, or it is time that it spoke.
    Leading,
    /// These proposed to end.
    Proposal(Vec<usize>),
    /// These asked.
    Answering(Vec<usize>),
    /// What they asked has been answered.
    FollowingUp,
    Summary,
}

/// Who is to speak, and why. A batch is the seats that were asked together.
pub struct Floor<'a> {
    session: &'a Session,
    /// By seat.
    pub present: Vec<bool>,
    pub reason: FloorReason,
    /// Those of the batch who have yet to speak.
    pub due: Vec<usize>,
    /// The batch's answers so far.
    pub answers: Vec<(Ulid, &'a Turn)>,
    /// Whom the floor goes back to, the latest last. Under them all is the moderator.
    askers: Vec<Vec<usize>>,
    turns: u32,
    unmoderated: u32,
}

impl<'a> Floor<'a> {
    pub fn of(session: &'a Session) -> Self {
        let present = vec![true; session.overview.seats.len()];
        let mut floor = Self {
            session,
            present,
            reason: FloorReason::Opening,
            due: vec![MODERATOR],
            answers: Vec::new(),
            askers: Vec::new(),
            turns: 0,
            unmoderated: 0,
        };
        for entry in &session.timeline {
            match entry {
                Entry::Message(index) => match &session.messages[*index].origin {
                    Origin::Turn(turn) if !turn.summary => {
                        floor.hear(session.messages[*index].id, turn)
                    }
                    Origin::Nudge(_)
                        if floor.reason == FloorReason::Summary && floor.present[MODERATOR] =>
                    {
                        floor.give_to_moderator(FloorReason::Leading)
                    }
                    _ => {}
                },
                Entry::TurnFailed(index) => {
                    let failed = &session.failures[*index];
                    if failed.how.excused && failed.asked.target.is_live() {
                        floor.pass(failed.asked.seat);
                    }
                }
                Entry::SeatDropped(seat) => {
                    floor.present[*seat] = false;
                    floor.pass(*seat);
                }
                Entry::SeatMoved { seat, .. } => floor.present[*seat] = true,
                _ => {}
            }
        }
        floor
    }

    pub fn turns_left(&self) -> u32 {
        self.session.overview.max_turns.unwrap_or(0).saturating_sub(self.turns)
    }

    pub fn participants(&self) -> impl Iterator<Item = usize> + Clone {
        (MODERATOR + 1..self.present.len()).filter(|seat| self.present[*seat])
    }

    /// The moderator if it is a model, else the first participant that is.
    pub fn model_to_sum_up(&self) -> Option<usize> {
        std::iter::once(MODERATOR)
            .chain(self.participants())
            .find(|seat| !self.session.overview.seats[*seat].target.is_live())
    }

    fn hear(&mut self, id: Ulid, turn: &'a Turn) {
        let seat = turn.asked.seat;
        self.turns += 1;
        self.unmoderated += 1;
        self.present[seat] &= steer(turn) != Steer::Leave;
        if seat != MODERATOR {
            self.answers.push((id, turn));
            return self.pass(seat);
        }
        (self.unmoderated, self.askers) = (0, Vec::new());
        let mut named = self.addressees(turn);
        if named.is_empty() {
            named = self.participants().collect();
        }
        match steer(turn) {
            Steer::End | Steer::Leave => self.conclude(),
            Steer::Seats | Steer::All => self.give(named, FloorReason::Answering(vec![MODERATOR])),
        }
    }

    fn addressees(&self, turn: &Turn) -> Vec<usize> {
        let Some(steering) = &turn.steering else { return Vec::new() };
        let mut named: Vec<usize> =
            steering.to.iter().filter_map(|name| self.session.overview.seat_index(name)).collect();
        if steering.next == Steer::All {
            named.extend(self.participants());
        }
        named.retain(|seat| self.present[*seat] && *seat != turn.asked.seat);
        named
    }

    /// A seat is done with its part in the batch.
    fn pass(&mut self, seat: usize) {
        self.due.retain(|due| *due != seat);
        if !self.due.is_empty() {
            return;
        }
        let mut turns: Vec<&Turn> = self.answers.iter().map(|(_, turn)| *turn).collect();
        turns.sort_by_key(|turn| turn.asked.seat);
        let those = |does: &dyn Fn(&Turn) -> bool| -> Vec<usize> {
            turns.iter().filter(|turn| does(turn)).map(|turn| turn.asked.seat).collect()
        };
        let (proposers, askers) = (
            those(&|turn| steer(turn) == Steer::End),
            those(&|turn| !self.addressees(turn).is_empty()),
        );
        let named: Vec<usize> = turns.iter().flat_map(|turn| self.addressees(turn)).collect();
        let asked: Vec<usize> = self.participants().filter(|seat| named.contains(seat)).collect();
        if !proposers.is_empty() {
            self.give_to_moderator(FloorReason::Proposal(proposers));
        } else if self.unmoderated >= MOST_TURNS_UNMODERATED
            || (asked.is_empty() && !named.is_empty())
        {
            self.give_to_moderator(FloorReason::Leading);
        } else if !asked.is_empty() {
            // The moderator never speaks in a batch. If it was asked too, it comes next.
            if named.contains(&MODERATOR) {
                self.askers.clear()
            } else {
                self.askers.push(askers.clone())
            }
            self.give(asked, FloorReason::Answering(askers));
        } else {
            self.hand_back();
        }
    }

    fn hand_back(&mut self) {
        while let Some(mut askers) = self.askers.pop() {
            askers.retain(|seat| self.present[*seat]);
            if !askers.is_empty() {
                return self.give(askers, FloorReason::FollowingUp);
            }
        }
        self.give_to_moderator(FloorReason::Leading);
    }

    fn give_to_moderator(&mut self, reason: FloorReason) {
        self.give(vec![MODERATOR], reason);
    }

    /// A batch is cut down to the turns that are left.
    fn give(&mut self, mut seats: Vec<usize>, reason: FloorReason) {
        seats.truncate(self.turns_left() as usize);
        if seats.is_empty() || self.participants().next().is_none() {
            return self.conclude();
        }
        (self.due, self.reason, self.answers) = (seats, reason, Vec::new());
    }

    fn conclude(&mut self) {
        let writer = match self.model_to_sum_up() {
            Some(model) if !self.present[MODERATOR] => model,
            _ => MODERATOR,
        };
        (self.due, self.reason, self.answers) = (vec![writer], FloorReason::Summary, Vec::new());
    }
}

fn steer(turn: &Turn) -> Steer {
    turn.steering.as_ref().map_or(Steer::Seats, |steering| steering.next)
}
