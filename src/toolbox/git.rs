//! Read-only git. It shows only what [`View`] would, and no setting of the repository's runs a program.

use camino::Utf8Path;

use super::own::Job;
use super::view::View;
use super::{files, page, without_secrets};
use crate::base::text;
use crate::child::ReadOnlyGit;
use crate::layout::STORE_FOLDERS;
use crate::model::ToolResult;
use crate::setup::config::slashed;

/// One file to a section, under a header that has its path twice.
const PATCH: &[&str] = &[
    "--patch",
    "--no-color",
    "--no-ext-diff",
    "--no-textconv",
    "--no-renames",
    "--relative",
    "--src-prefix=a/",
    "--dst-prefix=b/",
    "--ignore-submodules=all",
];
const COMMITS: &[&str] =
    &["--no-color", "--no-show-signature", "--no-notes", "--no-mailmap", "--date=short"];
const SECTION: &str = "diff --git ";
const MOST_COMMITS: usize = 1000;
const NAMED_UNTRACKED: usize = 50;

struct Git<'a> {
    job: &'a Job,
    git: ReadOnlyGit<'a>,
}

pub async fn run(name: &str, job: &Job) -> Result<ToolResult, String> {
    let git = Git { job, git: ReadOnlyGit::at(&job.view.config, &job.view.root).await? };
    let path = slashed(&job.view.named(job.arguments.path())?);
    let said = match name {
        "git_diff" => git.diff(&path).await?,
        "git_log" => git.log(&path).await?,
        "git_blame" => return git.blame(&path).await,
        _ if path.is_empty() => git.show_commit().await?,
        _ => return git.show_file(&path).await,
    };
    let said = without_secrets(&job.view.config, &said);
    Ok(ToolResult::text(page::from_offset(said.lines(), job.arguments.offset(), job.room)))
}

impl Git<'_> {
    async fn text(&self, arguments: &[&[&str]]) -> Result<String, String> {
        Ok(String::from_utf8_lossy(&self.git.run(&arguments.concat()).await?).into())
    }

    /// Only a commit, since the name of a tree or a blob would get past the check of paths.
    async fn commit(&self, given: &str) -> Result<String, String> {
        let name =
            format!("{}^{{commit}}", if given.trim().is_empty() { "HEAD" } else { given.trim() });
        let id =
            self.text(&[&["rev-parse", "--verify", "--quiet", "--end-of-options", &name]]).await;
        let id = id.ok().filter(|id| {
            !given.contains(':') && id.trim().bytes().all(|it| it.is_ascii_hexdigit())
        });
        id.map(|id| id.trim().into()).ok_or_else(|| {
            format!("`{}` is no commit. Give a branch, a tag or an id from git_log, and a file as `path`.", name.trim_end_matches("^{commit}"))
        })
    }

    /// One commit, or the two ends of a range with its dots.
    async fn revisions(&self) -> Result<String, String> {
        let given = self.job.arguments.text("rev").unwrap_or_default();
        match ["...", ".."].into_iter().find_map(|dots| Some((dots, given.split_once(dots)?))) {
            Some((dots, (from, to))) => {
                Ok(format!("{}{dots}{}", self.commit(from).await?, self.commit(to).await?))
            }
            None => self.commit(given).await,
        }
    }

    async fn rev(&self) -> Result<String, String> {
        self.commit(self.job.arguments.text("rev").unwrap_or_default()).await
    }

    async fn diff(&self, path: &str) -> Result<String, String> {
        let (revisions, paths) = (self.revisions().await?, pathspecs(path));
        let paths = paths.each_ref().map(String::as_str);
        let mut said =
            visible(&self.job.view, &self.text(&[&["diff"], PATCH, &[&revisions], &paths]).await?);
        if !revisions.contains("..") {
            let listed =
                self.text(&[&["ls-files", "-z", "--others", "--exclude-standard"], &paths]).await?;
            let mut checker = self.job.view.checker();
            let untracked: Vec<&str> = listed
                .split_terminator('\0')
                .filter(|it| checker.allows(it))
                .take(NAMED_UNTRACKED)
                .collect();
            if !untracked.is_empty() {
                said = format!(
                    "New files that git does not track yet: {}\n{said}",
                    untracked.join(", ")
                );
            }
        }
        Ok(if said.is_empty() { "Nothing differs.".into() } else { said })
    }

    async fn log(&self, path: &str) -> Result<String, String> {
        let most = format!(
            "--max-count={}",
            self.job.arguments.offset().saturating_add(MOST_COMMITS).min(i32::MAX as usize)
        );
        let (revisions, [dashes, path, _]) = (self.revisions().await?, pathspecs(path));
        self.text(&[
            &["log", "--no-patch", "--format=%h %ad %an: %s", &most],
            COMMITS,
            &[&revisions, &dashes, &path],
        ])
        .await
    }

    async fn show_commit(&self) -> Result<String, String> {
        let (id, paths) = (self.rev().await?, pathspecs(""));
        let head = self
            .text(&[
                &["log", "--max-count=1", "--no-patch", "--format=commit %H%n%ad %an%n%n%B"],
                COMMITS,
                &[&id, "--"],
            ])
            .await?;
        let show = ["show", "--format=", "--diff-merges=first-parent"];
        let patch = self
            .text(&[&show, COMMITS, PATCH, &[&id], &paths.each_ref().map(String::as_str)])
            .await?;
        Ok(head + &visible(&self.job.view, &patch))
    }

    async fn show_file(&self, path: &str) -> Result<ToolResult, String> {
        let bytes =
            self.git.run(&["cat-file", "blob", &format!("{}:./{path}", self.rev().await?)]).await;
        files::content(
            self.job,
            path,
            &bytes.map_err(|_| format!("{path} is no file in that commit."))?,
        )
    }

    async fn blame(&self, path: &str) -> Result<ToolResult, String> {
        let rev = match self.job.arguments.text("rev") {
            Some(_) => Some(self.rev().await?),
            // Git reads the file itself then, and the way to it may have a link.
            None => self.job.view.existing(path).map(|_| None)?,
        };
        let blame = ["blame", "--no-textconv", "--no-ignore-revs-file", "-s", "--line-porcelain"];
        let said = self.text(&[&blame, rev.as_deref().as_slice(), &["--", path]]).await?;
        let (marks, lines) = read_blame(&said);
        let lines = without_secrets(&self.job.view.config, &lines);
        let whole: String = marks
            .iter()
            .zip(lines.lines())
            .flat_map(|(mark, line)| [mark, " | ", line, "\n"])
            .collect();
        page::numbered(&whole, self.job.arguments.lines(), self.job.room).map(ToolResult::text)
    }
}

/// The store is left out here too, since its logs could fill the whole answer.
fn pathspecs(path: &str) -> [String; 3] {
    let path = if path.is_empty() { ".".into() } else { format!(":(literal){path}") };
    ["--".into(), path, format!(":(exclude){}", STORE_FOLDERS[0])]
}

/// The sections of a patch whose files may be seen.
fn visible(view: &View, patch: &str) -> String {
    let (mut checker, mut is_shown, mut hidden) = (view.checker(), false, 0);
    let lines = patch.split_inclusive('\n').filter(|line| {
        if let Some(header) = line.strip_prefix(SECTION) {
            is_shown = path_in(header.trim_end_matches('\n'))
                .is_some_and(|path| checker.allows(path.as_str()));
            hidden += usize::from(!is_shown);
        } else if line.starts_with("diff ") {
            is_shown = false;
        }
        is_shown
    });
    let shown: String = lines.collect();
    if hidden == 0 {
        shown
    } else {
        format!("[Left out as off limits: {}.]\n{shown}", text::counted(hidden, "file"))
    }
}

/// `None` for a name so odd that git puts it in quotes.
fn path_in(header: &str) -> Option<&Utf8Path> {
    let (old, new) = header.split_at_checked(header.len() / 2)?;
    old.strip_prefix("a/").filter(|path| new.strip_prefix(" b/") == Some(path)).map(Into::into)
}

/// For each line its commit, day and author, and the text of all.
fn read_blame(porcelain: &str) -> (Vec<String>, String) {
    let (mut marks, mut lines) = (Vec::new(), String::new());
    let (mut commit, mut author, mut day) = (None, "", String::new());
    for line in porcelain.split_terminator('\n') {
        if let Some(content) = line.strip_prefix('\t') {
            marks.push(format!(
                "{:.8} {day} {}",
                commit.take().unwrap_or(""),
                text::one_line(author, 40)
            ));
            lines.extend([content, "\n"]);
        } else if commit.is_none() {
            commit = Some(line);
        } else if let Some(name) = line.strip_prefix("author ") {
            author = name;
        } else if let Some(Ok(seconds)) = line.strip_prefix("author-time ").map(str::parse::<i64>) {
            day = crate::base::time::Time::from_millis(seconds.saturating_mul(1000)).day();
        }
    }
    (marks, lines)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_names_one_path_or_none() {
        assert_eq!(path_in("a/my b/x.rs b/my b/x.rs"), Some("my b/x.rs".into()));
        assert_eq!(path_in("a/.env b/note"), None);
        assert_eq!(path_in(r#""a/x\t.env" "b/x\t.env""#), None);
    }
}
