//! Files that only their owner can read, and that a crash cannot leave half written or lying about.

use std::fs::{DirBuilder, DirEntry, File};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use aws_lc_rs::digest;
use flate2::Compression;
use flate2::write::GzEncoder;
use nix::unistd::geteuid;
use tempfile::TempDir;

const DRAFT: &str = ".benchbot-draft-";
const SCRATCH: &str = "benchbot-scratch-";

/// A folder that goes when it is dropped or, if its process is killed, when the next is made.
pub struct Scratch {
    folder: TempDir,
    _lock: File,
}

impl Scratch {
    pub fn new() -> io::Result<Scratch> {
        Scratch::within(&std::env::temp_dir())
    }

    pub fn within(parent: &Path) -> io::Result<Scratch> {
        abandoned(parent, SCRATCH).for_each(|folder| _ = std::fs::remove_dir_all(folder));
        let private = std::fs::Permissions::from_mode(0o700);
        let folder =
            tempfile::Builder::new().prefix(SCRATCH).permissions(private).tempdir_in(parent)?;
        let lock = File::open(&folder)?;
        lock.lock()?;
        Ok(Scratch { folder, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// This user's files and folders with such a name that no living process has locked.
pub fn abandoned(folder: &Path, prefix: &str) -> impl Iterator<Item = PathBuf> {
    let is_abandoned = move |entry: &DirEntry| {
        let facts = entry
            .metadata()
            .ok()
            .filter(|facts| facts.uid() == geteuid().as_raw() && !facts.is_symlink())?;
        // What is new and still empty may be about to be locked.
        let is_used = match facts.is_dir() {
            true => entry.path().read_dir().ok()?.next().is_some(),
            false => facts.len() > 0,
        };
        let is_old = facts.modified().ok()?.elapsed().is_ok_and(|age| age > Duration::from_mins(1));
        Some((is_used || is_old) && File::open(entry.path()).ok()?.try_lock().is_ok())
    };
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let named = entries
        .filter(move |entry| entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()));
    named.filter(move |entry| is_abandoned(entry) == Some(true)).map(|entry| entry.path())
}

/// Those that [`write_whole`] left when its process was killed.
pub fn remove_drafts(folder: &Path) {
    abandoned(folder, DRAFT).for_each(|draft| _ = std::fs::remove_file(draft));
}

/// The SHA-256 of all that is left to read.
pub fn checksum(mut reader: impl Read) -> io::Result<digest::Digest> {
    let (mut hash, mut chunk) = (digest::Context::new(&digest::SHA256), [0; 16 << 10]);
    while let length @ 1.. = reader.read(&mut chunk)? {
        hash.update(&chunk[..length]);
    }
    Ok(hash.finish())
}

/// Whether the file starts with these bytes. It does not wait for a pipe or a device.
pub fn has_magic(path: &Path, magic: &[u8]) -> bool {
    let mut start = vec![0; magic.len()];
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path);
    file.and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == magic
}

pub fn is_elf(path: &Path) -> bool {
    has_magic(path, b"\x7fELF")
}

pub fn free_space(folder: &Path) -> nix::Result<u64> {
    let disk = nix::sys::statvfs::statvfs(folder)?;
    Ok(disk.blocks_available().saturating_mul(disk.fragment_size()))
}

/// For its owner alone, whatever the data folder's own mode: it holds private repositories' matter.
pub fn make_private_folder(folder: &Path) -> Result<()> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    made.with_context(|| format!("cannot make {}", folder.display()))
}

/// The file appears whole or not at all, and only its owner can read it.
pub fn write_whole(path: &Path, write: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
    let folder = std::path::absolute(path)?.with_file_name("");
    let mut draft = tempfile::NamedTempFile::with_prefix_in(DRAFT, &folder)
        .with_context(|| format!("cannot write in {}", folder.display()))?;
    draft.as_file().lock()?;
    write(draft.as_file_mut())?;
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    Ok(File::open(folder)?.sync_all()?)
}

pub fn write_packed(path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    write_whole(path, |file| {
        let mut packed = GzEncoder::new(file, Compression::fast());
        let mut buffered = BufWriter::new(&mut packed);
        write(&mut buffered)?;
        buffered.flush()?;
        drop(buffered);
        Ok(packed.finish().map(drop)?)
    })
}
