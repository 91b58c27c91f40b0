//! Saved tables: files that are read afresh at each use.

use camino::Utf8PathBuf;

use super::Workspace;
use crate::approval::{self, Grant, Waiting};
use crate::base::{limits, text};
use crate::engine::admit::Admit;
use crate::engine::{Caller, Error, Result};
use crate::os::confined::Confined;
use crate::os::disk::{self, Durability, IoContext};
use crate::persona::documents::{DocumentKind, key};
use crate::session::{Kind, SeatSpec};
use crate::setup::config::NONE;
use crate::table::{self, BUILT_IN, Fault, Table};
use crate::token::Role;

pub const FOLDER: &str = ".claude/roundtable/tables";
const BUILT_IN_SOURCE: &str = "built in";
const SHOWN_FAULTS: usize = 20;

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

pub(super) fn refusal(source: &str, faults: &[Fault]) -> Error {
    let shown = faults
        .iter()
        .take(SHOWN_FAULTS)
        .map(|Fault { line, why }| format!("{source}:{line}: {why}"));
    Error::Invalid(Vec::from_iter(shown).join("\n"))
}

impl Workspace {
    fn table_folders(&self) -> impl Iterator<Item = Utf8PathBuf> {
        let places = &self.config.places;
        let project = places.has_project().then_some(&places.project);
        project.into_iter().chain(&places.home).map(|root| root.join(FOLDER))
    }

    /// Each name once, where it is found first.
    fn table_places(&self) -> Vec<(String, Place)> {
        let mut all = Vec::new();
        for folder in self.table_folders() {
            let mut files = disk::files_in(&folder).unwrap_or_default();
            files.sort();
            all.extend(files.iter().filter_map(|file| {
                let (name, ending) = file.rsplit_once('.').filter(|_| !file.starts_with('.'))?;
                let is_yaml = ["yaml", "yml"].contains(&&*ending.to_lowercase());
                is_yaml.then(|| (name.to_owned(), Place::File(folder.join(file))))
            }));
        }
        all.extend(BUILT_IN.map(|(name, yaml)| (name.into(), Place::BuiltIn(yaml))));
        all.sort_by_key(|(name, _)| key(name));
        all.dedup_by_key(|(name, _)| key(name));
        all
    }

    fn read_table(&self, (name, place): (String, Place)) -> Result<SavedTable> {
        let (source, yaml) = match place {
            Place::BuiltIn(yaml) => (BUILT_IN_SOURCE.into(), yaml.into()),
            Place::File(path) => {
                self.logs.approvals().check_links(&path)?;
                let (source, real) = (
                    self.config.places.portable(&path),
                    path.canonicalize_utf8().doing("read", &path)?,
                );
                // An error would quote from whatever a link leads to.
                if !real.is_file()
                    || !real.extension().is_some_and(|it| it.to_lowercase().ends_with("ml"))
                {
                    return Err(Error::Invalid(format!(
                        "{source} leads to no YAML file. Remove it."
                    )));
                }
                (source, self.read_named_file(path.as_str(), limits::TABLE)?.text)
            }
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
        let (mut all, wanted) =
            (self.table_places(), key(name.trim_end_matches(".yaml").trim_end_matches(".yml")));
        match all.iter().position(|(known, _)| key(known) == wanted) {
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
    pub fn table_to_run(&self, call: &TableCall) -> Result<Table> {
        let saved = self.table(&call.name)?;
        let filled = saved
            .table
            .filled(&call.flags, call.topic.as_deref(), &call.settings)
            .map_err(Error::Invalid)?;
        let is_granted_by_caller =
            self.asks_of(&saved.table.clone().under(&call.flags), &call.flags).is_empty();
        match self.unapproved(&saved).filter(|_| !is_granted_by_caller) {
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

    /// Where a table of this name is saved, which is its file if it has one there, and its name there.
    pub(super) fn path_for_table(&self, name: &str) -> Result<(Utf8PathBuf, String)> {
        limits::TOPIC.check("The name", name.len())?;
        let slug = DocumentKind::slug(name);
        let folder = self.table_folders().next().filter(|_| !slug.is_empty()).ok_or_else(|| {
            Error::Invalid("A table needs a name with a letter or digit in it, and a project or home folder to be saved in.".into())
        })?;
        let old = self.table_places().into_iter().find_map(|(known, place)| match place {
            Place::File(path) if key(&known) == key(&slug) && path.starts_with(&folder) => {
                Some((path, known))
            }
            _ => None,
        });
        let (path, name) = old.unwrap_or_else(|| (folder.join(format!("{slug}.yaml")), slug));
        self.logs.approvals().check_links(&path)?;
        Ok((path, name))
    }

    /// Returns where it is. It replaces no other, whose comments and parameters would be lost.
    pub fn save_table(&self, caller: &Caller, name: &str, table: &Table) -> Result<String> {
        caller.require(Role::Editor)?;
        let (path, name) = self.path_for_table(name)?;
        let (source, yaml) = (self.config.places.portable(&path), table.to_yaml());
        let yaml =
            caller.masked("The table", &self.config.admit("The table", &yaml, limits::TABLE)?);
        Table::parse(&yaml).map_err(|faults| Error::Invalid(faults[0].why.clone()))?;
        match path.exists() {
            false => Confined::own_file(&path).replace(yaml.as_bytes(), Durability::Synced)?,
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
