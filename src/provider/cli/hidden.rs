//! What no CLI seat may read: the others' answers, and secrets. Each CLI is told in its own way.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::fs;
use std::path::{Path, PathBuf};

use camino::{Utf8Path, Utf8PathBuf};
use tracing::warn;

use super::{claude, codex, gemini};

use crate::layout::{self, PRIVATE_FOLDERS, Repository};

use crate::setup::config::{Config, secret_files};

/// The search of the project stops here, since a project may be a whole home folder.
const MOST_ENTRIES: usize = 300_000;

/// All is absolute, and goes through no link.
pub struct Hidden {
    /// Where the seat runs.
    pub root: PathBuf,
    /// Files and folders, none inside another. Some may not exist yet.
    pub paths: Vec<PathBuf>,
    /// The project's links that lead to them.
    pub links: Vec<PathBuf>,
}

/// What is hidden for where it is, whatever its name.
fn hidden_places(config: &Config) -> Vec<Utf8PathBuf> {
    let (places, env) = (&config.places, &config.env);
    let mut hidden = vec![places.store.clone()];
    // It has every transcript and secret that was ever committed.
    hidden.extend(Repository::around(&places.project).map(|git| git.common));
    if let Ok(within) = places.store.strip_prefix(&places.project) {
        hidden.extend(checkouts(config).iter().map(|checkout| checkout.join(within)));
    }
    let ours = [env.find_file(), env.config_folder(), env.data_folder()];
    hidden.extend(ours.into_iter().flatten());
    // Each CLI's login, and its record of what it answered.
    hidden.extend(claude::own_folder(config));
    hidden.extend(codex::own_folder(config));
    hidden.extend(gemini::own_folder(config));
    hidden
}

impl Hidden {
    /// It reads the project's folders, and so blocks.
    pub fn find(config: &Config) -> Self {
        let places = &config.places;
        let root = real(crate::child::folder(config).as_ref());
        let (mut found, links) =
            if places.has_project() { search(&root) } else { Default::default() };
        // codex can read outside the project, and these are the likeliest places.
        let around = checkouts(config).into_iter().chain(places.home.clone());
        let around = around.flat_map(|folder| entries(folder.as_ref())).map(|entry| entry.path());
        found.extend(around.filter(|path| is_private(path)));
        let found = found.iter().map(|path| real(path)).filter(|path| !root.starts_with(path));
        let named =
            hidden_places(config).into_iter().map(|it| real(places.working.join(it).as_ref()));

        let all: BTreeSet<_> = named.flat_map(|path| sparing(&root, path)).chain(found).collect();
        let mut paths = Vec::from_iter(all);
        // codex's sandbox does not start if one is inside another.
        paths.dedup_by(|path, earlier| path.starts_with(earlier));
        let is_hidden = |real: PathBuf| paths.iter().any(|path| real.starts_with(path));
        let links = links.into_iter().filter(|link| is_hidden(real(link))).collect();
        Self { root, paths, links }
    }

    pub fn paths_and_links(&self) -> impl Iterator<Item = &Path> {
        self.paths.iter().chain(&self.links).map(PathBuf::as_path)
    }
}

/// A path in the syntax of `.gitignore`. Programs differ in how they escape, and all know `?`.
pub fn pattern(path: &Path) -> String {
    let is_plain = |c: char| !c.is_ascii() || c.is_ascii_alphanumeric() || "._-".contains(c);
    let names = path
        .iter()
        .filter(|name| *name != "/")
        .map(|name| name.to_string_lossy().replace(|c| !is_plain(c), "?"));
    names.collect::<Vec<_>>().join("/")
}

/// The secrets and stores below `root`, and the links. Packages and build output come last.
fn search(root: &Path) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let (mut found, mut links, mut seen) = (Vec::new(), Vec::new(), 0);
    let mut folders = BinaryHeap::from([Reverse((false, 0, root.to_owned()))]);
    while let Some(Reverse((is_bulk, depth, folder))) = folders.pop() {
        if seen > MOST_ENTRIES {
            warn!("the project is too large to be searched to its end for secret files");
            break;
        }
        for entry in entries(&folder) {
            seen += 1;
            let (path, Ok(kind)) = (entry.path(), entry.file_type()) else { continue };
            if kind.is_symlink() {
                links.push(path.clone());
            }
            if is_private(&path) {
                found.push(path);
            } else if kind.is_dir() {
                let is_bulk =
                    is_bulk || path.ends_with("node_modules") || path.join("CACHEDIR.TAG").exists();
                folders.push(Reverse((is_bulk, depth + 1, path)));
            }
        }
    }
    (found, links)
}

fn is_private(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    // Only under these names is a store found by itself, and others may be a test's fixtures.
    let is_store = || Utf8Path::from_path(path).and_then(layout::format_of).is_some();
    secret_files::includes(name.as_ref().into())
        || (name == ".roundtable" && !path.is_file())
        || (name == "store" && is_store())
}

/// As much of `hidden` as leaves the project readable.
fn sparing(root: &Path, hidden: PathBuf) -> Vec<PathBuf> {
    if hidden == root {
        let parts = ["sessions", "transcripts", "collections"].into_iter().chain(PRIVATE_FOLDERS);
        parts.map(|part| root.join(part)).collect()
    } else if root.starts_with(&hidden) {
        let beside = entries(&hidden).map(|entry| real(&entry.path()));
        beside.filter(|path| !root.starts_with(path)).collect()
    } else {
        vec![hidden]
    }
}

/// The repository's other checkouts.
fn checkouts(config: &Config) -> Vec<Utf8PathBuf> {
    let others = Repository::around(&config.places.project).map(|git| git.other_checkouts());
    others.into_iter().flatten().map(|checkout| checkout.root).collect()
}

/// What we cannot list, a seat cannot list either.
fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

/// With its links followed, as far as it exists.
pub fn real(path: &Path) -> PathBuf {
    let resolved = path.ancestors().find_map(|above| {
        let mut real = above.canonicalize().ok()?;
        real.extend(path.strip_prefix(above).ok()?);
        Some(real)
    });
    resolved.unwrap_or_else(|| path.into())
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::setup::config::Env;

    /// The hidden paths of a project with these files and links, from the project's root.
    fn hidden_in(files: &[&str], links: &[(&str, &str)], store: &str) -> Vec<String> {
        let folder = tempfile::tempdir().unwrap();
        let root = Utf8PathBuf::try_from(real(folder.path())).unwrap().join("project");
        for file in files.iter().chain(&[".git/HEAD"]).map(|file| root.join(file)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        for (link, target) in links {
            std::os::unix::fs::symlink(target, root.join(link)).unwrap();
        }
        let hidden = Hidden::find(&Config::new(Env::default(), root.clone(), Some(store)));
        let within = hidden.paths_and_links().filter_map(|path| path.strip_prefix(&root).ok());
        within.map(|path| path.display().to_string()).collect()
    }

    #[test]
    fn a_secrets_link_hides_its_target_unless_that_holds_the_project() {
        let links = [(".env", "conf/values"), ("a.key", ".."), ("loop.pem", "loop.pem")];
        let mut hidden = hidden_in(&["conf/values", "conf/a", "kept/a.key"], &links, "kept");
        hidden.sort();
        hidden.dedup();
        assert_eq!(hidden, [".env", ".git", "conf/values", "kept", "loop.pem"]);
    }

    #[test]
    fn a_store_that_is_the_project_leaves_its_other_files_readable() {
        assert_eq!(
            hidden_in(&["src/a.rs"], &[], "."),
            [".git", "collections", "local", "personal", "salvage", "sessions", "transcripts"]
        );
    }
}
