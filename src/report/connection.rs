//! A database or a host, in a list.

use serde::Serialize;

use crate::database::Dialect;
use crate::engine::{Caller, Engine};
use crate::setup::config::{Connection, ConnectionKind, Database, SshHost, Target};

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
