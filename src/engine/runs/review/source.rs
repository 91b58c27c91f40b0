//! Takes a change from git, from a forge or from a diff.

use std::time::Duration;

use camino::Utf8Path;
use serde_json::Value;

use super::select::{reads_as_text, without_nuls};
use crate::base::{limits, text};
use crate::child::{self, ReadOnlyGit};
use crate::engine::{Caller, Error, Result};
use crate::layout::Repository;
use crate::session::format::review::events::{ChangeTaken, FilesIn};
use crate::session::format::review::patch::{self, FilePatch};
use crate::toolbox::View;

const RULES: &str = "REVIEW.md";
const FILES_AT_ONCE: usize = 64;
const GH_PATIENCE: Duration = Duration::from_secs(120);
/// Each undoes a setting that would change the patch.
const PATCH: [&str; 12] = [
    "diff",
    "--patch",
    "--unified=3",
    "--find-renames",
    "--relative",
    "--no-color",
    "--no-ext-diff",
    "--no-textconv",
    "--src-prefix=a/",
    "--dst-prefix=b/",
    "--submodule=short",
    "--ignore-submodules=dirty",
];
const FETCH_MORE: &str =
    "This clone is shallow. Run `git fetch --unshallow`, or check out with `fetch-depth: 0`.";

/// Which change is to be reviewed.
#[derive(Debug, Clone, Default)]
pub enum Source {
    /// New files included.
    #[default]
    Uncommitted,
    Staged,
    /// The commits since the merge base with this one.
    Base(String),
    /// As `Base`, with all that is not committed.
    BaseAndUncommitted(String),
    Commit(String),
    PullRequest(u32),
    Diff(String),
}

/// A change before anything is left out of it.
#[derive(Default)]
pub(super) struct Taken {
    /// Such as `the staged changes`.
    pub name: String,
    /// Only where it is from.
    pub change: ChangeTaken,
    pub patches: Vec<FilePatch>,
    pub untracked: Vec<String>,
    pub rules: Option<String>,
}

pub(super) struct Taker<'a> {
    pub caller: &'a Caller,
    pub view: &'a View,
    /// `None` outside a repository.
    pub git: Option<ReadOnlyGit<'a>>,
}

impl<'a> Taker<'a> {
    pub async fn new(caller: &'a Caller, view: &'a View) -> Result<Self> {
        let git = match Repository::around(&view.root) {
            Some(_) => Some(git_at(view).await?),
            None => None,
        };
        Ok(Self { caller, view, git })
    }

    async fn ask(&self, arguments: &[&str]) -> Result<String> {
        let outside = || {
            Error::Invalid(
                "This folder is in no git repository. Run the review in one, or give it a diff."
                    .into(),
            )
        };
        let said =
            self.git.as_ref().ok_or_else(outside)?.run(arguments).await.map_err(Error::Setup)?;
        Ok(String::from_utf8_lossy(&said).into())
    }

    async fn word(&self, arguments: &[&str]) -> Option<String> {
        Some(self.ask(arguments).await.ok()?.trim().into())
    }

    async fn find(&self, rev: &str) -> Option<String> {
        let id = self
            .word(&[
                "rev-parse",
                "--verify",
                "--quiet",
                "--end-of-options",
                &format!("{}^{{commit}}", rev.trim()),
            ])
            .await;
        id.filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit()))
    }

    async fn is_shallow(&self) -> bool {
        self.word(&["rev-parse", "--is-shallow-repository"]).await.is_some_and(|it| it == "true")
    }

    pub async fn commit(&self, rev: &str) -> Result<String> {
        limits::NAME.check("A commit's name", rev.len())?;
        if let Some(id) = self.find(rev).await {
            return Ok(id);
        }
        self.ask(&["rev-parse", "--git-dir"]).await?;
        let rev = text::one_line(rev, 80);
        let remedy = match self.find(&format!("origin/{rev}")).await {
            Some(_) => format!("Did you mean origin/{rev}?"),
            None if self.is_shallow().await => FETCH_MORE.into(),
            None => "Name one branch, tag or commit.".into(),
        };
        Err(Error::Invalid(format!("`{rev}` is no commit here. {remedy}")))
    }

    async fn empty_tree(&self) -> Result<String> {
        Ok(self.ask(&["hash-object", "-t", "tree", "--stdin"]).await?.trim().into())
    }

    async fn diff(&self, ends: &[&str]) -> Result<Vec<FilePatch>> {
        let mut patches = patch::parse(&self.ask(&[&PATCH, ends, &["--"]].concat()).await?);
        // A setting, an attribute or one NUL makes git call text binary, so those are read again.
        let binary = Vec::from_iter((0..patches.len()).filter(|at| patches[*at].is_binary));
        let mut batches = Vec::from_iter(binary.chunks(FILES_AT_ONCE));
        while let Some((batch, git)) = batches.pop().zip(self.git.as_ref()) {
            let files = batch.iter().map(|at| &patches[*at].file);
            let paths = files.flat_map(|file| file.renamed_from.iter().chain([&file.path]));
            let paths = Vec::from_iter(paths.map(|path| format!(":(literal){path}")));
            let arguments = [
                &PATCH,
                ends,
                &["--text", "--"],
                &Vec::from_iter(paths.iter().map(String::as_str)),
            ];
            let Ok(said) = git.run(&arguments.concat()).await else {
                // It was too much. A file that alone is too much stays binary.
                batches.extend(batch.chunks(batch.len().div_ceil(2)).filter(|_| batch.len() > 1));
                continue;
            };
            for again in patch::parse(&without_nuls(&said)) {
                let text = String::from_iter(again.hunks.iter().map(|hunk| hunk.text.as_str()));
                let at = batch.iter().find(|at| patches[**at].file.path == again.file.path);
                if let Some(at) = at.filter(|_| reads_as_text(&text)) {
                    patches[*at] = again;
                }
            }
        }
        Ok(patches)
    }

    async fn untracked(&self) -> Result<Vec<String>> {
        Ok(self
            .ask(&["ls-files", "-z", "--others", "--exclude-standard"])
            .await?
            .split_terminator('\0')
            .map(Into::into)
            .collect())
    }

    async fn rules_at(&self, commit: &str) -> Option<String> {
        let read = async |path: &str| {
            self.git.as_ref()?.run(&["cat-file", "blob", &format!("{commit}:./{path}")]).await.ok()
        };
        let own = read(RULES).await?;
        // Git keeps a link as the path that it leads to.
        let is_path =
            |it: &&str| !it.contains(char::is_control) && !self.view.is_off_limits((*it).into());
        match str::from_utf8(&own).ok().filter(is_path) {
            Some(path) => self.decoded(read(path).await.unwrap_or(own)),
            None => self.decoded(own),
        }
    }

    fn rules_here(&self) -> Option<String> {
        self.decoded(self.view.read(&self.view.existing(RULES).ok()?).ok()?)
    }

    fn decoded(&self, bytes: Vec<u8>) -> Option<String> {
        let decoded = text::decode_any(&bytes).inspect_err(|_| {
            self.caller.notify(format!("{RULES} is not text, so it is not used."))
        });
        Some(decoded.ok()?.text)
    }

    pub async fn take(&self, source: &Source) -> Result<Taken> {
        let branch = self.word(&["symbolic-ref", "--quiet", "--short", "HEAD"]).await;
        let mut taken = match source {
            Source::Uncommitted => self.uncommitted(FilesIn::WorkingTree).await?,
            Source::Staged => self.uncommitted(FilesIn::Index).await?,
            Source::Base(rev) => self.since(rev, FilesIn::Head).await?,
            Source::BaseAndUncommitted(rev) => self.since(rev, FilesIn::WorkingTree).await?,
            Source::Commit(rev) => self.one_commit(rev).await?,
            Source::PullRequest(number) => return self.pull_request(*number).await,
            Source::Diff(diff) => Taken {
                name: "a diff".into(),
                patches: given(diff)?,
                rules: self.rules_here(),
                ..Taken::default()
            },
        };
        // A CI job checks a pull request out under no branch.
        taken.change.branch =
            branch.or_else(|| Some(self.view.config.env.get("GITHUB_HEAD_REF")?.into()));
        Ok(taken)
    }

    async fn uncommitted(&self, files_in: FilesIn) -> Result<Taken> {
        let head = self.find("HEAD").await;
        let base = match &head {
            Some(head) => head.clone(),
            None => self.empty_tree().await?,
        };
        let (name, patches, untracked) = match files_in {
            FilesIn::Index => {
                ("the staged changes", self.diff(&["--cached", &base]).await?, Vec::new())
            }
            _ => ("what is not committed", self.diff(&[&base]).await?, self.untracked().await?),
        };
        let change = ChangeTaken { base: head.clone(), head, files_in, ..ChangeTaken::default() };
        Ok(Taken { name: name.into(), change, patches, untracked, rules: self.rules_here() })
    }

    async fn since(&self, rev: &str, files_in: FilesIn) -> Result<Taken> {
        let (tip, head) = (self.commit(rev).await?, self.commit("HEAD").await?);
        let Some(base) = self.word(&["merge-base", &tip, &head]).await else {
            let why = if self.is_shallow().await {
                FETCH_MORE
            } else {
                "Name a branch that this one began from."
            };
            return Err(Error::Setup(format!(
                "`{}` and HEAD have no commit in common. {why}",
                text::one_line(rev, 80)
            )));
        };
        let (patches, untracked) = match files_in {
            FilesIn::Head => (self.diff(&[&base, &head]).await?, Vec::new()),
            _ => (self.diff(&[&base]).await?, self.untracked().await?),
        };
        if files_in == FilesIn::Head {
            let edited = self
                .ask(&[
                    "diff",
                    "--numstat",
                    "-z",
                    "--no-renames",
                    "--no-ext-diff",
                    "--no-textconv",
                    "--relative",
                    "--ignore-submodules",
                    "HEAD",
                    "--",
                ])
                .await?;
            let mut edited =
                edited.split_terminator('\0').filter_map(|line| line.splitn(3, '\t').nth(2));
            if edited.any(|path| self.view.store_of(Utf8Path::new(path)).is_none()) {
                self.caller.notify("What is not committed is not reviewed. To take it in, add `uncommitted` (--uncommitted).");
            }
        }
        let change =
            ChangeTaken { base: Some(base), head: Some(head), files_in, ..ChangeTaken::default() };
        Ok(Taken {
            name: format!("the changes since {}", rev.trim()),
            change,
            patches,
            untracked,
            rules: self.rules_at(&tip).await,
        })
    }

    /// Or a range, `A..B`.
    async fn one_commit(&self, rev: &str) -> Result<Taken> {
        let (first, last) = rev
            .split_once("..")
            .map_or((None, rev), |(first, last)| (Some(first), last.trim_start_matches('.')));
        let head =
            self.commit(if last.is_empty() && first.is_some() { "HEAD" } else { last }).await?;
        let parent = match first {
            Some(first) => {
                let base = self.word(&["merge-base", &self.commit(first).await?, &head]).await;
                Some(base.ok_or_else(|| {
                    Error::Setup(format!(
                        "The ends of `{}` have no commit in common. Name one commit.",
                        text::one_line(rev, 100)
                    ))
                })?)
            }
            None => self.find(&format!("{head}^")).await,
        };
        let base = match &parent {
            Some(parent) => parent.clone(),
            // At a shallow clone's edge, git would show every file as new.
            None if self
                .ask(&["cat-file", "commit", &head])
                .await?
                .lines()
                .nth(1)
                .is_some_and(|it| it.starts_with("parent ")) =>
            {
                return Err(Error::Setup(format!(
                    "The parent of {head:.12} is missing. {FETCH_MORE}"
                )));
            }
            None => self.empty_tree().await?,
        };
        let name = if first.is_some() {
            format!("the commits {base:.12}..{head:.12}")
        } else {
            format!("the commit {head:.12}")
        };
        let patches = self.diff(&[&base, &head]).await?;
        let change = ChangeTaken {
            base: parent,
            head: Some(head),
            files_in: FilesIn::Head,
            ..ChangeTaken::default()
        };
        Ok(Taken { name, change, patches, rules: self.rules_at(&base).await, ..Taken::default() })
    }

    async fn gh(&self, arguments: &[&str]) -> Result<String> {
        let config = &self.view.config;
        let missing = || {
            Error::Setup("A pull request is fetched with `gh`, which is not installed. Install it, or check the branch out and give `base` (--base).".into())
        };
        let mut gh = child::command(config, &child::find(config, "gh").ok_or_else(missing)?);
        gh.args(arguments).env("NO_COLOR", "1").env("GH_PROMPT_DISABLED", "1");
        let finished = child::run(gh, &[], None, tokio::time::Instant::now() + GH_PATIENCE).await;
        match finished.map_err(|error| Error::Setup(format!("gh cannot be run: {error}.")))? {
            done if done.status.success() && !done.stdout.overflowed => {
                Ok(String::from_utf8_lossy(&done.stdout.bytes).into())
            }
            done => Err(Error::Setup(format!(
                "gh did not give the pull request: {}. Check its number, and `gh auth status`.",
                text::one_line(&String::from_utf8_lossy(&done.stderr.bytes), 400)
                    .trim_end_matches('.')
            ))),
        }
    }

    async fn pull_request(&self, number: u32) -> Result<Taken> {
        self.caller.require_local("review a pull request by its number")?;
        let number = number.to_string();
        let patches = given(&self.gh(&["pr", "diff", &number]).await?)?;
        let facts = self
            .gh(&["pr", "view", &number, "--json", "baseRefName,baseRefOid,headRefName,headRefOid"])
            .await;
        let facts: Value =
            facts.ok().and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
        let fact = |name: &str| facts[name].as_str().map(|it| text::one_line(it, 200));
        let mut base = None;
        for name in [fact("baseRefOid"), fact("baseRefName").map(|it| format!("origin/{it}"))]
            .into_iter()
            .flatten()
        {
            base = match base {
                None => self.find(&name).await,
                found => found,
            };
        }
        let head = fact("headRefOid").filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit()));
        if base.is_none() || self.find(head.as_deref().unwrap_or("")).await.is_none() {
            self.caller.notify(format!("This clone lacks the pull request's commits, so seats have little but its diff. `gh pr checkout {number}` fetches them."));
        }

        let rules = match &base {
            Some(base) => self.rules_at(base).await,
            None => None,
        };
        let change = ChangeTaken {
            base: fact("baseRefOid"),
            head,
            files_in: FilesIn::Head,
            branch: fact("headRefName"),
            ..ChangeTaken::default()
        };
        Ok(Taken {
            name: format!("pull request {number}"),
            change,
            patches,
            rules,
            ..Taken::default()
        })
    }
}

/// In the hook of a `git commit --all`, what is staged is in an index of its own.
pub(super) async fn git_at(view: &View) -> Result<ReadOnlyGit<'_>> {
    let mut git = ReadOnlyGit::at(&view.config, &view.root).await.map_err(Error::Setup)?;
    let folder_of = |index: &str| {
        Utf8Path::new(index).parent().filter(|it| it.is_absolute())?.canonicalize_utf8().ok()
    };
    let own =
        Repository::around(&view.root).and_then(|it| it.here.git_folder.canonicalize_utf8().ok());
    git.index = view
        .config
        .env
        .get("GIT_INDEX_FILE")
        .filter(|index| own.is_some() && folder_of(index) == own);
    Ok(git)
}

fn given(diff: &str) -> Result<Vec<FilePatch>> {
    // As from `git diff --color`.
    let plain: String = diff
        .split_inclusive('\n')
        .map(|line| anstream::adapter::strip_str(line).to_string())
        .collect();
    let patches = patch::parse(&plain);
    if patches.is_empty() && !diff.trim().is_empty() {
        return Err(Error::Invalid(
            "That is no unified diff. Give what `git diff` or `diff -u` prints.".into(),
        ));
    }
    Ok(patches)
}
