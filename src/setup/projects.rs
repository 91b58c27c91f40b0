//! The stores that this user has used. Each is a small file in their configuration folder, so that no
//! two processes write the same one.

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::config::Config;
use crate::base::{limits, text};
use crate::layout;
use crate::os::confined::Confined;
use crate::os::disk::{DiskError, Durability};

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Project {
    pub name: String,
    pub folder: Utf8PathBuf,
    pub store: Utf8PathBuf,
    /// Only a workspace has one.
    pub mission: Option<String>,
}

fn registry(config: &Config) -> Option<Confined> {
    Some(Confined::at(config.env.config_folder()?.join("projects")))
}

impl Project {
    /// A linked worktree counts as its main checkout.
    pub fn of(Config { places, .. }: &Config) -> Self {
        let in_main = places
            .store
            .strip_prefix(&places.project)
            .ok()
            .filter(|_| places.has_project())
            .map(|it| places.repository.join(it));
        let folder = if in_main.is_some() { &places.repository } else { &places.store };
        let named = folder.iter().rev().find(|name| !layout::STORE_FOLDERS.contains(name));
        Self {
            name: named.unwrap_or("root").into(),
            folder: folder.clone(),
            store: in_main.unwrap_or_else(|| places.store.clone()),
            mission: None,
        }
    }

    /// An entry that is there already stays.
    pub fn register(&self, config: &Config) -> Result<(), DiskError> {
        let name = format!("{}.json", text::hex(&Sha256::digest(self.store.as_str())[..16]));
        let Some(file) = registry(config)
            .map(|it| it.join(name))
            .filter(|it| self.mission.is_some() || !it.exists())
        else {
            return Ok(());
        };
        file.replace(&serde_json::to_vec(self).unwrap_or_default(), Durability::Buffered)
    }

    /// Those whose stores are still there, by name.
    pub fn all(config: &Config) -> Vec<Self> {
        let Some(folder) = registry(config) else { return Vec::new() };
        let files =
            folder.names().unwrap_or_default().into_iter().filter(|name| name.ends_with(".json"));
        let entries = files
            .flat_map(|name| folder.join(name).read(limits::FILE))
            .flat_map(|bytes| serde_json::from_slice::<Self>(&bytes));
        let mut all = Vec::from_iter(entries.filter(|it| layout::format_of(&it.store).is_some()));
        all.sort_by_cached_key(|it| (it.name.to_lowercase(), it.store.clone()));
        all
    }
}
