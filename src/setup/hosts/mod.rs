//! How each MCP host's configuration names a server. Its file is edited so that all else in it stays.

mod json;
mod toml;

use camino::{Utf8Path, Utf8PathBuf};

use super::config::Config;

/// The name of the server that roundtable replaces, so that permission rules for that still hold.
const SERVER: &str = "agent-roundtable";
pub const TOOLSETS: &str = "ROUNDTABLE_TOOLSETS";
/// A blocking call may run many turns.
const TIMEOUT_SECONDS: i64 = 3600;

/// A program that starts MCP servers, and that `init` can register us with.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Host {
    Claude,
    Codex,
    Gemini,
    Cursor,
    Vscode,
    Opencode,
    Zed,
    ClaudeDesktop,
}

/// How a host is to start the server.
#[derive(Debug, Clone, Default)]
pub struct ServerCommand {
    pub command: String,
    /// Each flag with its value.
    pub flags: Vec<(&'static str, String)>,
    /// `None` leaves an entry's own alone.
    pub toolsets: Option<String>,
    /// Codex is to run every tool unasked.
    pub allows_calls: bool,
}

/// What a host's file says of the server already.
pub struct Entry {
    /// Its command, and then its arguments.
    words: Vec<String>,
    pub toolsets: Option<String>,
    /// Where it is started.
    folder: Option<String>,
}

/// What an entry's command line starts.
#[derive(Debug, PartialEq, Eq)]
enum Starts {
    Roundtable,
    /// As in `op run -- roundtable serve`, or `./roundtable.sh`.
    Wrapper,
    /// As in `sh -c "exec roundtable serve"`.
    ShellCommand,
    OtherProgram,
}

impl Starts {
    fn of(words: &[String]) -> Self {
        let in_shell = words.iter().flat_map(|it| it.split([' ', '\t', '\n', ';', '&', '"', '\'']));
        match words {
            [program, ..] if is_roundtable(program) => Self::Roundtable,
            [script, ..] if Utf8Path::new(script).file_stem() == Some("roundtable") => {
                Self::Wrapper
            }
            _ if has_server(words.iter().map(String::as_str)) => Self::Wrapper,
            _ if has_server(in_shell.filter(|it| !it.is_empty())) => Self::ShellCommand,
            _ => Self::OtherProgram,
        }
    }
}

impl ServerCommand {
    /// The command and its arguments. An entry that starts roundtable already keeps its arguments,
    /// such as `--agent`, and any program that it is started through.
    fn words<'a>(&'a self, old: &'a [String]) -> Result<(&'a str, Vec<String>), String> {
        let (command, mut args) = match (Starts::of(old), old, self.flags.first()) {
            (Starts::ShellCommand, _, Some((flag, _))) => {
                return Err(format!(
                    "its entry is a shell command, which {flag} cannot be added to"
                ));
            }
            (Starts::Roundtable, [_, args @ ..], _) => (self.command.as_str(), args.to_vec()),
            (Starts::Wrapper | Starts::ShellCommand, [wrapper, args @ ..], _) => {
                (wrapper.as_str(), args.to_vec())
            }
            _ => (self.command.as_str(), vec!["serve".into()]),
        };
        for (flag, value) in &self.flags {
            args.retain(|arg| !arg.starts_with(&format!("{flag}=")));
            if *flag == "--project" && !args.iter().any(|arg| arg == "serve") {
                args.push("serve".into());
            }
            let at = args.iter().position(|arg| arg == flag).unwrap_or(args.len());
            args.splice(at..args.len().min(at + 2), [(*flag).into(), value.clone()]);
        }
        Ok((command, args))
    }
}

fn is_roundtable(program: &str) -> bool {
    let name = Utf8Path::new(program).file_name().unwrap_or_default().to_lowercase();
    name == "roundtable" || name == "roundtable.exe"
}

/// A folder may have that name too, as in `npm --prefix /opt/roundtable start`.
fn has_server<'a>(words: impl Iterator<Item = &'a str>) -> bool {
    let words = Vec::from_iter(words.chain(["serve"]));
    words.windows(2).any(|it| is_roundtable(it[0]) && (it[1] == "serve" || it[1].starts_with('-')))
}

impl Entry {
    /// What its user should know, now that `init` has made `new` of it.
    pub fn notice_of_change(&self, new: &Self) -> Option<String> {
        let line = self.words.join(" ");
        if self.words.first()? == new.words.first()? {
            return (Starts::of(&self.words) != Starts::Roundtable)
                .then(|| format!("seems to start roundtable already, and keeps `{line}`."));
        }
        let folder = self.folder.iter().map(|folder| {
            format!(" It keeps its `cwd`, {folder}. Remove that unless it is this project.")
        });
        Some(format!("no longer starts `{line}`.{}", String::from_iter(folder)))
    }
}

impl Host {
    /// `None` if it is one of the user's own, and they have no home folder.
    pub fn file(self, Config { places, env, .. }: &Config) -> Option<Utf8PathBuf> {
        let with_comments = "opencode.jsonc";
        Some(places.project.join(match self {
            Self::Claude => ".mcp.json",
            Self::Codex => ".codex/config.toml",
            Self::Gemini => ".gemini/settings.json",
            Self::Cursor => ".cursor/mcp.json",
            Self::Vscode => ".vscode/mcp.json",
            Self::Opencode if places.project.join(with_comments).exists() => with_comments,
            Self::Opencode => "opencode.json",
            Self::Zed => ".zed/settings.json",
            Self::ClaudeDesktop => {
                let settings = match cfg!(target_os = "macos") {
                    true => env.home()?.join("Library/Application Support"),
                    false => env.config_folder()?.parent()?.into(),
                };
                return Some(settings.join("Claude/claude_desktop_config.json"));
            }
        }))
    }

    /// Any other has one file for all projects, and starts servers in no project and with no `PATH`.
    pub fn has_projects(self) -> bool {
        self != Self::ClaudeDesktop
    }

    pub fn next_step(self) -> &'static str {
        match self {
            Self::Claude => "Start claude here, and approve the server.",
            Self::Codex => "Start codex here, and trust the project.",
            Self::Gemini => {
                "Start gemini here, and trust the folder. It hides keys from servers, so put \
                 them in roundtable's .env."
            }
            Self::Cursor => {
                "Enable the server in Cursor's settings. It has no setting for long calls, so \
                 ask for `background`."
            }
            Self::Vscode => "Open this folder in VS Code, and trust the server when it asks.",
            Self::Opencode => "Start opencode here.",
            Self::Zed => "Open this folder in Zed, and trust the project.",
            Self::ClaudeDesktop => {
                "Restart Claude Desktop. It has one entry for all projects, which now serves this \
                 one. It passes on no keys, so put them in roundtable's .env."
            }
        }
    }

    /// `None` too if the file cannot be read.
    pub fn entry(self, text: &str) -> Option<Entry> {
        if self == Self::Codex { toml::entry(text) } else { json::entry(text, self) }
    }

    /// The file's new text, or what is wrong with the old. A timeout that is there stays.
    pub fn register(self, old: &str, server_command: &ServerCommand) -> Result<String, String> {
        if self == Self::Codex {
            toml::register(old, server_command)
        } else {
            json::register(old, server_command, self)
        }
    }

    /// A file of the same version as `old`, with only the entry in it.
    pub fn register_alone(self, old: &str, wanted: &ServerCommand) -> Result<String, String> {
        let kept = self.entry(old).and_then(|entry| entry.toolsets);
        let wanted = ServerCommand { toolsets: wanted.toolsets.clone().or(kept), ..wanted.clone() };
        self.register(json::emptied(old, self), &wanted)
    }

    /// What its user needs to know of calls that nobody is there to approve.
    pub fn advice_on_approval(self, text: &str) -> Option<String> {
        (self == Self::Codex && !toml::allows_calls(text)).then(|| {
            format!(
                "`codex exec` cancels each call that spends, since nobody can approve it. To \
                 allow them all, run this again with --allow-calls, which writes `{} = \
                 \"approve\"`.",
                toml::APPROVAL
            )
        })
    }
}

fn is_remote() -> String {
    format!("its `{SERVER}` is a server at a URL")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_roundtable_run_as_a_server_counts_as_started() {
        for (line, starts) in [
            ("/opt/my tools/roundtable|serve", Starts::Roundtable),
            ("Roundtable.EXE", Starts::Roundtable),
            ("op|run|--|roundtable|serve", Starts::Wrapper),
            ("./roundtable.sh", Starts::Wrapper),
            ("docker|run|-i|roundtable", Starts::Wrapper),
            ("nice|roundtable|--agent|qa", Starts::Wrapper),
            ("bash|-c|. ~/.keys&&roundtable  serve --agent qa", Starts::ShellCommand),
            ("sh|-c|exec \"$HOME/bin/roundtable\" serve", Starts::ShellCommand),
            ("npm|--prefix|/opt/roundtable|start", Starts::OtherProgram),
            ("sh|-c|cd /opt/roundtable && npm start", Starts::OtherProgram),
            ("node|/opt/agent-roundtable/roundtable.js", Starts::OtherProgram),
            ("", Starts::OtherProgram),
        ] {
            assert_eq!(
                Starts::of(&Vec::from_iter(line.split('|').map(Into::into))),
                starts,
                "{line}"
            );
        }
    }
}
