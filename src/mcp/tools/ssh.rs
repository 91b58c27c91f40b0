//! Commands and files on the user's other machines.

use std::time::Duration;

use super::databases::{CONNECTION, DESCRIPTION, NAME, REASON, propose};
use crate::mcp::args::{Param, Shape};
use crate::mcp::call::Call;
use crate::mcp::page;
use crate::mcp::tool::{Effect, Tool};
use crate::report::command::{CommandRow, DEFAULT_LINES};
use crate::report::connection::ConnectionRow;
use crate::report::{self, List};
use crate::setup::config::ConnectionKind;

const COMMAND: Param = Param::required("command", Shape::Text, "For the host's shell");
/// Time for a connection that fails to say so.
const FIRST_LOOK: Duration = Duration::from_secs(2);

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "ssh_list",
        description: "List the hosts that the user has declared, each with the commands that need no yes. Free. Returns {connections}.",
        params: &[],
        effect: Effect::Reads,
        run: |Call { engine, caller, .. }| {
            Ok(report::pretty(List::Connections(page::first_rows(
                caller,
                ConnectionRow::hosts(engine, caller),
            ))))
        },
    },
    Tool {
        name: "ssh_exec",
        description: "Run one command on a host. The user confirms it, unless the connection lists it. Returns {exit_code, timed_out, stdout, stderr}.",
        params: &[CONNECTION, COMMAND],
        effect: Effect::Ends,
        run: |Call { engine, caller, args, .. }| {
            Ok(report::pretty(engine.connections.exec(
                caller,
                &args.text(CONNECTION.name)?,
                &args.text(COMMAND.name)?,
            )?))
        },
    },
    Tool {
        name: "ssh_connect",
        description: "Start a long command on a host, confirmed as for ssh_exec. Returns its {name}, for commands_output and commands_stop.",
        params: &[CONNECTION, COMMAND],
        effect: Effect::Ends,
        run: |Call { engine, caller, args, .. }| {
            let known = engine.connections.connect(
                caller,
                &args.text(CONNECTION.name)?,
                &args.text(COMMAND.name)?,
                FIRST_LOOK,
            )?;
            Ok(report::pretty(CommandRow::with_output(&known, DEFAULT_LINES)))
        },
    },
    Tool {
        name: "ssh_transfer",
        description: "Copy one file between the project and a host, once the user confirms. Secrets are refused, and a download replaces nothing. Returns {bytes}.",
        params: &[
            CONNECTION,
            Param::required("direction", Shape::OneOf(&["upload", "download"]), ""),
            Param::required("local_path", Shape::Text, "From the project's root").or_camel_case(),
            Param::required("remote_path", Shape::Text, "").or_camel_case(),
        ],
        effect: Effect::Ends,
        run: |Call { engine, caller, args, .. }| {
            let paths = [&*args.text("local_path")?, &args.text("remote_path")?];
            let bytes = engine.connections.transfer(
                caller,
                &args.text(CONNECTION.name)?,
                args.variant("direction")?,
                paths,
            )?;
            Ok(report::pretty(serde_json::json!({"bytes": bytes})))
        },
    },
    Tool {
        name: "ssh_connection_new",
        description: "Propose a host for the user to approve; adds nothing. Returns {proposal}.",
        params: &[
            NAME,
            Param::required("host", Shape::Text, "An alias in their SSH configuration"),
            DESCRIPTION,
            REASON,
        ],
        effect: Effect::Appends,
        run: |call| propose(call, ConnectionKind::Ssh, &["host", DESCRIPTION.name]),
    },
];
