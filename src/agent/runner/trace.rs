//! A digest of all of a build's files that a command opens, to learn whether two sides run the same.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io;
use std::path::PathBuf;

use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify, WatchDescriptor};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use super::inspect;

pub struct Trace {
    inotify: Inotify,
    folders: HashMap<WatchDescriptor, PathBuf>,
}

impl Trace {
    pub fn begin(roots: &[PathBuf]) -> io::Result<Trace> {
        let inotify = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC)?;
        let entries = roots.iter().flat_map(WalkDir::new).flatten();
        // Listed first, since listing a watched folder would fill the queue.
        let all: Vec<_> = entries
            .filter(|entry| entry.file_type().is_dir())
            .map(|entry| entry.into_path())
            .collect();
        let mut folders = HashMap::new();
        for folder in all {
            folders.insert(
                inotify.add_watch(&folder, AddWatchFlags::IN_OPEN | AddWatchFlags::IN_CREATE)?,
                folder,
            );
        }
        Ok(Trace { inotify, folders })
    }

    /// Files that the command made do not count. None if a file that does count is gone.
    pub fn digest(self) -> Option<String> {
        let (mut made, mut opened) = (HashSet::new(), BTreeSet::new());
        for event in std::iter::from_fn(|| self.inotify.read_events().ok()).flatten() {
            // If the queue overflowed, the event has no folder, and there is no digest.
            let path = self.folders.get(&event.wd)?.join(event.name.unwrap_or_default());
            if event.mask.contains(AddWatchFlags::IN_CREATE) {
                made.insert(path);
            } else if event.mask == AddWatchFlags::IN_OPEN && !made.contains(&path) {
                opened.insert(path);
            }
        }
        let mut hash = Sha256::new();
        for path in opened {
            hash.update(format!("{path:?} {}", inspect(&path).ok()?.sha256));
        }
        Some(hex::encode(hash.finalize()))
    }
}
