//! The settings, where each value comes from, and who may change it. Each is a flag, a number or
//! one of a few words, so none can hold a secret, a URL or a command.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::Refusal;
use super::event::SettingChanged;
use super::safeguards::Safeguards;
use crate::base::text;

/// The definition of a setting, and not its value.
pub struct Setting {
    pub key: &'static str,
    pub variable: &'static str,
    pub about: &'static str,
    kind: Kind,
    default: &'static str,
    /// Only the owner may ever loosen it. Others an agent may, unless the owner has set them.
    is_consent_gate: bool,
}

/// The values that a setting can take.
enum Kind {
    /// With the value that allows less.
    Flag {
        strict: bool,
    },
    Count {
        least: u64,
        most: u64,
    },
    OneOf(&'static [&'static str]),
    /// Each allows more than the one before.
    Levels(&'static [&'static str]),
}

pub const SPAWN_CONSENT: Setting = Setting {
    key: "ask_before_agent_spawn",
    variable: "ROUNDTABLE_ASK_BEFORE_AGENT_SPAWN",
    about: "The user confirms each throwaway agent",
    kind: Kind::Flag { strict: true },
    default: "true",
    is_consent_gate: true,
};
pub const MOST_SPAWNED: Setting = Setting {
    key: "max_live_throwaway_agents",
    variable: "ROUNDTABLE_MAX_LIVE_THROWAWAY_AGENTS",
    about: "How many throwaway agents may exist at once",
    kind: Kind::Count { least: 1, most: 32 },
    default: "8",
    is_consent_gate: false,
};
pub const MESSAGING: Setting = Setting {
    key: "inter_agent_messaging",
    variable: "ROUNDTABLE_INTER_AGENT_MESSAGING",
    about: "Agents may signal and mail one another",
    kind: Kind::Flag { strict: false },
    default: "true",
    is_consent_gate: false,
};
pub const EFFORT: Setting = Setting {
    key: "effort",
    variable: "ROUNDTABLE_EFFORT",
    about: "How hard a persona's model reasons",
    kind: Kind::OneOf(&crate::model::tuning::EFFORTS),
    default: "",
    is_consent_gate: false,
};
pub const SEAT_TOOLS: Setting = Setting {
    key: "seat_tools",
    variable: "ROUNDTABLE_SEAT_TOOLS",
    about: "The tools of a new session that names none",
    kind: Kind::Levels(&["none", "read"]),
    default: "none",
    is_consent_gate: true,
};
pub const MOST_STEPS: Setting = Setting {
    key: "max_tool_steps",
    variable: "ROUNDTABLE_MAX_TOOL_STEPS",
    about: "How often a seat may call tools in one turn",
    kind: Kind::Count { least: 1, most: 200 },
    default: "25",
    is_consent_gate: false,
};
pub const BROWSER_ACCESS: Setting = Setting {
    key: "browser_access",
    variable: "ROUNDTABLE_BROWSER_ACCESS",
    about: "The agent may use the browser tools",
    kind: Kind::Flag { strict: false },
    default: "false",
    is_consent_gate: true,
};
pub const BROWSER_CONSENT: Setting = Setting {
    key: "ask_before_test_tools",
    variable: "ROUNDTABLE_ASK_BEFORE_TEST_TOOLS",
    about: "The user confirms before an agent first uses the browser",
    kind: Kind::Flag { strict: true },
    default: "true",
    is_consent_gate: true,
};
pub const ALL: [&Setting; 8] = [
    &SPAWN_CONSENT,
    &MOST_SPAWNED,
    &MESSAGING,
    &EFFORT,
    &SEAT_TOOLS,
    &MOST_STEPS,
    &BROWSER_ACCESS,
    &BROWSER_CONSENT,
];

pub(super) fn keys() -> String {
    ALL.map(|setting| setting.key).join(", ")
}

pub fn find(key: &str) -> Result<&'static Setting, Refusal> {
    ALL.into_iter()
        .find(|setting| setting.key.eq_ignore_ascii_case(key.trim()))
        .ok_or_else(|| Refusal::NoSuchSetting(text::one_line(key, 60)))
}

impl Setting {
    pub fn allowed(&self) -> String {
        match self.kind {
            Kind::Flag { .. } => "true or false".into(),
            Kind::Count { least, most } => format!("a whole number from {least} to {most}"),
            Kind::OneOf(words) | Kind::Levels(words) => format!("one of {}", words.join(", ")),
        }
    }

    pub fn parse(&self, given: &str) -> Result<Value, Refusal> {
        let given = given.trim().to_lowercase();
        let value = match self.kind {
            Kind::Flag { .. } => match given.as_str() {
                "true" | "1" | "on" => Some(true.into()),
                "false" | "0" | "off" => Some(false.into()),
                _ => None,
            },
            Kind::Count { least, most } => given
                .trim_end_matches(".0")
                .parse()
                .ok()
                .filter(|count| (least..=most).contains(count))
                .map(Value::from),
            Kind::OneOf(words) | Kind::Levels(words) => {
                words.contains(&given.as_str()).then(|| given.into())
            }
        };
        value.ok_or_else(|| Refusal::BadValue(self.key, self.allowed()))
    }

    /// Anyone may have written a log, so what is in one is checked again.
    fn accepts(&self, value: &Value) -> bool {
        self.parse(&value.as_str().map_or_else(|| value.to_string(), Into::into)).as_ref()
            == Ok(value)
    }

    pub(super) fn is_looser(&self, new: &Value, old: &Value) -> bool {
        match self.kind {
            Kind::Flag { strict } => *old == strict && *new != strict,
            Kind::Count { .. } => new.as_u64() > old.as_u64(),
            Kind::OneOf(_) => false,
            Kind::Levels(words) => {
                let level = |value: &Value| words.iter().position(|word| value == word);
                level(new) > level(old)
            }
        }
    }
}

/// Each wins over those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(into = "&str")]
pub enum Source {
    Default,
    Global,
    Project,
    Frontmatter,
    Agent,
    Environment,
}

impl Source {
    pub const SCOPES: [&str; 3] = ["global", "project", "agent"];

    /// The scope that is meant when none is named.
    pub fn usual_for(agent: Option<&str>) -> Self {
        if agent.is_some() { Self::Agent } else { Self::Project }
    }
}

impl From<Source> for &str {
    fn from(source: Source) -> Self {
        match source {
            Source::Default => "default",
            Source::Global => "global",
            Source::Project => "project",
            Source::Frontmatter => "frontmatter",
            Source::Agent => "agent",
            Source::Environment => "environment",
        }
    }
}

impl std::str::FromStr for Source {
    type Err = &'static str;

    fn from_str(scope: &str) -> Result<Self, Self::Err> {
        let index = Self::SCOPES.iter().position(|name| name.eq_ignore_ascii_case(scope.trim()));
        index
            .map(|index| [Self::Global, Self::Project, Self::Agent][index])
            .ok_or("Unknown scope. Use global, project or agent.")
    }
}

/// A value that one scope holds.
#[derive(Debug, Clone, PartialEq)]
pub struct Held {
    pub value: Value,
    pub is_owners: bool,
}

/// One log's overrides, by key and agent.
#[derive(Debug, Clone, Default)]
pub struct Overrides(BTreeMap<(String, Option<String>), Held>);

impl Overrides {
    pub(super) fn apply(
        &mut self,
        SettingChanged { key, agent, value, is_owners }: SettingChanged,
    ) {
        match value {
            Value::Null => self.0.remove(&(key, agent)),
            value => self.0.insert((key, agent), Held { value, is_owners }),
        };
    }

    /// Those that have an override of their own.
    pub fn agents(&self) -> impl Iterator<Item = &str> {
        self.0.keys().filter_map(|(_, agent)| agent.as_deref())
    }

    pub fn get(&self, setting: &Setting, agent: Option<&str>) -> Option<Held> {
        self.0
            .get(&(setting.key.into(), agent.map(str::to_lowercase)))
            .filter(|held| setting.accepts(&held.value))
            .cloned()
    }
}

/// A setting's value in each place that has one.
pub struct Layers {
    pub setting: &'static Setting,
    pub held: BTreeMap<Source, Held>,
    /// Changes that the store has, and that are not in force.
    pub waiting: Vec<super::event::Event>,
}

impl Layers {
    pub fn new(
        setting: &'static Setting,
        held: impl IntoIterator<Item = (Source, Option<Held>)>,
    ) -> Self {
        let default =
            Held { value: setting.parse(setting.default).unwrap_or_default(), is_owners: false };
        Self {
            setting,
            held: held
                .into_iter()
                .filter_map(|(source, held)| Some((source, held?)))
                .chain([(Source::Default, default)])
                .collect(),
            waiting: Vec::new(),
        }
    }

    fn last(&self, sources: impl std::ops::RangeBounds<Source>) -> (Source, &Value) {
        self.held
            .range(sources)
            .next_back()
            .map_or((Source::Default, &Value::Null), |(source, held)| (*source, &held.value))
    }

    pub fn effective(&self) -> (Source, &Value) {
        self.last(..)
    }

    /// What `scope` has if it sets nothing.
    pub fn inherited(&self, scope: Source) -> &Value {
        self.last(..scope).1
    }

    /// Puts in a layer from the store, as far as it is in force.
    pub fn add_stored(
        &mut self,
        scope: Source,
        agent: Option<&str>,
        [stored, approved]: [&Safeguards; 2],
    ) {
        let in_force = stored.setting(approved, self.setting, agent, self.inherited(scope));
        self.held.extend(in_force.value.map(|held| (scope, held)));
        self.waiting.extend(in_force.waiting);
    }

    /// Whether an agent, and not only the owner, may give `scope` this value.
    pub fn check_change(&self, scope: Source, value: &Value) -> Result<(), Refusal> {
        let new = if value.is_null() { self.inherited(scope) } else { value };
        let loosens = |old: &Value| self.setting.is_looser(new, old);
        let owners =
            self.held.range(..=scope).rfind(|(_, held)| held.is_owners).map(|(_, held)| held);
        // Even a stricter value would replace the owner's, and could then be loosened.
        let is_taking_over = self.held.get(&scope).is_some_and(|held| {
            held.is_owners && held.value != *value && !matches!(self.setting.kind, Kind::OneOf(_))
        });
        if self.setting.is_consent_gate
            && (loosens(self.last(..=scope).1)
                || self.setting.is_looser(value, self.inherited(Source::Global))
                    && !value.is_null())
        {
            Err(Refusal::OwnerOnly("loosen a consent gate", "settings set"))
        } else if !self.setting.is_consent_gate
            && (is_taking_over || owners.is_some_and(|held| loosens(&held.value)))
        {
            Err(Refusal::OwnerOnly("change a limit that the owner has set", "settings set"))
        } else {
            Ok(())
        }
    }
}
