//! MySQL and MariaDB, in a read-only transaction that is never committed.

use std::time::{Duration, Instant};

use mysql_async::consts::ColumnType;
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, DriverError, Error, Opts, OptsBuilder, Row, SslOpts, Value};
use url::Url;

use super::tls::{GRACE, Mode, Tls};
use super::{Question, Rows, Trouble};
use crate::base::limits;

const SCHEMA: &str = "SELECT IF(c.table_schema = DATABASE(), c.table_name, CONCAT(c.table_schema, '.', c.table_name)) AS `table`,
    GROUP_CONCAT(c.column_name, ' ', c.column_type, IF(is_nullable = 'NO', ' NOT NULL', ''), IF(column_key = 'PRI', ' PRIMARY KEY', ''),
      IFNULL(CONCAT(' REFERENCES ', k.referenced_table_name, '(', k.referenced_column_name, ')'), '') ORDER BY c.ordinal_position SEPARATOR ', ') AS definition
  FROM information_schema.columns c LEFT JOIN information_schema.key_column_usage k
    ON (k.table_schema, k.table_name, k.column_name) = (c.table_schema, c.table_name, c.column_name) AND k.referenced_table_name IS NOT NULL
  WHERE IFNULL(c.table_schema = DATABASE(), c.table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys'))
    AND LOWER(c.table_name) LIKE '%{part}%' GROUP BY c.table_schema, c.table_name ORDER BY 1";
/// A user sees those that it may call. Each runs with its definer's rights.
const FUNCTIONS: &str = "SELECT 1 FROM information_schema.routines WHERE routine_type = 'FUNCTION' AND routine_schema <> 'sys' LIMIT 1";
/// What MariaDB and MySQL say of their time limits.
const LATE: [u16; 2] = [1969, 3024];

pub(super) async fn ask(
    url: &Url,
    question: Question<'_>,
    timeout: Duration,
    rows: Rows,
) -> Result<Rows, Trouble> {
    let (tls, url) = Tls::take_from(url, "mysql")?;
    let options = Opts::from_url(&url).map_err(|error| Trouble::Unreached(error.to_string()))?;
    let connect = async || match tokio::time::timeout(timeout, connect(&options, &tls)).await {
        Ok(connected) => connected.map_err(|error| Trouble::Unreached(said(error))),
        Err(_) => Err(Trouble::Unreached("it gave no answer".into())),
    };
    let mut connection = connect().await?;
    let outcome =
        tokio::time::timeout(timeout + GRACE, read(&mut connection, question, timeout, rows)).await;
    // A statement can lift the server's own limits.
    if outcome.as_ref().map_or(true, |read| read.as_ref().is_ok_and(|rows| rows.truncated))
        && let Ok(mut other) = connect().await
        && let Err(error) = other.query_drop(format!("KILL {}", connection.id())).await
    {
        tracing::debug!(is_fatal = error.is_fatal(), "a statement was not ended");
    }
    outcome.map_err(|_| Trouble::Late(timeout))?
}

async fn connect(options: &Opts, Tls { mode, roots }: &Tls) -> Result<Conn, Error> {
    let plain = OptsBuilder::from_opts(options.clone())
        .prefer_socket(false)
        .max_allowed_packet(Some(limits::REPLY.max));
    // The URL may have the driver's own words for TLS.
    if *mode == Mode::Off || (*mode == Mode::IfOffered && options.ssl_opts().is_some()) {
        return Conn::new(plain).await;
    }
    let encrypted = SslOpts::default()
        .with_root_certs(Vec::from_iter(roots.clone().map(Into::into)))
        .with_disable_built_in_roots(roots.is_some())
        // With rustls, the driver cannot check the issuer without the name.
        .with_danger_accept_invalid_certs(*mode < Mode::CheckIssuer);
    match Conn::new(plain.clone().ssl_opts(encrypted)).await {
        Err(Error::Driver(DriverError::NoClientSslFlagFromServer)) if *mode == Mode::IfOffered => {
            Conn::new(plain).await
        }
        connected => connected,
    }
}

async fn read(
    connection: &mut Conn,
    question: Question<'_>,
    timeout: Duration,
    mut rows: Rows,
) -> Result<Rows, Trouble> {
    let trouble = |error| match error {
        Error::Server(said) if LATE.contains(&said.code) => Trouble::Late(timeout),
        other => Trouble::Refused(said(other)),
    };
    let (sql, grants): (&str, Vec<Vec<u8>>) =
        (&question.sql(SCHEMA), connection.query("SHOW GRANTS").await.map_err(trouble)?);
    let functions: Option<Value> = connection.query_first(FUNCTIONS).await.map_err(trouble)?;
    rows.has_wide_rights =
        functions.is_some() || grants.iter().any(|grant| is_wide(&String::from_utf8_lossy(grant)));
    let lists =
        if matches!(question, Question::Schema(_)) { ", group_concat_max_len = 16000" } else { "" };
    let version: Option<Vec<u8>> =
        connection.query_first("SELECT VERSION()").await.map_err(trouble)?;
    let time_limit = match String::from_utf8_lossy(&version.unwrap_or_default()).contains("MariaDB")
    {
        true => format!("max_statement_time = {}", timeout.as_secs()),
        false => format!("max_execution_time = {}", timeout.as_millis()),
    };
    for step in [
        format!("SET SESSION {time_limit}, sql_select_limit = {}{lists}", rows.most + 1),
        "SET SESSION TRANSACTION READ ONLY".into(),
        // A statement such as OPTIMIZE TABLE would commit any other kind of transaction, and then run.
        format!("XA START 'roundtable-{}'", connection.id()),
    ] {
        connection.query_drop(step).await.map_err(trouble)?;
    }
    if may_write_file(sql) {
        return Err(Trouble::WritesFile);
    }
    // The server prepares no more than one statement.
    let prepared = connection.prep(sql).await.map_err(trouble)?;
    if prepared.columns().is_empty() && !is_report(sql) {
        return Err(Trouble::NoColumns);
    }
    let since = Instant::now();
    let mut found = connection.query_iter(sql).await.map_err(trouble)?;
    rows.set_columns(found.columns_ref().iter().map(|column| column.name_str()))?;
    while let Some(row) = found.next().await.map_err(trouble)?
        && rows.push((0..row.len()).map(|index| bytes_of(&row, index)))
    {}
    // SLEEP and BENCHMARK return a value when they are stopped.
    if since.elapsed() >= timeout { Err(Trouble::Late(timeout)) } else { Ok(rows) }
}

fn is_wide(grant: &str) -> bool {
    let rights = grant.split_once(" ON *.* ").map_or("", |(rights, _)| rights);
    rights.split([' ', ',']).any(|right| ["ALL", "SUPER", "FILE"].contains(&right))
}

/// MySQL knows the columns of these only once they run. The transaction holds for them as for any.
fn is_report(sql: &str) -> bool {
    let sql = sql.trim_start().to_ascii_lowercase();
    matches!(sql.split_whitespace().next(), Some("show" | "explain" | "describe" | "desc"))
        && !sql.contains("into")
}

/// No transaction stops this, and after ANALYZE it has columns. Quotes and comments are not
/// skipped, since the server's mode decides where they end.
fn may_write_file(sql: &str) -> bool {
    let sql = sql.to_ascii_lowercase();
    sql.split_once("into")
        .is_some_and(|(_, rest)| rest.contains("outfile") || rest.contains("dumpfile"))
}

fn bytes_of(row: &Row, index: usize) -> Option<Vec<u8>> {
    let Value::Bytes(bytes) = row.as_ref(index)? else { return None };
    Some(match row.columns_ref().get(index)?.column_type() {
        ColumnType::MYSQL_TYPE_BIT => {
            bytes.iter().fold(0u64, |sum, byte| sum << 8 | u64::from(*byte)).to_string().into()
        }
        _ => bytes.clone(),
    })
}

fn said(error: Error) -> String {
    match error {
        Error::Server(said) => said.message,
        Error::Driver(error) => error.to_string(),
        Error::Io(error) => error.to_string(),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::may_write_file;

    #[test]
    fn a_file_is_noticed_however_the_statement_starts() {
        assert!(may_write_file("ANALYZE SELECT * FROM orders INTO OUTFILE '/tmp/a'"));
        assert!(may_write_file("analyze select 1 into/**//*!50000DumpFile*/'/tmp/a'"));
        assert!(!may_write_file("SELECT outfile FROM jobs WHERE name = 'pinto'"));
    }
}
