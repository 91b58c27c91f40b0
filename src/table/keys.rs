//! What a table can say. Its file, its flags and its JSON Schema all follow from this list.

use serde_json::{Map, Value, json};

use crate::base::finding::Severity;
use crate::base::text;
use crate::model::cost::Dollars;
use crate::model::tuning::{parse_effort, parse_max_tokens, parse_temperature};
use crate::session::{Kind, Scope};

pub const FORMATS: [&str; 7] =
    ["rotation", "debate", "panel", "review", "moderated", "chat", "team"];
pub const OUTPUTS: [&str; 6] = ["text", "json", "markdown", "github", "rdjsonl", "sarif"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Text,
    /// A text with commas is a list too.
    List,
    /// A list whose items may hold commas.
    Paths,
    Flag,
    Count,
    Seconds,
    Dollars,
    Temperature,
    Effort,
    Tokens,
    Scope,
    Severity,
    OneOf(&'static [&'static str]),
}

#[derive(Debug)]
pub struct Key {
    pub name: &'static str,
    pub shape: Shape,
    /// The kinds of session that take it. Empty for all.
    pub kinds: &'static [Kind],
    pub about: &'static str,
}

const fn key(name: &'static str, shape: Shape, kinds: &'static [Kind], about: &'static str) -> Key {
    Key { name, shape, kinds, about }
}

const TALKS: &[Kind] = &[Kind::Collab, Kind::Panel, Kind::Forum, Kind::Meeting, Kind::Team];
const GROUPS: &[Kind] = &[Kind::Collab, Kind::Panel, Kind::Forum, Kind::Review, Kind::Team];
const SEATED: &[Kind] = &[Kind::Collab, Kind::Panel, Kind::Forum, Kind::Meeting, Kind::Review];
const POLLS: &[Kind] = &[Kind::Panel, Kind::Review];
const COLLAB: &[Kind] = &[Kind::Collab];
const PANEL: &[Kind] = &[Kind::Panel];
const FORUM: &[Kind] = &[Kind::Forum];
const REVIEW: &[Kind] = &[Kind::Review];

pub const KEYS: &[Key] = &[
    key("description", Shape::Text, &[], "What the table is for"),
    key("format", Shape::OneOf(&FORMATS), &[], "Who speaks when; rotation by default"),
    key("agents", Shape::List, SEATED, "The seats, each persona[@provider[:model]]"),
    key("topic", Shape::Text, TALKS, "The question or the agenda"),
    key("context", Shape::Text, TALKS, "Background for every seat"),
    key("files", Shape::Paths, TALKS, "Project files: paths, folders, globs or path:10-80"),
    key("tools", Shape::List, &[], "read, none, or the names of MCP servers"),
    key("provider", Shape::Text, &[], "For seats that name none"),
    key("model", Shape::Text, &[], "For seats that name none"),
    key("effort", Shape::Effort, &[], "How hard models reason"),
    key("temperature", Shape::Temperature, &[], "How varied replies are"),
    key("max_tokens", Shape::Tokens, &[], "The most tokens in a reply"),
    key("budget", Shape::Dollars, GROUPS, "Dollars; 0 for no limit"),
    key("title", Shape::Text, &[], "A name for the session"),
    key("scope", Shape::Scope, &[], "shared or personal"),
    key("origin", Shape::Text, &[], "A link to what this comes from"),
    key("ticket", Shape::Text, &[], "A ticket to bring in as context"),
    key("create_tickets", Shape::Flag, &[], "Make tickets of action items or findings"),
    key("rounds", Shape::Count, COLLAB, "How many times each seat speaks; 2 by default"),
    key("max_rounds", Shape::Count, COLLAB, "The cap on rounds"),
    key("moderator", Shape::Text, FORUM, "The moderator's seat; the caller by default"),
    key("max_turns", Shape::Count, FORUM, "Turns before the closing summary"),
    key("unattended", Shape::Flag, FORUM, "Shared, and only those on the moderator's roster"),
    key("max_cycles", Shape::Count, &[Kind::Team], "How often one step may run; 3 by default"),
    key("role", Shape::Text, PANEL, "For panelists that name no persona"),
    key("synthesize", Shape::Flag, PANEL, "Have one seat sum the answers up"),
    key("critique", Shape::Flag, PANEL, "Let each seat revise after seeing the others"),
    key("rank", Shape::Flag, PANEL, "Have each seat rank the others' answers"),
    key("min_answers", Shape::Count, POLLS, "Exit with 3 if fewer seats answer"),
    key("timeout", Shape::Seconds, POLLS, "Seconds for each model call"),
    key("base", Shape::Text, REVIEW, "Review the commits since the merge base with this"),
    key("uncommitted", Shape::Flag, REVIEW, "Review what is not committed, also with base"),
    key("staged", Shape::Flag, REVIEW, "Review what is staged"),
    key("commit", Shape::Text, REVIEW, "Review one commit"),
    key("pr", Shape::Count, REVIEW, "Review a pull request"),
    key("focus", Shape::Text, REVIEW, "What reviewers are to look at above all"),
    key("no_verify", Shape::Flag, REVIEW, "Have no seat try to refute the findings"),
    key("fresh", Shape::Flag, REVIEW, "Pay again for a review that has been made"),
    key("fail_on", Shape::Severity, REVIEW, "Exit with 1 if a finding is this severe"),
    key("output", Shape::OneOf(&OUTPUTS), REVIEW, "The format of a review's report"),
];

/// What commands and tools call the same things.
const OTHER_NAMES: [(&str, &str); 10] = [
    ("task", "topic"),
    ("prompt", "topic"),
    ("question", "topic"),
    ("agenda", "topic"),
    ("participants", "agents"),
    ("seats", "agents"),
    ("seat", "agents"),
    ("agent", "agents"),
    ("budget_usd", "budget"),
    ("ticket_id", "ticket"),
];
const OTHER_VALUES: [(&str, &str); 8] = [
    ("discuss", "rotation"),
    ("discussion", "rotation"),
    ("collaboration", "rotation"),
    ("ask", "panel"),
    ("meet", "moderated"),
    ("forum", "moderated"),
    ("meeting", "chat"),
    ("md", "markdown"),
];

fn usual<'a>(given: &'a str, others: &[(&str, &'a str)]) -> &'a str {
    others.iter().find(|(other, _)| text::is_spelt_alike(other, given)).map_or(given, |it| it.1)
}

impl Key {
    /// In any letter case, with or without dashes.
    pub fn named(given: &str) -> Result<&'static Self, String> {
        if let Some(key) = KEYS.iter().find(|key| key.name == given) {
            return Ok(key);
        }
        let name = usual(given, &OTHER_NAMES);
        KEYS.iter().find(|key| text::is_spelt_alike(key.name, name)).ok_or_else(|| {
            let (lower, shown) = (given.to_lowercase(), text::one_line(given, 60));
            match text::near_names(given, KEYS.iter().map(|key| key.name)).first() {
                _ if lower.ends_with("url") || lower.ends_with("key") => format!(
                    "A table cannot have `{shown}`. Give the server a name in config.toml, and use that as `provider`."
                ),
                Some(near) => format!("A table has no `{shown}`. Did you mean `{near}`?"),
                None => format!("A table has no `{shown}`. `roundtable run --help` lists what it can have."),
            }
        })
    }

    /// In the one spelling that a table keeps.
    pub fn read(&self, given: &str) -> Result<String, String> {
        let (word, or) = (given.trim().to_lowercase(), |expected: &str| {
            format!("`{}` must be {expected}, not `{}`.", self.name, text::one_line(given, 60))
        });
        let one_of = |values: &[&str]| {
            let word = usual(&word, &OTHER_VALUES);
            values
                .contains(&word)
                .then(|| word.to_owned())
                .ok_or_else(|| or(&format!("one of {}", values.join(", "))))
        };
        match self.shape {
            Shape::Text => Ok(given.trim_end().into()),
            Shape::List | Shape::Paths => Ok(given.trim().into()),
            Shape::Flag if ["true", "yes", "on", "1"].contains(&&*word) => Ok("true".into()),
            Shape::Flag if ["false", "no", "off", "0"].contains(&&*word) => Ok("false".into()),
            Shape::Flag => Err(or("true or false")),
            Shape::Count => word
                .parse::<std::num::NonZeroU32>()
                .map(|it| it.to_string())
                .map_err(|_| or("a whole number above 0")),
            Shape::Seconds => word
                .parse::<f64>()
                .ok()
                .filter(|it| it.is_normal() && *it > 0.0)
                .map(|it| it.to_string())
                .ok_or_else(|| or("a number of seconds")),
            Shape::Dollars => word
                .parse()
                .map(|Dollars(usd)| usd.to_string())
                .map_err(|_| or("an amount of dollars")),
            Shape::Temperature => {
                parse_temperature(&word).map(|it| it.to_string()).map_err(|bad| bad.to_string())
            }
            Shape::Effort => parse_effort(&word).map_err(|bad| bad.to_string()),
            Shape::Tokens => {
                parse_max_tokens(&word).map(|it| it.to_string()).map_err(|bad| bad.to_string())
            }
            Shape::Scope => {
                word.parse::<Scope>().map(|_| word.clone()).map_err(|bad| bad.to_string())
            }
            Shape::Severity => one_of(&Severity::ALL.map(Severity::name)),
            Shape::OneOf(values) => one_of(values),
        }
    }

    fn schema(&self) -> Value {
        let own = match self.shape {
            Shape::Text | Shape::Effort => json!({"type": ["string", "number"]}),
            Shape::List | Shape::Paths => {
                json!({"type": ["array", "string"], "items": {"type": "string"}})
            }
            Shape::Flag => json!({"type": "boolean"}),
            Shape::Count | Shape::Tokens => json!({"type": "integer", "minimum": 1}),
            Shape::Seconds | Shape::Dollars | Shape::Temperature => {
                json!({"type": "number", "minimum": 0})
            }
            Shape::Scope => json!({"enum": ["shared", "personal"]}),
            Shape::Severity => json!({"enum": Severity::ALL.map(Severity::name)}),
            Shape::OneOf(values) => json!({"enum": values}),
        };
        json!({"description": self.about, "anyOf": [own, {"$ref": "#/definitions/parameter"}]})
    }
}

pub fn schema() -> Value {
    let mut properties = Map::from_iter(KEYS.iter().map(|key| (key.name.into(), key.schema())));
    properties.insert(
        "parameters".into(),
        json!({
            "description": "The default for each {{name}}; null if it must be given",
            "type": "object",
            "additionalProperties": {"type": ["string", "number", "boolean", "null"]},
        }),
    );
    let (text, seconds) = (json!({"type": "string"}), json!({"type": "integer", "minimum": 1}));
    let list = |about: &str, required: &[&str], properties: Value| json!({"description": about, "type": "array", "items": {"type": "object", "required": required, "properties": properties, "additionalProperties": false}});
    let node = json!({"id": text, "seat": text, "table": text, "prompt": text, "check_command": text, "check_flag": text, "check_idle_timeout_sec": seconds, "check_max_timeout_sec": seconds});
    let edge = json!({"id": text, "from": text, "to": text, "when": {"type": "object"}});
    properties.insert("nodes".into(), list("A team's steps; the first starts", &["id"], node));
    properties.insert(
        "edges".into(),
        list("The first that fits a step's flags is taken", &["from", "to"], edge),
    );
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A saved table of roundtable",
        "type": "object",
        "properties": properties,
        "additionalProperties": false,
        "definitions": {"parameter": {"type": "string", "pattern": "\\{\\{"}},
    })
}
