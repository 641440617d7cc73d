//! Linking a built program again with its code in another order: the parts that all toolchains share.
//!
//! `hooks` stand between a build and its tools, `record` keeps what each link needs, and `relink`
//! repeats it. All of this runs with the build's own rights, and writes only in the checkout.

pub(super) mod fingerprint;
pub mod hooks;
pub(super) mod record;
pub mod relink;
pub(super) mod variables;

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub(super) use self::fingerprint::Fingerprint;
use self::hooks::{Hook, Installer};
use self::record::LinkRecord;
use self::relink::Linker;

/// How benchbot gets between a build and one toolchain's compilers, linkers and launcher.
pub struct Linking {
    /// Writes its hooks, and sets the variables that make the tools call them.
    pub install: fn(&mut Installer<'_>) -> Result<()>,
    /// What to do when a hook of one of these names is called.
    pub hooks: &'static [(&'static [&'static str], Hook)],
    /// Whether a noted launch must keep this variable and value. None leaves it to the usual rule.
    pub launch_needs: fn(&str, &str) -> Option<bool>,
    /// Programs whose names start like this only serve a build, so their links are not recorded.
    pub build_helpers: &'static [&'static str],
    /// Whether a folder of this name is deleted after a link, so that inputs in it must be copied.
    pub is_scratch_folder: fn(&str) -> bool,
    /// The variables that its linker reads. A record goes into the build cache, so it holds no others.
    pub variables: &'static [&'static str],
    /// None if it uses another toolchain's linker.
    pub linker: Option<Linker>,
}

/// A recorded link.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Link {
    /// The name of its record.
    pub name: String,
    /// The name of the toolchain whose linker made it.
    pub toolchain: String,
}

/// Which layout to link.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Relink {
    /// Zero keeps the build's own order.
    pub seed: u32,
    /// Whether names and debug information are kept, even if the build strips them.
    pub symbols: bool,
}

impl Link {
    pub fn suits_callgrind(&self) -> bool {
        linker_of(&self.toolchain).is_some_and(|linker| linker.suits_callgrind)
    }
}

fn linkings() -> impl Iterator<Item = &'static Linking> {
    super::all(|toolchain| &toolchain.linking)
}

fn linker_of(toolchain: &str) -> Option<&'static Linker> {
    super::named(toolchain)?.linking.as_ref()?.linker.as_ref()
}

/// benchbot's files in a checkout. Most tools skip `.git`, and the build cache keeps it.
pub fn own_folder(checkout: &Path) -> PathBuf {
    checkout.join(".git/benchbot")
}

fn link_folder(checkout: &Path, link: &str) -> PathBuf {
    own_folder(checkout).join("links").join(link)
}

pub fn layout_file(checkout: &Path, link: &str, seed: u32) -> PathBuf {
    link_folder(checkout, link).join(format!("layout/{seed}"))
}

/// The recorded link that made this program, unless something was added to the program afterwards.
pub fn link_of(checkout: &Path, program: &Path) -> Option<Link> {
    let Fingerprint { loaded, extras } = Fingerprint::of(program).ok()?;
    let record = LinkRecord::read(&link_folder(checkout, &loaded)).ok()?;
    extras.is_subset(&record.extras).then_some(Link { name: loaded, toolchain: record.toolchain })
}
