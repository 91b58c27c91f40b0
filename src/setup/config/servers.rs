//! The MCP servers that the user may lend to seats, from `[mcp.NAME]` in `config.toml`.

use std::time::Duration;

use toml_edit::{Item, TableLike};

use super::endpoints::{as_written, check_keys, is_variable_name, text_in};

/// What `--tools` calls our own tools, and no tools.
pub const READ: &str = "read";
pub const NONE: &str = "none";
/// The server that the `browser_*` tools use. It need lend seats nothing.
pub const BROWSER: &str = "browser";
const KEYS: [&str; 9] =
    ["command", "args", "cwd", "env", "url", "key_env", "tools", "timeout_seconds", "hub"];
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
/// With `__` and a tool's name it must fit a vendor's 64 characters.
const NAME_CHARS: usize = 24;

/// One table under `[mcp]`.
#[derive(Debug, Clone)]
pub struct McpServer {
    pub launch: Launch,
    /// The only ones that seats may call.
    pub tools: Vec<String>,
    /// For its start, and for each call.
    pub timeout: Duration,
    /// Callers over HTTP may have it too.
    pub is_on_hub: bool,
}

#[derive(Debug, Clone)]
pub enum Launch {
    /// `env` has the names of the variables that it gets.
    Program {
        command: String,
        args: Vec<String>,
        cwd: Option<String>,
        env: Vec<String>,
    },
    Http {
        url: url::Url,
        key_env: Option<String>,
    },
}

impl McpServer {
    pub(super) fn read(name: &str, entry: &Item) -> Result<Self, String> {
        check_name(name)?;
        if [READ, NONE].contains(&name) {
            return Err("that name is taken, so choose another".into());
        }
        let table = entry
            .as_table_like()
            .ok_or("it must be a table, with `command` or `url`, and `tools`")?;
        check_keys(table, &KEYS)?;
        let tools = list_in(table, "tools")?;
        if tools.is_empty() && name != BROWSER {
            return Err("it needs `tools`, the list of its tools that seats may call".into());
        }
        let timeout = number_in(table, "timeout_seconds", 86_400)?
            .map_or(DEFAULT_TIMEOUT, Duration::from_secs);
        Ok(Self { launch: Launch::read(table)?, tools, timeout, is_on_hub: is_on_hub(table)? })
    }

    /// The variables whose values must reach no log.
    pub(super) fn secret_variables(&self) -> Vec<&String> {
        const SIGNS: [&str; 7] = ["KEY", "TOKEN", "SECRET", "PASS", "AUTH", "CREDENTIAL", "COOKIE"];
        let is_secret =
            |name: &&String| SIGNS.iter().any(|sign| name.to_uppercase().contains(sign));
        match &self.launch {
            Launch::Program { env, .. } => env.iter().filter(is_secret).collect(),
            Launch::Http { key_env, .. } => key_env.iter().collect(),
        }
    }
}

impl Launch {
    fn read(table: &dyn TableLike) -> Result<Self, String> {
        // A value is left out of the error, in case it is the key itself.
        const BY_NAME: &str = "`env` and `key_env` take the names of variables, as in env = [\"GITHUB_TOKEN\"], and no values";
        let env = list_in(table, "env").map_err(|_| BY_NAME)?;
        let key_env = text_in(table, "key_env")?;
        if !env.iter().chain(&key_env).all(|name| is_variable_name(name)) {
            return Err(BY_NAME.into());
        }
        let (args, cwd) = (list_in(table, "args")?, text_in(table, "cwd")?);
        match (text_in(table, "command")?, text_in(table, "url")?) {
            (Some(_), None) if key_env.is_some() => {
                Err("`key_env` goes with `url`, so name it in `env`".into())
            }
            (Some(command), None) => Ok(Self::Program { command, args, cwd, env }),
            (None, Some(_)) if !(env.is_empty() && args.is_empty() && cwd.is_none()) => {
                Err("`args`, `cwd` and `env` go with `command`. For a bearer token, use `key_env`"
                    .into())
            }
            (None, Some(url)) => {
                let url = url::Url::parse(&url)
                    .ok()
                    .filter(|url| ["http", "https"].contains(&url.scheme()));
                Ok(Self::Http {
                    url: url.ok_or("`url` must start with http:// or https://")?,
                    key_env,
                })
            }
            _ => Err("it needs either `command` or `url`".into()),
        }
    }
}

pub(super) fn check_name(name: &str) -> Result<(), String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    if name.len() <= NAME_CHARS
        && name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(is_plain)
    {
        return Ok(());
    }
    Err(format!(
        "a name has up to {NAME_CHARS} letters, digits, `-` and `_`, and starts with a letter"
    ))
}

pub(super) fn is_on_hub(table: &dyn TableLike) -> Result<bool, &'static str> {
    table.get("hub").map_or(Some(false), Item::as_bool).ok_or("`hub` must be true or false")
}

pub(super) fn number_in(
    table: &dyn TableLike,
    key: &str,
    most: u64,
) -> Result<Option<u64>, String> {
    let number = |item| as_written(item).parse().ok().filter(|it| (1..=most).contains(it));
    table
        .get(key)
        .map(|item| {
            number(item).ok_or_else(|| format!("`{key}` must be a whole number from 1 to {most}"))
        })
        .transpose()
}

pub(super) fn list_in(table: &dyn TableLike, key: &str) -> Result<Vec<String>, String> {
    let Some(item) = table.get(key) else { return Ok(Vec::new()) };
    let text = |value: &toml_edit::Value| {
        value.as_str().map(Into::into).or(value.as_integer().map(|it| it.to_string()))
    };
    let texts = item.as_array().and_then(|items| items.iter().map(text).collect());
    texts.ok_or_else(|| format!("`{key}` must be a list of texts, such as [\"one\", \"two\"]"))
}
