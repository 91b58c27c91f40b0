//! One statement on a connection of its own, which the database itself keeps from writing.

#[cfg(feature = "database-servers")]
mod mysql;
#[cfg(feature = "database-servers")]
mod postgres;
mod rows;
mod sqlite;
#[cfg(feature = "database-servers")]
mod tls;

use std::time::Duration;

pub use rows::Rows;
use serde::Serialize;
use url::Url;

use crate::base::{credentials, limits, text};
use crate::setup::config::{Config, Connection, Database, Location};

pub const RIGHTS_WARNING: &str = "This connection's user is a superuser, may use the server's files, or may call stored functions. A read-only transaction does not stop \
                                  all that such a user can do. Give it a user that can only SELECT.";

/// What is asked of a database.
#[derive(Clone, Copy)]
pub enum Question<'a> {
    Statement(&'a str),
    /// Of the tables whose names have this in them.
    Schema(&'a str),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Dialect {
    Postgresql,
    Mysql,
    Sqlite,
}

#[derive(Debug, thiserror::Error)]
enum Trouble {
    #[cfg(feature = "database-servers")]
    #[error("cannot be reached: {0}. Its URL or its server needs mending.")]
    Unreached(String),
    #[error("refused the statement: {0}")]
    Refused(String),
    #[error(
        "names no columns for that statement, so it was not run. Only one statement that reads is run, such as a SELECT."
    )]
    NoColumns,
    #[cfg(feature = "database-servers")]
    #[error(
        "was not sent that statement, since INTO OUTFILE and INTO DUMPFILE write a file. Leave those words out, even from quotes."
    )]
    WritesFile,
    #[error("was stopped after {} s. Narrow the statement, or raise the connection's `timeout_seconds`.", .0.as_secs())]
    Late(Duration),
}

enum Address {
    File(camino::Utf8PathBuf),
    Server(Dialect, Url),
}

fn address(config: &Config, database: &Database) -> Result<Address, String> {
    let name = match &database.location {
        Location::File(path) => {
            let file = Some(config.env.expand(path)).filter(|file| file.is_file());
            return file
                .map(Address::File)
                .ok_or_else(|| format!("{path} is not a file. Correct the connection's `path`."));
        }
        Location::Variable(name) => name,
    };
    let env = config.env.with_file_read_again();
    let url = env.get(name).ok_or_else(|| format!("{name} is not set. Add it to roundtable's own .env file, which `roundtable doctor` names."))?;
    config.secrets.add_url(url);
    let known = |url: Url| {
        // Python's libraries name their driver after a `+`.
        let dialect = match url.scheme().split('+').next()? {
            "postgres" | "postgresql" => Dialect::Postgresql,
            "mysql" | "mysql2" | "mariadb" => Dialect::Mysql,
            _ => return None,
        };
        Some(Address::Server(dialect, url))
    };
    Url::parse(url).ok().and_then(known).ok_or_else(|| {
        format!("{name} must be a URL that starts with postgres:// or mysql://, with any of / ? # in its password percent-encoded. For SQLite, use `path`.")
    })
}

/// It connects to nothing.
pub fn dialect(config: &Config, database: &Database) -> Result<Dialect, String> {
    Ok(match address(config, database)? {
        Address::File(_) => Dialect::Sqlite,
        Address::Server(dialect, _) => dialect,
    })
}

impl Question<'_> {
    /// `schema` has `{part}` in a text literal.
    fn sql(self, schema: &str) -> String {
        match self {
            Self::Statement(sql) => sql.into(),
            // In LIKE, `_` stands for any character.
            Self::Schema(part) => schema.replace(
                "{part}",
                &part
                    .trim()
                    .to_ascii_lowercase()
                    .replace(|c: char| !c.is_ascii_alphanumeric(), "_"),
            ),
        }
    }
}

/// `room` is the most bytes that the rows may have as JSON. No error has the URL or its password.
pub async fn ask(
    config: &Config,
    connection: &Connection<Database>,
    question: Question<'_>,
    room: usize,
) -> Result<Rows, String> {
    let (Question::Statement(given) | Question::Schema(given)) = question;
    limits::SQL.check("The SQL", given.len()).map_err(|over| over.to_string())?;
    if matches!(question, Question::Statement(_))
        && (given.trim().is_empty() || given.contains('\0'))
    {
        return Err("`sql` is empty, or has a NUL in it. Give one statement.".into());
    }
    let (rows, timeout) =
        (Rows::new(&config.secrets, connection.target.max_rows, room), connection.timeout);
    let outcome = match address(config, &connection.target)? {
        Address::File(path) => sqlite::ask(path, question, timeout, rows).await,
        #[cfg(feature = "database-servers")]
        Address::Server(Dialect::Mysql, url) => mysql::ask(&url, question, timeout, rows).await,
        #[cfg(feature = "database-servers")]
        Address::Server(_, url) => postgres::ask(&url, question, timeout, rows).await,
        #[cfg(not(feature = "database-servers"))]
        Address::Server(_, url) => {
            return Err(format!(
                "This build has no driver for {}. Build it with the feature `database-servers`.",
                url.scheme()
            ));
        }
    };
    outcome.map_err(|trouble| {
        let said = credentials::mask(&config.secrets.scrub(trouble.to_string())).0;
        format!("The database {} {}", connection.name, text::one_line(&said, 2000))
    })
}
