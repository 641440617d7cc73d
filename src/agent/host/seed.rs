//! What the head's build takes from the base's, before anything is checked out in it.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use crate::agent::runner::inspect;
use crate::agent::sys;
use crate::agent::workspace::Workspace;
use crate::model::{Build, Side};

/// Where package managers keep what they fetched. The rest of a home may hold the base's own
/// program, which must never stand in for the head's.
const DOWNLOADS: [&str; 12] = [
    ".cache",
    ".cargo/git",
    ".cargo/registry",
    ".gradle/caches/modules-2",
    ".gradle/wrapper",
    ".ivy2/cache",
    ".local/share/pnpm/store",
    ".m2/repository",
    ".npm",
    ".nuget/packages",
    ".yarn/berry/cache",
    "go/pkg/mod",
];

/// Of each of Cargo's profiles. The finished programs lie beside these, and are left behind.
const COMPILED: [&str; 3] = [".fingerprint", "build", "deps"];
const MAX_DEPTH: usize = 16;
const PATHS_AT_ONCE: usize = 1000;

pub fn downloads(workspace: &Workspace, to: Build) -> Result<()> {
    copy(workspace, to, "home", DOWNLOADS.map(PathBuf::from).into())
}

pub fn dependencies(workspace: &Workspace, to: Build) -> Result<()> {
    let kept = compiled_dependencies(workspace);
    kept.chunks(PATHS_AT_ONCE).try_for_each(|paths| copy(workspace, to, "src", paths.into()))
}

/// Of the compiled libraries alone, as Cargo's notes about them hold times.
pub fn digest_of_dependencies(workspace: &Workspace) -> String {
    let from = workspace.folder(Side::Base.into()).join("src");
    let is_library = |entry: &walkdir::DirEntry| {
        let ending = entry.path().extension().unwrap_or_default();
        entry.file_type().is_file() && ["a", "rlib", "so"].iter().any(|known| ending == *known)
    };
    let files = compiled_dependencies(workspace).into_iter().flat_map(|path| {
        WalkDir::new(from.join(path)).follow_root_links(false).into_iter().flatten()
    });
    let digests = files.filter(is_library).flat_map(|entry| inspect(entry.path()));
    let digests: BTreeSet<String> = digests.map(|facts| facts.sha256).collect();
    hex::encode(Sha256::digest(String::from_iter(digests)))
}

/// From the base's checkout. Leaves out the repository's own crates: Cargo would miss an edit to a
/// vendored one, and a build script would find the base's output in its place.
fn compiled_dependencies(workspace: &Workspace) -> Vec<PathBuf> {
    let (from, mut found) = (workspace.folder(Side::Base.into()).join("src"), Cargo::default());
    found.search(&from, Path::new(""));
    let is_kept = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_own =
            name.rsplit_once('-').is_some_and(|(package, _)| found.packages.contains(package));
        // A program that the head no longer builds must not be there.
        if from.join(path).is_dir() { !is_own } else { path.extension().is_some() }
    };
    let parts = found.profiles.iter().flat_map(|profile| COMPILED.map(|part| profile.join(part)));
    let inside = |part: PathBuf| {
        from.join(&part)
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(move |it| part.join(it.file_name()))
    };
    parts.flat_map(inside).filter(is_kept).collect()
}

/// What a checkout holds.
#[derive(Default)]
struct Cargo {
    profiles: Vec<PathBuf>,
    packages: HashSet<String>,
}

impl Cargo {
    /// It follows no link.
    fn search(&mut self, root: &Path, folder: &Path) {
        let mut names = Vec::new();
        for entry in root.join(folder).read_dir().into_iter().flatten().flatten() {
            match entry.file_type() {
                Ok(kind) if kind.is_dir() => names.push(entry.file_name()),
                Ok(kind) if kind.is_file() && entry.file_name() == "Cargo.toml" => {
                    self.packages.extend(package_name(&entry.path()))
                }
                _ => {}
            }
        }
        if COMPILED.iter().all(|part| names.iter().any(|name| name == part)) {
            self.profiles.push(folder.to_owned());
        } else if folder.iter().count() < MAX_DEPTH {
            let inner = names.iter().filter(|name| *name != ".git" && *name != "node_modules");
            inner.for_each(|name| self.search(root, &folder.join(name)));
        }
    }
}

fn package_name(manifest: &Path) -> Option<String> {
    let manifest: toml::Table = toml::from_slice(&fs::read(manifest).ok()?).ok()?;
    Some(manifest.get("package")?.get("name")?.as_str()?.to_owned())
}

fn copy(workspace: &Workspace, to: Build, part: &str, mut paths: Vec<PathBuf>) -> Result<()> {
    let from = workspace.folder(Side::Base.into()).join(part);
    paths.retain(|path| from.join(path).canonicalize().is_ok_and(|real| real == from.join(path)));
    if paths.is_empty() {
        return Ok(());
    }
    let mut copy = Command::new("cp");
    copy.current_dir(&from).args(["-a", "--reflink=auto", "--parents", "--"]);
    sys::run(copy.args(paths).arg(workspace.folder(to).join(part)))
}
