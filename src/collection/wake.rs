//! How often an idle agent may be woken.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use ulid::Ulid;

use crate::base::time::Time;

const HOUR_MILLIS: i64 = 3_600_000;
/// A day allows this many times what an hour does.
const DAILY_FACTOR: usize = 4;

/// When one agent was woken, and for what.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Wakes {
    times: Vec<Time>,
    /// What has had its one chance to wake it.
    pub seen: BTreeSet<Ulid>,
}

/// A wake-up that is within the limits.
#[derive(Debug, PartialEq, Eq)]
pub struct Wake {
    pub is_last: bool,
}

impl Wakes {
    /// What is refused is not kept for later, so two agents that answer each other come to rest.
    pub fn ask(&mut self, news: &[Ulid], now: Time, per_hour: usize) -> Option<Wake> {
        let known = self.seen.len();
        self.seen.extend(news);
        self.times.retain(|at| *at > now.plus_millis(-24 * HOUR_MILLIS));
        let this_hour = self.times.iter().filter(|at| **at > now.plus_millis(-HOUR_MILLIS)).count();
        let left_today = per_hour.saturating_mul(DAILY_FACTOR).saturating_sub(self.times.len());
        let left = per_hour.saturating_sub(this_hour).min(left_today);
        if left == 0 || self.seen.len() == known {
            return None;
        }
        self.times.push(now);
        Some(Wake { is_last: left == 1 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ask(wakes: &mut Wakes, signal: u128, minute: i64) -> Option<bool> {
        wakes.ask(&[Ulid(signal)], Time::from_millis(minute * 60_000), 2).map(|it| it.is_last)
    }

    #[test]
    fn a_signal_has_one_chance_and_an_hour_has_its_limit() {
        let mut wakes = Wakes::default();
        let asked = [(1, 0), (1, 1), (2, 2), (3, 59), (3, 70), (4, 70)];
        let woken = asked.map(|(signal, minute)| ask(&mut wakes, signal, minute));
        assert_eq!(woken, [Some(false), None, Some(true), None, None, Some(false)]);
    }

    #[test]
    fn a_slow_exchange_stops_at_the_limit_of_a_day() {
        let mut wakes = Wakes::default();
        let hours = (0..26).filter(|hour| ask(&mut wakes, *hour as u128, hour * 60).is_some());
        assert_eq!(Vec::from_iter(hours), [0, 1, 2, 3, 4, 5, 6, 7, 24, 25]);
    }
}
