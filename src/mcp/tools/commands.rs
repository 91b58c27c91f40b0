//! Saved and proposed commands, and their secrets.

use std::time::Duration;

use serde_json::json;

use crate::command::Command;
use crate::engine::{CommandScope, Error, KnownCommand, Result};
use crate::mcp::args::{Param, Shape};
use crate::mcp::call::Call;
use crate::mcp::page;
use crate::mcp::tool::{Effect, Tool};
use crate::report::command::{CommandRow, DEFAULT_LINES};
use crate::report::{self, List};

const NAME: Param = Param::required("name", Shape::Text, "").unless("command_id");
const ID: Param = Param::optional("command_id", Shape::Text, "").or_camel_case().unlisted();
const COMMAND: Param = Param::required(
    "command",
    Shape::Text,
    "For a shell at the project's root; {{secret:NAME}} passes a variable",
);
const LINES: Param = Param::optional("lines", Shape::Number, "Default 100");
const LONGEST_WAIT_SECONDS: f64 = 3600.0;

const fn wait(about: &'static str) -> Param {
    Param::optional("wait_seconds", Shape::Number, about).or_camel_case()
}

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "commands_list",
        description: "List the saved and proposed commands, each with its approval and its latest run. Free.",
        params: &[],
        effect: Effect::Reads,
        run: |Call { engine, caller, .. }| {
            Ok(report::pretty(page::first_rows(
                caller,
                engine.commands.list(caller).iter().map(CommandRow::of).collect(),
            )))
        },
    },
    Tool {
        name: "commands_get",
        description: "Return one command's text and state. For what it printed, use commands_output.",
        params: &[NAME, ID],
        effect: Effect::Reads,
        run: |call| Ok(row(&call.engine.commands.get(&call.caller, &name(call)?)?)),
    },
    Tool {
        name: "commands_create",
        description: "Save a command, such as a dev server or a build, or replace one. It runs only once the user has approved its text.",
        params: &[
            Param::required("name", Shape::Text, ""),
            COMMAND,
            Param::optional("description", Shape::Text, ""),
            Param::optional("scope", Shape::OneOf(&["project", "account"]), ""),
        ],
        effect: Effect::Discards,
        run: |Call { engine, caller, args, .. }| {
            let command =
                Command { description: args.text("description")?, text: args.text(COMMAND.name)? };
            let scope = if args.word("scope")?.is_some() {
                args.variant("scope")?
            } else {
                CommandScope::Project
            };
            Ok(row(&engine.commands.create(caller, &args.text("name")?, &command, scope)?))
        },
    },
    Tool {
        name: "commands_run",
        description: "Start an approved command in the background, unless it is running. It outlives this server. \
                      Returns {state, exit_code, output} at its end or after the wait.",
        params: &[NAME, ID, wait("Default 2"), LINES],
        effect: Effect::Ends,
        run: |call| {
            with_output(
                call,
                &call.engine.commands.run(&call.caller, &name(call)?, patience(call, 2.0)?)?,
            )
        },
    },
    Tool {
        name: "commands_output",
        description: "Return the end of a command's output, whoever started it. Refused if its text has a secret.",
        params: &[NAME, ID, wait("For its end; default 0"), LINES],
        effect: Effect::Reads,
        run: |call| {
            let known =
                call.engine.commands.output(&call.caller, &name(call)?, patience(call, 0.0)?)?;
            match CommandRow::of(&known) {
                CommandRow { output_withheld: Some(_), name, state, .. } => {
                    Err(Error::Denied(format!(
                        "The output of {name} is withheld, since its text has a secret. It is {state}; commands_get has its exit code."
                    )))
                }
                _ => with_output(call, &known),
            }
        },
    },
    Tool {
        name: "commands_stop",
        description: "Stop a running command, with all that it has started.",
        params: &[NAME, ID],
        effect: Effect::Discards,
        run: |call| Ok(row(&call.engine.commands.stop(&call.caller, &name(call)?)?)),
    },
    Tool {
        name: "commands_propose",
        description: "Ask the user to allow one run of a command that your sandbox refuses. Runs nothing. \
                      When you are signalled of their yes, pass its name to commands_run.",
        params: &[COMMAND, Param::optional("reason", Shape::Text, "")],
        effect: Effect::Appends,
        run: |Call { engine, caller, args, .. }| {
            Ok(row(&engine.commands.propose(
                caller,
                &args.text(COMMAND.name)?,
                &args.text("reason")?,
            )?))
        },
    },
];

fn name(Call { args, .. }: &Call) -> Result<String> {
    args.word(ID.name)?.map_or_else(|| args.needed(NAME.name), Ok)
}

fn patience(call: &Call, default: f64) -> Result<Duration> {
    Ok(Duration::from_secs_f64(
        call.args.number("wait_seconds")?.unwrap_or(default).min(LONGEST_WAIT_SECONDS),
    ))
}

fn row(known: &KnownCommand) -> String {
    report::pretty(CommandRow::of(known))
}

fn with_output(call: &Call, known: &KnownCommand) -> Result<String> {
    let lines = call.args.count(LINES.name)?.map_or(DEFAULT_LINES, |it| it as usize);
    Ok(report::pretty(CommandRow::with_output(known, lines)))
}

pub const SECRETS: Tool = Tool {
    name: "secrets_list",
    description: "List the names of the user's {secrets}, and never a value. A saved command takes one as {{secret:NAME}}. Free.",
    params: &[],
    effect: Effect::Reads,
    run: |Call { engine, caller, .. }| {
        let rows = engine
            .connections
            .secret_names(caller)?
            .into_iter()
            .map(|(name, is_set)| json!({"name": name, "is_set": is_set}));
        Ok(report::pretty(List::Secrets(page::first_rows(caller, rows.collect()))))
    },
};
