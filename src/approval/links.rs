//! Links that lead out of the project.

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};

use super::{Approvals, Grant, Waiting};
use crate::layout::PRIVATE_FOLDERS;
use crate::os::disk;

/// More than any system follows.
const MOST_LINKS: usize = 64;

impl Approvals {
    /// Before reading or writing a file of the project that is not in the store.
    pub fn check_links(&self, path: &Utf8Path) -> Result<(), Waiting> {
        self.waiting_on(path).next().map_or(Ok(()), |grant| Err(Waiting(grant)))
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
                || PRIVATE_FOLDERS.iter().any(|folder| real.starts_with(places.store.join(folder)))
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
