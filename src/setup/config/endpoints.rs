//! The user's own endpoints, aliases, MCP servers and connections, from `config.toml`. It is never read from a project,
//! since it says where text and keys go.

use camino::Utf8PathBuf;
use toml_edit::{DocumentMut, Item, TableLike};

use super::connections::{Connection, Database, Declared, Location, SshHost, Target};
use super::{Env, McpServer, Secrets};
use crate::base::{limits, text};
use crate::model::registry::Api;
use crate::model::{OWN_APIS, Provider, Tuning, is_same_name};
use crate::os::disk::{self, ReadError};
use crate::session::{Choice, Names};

const VARIABLE: &str = "ROUNDTABLE_CONFIG_FILE";
const ENDPOINT_KEYS: [&str; 6] =
    ["api", "base_url", "key_env", "headers", "model", "max_concurrent"];
/// A header whose name has one of these holds a key.
const SECRET_HEADERS: [&str; 5] = ["auth", "key", "token", "secret", "cookie"];

/// One table under `[endpoints]`. Not `Debug`: a header may hold a key.
#[derive(Clone)]
pub struct OwnEndpoint {
    pub api: &'static Api,
    pub base_url: String,
    pub key_env: Option<String>,
    pub headers: Vec<(String, String)>,
    pub model: Option<String>,
    pub max_concurrent: Option<usize>,
}

/// The file as it is now. A mistake in one entry costs only that entry.
#[derive(Default)]
pub struct ConfigFile {
    /// Where it is, or would be.
    pub path: Utf8PathBuf,
    pub names: Names,
    endpoints: Vec<(Provider, Result<OwnEndpoint, String>)>,
    /// By name, in lower case.
    pub servers: Vec<(String, Result<McpServer, String>)>,
    pub(super) databases: Declared<Database>,
    pub(super) hosts: Declared<SshHost>,
}

impl ConfigFile {
    pub(super) fn path(env: &Env) -> Option<Utf8PathBuf> {
        let named = env.get(VARIABLE).map(|path| env.expand(path));
        named.or_else(|| Some(env.config_folder()?.join("config.toml")))
    }

    /// Adds the keys that it names to `secrets`.
    pub(super) fn load(env: &Env, secrets: &Secrets) -> Self {
        let named = env.get(VARIABLE);
        let Some(path) = Self::path(env) else {
            return Self { path: format!("a file named by {VARIABLE}").into(), ..Self::default() };
        };
        let mut file = Self { path, ..Self::default() };
        // The working directory is a project, and a clone could bring a file of that name.
        if file.path.is_relative() {
            file.names.problems.push(format!("{VARIABLE} is ignored. Give it an absolute path."));
            return file;
        }
        match disk::read_text(&file.path, limits::FILE) {
            Ok(text) => file.read(&text),
            Err(ReadError::Disk(error)) if error.is_not_found() && named.is_none() => {}
            Err(error) => file.names.problems.push(error.to_string()),
        }
        for endpoint in file.endpoints.iter().flat_map(|(_, endpoint)| endpoint) {
            if let Some(name) = &endpoint.key_env {
                secrets.add_variable(env, name);
            }
            for (name, value) in &endpoint.headers {
                if SECRET_HEADERS.iter().any(|sign| name.contains(sign)) {
                    // What follows a scheme such as `Bearer`.
                    secrets.add(value.rsplit(' ').next().unwrap_or(value));
                }
            }
        }
        file.url_variables().filter_map(|name| env.get(name)).for_each(|url| secrets.add_url(url));
        let servers = file.servers.iter().flat_map(|(_, server)| server);
        servers
            .flat_map(McpServer::secret_variables)
            .for_each(|name| secrets.add_variable(env, name));
        file
    }

    pub fn server(&self, name: &str) -> Result<&McpServer, String> {
        let Some((_, found)) = self.servers.iter().find(|(own, _)| own == name) else {
            let known =
                self.servers.iter().filter(|(_, it)| it.is_ok()).map(|(own, _)| own.as_str());
            let known: Vec<&str> = [super::READ, super::NONE].into_iter().chain(known).collect();
            let (name, problems) = (text::one_line(name, 40), self.names.problems.join(" "));
            let missing = format!(
                "There are no tools called `{name}`. Use {}, or add [mcp.{name}] to {}. {problems}",
                known.join(", "),
                self.path
            );
            return Err(missing.trim_end().into());
        };
        found.as_ref().map_err(Clone::clone)
    }

    pub fn endpoint(&self, provider: Provider) -> Result<&OwnEndpoint, String> {
        match self.endpoints.iter().find(|(own, _)| *own == provider) {
            Some((_, found)) => found.as_ref().map_err(Clone::clone),
            None => {
                let (path, problems) = (&self.path, self.names.problems.join(" "));
                let missing = format!(
                    "The endpoint `{provider}` is not defined on this machine, so nothing was \
                     sent. Add [endpoints.{provider}] to {path}. {problems}"
                );
                Err(missing.trim_end().into())
            }
        }
    }

    pub fn connections<T: Target>(&self) -> impl Iterator<Item = &Connection<T>> {
        T::all_in(self).iter().flat_map(|(_, connection)| connection)
    }

    pub fn connection<T: Target>(&self, name: &str) -> Result<Connection<T>, String> {
        let name = name
            .trim()
            .strip_prefix(T::KIND.key())
            .and_then(|it| it.strip_prefix(':'))
            .unwrap_or(name);
        if let Some((_, found)) =
            T::all_in(self).iter().find(|(own, _)| own.eq_ignore_ascii_case(name.trim()))
        {
            return found.clone();
        }
        let (name, problems) = (text::one_line(name, 40), self.names.problems.join(" "));
        let known = Vec::from_iter(self.connections::<T>().map(|it| it.name.as_str())).join(", ");
        let remedy = if known.is_empty() { "Add".into() } else { format!("Use {known}, or add") };
        let missing = format!(
            "There is no connection `{name}`. {remedy} [{}.{name}] to {}. {problems}",
            T::KIND.key(),
            self.path
        );
        Err(missing.trim_end().into())
    }

    fn url_variables(&self) -> impl Iterator<Item = &str> {
        self.connections::<Database>().filter_map(|it| match &it.target.location {
            Location::Variable(name) => Some(name.as_str()),
            Location::File(_) => None,
        })
    }

    /// Those that hold a key or a database's URL. No child gets them.
    pub fn key_variables(&self) -> impl Iterator<Item = &str> {
        let keys = self
            .endpoints
            .iter()
            .filter_map(|(_, endpoint)| endpoint.as_ref().ok()?.key_env.as_deref());
        keys.chain(self.url_variables())
    }

    fn read_connections<T: Target>(&mut self, document: &DocumentMut) -> Declared<T> {
        let entries = document
            .get(T::KIND.key())
            .and_then(Item::as_table_like)
            .into_iter()
            .flat_map(TableLike::iter);
        let read = |(name, entry): (&str, &Item)| {
            let name = name.to_ascii_lowercase();
            let place = format!("{}.{name}", T::KIND.key());
            let connection =
                Connection::read(&name, entry).map_err(|why| self.complain(&place, &why));
            (name, connection)
        };
        entries.map(read).collect()
    }

    pub fn read(&mut self, text: &str) {
        let document = match text.parse::<DocumentMut>() {
            Ok(document) => document,
            Err(error) => {
                let (line, why) = toml_fault(text, &error);
                return self.names.problems.push(format!(
                    "{}:{line} is not TOML, so none of the file is used: {why}.",
                    self.path
                ));
            }
        };
        for (key, item) in document.iter() {
            if !["endpoints", "aliases", "mcp", "db", "ssh"].contains(&key) || !item.is_table_like()
            {
                self.complain(
                    key,
                    "only the tables [endpoints.NAME], [aliases], [mcp.NAME], [db.NAME] and [ssh.NAME] are read",
                );
            }
        }
        let entries = |key| {
            document.get(key).and_then(Item::as_table_like).into_iter().flat_map(TableLike::iter)
        };
        for (name, entry) in entries("endpoints") {
            let place = format!("endpoints.{name}");
            match self.new_name(name) {
                Ok(provider) => {
                    let endpoint = read_endpoint(entry).map_err(|why| self.complain(&place, &why));
                    self.names.endpoints.push(provider);
                    self.endpoints.push((provider, endpoint));
                }
                Err(why) => _ = self.complain(&place, why),
            }
        }
        for (name, entry) in entries("mcp") {
            let name = name.to_ascii_lowercase();
            let server = McpServer::read(&name, entry)
                .map_err(|why| self.complain(&format!("mcp.{name}"), &why));
            self.servers.push((name, server));
        }
        self.databases = self.read_connections(&document);
        self.hosts = self.read_connections(&document);
        // Without the aliases, so that none can stand for another.
        let providers = Names { endpoints: self.names.endpoints.clone(), ..Names::default() };
        for (name, entry) in entries("aliases") {
            match self
                .new_name(name)
                .map_err(Into::into)
                .and_then(|_| read_alias(entry, &providers))
            {
                Ok(choice) => self.names.aliases.push((name.into(), choice)),
                Err(why) => _ = self.complain(&format!("aliases.{name}"), &why),
            }
        }
    }

    fn new_name(&self, name: &str) -> Result<Provider, &'static str> {
        if self.names.choice(name).is_ok() || Provider::LIVE.is_called(name) {
            return Err("that name is taken, so choose another");
        }
        Provider::own(&name.to_ascii_lowercase())
            .ok_or("a name has up to 40 letters, digits, `-` and `_`")
    }

    /// Returns the sentence that it has added to the problems.
    fn complain(&mut self, place: &str, why: &str) -> String {
        let problem = format!(
            "In {}, `{}` is not used: {}.",
            self.path,
            text::one_line(place, 80),
            why.trim_end_matches('.')
        );
        self.names.problems.push(problem.clone());
        problem
    }
}

pub(super) fn check_keys(table: &dyn TableLike, known: &[&str]) -> Result<(), String> {
    match table.iter().find(|(key, _)| !known.contains(key)) {
        Some((key, _)) => {
            Err(format!("`{}` is none of {}", text::one_line(key, 40), known.join(", ")))
        }
        None => Ok(()),
    }
}

pub(super) fn text_in(table: &dyn TableLike, key: &str) -> Result<Option<String>, String> {
    match table.get(key).map(|item| item.as_str().map(str::trim)) {
        None | Some(Some("")) => Ok(None),
        Some(Some(text)) => Ok(Some(text.into())),
        Some(None) => Err(format!("`{key}` must be text in quotes")),
    }
}

/// A number may have been put in quotes.
pub(super) fn as_written(item: &Item) -> String {
    let number =
        || item.as_integer().map(|it| it.to_string()).or(item.as_float().map(|it| it.to_string()));
    item.as_str().map(Into::into).or_else(number).unwrap_or_else(|| item.type_name().into())
}

/// The line and the cause. The error's own text quotes the line, which may hold a key.
pub fn toml_fault(toml: &str, error: &toml_edit::TomlError) -> (usize, String) {
    let before = &toml[..toml.floor_char_boundary(error.span().map_or(0, |at| at.start))];
    let line = before.matches('\n').count() + 1;
    let why = text::pasting_mistake(toml, line).unwrap_or(error.message());
    (line, text::one_line(why, 200))
}

/// And not a key that was pasted in its place.
pub(super) fn is_variable_name(name: &str) -> bool {
    let is_word = |word: &str| word.len() < 20 && word.matches(char::is_numeric).count() < 3;
    name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && (!name.contains(char::is_lowercase) || name.split('_').all(is_word))
}

fn read_endpoint(entry: &Item) -> Result<OwnEndpoint, String> {
    let table = entry.as_table_like().ok_or("it must be a table, with `api` and `base_url`")?;
    check_keys(table, &ENDPOINT_KEYS)?;
    let api = text_in(table, "api")?.unwrap_or_else(|| OWN_APIS[0].0.into());
    let Some((_, api)) = OWN_APIS.iter().find(|(name, _)| is_same_name(name, &api)) else {
        let names: Vec<&str> = OWN_APIS.iter().map(|(name, _)| *name).collect();
        return Err(format!("`api` must be one of {}", names.join(", ")));
    };
    let key_env =
        text_in(table, "key_env")?.map(|name| name.trim_matches(['$', '{', '}', '%']).to_owned());
    // The value is left out of the error, in case it is the key itself.
    if !key_env.as_deref().is_none_or(is_variable_name) {
        return Err("`key_env` must be the name of a variable that holds the key".into());
    }
    let max_concurrent = match table.get("max_concurrent").map(|item| as_written(item).parse()) {
        None => None,
        Some(Ok(most @ 1..)) => Some(most),
        Some(_) => return Err("`max_concurrent` must be a whole number above 0".into()),
    };
    Ok(OwnEndpoint {
        api,
        base_url: text_in(table, "base_url")?.ok_or("it needs a `base_url`")?,
        key_env,
        headers: table.get("headers").map_or(Ok(Vec::new()), read_headers)?,
        model: text_in(table, "model")?,
        max_concurrent,
    })
}

fn read_headers(headers: &Item) -> Result<Vec<(String, String)>, String> {
    const EXPECTED: &str = "`headers` must be a table of texts, such as { X-Team = \"search\" }";
    let header = |(name, value): (&str, &Item)| {
        let value = value.as_str().ok_or(EXPECTED)?.trim();
        if value.contains("${") {
            return Err(
                "no variable is filled in within `headers`, so name the key in `key_env`".into()
            );
        }
        Ok((name.to_ascii_lowercase(), value.into()))
    };
    headers.as_table_like().ok_or(EXPECTED)?.iter().map(header).collect()
}

/// `"provider:model"`, or a table that has that as `model`, with any tuning.
fn read_alias(entry: &Item, providers: &Names) -> Result<Choice, String> {
    const EXPECTED: &str =
        "write it as \"provider:model\", or as { model = \"provider:model\", effort = \"high\" }";
    let choice = |text: &str| providers.choice(text).map_err(|unknown| unknown.to_string());
    let Some(table) = entry.as_table_like() else { return choice(entry.as_str().ok_or(EXPECTED)?) };
    check_keys(table, &[&["model", "provider"][..], &Tuning::KEYS].concat())?;
    let mut alias = match (text_in(table, "provider")?, text_in(table, "model")?) {
        (Some(provider), model) => choice(&format!("{provider}:{}", model.unwrap_or_default()))?,
        (None, model) => choice(&model.ok_or(EXPECTED)?)?,
    };
    for key in Tuning::KEYS {
        if let Some(item) = table.get(key) {
            alias.tuning.set(key, &as_written(item)).map_err(|bad| bad.to_string())?;
        }
    }
    Ok(alias)
}
