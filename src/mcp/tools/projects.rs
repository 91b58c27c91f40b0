//! The user's other projects.

use crate::mcp::args::{Param, Shape};
use crate::mcp::call::Call;
use crate::mcp::page;
use crate::mcp::params::FROM;
use crate::mcp::tool::{Effect, Tool};
use crate::projects;
use crate::report::project::ProjectRow;
use crate::report::{self, List};

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "projects_list",
        description: "List the {projects} in which this user has used roundtable; one has open_here. Free. Pass a name as `project` to the tools that read, or to backlog_create.",
        params: &[FROM],
        effect: Effect::Reads,
        run: |call @ Call { engine, caller, .. }| {
            Ok(page::under(
                caller,
                ProjectRow::all(&projects::list(engine, caller)?),
                call.from()?,
                "For more projects, call projects_list",
                List::Projects,
            ))
        },
    },
    Tool {
        name: "workspace_create",
        description: "Make a project that belongs to no folder, for work that spans several. Returns {name, store}.",
        params: &[
            Param::required("name", Shape::Text, ""),
            Param::required("mission", Shape::Text, "What it is for"),
        ],
        effect: Effect::Appends,
        run: |Call { engine, caller, args, .. }| {
            Ok(report::pretty(projects::create_workspace(
                engine,
                caller,
                &args.text("name")?,
                &args.text("mission")?,
            )?))
        },
    },
];
