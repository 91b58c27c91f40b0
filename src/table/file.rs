//! A table as YAML.

use yaml_serde::Value;

use super::Table;
use super::keys::{KEYS, Key, Shape};
use super::team::{self, EDGES, NODES};
use crate::base::text;
use crate::session::Kind;

/// The YAML scanner's time grows with the square of the nesting.
const MOST_BRACKETS: usize = 2000;

#[derive(Debug, Clone, PartialEq)]
pub struct Fault {
    pub line: usize,
    pub why: String,
}

/// Unquoted, `{{name}}` is a mapping whose only key is another.
fn scalar(value: &Value) -> Option<String> {
    fn only_key(value: &Value) -> Option<&Value> {
        let mapping = value.as_mapping().filter(|it| it.len() == 1)?;
        mapping.iter().find(|(_, value)| value.is_null()).map(|it| it.0)
    }
    match value {
        Value::Null => Some(String::new()),
        Value::Bool(flag) => Some(flag.to_string()),
        Value::Number(number) => Some(number.to_string()),
        Value::String(text) => Some(text.clone()),
        other => Some(format!("{{{{{}}}}}", only_key(only_key(other)?)?.as_str()?)),
    }
}

fn line_of(yaml: &str, name: &str) -> usize {
    let has_it = |line: &str| {
        line.split_once(':').is_some_and(|(key, _)| key.trim().trim_matches(['"', '\'']) == name)
    };
    let lines = yaml.lines().zip(1..).filter(|(line, _)| has_it(line));
    lines.min_by_key(|(line, _)| line.len() - line.trim_start().len()).map_or(1, |it| it.1)
}

/// In the list whose key is on the line `start`.
fn line_of_item(yaml: &str, start: usize, index: usize) -> usize {
    let dashes =
        yaml.lines().zip(1..).skip(start).filter(|(line, _)| line.trim_start().starts_with('-'));
    let dashes =
        Vec::from_iter(dashes.map(|(line, number)| (line.len() - line.trim_start().len(), number)));
    dashes.iter().filter(|(indent, _)| *indent == dashes[0].0).nth(index).map_or(start, |it| it.1)
}

fn unreadable(yaml: &str, error: &yaml_serde::Error) -> Fault {
    let (said, line) = (error.to_string(), error.location().map_or(1, |it| it.line()));
    let repeated =
        said.split_once("duplicate entry with key \"").and_then(|(_, rest)| rest.split('"').next());
    match repeated {
        Some(name) => {
            Fault { line: line_of(yaml, name), why: format!("`{name}` is given twice. Keep one.") }
        }
        None => Fault {
            line,
            why: format!(
                "This is not YAML: {}. Indent with spaces, and put quotes around a text that has `: ` in it or starts with `{{{{`.",
                text::one_line(&said, 200)
            ),
        },
    }
}

impl Table {
    /// With all its faults, if it has any.
    pub fn parse(yaml: &str) -> Result<Self, Vec<Fault>> {
        let whole = |why: &str| vec![Fault { line: 1, why: why.into() }];
        if yaml.matches(['[', '{']).count() > MOST_BRACKETS {
            return Err(whole(&format!(
                "It has over {MOST_BRACKETS} brackets. Put long texts in `files`."
            )));
        }
        let document: Value =
            yaml_serde::from_str(yaml).map_err(|error| vec![unreadable(yaml, &error)])?;
        let fields = document.as_mapping().ok_or_else(|| {
            whole("A table is lines of `key: value`, such as `agents: [cfo, skeptic]`.")
        })?;
        let (mut table, mut faults, mut keys) =
            (Self::default(), Vec::new(), Vec::<(&Key, usize)>::new());
        let (mut lists, mut of_team) = (Vec::new(), Vec::new());
        for (name, value) in fields {
            let name = scalar(name).unwrap_or_default();
            let line = line_of(yaml, &name);
            let read = if ["parameters", "params"].iter().any(|it| text::is_spelt_alike(it, &name))
            {
                table.read_defaults(value)
            } else if let Some(list) =
                [NODES, EDGES].into_iter().find(|it| text::is_spelt_alike(it, &name))
            {
                lists.push((list, line));
                let items = serde_json::to_value(value)
                    .map_err(|_| "Put quotes around a text that starts with `{{`.".to_owned());
                items.map(|items| match list {
                    NODES => table.graph.nodes = team::read(list, &items, &mut of_team),
                    _ => table.graph.edges = team::read(list, &items, &mut of_team),
                })
            } else {
                Key::named(&name).and_then(|key| {
                    if keys.iter().any(|(known, _)| known.name == key.name) {
                        return Err(format!("`{}` is given twice. Keep one.", key.name));
                    }
                    keys.push((key, line));
                    table.read_value(key, value)
                })
            };
            faults.extend(read.err().map(|why| Fault { line, why }));
        }
        match lists.first() {
            _ if table.kind() == Kind::Team => of_team.extend(team::faults(&table.graph)),
            Some((list, _)) => {
                of_team.push((*list, 0, format!("Only a team has `{list}`. Write `format: team`.")))
            }
            None => {}
        }
        for (list, index, why) in of_team {
            let start = lists.iter().find(|it| it.0 == list).map_or(1, |it| it.1);
            faults.push(Fault { line: line_of_item(yaml, start, index), why });
        }
        // Under a format that is misspelt, every key would seem out of place.
        if table.text("format").is_some() || keys.iter().all(|(key, _)| key.name != "format") {
            faults
                .extend(keys.iter().filter_map(|(key, line)| {
                    Some(Fault { line: *line, why: table.misfit(key)? })
                }));
        }
        faults.sort_by_key(|fault| fault.line);
        if faults.is_empty() { Ok(table) } else { Err(faults) }
    }

    fn read_value(&mut self, key: &Key, value: &Value) -> Result<(), String> {
        let items = match value.as_sequence() {
            Some(items) if items.is_empty() && key.name == "tools" => Some(vec!["none".into()]),
            Some(items) => items.iter().map(scalar).collect(),
            None => scalar(value).map(|it| vec![it]),
        };
        self.set(
            key.name,
            &items.ok_or_else(|| {
                format!(
                    "`{}` has keys of its own. Put quotes around a text that has `: ` in it.",
                    key.name
                )
            })?,
        )
    }

    fn read_defaults(&mut self, value: &Value) -> Result<(), String> {
        const SHAPE: &str = "`parameters` is lines of `name: default`.";
        for (name, default) in
            value.as_mapping().map(|it| it.iter()).ok_or(SHAPE)?.filter(|it| !it.1.is_null())
        {
            let default = default.get("default").unwrap_or(default);
            self.defaults.insert(scalar(name).ok_or(SHAPE)?, scalar(default).ok_or(SHAPE)?);
        }
        Ok(())
    }

    /// As its file has them.
    pub fn to_fields(&self) -> serde_json::Map<String, serde_json::Value> {
        use serde_json::json;
        let field = |key: &Key| {
            let (items, first) = (self.list(key.name), self.text(key.name)?);
            let value = match key.shape {
                Shape::List | Shape::Paths => json!(items),
                Shape::Text => json!(first),
                _ => serde_json::from_str(first).unwrap_or(json!(first)),
            };
            Some((key.name.to_owned(), value))
        };
        let rest = [
            ("parameters", json!(self.defaults)),
            (NODES, json!(self.graph.nodes)),
            (EDGES, json!(self.graph.edges)),
        ];
        let rest = rest.into_iter().filter(|(_, value)| *value != json!({}) && *value != json!([]));
        KEYS.iter().filter_map(field).chain(rest.map(|(key, value)| (key.into(), value))).collect()
    }

    pub fn to_yaml(&self) -> String {
        yaml_serde::to_string(&self.to_fields()).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_is_the_same_however_it_is_typed() {
        let clean =
            Table::parse("format: panel\nagents: [a, b]\nmax_tokens: 9\nbudget: 2\nrank: true");
        let typed = "---\r\n  Format: Ask\r\n\r\n  seats: a, b,\r\n  maxTokens: '9'\r\n  budget-usd: $2.00\r\n  RANK: Yes\r\n  title:\r\n";
        assert_eq!(Table::parse(typed).unwrap(), clean.unwrap());
    }

    #[test]
    fn every_fault_has_its_line() {
        for (yaml, meant) in [
            (
                "topic: a\nround: 2\nrank: true\nbudget: lots\nbase_url: x",
                &[(2, "`rounds`?"), (3, "takes no `rank`"), (4, "dollars"), (5, "config.toml")][..],
            ),
            ("agents: a\ntopic: Ship: now", &[(2, "quotes")]),
            ("agents: a\ntopic: a\ntopic: b", &[(2, "twice")]),
            ("topic: a\nprompt: b", &[(2, "twice")]),
            ("format: panle\nrank: true", &[(1, "one of")]),
            ("format: review\nbase: a\nstaged: true", &[(3, "one change")]),
            ("", &[(1, "key: value")]),
        ] {
            let faults = Table::parse(yaml).unwrap_err();
            assert_eq!(faults.len(), meant.len(), "{faults:?}");
            for (fault, (line, why)) in faults.iter().zip(meant) {
                assert!(fault.line == *line && fault.why.contains(why), "{fault:?}");
            }
        }
    }
}
