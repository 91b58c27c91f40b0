//! SQLite, in a file that is opened only for reading.

use std::time::{Duration, Instant};

use camino::Utf8PathBuf;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags};
use tokio_util::sync::CancellationToken;

use super::{Question, Rows, Trouble};
use crate::base::limits;

const SCHEMA: &str = "SELECT name AS \"table\", sql AS definition FROM sqlite_schema \
                      WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite!_%' ESCAPE '!' AND name LIKE '%{part}%' ORDER BY 1";
const STEPS_BETWEEN_LOOKS: i32 = 1000;

pub(super) async fn ask(
    path: Utf8PathBuf,
    question: Question<'_>,
    timeout: Duration,
    mut rows: Rows,
) -> Result<Rows, Trouble> {
    let (sql, stop, since) = (question.sql(SCHEMA), CancellationToken::new(), Instant::now());
    let _stop_on_drop = stop.clone().drop_guard();
    let trouble = move |error: rusqlite::Error| match error {
        rusqlite::Error::MultipleStatement => {
            Trouble::Refused("there are several. Give one.".into())
        }
        _ if error.sqlite_error_code() == Some(ErrorCode::OperationInterrupted) => {
            Trouble::Late(timeout)
        }
        _ => Trouble::Refused(error.to_string()),
    };
    let open = move || {
        let mut database = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        // ATTACH and VACUUM INTO would make other files.
        database.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
        database.set_limit(Limit::SQLITE_LIMIT_LENGTH, limits::REPLY.max as i32)?;
        database.execute_batch("PRAGMA query_only = ON; PRAGMA trusted_schema = OFF")?;
        // Some, such as `hard_heap_limit`, hold for the whole process.
        database.authorizer(Some(|asked: AuthContext| match asked.action {
            AuthAction::Pragma { pragma_name, pragma_value: Some(_) }
                if !pragma_name.ends_with("info") && !pragma_name.ends_with("_list") =>
            {
                Authorization::Deny
            }
            _ => Authorization::Allow,
        }))?;
        database.progress_handler(
            STEPS_BETWEEN_LOOKS,
            Some(move || stop.is_cancelled() || since.elapsed() > timeout),
        )?;
        Ok(database)
    };
    let read = move || {
        let database = open().map_err(trouble)?;
        let mut statement = database.prepare(&sql).map_err(trouble)?;
        rows.set_columns(statement.column_names())?;
        let (count, mut found) = (statement.column_count(), statement.query([]).map_err(trouble)?);
        while let Some(row) = found.next().map_err(trouble)?
            && rows.push((0..count).map(|index| bytes_of(row.get_ref(index).ok()?)))
        {}
        Ok(rows)
    };
    tokio::task::spawn_blocking(read).await.map_err(|panic| Trouble::Refused(panic.to_string()))?
}

fn bytes_of(value: ValueRef) -> Option<Vec<u8>> {
    match value {
        ValueRef::Null => None,
        ValueRef::Integer(number) => Some(number.to_string().into()),
        ValueRef::Real(number) => Some(format!("{number:?}").into()),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Some(bytes.into()),
    }
}
