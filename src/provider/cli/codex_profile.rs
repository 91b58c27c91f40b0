//! What a `codex` seat may not read, as a permission profile that its sandbox enforces.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use toml_edit::InlineTable;

use super::hidden::{self, Hidden};
use super::{Invocation, codex, scratch};

/// Each path is a mount, and about a thousand are too many. A folder with more is hidden whole.
const MOST_IN_A_FOLDER: usize = 50;
/// In its own folder: codex itself, if its installer put it there, and the user's skills.
const STILL_READABLE: [&str; 2] = ["packages", "skills"];

/// Each is the value of a `-c`. With `-s` the profile would be ignored.
pub fn settings(invocation: &Invocation) -> io::Result<[String; 3]> {
    let Invocation { config, hidden, scratch, .. } = invocation;
    let mut rules = InlineTable::new();
    for (number, path) in fewer_paths(hidden).iter().enumerate() {
        // codex follows a link, if it is a relative one.
        let link = || scratch.link(number.to_string(), &scratch::relative(&scratch.path, path));
        let path = if literal(path).is_some() { path.clone() } else { link()? };
        let path = literal(&path).ok_or_else(|| io::Error::other("its path looks like a glob"))?;
        rules.insert(path, "deny".into());
    }
    if let Some(own) = codex::own_folder(config).map(|folder| hidden::real(folder.as_ref())) {
        let open = STILL_READABLE.map(|name| own.join(name));
        for path in open.iter().filter(|path| !path.is_symlink()).filter_map(|path| literal(path)) {
            rules.insert(path, "read".into());
        }
    }
    // A profile of the same name in a project's settings would be merged with it.
    let name = format!("roundtable-{}", ulid::Ulid::generate());
    Ok([
        format!("permissions.{name}={{extends=\":read-only\",filesystem={rules}}}"),
        format!("default_permissions=\"{name}\""),
        // For a version of codex in which the user's own mode would win over the profile.
        "sandbox_mode=\"read-only\"".into(),
    ])
}

/// `None` if codex would take it for a glob, which hides no folder.
fn literal(path: &Path) -> Option<&str> {
    path.to_str().filter(|path| !path.contains(['*', '?', '[', ']']))
}

fn fewer_paths(Hidden { root, paths, .. }: &Hidden) -> Vec<PathBuf> {
    let mut counts = BTreeMap::<_, usize>::new();
    for folder in paths.iter().filter_map(|path| path.parent()) {
        *counts.entry(folder).or_default() += 1;
    }
    counts.retain(|folder, count| {
        *count > MOST_IN_A_FOLDER && folder.starts_with(root) && folder != root
    });
    let widened = paths.iter().map(|path| {
        path.ancestors().filter(|above| counts.contains_key(above)).last().unwrap_or(path).into()
    });
    let mut paths: Vec<PathBuf> = widened.collect();
    paths.dedup();
    paths
}
