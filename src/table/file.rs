//! A table as YAML.

use yaml_serde::Value;

use super::Table;
use super::keys::{KEYS, Key, Shape};
use super::team::{self, EDGES, NODES};
use crate::base::text;
use crate::base::yaml::{self, Fault, Field, scalar};
use crate::session::Kind;

/// In the list whose key is on the line `start`.
fn line_of_item(yaml: &str, start: usize, index: usize) -> usize {
    let dashes =
        yaml.lines().zip(1..).skip(start).filter(|(line, _)| line.trim_start().starts_with('-'));
    let dashes =
        Vec::from_iter(dashes.map(|(line, number)| (line.len() - line.trim_start().len(), number)));
    dashes.iter().filter(|(indent, _)| *indent == dashes[0].0).nth(index).map_or(start, |it| it.1)
}

impl Table {
    /// With all its faults, if it has any.
    pub fn parse(yaml: &str) -> Result<Self, Vec<Fault>> {
        let fields = yaml::fields(yaml, "agents: [cfo, skeptic]").map_err(|fault| vec![fault])?;
        let (mut table, mut faults, mut keys) =
            (Self::default(), Vec::new(), Vec::<(&Key, usize)>::new());
        let (mut lists, mut of_team) = (Vec::new(), Vec::new());
        for field in &fields {
            let (name, line, value) = (&field.name, field.line, &field.value);
            let read = if ["parameters", "params"].iter().any(|it| text::is_spelt_alike(it, name)) {
                table.read_defaults(value)
            } else if let Some(list) =
                [NODES, EDGES].into_iter().find(|it| text::is_spelt_alike(it, name))
            {
                lists.push((list, line));
                let items = serde_json::to_value(value)
                    .map_err(|_| "Put quotes around a text that starts with `{{`.".to_owned());
                items.map(|items| match list {
                    NODES => table.graph.nodes = team::read(list, &items, &mut of_team),
                    _ => table.graph.edges = team::read(list, &items, &mut of_team),
                })
            } else {
                Key::named(name).and_then(|key| {
                    if keys.iter().any(|(known, _)| known.name == key.name) {
                        return Err(format!("`{}` is given twice. Keep one.", key.name));
                    }
                    keys.push((key, line));
                    table.read_value(key, field)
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

    fn read_value(&mut self, key: &Key, field: &Field) -> Result<(), String> {
        match field.texts()? {
            none if none.is_empty() && key.name == "tools" => self.set(key.name, &["none".into()]),
            texts => self.set(key.name, &texts),
        }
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
