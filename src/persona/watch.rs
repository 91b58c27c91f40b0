//! Says when the persona files have changed.
//!
//! File system events are only hints to look again: some mounts send none, and a watch dies with
//! its folder. The truth is a comparison of names, sizes and times.

use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use super::library::files_under;
use crate::disk::Stamp;

/// An editor's save is several events in quick succession.
const QUIET_PERIOD: Duration = Duration::from_millis(40);
const RESCAN_PERIOD: Duration = Duration::from_secs(2);

/// Calls `changed` after any change from now on, until it returns false.
pub fn watch(folders: Vec<Utf8PathBuf>, mut changed: impl FnMut() -> bool + Send + 'static) {
    let mut known = snapshot(&folders);
    std::thread::spawn(move || {
        let (hint, hints) = mpsc::channel();
        let mut watcher = watcher(folders.clone(), hint.clone());
        let mut anchors = Vec::new();
        let mut hinted = false;
        loop {
            if let Some(watcher) = &mut watcher {
                rearm(watcher, &folders, &mut anchors, hinted);
            }
            let now = snapshot(&folders);
            if now != known && !changed() {
                return;
            }
            known = now;
            hinted = wait(&hints);
        }
    });
}

fn snapshot(folders: &[Utf8PathBuf]) -> Vec<(Option<Stamp>, Utf8PathBuf)> {
    folders
        .iter()
        .flat_map(|folder| files_under(folder))
        .map(|file| (Stamp::of(&file), file))
        .collect()
}

fn wait(hints: &Receiver<()>) -> bool {
    let hinted = hints.recv_timeout(RESCAN_PERIOD).is_ok();
    if hinted {
        std::thread::sleep(QUIET_PERIOD);
        hints.try_iter().for_each(drop);
    }
    hinted
}

/// `None` where the system has no watches left; the rescans go on regardless.
fn watcher(folders: Vec<Utf8PathBuf>, hint: Sender<()>) -> Option<RecommendedWatcher> {
    let handler = move |event: notify::Result<notify::Event>| {
        let concerns = |path: &std::path::PathBuf| {
            folders.iter().any(|folder| path.starts_with(folder) || folder.starts_with(path))
        };
        if event.is_ok_and(|event| event.need_rescan() || event.paths.iter().any(concerns)) {
            let _ = hint.send(());
        }
    };
    // The default mask reports opens, so reading a persona would wake the watcher.
    let config = notify::Config::default().with_event_kinds(EventKindMask::CORE);
    RecommendedWatcher::new(handler, config).ok()
}

/// Watches each folder, or the nearest one above it while it does not exist.
fn rearm(
    watcher: &mut RecommendedWatcher,
    folders: &[Utf8PathBuf],
    anchors: &mut Vec<Utf8PathBuf>,
    force: bool,
) {
    let nearest = |folder: &Utf8PathBuf| {
        folder.ancestors().find(|above| above.is_dir()).map(Utf8Path::to_owned)
    };
    let wanted: Vec<Utf8PathBuf> = folders.iter().filter_map(nearest).collect();
    if wanted == *anchors && !force {
        return;
    }
    for anchor in anchors.iter() {
        let _ = watcher.unwatch(anchor.as_std_path());
    }
    for anchor in &wanted {
        let mode = if folders.contains(anchor) {
            RecursiveMode::Recursive
        } else {
            RecursiveMode::NonRecursive
        };
        let _ = watcher.watch(anchor.as_std_path(), mode);
    }
    *anchors = wanted;
}
