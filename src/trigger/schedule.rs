//! The instants at which a trigger is due. Each is called a slot.

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use jiff::tz::TimeZone;
use jiff::{Span, SpanRelativeTo, Timestamp, Unit, ZonedDateTime};

use crate::base::text;
use crate::base::time::Time;

/// After a long absence, missed slots are counted up to this many.
const MOST_COUNTED: usize = 10_000;
const LONGEST_PERIOD_MILLIS: f64 = 366.0 * 86_400_000.0;

#[derive(Debug, Clone)]
pub enum Schedule {
    Cron(Box<Cron>, TimeZone),
    /// In milliseconds, from when it was approved.
    Every(i64),
    Once(Time),
}

pub fn zone(name: &str) -> Result<TimeZone, String> {
    TimeZone::get(name).map_err(|_| {
        format!(
            "`{}` is no time zone. Name one such as Europe/Berlin or UTC.",
            text::one_line(name, 60)
        )
    })
}

fn in_zone(time: Time, zone: &TimeZone) -> ZonedDateTime {
    Timestamp::from(time).to_zoned_datetime(zone.clone())
}

/// Such as `Mon 2026-12-28 09:00:00 CET`.
pub fn shown(time: Time, zone: &TimeZone) -> String {
    in_zone(time, zone).strftime("%a %Y-%m-%d %H:%M:%S %Z").to_string()
}

pub fn span_millis(text: &str) -> Option<f64> {
    text.parse::<Span>().ok()?.total((Unit::Millisecond, SpanRelativeTo::days_are_24_hours())).ok()
}

impl Schedule {
    pub fn cron(pattern: &str, zone: TimeZone) -> Result<Self, String> {
        // With a sixth field, a slip could mean every second.
        let parser = CronParser::builder()
            .seconds(Seconds::Disallowed)
            .year(Year::Disallowed)
            .fixed_time_rule(FixedTimeRule::NoWildcard)
            .sloppy_ranges(true)
            .build();
        let shown = text::one_line(pattern, 60);
        let cron = parser.parse(pattern).map_err(|error| {
            format!(
                "`{shown}` is no cron pattern ({}). Give five fields: minute, hour, day, month and weekday, as in `0 9 * * MON-FRI`.",
                text::one_line(&error.to_string(), 120).trim_end_matches('.')
            )
        })?;
        let (schedule, start) = (Self::Cron(cron.into(), zone), Time::from_millis(0));
        match schedule.next(start, start) {
            Some(_) => Ok(schedule),
            None => Err(format!("`{shown}` never comes. Check its day and month.")),
        }
    }

    pub fn every(period: &str) -> Result<Self, String> {
        let millis = span_millis(period).filter(|it| (1000.0..=LONGEST_PERIOD_MILLIS).contains(it));
        millis.map(|it| Self::Every(it as i64)).ok_or_else(|| {
            format!(
                "`every` must be from 1s to 366d, with its unit, such as 30m, 2h or 1d, not `{}`.",
                text::one_line(period, 60)
            )
        })
    }

    /// A time with no offset of its own is in `zone`.
    pub fn once(time: &str, zone: Option<&TimeZone>) -> Result<Self, String> {
        let local = || zone?.to_timestamp(time.parse().ok()?).ok();
        time.parse::<Timestamp>().ok().or_else(local).map(|it| Self::Once(it.into())).ok_or_else(|| {
            format!(
                "`at` must be a time such as 2027-01-04T09:00Z, or one such as 2027-01-04 09:00 with `tz`, not `{}`.",
                text::one_line(time, 60)
            )
        })
    }

    /// The first slot later than `after`, for a trigger that was approved at `since`.
    pub fn next(&self, since: Time, after: Time) -> Option<Time> {
        let after = after.max(since);
        let slot = match self {
            Self::Cron(cron, zone) => {
                let second = Time::from_millis(after.millis() / 1000 * 1000);
                cron.find_next_occurrence(&in_zone(second, zone), false).ok()?.timestamp().into()
            }
            Self::Every(period) => {
                since.plus_millis(((after.millis() - since.millis()) / period + 1) * period)
            }
            Self::Once(at) => *at,
        };
        Some(slot).filter(|slot| *slot > after)
    }

    pub fn upcoming(&self, since: Time, after: Time) -> impl Iterator<Item = Time> {
        std::iter::successors(self.next(since, after), move |slot| self.next(since, *slot))
    }

    /// The latest slot that has come since `after`, and how many came before it.
    pub fn due(&self, since: Time, after: Time, now: Time) -> Option<(Time, u32)> {
        let come = |after| self.upcoming(since, after).take_while(move |slot| *slot <= now);
        let (missed, last_counted) = come(after).take(MOST_COUNTED + 1).enumerate().last()?;
        let stretches = std::iter::successors(Some(1000_i64), |millis| millis.checked_mul(2));
        let latest = match missed {
            MOST_COUNTED => {
                stretches.filter_map(|back| come(now.plus_millis(-back)).last()).next()?
            }
            _ => last_counted,
        };
        Some((latest, missed as u32))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(text: &str) -> Time {
        text.parse::<Timestamp>().unwrap().into()
    }

    fn in_new_york(pattern: &str) -> Schedule {
        Schedule::cron(pattern, zone("america/new_york").unwrap()).unwrap()
    }

    #[test]
    fn a_fixed_time_comes_once_on_the_days_that_clocks_change() {
        for (pattern, after, slots) in [
            ("30 2 * * *", "2026-03-07T12:00Z", ["2026-03-08T07:00Z", "2026-03-09T06:30Z"]),
            ("30 1 * * *", "2026-10-31T12:00Z", ["2026-11-01T05:30Z", "2026-11-02T06:30Z"]),
            ("30 1 * * *", "2026-11-01T06:10Z", ["2026-11-02T06:30Z", "2026-11-03T06:30Z"]),
            ("30 1,13 * * *", "2026-11-01T00:00Z", ["2026-11-01T05:30Z", "2026-11-01T18:30Z"]),
            ("30 * * * *", "2026-11-01T05:00Z", ["2026-11-01T05:30Z", "2026-11-01T06:30Z"]),
            ("0 9 * * mon", "2026-12-28T13:59:59.9Z", ["2026-12-28T14:00Z", "2027-01-04T14:00Z"]),
        ] {
            let coming =
                Vec::from_iter(in_new_york(pattern).upcoming(at(after), at(after)).take(2));
            assert_eq!(coming, slots.map(at), "{pattern} after {after}");
        }
    }

    #[test]
    fn only_the_latest_missed_slot_is_due_and_none_comes_twice() {
        let (since, daily) = (at("2026-10-28T12:00Z"), in_new_york("30 1 * * *"));
        let slot = at("2026-11-01T05:30Z");
        assert_eq!(daily.due(since, since, at("2026-11-01T06:45Z")), Some((slot, 3)));
        for now in ["2026-11-01T06:45Z", "2026-10-30T12:00Z"] {
            assert_eq!(daily.due(since, slot, at(now)), None);
        }
        for often in [in_new_york("* * * * *"), Schedule::every("1 minute").unwrap()] {
            let due = often.due(since, since, at("2036-01-01T00:00:30Z"));
            assert_eq!(due, Some((at("2036-01-01T00:00Z"), 10_000)));
        }
        assert_eq!(Schedule::Once(at("2026-10-28T11:00Z")).due(since, since, slot), None);
    }

    #[test]
    fn what_is_no_schedule_is_refused() {
        for (pattern, why) in
            [("0 0 30 2 *", "never"), ("* * * * * *", "five"), ("61 * * * *", "five")]
        {
            assert!(Schedule::cron(pattern, TimeZone::UTC).unwrap_err().contains(why), "{pattern}");
        }
        for period in ["5", "0s", "-1h", "1 month", "400d"] {
            assert!(Schedule::every(period).is_err(), "{period}");
        }
        assert!(Schedule::once("2027-01-04 09:00", None).is_err());
    }
}
