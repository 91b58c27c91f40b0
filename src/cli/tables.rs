//! `run`, `tables` and `--save`.

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args, CommandFactory, FromArgMatches, Subcommand};

use super::args::Cli;
use super::input::DASH;
use super::meet::Attendance;
use super::terminal::{self, BOLD, DIM, PLAIN};
use super::{Shell, review};
use crate::base::text;
use crate::engine::{Error, Result, SavedTable, TableCall, TableStart};
use crate::report::table::TableRow;
use crate::session::Kind;
use crate::table::keys::{self, KEYS, Key, OUTPUTS, Shape};
use crate::table::{TOPIC, Table};

#[derive(Debug, Args)]
pub struct RunTable {
    /// `roundtable tables` lists them
    name: String,
    /// It fills {{topic}}, or else replaces the table's topic or a review's focus
    pub topic: Option<String>,
    /// Fill a parameter; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<String>,
    #[command(flatten)]
    pub flags: Given,
}

#[derive(Debug, Subcommand)]
pub enum TablesCommand {
    /// List the tables, with their sources
    #[command(after_help = "Example:\n  roundtable tables list")]
    List,
    /// Print a table's file
    #[command(after_help = "Example:\n  roundtable tables show premortem")]
    Show { name: String },
    /// Print the JSON Schema of a table's file, for an editor
    #[command(after_help = "Example:\n  roundtable tables schema")]
    Schema,
}

/// Flags as they were typed, each under the name of a table's key.
#[derive(Debug, Default)]
pub struct Given(pub Vec<(String, Vec<String>)>);

fn overridable() -> impl Iterator<Item = &'static Key> {
    KEYS.iter().filter(|key| !["description", TOPIC].contains(&key.name))
}

impl Given {
    fn among<'a>(matches: &ArgMatches, ids: impl Iterator<Item = &'a str>) -> Self {
        let typed = ids.filter(|id| matches.value_source(id) == Some(ValueSource::CommandLine));
        let pair = |id: &str| {
            let values = Vec::from_iter(
                matches
                    .get_raw(id)
                    .into_iter()
                    .flatten()
                    .map(|it| it.to_string_lossy().into_owned()),
            );
            // A review's `--format` is that of its report.
            let is_output = id == "format"
                && values.iter().any(|it| {
                    OUTPUTS.iter().chain(&["md"]).any(|output| output.eq_ignore_ascii_case(it))
                });
            (if is_output { "output" } else { id }.to_owned(), values)
        };
        Self(typed.map(pair).collect())
    }

    /// Those of a start command that has `--save`, with the name to save them under.
    pub fn to_save(matches: &ArgMatches) -> Option<(String, Self)> {
        let (command, matches) = matches.subcommand()?;
        let name = matches.try_get_one::<String>("save").ok()??.clone();
        let mut cli = Cli::command();
        cli.build();
        let ids = cli.find_subcommand(command)?.get_arguments().map(|arg| arg.get_id().as_str());
        let mut given = Self::among(matches, ids.filter(|id| *id != "save"));
        given.0.insert(0, ("format".into(), vec![command.into()]));
        Some((name, given))
    }
}

impl FromArgMatches for Given {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self::among(matches, overridable().map(|key| key.name)))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|given| *self = given)
    }
}

impl Args for Given {
    fn augment_args(command: clap::Command) -> clap::Command {
        command.args(overridable().map(|key| {
            let arg = Arg::new(key.name)
                .long(key.name.replace('_', "-"))
                .help(key.about)
                .value_name("VALUE")
                .help_heading("In place of the table's own");
            match key.shape {
                Shape::Flag => arg
                    .num_args(0..=1)
                    .require_equals(true)
                    .default_missing_value("true")
                    .value_name("false"),
                Shape::List | Shape::Paths => arg.action(ArgAction::Append),
                _ => arg.allow_hyphen_values(key.name == "context"),
            }
        }))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl Shell {
    pub fn tables(&mut self, command: Option<TablesCommand>) -> Result<()> {
        match command.unwrap_or(TablesCommand::List) {
            TablesCommand::List => self.list_tables(&self.engine.workspace.tables(&self.caller)),
            TablesCommand::Show { name } => {
                let saved = self.engine.workspace.table(&name)?;
                self.answer_with(TableRow::of(&saved), saved.yaml.replace("\r\n", "\n").trim_end());
            }
            TablesCommand::Schema => self.out.json(keys::schema()),
        }
        Ok(())
    }

    pub(super) fn list_tables(&mut self, tables: &[SavedTable]) {
        let rows = Vec::from_iter(tables.iter().map(TableRow::of));
        let cells = |it: &TableRow| {
            let cells =
                [(BOLD, it.name), (PLAIN, it.format), (DIM, it.source), (PLAIN, &it.description)];
            Vec::from(cells.map(|(style, cell)| (style, text::one_line(cell, 100))))
        };
        match self.json {
            true => self.out.json(rows),
            false => terminal::table(
                &mut self.out,
                &["NAME", "FORMAT", "SOURCE", "DESCRIPTION"],
                &Vec::from_iter(rows.iter().map(cells)),
            ),
        }
    }

    /// Returns whether the command can be run as it stands.
    pub fn save_table(&mut self, name: &str, Given(flags): Given) -> Result<bool> {
        let (mut table, places) = (Table::default(), &self.engine.config.places);
        for (key, mut values) in flags {
            if values.iter().any(|it| it == DASH) || key == "diff" {
                return Err(Error::Invalid(
                    "A table cannot keep standard input or a diff. Save it without that.".into(),
                ));
            }
            if key == "context_file" {
                return Err(Error::Invalid(
                    "A table keeps no --context-file. Name that file in --files.".into(),
                ));
            }
            if key == "files" {
                values
                    .iter_mut()
                    .for_each(|it| *it = places.portable(&places.resolve_in_project(it)));
            }
            table.set(&key, &values).map_err(Error::Invalid)?;
        }
        self.engine.runs.check_personas(&self.caller, &table)?;
        let source = self.engine.workspace.save_table(&self.caller, name, &table)?;
        let blanks = Vec::from_iter(table.parameters().into_keys());
        let name = crate::persona::documents::DocumentKind::slug(name);
        self.caller.notify(match blanks.is_empty() {
            true => format!("Saved {source}. `roundtable run {name}` starts it again."),
            false => format!("Saved {source}, and started nothing, since it has blanks: {}. Start it with `roundtable run {name}`.", blanks.join(", ")),
        });
        Ok(blanks.is_empty())
    }

    pub fn run_table(&mut self, RunTable { name, topic, set, flags }: RunTable) -> Result<()> {
        let mut call = TableCall { name, topic, settings: set, ..TableCall::default() };
        for (key, values) in flags.0 {
            call.flags.set_verbatim(&key, &values).map_err(Error::Invalid)?;
        }
        let saved = self.engine.workspace.table(&call.name)?;
        let result = self.start_table(&saved, &call);
        // As from `review`, a failure must not pass for a finding.
        if let Some(error) = result.as_ref().err().filter(|_| saved.table.kind() == Kind::Review) {
            self.flush_notices();
            terminal::error(&self.engine.explain(error));
            self.exit_code = review::exit_code(error);
            return Ok(());
        }
        result
    }

    pub(super) fn start_table(&mut self, saved: &SavedTable, call: &TableCall) -> Result<()> {
        let mut table = self.engine.workspace.table_to_run(saved, call)?;
        match table.kind() {
            Kind::Review => self.tell_of_unread_input("A table reviews what is in git."),
            Kind::Meeting => {}
            _ => {
                let mut files = table.list("files").to_vec();
                let context =
                    self.with_piped(table.get("context").unwrap_or_default(), &mut files)?;
                table
                    .set_verbatim("context", &[context])
                    .and(table.set_verbatim("files", &files))
                    .map_err(Error::Invalid)?;
            }
        }
        let run = match self.engine.runs.start_table(&self.caller, &table)? {
            TableStart::Review(start) => {
                return self.finish_review(start, &review::Output::of(&table));
            }
            TableStart::Session(run) => *run,
        };
        match table.kind() {
            Kind::Panel => self.hear_panel(run, table.get("min_answers").unwrap_or(0)),
            Kind::Forum => self.hold_meeting(
                run,
                if table.is_on("unattended") { Attendance::Nobody } else { Attendance::Caller },
            ),
            Kind::Meeting => {
                self.answer(run).and_then(|view| self.converse(view, Vec::new(), Vec::new()))
            }
            _ => self.run_and_report(run),
        }
    }
}
