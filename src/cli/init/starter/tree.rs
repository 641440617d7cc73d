//! A look at a project's files, to recognise it by.

use std::collections::VecDeque;
use std::fs;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::text::decode;

const MAX_FILES: usize = 50_000;
const MAX_BYTES_READ: u64 = 1 << 20;
/// These hold other people's code, or what a build made.
const SKIPPED: [&str; 9] = [
    "build",
    "dist",
    "external",
    "node_modules",
    "target",
    "testdata",
    "third_party",
    "vendor",
    "venv",
];

pub struct Tree<'a> {
    root: &'a Path,
    /// From the root, shallowest first. All are plain, so they need no quoting in a suite.
    paths: Vec<String>,
}

impl<'a> Tree<'a> {
    pub fn scan(root: &'a Path) -> Self {
        let (mut paths, mut folders) = (Vec::new(), VecDeque::from([String::new()]));
        while let Some(folder) = folders.pop_front().filter(|_| paths.len() < MAX_FILES) {
            let mut entries: Vec<_> =
                fs::read_dir(root.join(&folder)).into_iter().flatten().flatten().collect();
            entries.sort_by_key(fs::DirEntry::file_name);
            for entry in entries {
                let name = entry.file_name().to_string_lossy().into_owned();
                match entry.file_type() {
                    _ if name.starts_with('.') || !is_plain(&name) => {}
                    Ok(kind) if kind.is_file() => paths.push(format!("{folder}{name}")),
                    Ok(kind) if kind.is_dir() && !SKIPPED.contains(&name.as_str()) => {
                        folders.push_back(format!("{folder}{name}/"));
                    }
                    _ => {}
                }
            }
        }
        Tree { root, paths }
    }

    pub fn has(&self, path: &str) -> bool {
        self.paths.iter().any(|known| known == path)
    }

    /// The first of `paths` that exists.
    pub fn first<'p>(&self, paths: &[&'p str]) -> Option<&'p str> {
        paths.iter().copied().find(|path| self.has(path))
    }

    pub fn ending(&self, endings: &[&str]) -> impl Iterator<Item = &str> {
        let paths = self.paths.iter().map(String::as_str);
        paths.filter(move |path| endings.iter().any(|ending| path.ends_with(ending)))
    }

    /// A file's text; empty if it cannot be read.
    pub fn read(&self, path: &str) -> String {
        let mut bytes = Vec::new();
        let file = File::open(self.root.join(path));
        match file.and_then(|file| file.take(MAX_BYTES_READ).read_to_end(&mut bytes)) {
            Ok(_) => decode(&bytes).into_owned(),
            Err(_) => String::new(),
        }
    }
}

/// Whether a name can stand unquoted in a shell command, and in a TOML string.
pub fn is_plain(name: &str) -> bool {
    let legal = |c: char| c.is_ascii_alphanumeric() || "_-./+".contains(c);
    !name.is_empty() && !name.starts_with('-') && name.chars().all(legal)
}

/// The folder of `path` with its slash, or nothing at the root.
pub fn folder(path: &str) -> &str {
    &path[..path.rfind('/').map_or(0, |slash| slash + 1)]
}
