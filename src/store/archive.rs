//! A sorted file of records that is searched in place, so opening it costs the same at any size.
//!
//! It holds each record as a key's length (4 bytes), the key and the value; then where each record
//! starts and the last ends (8 bytes each); then the number of records (8 bytes). All are big-endian.

use std::collections::hash_map::{Entry, HashMap};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};

use crate::files::write_whole;
use crate::sync::lock;

/// A key, and its value as JSON.
pub type Record = (String, Vec<u8>);

const DAMAGED: &str = "the store's archive is damaged; restore a backup";
const KEYS_AT_HAND: usize = 4096;
const BLOCK: u64 = 128;

pub struct Archive {
    file: File,
    count: u64,
    offsets_at: u64,
    /// By place. Searches for neighbouring keys pass nearly all the same ones.
    keys_at_hand: Mutex<HashMap<u64, Vec<u8>>>,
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
        Ok(Archive { file, count, offsets_at, keys_at_hand: Mutex::default() })
    }

    pub fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        let place = self.first_from(key)?;
        let found = (place < self.count).then(|| self.record(self.span(place)?)).transpose()?;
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
        // A long scan reads its offsets a block at a time, which is most of its system calls saved.
        let blocks =
            (0..(places.end.saturating_sub(places.start)).div_ceil(BLOCK)).flat_map(move |block| {
                let first = places.start + block * BLOCK;
                let archive = self.clone();
                let spans = self.spans(first..places.end.min(first + BLOCK));
                let spans: Vec<_> = spans.map_or_else(
                    |error| vec![Err(error)],
                    |spans| spans.into_iter().map(Ok).collect(),
                );
                spans.into_iter().map(move |span| archive.record(span?))
            });
        blocks.chain(error)
    }

    /// The place of the first record whose key is not before `key`.
    fn first_from(&self, key: &str) -> Result<u64> {
        let (mut low, mut high) = (0, self.count);
        let mut at_hand = lock(&self.keys_at_hand);
        if at_hand.len() > KEYS_AT_HAND {
            at_hand.clear();
        }
        while low < high {
            let middle = low.midpoint(high);
            let found = match at_hand.entry(middle) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(self.key(middle)?),
            };
            if found.as_slice() < key.as_bytes() {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        Ok(low)
    }

    fn record(&self, span: Range<u64>) -> Result<Record> {
        let bytes = self.read(span)?;
        let (length, rest) = bytes.split_first_chunk().context(DAMAGED)?;
        let (key, value) =
            rest.split_at_checked(u32::from_be_bytes(*length).try_into()?).context(DAMAGED)?;
        Ok((str::from_utf8(key)?.to_owned(), value.to_vec()))
    }

    /// Without the value, which can be large.
    fn key(&self, place: u64) -> Result<Vec<u8>> {
        let Range { start, end } = self.span(place)?;
        let mut length = [0; 4];
        self.file.read_exact_at(&mut length, start).context(DAMAGED)?;
        let middle = start + 4 + u64::from(u32::from_be_bytes(length));
        ensure!(middle <= end, DAMAGED);
        self.read(start + 4..middle)
    }

    fn span(&self, place: u64) -> Result<Range<u64>> {
        self.spans(place..place + 1)?.pop().context(DAMAGED)
    }

    /// Where in the file each of these records is.
    fn spans(&self, places: Range<u64>) -> Result<Vec<Range<u64>>> {
        let bytes =
            self.read(self.offsets_at + 8 * places.start..self.offsets_at + 8 * (places.end + 1))?;
        let offsets: Vec<u64> =
            bytes.as_chunks().0.iter().map(|offset| u64::from_be_bytes(*offset)).collect();
        ensure!(offsets.is_sorted() && offsets.last() <= Some(&self.offsets_at), DAMAGED);
        Ok(offsets.windows(2).map(|pair| pair[0]..pair[1]).collect())
    }

    fn read(&self, part: Range<u64>) -> Result<Vec<u8>> {
        let mut bytes = vec![0; (part.end - part.start).try_into()?];
        self.file.read_exact_at(&mut bytes, part.start)?;
        Ok(bytes)
    }
}

fn two_numbers(file: &File, at: u64) -> Result<(u64, u64)> {
    let mut bytes = [[0; 8]; 2];
    file.read_exact_at(bytes.as_flattened_mut(), at)?;
    Ok((u64::from_be_bytes(bytes[0]), u64::from_be_bytes(bytes[1])))
}
