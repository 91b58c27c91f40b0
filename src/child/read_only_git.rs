//! Git for a seat or a review. It writes nothing, fetches nothing, and starts no program that a setting names,
//! as long as each command is told to use no text conversion, external diff or signature check.

use std::time::Duration;

use camino::Utf8Path;

use super::git::{HOOK_VARIABLES, git};

use crate::setup::config::Config;

pub struct ReadOnlyGit<'a> {
    config: &'a Config,
    folder: &'a Utf8Path,
    settings: Vec<(String, &'static str)>,
    /// In place of the repository's own.
    pub index: Option<&'a str>,
}

impl<'a> ReadOnlyGit<'a> {
    const PATIENCE: Duration = Duration::from_secs(60);
    const SETTINGS: [(&'static str, &'static str); 7] = [
        ("core.hooksPath", "/dev/null"),
        ("core.quotePath", "false"),
        ("diff.autoRefreshIndex", "false"),
        ("diff.orderFile", "/dev/null"),
        ("log.follow", "false"),
        ("mailmap.file", "/dev/null"),
        ("protocol.allow", "never"),
    ];

    pub async fn at(config: &'a Config, folder: &'a Utf8Path) -> Result<Self, String> {
        let settings = Self::SETTINGS.map(|(name, value)| (name.into(), value)).into();
        let mut git = Self { config, folder, settings, index: None };
        // No switch turns filters off, and git runs them on any file that it compares.
        let names = git.run(&["config", "--list", "--name-only", "-z"]).await?;
        let names = String::from_utf8(names).map_err(|_| "Git's settings are not UTF-8.")?;
        for (filter, _) in names
            .split('\0')
            .filter(|it| it.starts_with("filter."))
            .filter_map(|it| it.rsplit_once('.'))
        {
            let off = [("clean", ""), ("smudge", ""), ("process", ""), ("required", "false")];
            git.settings.extend(off.map(|(name, value)| (format!("{filter}.{name}"), value)));
        }
        Ok(git)
    }

    /// What it prints, or why it failed.
    pub async fn run(&self, arguments: &[&str]) -> Result<Vec<u8>, String> {
        self.run_with(arguments, &[]).await
    }

    pub async fn run_with(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>, String> {
        let mut git = git(self.config);
        for variable in HOOK_VARIABLES {
            git.env_remove(variable);
        }
        git.envs([("GIT_NO_LAZY_FETCH", "1"), ("GIT_ALLOW_PROTOCOL", "")]);
        // Unlike `-c`, these take a name with `=` in it.
        git.env("GIT_CONFIG_COUNT", self.settings.len().to_string());
        for (index, (name, value)) in self.settings.iter().enumerate() {
            git.env(format!("GIT_CONFIG_KEY_{index}"), name)
                .env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        // A setting could put the working tree anywhere.
        let top = self.folder.ancestors().find(|it| it.join(".git").exists());
        git.current_dir(self.folder)
            .env("GIT_WORK_TREE", top.ok_or("The project is not in a git repository.")?);
        git.env_remove("GIT_DIFF_OPTS").envs(self.index.iter().map(|it| ("GIT_INDEX_FILE", it)));
        git.arg("--no-pager").args(arguments);
        let finished =
            super::run(git, input, None, tokio::time::Instant::now() + Self::PATIENCE).await;
        match finished.map_err(|error| format!("Git cannot be run: {error}."))? {
            done if done.is_late => Err("Git took too long. Ask for less at a time.".into()),
            done if done.stdout.overflowed => {
                Err("Git's answer is over 16 MiB. Ask for less at a time.".into())
            }
            done if done.status.success() => Ok(done.stdout.bytes),
            done => {
                let said =
                    String::from_utf8_lossy(&done.stderr.bytes).replace(self.folder.as_str(), ".");
                Err(format!("Git says: {}", crate::base::text::one_line(&said, 300)))
            }
        }
    }
}
