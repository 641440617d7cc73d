//! Files that only their owner can read, and that a crash cannot leave half written.

use std::fs::{DirBuilder, File};
use std::io::{BufWriter, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use anyhow::{Context, Result};
use flate2::Compression;
use flate2::write::GzEncoder;

const DRAFT: &str = ".draft";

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
