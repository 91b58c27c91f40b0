//! Notices when a resource that a client watches has changed.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tracing::warn;

use crate::engine::Engine;
use crate::os::confined::Confined;

/// What a client is notified of.
pub enum Change {
    List,
    Updated(String),
}

/// What one client is watching, and how each thing looked when it last heard.
pub struct Interests {
    folders: Vec<Watched>,
    resources: HashMap<String, Watched>,
}

/// Says whether something has changed since it was last asked.
pub struct Watched(Box<dyn FnMut() -> bool + Send>);

impl Watched {
    pub fn new<T: PartialEq + Send + 'static>(look: impl Fn() -> T + Send + 'static) -> Self {
        let mut known = look();
        Self(Box::new(move || std::mem::replace(&mut known, look()) != known))
    }

    pub fn file(file: Confined) -> Self {
        Self::new(move || file.stamp())
    }

    fn has_changed(&mut self) -> bool {
        (self.0)()
    }
}

impl Interests {
    pub fn new(engine: &Engine) -> Self {
        let folders = engine.logs.session_folders().into_iter().map(Watched::file);
        Self { folders: folders.collect(), resources: HashMap::new() }
    }

    pub fn subscribe(&mut self, uri: String, watched: Watched) {
        self.resources.insert(uri, watched);
    }

    pub fn unsubscribe(&mut self, uri: &str) {
        self.resources.remove(uri);
    }

    fn changes(&mut self) -> Vec<Change> {
        let list_changed =
            self.folders.iter_mut().fold(false, |any, folder| folder.has_changed() | any);
        let updated = self.resources.iter_mut().filter_map(|(uri, watched)| {
            watched.has_changed().then(|| Change::Updated(uri.clone()))
        });
        let mut changes: Vec<Change> = updated.collect();
        if list_changed {
            changes.push(Change::List);
        }
        changes
    }
}

/// Looking reads logs, which must not hold up the one thread that all streams share.
pub async fn changes(interests: &Arc<Mutex<Interests>>) -> Vec<Change> {
    let interests = interests.clone();
    tokio::task::spawn_blocking(move || crate::os::lock::locked(&interests).changes())
        .await
        .inspect_err(|error| warn!(is_panic = error.is_panic(), "changes were not looked for"))
        .unwrap_or_default()
}
