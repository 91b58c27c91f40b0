//! The project as a seat may see it: nothing that git ignores, nothing outside, no secrets, no store.

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use ignore::{IncrementalIgnore, WalkBuilder};

use crate::base::limits;
use crate::child::Ignoring;
use crate::layout::{self, STORE_FOLDERS};
use crate::os::confined::Confined;
use crate::os::disk;
use crate::setup::config::{Config, secret_files, slashed};

#[derive(Clone)]
pub struct View {
    pub config: Arc<Config>,
    /// It goes through no link.
    pub root: Utf8PathBuf,
    /// Relative to the root.
    hidden: Arc<[Utf8PathBuf]>,
    ignoring: Arc<Ignoring>,
}

impl View {
    pub fn new(config: &Arc<Config>, also_hidden: &[Utf8PathBuf]) -> Result<Self, String> {
        let (places, env) = (&config.places, &config.env);
        let root = places.project.canonicalize_utf8().ok().filter(|_| places.has_project());
        let root = root.ok_or("There is no project to look at.")?;
        let ours = [
            Some(places.store.clone()),
            config.file_path(),
            env.find_file(),
            env.config_folder(),
            env.data_folder(),
        ];
        let hidden = ours.iter().flatten().chain(also_hidden).flat_map(|path| {
            let real = path
                .canonicalize_utf8()
                .ok()
                .and_then(|real| Some(real.strip_prefix(&root).ok()?.into()));
            // Git's history knows it by its name.
            [real, path.strip_prefix(&places.project).ok().map(Into::into)]
        });
        let ignoring = Ignoring::of(config).into();
        Ok(Self { config: config.clone(), hidden: hidden.flatten().collect(), ignoring, root })
    }

    /// All that may be seen below a path that may be. It follows no link.
    pub fn walk(&self, relative: &Utf8Path) -> WalkBuilder {
        let (mut walk, view) = (self.ignoring.walk(&self.root.join(relative)), self.clone());
        walk.filter_entry(move |entry| {
            let is_folder = || entry.file_type().is_some_and(|it| it.is_dir());
            view.relative(entry.path())
                .is_some_and(|it| !(view.is_private(it) || (is_folder() && view.is_a_store(it))))
        });
        walk
    }

    pub fn relative<'a>(&self, path: &'a std::path::Path) -> Option<&'a Utf8Path> {
        let within = path.to_str()?.strip_prefix(self.root.as_str())?;
        Some(Utf8Path::new(within.trim_start_matches(std::path::is_separator)))
    }

    /// For what it is itself, whatever holds it.
    fn is_private(&self, relative: &Utf8Path) -> bool {
        let is_store =
            relative.file_name().is_some_and(|name| name.eq_ignore_ascii_case(STORE_FOLDERS[0]));
        let is_listed = |hidden: &Utf8PathBuf| hidden.as_str() == relative.as_str();
        is_store || secret_files::includes(relative) || self.hidden.iter().any(is_listed)
    }

    /// Under whatever name.
    fn is_a_store(&self, folder: &Utf8Path) -> bool {
        !folder.as_str().is_empty() && layout::is_a_store(&self.root.join(folder))
    }

    /// The store that a path is in, whether or not either still exists.
    pub fn store_of<'a>(&self, relative: &'a Utf8Path) -> Option<&'a Utf8Path> {
        let is_store =
            |it: &&Utf8Path| it.file_name() == Some(STORE_FOLDERS[0]) || self.is_a_store(it);
        relative.ancestors().filter(is_store).last()
    }

    /// Whatever git says of it.
    pub fn is_off_limits(&self, relative: &Utf8Path) -> bool {
        relative.ancestors().any(|it| self.is_private(it) || self.is_a_store(it))
    }

    pub fn checker(&self) -> Checker<'_> {
        Checker { view: self, ignored: self.ignoring.walk(&self.root).build_matchers().pop() }
    }

    /// Where a path that a model wrote is within the project. It need not exist, and no link is followed.
    pub fn named(&self, given: &str) -> Result<Utf8PathBuf, String> {
        let path = disk::normalize(&self.root.join(given.trim()));
        let relative = path
            .strip_prefix(&self.root)
            .or_else(|_| path.strip_prefix(&self.config.places.project));
        // Models write `/src/lib.rs` for a path from the project's root.
        let from_root = || {
            path.strip_prefix("/")
                .ok()
                .filter(|it| given.starts_with('/') && self.root.join(it).exists())
        };
        let relative = relative.ok().or_else(from_root).ok_or_else(|| outside(given))?;
        self.checker().permit(given, relative)?;
        Ok(relative.into())
    }

    /// For a file that is yet to be made. Git may ignore it.
    pub fn vacant(&self, given: &str) -> Result<Confined, String> {
        let path = disk::normalize(&self.root.join(given.trim()));
        let relative = path
            .strip_prefix(&self.root)
            .or_else(|_| path.strip_prefix(&self.config.places.project))
            .map_err(|_| outside(given))?;
        if self.is_off_limits(relative) {
            return Err(off_limits(given));
        }
        if self.root.join(relative).symlink_metadata().is_ok() {
            return Err(format!(
                "{given} exists, and is not replaced. Give the name of a new file."
            ));
        }
        Ok(Confined::at_target_of(self.root.clone()).join(relative))
    }

    /// As [`Self::named`], for what is there now, with links resolved.
    pub fn existing(&self, given: &str) -> Result<Utf8PathBuf, String> {
        let named = self.named(given)?;
        let real = self.root.join(&named).canonicalize_utf8();
        let real = real.map_err(|_| {
            format!(
                "{given} does not exist. Give the path alone, or find it with list_files or grep."
            )
        })?;
        let real = real.strip_prefix(&self.root).map_err(|_| outside(given))?;
        if real != named {
            self.checker().permit(given, real)?;
        }
        Ok(real.into())
    }

    /// Through no link, so that none can be put in its way after it was checked.
    pub fn read(&self, relative: &Utf8Path) -> Result<Vec<u8>, String> {
        let (file, name) =
            (Confined::at_target_of(self.root.clone()).join(relative), slashed(relative));
        match file.metadata() {
            Ok(it) if it.is_dir() => Err(format!("{name} is a folder. Use list_files.")),
            Ok(it) if it.len() > limits::RANGED_FILE.max as u64 => {
                Err(format!("{name} is over {}.", limits::RANGED_FILE))
            }
            Ok(it) if !it.is_file() => Err(format!("{name} is not a plain file.")),
            _ => file.read(limits::RANGED_FILE).map_err(|_| format!("{name} cannot be read.")),
        }
    }
}

/// Says of many paths whether they may be seen, and reads each ignore file once.
pub struct Checker<'a> {
    view: &'a View,
    ignored: Option<IncrementalIgnore>,
}

impl Checker<'_> {
    pub fn permit(&mut self, given: &str, relative: &Utf8Path) -> Result<(), String> {
        let is_folder = self.view.root.join(relative).is_dir();
        if self.view.is_off_limits(relative) {
            Err(off_limits(given))
        } else if self
            .ignored
            .as_mut()
            .is_some_and(|it| it.matched(relative, is_folder).is_ignore())
        {
            Err(format!("{given} is off limits: git ignores it."))
        } else {
            Ok(())
        }
    }

    pub fn allows(&mut self, relative: &str) -> bool {
        self.permit("", relative.into()).is_ok()
    }
}

fn off_limits(given: &str) -> String {
    format!("{given} is off limits: it may hold secrets, or other sessions.")
}

fn outside(given: &str) -> String {
    format!("{given} is outside the project. Give a path relative to its root.")
}
