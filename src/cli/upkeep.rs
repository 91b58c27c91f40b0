//! `verify`, `rebuild`, `repair`, `share` and `rm`.

use super::args::Rm;
use super::terminal::{PLAIN, tell};
use super::{Shell, terminal};
use crate::base::text;
use crate::base::text::counted;
use crate::engine::Brought;
use crate::engine::{Error, Result, SessionRef};
use crate::report::upkeep::{FaultRow, Rebuilt, Removed, RepairRow, Verified};

impl Shell {
    pub fn verify(&mut self) -> Result<()> {
        let mut faults = Vec::new();
        let checked = self.engine.upkeep.verify(&self.caller, |finding| faults.push(finding))?;
        faults.sort_by(|a, b| (&a.path, a.line).cmp(&(&b.path, b.line)));
        if self.json {
            let rows = faults
                .iter()
                .map(|it| FaultRow {
                    file: self.short(&it.path),
                    line: it.line,
                    message: &it.message,
                })
                .collect();
            self.out.json(Verified { ok: faults.is_empty(), checked, faults: rows });
        } else if faults.is_empty() {
            self.out.line(PLAIN, &format!("Checked {}: no faults.", counted(checked, "log")));
        } else {
            for fault in &faults {
                self.out.line(
                    PLAIN,
                    &format!("{}:{}: {}", self.short(&fault.path), fault.line, fault.message),
                );
            }
        }
        fail_if_any(faults.len(), &format!("in {}", counted(checked, "log")))
    }

    pub fn rebuild(&mut self, brought: Brought) -> Result<()> {
        let (written, failures) = self.engine.upkeep.rebuild(&self.caller, brought)?;
        failures.iter().for_each(|failure| terminal::warn(&failure.to_string()));
        let sentence = format!("Rebuilt {} and the indexes.", counted(written, "transcript"));
        self.answer_with(Rebuilt { transcripts: written, failed: failures.len() }, &sentence);
        fail_if_any(failures.len(), "kept a transcript from being rebuilt")
    }

    pub fn repair(&mut self, id: Option<&str>) -> Result<()> {
        let (mut rows, mut failures) = (Vec::new(), 0);
        let results = self.engine.upkeep.repair(&self.caller, id.map(SessionRef::any))?;
        for (path, result) in &results {
            let path = self.short(path);
            let Ok(repaired) = result
                .as_ref()
                .inspect_err(|error| terminal::warn(&format!("{path} was not repaired. {error}")))
            else {
                failures += 1;
                continue;
            };
            let original = self.short(&repaired.original);
            rows.push(RepairRow {
                file: path,
                kept: repaired.kept,
                lost: repaired.lost,
                original,
                forks: &repaired.forks,
            });
            if !self.json {
                let (kept, lost) = (counted(repaired.kept, "event"), repaired.lost);
                self.out.line(
                    PLAIN,
                    &format!("{path}: kept {kept}, lost {lost}. The original is in {original}."),
                );
                for fork in &repaired.forks {
                    self.out.line(
                        PLAIN,
                        &format!(
                            "  The second side of the conflict is now the fork {fork}. Go on \
                             with `git add`."
                        ),
                    );
                }
            }
        }
        if self.json {
            self.out.json(rows);
        } else if rows.is_empty() && failures == 0 {
            self.out.line(PLAIN, "No log needs repair.");
        }
        fail_if_any(failures, "could not be repaired")
    }

    pub fn share(&mut self, id: &str) -> Result<()> {
        let view = self.engine.upkeep.share(&self.caller, SessionRef::any(id))?;
        let sentence = format!(
            "Shared {}. Its transcript is {}.",
            view.session().overview.id,
            self.short(&view.transcript_path())
        );
        self.confirm(&view, &sentence);
        Ok(())
    }

    pub fn remove(&mut self, Rm { id, yes }: &Rm) -> Result<()> {
        let at = self.engine.sessions.locate(&self.caller, SessionRef::any(id))?;
        if !yes {
            if let Ok(view) = self.engine.sessions.read(&self.caller, at.id.into()) {
                let overview = &view.session().overview;
                tell(&format!(
                    "{} ({})",
                    text::one_line(&overview.topic, 100),
                    counted(overview.messages, "message")
                ));
            }
            if !self.is_confirmed(&format!("Delete {} for good?", at.id))? {
                return Err(Error::Invalid("Nothing was deleted. Answer y, or pass --yes.".into()));
            }
        }
        self.engine.upkeep.remove(&self.caller, at)?;
        let sentence =
            format!("Deleted {}. Its forks, and any copy in git's history, remain.", at.id);
        self.answer_with(Removed { removed: at.id }, &sentence);
        Ok(())
    }
}

fn fail_if_any(faults: usize, tail: &str) -> Result<()> {
    if faults == 0 {
        Ok(())
    } else {
        Err(Error::Damaged(format!("{} {tail}.", counted(faults, "fault"))))
    }
}
