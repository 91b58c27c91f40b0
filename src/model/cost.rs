//! What model calls cost. Money is integer micro-dollars, and what is not known is never zero.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::event::is_default;

/// Millionths of a US dollar.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Money(pub u64);

impl Money {
    /// Rounds up, so that no paid call comes to nothing.
    pub fn from_usd(usd: f64) -> Self {
        Self::from_micros(usd * 1e6)
    }

    pub fn from_micros(micros: f64) -> Self {
        Self((micros - 1e-6).ceil() as u64)
    }

    pub fn usd(self) -> f64 {
        self.0 as f64 / 1e6
    }
}

impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = match self.0 {
            0 | 1_000_000.. => 2,
            1..1000 => 6,
            _ => 4,
        };
        let text = format!("{:.decimals$}", self.usd());
        let cents = text.len() - decimals + 2;
        write!(f, "${}{}", &text[..cents], text[cents..].trim_end_matches('0'))
    }
}

/// An amount as a person writes it.
#[derive(Debug, Clone, Copy)]
pub struct Dollars(pub f64);

impl std::str::FromStr for Dollars {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let usd = text
            .trim()
            .trim_start_matches('$')
            .parse()
            .ok()
            .filter(|usd: &f64| usd.is_finite() && *usd >= 0.0);
        usd.map(Self).ok_or("expected an amount of dollars, zero or more")
    }
}

/// From the surest to the least sure.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// By the provider.
    #[default]
    Reported,
    /// From the tokens and a price table.
    Estimated,
    #[serde(other)]
    Unknown,
}

/// An amount, and how it is known.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cost {
    pub basis: Basis,
    #[serde(default, skip_serializing_if = "is_default")]
    pub micro_usd: Option<Money>,
}

impl Cost {
    pub const UNKNOWN: Self = Self { basis: Basis::Unknown, micro_usd: None };

    pub fn reported(amount: Money) -> Self {
        Self { basis: Basis::Reported, micro_usd: Some(amount) }
    }

    pub fn estimated(amount: Money) -> Self {
        Self { basis: Basis::Estimated, micro_usd: Some(amount) }
    }
}

/// Token counts. `input_tokens` is the whole prompt, including what a cache served or stored.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub cache_read_tokens: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub cache_write_tokens: u64,
}

impl Usage {
    pub fn since(self, earlier: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.saturating_sub(earlier.input_tokens),
            output_tokens: self.output_tokens.saturating_sub(earlier.output_tokens),
            cache_read_tokens: self.cache_read_tokens.saturating_sub(earlier.cache_read_tokens),
            cache_write_tokens: self.cache_write_tokens.saturating_sub(earlier.cache_write_tokens),
        }
    }
}

/// One attempt at a model call that reached the model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Charge {
    #[serde(default, skip_serializing_if = "is_default")]
    pub usage: Option<Usage>,
    pub cost: Cost,
}

/// A sum of charges. It is cached in a format without field names, so no field is ever left out.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spend {
    pub calls: u64,
    /// The calls that `micro_usd` leaves out.
    pub unknown_calls: u64,
    pub micro_usd: Money,
    /// Of `micro_usd`.
    pub basis: Basis,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
}

impl Spend {
    pub fn of(charges: impl IntoIterator<Item = Charge>) -> Self {
        let one = |Charge { usage, cost }| {
            let Usage { input_tokens, output_tokens, cache_read_tokens, cache_write_tokens } =
                usage.unwrap_or_default();
            let Cost { basis, micro_usd } = cost;
            Self {
                calls: 1,
                unknown_calls: micro_usd.is_none().into(),
                micro_usd: micro_usd.unwrap_or_default(),
                basis: micro_usd.map_or(Basis::Reported, |_| basis),
                input_tokens,
                output_tokens,
                cache_read_tokens,
                cache_write_tokens,
            }
        };
        charges.into_iter().map(one).fold(Self::default(), Self::plus)
    }

    pub fn plus(self, other: Self) -> Self {
        self.joined(other, u64::saturating_add)
    }

    pub fn minus(self, part: Self) -> Self {
        self.joined(part, u64::saturating_sub)
    }

    fn joined(self, other: Self, join: fn(u64, u64) -> u64) -> Self {
        let sum = |field: fn(&Self) -> u64| join(field(&self), field(&other));
        Self {
            calls: sum(|it| it.calls),
            unknown_calls: sum(|it| it.unknown_calls),
            micro_usd: Money(sum(|it| it.micro_usd.0)),
            basis: self.basis.max(other.basis),
            input_tokens: sum(|it| it.input_tokens),
            output_tokens: sum(|it| it.output_tokens),
            cache_read_tokens: sum(|it| it.cache_read_tokens),
            cache_write_tokens: sum(|it| it.cache_write_tokens),
        }
    }

    /// `None` if there was no call. Unknown only if every call's cost is.
    pub fn cost(&self) -> Option<Cost> {
        let known = Cost { basis: self.basis, micro_usd: Some(self.micro_usd) };
        match self.calls {
            0 => None,
            calls if self.unknown_calls >= calls => Some(Cost::UNKNOWN),
            _ => Some(known),
        }
    }

    pub fn usd(&self) -> Option<f64> {
        Some(self.cost()?.micro_usd?.usd())
    }

    pub fn cache_hit_rate(&self) -> Option<f64> {
        (self.input_tokens > 0).then(|| {
            (self.cache_read_tokens as f64 / self.input_tokens as f64 * 1000.0).round() / 1000.0
        })
    }

    /// For a column: `~` marks an estimate, and `+?` calls of unknown cost.
    pub fn brief(&self) -> String {
        match self.cost().map(|cost| cost.micro_usd) {
            None => "-".into(),
            Some(None) => "unknown".into(),
            Some(Some(amount)) => {
                let estimate =
                    if self.basis == Basis::Estimated && amount.0 > 0 { "~" } else { "" };
                format!("{estimate}{amount}{}", if self.unknown_calls > 0 { "+?" } else { "" })
            }
        }
    }
}

impl std::iter::Sum for Spend {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), Self::plus)
    }
}

impl fmt::Display for Spend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(amount) = self.cost().map_or(Some(Money(0)), |cost| cost.micro_usd) else {
            return f.write_str("unknown");
        };
        write!(f, "{amount}")?;
        if amount.0 > 0 {
            f.write_str(if self.basis == Basis::Reported {
                " (reported)"
            } else {
                " (estimated)"
            })?;
        }
        if self.unknown_calls > 0 {
            write!(
                f,
                ", and {} of unknown cost",
                crate::base::text::counted(self.unknown_calls, "call")
            )?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn money_shows_as_many_decimals_as_it_needs() {
        assert_eq!(
            [0, 4, 675, 12_300, 500_000, 10_004_000].map(|it| Money(it).to_string()),
            ["$0.00", "$0.000004", "$0.000675", "$0.0123", "$0.50", "$10.00"]
        );
        assert_eq!(
            [0.0000037, 0.07, 0.0].map(Money::from_usd),
            [Money(4), Money(70_000), Money(0)]
        );
    }

    #[test]
    fn an_unknown_cost_is_never_summed_as_zero() {
        let sum =
            |costs: &[Cost]| Spend::of(costs.iter().map(|&cost| Charge { usage: None, cost }));
        assert_eq!(
            (sum(&[Cost::UNKNOWN]).usd(), sum(&[Cost::UNKNOWN]).to_string()),
            (None, "unknown".into())
        );
        let mixed =
            sum(&[Cost::reported(Money(10_000)), Cost::estimated(Money(10_000)), Cost::UNKNOWN]);
        assert_eq!(mixed.to_string(), "$0.02 (estimated), and 1 call of unknown cost");
    }
}
