//! The whole data folder as one gzipped tar, which depends on neither sled nor the machine.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::path::{Component, Path};

use anyhow::{Context, Result, bail, ensure};
use flate2::read::GzDecoder;
use jiff::Timestamp;

use super::db::Record;
use super::files::{Files, LOGS, RUNS};
use super::tables::{FIRST_JOB, JOBS};
use super::{Batch, FOLDER, Store, fill, format_1, format_of, known_format, write_format};
use crate::bot::ids::JobId;
use crate::clock::between;
use crate::files::{Scratch, make_private_folder, remove_drafts, write_packed};
use crate::sync::blocking;

const FORMAT_ENTRY: &str = "format";
/// One line for each stored value: its key as a JSON string, a tab, and the value. A later line
/// replaces an earlier one, and an empty value is a removal.
const RECORDS_ENTRY: &str = "records";

impl Store {
    /// Every record as of one instant, in a nameless file.
    pub async fn snapshot(&self) -> Result<File> {
        let store = self.clone();
        blocking(move || {
            let mut lines = BufWriter::new(tempfile::tempfile_in(&store.db.folder)?);
            store.db.snapshot(|(key, value)| {
                serde_json::to_writer(&mut lines, &key)?;
                Ok(lines.write_all(&[b"\t", &*value, b"\n"].concat())?)
            })?;
            let mut file = lines.into_inner().map_err(|error| error.into_error())?;
            file.rewind()?;
            Ok(file)
        })
        .await
    }
}

fn records_in(text: impl Read) -> impl Iterator<Item = Result<Record>> {
    BufReader::new(text).lines().map(|line| {
        let line = line?;
        let (key, value) = line.split_once('\t').context("a record has no key")?;
        Ok((serde_json::from_str(key)?, value.into()))
    })
}

/// Run files are written before the records that name them, so reading them after `records` misses none.
pub fn write(to: &Path, data_dir: &Path, records: impl Read, length: u64) -> Result<()> {
    remove_drafts(&std::path::absolute(to)?.with_file_name(""));
    write_packed(to, |file| {
        let mut tar = tar::Builder::new(file);
        // A running server may be older than this program.
        let format = format!("{}\n", format_of(data_dir)?);
        append(&mut tar, FORMAT_ENTRY.as_ref(), format.as_bytes(), format.len() as u64)?;
        append(&mut tar, RECORDS_ENTRY.as_ref(), records, length)?;
        for folder in [RUNS, LOGS].into_iter().filter(|folder| data_dir.join(folder).exists()) {
            for entry in data_dir.join(folder).read_dir()? {
                let name = Path::new(folder).join(entry?.file_name());
                // A draft has no ending, and a plain log is still being written.
                if name.extension().is_none_or(|ending| ending == "log") {
                    continue;
                }
                match File::open(data_dir.join(&name)) {
                    Err(expired) if expired.kind() == std::io::ErrorKind::NotFound => {}
                    file => tar.append_file(&name, &mut file?)?,
                }
            }
        }
        Ok(tar.finish()?)
    })
}

fn append(
    tar: &mut tar::Builder<impl Write>,
    name: &Path,
    content: impl Read,
    length: u64,
) -> Result<()> {
    let mut header = tar::Header::new_gnu();
    header.set_size(length);
    header.set_mode(0o600);
    let mut content = content.take(length);
    tar.append_data(&mut header, name, &mut content)?;
    ensure!(
        content.limit() == 0,
        "the server stopped during the backup, so the file is incomplete; back up again"
    );
    Ok(())
}

/// Never overwrites data, and leaves nothing behind if the file is damaged.
pub fn restore(file: File, data_dir: &Path) -> Result<()> {
    let in_use = |part: &&str| {
        data_dir.join(part).read_dir().is_ok_and(|mut entries| entries.next().is_some())
    };
    if [FOLDER, RUNS, LOGS].iter().any(in_use) {
        bail!(
            "{} already holds data; stop the server and move that folder away first",
            data_dir.display()
        );
    }

    make_private_folder(data_dir)?;
    let staging = Scratch::within(data_dir)?;
    unpack(file, staging.path())?;
    skip_job_numbers(&Store::open(staging.path())?)?;
    // The store last, as it names the files.
    for part in [RUNS, LOGS, FOLDER].into_iter().filter(|part| staging.path().join(part).exists()) {
        std::fs::rename(staging.path().join(part), data_dir.join(part))?;
    }
    Ok(())
}

/// Comments on GitHub link to the jobs that were made after the backup. No server makes one a second.
fn skip_job_numbers(store: &Store) -> Result<()> {
    let last = store.scan(&JOBS, "").next_back().transpose()?;
    let since = last.map_or(0, |(_, job)| between(job.made, Timestamp::now()).as_secs());
    let mut batch = Batch::default();
    batch.put(&FIRST_JOB, "", &JobId(store.next_job()?.0 + 1000 + since))?;
    store.db.write(batch.0)?;
    store.db.flush()
}

fn unpack(file: File, into: &Path) -> Result<()> {
    const FOREIGN: &str = "this is not a benchbot backup; give a file that `benchbot backup` wrote";
    let mut tar = tar::Archive::new(GzDecoder::new(file));
    let mut entries = tar.entries()?;
    let mut next = |name: &str| {
        let entry = entries.next().context(FOREIGN)?.context(FOREIGN)?;
        ensure!(entry.path()? == Path::new(name), FOREIGN);
        Ok(entry)
    };
    let format = known_format(&std::io::read_to_string(next(FORMAT_ENTRY)?.take(16))?)?;
    Files::open(into)?;
    let upgrade = |record| if format == 1 { format_1::upgrade(record) } else { Ok(record) };
    let store = into.join(FOLDER);
    make_private_folder(&store)?;
    fill(&store, records_in(next(RECORDS_ENTRY)?).map(|record| upgrade(record?)))?;
    // Opening it migrates the rest of the way.
    write_format(&store, format.max(2))?;
    for entry in entries {
        let mut entry = entry?;
        let ours = matches!(entry.path()?.components().next(), Some(Component::Normal(top)) if top == RUNS || top == LOGS);
        ensure!(ours && entry.header().entry_type().is_file() && entry.unpack_in(into)?, FOREIGN);
    }
    // gzip's checksum is at its very end.
    Ok(std::io::copy(&mut tar.into_inner(), &mut std::io::sink()).map(drop)?)
}
