//! What a `gemini` seat may not read, as an ignore file, and filters for the tools that heed none.
//!
//! Only a settings file can name an ignore file, and the system's counts only if root owns it. So
//! the seat gets a home folder of its own: the user's settings with ours added, and links to the rest.

use std::fs;
use std::io;
use std::path::Path;

use camino::Utf8Path;
use serde_json::{Value, json};
use tokio::process::Command;

use super::{Invocation, gemini, hidden, scratch};
use crate::base::{limits, text};
use crate::child;
use crate::os::disk::{self, ReadError};

const SEARCH_FILTER: &str = include_str!("gemini-search.sh");
const LISTING_FILTER: &str = include_str!("gemini-listing.cjs");
const SETTINGS: &str = "settings.json";

pub fn prepare(command: &mut Command, invocation: &Invocation) -> io::Result<()> {
    let Invocation { config, hidden, scratch, .. } = invocation;
    let within = hidden.paths_and_links().filter_map(|path| path.strip_prefix(&hidden.root).ok());
    let lines: String = within.map(|path| format!("/{}\n", hidden::pattern(path))).collect();
    let ignore_file = scratch::relative(&hidden.root, &scratch.write("ignore", lines)?);

    let own = gemini::own_folder(config).ok_or_else(|| io::Error::other("HOME is not set"))?;
    let file = own.join(SETTINGS);
    let settings = with_ours(&users_settings(&file)?, &ignore_file)
        .ok_or_else(|| io::Error::other(format!("{file} is malformed")))?;
    scratch.write(&format!(".gemini/{SETTINGS}"), settings.to_string())?;
    // Conversations are kept there, and have to outlive this call.
    fs::create_dir_all(own.join("tmp"))?;
    for entry in fs::read_dir(hidden::real(own.as_ref()))? {
        let entry = entry?;
        if entry.file_name() != SETTINGS {
            scratch.link(Path::new(".gemini").join(entry.file_name()), &entry.path())?;
        }
    }
    for name in [".env", ".agents"] {
        scratch.link(name, own.with_file_name(name).as_ref())?;
    }
    command.env("GEMINI_CLI_HOME", &scratch.path);
    let paths = hidden.paths_and_links().map(|path| path.as_os_str().as_encoded_bytes());
    // For both filters. The search's drops every match in a path with a line break.
    let lines: Vec<_> = paths.filter(|path| !path.contains(&b'\n')).collect();
    scratch.write("bin/hidden", lines.join(&b'\n'))?;
    scratch.write("bin/listing.cjs", LISTING_FILTER)?;
    filter_search(command, invocation)
}

/// Without ripgrep, gemini searches with `git grep` or `grep`, and heeds no ignore file.
fn filter_search(command: &mut Command, invocation: &Invocation) -> io::Result<()> {
    let Invocation { config, scratch, .. } = invocation;
    let usual = child::search_path(config).unwrap_or_default();
    scratch.write("bin/path", usual.as_encoded_bytes())?;
    for name in ["bin/git", "bin/grep"] {
        let program = scratch.write(name, SEARCH_FILTER)?;
        #[cfg(unix)]
        fs::set_permissions(&program, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        // The real one would be run in its place.
        which::which(program)
            .map_err(|_| io::Error::other("programs may not be run from there"))?;
    }
    let folders = std::iter::once(scratch.path.join("bin")).chain(std::env::split_paths(&usual));
    let folders = folders.filter(|folder| folder.is_absolute());
    command.env("PATH", std::env::join_paths(folders).map_err(io::Error::other)?);
    Ok(())
}

fn users_settings(file: &Utf8Path) -> io::Result<String> {
    match disk::read_text(file, limits::FILE) {
        Err(ReadError::Disk(error)) if error.is_not_found() => Ok("{}".into()),
        read => read.map_err(io::Error::other),
    }
}

fn with_ours(settings: &str, ignore_file: &Path) -> Option<Value> {
    let mut settings = text::parse_json(without_comments(settings).as_bytes()).ok()?;
    // None is started, and their keys need no copy.
    settings.as_object_mut()?.remove("mcpServers");
    // Neither the tree in its first prompt nor its search for an `@name` heeds the ignore file.
    *member(&mut settings, &["context", "includeDirectoryTree"])? = false.into();
    let filtering = member(&mut settings, &["context", "fileFiltering"])?;
    *member(filtering, &["enableRecursiveFileSearch"])? = false.into();
    // The first file has the last word.
    prepend(member(filtering, &["customIgnoreFilePaths"])?, ignore_file.to_str()?.into())?;
    let hook = json!({"type": "command", "command": "node \"$GEMINI_CLI_HOME/bin/listing.cjs\""});
    let hooks = json!({"matcher": "^(glob|list_directory)$", "hooks": [hook]});
    prepend(member(&mut settings, &["hooks", "AfterTool"])?, hooks)?;
    Some(settings)
}

/// Made if it is missing. `None` if something else than an object is in the way.
fn member<'a>(json: &'a mut Value, keys: &[&str]) -> Option<&'a mut Value> {
    keys.iter()
        .try_fold(json, |json, key| (json.is_null() || json.is_object()).then(|| &mut json[key]))
}

fn prepend(list: &mut Value, item: Value) -> Option<()> {
    if list.is_null() {
        *list = json!([]);
    }
    list.as_array_mut().map(|list| list.insert(0, item))
}

fn without_comments(mut json: &str) -> String {
    let (mut plain, mut is_quoted) = (String::new(), false);
    loop {
        let mut rest = json.chars();
        match rest.next() {
            None => return plain,
            Some('/') if !is_quoted && json[1..].starts_with(['/', '*']) => {
                let end = if json.starts_with("//") { "\n" } else { "*/" };
                rest = json[2..].split_once(end).map_or("", |(_, rest)| rest).chars();
            }
            Some(c) => {
                is_quoted ^= c == '"';
                plain.push(c);
                if c == '\\' {
                    plain.extend(rest.next());
                }
            }
        }
        json = rest.as_str();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_settings_are_kept_behind_ours() {
        let theirs = r#"{ // a "note
            "url": "http://a/*\"//", /* and
            another */ "mcpServers": {},
            "context": {"fileFiltering": {"customIgnoreFilePaths": ["mine"]}}} //"#;
        let both = with_ours(theirs, "ours".as_ref()).unwrap();
        assert_eq!((&both["url"], both.get("mcpServers")), (&json!("http://a/*\"//"), None));
        let files = &both["context"]["fileFiltering"]["customIgnoreFilePaths"];
        assert_eq!(files, &json!(["ours", "mine"]));
        for malformed in ["{", "[]", r#"{"context": 7}"#] {
            assert_eq!(with_ours(malformed, "ours".as_ref()), None);
        }
    }
}
