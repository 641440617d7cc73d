//! Linking a built program again with its code in another order.
//!
//! `hooks` stand between a build and its linkers, `record` keeps what each link needs, and `relink`
//! repeats it. `debug_info` is for the links that a profile needs. All of this runs as the build's own code does, and writes only in the checkout.

mod debug_info;
pub mod hooks;
mod padding;
mod record;
pub mod relink;

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::Result;
use aws_lc_rs::digest;
use object::{Object, ObjectSection, ReadCache, SectionKind};

use self::record::LinkRecord;
use super::protocol::vary::Link;

/// Git and most tools overlook it there, and it goes into the build cache with the checkout.
pub fn own_folder(checkout: &Path) -> PathBuf {
    checkout.join(".git/benchbot")
}

fn link_folder(checkout: &Path, link: &str) -> PathBuf {
    own_folder(checkout).join("links").join(link)
}

pub fn layout_file(checkout: &Path, link: &str, seed: u32) -> PathBuf {
    link_folder(checkout, link).join(format!("layout/{seed}"))
}

/// The recorded link that made this program. One that has grown since holds more than was linked.
pub fn link_of(checkout: &Path, program: &Path) -> Option<Link> {
    let link = fingerprint(program).ok()?;
    let record = LinkRecord::read(&link_folder(checkout, &link)).ok()?;
    (program.metadata().ok()?.len() <= record.size)
        .then_some(Link { name: link, is_go: record.is_go })
}

/// A digest of what is loaded into memory. It outlasts copying, `strip` and a new build id.
fn fingerprint(program: &Path) -> Result<String> {
    let (headers, mut file) = (ReadCache::new(File::open(program)?), File::open(program)?);
    let (mut hash, mut chunk) = (digest::Context::new(&digest::SHA256), [0; 16 << 10]);
    for section in object::File::parse(&headers)?.sections() {
        let is_loaded = section.address() != 0 && section.kind() != SectionKind::Note;
        if let Some((start, size)) = section.file_range().filter(|_| is_loaded) {
            file.seek(SeekFrom::Start(start))?;
            let mut bytes = file.by_ref().take(size);
            while let length @ 1.. = bytes.read(&mut chunk)? {
                hash.update(&chunk[..length]);
            }
        }
    }
    Ok(hex::encode(&hash.finish().as_ref()[..16]))
}
