//! The settings that shape a reply: how varied it is, how hard the model reasons, and its length.

use serde::{Deserialize, Serialize};

use crate::base::event::is_default;
use crate::base::text;

/// From the least reasoning to the most.
pub const EFFORTS: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];

/// What is left open is not sent, so that the model's own default holds.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tuning {
    /// One of [`EFFORTS`], or for a CLI a word of its own.
    #[serde(skip_serializing_if = "is_default")]
    pub effort: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub temperature: Option<f64>,
    #[serde(skip_serializing_if = "is_default")]
    pub max_tokens: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{given}` is no {key}. Give {allowed}.")]
pub struct BadTuning {
    key: &'static str,
    given: String,
    allowed: String,
}

impl Tuning {
    /// As frontmatter, an alias and a tool's arguments name them.
    pub const KEYS: [&str; 3] = ["effort", "temperature", "max_tokens"];

    /// Fills what is open from `weaker`.
    pub fn or(self, weaker: &Self) -> Self {
        Self {
            effort: self.effort.or_else(|| weaker.effort.clone()),
            temperature: self.temperature.or(weaker.temperature),
            max_tokens: self.max_tokens.or(weaker.max_tokens),
        }
    }

    /// Sets one of [`Self::KEYS`] from its text.
    pub fn set(&mut self, key: &str, given: &str) -> Result<(), BadTuning> {
        match key {
            "effort" => self.effort = Some(parse_effort(given)?),
            "temperature" => self.temperature = Some(parse_temperature(given)?),
            _ => self.max_tokens = Some(parse_max_tokens(given)?),
        }
        Ok(())
    }
}

fn bad(key: &'static str, given: &str, allowed: &str) -> BadTuning {
    BadTuning { key, given: text::one_line(given, 40), allowed: allowed.into() }
}

pub fn parse_effort(given: &str) -> Result<String, BadTuning> {
    let found = EFFORTS.into_iter().find(|effort| effort.eq_ignore_ascii_case(given.trim()));
    found
        .map(Into::into)
        .ok_or_else(|| bad("effort", given, &format!("one of {}", EFFORTS.join(", "))))
}

pub fn parse_temperature(given: &str) -> Result<f64, BadTuning> {
    match given.trim().parse::<f64>() {
        Ok(number) if number.is_finite() && number >= 0.0 => Ok(number),
        _ => Err(bad("temperature", given, "a number from 0 up, such as 0.7")),
    }
}

pub fn parse_max_tokens(given: &str) -> Result<u32, BadTuning> {
    match given.trim().trim_end_matches(".0").replace('_', "").parse() {
        Ok(count @ 1..) => Ok(count),
        _ => Err(bad("max_tokens", given, "a whole number above 0, such as 16000")),
    }
}

/// The accepted level that is closest to `wanted`. Some reasoning is never traded for none, and
/// of two that are as close, the lower costs less.
pub fn nearest_effort<'a>(wanted: &str, accepted: &[&'a str]) -> Option<&'a str> {
    let rank = |effort: &str| EFFORTS.iter().position(|known| *known == effort);
    let wanted = rank(wanted)?;
    let ranked = accepted.iter().filter_map(|effort| Some((*effort, rank(effort)?)));
    let nearest =
        ranked.min_by_key(|&(_, rank)| (rank == 0 && wanted > 0, rank.abs_diff(wanted), rank));
    nearest.map(|(effort, _)| effort)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_effort_keeps_some_reasoning() {
        for (wanted, accepted, sent) in [
            ("none", &["low", "high"][..], Some("low")),
            ("max", &["low", "medium", "high"], Some("high")),
            ("medium", &["low", "high", "max"], Some("low")),
            ("low", &["none", "high"], Some("high")),
            ("high", &[], None),
        ] {
            assert_eq!(nearest_effort(wanted, accepted), sent, "{wanted}");
        }
    }
}
