//! Connections, and the user's other projects.

use serde::Serialize;

use crate::database::Dialect;
use crate::engine::{Caller, Engine};
use crate::setup::config::{Connection, ConnectionKind, Database, SshHost, Target};
use crate::setup::projects::Project;

/// It has no address and no credential.
#[serde_with::skip_serializing_none]
#[derive(Clone, Serialize)]
pub struct ConnectionRow {
    pub name: String,
    pub kind: ConnectionKind,
    pub description: Option<String>,
    timeout_seconds: u64,
    pub dialect: Option<Dialect>,
    max_rows: Option<usize>,
    /// Those that need no yes.
    pub commands: Option<Vec<String>>,
    pub problem: Option<String>,
}

impl ConnectionRow {
    fn of<T: Target>(Connection { name, description, timeout, .. }: &Connection<T>) -> Self {
        let (name, description) = (name.clone(), description.clone());
        Self {
            name,
            kind: T::KIND,
            description,
            timeout_seconds: timeout.as_secs(),
            dialect: None,
            max_rows: None,
            commands: None,
            problem: None,
        }
    }

    pub fn databases(engine: &Engine, caller: &Caller) -> Vec<Self> {
        let row = |it: &Connection<Database>| {
            let dialect = engine.connections.dialect(it);
            Self {
                dialect: dialect.clone().ok(),
                problem: dialect.err(),
                max_rows: Some(it.target.max_rows),
                ..Self::of(it)
            }
        };
        engine.connections.list(caller).iter().map(row).collect()
    }

    pub fn hosts(engine: &Engine, caller: &Caller) -> Vec<Self> {
        let row = |it: &Connection<SshHost>| Self {
            commands: Some(it.target.commands.clone()),
            ..Self::of(it)
        };
        engine.connections.list(caller).iter().map(row).collect()
    }
}

#[derive(Clone, Serialize)]
pub struct ProjectRow<'a> {
    #[serde(flatten)]
    pub project: &'a Project,
    pub open_here: bool,
}

impl<'a> ProjectRow<'a> {
    /// The first is the one that is open.
    pub fn all(projects: &'a [Project]) -> impl Iterator<Item = Self> {
        projects.iter().enumerate().map(|(index, project)| Self { project, open_here: index == 0 })
    }
}
