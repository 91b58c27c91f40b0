//! Saved tables: files that are read afresh at each use.

use camino::Utf8PathBuf;

use super::Workspace;
use super::yaml_files::{self, YamlFile, key_of, refusal};
use crate::approval::{self, Grant, Waiting};
use crate::base::{limits, text};
use crate::engine::admit::Admit;
use crate::engine::{Caller, Error, Result};
use crate::session::{Kind, SeatSpec};
use crate::setup::config::NONE;
use crate::table::{self, BUILT_IN, Table};
use crate::token::Role;

pub const FOLDER: &str = ".claude/roundtable/tables";
pub const BUILT_IN_SOURCE: &str = "built in";

pub struct SavedTable {
    pub name: String,
    pub source: String,
    pub yaml: String,
    pub table: Table,
}

/// A saved table, and what its caller adds.
#[derive(Debug, Default)]
pub struct TableCall {
    pub name: String,
    pub topic: Option<String>,
    /// Each `name=value`.
    pub settings: Vec<String>,
    /// They win over the file.
    pub flags: Table,
}

enum Place {
    File(Utf8PathBuf),
    BuiltIn(&'static str),
}

impl Workspace {
    /// Each name once, where it is found first.
    fn table_places(&self) -> Vec<(String, Place)> {
        let files = yaml_files::files_in(self.folders(FOLDER)).into_iter();
        let mut all = Vec::from_iter(files.map(|file| (file.name, Place::File(file.path))));
        all.extend(BUILT_IN.map(|(name, yaml)| (name.into(), Place::BuiltIn(yaml))));
        all.sort_by_key(|(name, _)| key_of(name));
        all.dedup_by_key(|(name, _)| key_of(name));
        all
    }

    fn read_table(&self, (name, place): (String, Place)) -> Result<SavedTable> {
        let (source, yaml) = match place {
            Place::BuiltIn(yaml) => (BUILT_IN_SOURCE.into(), yaml.into()),
            Place::File(path) => self.read_yaml(&path)?,
        };
        let mut table = Table::parse(&yaml).map_err(|faults| refusal(&source, &faults))?;
        table.name.clone_from(&name);
        Ok(SavedTable { name, source, yaml, table })
    }

    /// A file that cannot be read is a notice.
    pub fn tables(&self, caller: &Caller) -> Vec<SavedTable> {
        let read = |found| {
            self.read_table(found).inspect_err(|problem| caller.notify(problem.to_string())).ok()
        };
        self.table_places().into_iter().filter_map(read).collect()
    }

    pub fn table(&self, name: &str) -> Result<SavedTable> {
        limits::NAME.check("A table's name", name.len())?;
        let (mut all, wanted) = (self.table_places(), key_of(name));
        match all.iter().position(|(known, _)| key_of(known) == wanted) {
            Some(index) => self.read_table(all.swap_remove(index)),
            None => Err(self.table_not_found(name)),
        }
    }

    pub(super) fn table_not_found(&self, name: &str) -> Error {
        let names =
            Vec::from_iter(self.table_places().into_iter().map(|(name, _)| name)).join(", ");
        let hint = format!("There are: {}. Your own go in {FOLDER}.", text::one_line(&names, 600));
        Error::NotFound { noun: "Table", given: text::one_line(name, 80), hint }
    }

    /// With its blanks filled, if it may be run.
    pub fn table_to_run(&self, saved: &SavedTable, call: &TableCall) -> Result<Table> {
        let filled = saved
            .table
            .filled(&call.flags, call.topic.as_deref(), &call.settings)
            .map_err(Error::Invalid)?;
        let is_granted_by_caller =
            self.asks_of(&saved.table.clone().under(&call.flags), &call.flags).is_empty();
        match self.unapproved(saved).filter(|_| !is_granted_by_caller) {
            Some(grant) => Err(Waiting(grant).into()),
            None => Ok(filled),
        }
    }

    /// What a table that git has brought waits for.
    pub(in crate::engine) fn unapproved(&self, saved: &SavedTable) -> Option<Grant> {
        let (places, file) = (&self.config.places, &saved.source);
        let grant = self
            .grant_for(file, &saved.yaml, &saved.table)
            .filter(|_| file != BUILT_IN_SOURCE && places.is_in_project(file))?;
        let path = places.local(file);
        let real = path.canonicalize_utf8().unwrap_or(path);
        (!self.logs.approvals().has_or_wrote_all(&grant, &real, &saved.yaml)).then_some(grant)
    }

    pub(super) fn grant_for(&self, file: &str, yaml: &str, table: &Table) -> Option<Grant> {
        let asks = self.asks_of(table, &Table::default());
        (!asks.is_empty()).then(|| Grant::Table {
            file: file.into(),
            asks,
            digest: approval::digest(&yaml),
        })
    }

    /// All in it that a stranger may not choose. A blank could become anything.
    fn asks_of(&self, table: &Table, flags: &Table) -> Vec<String> {
        let (names, most) = (self.config.file().names, self.config.budget_usd);
        let is_outside = |seat: &str| {
            let name = SeatSpec::parse(seat, &names).map_or(seat.into(), |it| it.persona);
            let file = self.personas.find(&name).map(|it| self.config.places.local(&it.source));
            file.is_ok_and(|file| file.exists() && !file.starts_with(&self.config.places.project))
        };
        let is_asking = |key: &str, value: &str| match key {
            _ if table::has_blank(value) => true,
            "format" => {
                table.kind() == Kind::Review
                    && table.text("tools").or(flags.text("tools")).is_none()
            }
            "tools" => value != NONE,
            "budget" => most > 0.0 && value.parse().is_ok_and(|usd: f64| usd == 0.0 || usd > most),
            "scope" => value == "shared",
            "unattended" => value == "true",
            "files" => true,
            "table" => self.table(value).is_ok_and(|step| {
                let is_users = step.source != BUILT_IN_SOURCE
                    && !self.config.places.is_in_project(&step.source);
                is_users
                    || (step.table.graph.nodes.is_empty()
                        && !self.asks_of(&step.table, &Table::default()).is_empty())
            }),
            _ => is_outside(value),
        };
        let keys = [
            "format",
            "files",
            "tools",
            "budget",
            "scope",
            "unattended",
            "agents",
            "moderator",
            "role",
        ];
        let values =
            keys.into_iter().flat_map(|key| table.list(key).iter().map(move |value| (key, value)));
        let steps =
            table.graph.nodes.iter().filter_map(|node| Some(("table", node.table.as_ref()?)));
        let values = values
            .chain(steps)
            .chain(table.graph.nodes.iter().filter_map(|node| Some(("seat", node.seat.as_ref()?))));
        values
            .filter(|(key, value)| is_asking(key, value))
            .map(|(key, value)| format!("{key}: {value}"))
            .collect()
    }

    pub(super) fn file_for_table(&self, name: &str) -> Result<YamlFile> {
        self.file_to_save(self.folders(FOLDER).next(), name)
    }

    /// Returns where it is. It replaces no other, whose comments and parameters would be lost.
    pub fn save_table(&self, caller: &Caller, name: &str, table: &Table) -> Result<String> {
        caller.require(Role::Editor)?;
        let YamlFile { path, name } = self.file_for_table(name)?;
        let (source, yaml) = (self.config.places.portable(&path), table.to_yaml());
        let yaml =
            caller.masked("The table", &self.config.admit("The table", &yaml, limits::TABLE)?);
        Table::parse(&yaml).map_err(|faults| Error::Invalid(faults[0].why.clone()))?;
        match path.exists() {
            false => self.write_yaml(&path, &yaml)?,
            true if self.table(&name)?.table.to_yaml() == yaml => {}
            true => {
                return Err(Error::Conflict(format!(
                    "{source} is another table. Edit or remove that file, or choose another name."
                )));
            }
        }
        Ok(source)
    }
}
