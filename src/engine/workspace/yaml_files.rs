//! Folders of YAML files, each of which is called by its file's name: tables, triggers and commands.

use camino::{Utf8Path, Utf8PathBuf};

use super::Workspace;
use crate::base::yaml::Fault;
use crate::base::{limits, text};
use crate::engine::{Error, Result};
use crate::os::confined::Confined;
use crate::os::disk::{self, Durability, IoContext};
use crate::persona::documents::{DocumentKind, key};

const SHOWN_FAULTS: usize = 20;

/// A file that may or may not exist.
#[derive(Debug, Clone)]
pub struct YamlFile {
    pub name: String,
    pub path: Utf8PathBuf,
}

impl YamlFile {
    /// In any letter case, with or without its ending.
    pub fn is_called(&self, name: &str) -> bool {
        key(&self.name) == key_of(name)
    }
}

pub(super) fn key_of(name: &str) -> String {
    key(name.trim_end_matches(".yaml").trim_end_matches(".yml"))
}

/// Each name once, where it is found first.
pub(in crate::engine) fn files_in(folders: impl IntoIterator<Item = Utf8PathBuf>) -> Vec<YamlFile> {
    let mut all = Vec::new();
    for folder in folders {
        let mut files = disk::files_in(&folder).unwrap_or_default();
        files.sort();
        all.extend(files.iter().filter_map(|file| {
            let (name, ending) = file.rsplit_once('.').filter(|_| !file.starts_with('.'))?;
            let is_yaml = ["yaml", "yml"].contains(&&*ending.to_lowercase());
            is_yaml.then(|| YamlFile { name: name.into(), path: folder.join(file) })
        }));
    }
    all.sort_by_cached_key(|file| key(&file.name));
    all.dedup_by_key(|file| key(&file.name));
    all
}

pub(in crate::engine) fn find(
    files: Vec<YamlFile>,
    noun: &'static str,
    name: &str,
) -> Result<YamlFile> {
    limits::NAME.check("The name", name.len())?;
    files.iter().find(|file| file.is_called(name)).cloned().ok_or_else(|| {
        let names = Vec::from_iter(files.iter().map(|file| file.name.as_str())).join(", ");
        let hint = if names.is_empty() {
            "There are none yet.".into()
        } else {
            format!("There are: {}.", text::one_line(&names, 600))
        };
        Error::NotFound { noun, given: text::one_line(name, 80), hint }
    })
}

pub(in crate::engine) fn refusal(source: &str, faults: &[Fault]) -> Error {
    let shown = faults
        .iter()
        .take(SHOWN_FAULTS)
        .map(|Fault { line, why }| format!("{source}:{line}: {why}"));
    Error::Invalid(Vec::from_iter(shown).join("\n"))
}

impl Workspace {
    /// The project's, and then the home folder's.
    pub(in crate::engine) fn folders(
        &self,
        under: &'static str,
    ) -> impl Iterator<Item = Utf8PathBuf> {
        let places = &self.config.places;
        let project = places.has_project().then_some(&places.project);
        project.into_iter().chain(&places.home).map(move |root| root.join(under))
    }

    /// Its path as people are shown it, and its text.
    pub(in crate::engine) fn read_yaml(&self, path: &Utf8Path) -> Result<(String, String)> {
        self.logs.approvals().check_links(path)?;
        let (source, real) =
            (self.config.places.portable(path), path.canonicalize_utf8().doing("read", path)?);
        // An error would quote from whatever a link leads to.
        if !real.is_file() || !real.extension().is_some_and(|it| it.to_lowercase().ends_with("ml"))
        {
            return Err(Error::Invalid(format!("{source} leads to no YAML file. Remove it.")));
        }
        Ok((source, self.read_named_file(path.as_str(), limits::TABLE)?.text))
    }

    /// The file of this name in `folder`, or else where it would be.
    pub(in crate::engine) fn file_to_save(
        &self,
        folder: Option<Utf8PathBuf>,
        name: &str,
    ) -> Result<YamlFile> {
        limits::TOPIC.check("The name", name.len())?;
        let name = DocumentKind::slug(name);
        let folder = folder.filter(|_| !name.is_empty()).ok_or_else(|| {
            Error::Invalid("It needs a name with a letter or digit in it, and a project or home folder to be saved in.".into())
        })?;
        let old = files_in([folder.clone()]).into_iter().find(|file| file.is_called(&name));
        let file =
            old.unwrap_or_else(|| YamlFile { path: folder.join(format!("{name}.yaml")), name });
        self.logs.approvals().check_links(&file.path)?;
        Ok(file)
    }

    pub(in crate::engine) fn write_yaml(&self, path: &Utf8Path, yaml: &str) -> Result<()> {
        limits::TABLE.check("The file", yaml.len())?;
        Ok(Confined::own_file(path).replace(yaml.as_bytes(), Durability::Synced)?)
    }

    /// Returns where it was.
    pub(in crate::engine) fn remove_yaml(&self, path: &Utf8Path) -> Result<String> {
        self.logs.approvals().check_links(path.parent().unwrap_or(path))?;
        std::fs::remove_file(path).doing("remove", path)?;
        Ok(self.config.places.portable(path))
    }
}
