//! What git knows of a file: whether it tracks it, and what was committed in this clone.

use std::collections::HashSet;

use camino::{Utf8Path, Utf8PathBuf};

use super::{ask, command, search_path};

use crate::setup::config::{Config, slashed};

/// Walks the commits that `git commit` made here. No clone, fetch or merge writes such an entry
/// in the reflog, and no author's name is believed.
const OWN_COMMITS: [&str; 6] = [
    "log",
    "--walk-reflogs",
    "--all",
    "--extended-regexp",
    r"--grep-reflog=^commit( \((initial|amend)\))?: ",
    "--no-show-signature",
];
/// Walks the commits that are not part of this branch. What a squash takes from one, or a merge
/// that is not finished, only looks new.
const OTHER_COMMITS: [&str; 11] = [
    "log",
    "--cc",
    "--no-show-signature",
    "--ignore-missing",
    "--branches",
    "--remotes",
    "--tags",
    "MERGE_HEAD",
    "FETCH_HEAD",
    "--not",
    "HEAD",
];
const COMMIT_ID: [&str; 1] = ["--format=%x00%H"];
const CONTENT_IDS: [&str; 2] = ["--raw", "--no-abbrev"];
const PLAIN_PATCH: [&str; 6] =
    ["--patch", "--unified=0", "--text", "--no-color", "--no-ext-diff", "--no-textconv"];
/// A git hook has these set, for a repository that may be another.
pub(super) const HOOK_VARIABLES: [&str; 4] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX"];

pub(super) fn git(config: &Config) -> tokio::process::Command {
    let found = which::which_in("git", search_path(config), &config.places.working);
    let found = found.ok().and_then(|git| git.try_into().ok());
    // Hosts start servers with a thin `PATH`.
    let mut git = command(config, &found.unwrap_or_else(|| Utf8PathBuf::from("/usr/bin/git")));
    // A folder that a clone brought can pose as a repository, whose settings name programs.
    git.args(["-c", "safe.bareRepository=explicit", "-c", "core.fsmonitor=false"]);
    git.env("GIT_OPTIONAL_LOCKS", "0");
    git
}

/// As git has it for this project, includes and all.
pub fn email(config: &Config) -> Option<String> {
    ask(git(config).as_std_mut().args(["config", "user.email"])).filter(|email| !email.is_empty())
}

fn ask_in_project(config: &Config, arguments: &[&str]) -> Option<String> {
    let mut git = git(config);
    for variable in HOOK_VARIABLES {
        git.env_remove(variable);
    }
    ask(git.args(arguments).as_std_mut())
}

/// The id of a branch's latest commit.
pub fn tip(config: &Config, branch: &str) -> Option<String> {
    ask_in_project(
        config,
        &["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{branch}^{{commit}}")],
    )
}

/// What turns one commit into another, outside the paths that `left_out` matches.
pub fn diff(config: &Config, [from, to]: [&str; 2], left_out: &[&str]) -> Option<String> {
    let plain = [
        "diff",
        "--no-color",
        "--no-ext-diff",
        "--no-textconv",
        "--unified=10",
        "--src-prefix=a/",
        "--dst-prefix=b/",
        from,
        to,
        "--",
        ".",
    ];
    let left_out = Vec::from_iter(left_out.iter().map(|pattern| {
        // Capitals are meant: `*Test.*` is not to match `latest.rs`.
        format!(
            ":(exclude,glob{}){pattern}",
            if pattern.contains(char::is_uppercase) { "" } else { ",icase" }
        )
    }));
    ask_in_project(
        config,
        &Vec::from_iter(plain.into_iter().chain(left_out.iter().map(String::as_str))),
    )
}

/// Where git would look for it.
pub fn hook(config: &Config, name: &str) -> Option<Utf8PathBuf> {
    let path = ask_in_project(config, &["rev-parse", "--git-path", &format!("hooks/{name}")])?;
    Some(super::folder(config).join(path))
}

/// Whether two commits exist and have one in common.
pub fn are_related(config: &Config, one: &str, other: &str) -> bool {
    ask_in_project(config, &["merge-base", one, other]).is_some()
}

/// Those after `old` up to `new`, or `new` alone, each with its files. Empty if none leaves the store.
pub fn commits_beside_the_store(config: &Config, old: Option<&str>, new: &str) -> Option<String> {
    let range = old.map_or(format!("{new}^!"), |old| format!("{old}..{new}"));
    let store = config.places.store.strip_prefix(&config.places.project).ok();
    let without_store = store.map(|store| format!(":(exclude,literal){}", slashed(store)));
    let log = [
        "log",
        "--no-show-signature",
        "--no-color",
        "--max-count=50",
        "--name-only",
        "--format=%n%h %an: %s",
        &range,
        "--",
        ".",
    ];
    ask_in_project(config, &Vec::from_iter(log.into_iter().chain(without_store.as_deref())))
}

/// A file or folder in a git checkout. An answer is `None` if git could not give one.
pub struct InCheckout<'a> {
    config: &'a Config,
    root: Utf8PathBuf,
    relative: String,
}

impl<'a> InCheckout<'a> {
    /// `None` if it is in no checkout. It may be a link, or not exist.
    pub fn find(config: &'a Config, path: &Utf8Path) -> Option<Self> {
        let real = path.ancestors().skip(1).find_map(|above| {
            Some(above.canonicalize_utf8().ok()?.join(path.strip_prefix(above).ok()?))
        })?;
        let is_root = |it: &&Utf8Path| it.join(".git").is_file() || it.join(".git/HEAD").exists();
        let root = real.ancestors().skip(1).find(is_root)?;
        Some(Self { config, relative: slashed(real.strip_prefix(root).ok()?), root: root.into() })
    }

    fn ask(&self, arguments: &[&[&str]]) -> Option<String> {
        let mut git = git(self.config);
        for variable in HOOK_VARIABLES {
            git.env_remove(variable);
        }
        ask(git.current_dir(&self.root).args(arguments.concat()).as_std_mut())
    }

    /// On many disks a name in another case is the same file.
    fn ask_about_it(&self, arguments: &[&[&str]]) -> Option<String> {
        let path = format!(":(literal,icase){}", self.relative);
        self.ask(&[&arguments.concat(), &["--", &path]])
    }

    /// For a question that runs no program, whoever owns the repository's settings.
    fn trusting_owner(&self) -> String {
        format!("safe.directory={}", self.root)
    }

    /// The ids of the contents that git tracks under this path.
    pub fn tracked(&self) -> Option<Vec<String>> {
        let listed =
            self.ask_about_it(&[&["-c", &self.trusting_owner(), "ls-files", "--stage"]])?;
        Some(listed.lines().filter_map(|line| line.split(' ').nth(1).map(Into::into)).collect())
    }

    /// The changes to it that were made in this clone, committed or not, and those that others
    /// made on other branches.
    fn changes(&self, shape: &[&str]) -> Option<(Vec<String>, Vec<String>)> {
        let commits = |walk: &[&str]| {
            let listed = self.ask_about_it(&[walk, &COMMIT_ID, shape])?;
            let commits = listed.split('\0').filter_map(|commit| commit.split_once('\n'));
            Some(commits.map(|(id, change)| (id.to_owned(), change.to_owned())).collect::<Vec<_>>())
        };
        let (own_ids, mut own): (HashSet<_>, Vec<_>) = commits(&OWN_COMMITS)?.into_iter().unzip();
        for diff in [&["diff", "--cached"][..], &["diff"]] {
            own.push(self.ask_about_it(&[diff, shape])?);
        }
        let others = commits(&OTHER_COMMITS)?.into_iter().filter(|(id, _)| !own_ids.contains(id));
        Some((own, others.map(|(_, change)| change).collect()))
    }

    /// Whether all that is under this path was put there in this clone.
    pub fn was_made_here(&self) -> bool {
        let Some(contents) = self.tracked() else { return false };
        let Some((own, others)) = self.changes(&CONTENT_IDS) else { return contents.is_empty() };
        let new_ids =
            own.iter().flat_map(|change| change.lines()).filter_map(|it| it.split(' ').nth(3));
        let own: HashSet<&str> = new_ids.collect();
        let is_own =
            |id: &String| own.contains(id.as_str()) && !others.iter().any(|it| it.contains(id));
        contents.iter().all(is_own) && (!contents.is_empty() || others.is_empty())
    }

    /// Of its lines, `whole`, those that were written in this clone. A change that takes away a
    /// line that `matters` may only have written someone else's again, as when git changes line ends.
    pub fn lines_written_here(
        &self,
        whole: impl FnOnce() -> String,
        matters: impl Fn(&str) -> bool,
    ) -> Vec<String> {
        let Some(contents) = self.tracked() else { return Vec::new() };
        let (own, others) = self.changes(&PLAIN_PATCH).unwrap_or_default();
        let mut lines: Vec<String> = if contents.is_empty() {
            whole().lines().map(Into::into).collect()
        } else {
            own.iter().flat_map(|patch| added(patch, &matters)).map(Into::into).collect()
        };
        let bare = |line: &str| line.trim_start_matches(['+', ' ']).trim_end().to_owned();
        let others = others.iter().flat_map(|patch| patch.lines()).filter(|it| it.starts_with('+'));
        let others: HashSet<String> = others.map(bare).collect();
        lines.retain(|line| !others.contains(&bare(line)));
        lines
    }

    pub fn is_ignored(&self) -> bool {
        self.ask(&[&["check-ignore", "--", &self.relative]]).is_some()
    }

    pub fn is_on_a_branch(&self) -> bool {
        let listed = self.ask(&[&["for-each-ref", "--format=%(refname)", "refs/heads"]]);
        let listed = listed.unwrap_or_default();
        let branches: Vec<&str> = listed.lines().collect();
        !branches.is_empty()
            && self
                .ask_about_it(&[&["grep", "--files-with-matches", "-e", ""], &branches])
                .is_some()
    }

    /// The file that changes whenever git starts or stops tracking anything.
    pub fn index(&self) -> Option<Utf8PathBuf> {
        Some(self.root.join(self.ask(&[&[
            "-c",
            &self.trusting_owner(),
            "rev-parse",
            "--git-path",
            "index",
        ]])?))
    }
}

/// None if the patch is a conflict's, or takes away a line that `matters`.
fn added(patch: &str, matters: impl Fn(&str) -> bool) -> Vec<&str> {
    let lines = || patch.lines().skip_while(|line| !line.starts_with("@@"));
    if lines().any(|line| line.starts_with("@@@") || line.strip_prefix('-').is_some_and(&matters)) {
        return Vec::new();
    }
    lines().filter_map(|line| line.strip_prefix('+')).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_that_rewrites_what_matters_adds_nothing() {
        let patch = |body: &str| format!("diff --git a/l b/l\n--- a/l\n+++ b/l\n{body}");
        assert_eq!(added(&patch("@@ -1,0 +2,2 @@\n+two\n+three"), |_| true), ["two", "three"]);
        let rewritten = patch("@@ -1 +1 @@\n-one\r\n+one");
        assert_eq!(added(&rewritten, |line| line.contains("one")), [""; 0]);
        assert_eq!(added(&rewritten, |line| line.contains("two")), ["one"]);
        assert_eq!(added(&patch("@@@ -1 -1 +1,2 @@@\n+ theirs\n +ours"), |_| true), [""; 0]);
    }
}
