//! A sorted file of records that is searched in place, so opening it costs the same at any size.
//!
//! It holds each record as a key's length (4 bytes), the key and the value; then where each record
//! starts and the last ends (8 bytes each); then the number of records (8 bytes). All are big-endian.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::files::write_whole;

/// A key, and its value as JSON.
pub type Record = (String, Vec<u8>);

const DAMAGED: &str = "the store's archive is damaged; restore a backup";

pub struct Archive {
    file: File,
    count: u64,
    offsets_at: u64,
}

impl Archive {
    /// `records` come in the order of their keys.
    pub fn write(path: &Path, records: impl Iterator<Item = Result<Record>>) -> Result<()> {
        write_whole(path, |file| {
            let mut file = BufWriter::with_capacity(1 << 16, file);
            let (mut offsets, mut last) = (vec![0], None);
            for record in records {
                let (key, value) = record?;
                ensure!(last.as_ref() < Some(&key), "{key} is out of order");
                file.write_all(&u32::try_from(key.len())?.to_be_bytes())?;
                file.write_all(key.as_bytes())?;
                file.write_all(&value)?;
                offsets.push(offsets[offsets.len() - 1] + (4 + key.len() + value.len()) as u64);
                last = Some(key);
            }
            for number in offsets.iter().chain([&(offsets.len() as u64 - 1)]) {
                file.write_all(&number.to_be_bytes())?;
            }
            Ok(file.flush()?)
        })
    }

    pub fn open(path: &Path) -> Result<Archive> {
        let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        let end = file.metadata()?.len().checked_sub(16).context(DAMAGED)?;
        let (offsets_at, count) = two_numbers(&file, end)?;
        let sound = end.checked_sub(offsets_at) == Some(count.saturating_mul(8));
        ensure!(sound, DAMAGED);
        Ok(Archive {
            file,
            count,
            offsets_at,
        })
    }

    pub fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        let place = self.first_from(key)?;
        let found = (place < self.count)
            .then(|| self.record(place))
            .transpose()?;
        Ok(found.filter(|found| found.0 == key).map(|found| found.1))
    }

    pub fn range(
        self: Arc<Self>,
        keys: &Range<String>,
    ) -> impl DoubleEndedIterator<Item = Result<Record>> + use<> {
        let places = || Ok(self.first_from(&keys.start)?..self.first_from(&keys.end)?);
        let (places, error) = match places() {
            Ok(places) => (places, None),
            Err(error) => (0..0, Some(Err(error))),
        };
        places.map(move |place| self.record(place)).chain(error)
    }

    /// The place of the first record whose key is not before `key`.
    fn first_from(&self, key: &str) -> Result<u64> {
        let (mut low, mut high) = (0, self.count);
        while low < high {
            let middle = low.midpoint(high);
            let start = self.read(middle, 4 + key.len() as u64)?;
            let (length, rest) = split(&start)?;
            if rest[..length.min(rest.len())] < *key.as_bytes() {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        Ok(low)
    }

    fn record(&self, place: u64) -> Result<Record> {
        let bytes = self.read(place, u64::MAX)?;
        let (length, rest) = split(&bytes)?;
        let (key, value) = rest.split_at_checked(length).context(DAMAGED)?;
        Ok((str::from_utf8(key)?.to_owned(), value.to_vec()))
    }

    fn read(&self, place: u64, most: u64) -> Result<Vec<u8>> {
        let (start, end) = two_numbers(&self.file, self.offsets_at + 8 * place)?;
        ensure!(start <= end && end <= self.offsets_at, DAMAGED);
        let mut bytes = vec![0; most.min(end - start).try_into()?];
        self.file.read_exact_at(&mut bytes, start)?;
        Ok(bytes)
    }
}

/// The key's length, and what follows it.
fn split(record: &[u8]) -> Result<(usize, &[u8])> {
    let (length, rest) = record.split_first_chunk().context(DAMAGED)?;
    Ok((u32::from_be_bytes(*length) as usize, rest))
}

fn two_numbers(file: &File, at: u64) -> Result<(u64, u64)> {
    let mut bytes = [[0; 8]; 2];
    file.read_exact_at(bytes.as_flattened_mut(), at)?;
    Ok((u64::from_be_bytes(bytes[0]), u64::from_be_bytes(bytes[1])))
}
