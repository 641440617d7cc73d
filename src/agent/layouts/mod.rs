//! Linking a built program again with its code in another order.
//!
//! `hooks` stand between a build and its tools, `record` keeps what each link needs, and `relink`
//! repeats it, in a way that `likeness` finds to give the same program. `debug_info` is for the links
//! that a profile needs. All of this runs as the build's own code does, and writes only in the checkout.

mod debug_info;
mod fingerprint;
pub mod hooks;
mod likeness;
mod padding;
mod record;
pub mod relink;

use std::path::{Path, PathBuf};

use self::fingerprint::Fingerprint;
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

/// The recorded link that made this program, unless the program has gained anything since.
pub fn link_of(checkout: &Path, program: &Path) -> Option<Link> {
    let Fingerprint { loaded, extras } = Fingerprint::of(program).ok()?;
    let record = LinkRecord::read(&link_folder(checkout, &loaded)).ok()?;
    extras.is_subset(&record.extras).then_some(Link { name: loaded, is_go: record.is_go })
}
