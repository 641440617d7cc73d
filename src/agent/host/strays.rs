//! Which of the files that two sides opened are not their own.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use walkdir::WalkDir;

use super::tracer::Opened;
use crate::agent::protocol::separation::{BuildFacts, MAX_STRAYS, Stray, StrayKind};
use crate::agent::runner::inspect;
use crate::files::{has_magic, is_elf};
use crate::model::{Side, Sides};
use crate::paths;
use crate::toolchain::{self, layouts, python};

/// What a traced round opened, and where everything lies.
pub struct Evidence<'a> {
    pub opened: Sides<Opened>,
    pub builds: &'a BuildFacts,
    /// The session's folder, which holds both sides.
    pub session: &'a Path,
    /// Each side's checkout as its commands saw it, and where it is now.
    pub seen_at: Sides<PathBuf>,
    pub checkouts: Sides<PathBuf>,
    pub working_trees: &'a [PathBuf],
    pub tool_caches: Vec<PathBuf>,
    /// The files in which the two commits differ.
    pub changed: Vec<PathBuf>,
}

impl Evidence<'_> {
    pub fn strays(&self) -> Vec<Stray> {
        let of_side = |side: Side| {
            let unused = self.unused_programs(side);
            self.opened[side].iter().filter_map(move |(path, changed)| {
                Some(Stray {
                    side,
                    kind: self.judge(side, path, *changed, &unused)?,
                    path: path.clone(),
                    changed: *changed,
                })
            })
        };
        Side::BOTH.into_iter().flat_map(of_side).take(MAX_STRAYS).collect()
    }

    fn judge(
        &self,
        side: Side,
        path: &Path,
        changed: SystemTime,
        unused: &[PathBuf],
    ) -> Option<StrayKind> {
        if path.starts_with(self.session) {
            let is_own = self.seen_at[side].parent().is_some_and(|own| path.starts_with(own));
            return (!is_own).then_some(StrayKind::OtherSide);
        } else if self.tool_caches.iter().any(|cache| path.starts_with(cache)) {
            return None;
        }
        if let Some(tree) = tree_that_owns(self.working_trees, path) {
            return self.judge_in_tree(side, tree, path);
        }
        // A file that only one side uses is named for its content, or is a dependency of that side alone.
        if !self.opened[side.other()].contains_key(path) {
            None
        } else if self.was_built(path, changed) {
            Some(StrayKind::Built)
        } else {
            let program = || unused.iter().find(|own| self.stands_in_for(side, path, own)).cloned();
            self.source_copied_to(side, path).or_else(program).map(StrayKind::InstalledCopy)
        }
    }

    /// Data that Git ignores may be shared, and so may a file that equals the side's own.
    fn judge_in_tree(&self, side: Side, tree: &Path, path: &Path) -> Option<StrayKind> {
        let inside = path.strip_prefix(tree).ok().filter(|inside| !inside.starts_with(".git"))?;
        let own = self.checkouts[side].join(inside);
        let is_stray = match own.is_file() {
            true => !are_equal(&own, path),
            false => is_code(path) || self.checkouts[side.other()].join(inside).is_file(),
        };
        // The checkout lacks an extension that was compiled in the working tree.
        let is_python = path.extension().is_some_and(|ending| ending == "py")
            && Side::BOTH.iter().any(|side| self.checkouts[*side].join(inside).is_file());
        let root = python::import_root(path).and_then(|root| root.strip_prefix(tree).ok());
        let python_root = root.filter(|_| is_python).map(Path::to_owned);
        is_stray.then_some(StrayKind::WorkingTree { python_root })
    }

    /// What only the first build wrote is usually a download, which the second found in place.
    fn was_built(&self, path: &Path, changed: SystemTime) -> bool {
        let BuildFacts { began, second, .. } = self.builds;
        let was_linked_by = |side: Side| layouts::link_of(&self.checkouts[side], path).is_some();
        second.contains(&changed)
            || changed >= second.end && is_code(path)
            || changed >= *began && was_linked_by(Side::Base) != was_linked_by(Side::Head)
    }

    /// The changed source file that `path` is an installed copy of, unless the side used that too.
    fn source_copied_to(&self, side: Side, path: &Path) -> Option<PathBuf> {
        let is_original = |source: &&PathBuf| {
            let versions = Side::BOTH.map(|side| self.checkouts[side].join(source));
            let is_module = |name| {
                let root = python::import_root(&versions[0]);
                root.is_some_and(|root| root.join(name) == versions[0])
            };
            python::installed_as(path).is_some_and(is_module)
                || path.metadata().is_ok_and(|facts| facts.len() > 0)
                    && versions.iter().any(|version| are_equal(version, path))
        };
        let mut alike = self.changed.iter().filter(|source| source.file_name() == path.file_name());
        let source = alike.find(is_original).filter(|_| is_code(path))?;
        self.own_files(side).all(|own| !own.ends_with(source)).then(|| source.clone())
    }

    /// The files of its checkout that the side opened, as relative paths.
    fn own_files(&self, side: Side) -> impl Iterator<Item = &Path> {
        self.opened[side].keys().filter_map(move |path| path.strip_prefix(&self.seen_at[side]).ok())
    }

    /// The side's programs and libraries that were not used, while a file of the same name elsewhere was.
    fn unused_programs(&self, side: Side) -> Vec<PathBuf> {
        let (checkout, opened) = (&self.checkouts[side], &self.opened[side]);
        let (own, outside): (Vec<_>, Vec<_>) =
            opened.keys().partition(|path| path.starts_with(self.session));
        let names = |paths: Vec<&PathBuf>| -> std::collections::HashSet<String> {
            paths.into_iter().map(|path| program_name(path)).collect()
        };
        let (own, outside) = (names(own), names(outside));
        let entries = WalkDir::new(checkout).into_iter().filter_entry(|entry| {
            !entry.path().ends_with(".git") && !paths::is_installed(entry.file_name().as_ref())
        });
        let files = entries.flatten().filter(|entry| entry.file_type().is_file());
        let unused = files.map(|entry| entry.into_path()).filter(|path| {
            let name = program_name(path);
            outside.contains(&name) && !own.contains(&name) && is_elf(path)
        });
        unused.filter_map(|path| Some(path.strip_prefix(checkout).ok()?.to_owned())).collect()
    }

    /// Whether `path` was used instead of the side's `own`. A system tool may have the same name as the
    /// project's program, and load the system's copy of its libraries, so those cases do not count.
    fn stands_in_for(&self, side: Side, path: &Path, own: &Path) -> bool {
        let name = program_name(path);
        let [base, head] = Side::BOTH.map(|side| self.checkouts[side].join(own));
        if name != program_name(own) || !is_elf(path) || are_equal(&base, &head) {
            return false;
        }
        let used = self.own_files(side).filter(|file| !paths::is_installed(file));
        let used: Vec<_> =
            used.map(|file| self.checkouts[side].join(file)).filter(|file| is_elf(file)).collect();
        let names_it = |program: &PathBuf| {
            fs::read(program)
                .is_ok_and(|bytes| memchr::memmem::find(&bytes, name.as_bytes()).is_some())
        };
        match used.is_empty() {
            true => !path.starts_with("/usr/bin") && !path.starts_with("/bin"),
            false => name.ends_with(".so") && used.iter().any(names_it),
        }
    }
}

/// The innermost of `trees` that holds `path`. None for other people's packages, which users often keep there.
pub fn tree_that_owns<'a>(trees: &'a [PathBuf], path: &Path) -> Option<&'a Path> {
    let holding = trees.iter().filter(|tree| path.starts_with(tree));
    let tree = holding.max_by_key(|tree| tree.as_os_str().len())?;
    let is_installed = path.strip_prefix(tree).is_ok_and(paths::is_installed)
        || path.ancestors().take_while(|folder| folder != tree).any(python::is_environment);
    (!is_installed).then_some(tree)
}

/// The file's name, without a library's version.
fn program_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.split_once(".so.").map_or(name.to_string(), |(stem, _)| format!("{stem}.so"))
}

fn are_equal(one: &Path, other: &Path) -> bool {
    let size = |path: &Path| path.metadata().ok().map(|facts| facts.len());
    size(one) == size(other) && inspect(one).is_ok_and(|facts| inspect(other).ok() == Some(facts))
}

fn is_code(path: &Path) -> bool {
    toolchain::has_code_extension(path) || is_elf(path) || has_magic(path, b"#!")
}
