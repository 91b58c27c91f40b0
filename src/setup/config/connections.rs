//! The databases and SSH hosts that agents may name, from `[db.NAME]` and `[ssh.NAME]` in `config.toml`.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use toml_edit::{Item, TableLike};

use super::endpoints::{check_keys, is_variable_name, text_in};
use super::servers::{check_name, is_on_hub, list_in, number_in};

/// Before a database's name, where it is lent to seats.
pub const DATABASE_PREFIX: &str = "db:";
const DAY_SECONDS: u64 = 86_400;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ConnectionKind {
    Db,
    Ssh,
}

impl ConnectionKind {
    /// Of its table.
    pub fn key(self) -> &'static str {
        match self {
            Self::Db => "db",
            Self::Ssh => "ssh",
        }
    }

    pub fn check(self, name: &str, entry: &Item) -> Result<(), String> {
        match self {
            Self::Db => Connection::<Database>::read(name, entry).map(drop),
            Self::Ssh => Connection::<SshHost>::read(name, entry).map(drop),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Connection<T> {
    /// In lower case.
    pub name: String,
    pub description: Option<String>,
    pub timeout: Duration,
    /// Callers over HTTP may have it too.
    pub is_on_hub: bool,
    pub target: T,
}

/// What one kind of connection has of its own.
pub trait Target: Sized + Clone + 'static {
    const KIND: ConnectionKind;
    const KEYS: &[&str];
    const TIMEOUT_SECONDS: u64;

    fn read(table: &dyn TableLike) -> Result<Self, String>;
    fn all_in(file: &super::ConfigFile) -> &Declared<Self>;
}

/// By name, each with what is wrong with it if it cannot be used.
pub type Declared<T> = Vec<(String, Result<Connection<T>, String>)>;

impl<T: Target> Connection<T> {
    pub(super) fn read(name: &str, entry: &Item) -> Result<Self, String> {
        check_name(name)?;
        let table = entry.as_table_like().ok_or_else(|| {
            format!("it must be a table, such as [{}.NAME] with `{}`", T::KIND.key(), T::KEYS[0])
        })?;
        check_keys(table, &[T::KEYS, &["description", "timeout_seconds", "hub"]].concat())?;
        Ok(Self {
            name: name.into(),
            description: text_in(table, "description")?,
            timeout: Duration::from_secs(
                number_in(table, "timeout_seconds", DAY_SECONDS)?.unwrap_or(T::TIMEOUT_SECONDS),
            ),
            is_on_hub: is_on_hub(table)?,
            target: T::read(table)?,
        })
    }
}

#[derive(Debug, Clone)]
pub struct Database {
    pub location: Location,
    pub max_rows: usize,
}

#[derive(Debug, Clone)]
pub enum Location {
    /// The name of the variable that has its URL.
    Variable(String),
    /// Of SQLite.
    File(String),
}

/// A relative path would lead into whichever project is open.
fn path_in(table: &dyn TableLike, key: &str) -> Result<Option<String>, String> {
    match text_in(table, key)? {
        Some(path) if !path.starts_with("~/") && std::path::Path::new(&path).is_relative() => {
            Err(format!("`{key}` must be an absolute path, or start with ~/"))
        }
        path => Ok(path),
    }
}

impl Target for Database {
    const KIND: ConnectionKind = ConnectionKind::Db;
    const KEYS: &[&str] = &["url_env", "path", "max_rows"];
    const TIMEOUT_SECONDS: u64 = 30;

    fn read(table: &dyn TableLike) -> Result<Self, String> {
        let variable = text_in(table, "url_env")?
            .map(|name| name.trim_matches(['$', '{', '}', '%']).to_owned());
        let location = match (variable, path_in(table, "path")?) {
            (Some(name), None) if is_variable_name(&name) => Location::Variable(name),
            // The value is left out of the error, in case it is the URL itself.
            (Some(_), None) => {
                return Err("`url_env` must be the name of a variable that holds the URL".into());
            }
            (None, Some(path)) => Location::File(path),
            _ => return Err("it needs either `url_env`, or `path` for SQLite".into()),
        };
        Ok(Self {
            location,
            max_rows: number_in(table, "max_rows", 10_000)?.unwrap_or(200) as usize,
        })
    }

    fn all_in(file: &super::ConfigFile) -> &Declared<Self> {
        &file.databases
    }
}

#[derive(Debug, Clone)]
pub struct SshHost {
    pub host: String,
    /// Each runs unasked, if it is given letter for letter.
    pub commands: Vec<String>,
    /// In place of `~/.ssh/config`.
    pub config_file: Option<String>,
}

impl Target for SshHost {
    const KIND: ConnectionKind = ConnectionKind::Ssh;
    const KEYS: &[&str] = &["host", "commands", "config_file"];
    const TIMEOUT_SECONDS: u64 = 120;

    fn read(table: &dyn TableLike) -> Result<Self, String> {
        // A ProxyCommand gives it to a shell.
        let is_plain = |host: &String| {
            host.starts_with(|c: char| c.is_ascii_alphanumeric())
                && host.chars().all(|c| c.is_ascii_alphanumeric() || "._-@".contains(c))
        };
        let host = text_in(table, "host")?.filter(is_plain);
        Ok(Self {
            host: host.ok_or("it needs `host`, a name from your SSH configuration. Put a port or any option there")?,
            commands: list_in(table, "commands")?,
            config_file: path_in(table, "config_file")?,
        })
    }

    fn all_in(file: &super::ConfigFile) -> &Declared<Self> {
        &file.hosts
    }
}
