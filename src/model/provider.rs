//! A provider: a row of the registry, known and stored by its name.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::cost::{Charge, Cost};
use super::registry::{AgentCli, Api, Billing, LIVE, ProviderRow, ROWS, Transport};
use crate::base::text;

/// A source of models.
#[derive(Clone, Copy)]
pub struct Provider(&'static ProviderRow);

impl Provider {
    /// Those that a persona can be seated on.
    pub const ALL: [Self; ROWS.len()] = {
        let mut all = [Self::LIVE; _];
        let mut index = 0;
        while index < all.len() {
            all[index] = Self(&ROWS[index]);
            index += 1;
        }
        all
    };
    /// Of [`Self::ALL`].
    pub const NAMES: [&'static str; ROWS.len()] = names();
    /// The default panel.
    pub const CLIS: [Self; 3] = [Self::GEMINI, Self::CODEX, Self::CLAUDE];

    // Those that a default, a flag or a released result names.
    pub const ANTHROPIC: Self = Self::named("anthropic");
    pub const OPENAI: Self = Self::named("openai");
    pub const OLLAMA: Self = Self::named("ollama");
    pub const OPENAI_COMPATIBLE: Self = Self::named("openai_compatible");
    pub const CLAUDE: Self = Self::named("claude");
    pub const CODEX: Self = Self::named("codex");
    pub const GEMINI: Self = Self::named("gemini");
    pub const EMBEDDED: Self = Self::named("embedded");
    pub const LIVE: Self = Self(&LIVE);

    /// For constants, where a name that no row has stops the build.
    pub const fn named(name: &str) -> Self {
        let mut index = 0;
        while !ROWS[index].name.eq_ignore_ascii_case(name) {
            index += 1;
        }
        Self(&ROWS[index])
    }

    pub fn row(self) -> &'static ProviderRow {
        self.0
    }

    pub fn name(self) -> &'static str {
        self.0.name
    }

    pub fn api(self) -> Option<&'static Api> {
        match &self.0.transport {
            Transport::Http(api) => Some(api),
            _ => None,
        }
    }

    pub fn cli(self) -> Option<AgentCli> {
        match self.0.transport {
            Transport::Cli(cli) => Some(cli),
            _ => None,
        }
    }

    pub fn is_cli(self) -> bool {
        self.cli().is_some()
    }

    pub fn is_embedded(self) -> bool {
        matches!(self.0.transport, Transport::Embedded)
    }

    pub fn takes_base_url(self) -> bool {
        self.api().is_some_and(|api| api.takes_base_url)
    }

    pub fn key_variables() -> impl Iterator<Item = &'static str> {
        Self::ALL.into_iter().filter_map(|provider| provider.api()?.key_variable())
    }

    /// For a call that was cut off, at a cost that nobody was told.
    pub fn charge_for_cut_off(self) -> Option<Charge> {
        match self.0.billing {
            Billing::Free => None,
            Billing::ByTokens | Billing::Reported => {
                Some(Charge { usage: None, cost: Cost::UNKNOWN })
            }
        }
    }
}

/// The names of the rows, then that of a live seat if there is room.
const fn names<const N: usize>() -> [&'static str; N] {
    let mut names = [LIVE.name; N];
    let mut index = 0;
    while index < ROWS.len() {
        names[index] = ROWS[index].name;
        index += 1;
    }
    names
}

impl PartialEq for Provider {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Provider {}

impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Display for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("Unknown provider `{0}`. Use one of: {all}.", all = Provider::NAMES.join(", "))]
pub struct UnknownProvider(String);

impl FromStr for Provider {
    type Err = UnknownProvider;

    /// As a person writes it.
    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let wanted = name.trim().replace('-', "_");
        Self::ALL
            .into_iter()
            .find(|provider| provider.name().eq_ignore_ascii_case(&wanted))
            .ok_or_else(|| UnknownProvider(text::one_line(name, 60)))
    }
}

impl Serialize for Provider {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Provider {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(StoredName)
    }
}

/// Reads a name without copying it, since a listing reads one for every seat in the store.
struct StoredName;

impl de::Visitor<'_> for StoredName {
    type Value = Provider;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a provider's name")
    }

    /// A fold takes `unknown_variant` for a later version's provider. Any other error is damage,
    /// which `repair` would drop.
    fn visit_str<E: de::Error>(self, name: &str) -> Result<Provider, E> {
        const STORED: [&str; ROWS.len() + 1] = names();
        let found = ROWS.iter().chain([&LIVE]).find(|row| row.name == name);
        found.map(Provider).ok_or_else(|| E::unknown_variant(name, &STORED))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn is_stored_by_name_and_an_unknown_one_is_an_unknown_variant() {
        for provider in Provider::ALL.into_iter().chain([Provider::LIVE]) {
            let stored = serde_json::to_string(&provider).unwrap();
            assert_eq!(stored, format!("\"{provider}\""));
            assert_eq!(serde_json::from_str::<Provider>(&stored).unwrap(), provider);
        }
        let error = serde_json::from_str::<Provider>("\"later\"").unwrap_err();
        assert!(error.to_string().starts_with("unknown variant `later`"), "{error}");
    }
}
