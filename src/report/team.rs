//! A team, as data and as a drawing, and where its run stands.

use std::fmt::Write;

use serde::Serialize;
use serde_json::{Value, json};

use crate::base::text;
use crate::engine::SavedTable;
use crate::session::Session;
use crate::session::format::team::events::{Edge, Graph, Node, Outcome};
use crate::session::format::team::route::{END, Hold, Stage};

const PREVIEW_CHARS: usize = 80;

/// How much of a team is wanted.
#[derive(Clone, Copy)]
pub enum Extent<'a> {
    Whole,
    /// Each prompt as its size and its opening words.
    Structure,
    /// One step, and its edges.
    Node(&'a str),
}

pub fn team(SavedTable { name, source, table, .. }: &SavedTable, extent: Extent) -> Value {
    let mut table = table.clone();
    if let Extent::Node(id) = extent {
        table.graph.nodes.retain(|node| node.id == id);
        table.graph.edges.retain(|edge| edge.from == id || edge.to == id);
    }
    let mut team = json!({"name": name, "source": source});
    table.to_fields().into_iter().for_each(|(key, value)| team[key] = value);
    if let (Extent::Structure, Some(nodes)) = (extent, team["nodes"].as_array_mut()) {
        for node in nodes.iter_mut().filter_map(Value::as_object_mut) {
            if let Some(Value::String(prompt)) = node.remove("prompt") {
                node.insert("prompt_chars".into(), prompt.chars().count().into());
                node.insert("prompt_preview".into(), text::one_line(&prompt, PREVIEW_CHARS).into());
            }
        }
    }
    team
}

fn who(node: &Node) -> String {
    let own = node
        .seat
        .clone()
        .or(node.table.as_ref().map(|name| format!("table {name}")))
        .unwrap_or_default();
    let check = node.check_command.iter().map(|command| format!(", then `{command}`"));
    text::one_line(&(own + &String::from_iter(check)), 200)
}

fn condition(edge: &Edge) -> String {
    let pairs = edge.when.iter().map(|(name, value)| {
        format!("{name} = {}", value.as_str().map_or(value.to_string(), Into::into))
    });
    text::one_line(&Vec::from_iter(pairs).join(" and "), 200)
}

pub fn drawing(graph: &Graph) -> String {
    let mut out = String::new();
    for node in &graph.nodes {
        let _ = writeln!(out, "{}: {}", node.id, who(node));
        let edges = Vec::from_iter(graph.edges_from(node));
        for edge in &edges {
            let when = match condition(edge) {
                when if !when.is_empty() => format!("  if {when}"),
                _ if edges.len() > 1 => "  otherwise".into(),
                none => none,
            };
            let _ = writeln!(out, "  -> {}{when}", edge.to);
        }
        out.extend(edges.is_empty().then(|| format!("  -> {END}\n")));
    }
    out
}

pub fn mermaid(graph: &Graph) -> String {
    let quoted = |text: &str| {
        String::from_iter(
            text.chars()
                .map(|c| if "\"<>`#&|".contains(c) { format!("#{};", c as u32) } else { c.into() }),
        )
    };
    // Mermaid reserves words such as `end`.
    let name = |id: &str| {
        graph.nodes.iter().position(|it| it.id == id).map_or("done".into(), |at| format!("n{at}"))
    };
    let mut out = format!("flowchart TD\n  done([\"{END}\"])\n");
    for node in &graph.nodes {
        let _ = writeln!(
            out,
            "  {}[\"{}\"]",
            name(&node.id),
            quoted(&format!("{}: {}", node.id, who(node)))
        );
        out.extend(
            graph
                .edges_from(node)
                .next()
                .is_none()
                .then(|| format!("  {} --> done\n", name(&node.id))),
        );
    }
    for edge in &graph.edges {
        let label = Some(condition(edge))
            .filter(|it| !it.is_empty())
            .map(|it| format!("|\"{}\"|", quoted(&it)));
        let _ = writeln!(
            out,
            "  {} -->{} {}",
            name(&edge.from),
            label.unwrap_or_default(),
            name(&edge.to)
        );
    }
    out
}

#[derive(Clone, Serialize)]
pub struct RunStanding<'a> {
    pub run_id: crate::session::SessionId,
    /// `running`, `waiting`, `needs_input`, `blocked`, `paused`, `finished` or `cancelled`.
    pub state: &'static str,
    step: Option<&'a str>,
    waiting_for: Option<String>,
    steps: Vec<&'a str>,
}

impl<'a> RunStanding<'a> {
    pub fn of(session: &'a Session) -> Self {
        let (overview, run) = (&session.overview, session.team.as_deref());
        let state = match run.map(|it| it.stage) {
            Some(Stage::Over(Outcome::Finished)) => "finished",
            Some(Stage::Over(Outcome::Cancelled)) | None => "cancelled",
            Some(Stage::Held(_, Hold::Question)) => "needs_input",
            Some(Stage::Held(..)) => "blocked",
            _ if overview.paused => "paused",
            _ if overview.waiting.is_empty() => "running",
            _ => "waiting",
        };
        Self {
            run_id: overview.id,
            state,
            step: run.and_then(|it| it.node()).map(|node| node.id.as_str()),
            waiting_for: overview.waiting_for(),
            steps: run.map(|it| it.steps_taken()).unwrap_or_default(),
        }
    }
}
