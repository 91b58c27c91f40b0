//! Sessions as MCP resources, and noticing when they change.

use std::collections::HashMap;
use std::sync::Arc;

use camino::Utf8PathBuf;
use rmcp::model::{ListResourcesResult, Resource, ResourceContents, ResourceTemplate};

use super::page;
use crate::disk::Stamp;
use crate::engine::{Caller, Engine, Error, Result, SessionRef};
use crate::projection::transcript;
use crate::session::SessionId;
use crate::{report, text};

const SESSIONS: &str = "roundtable://sessions/";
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
    let (overviews, has_more) = engine.page(caller, after, RESOURCES_PER_PAGE)?;
    let resources = overviews.iter().map(|overview| {
        let about = format!(
            "{} of {}, {}",
            overview.id.kind.noun(),
            overview.seat_names().join(", "),
            overview.started_at.to_minute()
        );
        Resource::new(format!("{SESSIONS}{}", overview.id), overview.id.to_string())
            .with_title(text::one_line(&overview.topic, 100))
            .with_description(text::one_line(&about, 200))
            .with_mime_type(MARKDOWN)
    });
    let mut result = ListResourcesResult::with_all_items(resources.collect());
    result.next_cursor = overviews.last().filter(|_| has_more).map(|last| last.id.to_string());
    Ok(result)
}

struct Address<'a> {
    session: SessionRef<'a>,
    as_json: bool,
    from: usize,
}

fn parse(uri: &str) -> Result<Address<'_>> {
    let address = || {
        let rest = uri.strip_prefix(SESSIONS)?;
        let (path, from) = rest.split_once("?from=").unwrap_or((rest, "0"));
        let id = path.strip_suffix("/messages");
        let session = SessionRef::any(id.or(path.strip_suffix("/transcript")).unwrap_or(path));
        Some(Address { session, as_json: id.is_some(), from: from.parse().ok()? })
    };
    address().ok_or_else(|| Error::NotFound {
        noun: "Resource",
        given: text::one_line(uri, 100),
        hint: format!("Use {SESSIONS}<id>."),
    })
}

pub fn read(engine: &Arc<Engine>, caller: &Caller, uri: &str) -> Result<ResourceContents> {
    let Address { session, as_json, from } = parse(uri)?;
    let view = engine.read(caller, session)?;
    let session = view.session();
    if as_json {
        let json = page::with_messages(
            caller,
            session,
            report::session(&view),
            "messages",
            page::pieces(session).skip(from),
        );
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

/// The file whose changes are the resource's.
pub fn source(engine: &Arc<Engine>, caller: &Caller, uri: &str) -> Result<Utf8PathBuf> {
    Ok(engine.store.log(engine.locate(caller, parse(uri)?.session)?).path().to_owned())
}

pub enum Change {
    List,
    Updated(String),
}

/// What one client is watching, and how each thing looked when it last heard.
pub struct Interests {
    folders: Vec<Watched>,
    resources: HashMap<String, Watched>,
}

struct Watched {
    path: Utf8PathBuf,
    stamp: Option<Stamp>,
}

impl Watched {
    fn new(path: Utf8PathBuf) -> Self {
        Self { stamp: Stamp::of(&path), path }
    }

    fn has_changed(&mut self) -> bool {
        std::mem::replace(&mut self.stamp, Stamp::of(&self.path)) != self.stamp
    }
}

impl Interests {
    pub fn new(engine: &Engine) -> Self {
        let folders =
            crate::session::Scope::ALL.map(|scope| Watched::new(engine.store.logs(scope)));
        Self { folders: folders.into(), resources: HashMap::new() }
    }

    pub fn subscribe(&mut self, uri: String, source: Utf8PathBuf) {
        self.resources.insert(uri, Watched::new(source));
    }

    pub fn unsubscribe(&mut self, uri: &str) {
        self.resources.remove(uri);
    }

    pub fn changes(&mut self) -> Vec<Change> {
        let list_changed =
            self.folders.iter_mut().fold(false, |any, folder| folder.has_changed() | any);
        let updated = self.resources.iter_mut().filter_map(|(uri, watched)| {
            watched.has_changed().then(|| Change::Updated(uri.clone()))
        });
        updated.chain(list_changed.then_some(Change::List)).collect()
    }
}
