//! Checks every log and transcript, one session at a time, so that memory stays flat.

use std::collections::HashSet;

use camino::{Utf8Path, Utf8PathBuf};

use super::Upkeep;
use crate::base::text;
use crate::collection::Collection;
use crate::engine::connections::uses::RecentUses;
use crate::engine::logs::journal::Journal;
use crate::engine::logs::ledger::AnyLedger;
use crate::engine::logs::media;
use crate::engine::{Caller, Error, Result, connections, triggers};
use crate::layout;
use crate::layout::SessionKey;
use crate::log::{Ending, Fault, Log, LogError, Problem, salvage};
use crate::model::Media;
use crate::model::bills::Bills;
use crate::os::confined::Confined;
use crate::os::disk;
use crate::projection::{Folded, transcript, transcript_file};
use crate::session::{Scope, Session, SessionId};
use crate::token::Tokens;
use crate::trigger::history::History;
use crate::workspace::WorkspaceState;

const REPAIR: &str = "Run `roundtable repair`.";
const REBUILD: &str = "Run `roundtable rebuild`.";

/// A fault at one line of one file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    pub path: Utf8PathBuf,
    pub line: u64,
    /// The cause, then the remedy.
    pub message: String,
}

fn finding(path: &Utf8Path, line: u64, message: impl Into<String>) -> Finding {
    Finding { path: path.to_owned(), line, message: message.into() }
}

fn torn_tail(path: &Utf8Path, fault: &Fault) -> Finding {
    finding(path, fault.line, format!("The log ends in an unfinished write. {REPAIR}"))
}

impl Upkeep {
    /// Calls `report` with each fault, and returns how many logs were checked.
    pub fn verify(&self, caller: &Caller, mut report: impl FnMut(Finding)) -> Result<usize> {
        let links = disk::links_below(self.logs.store().root());
        let why = "It is a symbolic link, and none in a store is followed. Delete it, or put a real \
                   file or folder in its place.";
        links.iter().for_each(|link| report(finding(link, 1, why)));
        match self.verify_logs(caller, report) {
            Err(Error::Disk(_)) if !links.is_empty() => Ok(0),
            checked => checked,
        }
    }

    fn verify_logs(&self, caller: &Caller, mut report: impl FnMut(Finding)) -> Result<usize> {
        let mut total = 0;
        for scope in Scope::ALL {
            let names = self.logs.store().logs(scope).names()?;
            total += names.iter().filter(|name| name.ends_with(".jsonl")).count();
        }
        if (total > 0 || self.logs.store().exists())
            && layout::format_of(self.logs.store().root()).is_none()
        {
            report(finding(
                &self.logs.store().root().join("store.json"),
                1,
                "It is missing or unreadable. Restore it to {\"format\": 1}.",
            ));
        }
        let mut checked = 0;
        for scope in Scope::ALL {
            let folder = self.logs.store().logs(scope);
            for name in folder.names()? {
                match name.strip_suffix(".jsonl").map(str::parse::<SessionId>) {
                    _ if self.runtime.shutdown().is_cancelled() => {
                        return Err(Error::Interrupted("Interrupted.".into()));
                    }
                    None => {}
                    Some(Err(_)) => report(finding(
                        folder.join(name).shown(),
                        1,
                        "Its name is no session id, so it is never listed. Name it after its \
                         session, or move it away.",
                    )),
                    Some(Ok(id)) => {
                        caller.progress()("Verifying", checked, total);
                        checked += 1;
                        self.verify_session(SessionKey { id, scope })
                            .into_iter()
                            .for_each(&mut report);
                    }
                }
            }
            for orphan in self.orphan_transcripts(scope)? {
                report(finding(
                    orphan.shown(),
                    1,
                    "It has no log. Restore the log from git, or run `roundtable rebuild` to \
                     set this aside.",
                ));
            }
        }
        for (trial, _) in self.logs.store().stamped_trials()? {
            checked += 1;
            self.verify_session(trial).into_iter().for_each(&mut report);
        }
        for AnyLedger { log, ending: find_ending, .. } in self.ledgers()? {
            checked += 1;
            let mut ending = find_ending(&log)?;
            if ending != Ending::Clean {
                // What looked wrong may have been a write under way.
                let _lock = log.lock(&self.logs.store().ledger_lock(&log));
                ending = find_ending(&log)?;
            }
            match ending {
                Ending::Clean => {}
                Ending::Torn(fault) => report(torn_tail(log.path(), &fault)),
                Ending::Damaged(fault) => {
                    let remains = salvage::examine_merged(&log.bytes().unwrap_or_default());
                    explain_all(log.path(), &fault, &remains).into_iter().for_each(&mut report);
                }
            }
        }
        self.tickets.refresh_backlog_page(caller);
        Ok(checked)
    }

    /// Every log that is not a session's.
    pub(in crate::engine) fn ledgers(&self) -> Result<Vec<AnyLedger>> {
        let all = self
            .ledgers_in_the_store()?
            .into_iter()
            .flat_map(|it| [it.original(&self.logs), Some(it)]);
        let all = all.flatten().chain(self.ledgers_of_the_user()?);
        Ok(all.filter(|it| it.log.file().exists()).collect())
    }

    /// They are outside the store. Some may not exist.
    fn ledgers_of_the_user(&self) -> Result<Vec<AnyLedger>> {
        let settings = [self.workspace.global_settings(), self.logs.approvals().safeguards()];
        let mut all =
            Vec::from_iter(settings.into_iter().flatten().map(AnyLedger::of::<WorkspaceState>));
        if let Ok(folder) = self.logs.own_folder() {
            all.push(AnyLedger::of::<RecentUses>(connections::log_in(folder)));
            all.extend(triggers::logs_in(folder)?.into_iter().map(AnyLedger::of::<History>));
        }
        Ok(all)
    }

    /// Some may not exist.
    pub(super) fn ledgers_in_the_store(&self) -> Result<Vec<AnyLedger>> {
        let collections = self
            .logs
            .store()
            .collections()?
            .into_iter()
            .map(|name| AnyLedger::of::<Collection>(self.logs.store().collection(&name)));
        Ok(collections
            .chain(
                self.logs
                    .store()
                    .usage_logs()?
                    .into_iter()
                    .map(|(_, log)| AnyLedger::of::<Bills>(log)),
            )
            .chain([
                AnyLedger::of::<Tokens>(self.logs.store().tokens()),
                AnyLedger::of::<WorkspaceState>(self.logs.store().workspace()),
            ])
            .collect())
    }

    fn verify_session(&self, at: SessionKey) -> Vec<Finding> {
        let mut findings = self.check(at);
        // What looked wrong may have been a write under way.
        if findings.as_ref().is_none_or(|findings| !findings.is_empty()) {
            let lock = self.logs.store().log(at).lock(&self.logs.store().append_lock(at.id));
            findings = self.check(at);
            drop(lock);
        }
        findings.unwrap_or_else(|| {
            if let Ok(mut journal) = Journal::open(&self.logs, at) {
                journal.refresh_transcript();
            }
            Vec::new()
        })
    }

    /// `None` if all that is wrong is a transcript that needs refreshing.
    fn check(&self, at: SessionKey) -> Option<Vec<Finding>> {
        let log = self.logs.store().log(at);
        let folded = match Folded::<Session>::load(&log) {
            Ok(folded) => folded,
            Err(LogError::Faulty(_, fault)) => return Some(faults_from(&log, &fault)),
            Err(LogError::Disk(gone)) if gone.is_not_found() => return Some(Vec::new()),
            Err(other) => return Some(vec![finding(log.path(), 1, other.to_string())]),
        };
        if let Some(fault) = folded.fault() {
            return Some(faults_from(&log, fault));
        }
        if let Err(misnamed) = self.logs.store().check_name(at, folded.state.overview.id) {
            return Some(vec![finding(log.path(), 1, misnamed.to_string())]);
        }
        let torn = folded.torn_tail().map(|torn| torn_tail(log.path(), torn));
        let torn = torn.into_iter().chain(missing_media(&log, &folded.state));
        let path = self.logs.store().transcript(at);
        let rendered = transcript::render(&folded.state);
        let present = transcript_file::read_against(&path, &rendered).unwrap_or_default();
        if present == rendered.as_bytes() {
            return Some(torn.collect());
        }
        let wrong = transcript_file::first_wrong_line(&present, &rendered);
        let wrong = wrong.map(|line| {
            finding(
                path.shown(),
                line as u64,
                format!("The transcript differs from its log. {REBUILD}"),
            )
        });
        Some(torn.chain(wrong).collect::<Vec<_>>()).filter(|findings| !findings.is_empty())
    }

    pub(super) fn orphan_transcripts(&self, scope: Scope) -> Result<Vec<Confined>> {
        let folder = self.logs.store().transcripts(scope);
        let mut orphans = Vec::new();
        for name in folder.names()? {
            let id = name.strip_suffix(".md").and_then(|id| id.parse().ok());
            let at =
                id.map(|id| SessionKey { id, scope }).filter(|at| !self.logs.store().has_here(*at));
            orphans.extend(at.map(|_| folder.join(&name)));
        }
        Ok(orphans)
    }
}

fn missing_media(log: &Log, session: &Session) -> Vec<Finding> {
    let mut checked = HashSet::new();
    let missing = session
        .media
        .iter()
        .filter(|(_, it)| checked.insert(&it.sha256) && media::load(log, it).is_none());
    let explain = |(seq, it): &(u64, Media)| {
        let (name, file) = (text::one_line(&it.name, 200), it.file_name());
        finding(
            log.path(),
            *seq,
            format!(
                "It names {name}, but media/{file} is missing or changed. Restore that from git, or attach the file again."
            ),
        )
    };
    missing.map(explain).collect()
}

/// The fault that stopped the reading, and every bad line after it.
fn faults_from(log: &Log, first: &Fault) -> Vec<Finding> {
    explain_all(log.path(), first, &salvage::examine(&log.bytes().unwrap_or_default()))
}

fn explain_all(path: &Utf8Path, first: &Fault, remains: &salvage::Remains) -> Vec<Finding> {
    let explain = |fault: &Fault| match &fault.problem {
        Problem::Newer(what) => {
            finding(path, fault.line, format!("It holds {what}. Upgrade roundtable."))
        }
        Problem::Damage(_) if fault == first && remains.branches.len() > 1 => finding(
            path,
            fault.line,
            "Merge conflict: two git branches each continued this session. Run `roundtable \
             repair` to keep both, one as a fork.",
        ),
        Problem::Damage(why) => {
            finding(path, fault.line, format!("The log is damaged: {why}. {REPAIR}"))
        }
    };
    std::iter::once(first)
        .chain(remains.faults.iter().filter(|fault| fault.line > first.line))
        .map(explain)
        .collect()
}
