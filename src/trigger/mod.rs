//! A trigger: a saved table, when to start it, and what that may cost.

pub mod history;
pub mod schedule;

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use schedule::Schedule;

use crate::base::time::Time;
use crate::base::yaml::{self, Fault, Field};
use crate::base::{identity, text};
use crate::model::cost::Dollars;

pub const DEFAULT_MAX_PER_DAY: u32 = 24;
/// For a table that has no budget of its own.
pub const DEFAULT_BUDGET_USD: f64 = 1.0;

/// In the order of a saved file.
pub const KEYS: [&str; 15] = [
    "description",
    "table",
    "topic",
    "set",
    "cron",
    "every",
    "at",
    "tz",
    "on_signal",
    "on_commit",
    "on_quota",
    "on_webhook",
    "budget",
    "max_per_day",
    "notify",
];
const WHEN: [&str; 7] = ["cron", "every", "at", "on_signal", "on_commit", "on_quota", "on_webhook"];
const LISTS: [&str; 2] = ["set", "notify"];
const OTHER_NAMES: [(&str, &str); 6] = [
    ("timezone", "tz"),
    ("schedule", "cron"),
    ("prompt", "topic"),
    ("parameters", "set"),
    ("budget_usd", "budget"),
    ("daily_cap", "max_per_day"),
];

#[derive(Debug, Clone)]
pub enum When {
    Time(Schedule),
    /// To the agent of this name.
    Signal(String),
    /// On this branch.
    Commit(String),
    /// The rule of this name is reached.
    Quota(String),
    /// It is signed with the secret in this variable.
    Webhook(String),
}

#[derive(Debug, Clone)]
pub struct Trigger {
    pub values: Values,
    pub table: String,
    pub when: When,
    /// For showing times.
    pub zone: TimeZone,
    pub budget_usd: Option<f64>,
    pub max_per_day: u32,
}

/// What a file, flags or a tool's arguments say, under [`KEYS`].
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Values(BTreeMap<&'static str, Vec<String>>);

/// The key that is at fault, and why.
type Misfit = (&'static str, String);

impl Values {
    pub fn set(&mut self, key: &'static str, given: impl IntoIterator<Item = String>) {
        let given = Vec::from_iter(given);
        let items = given.iter().flat_map(|it| it.split(|c| c == ',' && key == "notify"));
        match Vec::from_iter(items.map(str::trim).filter(|it| !it.is_empty()).map(String::from)) {
            none if none.is_empty() => self.0.remove(key),
            items => self.0.insert(key, items),
        };
    }

    pub fn list(&self, key: &str) -> &[String] {
        debug_assert!(KEYS.contains(&key), "{key}");
        self.0.get(key).map_or(&[], Vec::as_slice)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.list(key).first().map(String::as_str)
    }

    /// So that a file means the same later and elsewhere: `at: 2h` becomes a time, and a time gets a zone.
    pub fn fix_times(&mut self, now: Time, own_zone: impl FnOnce() -> String) {
        let delay =
            self.text("at").and_then(|at| schedule::span_millis(at.trim_start_matches("in ")));
        if let Some(millis) = delay {
            self.set("at", [now.plus_millis(millis as i64).to_string()]);
        }
        if self.text("tz").is_none() && self.text("cron").or(self.text("at")).is_some() {
            self.set("tz", [own_zone()]);
        }
    }

    pub fn to_fields(&self) -> serde_json::Map<String, serde_json::Value> {
        let field = |key: &&str| {
            let first = self.text(key)?;
            let value = match *key {
                key if LISTS.contains(&key) => self.list(key).into(),
                "budget" | "max_per_day" => serde_json::from_str(first).unwrap_or(first.into()),
                _ => first.into(),
            };
            Some(((*key).into(), value))
        };
        KEYS.iter().filter_map(field).collect()
    }

    fn read(&mut self, field: &Field) -> Result<&'static str, String> {
        let is_it = |name: &str| text::is_spelt_alike(name, &field.name);
        let other = OTHER_NAMES.into_iter().find(|(other, _)| is_it(other)).map(|(_, key)| key);
        let key = other.or(KEYS.into_iter().find(|key| is_it(key))).ok_or_else(|| {
            format!(
                "A trigger has no `{}`. It can have {}.",
                text::one_line(&field.name, 60),
                KEYS.join(", ")
            )
        })?;
        let pair =
            |(name, value)| Some(format!("{}={}", yaml::scalar(name)?, yaml::scalar(value)?));
        let pairs = field.value.as_mapping().filter(|_| key == "set");
        let texts =
            pairs.and_then(|it| it.iter().map(pair).collect()).map_or_else(|| field.texts(), Ok)?;
        if self.0.contains_key(key) || (texts.len() > 1 && !LISTS.contains(&key)) {
            return Err(format!("`{key}` is given twice. Keep one."));
        }
        self.set(key, texts);
        Ok(key)
    }

    fn when(&self, zone: Option<&TimeZone>) -> Result<When, Misfit> {
        let mut given = WHEN.into_iter().filter_map(|key| Some((key, self.text(key)?)));
        let missing = || ("table", format!("A trigger needs one of {}.", WHEN.join(", ")));
        let (key, value) = given.next().ok_or_else(missing)?;
        if let Some((other, _)) = given.next() {
            return Err((
                other,
                format!("Give `{key}` or `{other}`, not both. For both, save two triggers."),
            ));
        }
        let is_variable = value.len() < 64
            && value.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
        let when = match (key, zone) {
            ("cron", Some(zone)) => Schedule::cron(value, zone.clone()).map(When::Time),
            ("cron", None) => Err("`cron` needs `tz`, such as Europe/Berlin or UTC.".into()),
            ("every", _) => Schedule::every(value).map(When::Time),
            ("at", _) => Schedule::once(value, zone).map(When::Time),
            ("on_signal", _) => identity::agent_name(value).map(|name| When::Signal(name.to_lowercase())).map_err(|bad| bad.to_string()),
            ("on_commit", _) if value.starts_with(['-', '^']) || value.contains("..") => Err("`on_commit` takes one branch, such as main or origin/main.".into()),
            ("on_commit", _) => Ok(When::Commit(value.into())),
            ("on_quota", _) => Ok(When::Quota(value.into())),
            _ if is_variable => Ok(When::Webhook(value.into())),
            // The value is left out, in case it is the secret itself.
            _ => Err("`on_webhook` takes the name of a variable that holds the secret, such as DEPLOY_HOOK_SECRET.".into()),
        };
        when.map_err(|why| (key, why))
    }
}

impl Trigger {
    pub fn new(values: Values) -> Result<Self, Misfit> {
        let table = values
            .text("table")
            .ok_or(("table", "A trigger needs `table`, the saved table that it starts.".into()))?;
        let zone = values.text("tz").map(schedule::zone).transpose().map_err(|why| ("tz", why))?;
        let budget_usd = match values.text("budget").map(str::parse) {
            None => None,
            Some(Ok(Dollars(usd))) if usd > 0.0 => Some(usd),
            Some(_) => {
                return Err((
                    "budget",
                    "`budget` must be dollars above 0, since nobody watches a fire.".into(),
                ));
            }
        };
        let max_per_day = match values.text("max_per_day").map(str::parse) {
            None => DEFAULT_MAX_PER_DAY,
            Some(Ok(most @ 1..)) => most,
            Some(_) => {
                return Err((
                    "max_per_day",
                    "`max_per_day` must be a whole number above 0.".into(),
                ));
            }
        };
        let when = values.when(zone.as_ref())?;
        if matches!(&when, When::Signal(own) if values.list("notify").iter().any(|it| it.eq_ignore_ascii_case(own)))
        {
            return Err((
                "notify",
                "It would be fired by its own result. Notify someone else.".into(),
            ));
        }
        Ok(Self {
            table: table.into(),
            when,
            zone: zone.unwrap_or(TimeZone::UTC),
            budget_usd,
            max_per_day,
            values,
        })
    }

    pub fn parse(yaml: &str) -> Result<Self, Vec<Fault>> {
        let (mut values, mut lines, mut faults) = (Values::default(), BTreeMap::new(), Vec::new());
        for field in yaml::fields(yaml, "table: decide").map_err(|fault| vec![fault])? {
            match values.read(&field) {
                Ok(key) => _ = lines.insert(key, field.line),
                Err(why) => faults.push(Fault { line: field.line, why }),
            }
        }
        if !faults.is_empty() {
            return Err(faults);
        }
        Self::new(values)
            .map_err(|(key, why)| vec![Fault { line: *lines.get(key).unwrap_or(&1), why }])
    }

    /// Such as `every 2h`.
    pub fn occasion(&self) -> String {
        let text = |key| self.values.text(key).unwrap_or_default();
        match &self.when {
            When::Time(Schedule::Cron(..)) => format!("at `{}` in {}", text("cron"), text("tz")),
            When::Time(Schedule::Every(_)) => format!("every {}", text("every")),
            When::Time(Schedule::Once(at)) => {
                format!("once, on {}", schedule::shown(*at, &self.zone))
            }
            When::Signal(agent) => format!("on each signal to {agent}"),
            When::Commit(branch) => format!("on new commits on {branch}"),
            When::Quota(rule) => format!("when the quota rule `{rule}` is reached"),
            When::Webhook(variable) => format!("on a webhook that is signed with {variable}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trigger_is_the_same_however_it_is_typed() {
        let clean = Trigger::parse(
            "table: a\ncron: 0 9 * * *\ntz: UTC\nset: [x=1]\nnotify: [b, c]\nmax_per_day: 2",
        );
        let typed = "Table: a\r\n\r\nschedule: '0 9 * * *'\r\ntimeZone: UTC\r\nparameters:\r\n  x: 1\r\nnotify: b, c,\r\nmaxPerDay: '2'\r\ntopic:\r\n";
        let clean = clean.unwrap().values;
        assert_eq!(Trigger::parse(typed).unwrap().values, clean);
        assert_eq!(
            Trigger::parse(&yaml_serde::to_string(&clean.to_fields()).unwrap()).unwrap().values,
            clean
        );
    }

    #[test]
    fn a_fault_has_its_line() {
        for (rest, line, why) in [
            ("", 1, "needs one of"),
            ("cron: 0 9 * * *", 2, "needs `tz`"),
            ("every: 1h\ntz: Mars", 3, "no time zone"),
            ("every: 1h\non_commit: main", 3, "not both"),
            ("every: 1h\nbudget: 0", 3, "above 0"),
            ("evry: 1h", 2, "has no `evry`"),
            ("on_webhook: hunter2", 2, "name of a variable"),
            ("on_signal: qa\nnotify: QA", 3, "its own result"),
        ] {
            let fault = Trigger::parse(&format!("table: a\n{rest}")).unwrap_err().remove(0);
            assert!(fault.line == line && fault.why.contains(why), "{rest}: {fault:?}");
        }
    }
}
