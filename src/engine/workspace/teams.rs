//! Saves and deletes teams, and copies the tables that are their steps.

use serde_json::{Map, Value};
use similar::TextDiff;

use super::Workspace;
use super::tables::SavedTable;
use super::yaml_files::{YamlFile, refusal};
use crate::approval::{Grant, Waiting};
use crate::base::limits;
use crate::engine::admit::Admit;
use crate::engine::{Caller, Error, Result, SavedDocument};

use crate::session::Kind;
use crate::session::format::team::events::CopiedTable;
use crate::table::Table;
use crate::table::team::{self, EDGES, NODES, Patch};
use crate::token::Role;

/// A new text for a team.
#[derive(Debug, Default)]
pub struct TeamEdit {
    pub name: String,
    /// The whole file. Without it, the old one is changed.
    pub yaml: Option<String>,
    /// Keys of the file to set.
    pub values: Map<String, Value>,
    pub patch: Option<Patch>,
    pub dry_run: bool,
}

impl Workspace {
    pub fn teams(&self, caller: &Caller) -> Vec<SavedTable> {
        self.tables(caller).into_iter().filter(|it| it.table.kind() == Kind::Team).collect()
    }

    pub fn team(&self, name: &str) -> Result<SavedTable> {
        let saved = self.table(name)?;
        match saved.table.kind() {
            Kind::Team => Ok(saved),
            _ => Err(Error::Invalid(format!(
                "{} is a table of the format `{}`, and no team. Choose another name.",
                saved.name,
                saved.table.format()
            ))),
        }
    }

    fn table_for_step(&self, name: &str) -> Result<SavedTable> {
        let saved = self.table(name)?;
        let unfit = saved.table.for_step(&Table::default(), "task").err();
        unfit.map_or(Ok(saved), |why| {
            Err(Error::Invalid(format!("The table {name} cannot be a step. {why}")))
        })
    }

    pub(in crate::engine) fn copy_for_step(&self, name: &str) -> Result<CopiedTable> {
        let saved = self.table_for_step(name)?;
        self.unapproved(&saved).map_or(Ok(()), |grant| Err(Waiting(grant)))?;
        let copied =
            CopiedTable { source: saved.source, yaml: self.config.secrets.scrub(saved.yaml) };
        self.grant_for_copy(&copied)
            .into_iter()
            .for_each(|grant| self.logs.approvals().remember(grant));
        Ok(copied)
    }

    pub(in crate::engine) fn grant_for_copy(
        &self,
        CopiedTable { source, yaml }: &CopiedTable,
    ) -> Option<Grant> {
        self.grant_for(source, yaml, &Table::parse(yaml).ok()?)
    }

    /// A log, too, may come from a stranger.
    pub(in crate::engine) fn permit_copied(&self, copied: &CopiedTable) -> Result<Table> {
        limits::TABLE.check("A step's table", copied.yaml.len())?;
        match self.grant_for_copy(copied).filter(|grant| !self.logs.approvals().has(grant)) {
            Some(grant) => Err(Waiting(grant).into()),
            None => {
                Table::parse(&copied.yaml).map_err(|faults| Error::Invalid(faults[0].why.clone()))
            }
        }
    }

    fn check_no_live_run(&self, caller: &Caller, name: &str) -> Result<()> {
        let sessions = self.logs.catalog(caller);
        let is_live = |run: &crate::session::Overview| {
            !run.ended
                && run.team.as_deref().is_some_and(|it| crate::base::text::is_spelt_alike(it, name))
        };
        match !caller.is_operator()
            && sessions?.iter().filter_map(|it| it.overview.as_deref()).any(is_live)
        {
            true => Err(Error::Denied(format!(
                "{name} has a live run, so only the owner can change it. Wait for its end, or use `dry_run`."
            ))),
            false => Ok(()),
        }
    }

    fn edited_team(&self, caller: &Caller, edit: &TeamEdit, old: Option<&str>) -> Result<String> {
        if let Some(yaml) = &edit.yaml {
            return Ok(yaml.clone());
        }
        let mut file = Map::from_iter([("format".into(), "team".into())]);
        if let Some(old) = old {
            let table = self.team(&edit.name)?.table;
            file = table.to_fields();
            if old.lines().any(|line| line.trim_start().starts_with('#')) {
                caller.notify("The file is written anew, without its comments.");
            }
            if let Some(patch) = &edit.patch {
                let [nodes, edges] = patch
                    .apply(&table.graph)
                    .map_err(|faults| Error::Invalid(faults.join("\n")))?;
                file.extend([(NODES.into(), nodes.into()), (EDGES.into(), edges.into())]);
            }
        }
        match edit.patch {
            Some(_) if old.is_none() => return Err(self.table_not_found(&edit.name)),
            Some(_) if [NODES, EDGES].iter().any(|it| edit.values.contains_key(*it)) => {
                return Err(Error::Invalid("Give either patches or `nodes` and `edges`.".into()));
            }
            _ => file.extend(edit.values.clone()),
        }
        let yaml = yaml_serde::to_string(&file).unwrap_or_default();
        Ok(Table::parse(&yaml).map_or(yaml, |table| table.to_yaml()))
    }

    /// What a person saves is approved by that.
    pub fn save_team(&self, caller: &Caller, edit: &TeamEdit) -> Result<(SavedDocument, Table)> {
        caller.require(Role::Manager)?;
        let YamlFile { path, name } = self.file_for_table(&edit.name)?;
        let old = path
            .exists()
            .then(|| self.read_named_file(path.as_str(), limits::TABLE))
            .transpose()?
            .map(|it| it.text);
        if old.as_deref().is_some_and(|old| Table::parse(old).is_ok()) {
            self.team(&name)?;
        }
        let before = old.clone().or_else(|| Some(self.team(&name).ok()?.yaml));
        let yaml = self.config.admit(
            "The team",
            &self.edited_team(caller, edit, before.as_deref())?,
            limits::TABLE,
        )?;
        let source = self.config.places.portable(&path);
        let table = Table::parse(&yaml).map_err(|faults| refusal(&source, &faults))?;
        let tables = table
            .graph
            .nodes
            .iter()
            .filter_map(|node| self.table_for_step(node.table.as_ref()?).err());
        let mut faults = Vec::from_iter(tables.map(|error| error.to_string()));
        faults.extend((table.kind() != Kind::Team).then(|| "A team needs `nodes`.".into()));
        if !faults.is_empty() {
            return Err(Error::Invalid(faults.join("\n")));
        }
        team::warnings(&table.graph).into_iter().for_each(|warning| caller.notify(warning));
        if !edit.dry_run {
            self.check_no_live_run(caller, &name)?;
            self.write_yaml(&path, &yaml)?;
            for grant in Grant::checks_of(&table.graph).filter(|it| !self.logs.approvals().has(it))
            {
                match caller.is_at_command_line() {
                    true => self.logs.approvals().remember(grant),
                    false => caller.notify(Waiting(grant).to_string()),
                }
            }
        }
        let diff = TextDiff::from_lines(old.as_deref().unwrap_or(""), &yaml)
            .unified_diff()
            .header(&source, &source)
            .to_string();
        Ok((SavedDocument { name, source, is_new: old.is_none(), diff }, table))
    }

    /// Only from the project. Returns where it was.
    pub fn delete_team(&self, caller: &Caller, name: &str) -> Result<String> {
        caller.require(Role::Manager)?;
        let (saved, path) = (self.team(name)?, self.file_for_table(name)?.path);
        if !path.exists() {
            return Err(Error::Denied(format!(
                "{} is not this project's. Remove that file yourself.",
                saved.source
            )));
        }
        self.check_no_live_run(caller, &saved.name)?;
        self.remove_yaml(&path)
    }
}
