//! Full-text search, on an SQLite index in `local/`.
//!
//! Only searches touch the index, so it never holds up a write. Each one first brings it level
//! with the logs, and if it is broken builds it again. It holds words but no text: snippets come
//! from the logs.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior, params};
use tracing::warn;

use super::catalog::Listed;
use super::{Folded, OnProgress};
use crate::base::words;
pub use crate::base::words::{Phrase, Snippet, parse_query};
use crate::layout::Store;
use crate::log::Cursor;

use crate::os::disk::{DiskError, Durability, Stamp};
use crate::session::{Session, SessionId};

/// The number changes whenever the tables or the folding of words do.
const INDEX_FILE: &str = "search-1.sqlite";
const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS sessions (
        row INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, len INTEGER NOT NULL, modified INTEGER NOT NULL
    );
    CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(
        topic, body, content = '', contentless_delete = 1, tokenize = 'ascii'
    );";
/// A word in the topic counts as much as this many in the discussion.
const TOPIC_WEIGHT: f64 = 5.0;
/// So many hits are ranked even if they are most of the store.
const ALWAYS_RANKED: usize = 500;
/// Small enough that another search gets its turn, and that an interrupted build is not lost.
const SESSIONS_PER_COMMIT: usize = 500;
const BUSY_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
#[error("The search failed: {0}. Try a shorter query.")]
pub struct SearchError(#[from] rusqlite::Error);

/// The sessions that have every phrase, the best first.
pub fn search(
    store: &Store,
    sessions: &[Listed],
    query: &[Phrase],
    on_progress: OnProgress,
) -> Result<Vec<SessionId>, SearchError> {
    let path = store.cache(INDEX_FILE);
    let run = |mut index: Connection| {
        index.busy_timeout(BUSY_PATIENCE)?;
        index.execute_batch(SCHEMA)?;
        catch_up(&mut index, store, sessions, on_progress)?;
        if query.is_empty() { Ok(Vec::new()) } else { rank(&index, query, sessions.len()) }
    };
    let is_writable =
        store.may_cache() && path.parent().create_folder(Durability::Buffered).is_ok();
    let path = path.without_links().ok().filter(|_| is_writable);
    let flags = OpenFlags::default() | OpenFlags::SQLITE_OPEN_NOFOLLOW;
    for path in path.iter().cycle().take(2) {
        match Connection::open_with_flags(path, flags).and_then(run) {
            Ok(found) => return Ok(found),
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => break,
            Err(error) => {
                warn!(code = ?error.sqlite_error_code(), "the search index is made again");
                if let Err(error) = forget(store) {
                    warn!(%error, "the search index was not deleted");
                }
            }
        }
    }
    // A store that cannot be written, or an index that is stuck, is only slower.
    Ok(Connection::open_in_memory().and_then(run)?)
}

/// Deletes the index. Deleting a row would leave its words in the file.
pub fn forget(store: &Store) -> Result<(), DiskError> {
    super::cache::forget(store, "search")
}

fn catch_up(
    index: &mut Connection,
    store: &Store,
    sessions: &[Listed],
    on_progress: OnProgress,
) -> rusqlite::Result<()> {
    let mut indexed: HashMap<SessionId, Stamp> = index
        .prepare("SELECT id, len, modified FROM sessions")?
        .query_map([], |row| {
            let stamp = Stamp {
                len: row.get::<_, i64>(1)? as u64,
                modified_ns: row.get::<_, i64>(2)? as u64,
            };
            Ok((session_id(row)?, stamp))
        })?
        .collect::<Result<_, _>>()?;
    let stale =
        sessions.iter().filter(|listed| indexed.remove(&listed.at.id) != Some(listed.cursor.stamp));
    let mut work: Vec<(SessionId, Option<&Listed>)> =
        stale.map(|listed| (listed.at.id, Some(listed))).collect();
    work.extend(indexed.into_keys().map(|gone| (gone, None)));

    for (batch, chunk) in work.chunks(SESSIONS_PER_COMMIT).enumerate() {
        let commit = index.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for (done, (id, listed)) in (batch * SESSIONS_PER_COMMIT..).zip(chunk) {
            on_progress("Indexing", done, work.len());
            let id = id.to_string();
            commit
                .prepare_cached(
                    "DELETE FROM words WHERE rowid = (SELECT row FROM sessions WHERE id = ?)",
                )?
                .execute([&id])?;
            commit.prepare_cached("DELETE FROM sessions WHERE id = ?")?.execute([&id])?;
            let Some(Listed { at, cursor: Cursor { stamp, .. }, .. }) = listed else { continue };
            let (topic, body) = match Folded::<Session>::load(&store.log(*at)) {
                // With no row it is read again next time.
                Err(crate::log::LogError::Disk(_)) => continue,
                folded => folded.map(|folded| columns(&folded.state)).unwrap_or_default(),
            };
            let row = commit
                .prepare_cached("INSERT INTO sessions (id, len, modified) VALUES (?, ?, ?)")?
                .insert(params![id, stamp.len as i64, stamp.modified_ns as i64])?;
            commit
                .prepare_cached("INSERT INTO words (rowid, topic, body) VALUES (?, ?, ?)")?
                .execute(params![row, topic, body])?;
        }
        commit.commit()?;
    }
    Ok(())
}

fn session_id(row: &rusqlite::Row) -> rusqlite::Result<SessionId> {
    row.get_ref(0)?.as_str()?.parse().map_err(|_| rusqlite::Error::InvalidQuery)
}

/// All that is searched, each text with who or what it is from.
fn texts(session: &Session) -> impl Iterator<Item = (&str, &str)> {
    let messages =
        session.messages.iter().map(|message| (message.speaker.as_str(), message.text()));
    let files = session.files.iter().map(|file| (file.path.as_str(), file.text.as_str()));
    messages.chain([("topic", session.topic.as_str()), ("context", &session.context)]).chain(files)
}

fn columns(session: &Session) -> (String, String) {
    let (mut topic, mut body) = (String::new(), String::new());
    words::fold(&session.overview.topic, &mut topic);
    words::fold(session.overview.title.as_deref().unwrap_or(""), &mut topic);
    texts(session)
        .map(|(_, text)| text)
        .chain(session.overview.seat_names())
        .for_each(|text| words::fold(text, &mut body));
    (topic, body)
}

fn rank(index: &Connection, query: &[Phrase], sessions: usize) -> rusqlite::Result<Vec<SessionId>> {
    // Folded words are letters and digits only, so they cannot end the quotes.
    let quoted = |phrase: &Phrase| {
        format!("\"{}\"{}", phrase.words.join(" "), if phrase.is_open { "*" } else { "" })
    };
    let expression = query.iter().map(quoted).collect::<Vec<_>>().join(" ");
    let found = |order: &str, expression: &str| -> rusqlite::Result<Vec<SessionId>> {
        let select = "SELECT id FROM words JOIN sessions ON row = words.rowid WHERE words MATCH ?";
        index.prepare(&format!("{select} {order}"))?.query_map([expression], session_id)?.collect()
    };
    let mut all = found("", &expression)?;
    if all.len() <= ALWAYS_RANKED.max(sessions / 2) {
        return found(&format!("ORDER BY bm25(words, {TOPIC_WEIGHT}), id DESC"), &expression);
    }
    // BM25 gives no weight to a word that most sessions have, and is slow to find that out.
    let in_topic = HashSet::<_>::from_iter(found("", &format!("topic: ({expression})"))?);
    all.sort_unstable_by_key(|id| std::cmp::Reverse(*id));
    all.sort_by_cached_key(|id| !in_topic.contains(id));
    Ok(all)
}

/// From the first text that has the most of the query, with who or what that text is from.
pub fn snippet(session: &Session, query: &[Phrase]) -> Option<(String, Snippet)> {
    let mut best: Option<(&str, Snippet)> = None;
    for (source, snippet) in
        texts(session).filter_map(|(source, text)| Some((source, Snippet::find(text, query)?)))
    {
        let is_whole = snippet.phrases_found == query.len();
        if best.as_ref().is_none_or(|(_, best)| snippet.phrases_found > best.phrases_found) {
            best = Some((source, snippet));
        }
        if is_whole {
            break;
        }
    }
    best.map(|(source, snippet)| (source.to_owned(), snippet))
}
