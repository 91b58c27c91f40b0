//! Our own tools: how each is declared, named in a transcript, and run.

use std::sync::Arc;

use serde_json::{Map, Value, json};
use tokio_util::sync::CancellationToken;

use super::arguments::Arguments;
use super::view::View;
use super::{Task, Toolbox, files, git, grep};
use crate::layout::Repository;
use crate::model::{ToolResult, ToolSpec};
use crate::os::machine;
use crate::setup::config::Config;

/// A name, a JSON type and a description.
type Parameter = (&'static str, &'static str, &'static str);

const BROKEN: &str = "The tool broke down.";
const FILE: Parameter = ("path", "string", "The file, relative to the project's root");
const WITHIN: Parameter = ("path", "string", "Only this file or folder");
const GLOB: Parameter = ("glob", "string", "Only files named like this, such as *.rs");
const START: Parameter = ("start_line", "integer", "From 1");
const END: Parameter = ("end_line", "integer", "Inclusive");
const OFFSET: Parameter = ("offset", "integer", "Lines of the result to skip");

struct Own {
    name: &'static str,
    description: &'static str,
    parameters: &'static [Parameter],
    /// How many of them, from the first on.
    required: usize,
}

const TOOLS: [Own; 7] = [
    Own {
        name: "read_file",
        description: "Read a file of the project, with line numbers. It shows images and PDFs too.",
        parameters: &[FILE, START, END],
        required: 1,
    },
    Own {
        name: "grep",
        description: "Search the project's files. Returns path:line: text for each match.",
        parameters: &[
            ("pattern", "string", "A regular expression; start it with (?i) to ignore case"),
            WITHIN,
            GLOB,
            OFFSET,
        ],
        required: 1,
    },
    Own {
        name: "list_files",
        description: "List the project's files, at any depth.",
        parameters: &[WITHIN, GLOB, OFFSET],
        required: 0,
    },
    Own {
        name: "git_diff",
        description: "Show changes as a patch: by default all that is not committed.",
        parameters: &[
            ("rev", "string", "A commit to compare the files with, or a range such as main...HEAD"),
            WITHIN,
            OFFSET,
        ],
        required: 0,
    },
    Own {
        name: "git_log",
        description: "List commits, the newest first.",
        parameters: &[("rev", "string", "A commit or a range; default HEAD"), WITHIN, OFFSET],
        required: 0,
    },
    Own {
        name: "git_show",
        description: "Show a commit's message and patch or, with a path, that file as it was then.",
        parameters: &[("rev", "string", "A commit; default HEAD"), FILE, START, END, OFFSET],
        required: 0,
    },
    Own {
        name: "git_blame",
        description: "Show the commit, day and author of each line of a file.",
        parameters: &[FILE, START, END, ("rev", "string", "As of this commit")],
        required: 1,
    },
];

/// A call whose arguments have been checked.
pub struct Job {
    pub view: View,
    pub arguments: Arguments,
    pub room: usize,
    pub stop: CancellationToken,
}

impl Own {
    fn schema(&self) -> Value {
        let property = |(name, kind, description): &Parameter| {
            ((*name).to_owned(), json!({"type": kind, "description": description}))
        };
        let required =
            Vec::from_iter(self.parameters[..self.required].iter().map(|(name, ..)| *name));
        json!({"type": "object", "properties": Map::from_iter(self.parameters.iter().map(property)), "required": required})
    }
}

/// Git's only in a repository.
pub fn specs(config: &Config) -> Vec<ToolSpec> {
    let is_in_git = Repository::around(&config.places.project).is_some();
    let usable = TOOLS.iter().filter(|own| is_in_git || !own.name.starts_with("git_"));
    usable
        .map(|own| ToolSpec {
            name: own.name.into(),
            description: own.description.into(),
            schema: own.schema(),
            foreign: None,
        })
        .collect()
}

pub async fn run(
    toolbox: Arc<Toolbox>,
    task: Task,
    stop: CancellationToken,
) -> Result<ToolResult, String> {
    let own = TOOLS
        .iter()
        .find(|own| own.name == task.spec.name)
        .ok_or("This version has no such tool.")?;
    let arguments = Arguments::new(task.call.parsed().unwrap_or_default());
    arguments.check(&own.schema())?;
    let job =
        move || Ok::<_, String>(Job { view: toolbox.view()?, arguments, room: task.room, stop });
    let work = match own.name {
        "read_file" => files::read,
        "list_files" => files::list,
        "grep" => grep::run,
        name => return git::run(name, &machine::blocking(job).await.ok_or(BROKEN)??).await,
    };
    machine::blocking(move || work(&job()?)).await.ok_or(BROKEN)?
}

/// `None` if it is not one of ours.
pub fn label(name: &str, arguments: &Arguments) -> Option<String> {
    let own = TOOLS.iter().find(|own| own.name == name)?;
    let verb = own.name.trim_end_matches("_files").trim_end_matches("_file").replace('_', " ");
    let path = arguments.text("path").map(|path| match arguments.lines() {
        (1, usize::MAX) => path.to_owned(),
        (first, usize::MAX) => format!("{path}:{first}-"),
        (first, last) => format!("{path}:{first}-{last}"),
    });
    let pattern = arguments.text("pattern").map(|pattern| format!("\"{pattern}\""));
    let offset =
        arguments.number("offset").filter(|it| *it > 0).map(|offset| format!("from {offset}"));
    let words = [
        Some(&*verb),
        pattern.as_deref(),
        arguments.text("rev"),
        path.as_deref(),
        arguments.text("glob"),
        offset.as_deref(),
    ];
    Some(Vec::from_iter(words.into_iter().flatten()).join(" "))
}
