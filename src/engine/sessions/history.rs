//! Looking back: replaying a log, and searching them all.

use std::collections::HashMap;

use super::Sessions;
use crate::base::limits;
use crate::engine::admit::parse_since;
use crate::engine::{Caller, Condition, Error, Result, SessionRef};
use crate::layout::SessionKey;
use crate::log::{Log, salvage};
use crate::os::confined::Confined;
use crate::os::disk::{self, IoContext};
use crate::persona::Persona;
use crate::projection::search::Snippet;
use crate::projection::{Folded, search};
use crate::session::{Format, Kind, LAST, Overview, Session};

const DEFAULT_HITS: usize = 20;
const STATUSES: [&str; 10] = [
    "running",
    "waiting",
    "paused",
    "completed",
    "ended",
    "active",
    "interrupted",
    "open",
    "live",
    "failed",
];
/// A shorter word may end an id by chance.
const ID_ENDING_CHARS: usize = 6;

/// A search of all sessions.
#[derive(Debug, Clone, Default)]
pub struct Query {
    /// Without any, the newest sessions are found.
    pub text: String,
    pub agent: Option<String>,
    /// Part of a seat's name.
    pub participant: Option<String>,
    pub persona: Option<Persona>,
    pub kind: Option<Kind>,
    pub format: Option<Format>,
    pub status: Option<String>,
    pub since: Option<String>,
    pub skip: usize,
    pub limit: Option<usize>,
}

/// A session that a search found.
pub struct Hit {
    pub overview: Box<Overview>,
    pub condition: Condition,
    /// With who or what the text is from.
    pub snippet: Option<(String, Snippet)>,
}

impl Sessions {
    /// A session as it stood after the event `until`, from the store or from a lone file (`-` for
    /// standard input), and the damage that kept it from being read that far. Writes nothing.
    pub fn recall(
        &self,
        caller: &Caller,
        given: &str,
        until: Option<u64>,
    ) -> Result<(Session, Option<Error>)> {
        let path = self.config.places.resolve(given);
        let is_titled = || self.locate(caller, SessionRef::any(given)).is_ok();
        let is_file = given == "-"
            || (given != LAST && path.is_file())
            || (given.contains(['/', '\\', '.']) && !is_titled());
        let log = if is_file {
            Log::at(Confined::at(path))
        } else {
            self.logs.store().log(self.locate(caller, SessionRef::any(given))?)
        };
        let bytes = match given {
            "-" => disk::read_from(std::io::stdin(), "standard input".into(), limits::STORE_FILE)?,
            _ if is_file => {
                let file = std::fs::File::open(log.path()).doing("read", log.path())?;
                disk::read_from(file, log.path(), limits::STORE_FILE)?
            }
            _ => log.bytes()?,
        };
        let folded = Folded::<Session>::from_bytes(
            &log,
            &salvage::as_utf8(&bytes),
            until.unwrap_or(u64::MAX),
        )?;
        if let Some(torn) = folded.torn_tail() {
            caller.notify(format!(
                "{}:{} starts an unfinished write, which is left out.",
                log.path(),
                torn.line
            ));
        }
        let fault = folded.fault().map(|fault| log.faulty(fault.clone()).into());
        Ok((folded.state, fault))
    }

    /// One page of hits, the best or else the newest first, and how many there are in all.
    pub fn search(&self, caller: &Caller, query: &Query) -> Result<(Vec<Hit>, usize)> {
        limits::NAME.check("The query", query.text.len())?;
        let keeps = query.filter()?;
        let phrases = search::parse_query(&query.text);
        if phrases.is_empty() && !query.text.trim().is_empty() {
            return Ok((Vec::new(), 0));
        }
        let all = self.logs.catalog(caller)?;
        let ranked = if phrases.is_empty() {
            None
        } else {
            Some(search::search(self.logs.store(), &all, &phrases, &caller.progress())?)
        };
        let mut found = self.visible(caller, query.kind.as_slice(), all);
        found.retain(|(overview, condition)| keeps(overview, condition));
        if let Some(ranked) = ranked {
            let mut ranks: HashMap<_, usize> = ranked.into_iter().zip(1..).collect();
            let ending = query.text.trim().to_lowercase();
            if ending.len() >= ID_ENDING_CHARS {
                ranks.extend(
                    found
                        .iter()
                        .filter(|(it, _)| it.id.to_string().ends_with(&ending))
                        .map(|(it, _)| (it.id, 0)),
                );
            }
            found.retain(|(overview, _)| ranks.contains_key(&overview.id));
            found.sort_by_cached_key(|(overview, _)| ranks[&overview.id]);
        }
        let total = found.len();
        let hit = |(overview, condition): (Box<Overview>, Condition)| {
            let log = self.logs.store().log(SessionKey { id: overview.id, scope: condition.scope });
            let session =
                if phrases.is_empty() { None } else { Folded::<Session>::load(&log).ok() };
            Hit {
                snippet: session.and_then(|folded| search::snippet(&folded.state, &phrases)),
                overview,
                condition,
            }
        };
        let limit = query.limit.filter(|limit| *limit > 0).unwrap_or(DEFAULT_HITS);
        Ok((found.into_iter().skip(query.skip).take(limit).map(hit).collect(), total))
    }
}

impl Query {
    fn filter(&self) -> Result<impl Fn(&Overview, &Condition) -> bool> {
        let status = self.status.as_ref().map(|status| status.trim().to_ascii_lowercase());
        if status.as_ref().is_some_and(|status| !STATUSES.contains(&status.as_str())) {
            return Err(Error::Invalid(format!(
                "Unknown status. Use one of: {}.",
                STATUSES.join(", ")
            )));
        }
        let since = self.since.as_deref().map(parse_since).transpose()?;
        Ok(move |overview: &Overview, condition: &Condition| {
            let has_status = |status: &String| match status.as_str() {
                "active" => !overview.ended,
                "open" => !overview.ended && !overview.is_complete(),
                "live" => condition.busy,
                "failed" => overview.has_failed() && !condition.busy,
                "completed" if overview.has_failed() => false,
                "interrupted" => condition.interrupted.is_some(),
                other => other == overview.status().name(),
            };
            let has_part = |part: &String| {
                overview
                    .seats
                    .iter()
                    .any(|seat| seat.name.to_lowercase().contains(&part.trim().to_lowercase()))
            };
            status.as_ref().is_none_or(has_status)
                && self.participant.as_ref().is_none_or(has_part)
                && self
                    .persona
                    .as_ref()
                    .is_none_or(|it| overview.seats_persona(&it.source, &it.text))
                && self.format.is_none_or(|format| overview.format == format)
                && since.is_none_or(|since| overview.started_at >= since)
                && self.agent.as_ref().is_none_or(|agent| overview.seats_someone_called(agent))
        })
    }
}
