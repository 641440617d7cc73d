//! Finding the programs that a sample uses, and giving later samples new copies of them.
//!
//! Where a file's pages lie in memory can change its speed by several percent for as long as it exists.

use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify, WatchDescriptor};
use tempfile::TempDir;
use walkdir::WalkDir;

use super::open_file;
use super::trace::Trace;
use crate::agent::protocol::vary::{Program, Vary};
use crate::files::is_elf;
use crate::sync::release_memory;
use crate::toolchain::layouts;

/// The most that is copied before each sample. Programs that the build linked come first.
const MAX_BYTES: u64 = 1 << 30;
const MAX_PROGRAMS: usize = 500;

/// Dropping it puts the build's own files back.
#[derive(Default)]
pub struct Varied {
    checkout: PathBuf,
    watch: Option<(Inotify, HashMap<WatchDescriptor, Vec<PathBuf>>)>,
    pub trace: Option<Trace>,
    copies: Vec<Replaced>,
    /// Folders that hold the build's own files meanwhile. Each root has one, as a file cannot move between mounts.
    asides: HashMap<PathBuf, TempDir>,
}

struct Replaced {
    path: PathBuf,
    copy: Metadata,
    /// Where the build's own file is.
    built: PathBuf,
}

impl Varied {
    /// A layout must have been linked already. `roots` hold the build's files.
    pub fn begin(vary: &Vary, checkout: &Path, roots: &[PathBuf]) -> io::Result<Varied> {
        let mut varied = Varied::default();
        varied.checkout = checkout.to_owned();
        match vary {
            Vary::Nothing => {}
            // A machine that has run out of watches can still measure.
            Vary::Watch => varied.watch = watch(roots).ok(),
            Vary::Trace => varied.trace = Trace::begin(roots).ok(),
            Vary::Copy { programs, layout } => {
                let seed = layout.map(|layout| layout.seed);
                programs.iter().try_for_each(|program| varied.replace(program, seed, roots))?
            }
        }
        Ok(varied)
    }

    /// The programs that have been opened since the watch began.
    pub fn used(&mut self) -> Vec<Program> {
        let Some((inotify, mut paths)) = self.watch.take() else { return Vec::new() };
        let events = std::iter::from_fn(|| inotify.read_events().ok()).flatten();
        let opened = events.filter(|event| event.mask.contains(AddWatchFlags::IN_OPEN));
        let opened: Vec<_> = opened.filter_map(|event| paths.remove(&event.wd)).collect();
        let mut used: Vec<Program> =
            opened.into_iter().filter_map(|paths| self.describe(paths)).collect();
        used.sort_by_key(|program| (program.link.is_none(), program.size));
        let mut bytes = 0;
        used.truncate(MAX_PROGRAMS);
        used.retain(|program| {
            bytes += program.size;
            bytes <= MAX_BYTES
        });
        drop(paths);
        // Each later command's peak memory starts from the runner's.
        release_memory();
        used
    }

    fn describe(&self, paths: Vec<PathBuf>) -> Option<Program> {
        let facts = paths[0].metadata().ok().filter(|_| is_elf(&paths[0]))?;
        let within = |path: &PathBuf| path.strip_prefix(&self.checkout).unwrap_or(path).to_owned();
        Some(Program {
            link: layouts::link_of(&self.checkout, &paths[0]),
            paths: paths.iter().map(within).collect(),
            size: facts.len(),
            modified: facts.modified().ok()?,
        })
    }

    /// Where to put `file` meanwhile. In its own folder, a program that loads every plug-in would find it twice.
    fn aside(&mut self, file: &Path, roots: &[PathBuf]) -> io::Result<PathBuf> {
        let root = match roots.iter().find(|root| file.starts_with(root)) {
            Some(root) if *root != self.checkout => root.clone(),
            _ => layouts::own_folder(&self.checkout),
        };
        if !self.asides.contains_key(&root) {
            fs::create_dir_all(&root)?;
            self.asides.insert(root.clone(), TempDir::with_prefix_in(".benchbot-", &root)?);
        }
        Ok(self.asides[&root].path().to_owned())
    }

    fn replace(
        &mut self,
        program: &Program,
        layout: Option<u32>,
        roots: &[PathBuf],
    ) -> io::Result<()> {
        let paths: Vec<_> = program.paths.iter().map(|path| self.checkout.join(path)).collect();
        let Some((first, facts)) =
            paths.iter().find_map(|path| Some((path, path.symlink_metadata().ok()?)))
        else {
            return Ok(());
        };
        let source = match program.link.as_ref().zip(layout) {
            // A benchmark has rebuilt the program, so the recorded link may no longer match it.
            Some(_) if (facts.len(), facts.modified()?) != (program.size, program.modified) => {
                return Err(io::Error::other(format!(
                    "a benchmark rebuilt {}, so its recorded link cannot be used",
                    first.display()
                )));
            }
            Some((link, seed)) => layouts::layout_file(&self.checkout, &link.name, seed),
            None => first.clone(),
        };
        let replaced = self.aside(first, roots).and_then(|aside| {
            let draft = aside.join("copy");
            _ = fs::remove_file(&draft);
            let copy = copy(&source, &draft, &facts)?;
            let is_same =
                |path: &&PathBuf| path.symlink_metadata().is_ok_and(|now| now.ino() == facts.ino());
            for path in paths.iter().filter(is_same) {
                let built = aside.join(self.copies.len().to_string());
                fs::rename(path, &built)?;
                self.copies.push(Replaced { path: path.clone(), copy: copy.clone(), built });
                fs::hard_link(&draft, path)?;
            }
            fs::remove_file(draft)
        });
        // A plain copy may fail, as in a read-only folder. Only a missing layout is an error.
        if program.link.is_some() && layout.is_some() { replaced } else { Ok(()) }
    }
}

impl Drop for Varied {
    fn drop(&mut self) {
        for Replaced { path, copy, built } in &self.copies {
            let stamp = |facts: &Metadata| (facts.ino(), facts.modified().ok());
            // What the command itself wrote there stays.
            if !path.symlink_metadata().is_ok_and(|now| stamp(&now) != stamp(copy)) {
                _ = fs::remove_file(path);
                _ = fs::rename(built, path);
            }
        }
    }
}

fn watch(roots: &[PathBuf]) -> io::Result<(Inotify, HashMap<WatchDescriptor, Vec<PathBuf>>)> {
    let inotify = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC)?;
    let mut paths = HashMap::<_, Vec<_>>::new();
    let is_ours = |entry: &walkdir::DirEntry| entry.path().ends_with(".git/benchbot/links");
    let entries = roots
        .iter()
        .flat_map(|root| WalkDir::new(root).into_iter().filter_entry(|entry| !is_ours(entry)));
    for entry in entries.flatten().filter(|entry| entry.file_type().is_file()) {
        let name = entry.file_name().to_string_lossy();
        let is_library = name.ends_with(".so") || name.ends_with(".node") || name.contains(".so.");
        if is_library || entry.path().metadata().is_ok_and(|facts| facts.mode() & 0o100 != 0) {
            // Hard links share one watch.
            if let Ok(watch) =
                inotify.add_watch(entry.path(), AddWatchFlags::IN_OPEN | AddWatchFlags::IN_ONESHOT)
            {
                paths.entry(watch).or_default().push(entry.into_path());
            }
        }
    }
    Ok((inotify, paths))
}

/// `fs::copy` may share the disk blocks, which the sample would then have to read from the disk.
/// The modification time is kept, so that build tools do not think that the program has changed.
fn copy(from: &Path, to: &Path, like: &Metadata) -> io::Result<Metadata> {
    let (mut source, mut chunk) = (open_file(from)?, [0; 64 << 10]);
    let mut file = File::options().write(true).create_new(true).mode(like.mode()).open(to)?;
    while let length @ 1.. = source.read(&mut chunk)? {
        file.write_all(&chunk[..length])?;
    }
    file.set_modified(like.modified()?)?;
    file.metadata()
}
