//! Instants as they are stored and shown: UTC, to the millisecond.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize, Serializer};

/// A moment in UTC, to the millisecond.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(transparent)]
pub struct Time(Timestamp);

impl Time {
    pub fn from_millis(millis: i64) -> Self {
        Self(Timestamp::from_millisecond(millis).unwrap_or(Timestamp::MAX))
    }

    pub fn millis(self) -> i64 {
        self.0.as_millisecond()
    }

    pub fn plus_millis(self, millis: i64) -> Self {
        Self::from_millis(self.millis().saturating_add(millis))
    }

    /// A date or time (UTC unless it says otherwise), or a span before `now` such as `7d`.
    pub fn parse_since(text: &str, now: Self) -> Option<Self> {
        let civil = || {
            text.parse::<jiff::civil::DateTime>()
                .ok()
                .and_then(|at| jiff::tz::Offset::UTC.to_timestamp(at).ok())
        };
        let ago = || {
            let span = text.parse::<jiff::Span>().ok()?.abs();
            now.0
                .to_zoned_datetime(jiff::tz::TimeZone::UTC)
                .checked_sub(span)
                .ok()
                .map(|at| at.timestamp())
        };
        text.parse().ok().or_else(civil).or_else(ago).map(Self)
    }

    /// Such as `2026-12-25`, in UTC.
    pub fn day(self) -> String {
        jiff::tz::Offset::UTC.to_datetime(self.0).date().to_string()
    }

    /// Such as `2026-12`, in UTC.
    pub fn month(self) -> String {
        self.day().chars().take("2026-12".len()).collect()
    }

    /// Such as `2026-12-25 09:30 UTC`.
    pub fn to_minute(self) -> String {
        let at = jiff::tz::Offset::UTC.to_datetime(self.0);
        format!("{} {:02}:{:02} UTC", at.date(), at.hour(), at.minute())
    }
}

impl From<Timestamp> for Time {
    fn from(at: Timestamp) -> Self {
        Self::from_millis(at.as_millisecond())
    }
}

impl From<Time> for Timestamp {
    fn from(Time(at): Time) -> Self {
        at
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", self.0)
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_dates_times_and_spans() {
        let now = Time::from_millis(1_798_191_000_000);
        for (text, expected) in [
            ("2026-12-01", "2026-12-01T00:00:00.000Z"),
            ("2026-12-01T10:00+02:00", "2026-12-01T08:00:00.000Z"),
            ("7d", "2026-12-18T09:30:00.000Z"),
            ("2 hours ago", "2026-12-25T07:30:00.000Z"),
        ] {
            assert_eq!(Time::parse_since(text, now).unwrap().to_string(), expected);
        }
        assert_eq!(Time::parse_since("01/02/2026", now), None);
    }

    #[test]
    fn always_shows_three_decimals() {
        assert_eq!(Time::from_millis(1_000).to_string(), "1970-01-01T00:00:01.000Z");
    }
}
