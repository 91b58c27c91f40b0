//! Sessions as MCP resources.

use std::sync::Arc;

use rmcp::model::{ListResourcesResult, Resource, ResourceContents, ResourceTemplate};

use super::connection::Connection;
use super::inbox;
use super::page;
use super::subscriptions::Watched;
use crate::base::text;
use crate::engine::{Caller, Engine, Error, Result, SessionRef, Traced};
use crate::projection::transcript;
use crate::session::SessionId;

const SESSIONS: &str = "roundtable://sessions/";
const INBOX: &str = "roundtable://inbox";
const MARKDOWN: &str = "text/markdown";
const JSON: &str = "application/json";
const RESOURCES_PER_PAGE: usize = 100;

pub fn templates() -> Vec<ResourceTemplate> {
    vec![
        ResourceTemplate::new(format!("{SESSIONS}{{id}}{{?from}}"), "transcript")
            .with_description("A session's transcript")
            .with_mime_type(MARKDOWN),
        ResourceTemplate::new(format!("{SESSIONS}{{id}}/messages{{?from}}"), "session")
            .with_description("A session's status and messages")
            .with_mime_type(JSON),
    ]
}

/// The cursor is the last id of the page before, so new sessions do not shift later pages.
pub fn list(
    engine: &Arc<Engine>,
    caller: &Caller,
    cursor: Option<&str>,
) -> Result<ListResourcesResult> {
    let after = cursor.map(str::parse::<SessionId>).transpose();
    let after = after.map_err(|_| {
        Error::Invalid("That is not a cursor of this list. Start again without one.".into())
    })?;
    let (overviews, has_more) = engine.sessions.page(caller, after, RESOURCES_PER_PAGE)?;
    let resources = overviews.iter().map(|overview| {
        let about = format!(
            "{} of {}, {}",
            overview.id.kind.noun(),
            overview.seat_names().join(", "),
            overview.started_at.to_minute()
        );
        Resource::new(format!("{SESSIONS}{}", overview.id), overview.id.to_string())
            .with_title(text::one_line(overview.heading(), 100))
            .with_description(text::one_line(&about, 200))
            .with_mime_type(MARKDOWN)
    });
    let inbox = Resource::new(INBOX, "inbox")
        .with_description("Your open signals and unread mail")
        .with_mime_type(JSON);
    let mut result = ListResourcesResult::with_all_items(resources.collect());
    if after.is_none() {
        result.resources.push(inbox);
    }
    if has_more {
        result.next_cursor = overviews.last().map(|last| last.id.to_string());
    }
    Ok(result)
}

struct SessionUri<'a> {
    session: SessionRef<'a>,
    as_json: bool,
    from: usize,
}

fn parse(uri: &str) -> Result<SessionUri<'_>> {
    let address = || {
        let rest = uri.strip_prefix(SESSIONS)?;
        let (path, from) = rest.split_once("?from=").unwrap_or((rest, "0"));
        let id = path.strip_suffix("/messages");
        let session = SessionRef::any(id.or(path.strip_suffix("/transcript")).unwrap_or(path));
        Some(SessionUri { session, as_json: id.is_some(), from: from.parse().ok()? })
    };
    address().ok_or_else(|| Error::NotFound {
        noun: "Resource",
        given: text::one_line(uri, 100),
        hint: format!("Use {SESSIONS}<id>."),
    })
}

pub fn read(engine: &Arc<Engine>, caller: &Caller, uri: &str) -> Result<ResourceContents> {
    if uri == INBOX {
        let waiting = engine.inboxes.inbox(caller, None)?;
        let json =
            inbox::with_mail(caller, &waiting, |room| inbox::signals(caller, &waiting, room)).0;
        return Ok(ResourceContents::text(json, uri).with_mime_type(JSON));
    }
    let SessionUri { session, as_json, from } = parse(uri)?;
    let view = engine.sessions.read(caller, session)?;
    let session = view.session();
    if as_json {
        let json = page::session(caller, &view, from);
        return Ok(ResourceContents::text(json, uri).with_mime_type(JSON));
    }
    // A transcript only grows, so an offset into it stays good.
    let whole = transcript::render(session);
    let from = whole.floor_char_boundary(from);
    let mut text = page::head(&whole[from..], page::RESULT_CHARS).to_owned();
    if from + text.len() < whole.len() {
        text.truncate(text.rfind('\n').map_or(text.len(), |end| end + 1));
        let next = from + text.len();
        text += &format!("\n*Continued in {SESSIONS}{}?from={next}*\n", session.overview.id);
    }
    Ok(ResourceContents::text(text, uri).with_mime_type(MARKDOWN))
}

pub fn watch(
    engine: &Arc<Engine>,
    caller: &Caller,
    connection: Arc<Connection>,
    uri: &str,
) -> Result<Watched> {
    if uri != INBOX {
        return Ok(Watched::file(engine.sessions.log_path(caller, parse(uri)?.session)?));
    }
    let engine = engine.clone();
    Ok(Watched::new(move || {
        let inbox = engine.inboxes.inbox(&connection.caller(Default::default()), None);
        inbox
            .traced("a watched inbox counts as empty")
            .unwrap_or_default()
            .pending()
            .collect::<Vec<_>>()
    }))
}
