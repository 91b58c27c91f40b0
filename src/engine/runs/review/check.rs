//! The part of a review that takes no model: checks what the seats have raised against the code,
//! and knows again what an earlier review has found or someone has dismissed.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::credentials;

use crate::engine::logs::journal::Journal;
use crate::engine::runs::Runs;
use crate::engine::{Caller, Result};
use crate::session::event::Event;
use crate::session::format::review::events::{
    ChangeTaken, Claim, Earlier, FilesIn, Finding, FindingsChecked, Verdict,
};
use crate::session::format::review::group::{self, Fingerprint};
use crate::session::format::review::locate::Code;
use crate::session::format::review::{self, Review};
use crate::session::{Session, SessionId};
use crate::setup::config::slashed;
use crate::toolbox::{Toolbox, View};

#[derive(Clone, Copy)]
enum Raiser<'a> {
    Seat(&'a str),
    /// With the check of the credential that it has hidden.
    Mask(&'a str),
}

impl Runs {
    /// The next event of a review in which no seat is due.
    pub(in crate::engine::runs) fn advance_review(
        &self,
        caller: &Caller,
        session: &Session,
        toolbox: &Toolbox,
    ) -> Result<Option<Event>> {
        match session.review.as_deref().filter(|review| !review.is_checked()) {
            Some(review) => {
                Ok(Some(self.check(caller, session, review, toolbox.view().ok().as_ref())?.into()))
            }
            None => Ok(review::conclude(session)),
        }
    }

    fn check(
        &self,
        caller: &Caller,
        session: &Session,
        review: &Review,
        view: Option<&View>,
    ) -> Result<FindingsChecked> {
        let (change, mut checked) = (&*review.change, review.checked.clone().unwrap_or_default());
        let credentials = change.credentials.iter().filter(|_| review.checked.is_none());
        let credentials = credentials.map(|it| (Raiser::Mask(&it.check), &it.claim));
        // By seat, so that who answers first changes nothing.
        let mut answers = Vec::from_iter(review.raised.iter().skip(checked.answers));
        answers.sort_by_key(|answer| session.overview.seat_index(&answer.seat));
        let raised = answers.iter().flat_map(|answer| {
            answer.findings.iter().map(|claim| (Raiser::Seat(&answer.seat), claim))
        });
        let claims = Vec::from_iter(credentials.chain(raised).map(|(raiser, claim)| {
            (raiser, Claim { path: path_of(change, view, &claim.path), ..claim.clone() })
        }));

        let (previous, was_open) = self.previous_review(caller, session)?.unzip();
        let was_open: Vec<Finding> = was_open.unwrap_or_default();
        let now_at = |path: &String| {
            change
                .files
                .iter()
                .find(|file| file.renamed_from.as_ref() == Some(path))
                .map_or(path, |file| &file.path)
                .clone()
        };
        let paths = claims
            .iter()
            .map(|(_, claim)| claim.path.clone())
            .chain(was_open.iter().map(|it| now_at(&it.claim.path)));
        let code = self.code_of(change, view, paths.collect());

        let known = checked.findings.len();
        let is_refuted =
            Vec::from_iter((0..known).map(|at| review.verdict(at) == Verdict::Refuted));
        for (raiser, claim) in claims {
            match (code.get(&claim.path).and_then(|code| code.locate(&claim)), raiser) {
                (Some(finding), Raiser::Seat(seat)) => {
                    group::add(&mut checked.findings, finding, seat, &is_refuted)
                }
                (Some(mut finding), Raiser::Mask(check)) => {
                    finding.marks.iter_mut().for_each(|mark| mark.text += check);
                    checked.findings.push(finding);
                }
                (None, _) => checked.set_aside += 1,
            }
        }

        let dismissals = self.workspace.read(caller, |it| it.dismissals.clone())?;
        let dismissed = dismissals.iter().map(|(id, (_, it))| {
            (
                id,
                Fingerprint {
                    path: &it.path,
                    marks: &it.marks,
                    title: &it.title,
                    severity: it.severity,
                },
            )
        });
        let open = was_open.iter().filter(|it| !dismissals.contains_key(&it.id));
        let (ids, older): (Vec<&String>, Vec<_>) =
            open.map(|it| (&it.id, it.fingerprint())).chain(dismissed).unzip();
        let matches = group::recognise(change, &checked.findings, &older);
        let mut taken = BTreeSet::from_iter(
            ids.iter().copied().chain(checked.findings.iter().map(|it| &it.id)).cloned(),
        );
        for (finding, older) in checked.findings.iter_mut().zip(matches).skip(known) {
            finding.id = older.map_or_else(|| group::new_id(finding, &taken), |at| ids[at].clone());
            finding.was_dismissed = dismissals.contains_key(&finding.id);
            finding.was_open = older.is_some() && !finding.was_dismissed;
            taken.insert(finding.id.clone());
        }

        let is_settled = |old: &Finding| {
            dismissals.contains_key(&old.id) || checked.findings.iter().any(|it| it.id == old.id)
        };
        let earlier = was_open.iter().filter(|old| !is_settled(old)).map(|old| {
            let path = now_at(&old.claim.path);
            let is_unchanged =
                code.get(&path).is_some_and(|code| code.has(&old.claim.quote) != old.is_removed);
            Earlier {
                finding: Finding { claim: Claim { path, ..old.claim.clone() }, ..old.clone() },
                is_unchanged,
            }
        });
        let (earlier, previous) = (earlier.collect(), previous.map(|id| id.to_string()));
        Ok(FindingsChecked { answers: review.raised.len(), previous, earlier, ..checked })
    }

    /// The latest before this one on its branch that has come to an end, and what it left open.
    fn previous_review(
        &self,
        caller: &Caller,
        session: &Session,
    ) -> Result<Option<(SessionId, Vec<Finding>)>> {
        let own = &session.overview;
        let all = self.sessions.list(&caller.detached(), &[own.id.kind])?;
        let before = all
            .iter()
            .map(|(it, _)| it)
            .filter(|it| it.id < own.id && own.branch.is_some() && it.branch == own.branch);
        let open_in = |id: SessionId| {
            let journal = Journal::open(&self.logs, self.logs.store().find(id)?).ok()?;
            let (review, coverage) =
                (journal.session().review.as_deref()?, journal.session().coverage()?);
            let carried = review
                .checked
                .iter()
                .flat_map(|it| &it.earlier)
                .filter(|it| !review.is_gone(it, &coverage));
            let open = review
                .standing_findings()
                .into_iter()
                .map(|(_, it)| it)
                .chain(carried.map(|it| &it.finding));
            review.is_concluded.then(|| (id, open.cloned().collect()))
        };
        Ok(before.into_iter().find_map(|it| open_in(it.id)))
    }

    /// Those of `paths` that are in the change or that a seat could read.
    fn code_of(
        &self,
        change: &ChangeTaken,
        view: Option<&View>,
        paths: BTreeSet<String>,
    ) -> BTreeMap<String, Code> {
        let is_changed = |path: &String| change.files.iter().any(|file| file.path == *path);
        let mut checker = view.map(View::checker);
        let paths =
            Vec::from_iter(paths.into_iter().filter(|path| {
                is_changed(path) || checker.as_mut().is_some_and(|it| it.allows(path))
            }));
        let contents = view
            .map(|view| self.runtime.block_on(contents(change, view, &paths)))
            .unwrap_or_default();
        let code = |(index, path): (usize, String)| {
            let whole = contents.get(index).and_then(Option::as_ref);
            let whole = whole.map(|bytes| {
                credentials::mask(&self.config.secrets.scrub(String::from_utf8_lossy(bytes))).0
            });
            (path.clone(), Code::new(change, &path, whole.as_deref()))
        };
        paths.into_iter().enumerate().map(code).collect()
    }
}

/// Each file as it is after the change, where that can be had.
async fn contents(change: &ChangeTaken, view: &View, paths: &[String]) -> Vec<Option<Vec<u8>>> {
    let revision = match (change.files_in, &change.head) {
        (FilesIn::Head, Some(head)) if head.bytes().all(|byte| byte.is_ascii_hexdigit()) => head,
        (FilesIn::Index, _) => "",
        _ => return paths.iter().map(|path| view.read(&view.existing(path).ok()?).ok()).collect(),
    };
    let name = |path: &String| match view.named(path) {
        Ok(named) if !path.contains(char::is_control) => {
            format!("{revision}:./{}\n", slashed(&named))
        }
        _ => "\n".into(),
    };
    let git = if paths.is_empty() { None } else { super::source::git_at(view).await.ok() };
    let Some(git) = git else { return Vec::new() };
    let said = git
        .run_with(&["cat-file", "--batch"], String::from_iter(paths.iter().map(name)).as_bytes())
        .await
        .unwrap_or_default();
    let mut rest = &said[..];
    let next = |_| {
        let header;
        (header, rest) = rest.split_at(memchr::memchr(b'\n', rest)? + 1);
        let header = std::str::from_utf8(header).ok()?.trim_end();
        let content;
        (content, rest) =
            rest.split_at_checked(header.rsplit(' ').next()?.parse::<usize>().ok()? + 1)?;
        header.contains(" blob ").then(|| content[..content.len() - 1].to_vec())
    };
    paths.iter().map(next).collect()
}

/// The path that a seat means, which may have written it as the diff has it, or only its end.
fn path_of(change: &ChangeTaken, view: Option<&View>, written: &str) -> String {
    let written = written.replace('\\', "/");
    let written =
        crate::engine::Lines::split(&written).map_or(&*written, |(path, _)| path).trim_matches('`');
    let named = view.and_then(|view| view.named(written).ok()).map(|it| slashed(&it));
    let paths = || {
        change.files.iter().flat_map(|file| {
            file.renamed_from.iter().chain([&file.path]).map(move |name| (name, &file.path))
        })
    };
    let spellings =
        [Some(written), named.as_deref(), written.strip_prefix("a/"), written.strip_prefix("b/")];
    let exact =
        spellings.into_iter().flatten().find_map(|it| paths().find(|(name, _)| *name == it));
    let exists =
        view.zip(named.as_ref()).is_some_and(|(view, named)| view.root.join(named).exists());
    let mut endings = paths().filter(|(name, _)| !exists && name.ends_with(&format!("/{written}")));
    let found = exact.or_else(|| endings.next().filter(|_| endings.next().is_none()));
    found.map(|(_, path)| path.clone()).or(named).unwrap_or_default()
}
