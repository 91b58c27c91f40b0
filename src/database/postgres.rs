//! PostgreSQL, in a read-only transaction that is never committed.

use std::error::Error as _;
use std::time::Duration;

use futures_util::TryStreamExt;
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Config, Error, SimpleQueryMessage};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use super::tls::{GRACE, Mode, Tls};
use super::{Question, Rows, Trouble};

const SCHEMA: &str = "SELECT c.oid::regclass::text AS \"table\", concat_ws(', ',
    (SELECT string_agg(quote_ident(attname) || ' ' || format_type(atttypid, atttypmod) || CASE WHEN attnotnull THEN ' NOT NULL' ELSE '' END, ', ' ORDER BY attnum)
     FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
    (SELECT string_agg(pg_get_constraintdef(oid), ', ' ORDER BY conname) FROM pg_constraint WHERE conrelid = c.oid AND contype IN ('p', 'f', 'u'))) AS definition
  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
  WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition AND nspname !~ '^(pg_|information_schema$)'
    AND has_any_column_privilege(c.oid, 'SELECT') AND nspname || '.' || relname ILIKE '%{part}%' ORDER BY 1";
const RIGHTS: &str = "SELECT EXISTS (SELECT FROM pg_roles WHERE pg_has_role(oid, 'MEMBER')
    AND (rolsuper OR rolname IN ('pg_read_server_files', 'pg_write_server_files', 'pg_execute_server_program')))";

pub(super) async fn ask(
    url: &Url,
    question: Question<'_>,
    timeout: Duration,
    rows: Rows,
) -> Result<Rows, Trouble> {
    let (tls, url) = Tls::take_from(url, "postgresql")?;
    let unreached = |error| Trouble::Unreached(said(&error));
    let mut config: Config = url.parse().map_err(unreached)?;
    config.ssl_mode(match tls.mode {
        Mode::Off => SslMode::Disable,
        Mode::IfOffered => SslMode::Prefer,
        _ => SslMode::Require,
    });
    let connecting =
        config.application_name("roundtable").connect(MakeRustlsConnect::new(tls.client()?));
    let (client, socket) = tokio::time::timeout(timeout, connecting)
        .await
        .map_err(|_| Trouble::Unreached("it gave no answer".into()))?
        .map_err(unreached)?;
    let _socket = AbortOnDropHandle::new(tokio::spawn(socket));
    let sql = question.sql(SCHEMA);
    tokio::time::timeout(timeout + GRACE, read(&client, &sql, timeout, rows))
        .await
        .map_err(|_| Trouble::Late(timeout))?
}

async fn read(
    client: &Client,
    sql: &str,
    timeout: Duration,
    mut rows: Rows,
) -> Result<Rows, Trouble> {
    let trouble = |error: Error| match error.code() {
        Some(&SqlState::QUERY_CANCELED) => Trouble::Late(timeout),
        _ => Trouble::Refused(said(&error)),
    };
    client
        .batch_execute(&format!(
            "BEGIN READ ONLY; SET LOCAL statement_timeout = {}",
            timeout.as_millis()
        ))
        .await
        .map_err(trouble)?;
    // After its first query, a transaction can no longer be made to write.
    rows.has_wide_rights = client.query_one_scalar(RIGHTS, &[]).await.map_err(trouble)?;
    // The server prepares no more than one statement. It is then run as text, which any type has.
    let prepared = client.prepare(sql).await.map_err(trouble)?;
    rows.set_columns(prepared.columns().iter().map(|column| column.name()))?;
    let mut messages = std::pin::pin!(client.simple_query_raw(sql).await.map_err(trouble)?);
    while let Some(message) = messages.try_next().await.map_err(trouble)? {
        if let SimpleQueryMessage::Row(row) = message
            && !rows.push((0..row.len()).map(|index| row.try_get(index).ok().flatten()))
        {
            break;
        }
    }
    Ok(rows)
}

fn said(error: &Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(said), _) => said.to_string(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}
