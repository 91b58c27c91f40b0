//! A saved table: whatever a start command takes, with blanks to be filled.

mod file;
pub mod keys;
pub mod team;

use std::collections::{BTreeMap, BTreeSet};

use keys::{Key, Shape};

use crate::base::{limits, text};
use crate::session::Kind;
use crate::session::format::team::events::Graph;

pub const BUILT_IN: [(&str, &str); 3] = [
    ("decide", include_str!("builtin/decide.yaml")),
    ("premortem", include_str!("builtin/premortem.yaml")),
    ("strict-review", include_str!("builtin/strict-review.yaml")),
];
pub const TOPIC: &str = "topic";
/// A review takes one of these.
pub const CHANGES: [&str; 4] = ["base", "staged", "commit", "pr"];

/// Each value without a blank has passed [`Key::read`].
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Table {
    values: BTreeMap<&'static str, Vec<String>>,
    defaults: BTreeMap<String, String>,
    /// Only a team has steps.
    pub graph: Graph,
    /// Its file's.
    pub name: String,
}

/// The text before each `{{name}}` with that name, and then the rest.
fn pieces(mut text: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    std::iter::from_fn(move || {
        let blank = |(at, _): (usize, &str)| {
            let inner = text[at + 1..].strip_prefix('{')?.trim_start_matches(' ');
            let after = inner.trim_start_matches(|c: char| c.is_alphanumeric() || "_-".contains(c));
            let name = Some(&inner[..inner.len() - after.len()]).filter(|it| !it.is_empty())?;
            Some((&text[..at], Some(name), after.trim_start_matches(' ').strip_prefix("}}")?))
        };
        let (before, name, rest) =
            text.match_indices('{').find_map(blank).unwrap_or((text, None, ""));
        (!std::mem::replace(&mut text, rest).is_empty()).then_some((before, name))
    })
}

pub fn has_blank(text: &str) -> bool {
    pieces(text).any(|(_, name)| name.is_some())
}

impl Table {
    /// Values for a key that is no list are one too many.
    pub fn set(&mut self, name: &str, given: &[String]) -> Result<(), String> {
        self.put(Key::named(name)?, given, has_blank)
    }

    fn put(
        &mut self,
        key: &'static Key,
        given: &[String],
        is_open: fn(&str) -> bool,
    ) -> Result<(), String> {
        if given.len() > 1 && !matches!(key.shape, Shape::List | Shape::Paths) {
            return Err(format!("`{}` takes one value, not a list.", key.name));
        }
        let items = given.iter().flat_map(|it| it.split(|c| c == ',' && key.shape == Shape::List));
        let read = |item: &str| if is_open(item) { Ok(item.trim().into()) } else { key.read(item) };
        let items: Vec<String> =
            items.filter(|it| !it.trim().is_empty()).map(read).collect::<Result<_, _>>()?;
        match items.is_empty() {
            true => self.values.remove(key.name),
            false => self.values.insert(key.name, items),
        };
        Ok(())
    }

    pub fn list(&self, key: &str) -> &[String] {
        debug_assert!(Key::named(key).is_ok(), "{key}");
        self.values.get(key).map_or(&[], Vec::as_slice)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.list(key).first().map(String::as_str)
    }

    pub fn get<T: std::str::FromStr>(&self, key: &str) -> Option<T> {
        self.text(key)?.parse().ok()
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.text(key).is_some_and(|it| it != "false")
    }

    pub fn format(&self) -> &str {
        self.text("format").unwrap_or(if self.graph.nodes.is_empty() {
            keys::FORMATS[0]
        } else {
            "team"
        })
    }

    pub fn kind(&self) -> Kind {
        Self::kind_of(self.format())
    }

    pub fn kind_of(format: &str) -> Kind {
        match format {
            "panel" => Kind::Panel,
            "review" => Kind::Review,
            "moderated" => Kind::Forum,
            "chat" => Kind::Meeting,
            "team" => Kind::Team,
            _ => Kind::Collab,
        }
    }

    /// How many seats of a panel or a review must answer.
    pub fn min_answers(&self) -> usize {
        self.get("min_answers").unwrap_or(1)
    }

    pub fn needs_topic(&self) -> bool {
        self.parameters()
            .get(TOPIC)
            .map_or(self.kind() != Kind::Review && self.text(TOPIC).is_none(), Option::is_none)
    }

    /// Each blank, with its default.
    pub fn parameters(&self) -> BTreeMap<&str, Option<&str>> {
        let names = self
            .values
            .values()
            .flatten()
            .chain(self.graph.nodes.iter().flat_map(|node| node.seat.iter().chain([&node.prompt])))
            .flat_map(|it| pieces(it))
            .filter_map(|it| it.1);
        names.map(|name| (name, self.defaults.get(name).map(String::as_str))).collect()
    }

    /// Why a key that it has does not go with the rest.
    fn misfit(&self, key: &Key) -> Option<String> {
        let is_taken =
            key.kinds.is_empty() || key.kinds.contains(&self.kind()) || has_blank(self.format());
        let first =
            CHANGES.into_iter().find(|it| self.is_on(it) && !self.text(it).is_some_and(has_blank));
        match first.filter(|first| CHANGES.contains(&key.name) && *first != key.name) {
            _ if !self.is_on(key.name) => None,
            _ if !is_taken => Some(format!(
                "The format `{}` takes no `{}`. Remove it, or choose another format.",
                self.format(),
                key.name
            )),
            first => first.map(|first| {
                format!("A review has one change. Give `{first}` or `{}`, not both.", key.name)
            }),
        }
    }

    /// Without what `flags` say instead.
    pub fn under(mut self, flags: &Self) -> Self {
        let names_change = CHANGES.iter().any(|key| flags.is_on(key));
        self.values.retain(|key, _| match *key {
            _ if flags.values.contains_key(key) => false,
            "model" => flags.text("provider").is_none(),
            key => !(names_change && (CHANGES.contains(&key) || key == "uncommitted")),
        });
        self
    }

    /// What is run. A `topic` fills the blank of that name, or else is the topic, or a review's focus.
    pub fn filled(
        &self,
        flags: &Self,
        topic: Option<&str>,
        settings: &[String],
    ) -> Result<Self, String> {
        let own = self.clone().under(flags);
        let (known, mut given) = (self.parameters(), BTreeMap::new());
        for setting in settings {
            let (name, value) = setting
                .split_once('=')
                .ok_or_else(|| format!("Write `{}` as NAME=VALUE.", text::one_line(setting, 60)))?;
            let name = known.keys().find(|it| text::is_spelt_alike(it, name)).ok_or_else(|| {
                let names = Vec::from_iter(known.keys().copied());
                format!(
                    "The table has no parameter `{}`. It has {}.",
                    text::one_line(name, 60),
                    if names.is_empty() { "none".into() } else { names.join(", ") }
                )
            })?;
            given.insert(*name, value);
        }
        let (mut filled, mut missing, mut bytes) = (flags.clone(), BTreeSet::new(), 0);
        let is_review = flags.text("format").unwrap_or(self.format()) == "review";
        let replaced = match topic {
            Some(topic) if known.contains_key(TOPIC) => given.insert(TOPIC, topic).and(None),
            topic => topic.map(|topic| (if is_review { "focus" } else { TOPIC }, topic)),
        };
        let mut fill = |item: &String| {
            let (mut text, mut is_whole) = (String::new(), true);
            for (before, name) in pieces(item) {
                let value = name.and_then(|name| given.get(name).copied().or(known[name]));
                is_whole &= name.is_none() || value.is_some();
                missing.extend(name.filter(|_| value.is_none()).map(String::from));
                bytes += before.len() + value.map_or(0, str::len);
                limits::MESSAGE
                    .check("The table, with its parameters,", bytes)
                    .map_err(|over| over.to_string())?;
                text.extend([before, value.unwrap_or("")]);
            }
            Ok::<_, String>(is_whole.then_some(text))
        };
        for (key, items) in
            own.values.iter().filter(|(key, _)| replaced.is_none_or(|it| it.0 != **key))
        {
            let texts = items.iter().map(&mut fill).collect::<Result<Vec<_>, _>>()?;
            filled
                .put(Key::named(key)?, &Vec::from_iter(texts.into_iter().flatten()), |_| false)?;
        }
        (filled.graph, filled.name) = (self.graph.clone(), self.name.clone());
        for node in &mut filled.graph.nodes {
            node.prompt = fill(&node.prompt)?.unwrap_or_default();
            node.seat = node.seat.as_ref().map(&mut fill).transpose()?.flatten();
        }
        if let Some((key, topic)) = replaced {
            filled.put(Key::named(key)?, &[topic.into()], |_| false)?;
        }
        let has_task = filled.kind() == Kind::Review
            || filled.text(TOPIC).is_some()
            || (filled.kind() == Kind::Team && filled.text("ticket").is_some());
        missing.extend((missing.is_empty() && !has_task).then(|| TOPIC.into()));
        let wanted = missing.into_iter().map(|name: String| match name.as_str() {
            TOPIC => "a topic, after its name or as a trigger's --topic".into(),
            name => format!("`--set {name}=VALUE`"),
        });
        match Vec::<String>::from_iter(wanted) {
            wanted if wanted.is_empty() => {
                keys::KEYS.iter().find_map(|key| filled.misfit(key)).map_or(Ok(filled), Err)
            }
            wanted => Err(format!("The table needs {}.", wanted.join(", and "))),
        }
    }

    /// As a team's step. `topic` is used only if it has none, or has a blank for one.
    pub fn for_step(&self, flags: &Self, topic: &str) -> Result<Self, String> {
        let is_wanted = self.parameters().contains_key(TOPIC)
            || (self.kind() != Kind::Review && self.text(TOPIC).is_none());
        let filled = self.filled(flags, is_wanted.then_some(topic), &[])?;
        let is_live = |seat: &String| seat.to_lowercase().ends_with("@live");
        let has_persona_in_chair =
            filled.is_on("unattended") || filled.list("moderator").iter().any(|it| !is_live(it));
        match filled.kind() {
            Kind::Team => Err("A team cannot be a step of another. Copy its steps.".into()),
            Kind::Forum if !has_persona_in_chair || filled.list("agents").iter().any(is_live) => {
                Err("It has live seats. Give it a `moderator`, and make the others steps.".into())
            }
            _ => Ok(filled),
        }
    }

    /// For a flag, whose braces are only text.
    pub fn set_verbatim(&mut self, name: &str, given: &[String]) -> Result<(), String> {
        self.put(Key::named(name)?, given, |_| false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(
        file: &str,
        flags: &[(&str, &str)],
        topic: Option<&str>,
        settings: &[&str],
    ) -> Result<Table, String> {
        let mut given = Table::default();
        flags.iter().for_each(|(key, value)| given.set_verbatim(key, &[(*value).into()]).unwrap());
        Table::parse(file).unwrap().filled(
            &given,
            topic,
            &Vec::from_iter(settings.iter().map(|it| (*it).into())),
        )
    }

    #[test]
    fn blanks_are_filled_once_and_then_checked() {
        let file = "topic: '{{{ a }}} {{b}} {{ 1 + 1 }}'\nrounds: {{n}}\nparameters: {n: 3, a: x}";
        let table = run(file, &[], None, &["B={{a}}=1"]).unwrap();
        assert_eq!(
            (table.text(TOPIC), table.get("rounds")),
            (Some("{x} {{a}}=1 {{ 1 + 1 }}"), Some(3))
        );
        assert_eq!(run(file, &[], Some("Other"), &[]).unwrap().text(TOPIC), Some("Other"));
        for (settings, said) in [
            (&[][..], "`--set b=VALUE`"),
            (&["c=1"], "It has a, b, n."),
            (&["b=1", "n=x"], "`rounds` must be"),
            (&["b"], "NAME=VALUE"),
        ] {
            assert!(run(file, &[], None, settings).unwrap_err().contains(said), "{said}");
        }
    }

    #[test]
    fn a_flag_replaces_what_it_would_clash_with() {
        let file =
            "format: review\nbase: main\nuncommitted: yes\nprovider: groq\nmodel: x\nfresh: true";
        let table = run(
            file,
            &[("staged", "true"), ("provider", "openai"), ("fresh", "false")],
            Some("Locks"),
            &[],
        )
        .unwrap();
        assert_eq!(
            table.to_yaml(),
            "format: review\nprovider: openai\nstaged: true\nfocus: Locks\nfresh: false\n"
        );
        assert!(
            run(file, &[("rounds", "2")], None, &[]).unwrap_err().contains("takes no `rounds`")
        );
    }

    #[test]
    fn each_built_in_table_runs_and_is_written_as_it_was_read() {
        for (_, file) in BUILT_IN {
            let table = run(file, &[], Some("Ship: yes? #1"), &[]).unwrap();
            assert_eq!(Table::parse(&table.to_yaml()).unwrap(), table);
        }
    }
}
