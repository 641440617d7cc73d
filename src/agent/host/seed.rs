//! What the head's build takes from the base's, before anything is checked out in it.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use crate::agent::runner::inspect;
use crate::agent::workspace::Workspace;
use crate::model::{Build, Side};
use crate::{process, toolchain};

/// Folders of downloads besides each toolchain's own.
const DOWNLOADS: &[&str] = &[".cache", ".nuget/packages"];
const PATHS_AT_ONCE: usize = 1000;

/// The rest of the base's home is left behind, since a program installed there could replace the head's.
pub fn downloads(workspace: &Workspace, to: Build) -> Result<()> {
    let folders = toolchain::all(|toolchain| toolchain.downloads).chain(DOWNLOADS);
    copy(workspace, to, "home", folders.map(PathBuf::from).collect())
}

pub fn dependencies(workspace: &Workspace, to: Build) -> Result<()> {
    let kept = compiled_dependencies(workspace);
    kept.chunks(PATHS_AT_ONCE).try_for_each(|paths| copy(workspace, to, "src", paths.into()))
}

/// It covers only the compiled libraries, since a build tool's notes about them hold timestamps.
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

fn compiled_dependencies(workspace: &Workspace) -> Vec<PathBuf> {
    let checkout = workspace.folder(Side::Base.into()).join("src");
    toolchain::all(|toolchain| &toolchain.seed).flat_map(|seed| (seed.find)(&checkout)).collect()
}

fn copy(workspace: &Workspace, to: Build, part: &str, mut paths: Vec<PathBuf>) -> Result<()> {
    let from = workspace.folder(Side::Base.into()).join(part);
    paths.retain(|path| from.join(path).canonicalize().is_ok_and(|real| real == from.join(path)));
    if paths.is_empty() {
        return Ok(());
    }
    let mut copy = Command::new("cp");
    copy.current_dir(&from).args(["-a", "--reflink=auto", "--parents", "--"]);
    process::run(copy.args(paths).arg(workspace.folder(to).join(part)))
}
