//! What git knows of a file: whether it tracks it, and what was committed in this clone.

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
    r"--grep-reflog=^commit( \(initial\))?: ",
    "--no-show-signature",
];
const PLAIN_PATCH: [&str; 6] =
    ["--patch", "--unified=0", "--text", "--no-color", "--no-ext-diff", "--no-textconv"];
/// A git hook has these set, for a repository that may be another.
const HOOK_VARIABLES: [&str; 4] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX"];

fn git(config: &Config) -> tokio::process::Command {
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

    /// The ids of the contents that git tracks under this path.
    pub fn tracked(&self) -> Option<Vec<String>> {
        let listed = self.ask_about_it(&[&["ls-files", "--stage"]])?;
        Some(listed.lines().filter_map(|line| line.split(' ').nth(1).map(Into::into)).collect())
    }

    /// Whether a commit made in this clone gave each of these contents to a file under this path.
    pub fn were_committed_here(&self, contents: &[String]) -> bool {
        let changes = self.ask_about_it(&[&OWN_COMMITS, &["--format=", "--raw", "--no-abbrev"]]);
        let changes = changes.unwrap_or_default();
        let own: std::collections::HashSet<&str> =
            changes.lines().filter_map(|line| line.split(' ').nth(3)).collect();
        contents.iter().all(|content| own.contains(content.as_str()))
    }

    /// The lines that were appended to a tracked file in this clone, committed or not.
    pub fn lines_added_here(&self) -> Option<Vec<String>> {
        let committed = self.ask_about_it(&[&OWN_COMMITS, &["--format="], &PLAIN_PATCH])?;
        let uncommitted = self.ask_about_it(&[&["diff"], &PLAIN_PATCH])?;
        Some([committed, uncommitted].iter().flat_map(|patches| appended(patches)).collect())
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
        Some(self.root.join(self.ask(&[&["rev-parse", "--git-path", "index"]])?))
    }
}

/// A log only grows. A patch that also takes lines away, as when git changes their ends, may only
/// have written someone else's again.
fn appended(patches: &str) -> Vec<String> {
    let lines_of = |patch: &str| {
        let lines: Vec<&str> = patch.lines().skip_while(|line| !line.starts_with("@@")).collect();
        let only_grows = lines.iter().all(|line| line.starts_with("@@ ") || line.starts_with('+'));
        let added = lines.into_iter().filter_map(|line| line.strip_prefix('+'));
        added.filter(|_| only_grows).map(String::from).collect::<Vec<_>>()
    };
    patches.split("\ndiff --").flat_map(lines_of).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_patch_that_takes_nothing_away_has_appended_lines() {
        let patch = |body: &str| format!("diff --git a/l b/l\n--- a/l\n+++ b/l\n{body}");
        let grown = patch("@@ -1,0 +2,2 @@\n+two\n+three");
        let rewritten = patch("@@ -1 +1 @@\n-one\r\n+one");
        let conflicted = "diff --cc l\n--- a/l\n+++ b/l\n@@@ -1 -1 +1,2 @@@\n+ theirs\n +ours";
        let all = [&rewritten, &grown, conflicted, &grown].join("\n");
        assert_eq!(appended(&all), ["two", "three", "two", "three"]);
    }
}
