//! A provider: a row of the registry, known and stored by its name.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::cost::{Charge, Cost};
use super::registry::{AgentCli, Api, Billing, ProviderRow, Transport};
use super::rows::{LIVE, OWN, ROWS};
use crate::base::text;

/// A source of models.
#[derive(Clone, Copy)]
pub struct Provider(&'static ProviderRow);

/// Sets the stored name of one of the user's own endpoints apart from any that a later version
/// may build in.
const OWN_PREFIX: &str = "endpoint:";
const LONGEST_OWN_NAME: usize = 40;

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

    /// One of the user's own endpoints, which need not exist on this machine. `None` if no
    /// endpoint can have that name.
    pub fn own(name: &str) -> Option<Self> {
        /// A row for each name is kept for good, so that a provider stays a plain pointer.
        static MADE: Mutex<BTreeMap<&str, &ProviderRow>> = Mutex::new(BTreeMap::new());
        let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_".contains(c);
        if !(1..=LONGEST_OWN_NAME).contains(&name.len()) || !name.chars().all(is_allowed) {
            return None;
        }
        let mut made = MADE.lock().unwrap_or_else(PoisonError::into_inner);
        if !made.contains_key(name) {
            let (name, label) = (&*name.to_owned().leak(), &*format!("The endpoint {name}").leak());
            made.insert(name, Box::leak(Box::new(ProviderRow { name, label, ..OWN })));
        }
        Some(Self(made[name]))
    }

    pub fn is_own(self) -> bool {
        matches!(self.0.transport, Transport::Own)
    }

    /// Whether this is its name as a person might write it.
    pub fn is_called(self, given: &str) -> bool {
        is_same_name(self.name(), given)
    }

    pub fn model_variable(self) -> String {
        match self.0.model_variable {
            Some(variable) => variable.into(),
            None => format!("ROUNDTABLE_{}_MODEL", self.name().to_ascii_uppercase()),
        }
    }

    /// Those that may move its API, the usual one first.
    pub fn url_variables(self) -> Vec<String> {
        let listed = self.api().map_or(&[][..], |api| api.url_variables);
        let mut variables: Vec<String> = listed.iter().map(|name| (*name).into()).collect();
        if variables.is_empty() {
            variables.push(format!("{}_BASE_URL", self.name().to_ascii_uppercase()));
        }
        variables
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
        Self::ALL.into_iter().filter_map(Self::api).flat_map(Api::key_variables)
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
        (self.name(), self.is_own()) == (other.name(), other.is_own())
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
#[error("Unknown provider `{given}`. Use one of: {}{others}", Provider::NAMES.join(", "))]
pub struct UnknownProvider {
    given: String,
    /// The rest of the sentence: the user's own names, and what is wrong with their file.
    pub others: String,
}

/// Letter case, and `-` against `_`, tell no two names apart.
pub fn is_same_name(name: &str, given: &str) -> bool {
    name.replace('-', "_").eq_ignore_ascii_case(&given.trim().replace('-', "_"))
}

impl FromStr for Provider {
    type Err = UnknownProvider;

    /// As a person writes it.
    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::ALL
            .into_iter()
            .find(|provider| provider.is_called(name))
            .ok_or_else(|| UnknownProvider { given: text::one_line(name, 60), others: ".".into() })
    }
}

impl Serialize for Provider {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.is_own() {
            serializer.collect_str(&format_args!("{OWN_PREFIX}{self}"))
        } else {
            serializer.serialize_str(self.name())
        }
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
        let own = || Provider::own(name.strip_prefix(OWN_PREFIX)?);
        found.map(Provider).or_else(own).ok_or_else(|| E::unknown_variant(name, &STORED))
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
        let own = Provider::own("later").unwrap();
        assert_eq!(serde_json::to_string(&own).unwrap(), "\"endpoint:later\"");
        assert_eq!(serde_json::from_str::<Provider>("\"endpoint:later\"").unwrap(), own);
        let error = serde_json::from_str::<Provider>("\"later\"").unwrap_err();
        assert!(error.to_string().starts_with("unknown variant `later`"), "{error}");
    }
}
