//! Reading `.benchbot/` from a working tree.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{MAX_FILE_BYTES, Project};

/// The top of the repository that holds the current directory; outside one, that directory.
pub fn repository_root() -> io::Result<PathBuf> {
    let here = std::env::current_dir()?;
    let root = here.ancestors().find(|folder| folder.join(".git").exists());
    Ok(root.unwrap_or(&here).to_owned())
}

impl Project {
    /// The project in the working tree at `root`. Without a `.benchbot/` it has no suites.
    pub fn read(root: &Path) -> io::Result<Project> {
        let mut files = BTreeMap::new();
        if root.join(Project::FOLDER).exists() {
            collect(root, Project::FOLDER, 1, &mut files)?;
        }
        Ok(Project::load(&files))
    }
}

fn collect(
    root: &Path,
    folder: &str,
    depth: u8,
    files: &mut BTreeMap<String, Vec<u8>>,
) -> io::Result<()> {
    for entry in fs::read_dir(root.join(folder))? {
        let entry = entry?;
        let path = format!("{folder}/{}", entry.file_name().to_string_lossy());
        if entry.path().is_file() {
            // One byte past the limit is enough to be refused.
            let mut bytes = Vec::new();
            File::open(entry.path())?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
            files.insert(path, bytes);
        } else if entry.path().is_dir() && depth < 3 {
            collect(root, &path, depth + 1, files)?;
        }
    }
    Ok(())
}
