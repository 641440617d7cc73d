//! A look at a project's files, to recognise it by.

use std::collections::{HashSet, VecDeque};
use std::fs;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use regex::Regex;

use crate::text::decode;

const MAX_FILES: usize = 50_000;
const MAX_BYTES_READ: u64 = 1 << 20;
const MAX_BYTES_PARSED: u64 = 64 << 20;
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

pub struct Tree {
    root: PathBuf,
    /// From the root, shallowest first. All are plain, so they need no quoting in a suite.
    paths: Vec<String>,
    /// The way up to the outermost package of the same language, such as `../../`.
    pub up: String,
}

impl Tree {
    pub fn scan(root: &Path) -> Self {
        // A side's checkout will not have the files that Git ignores.
        let list = ["ls-files", "--others", "--ignored", "--exclude-standard", "--directory"];
        let ignored = Command::new("git")
            .args(list)
            .current_dir(root)
            .output()
            .map(|output| output.stdout)
            .unwrap_or_default();
        let ignored: HashSet<String> =
            decode(&ignored).lines().map(|line| line.trim_end_matches('/').to_owned()).collect();
        let (mut paths, mut folders) = (Vec::new(), VecDeque::from([String::new()]));
        while let Some(folder) = folders.pop_front().filter(|_| paths.len() < MAX_FILES) {
            let mut entries: Vec<_> =
                fs::read_dir(root.join(&folder)).into_iter().flatten().flatten().collect();
            entries.sort_by_key(fs::DirEntry::file_name);
            for entry in entries {
                let name = entry.file_name().to_string_lossy().into_owned();
                match entry.file_type() {
                    _ if name.starts_with('.')
                        || !is_plain(&name)
                        || ignored.contains(&format!("{folder}{name}")) => {}
                    Ok(kind) if kind.is_file() => paths.push(format!("{folder}{name}")),
                    Ok(kind) if kind.is_dir() && !SKIPPED.contains(&name.as_str()) => {
                        folders.push_back(format!("{folder}{name}/"));
                    }
                    _ => {}
                }
            }
        }
        Tree { root: root.to_owned(), paths, up: String::new() }
    }

    /// What is in `folder`, less the packages inside it.
    pub fn package(&self, folder: &str, all: &[&str]) -> Tree {
        let inner: Vec<_> = all
            .iter()
            .filter(|other| other.len() > folder.len() && other.starts_with(folder))
            .collect();
        let own =
            self.paths.iter().filter(|path| !inner.iter().any(|other| path.starts_with(**other)));
        let below = all.iter().find_map(|outer| folder.strip_prefix(outer)).unwrap_or_default();
        Tree {
            root: self.root.join(folder),
            paths: own.filter_map(|path| path.strip_prefix(folder)).map(String::from).collect(),
            up: "../".repeat(below.matches('/').count()),
        }
    }

    /// The files with one of these endings whose text `pattern` finds something in.
    pub fn holding(&self, endings: &[&str], pattern: &str) -> Vec<&str> {
        let pattern = regex(pattern);
        self.ending(endings).filter(|path| pattern.is_match(&self.read(path))).collect()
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

    /// The start of a file's text; empty if it cannot be read.
    pub fn read(&self, path: &str) -> String {
        self.read_up_to(MAX_BYTES_READ, path)
    }

    /// For a file that is parsed, such as a long lock file.
    pub fn read_whole(&self, path: &str) -> String {
        self.read_up_to(MAX_BYTES_PARSED, path)
    }

    fn read_up_to(&self, limit: u64, path: &str) -> String {
        let mut bytes = Vec::new();
        let file = File::open(self.root.join(path));
        match file.and_then(|file| file.take(limit).read_to_end(&mut bytes)) {
            Ok(_) => decode(&bytes).into_owned(),
            Err(_) => String::new(),
        }
    }
}

/// Whether a name can stand unquoted in a shell command.
pub fn is_plain(name: &str) -> bool {
    let legal = |c: char| c.is_ascii_alphanumeric() || "_-./+".contains(c);
    !name.is_empty() && !name.starts_with('-') && name.chars().all(legal)
}

/// The folder of `path` with its slash, or nothing at the root.
pub fn folder(path: &str) -> &str {
    &path[..path.rfind('/').map_or(0, |slash| slash + 1)]
}

pub fn regex(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}
