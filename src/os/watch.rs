//! Says when it is worth looking at some folders again.
//!
//! File system events are only hints: some mounts send none, and a watch dies with its folder. So
//! there is a hint every few seconds regardless, and the caller finds out what really changed.

use std::sync::mpsc;
use std::sync::mpsc::Sender;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tracing::{debug, warn};

const RESCAN_PERIOD: Duration = Duration::from_secs(2);

/// Calls `look` once the watches are set, and after each hint, until it returns false. Events
/// within `quiet_period` of one another make one hint.
pub fn spawn(
    folders: Vec<Utf8PathBuf>,
    quiet_period: Duration,
    mut look: impl FnMut() -> bool + Send + 'static,
) {
    std::thread::spawn(move || {
        let (hint, hints) = mpsc::channel();
        let mut watcher = watcher(folders.clone(), hint.clone());
        let mut anchors = Vec::new();
        let mut folder_changed = false;
        loop {
            let wanted = nearest_existing(&folders);
            if let Some(watcher) = &mut watcher
                && (folder_changed || wanted != anchors)
            {
                rearm(watcher, &folders, &anchors, &wanted);
                anchors = wanted;
            }
            if !look() {
                return;
            }
            let first =
                hints.recv_timeout(RESCAN_PERIOD).inspect(|_| std::thread::sleep(quiet_period));
            folder_changed =
                first.into_iter().chain(hints.try_iter()).fold(false, |any, this| any | this);
        }
    });
}

/// `None` where the system has no watches left. A hint is true if it is about one of the folders
/// themselves, whose watch may have died.
fn watcher(folders: Vec<Utf8PathBuf>, hint: Sender<bool>) -> Option<RecommendedWatcher> {
    let handler = move |event: notify::Result<notify::Event>| {
        let Ok(event) = event.inspect_err(|error| debug!(%error, "a change may have been missed"))
        else {
            return;
        };
        let pairs =
            || event.paths.iter().flat_map(|path| folders.iter().map(move |folder| (path, folder)));
        let is_about_folder =
            event.need_rescan() || pairs().any(|(path, folder)| folder.starts_with(path));
        if is_about_folder || pairs().any(|(path, folder)| path.starts_with(folder)) {
            // Nobody is watching any more.
            let _ = hint.send(is_about_folder);
        }
    };
    // The default mask reports opens, so reading a file would wake the watcher. A link could lead to a
    // whole disk.
    let config =
        notify::Config::default().with_event_kinds(EventKindMask::CORE).with_follow_symlinks(false);
    RecommendedWatcher::new(handler, config)
        .inspect_err(|error| warn!(%error, "folders are polled, as there is no watcher"))
        .ok()
}

/// Each folder, or the nearest one above it while it does not exist.
fn nearest_existing(folders: &[Utf8PathBuf]) -> Vec<Utf8PathBuf> {
    let nearest = |folder: &Utf8PathBuf| {
        folder
            .ancestors()
            .find(|above| above.is_dir() && !above.is_symlink())
            .map(Utf8Path::to_owned)
    };
    folders.iter().filter_map(nearest).collect()
}

fn rearm(
    watcher: &mut RecommendedWatcher,
    folders: &[Utf8PathBuf],
    old: &[Utf8PathBuf],
    wanted: &[Utf8PathBuf],
) {
    for anchor in old {
        // A watch may have died with its folder.
        let _ = watcher.unwatch(anchor.as_std_path());
    }
    for anchor in wanted {
        let mode = if folders.contains(anchor) {
            RecursiveMode::Recursive
        } else {
            RecursiveMode::NonRecursive
        };
        if let Err(error) = watcher.watch(anchor.as_std_path(), mode) {
            warn!(%error, "a folder is polled, as it cannot be watched");
        }
    }
}
