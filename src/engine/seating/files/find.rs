//! From paths, folders, globs and line ranges to the files that a caller may attach.

use camino::{Utf8Path, Utf8PathBuf};
use globset::GlobBuilder;

use super::lines::Lines;
use crate::base::limits;
use crate::child::Ignoring;
use crate::engine::seating::Seating;
use crate::engine::{Caller, Error, Result};
use crate::layout::PRIVATE_FOLDERS;
use crate::os::disk::IoContext;
use crate::setup::config::{secret_files, slashed};

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

/// What one item of `files` turned out to be.
pub(super) enum Named {
    /// It may not exist.
    File(Utf8PathBuf, Option<Lines>),
    Folder(Utf8PathBuf),
    Glob,
}

/// A file that may be attached.
pub(super) struct ProjectFile {
    /// Where it really is.
    pub path: Utf8PathBuf,
    /// Its path within the project.
    pub relative: String,
    pub lines: Option<Lines>,
}

impl Seating {
    /// One item for each of a comma list's, unless the comma is part of a name or of `{a,b}`.
    pub(super) fn items<'a>(&self, written: &'a [String]) -> Vec<&'a str> {
        let is_one = |item: &str| {
            let path = Lines::split(item).map_or(item, |(path, _)| path);
            self.config.places.resolve_in_project(path).exists()
        };
        let split = |item: &'a String| -> Vec<&'a str> {
            if !item.contains(',') || (item.len() <= limits::NAME.max && is_one(item.trim())) {
                return vec![item];
            }
            let mut depth = 0;
            let ends_item = |c| {
                depth += i32::from(c == '{') - i32::from(c == '}');
                c == ',' && depth <= 0
            };
            // One more than any caller takes, so that it is their limit that is named.
            item.splitn(limits::CONTEXT_FILES.max + 1, ends_item).collect()
        };
        written.iter().flat_map(split).map(str::trim).filter(|item| !item.is_empty()).collect()
    }

    /// A file that has the very name comes first, as `pages/[id].tsx` does.
    pub(super) fn classify(&self, given: &str) -> Result<Named> {
        limits::NAME.check("A file's path", given.len())?;
        let resolve = |path| self.config.places.resolve_in_project(path);
        let path = resolve(given);
        Ok(match Lines::split(given).map(|(path, lines)| (resolve(path), lines)) {
            _ if path.is_dir() => Named::Folder(path),
            _ if path.exists() => Named::File(path, None),
            Some((path, lines)) if path.exists() => Named::File(path, Some(lines)),
            _ if given.contains(WILDCARDS) => Named::Glob,
            _ => Named::File(path, None),
        })
    }

    /// The files in a folder that git does not ignore, in order.
    pub(super) fn files_in(
        &self,
        caller: &Caller,
        given: &str,
        folder: &Utf8Path,
    ) -> Result<Vec<Utf8PathBuf>> {
        self.permit_path(caller, given, folder)?;
        some_files(
            given,
            self.walk(&Ignoring::of(&self.config), folder, None).filter(|path| !path.is_dir()),
        )
    }

    /// What a shell would give for a glob, less what git ignores, with the files of each folder.
    pub(super) fn files_matching(&self, caller: &Caller, given: &str) -> Result<Vec<Utf8PathBuf>> {
        let parts: Vec<&str> = Utf8Path::new(given).iter().collect();
        let is_folder =
            |end: usize| self.config.places.resolve_in_project(&parts[..=end].join("/")).is_dir();
        // `app/[id]/*.tsx` has a folder of that very name.
        let fixed = (0..parts.len())
            .take_while(|at| !parts[*at].contains(WILDCARDS) || is_folder(*at))
            .count();
        let pattern = parts[fixed..].join("/");
        let glob = GlobBuilder::new(&pattern).literal_separator(true).build();
        let glob = glob.map_err(|error| {
            Error::Invalid(format!("{given} is no file and no glob: {}.", error.kind()))
        })?;
        let (glob, places) = (glob.compile_matcher(), &self.config.places);
        let depth = (!pattern.contains("**")).then_some(parts.len() - fixed);
        let start = Utf8PathBuf::from_iter(&parts[..fixed]);
        let (mut found, ignoring) = (Err(no_files(given)), Ignoring::of(&self.config));
        for base in [places.resolve(start.as_str()), places.local(start.as_str())] {
            if found.is_ok() || !base.is_dir() {
                continue;
            }
            let is_match =
                |path: &Utf8PathBuf| path.strip_prefix(&base).is_ok_and(|it| glob.is_match(it));
            // Without a depth, the walk itself comes to a matching folder's files.
            let below = |path: Utf8PathBuf| -> Box<dyn Iterator<Item = Utf8PathBuf>> {
                if path.is_dir() && depth.is_some() {
                    Box::new(self.walk(&ignoring, &path, None))
                } else {
                    Box::new([path].into_iter())
                }
            };
            found = self.permit_path(caller, given, &base).and_then(|_| {
                let paths = self.walk(&ignoring, &base, depth).filter(is_match).flat_map(below);
                some_files(given, paths.filter(|path| !path.is_dir()))
            });
        }
        found
    }

    /// The store is passed over, unless the walk starts in it: it holds other seats' answers.
    fn walk(
        &self,
        ignoring: &Ignoring,
        folder: &Utf8Path,
        depth: Option<usize>,
    ) -> impl Iterator<Item = Utf8PathBuf> + use<> {
        let store = self.logs.store().root().to_owned();
        let walk = ignoring
            .walk(folder)
            .max_depth(depth)
            .sort_by_file_name(Ord::cmp)
            .filter_entry(move |entry| entry.file_name() != ".git" && entry.path() != store)
            .build();
        let entries = walk.flatten().filter(|entry| entry.depth() > 0);
        entries.filter_map(|entry| entry.into_path().try_into().ok())
    }

    pub(super) fn project_file(
        &self,
        caller: &Caller,
        given: &str,
        path: &Utf8Path,
        lines: Option<Lines>,
    ) -> Result<ProjectFile> {
        let (path, relative) = self.permit_path(caller, given, path)?;
        if !path.is_file() {
            return Err(Error::Unattachable { given: given.into(), why: "it is not a plain file" });
        }
        Ok(ProjectFile { path, relative, lines })
    }

    /// Where a file or folder really is, and its path within the project.
    pub(super) fn permit_path(
        &self,
        caller: &Caller,
        given: &str,
        path: &Utf8Path,
    ) -> Result<(Utf8PathBuf, String)> {
        let (places, store) = (&self.config.places, self.logs.store().root());
        let refuse = |why| Error::Unattachable { given: given.into(), why };
        let check = |path: &Utf8Path, project: &Utf8Path, store: &Utf8Path| {
            let why = self.access.why_file_is_off_limits(caller, path, project, store);
            why.map_or(Ok(()), |why| Err(refuse(why)))
        };
        if !places.has_project() {
            return Err(refuse("the server was not started in a project folder"));
        }
        check(path, &places.project, store)?;
        let path = path.canonicalize_utf8().doing("read", path)?;
        let project = places.project.canonicalize_utf8().doing("read", &places.project)?;
        let relative =
            path.strip_prefix(&project).map_err(|_| refuse("it is outside the project"))?;
        let store = store.canonicalize_utf8().unwrap_or_else(|_| store.into());
        check(&path, &project, &store)?;
        let is_private = PRIVATE_FOLDERS.iter().any(|folder| path.starts_with(store.join(folder)));
        if is_private || secret_files::includes(relative) {
            return Err(refuse(
                "such files hold secrets, and attached files are written to the log",
            ));
        }
        let relative = slashed(relative);
        Ok((path, relative))
    }
}

/// At least one, and at most one more than can be attached.
fn some_files(given: &str, paths: impl Iterator<Item = Utf8PathBuf>) -> Result<Vec<Utf8PathBuf>> {
    let paths: Vec<_> = paths.take(limits::FOUND_FILES.max + 1).collect();
    if paths.is_empty() { Err(no_files(given)) } else { Ok(paths) }
}

fn no_files(given: &str) -> Error {
    let why = "it has no files that git does not ignore (`**/` before a glob looks in subfolders)";
    Error::Unattachable { given: given.into(), why }
}
