//! Links that lead out of the project.

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use tracing::warn;

use super::{Approvals, Grant, Waiting, digest};
use crate::base::limits;
use crate::layout::{PRIVATE_FOLDERS, STORE_FOLDERS};
use crate::os::disk::{self, Durability};
use crate::os::linkless::is_free_of_links;

const REFUSED: &str = "refused";
/// More than any system follows.
const MOST_LINKS: usize = 64;

impl Approvals {
    /// Before reading or writing a file of the project that is not in the store.
    pub fn check_links(&self, path: &Utf8Path) -> Result<(), Waiting> {
        let Some(grant) = self.waiting_on(path).next() else { return Ok(()) };
        // It may be anywhere in the project, so `allow` would not find it.
        let note = self.folder.as_ref().map(|it| it.join(REFUSED).join(digest(&grant)));
        if let Some(note) = note.filter(|note| !note.exists())
            && let Err(error) = note.replace(path.as_str().as_bytes(), Durability::Buffered)
        {
            warn!(%error, "a link that waits was not noted");
        }
        Err(Waiting(grant))
    }

    /// Those that have been in the way of a command, and still wait.
    pub fn refused_links(&self) -> Vec<Grant> {
        let Some(folder) = self.folder.as_ref().map(|it| it.join(REFUSED)) else {
            return Vec::new();
        };
        let notes = folder.names().unwrap_or_default().into_iter();
        let paths =
            notes.flat_map(|name| folder.join(name).read(limits::FILE)).flat_map(String::from_utf8);
        paths.flat_map(|path| self.waiting_on(path.as_ref())).collect()
    }

    /// Those on the way to `path`, and those below it.
    pub fn waiting_links(&self, path: &Utf8Path) -> Vec<Grant> {
        let on_the_way: Vec<Grant> = self.waiting_on(path).collect();
        if !on_the_way.is_empty() {
            return on_the_way;
        }
        disk::links_below(path).iter().flat_map(|link| self.waiting_on(link)).collect()
    }

    pub fn waiting_on(&self, path: &Utf8Path) -> impl Iterator<Item = Grant> + use<'_> {
        let places = &self.config.places;
        let (real, mut links) = resolve(path);
        let is_in_project = |path: &Utf8Path| {
            places.has_project()
                && (path.starts_with(&places.project) || path.starts_with(&places.repository))
        };
        let is_private = || {
            real.iter().any(|name| name.eq_ignore_ascii_case(".git"))
                || real.ancestors().any(|above| {
                    let is_in_a_store = || {
                        above.parent().is_some_and(|store| {
                            store == places.store
                                || STORE_FOLDERS.iter().any(|name| store.ends_with(name))
                                    && !store.starts_with(&places.project)
                        })
                    };
                    PRIVATE_FOLDERS.iter().any(|folder| above.ends_with(folder)) && is_in_a_store()
                })
        };
        links.retain(|(link, _)| is_in_project(link) && (!is_in_project(&real) || is_private()));
        links.into_iter().filter_map(move |(link, target)| {
            let grant = Grant::Link { link: places.portable(&link), target: target.into() };
            Some(grant).filter(|grant| !self.has_or_made(grant, &link))
        })
    }
}

/// Where a path leads, even if nothing is there, and each link on the way with its target.
fn resolve(path: &Utf8Path) -> (Utf8PathBuf, Vec<(Utf8PathBuf, Utf8PathBuf)>) {
    if is_free_of_links(path) {
        return (disk::normalize(path), Vec::new());
    }
    let (mut real, mut rest, mut links) = (Utf8PathBuf::new(), path.to_owned(), Vec::new());
    loop {
        let mut parts = rest.components();
        match parts.next() {
            None => return (real, links),
            Some(Utf8Component::ParentDir) => drop(real.pop()),
            Some(Utf8Component::CurDir) => {}
            Some(part) => real.push(part),
        }
        rest = parts.as_path().to_owned();
        let Ok(target) = real.read_link() else { continue };
        let link = real.clone();
        real.pop();
        match Utf8PathBuf::try_from(target) {
            Ok(target) if links.len() < MOST_LINKS => {
                rest = target.join(rest);
                links.push((link, target));
            }
            // It may lead anywhere.
            target => {
                let target =
                    target.unwrap_or_else(|it| it.as_path().to_string_lossy().as_ref().into());
                links.push((link, target));
                return (Utf8PathBuf::new(), links);
            }
        }
    }
}
