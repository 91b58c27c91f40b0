//! Teams, and their runs.

use serde_json::{Value, json};

use crate::engine::{Error, Result, RunOutcome, SavedTable, TableCall, TeamEdit};
use crate::mcp::args::{Param, Shape};
use crate::mcp::call::Call;
use crate::mcp::params::{BACKGROUND, BUDGET, TICKET};
use crate::mcp::runs;
use crate::mcp::tool::{Effect, Tool};
use crate::report::table::TableRow;
use crate::report::team::{self, Extent, RunStanding};
use crate::report::{self, message::MessageRow};
use crate::session::format::team::events::Outcome;
use crate::session::format::team::read_flags;
use crate::table::team::Patch;

const NAME: Param = Param::required("name", Shape::Text, "");
const VIEW: Param =
    Param::optional("view", Shape::OneOf(&["full", "structure"]), "structure cuts the prompts");
const RUN: Param = Param::required("run_id", Shape::Text, "").or_camel_case();

const fn objects(name: &'static str, about: &'static str) -> Param {
    Param::optional(name, Shape::Objects, about).or_camel_case()
}

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "teams_list",
        description: "List the saved teams. Free.",
        params: &[],
        effect: Effect::Reads,
        run: |call| {
            Ok(report::pretty(Vec::from_iter(
                call.engine.workspace.teams(&call.caller).iter().map(TableRow::of),
            )))
        },
    },
    Tool {
        name: "teams_get",
        description: "Return a team's nodes and edges, or with `node` that one. Free.",
        params: &[NAME, VIEW, Param::optional("node", Shape::Text, "")],
        effect: Effect::Reads,
        run: |call| {
            Ok(report::pretty(view(call, &call.engine.workspace.team(&call.args.text("name")?)?)?))
        },
    },
    Tool {
        name: "teams_save",
        description: "Save a team whole, or patch it. The first node starts, and the first edge that \
                      fits is taken. Lists all faults at once. A check runs only once the user has approved it.",
        params: &[
            NAME,
            Param::optional("description", Shape::Text, ""),
            Param::optional("max_cycles", Shape::Number, "Runs of one step; default 3")
                .or_camel_case(),
            objects("nodes", "{id, seat or table, prompt, check_command, check_flag}"),
            objects("edges", "{from, to (a node or end), when: {flag: value}}"),
            objects("add_nodes", ""),
            objects("node_patches", "{id, fields to set}"),
            Param::optional("remove_nodes", Shape::List, "").or_camel_case(),
            objects("add_edges", ""),
            objects("edge_patches", "{from, to, when}"),
            objects("remove_edges", "{from, to}"),
            Param::optional("dry_run", Shape::Flag, "").or_camel_case(),
            VIEW,
        ],
        effect: Effect::Discards,
        run: save,
    },
    Tool {
        name: "teams_delete",
        description: "Delete a team's file, if the user has asked for that. Its runs stay.",
        params: &[NAME],
        effect: Effect::Discards,
        run: |call| {
            Ok(format!(
                "Deleted {}.",
                call.engine.workspace.delete_team(&call.caller, &call.args.text("name")?)?
            ))
        },
    },
    Tool {
        name: "team_start_run",
        description: "Start a team on a task, or on a ticket, which it then moves. Runs until a live \
                      step is due, at one model call for each persona's. Returns {run_id, state, step, messages}.",
        params: &[
            Param::optional("name", Shape::Text, "Default: the ticket's team"),
            Param::optional("task", Shape::Text, ""),
            TICKET.or_camel_case(),
            BUDGET,
            BACKGROUND,
        ],
        effect: Effect::Spends,
        run: start,
    },
    Tool {
        name: "team_complete_step",
        description: "Hand in your step of a team's run. Its check then runs, and the steps up to the \
                      next live one. The flag needs_input puts your summary to the owner as a question. \
                      Returns {state, step, messages}.",
        params: &[
            Param::required("summary", Shape::Text, "What the next step needs to know")
                .unless("feature_summary"),
            Param::optional("flags", Shape::List, "Each name=value"),
            Param::optional("run_id", Shape::Text, "Default: the one that waits for you")
                .or_camel_case(),
            BACKGROUND,
            Param::optional("feature_summary", Shape::Text, "").or_camel_case().unlisted(),
            Param::optional("risks", Shape::List, "").unlisted(),
            Param::optional("test_hints", Shape::List, "").or_camel_case().unlisted(),
        ],
        effect: Effect::Spends,
        run: complete,
    },
    Tool {
        name: "team_finalize_run",
        description: "Close a run that has reached its end. Before that, only the owner can.",
        params: &[RUN],
        effect: Effect::Ends,
        run: |call| end(call, Outcome::Finished),
    },
    Tool {
        name: "team_cancel_run",
        description: "Give a run up for good. Its ticket goes back to todo.",
        params: &[RUN],
        effect: Effect::Ends,
        run: |call| end(call, Outcome::Cancelled),
    },
];

fn view(Call { args, .. }: &Call, saved: &SavedTable) -> Result<Value> {
    let node = args.word("node")?;
    let extent = match &node {
        Some(id) if saved.table.graph.nodes.iter().all(|it| it.id != *id) => {
            return Err(Error::Invalid(
                "The team has no such node. Leave `node` out to see them all.".into(),
            ));
        }
        Some(id) => Extent::Node(id),
        None if args.word(VIEW.name)?.is_some() && args.choice(VIEW.name)? == "structure" => {
            Extent::Structure
        }
        None => Extent::Whole,
    };
    Ok(team::team(saved, extent))
}

fn save(call: &Call) -> Result<String> {
    let args = &call.args;
    let list = |name: &str| {
        Ok::<_, Error>(match args.json(name)?.map(|it| it.into_owned()) {
            Some(Value::Array(items)) => items,
            one => Vec::from_iter(one),
        })
    };
    let patches =
        ["remove_edges", "remove_nodes", "add_nodes", "node_patches", "add_edges", "edge_patches"]
            .map(list);
    let is_patch = patches.iter().flatten().any(|it| !it.is_empty());
    let [remove_edges, remove_nodes, add_nodes, node_patches, add_edges, edge_patches] = patches;
    let patch = Patch {
        remove_edges: remove_edges?,
        remove_nodes: remove_nodes?,
        add_nodes: add_nodes?,
        node_patches: node_patches?,
        add_edges: add_edges?,
        edge_patches: edge_patches?,
    };
    let mut edit = TeamEdit {
        name: args.text("name")?,
        patch: is_patch.then_some(patch),
        dry_run: args.flag("dry_run")?,
        ..TeamEdit::default()
    };
    edit.values.extend(args.word("description")?.map(|it| ("description".into(), it.into())));
    edit.values.extend(args.count("max_cycles")?.map(|it| ("max_cycles".into(), it.into())));
    for key in ["nodes", "edges"] {
        edit.values
            .extend(Some(list(key)?).filter(|it| !it.is_empty()).map(|it| (key.into(), it.into())));
    }
    let (saved, table) = call.engine.workspace.save_team(&call.caller, &edit)?;
    let team = view(
        call,
        &SavedTable { name: saved.name, source: saved.source, yaml: String::new(), table },
    )?;
    Ok(report::pretty(json!({"saved": !edit.dry_run, "created": saved.is_new, "team": team})))
}

fn start(call: &Call) -> Result<String> {
    let Call { engine, caller, args, .. } = call;
    let mut asked = TableCall {
        topic: args.word("task")?,
        ..engine.tickets.team_call(caller, args.word("name")?, args.word(TICKET.name)?)?
    };
    asked.flags.set_verbatim("budget", &[args.text(BUDGET.name)?]).map_err(Error::Invalid)?;
    super::tables::start(call, &asked)
}

fn complete(call: &Call) -> Result<String> {
    let Call { engine, caller, args, .. } = call;
    let mut summary = args.text("summary")? + &args.text("feature_summary")?;
    for (name, label) in [("risks", "Risks"), ("test_hints", "To test")] {
        summary.extend(args.words(name)?.map(|it| format!("\n\n{label}: {it}")));
    }
    let flags = read_flags(args.list("flags")?.iter().map(String::as_str));
    let id =
        engine.runs.complete_step(caller, args.word("run_id")?.as_deref(), &summary, &flags)?;
    let driven = engine
        .runs
        .carry_on(caller, id)
        .and_then(|run| run.map(|run| call.drive_or_detach(run)).transpose());
    match driven.inspect_err(|_| {
        caller.notify("Your step is on record. Do not send it again: go on with session_continue.")
    })? {
        Some(outcome) => Ok(result(call, &outcome)),
        None => {
            Ok(report::pretty(RunStanding::of(engine.sessions.read(caller, id.into())?.session())))
        }
    }
}

#[derive(serde::Serialize)]
struct Progress<'a> {
    #[serde(flatten)]
    standing: RunStanding<'a>,
    messages: Vec<MessageRow<'a>>,
}

pub fn result(call: &Call, outcome: &RunOutcome) -> String {
    runs::result(call, outcome, None, |messages, _| Progress {
        standing: RunStanding::of(outcome.view.session()),
        messages,
    })
}

fn end(call: &Call, outcome: Outcome) -> Result<String> {
    let view = call.engine.runs.end_team(&call.caller, &call.args.text(RUN.name)?, outcome)?;
    Ok(report::pretty(RunStanding::of(view.session())))
}
