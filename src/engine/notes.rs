//! What an agent leaves for a hook: a note for its next conversation, and a draft for the next commit.
//! Both are in the user's own folder, so git can bring neither.

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use crate::approval::digest;
use crate::base::limits;
use crate::child::git;
use crate::engine::admit::Admit;
use crate::engine::logs::Logs;
use crate::engine::{Caller, Error, Result};
use crate::os::confined::Confined;
use crate::os::disk::{Durability, IoContext};
use crate::setup::config::Config;

/// It fails no commit, even once the program is gone.
const HOOK_CALL: &str = r#"commit-draft "$1" "$2" || true"#;

pub struct Notes {
    config: Arc<Config>,
    logs: Arc<Logs>,
}

#[derive(Serialize, Deserialize)]
struct Draft {
    message: String,
    /// It is spent once another commit is checked out.
    head: Option<String>,
}

impl Notes {
    pub(super) fn new(config: &Arc<Config>, logs: &Arc<Logs>) -> Arc<Self> {
        Arc::new(Self { config: config.clone(), logs: logs.clone() })
    }

    /// Each checkout has its own.
    fn file(&self, purpose: &str) -> Result<Confined> {
        Ok(self
            .logs
            .own_folder()?
            .join("notes")
            .join(digest(&(&self.config.places.project, purpose))))
    }

    fn note_of(&self, caller: &Caller) -> Result<Confined> {
        self.file(&format!("restart {}", caller.actor.address()).to_lowercase())
    }

    fn admit(&self, what: &str, text: &str) -> Result<String> {
        self.config.admit_message(what, &self.config.admit(what, text.trim(), limits::NOTE)?)
    }

    /// It replaces one that has not been taken.
    pub fn keep_for_restart(&self, caller: &Caller, note: &str) -> Result<()> {
        caller.require_local("leave a note for a hook, which runs on their own machine")?;
        Ok(self
            .note_of(caller)?
            .replace(self.admit("The prompt", note)?.as_bytes(), Durability::Synced)?)
    }

    /// Only one of those who try gets it.
    pub fn take_after_restart(&self, caller: &Caller) -> Option<String> {
        let file = self.note_of(caller).ok().filter(Confined::exists)?;
        let taken = file.with_extension("taken");
        file.move_to(&taken).ok()?;
        String::from_utf8(taken.read(limits::FILE).ok()?).ok()
    }

    fn draft(&self) -> Option<String> {
        let draft: Draft =
            serde_json::from_slice(&self.file("commit").ok()?.read(limits::FILE).ok()?).ok()?;
        (draft.head == git::tip(&self.config, "HEAD")).then_some(draft.message)
    }

    fn hook(&self) -> Result<Utf8PathBuf> {
        git::hook(&self.config, "prepare-commit-msg").ok_or_else(|| {
            Error::Invalid("This project is not a git repository. Run `git init` first.".into())
        })
    }

    fn is_ours(hook: &Utf8Path) -> bool {
        crate::os::disk::read_text(hook, limits::FILE)
            .is_ok_and(|text| text.contains("commit-draft"))
    }

    /// Returns the draft that it has replaced.
    pub fn keep_draft(&self, caller: &Caller, message: &str) -> Result<Option<String>> {
        caller.require_local("draft a commit on the hub's machine")?;
        if !Self::is_ours(&self.hook()?) {
            caller.notify(
                "Git will not offer it until the user has run `roundtable init --git-hook`.",
            );
        }
        let (old, draft) = (
            self.draft(),
            Draft {
                message: self.admit("The message", message)?,
                head: git::tip(&self.config, "HEAD"),
            },
        );
        self.file("commit")?
            .replace(&serde_json::to_vec(&draft).unwrap_or_default(), Durability::Synced)?;
        Ok(old)
    }

    /// For git's hook. Git names a `source` for any message that is given, and else starts with an empty line.
    pub fn offer_draft(&self, file: &Utf8Path, source: &str) -> Result<()> {
        let Some(draft) = self.draft().filter(|_| source.is_empty()) else { return Ok(()) };
        let old = std::fs::read(file).doing("read", file)?;
        if matches!(old[..], [] | [b'\n' | b'\r', ..]) {
            std::fs::write(file, [draft.as_bytes(), b"\n", &old].concat()).doing("write", file)?;
        }
        Ok(())
    }

    /// Returns its path, unless it was there already. Nobody's own hook is changed.
    pub fn install_hook(&self, program: &str) -> Result<Option<Utf8PathBuf>> {
        let (hook, line) =
            (self.hook()?, format!("'{}' {HOOK_CALL}", program.replace('\'', r"'\''")));
        if Self::is_ours(&hook) {
            return Ok(None);
        }
        if hook.symlink_metadata().is_ok() {
            return Err(Error::Conflict(format!(
                "{hook} exists, and was left alone. Add this line to it: {line}"
            )));
        }
        self.logs.approvals().check_links(&hook)?;
        Confined::own_file(&hook)
            .replace(format!("#!/bin/sh\n{line}\n").as_bytes(), Durability::Synced)?;
        #[cfg(unix)]
        std::fs::set_permissions(&hook, std::os::unix::fs::PermissionsExt::from_mode(0o755))
            .doing("write", &hook)?;
        Ok(Some(hook))
    }
}
