//! A team's steps and edges, as people and agents write them, and all that can be wrong with them.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use crate::base::{limits, text};
use crate::session::format::team::events::{Edge, Flags, Graph, Node};
use crate::session::format::team::route::{END, PASSED};

pub const NODES: &str = "nodes";
pub const EDGES: &str = "edges";
const NODE_FIELDS: [&str; 8] = [
    "id",
    "seat",
    "table",
    "prompt",
    "check_command",
    "check_flag",
    "check_idle_timeout_sec",
    "check_max_timeout_sec",
];
const EDGE_FIELDS: [&str; 4] = ["id", "from", "to", "when"];
const OTHER_NAMES: [(&str, &str); 5] = [
    ("role", "seat"),
    ("agent", "seat"),
    ("step_instructions", "prompt"),
    ("check", "check_command"),
    ("conditions", "when"),
];

/// In which list, at which item, and why.
pub type Fault = (&'static str, usize, String);

/// With its fields under their usual names.
pub fn fields(list: &str, item: &Value) -> Result<Map<String, Value>, String> {
    let known: &[&str] = if list == NODES { &NODE_FIELDS } else { &EDGE_FIELDS };
    let field = |(given, value): (&String, &Value)| {
        let name = OTHER_NAMES
            .iter()
            .find(|(other, _)| text::is_spelt_alike(other, given))
            .map_or(given.as_str(), |it| it.1);
        let name = known.iter().find(|it| text::is_spelt_alike(it, name)).ok_or_else(|| {
            format!(
                "There is no `{}` here. Use {}. Between braces, a text with a comma needs quotes.",
                text::one_line(given, 60),
                known.join(", ")
            )
        })?;
        let value = match (*name, value) {
            (_, Value::Null) => Value::Null,
            ("when", when) => serde_json::json!(
                conditions(when)
                    .ok_or("`when` is flags with their values, such as {green: true}.")?
            ),
            (name, seconds) if name.ends_with("_sec") => {
                let seconds = plain(seconds).and_then(|it| it.parse::<std::num::NonZeroU32>().ok());
                seconds
                    .ok_or_else(|| format!("`{name}` must be a whole number of seconds."))?
                    .get()
                    .into()
            }
            (name, other) => plain(other)
                .ok_or_else(|| format!("`{name}` must be a text. Put it in quotes."))?
                .into(),
        };
        Ok(((*name).to_owned(), value))
    };
    item.as_object()
        .ok_or_else(|| format!("Each of `{list}` has keys: {}.", known.join(", ")))?
        .iter()
        .map(field)
        .collect()
}

fn plain(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.trim().into()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}

/// Also from a list of `{flag, equals}`.
fn conditions(when: &Value) -> Option<Flags> {
    let pair = |name: &str, value: &Value| plain(value).map(|_| (name.to_owned(), value.clone()));
    match when {
        Value::Object(flags) => flags.iter().map(|(name, value)| pair(name, value)).collect(),
        other => other
            .as_array()?
            .iter()
            .map(|it| pair(it["flag"].as_str()?, it.get("equals").unwrap_or(&true.into())))
            .collect(),
    }
}

/// The items that can be read, each in its place.
pub fn read<T: serde::de::DeserializeOwned + Default>(
    list: &'static str,
    items: &Value,
    faults: &mut Vec<Fault>,
) -> Vec<T> {
    let (all, limit) = (items.as_array().map_or(&[][..], Vec::as_slice), limits::TEAM);
    faults.extend(
        (!items.is_array() && !items.is_null())
            .then(|| (list, 0, format!("`{list}` must be a list."))),
    );
    faults.extend(
        limit.check(&format!("`{list}`"), all.len()).err().map(|over| (list, 0, over.to_string())),
    );
    let item = |(index, item): (usize, &Value)| {
        // A fault in one field must not hide those in the others.
        let one = |(name, value): (&String, &Value)| {
            fields(list, &Value::from_iter([(name.clone(), value.clone())]))
        };
        let mut good = Map::new();
        for field in item
            .as_object()
            .map_or_else(|| vec![fields(list, item)], |it| it.iter().map(one).collect())
        {
            match field {
                Ok(field) => good
                    .extend(field.into_iter().filter(|(_, value)| !value.is_null() && value != "")),
                Err(why) => faults.push((list, index, why)),
            }
        }
        serde_json::from_value(good.into()).unwrap_or_default()
    };
    all.iter().take(limit.max).enumerate().map(item).collect()
}

/// The ids of the steps that the first leads to, with its own, and perhaps the end.
fn reached(graph: &Graph) -> BTreeSet<&str> {
    let (mut reached, mut next) = (BTreeSet::new(), Vec::from_iter(graph.nodes.first()));
    while let Some(node) = next.pop() {
        if reached.insert(node.id.as_str()) {
            let targets = Vec::from_iter(graph.edges_from(node).map(|edge| edge.to.as_str()));
            reached.extend((targets.is_empty() || targets.contains(&END)).then_some(END));
            next.extend(graph.nodes.iter().filter(|it| targets.contains(&it.id.as_str())));
        }
    }
    reached
}

pub fn faults(graph: &Graph) -> Vec<Fault> {
    let (reached, mut faults) = (reached(graph), Vec::new());
    let step = |id: &str| graph.nodes.iter().find(|node| node.id == id);
    for (index, node @ Node { id, .. }) in graph.nodes.iter().enumerate() {
        let is_plain = !id.is_empty()
            && id.len() <= 60
            && id.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
        let checks = [
            (
                !is_plain || id.eq_ignore_ascii_case(END),
                format!(
                    "A step needs an `id` of up to 60 letters, digits, `-` and `_`, other than `{END}`."
                ),
            ),
            (
                graph.nodes[..index].iter().any(|it| it.id == *id),
                format!("Two steps are called `{id}`. Rename one."),
            ),
            (
                node.seat.is_some() == node.table.is_some(),
                format!("`{id}` needs a `seat` or a `table`, and not both."),
            ),
            (
                node.check_flag.is_some() && node.check_command.is_none(),
                format!("`{id}` has a `check_flag`. Give it a `check_command` too."),
            ),
            (
                node.check_command.as_deref().is_some_and(super::has_blank),
                format!(
                    "The check of `{id}` has a blank. A command is approved as it is written, so write it out."
                ),
            ),
            (
                node.table.is_some() && node.is_set_by_check(PASSED),
                format!(
                    "The table of `{id}` sets `{PASSED}`. Give its check another `check_flag`."
                ),
            ),
            (
                !reached.contains(id.as_str()),
                format!("No edge leads from the first step to `{id}`. Add one."),
            ),
        ];
        faults.extend(checks.into_iter().filter(|it| it.0).map(|(_, why)| (NODES, index, why)));
    }
    for (index, Edge { from, to, when, .. }) in graph.edges.iter().enumerate() {
        let is_unset = |flag: &&String| {
            step(from).is_some_and(|it| {
                it.table.is_some()
                    && !it.is_set_by_check(flag)
                    && !text::is_spelt_alike(flag, PASSED)
            })
        };
        let checks = [
            (
                step(from).is_none(),
                format!("An edge is from `{}`, which is no step.", text::one_line(from, 60)),
            ),
            (
                step(to).is_none() && to != END,
                format!(
                    "An edge is to `{}`, which is neither a step nor `{END}`.",
                    text::one_line(to, 60)
                ),
            ),
            (
                graph.edges[..index].iter().any(|it| it.from == *from && it.when.is_empty()),
                format!(
                    "This edge is never taken: an earlier one from `{from}` has no `when`. Move it up."
                ),
            ),
            (
                when.keys().any(|it| is_unset(&it)),
                format!("`{from}` is a table, which sets only the flag `{PASSED}`."),
            ),
        ];
        faults.extend(checks.into_iter().filter(|it| it.0).map(|(_, why)| (EDGES, index, why)));
    }
    match graph.nodes.is_empty() {
        true => faults.push((
            NODES,
            0,
            "A team needs `nodes`, each with an `id` and a `seat` or a `table`.".into(),
        )),
        false if faults.is_empty() && !reached.contains(END) => {
            faults.push((EDGES, 0, format!("No edge leads to `{END}`. Add one.")))
        }
        false => {}
    }
    faults
}

/// What works, but may not be meant.
pub fn warnings(graph: &Graph) -> Vec<String> {
    let warning = |node: &Node| {
        let mut edges = graph.edges_from(node).peekable();
        (edges.peek().is_some() && edges.all(|edge| !edge.when.is_empty())).then(|| {
            format!("Every edge from `{}` has a `when`. If none fits, the run is blocked.", node.id)
        })
    };
    graph.nodes.iter().filter_map(warning).collect()
}

/// Changes to a team, which leave all else alone. They are made in the order of these fields.
#[derive(Debug, Default)]
pub struct Patch {
    /// Each an id, or an edge's `from` and `to`.
    pub remove_edges: Vec<Value>,
    /// Their edges go with them.
    pub remove_nodes: Vec<Value>,
    pub add_nodes: Vec<Value>,
    /// Each has an `id`, and the fields to set. Null removes one.
    pub node_patches: Vec<Value>,
    pub add_edges: Vec<Value>,
    pub edge_patches: Vec<Value>,
}

impl Patch {
    /// The nodes and the edges that result, or why some changes cannot be made.
    pub fn apply(&self, graph: &Graph) -> Result<[Vec<Value>; 2], Vec<String>> {
        let mut nodes = Vec::from_iter(graph.nodes.iter().map(|it| serde_json::json!(it)));
        let mut edges = Vec::from_iter(graph.edges.iter().map(|it| serde_json::json!(it)));
        let mut faults = Vec::new();
        for edge in &self.remove_edges {
            faults.extend(find(EDGES, &edges, edge).map(|at| edges.remove(at)).err());
        }
        for node in &self.remove_nodes {
            let removed = find(NODES, &nodes, node).map(|at| nodes.remove(at));
            faults.extend(
                removed
                    .map(|it| {
                        edges.retain(|edge| edge["from"] != it["id"] && edge["to"] != it["id"])
                    })
                    .err(),
            );
        }
        nodes.extend(self.add_nodes.iter().cloned());
        faults
            .extend(self.node_patches.iter().filter_map(|it| change(NODES, &mut nodes, it).err()));
        for edge in &self.add_edges {
            // Behind one that always fits, it would never be taken.
            let fallback =
                edges.iter().position(|it| it["from"] == edge["from"] && it["when"].is_null());
            edges.insert(fallback.unwrap_or(edges.len()), edge.clone());
        }
        faults
            .extend(self.edge_patches.iter().filter_map(|it| change(EDGES, &mut edges, it).err()));
        if faults.is_empty() { Ok([nodes, edges]) } else { Err(faults) }
    }
}

fn find(list: &str, items: &[Value], wanted: &Value) -> Result<usize, String> {
    let id = wanted.as_str().or(wanted["id"].as_str());
    let fits = |item: &Value| match id {
        Some(id) => item["id"] == id,
        None => list == EDGES && item["from"] == wanted["from"] && item["to"] == wanted["to"],
    };
    match Vec::from_iter((0..items.len()).filter(|at| fits(&items[*at])))[..] {
        [only] => Ok(only),
        ref found => Err(format!(
            "{} of `{list}` fit {}. Name one by its `id`, or an edge by `from` and `to`.",
            found.len(),
            text::one_line(&wanted.to_string(), 120)
        )),
    }
}

fn change(list: &str, items: &mut [Value], patch: &Value) -> Result<(), String> {
    let at = find(list, items, patch)?;
    let mut changed = fields(list, &items[at])?;
    changed.extend(fields(list, patch)?);
    items[at] = changed.into();
    Ok(())
}
