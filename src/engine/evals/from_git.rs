//! Cases for reviewers, from a repository's own history.

use serde_json::{Value, json};

use super::Evals;
use crate::base::{limits, text};
use crate::child::git;
use crate::engine::{Caller, Error, Result};
use crate::eval::bugs;
use crate::session::format::review::patch;

/// A test or a changelog that is taken back would give the bug away.
const LEFT_OUT: [&str; 21] = [
    "**/test/**",
    "**/tests/**",
    "**/spec/**",
    "**/test_*",
    "**/*_test.*",
    "**/*.test.*",
    "**/*.spec.*",
    "**/*.md",
    "**/changelog*",
    "**/.roundtable/**",
    "**/*.lock",
    "**/*-lock.*",
    "**/go.sum",
    "**/__tests__/**",
    "**/*Test.*",
    "**/*Tests.*",
    "**/docs/**",
    "**/*.rst",
    "**/CHANGES*",
    "**/NEWS*",
    "**/HISTORY*",
];

impl Evals {
    /// Each of `fixes` is reversed, which brings its bug back. Each of `clean` is taken as it is.
    pub fn cases_from_git(
        &self,
        caller: &Caller,
        fixes: &[String],
        clean: &[String],
    ) -> Result<Vec<Value>> {
        caller.require_local("read the repository's history")?;
        let case = |(given, is_fix): (&String, bool)| {
            let fault =
                |why: &str| Error::Invalid(format!("`{}` {why}", text::one_line(given, 80)));
            let commit = git::tip(&self.config, given)
                .ok_or_else(|| fault("is no commit here. Name one by its id or a tag."))?;
            let parent = git::tip(&self.config, &format!("{commit}^")).ok_or_else(|| {
                fault("has no parent in this clone. Name another, or fetch more.")
            })?;
            let diff = git::diff(
                &self.config,
                if is_fix { [&commit, &parent] } else { [&parent, &commit] },
                &LEFT_OUT,
            )
            .ok_or_else(|| fault("cannot be read. Try `git show`."))?;
            limits::DIFF.check(&format!("The change of {commit:.12}"), diff.len())?;
            let diff =
                caller.masked(&format!("{commit:.12}"), &self.config.secrets.scrub(diff + "\n"));
            let patches = patch::parse(&diff);
            let changed = Vec::from_iter(
                patches
                    .iter()
                    .flat_map(|it| {
                        it.hunks.iter().flat_map(|hunk| bugs::changed_lines(&it.file.path, hunk))
                    })
                    .map(|it| it.to_string()),
            );
            if changed.is_empty() {
                return Err(fault(
                    "changes nothing but tests, documents and lock files. Name another.",
                ));
            }
            Ok(
                json!({"id": format!("{commit:.12}{}", if is_fix { "" } else { "-clean" }), "target": if is_fix { changed } else { Vec::new() }, "diff": diff}),
            )
        };
        fixes
            .iter()
            .map(|it| (it, true))
            .chain(clean.iter().map(|it| (it, false)))
            .map(case)
            .collect()
    }
}
