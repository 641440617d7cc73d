//! Repeating a recorded link in another layout.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Error, Result, ensure};
use serde::{Deserialize, Serialize};

use super::record::LinkRecord;
use super::{Fingerprint, Relink, layout_file, link_folder, linker_of};
use crate::process;

pub struct Linker {
    /// Finds the most thorough way that still gives the build's own program.
    pub choose_way: fn(&Replay<'_>) -> Result<Way>,
    /// Links one layout to the [`Replay::draft`].
    pub link: fn(&Replay<'_>, Way, Relink) -> Result<()>,
    /// Whether Callgrind gives a useful profile of its programs.
    pub suits_callgrind: bool,
}

/// How a link moves the program's code.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Way {
    AsBuilt,
    Padded,
    Shuffled,
    /// With the record's `stand_in` in place of the build's linker.
    ShuffledByStandIn,
}

/// Makes the [`layout_file`], and removes the one before it.
pub fn relink(checkout: &Path, link: &str, layout: Relink) -> Result<()> {
    let (folder, output) = (link_folder(checkout, link), layout_file(checkout, link, layout.seed));
    if output.exists() {
        return Ok(());
    }
    let replay = Replay { record: LinkRecord::read(&folder)?, folder: &folder, checkout, link };
    let linker =
        linker_of(&replay.record.toolchain).context("the link's record names no known linker")?;
    let way = replay.way(linker)?;
    let layouts = output.with_file_name("");
    _ = fs::remove_dir_all(&layouts);
    fs::create_dir(layouts)?;
    (linker.link)(&replay, way, layout)?;
    Ok(fs::rename(replay.draft(), output)?)
}

/// A recorded link that is being repeated.
pub struct Replay<'a> {
    pub record: LinkRecord,
    /// The folder that holds the record.
    pub folder: &'a Path,
    checkout: &'a Path,
    link: &'a str,
}

impl Replay<'_> {
    pub fn draft(&self) -> PathBuf {
        self.folder.join("draft")
    }

    /// The choice is saved for each place of the checkout, because some links work only where the build
    /// ran, such as one that names a library by its full path. A sample then links its layout there.
    fn way(&self, linker: &Linker) -> Result<Way> {
        let has_moved = self.checkout != Path::new(&self.record.checkout);
        let file = self.folder.join(if has_moved { "way-moved.json" } else { "way.json" });
        let known = fs::read(&file).ok().and_then(|json| serde_json::from_slice(&json).ok());
        let way: Result<Way, String> = match known {
            Some(way) => way,
            None => {
                let way = (linker.choose_way)(self).map_err(|error| format!("{error:#}"));
                fs::write(file, serde_json::to_vec(&way)?)?;
                way
            }
        };
        way.map_err(Error::msg)
    }

    /// Fails unless the draft is the program that the build made.
    pub fn check_draft(&self) -> Result<()> {
        let is_same = Fingerprint::of(&self.draft())?.loaded == self.link;
        ensure!(is_same, "repeating the link gives a different program; an input may have changed");
        Ok(())
    }

    /// `text`, with its paths leading to where the checkout is now.
    pub fn moved(&self, text: &str) -> String {
        text.replace(&self.record.checkout, &self.checkout.to_string_lossy())
    }

    pub fn working_folder(&self) -> PathBuf {
        let folder = PathBuf::from(self.moved(&self.record.folder));
        if folder.is_dir() { folder } else { self.folder.to_owned() }
    }

    pub fn linker(&self) -> Command {
        Command::new(self.moved(&self.record.program))
    }

    /// Links to the draft, and gives what the linker printed.
    pub fn run(
        &self,
        linker: &mut Command,
        words: impl IntoIterator<Item = String>,
    ) -> Result<String> {
        _ = fs::remove_file(self.draft());
        linker.arg("-o").arg(self.draft()).args(words);
        let printed =
            process::output(linker.envs(&self.record.env).current_dir(self.working_folder()))?;
        Ok(String::from_utf8_lossy(&printed).into_owned())
    }
}

/// The option and its value, if `word` gives a value to one of `options`, by itself or after the word `before`.
pub fn option_value<'a>(
    options: &[&'a str],
    before: &str,
    word: &'a str,
) -> Option<(&'a str, &'a str)> {
    let find = |option: &str| {
        let name = option.strip_prefix("--").or(option.strip_prefix('-'))?;
        options.iter().copied().find(|known| *known == name)
    };
    let apart = find(before).map(|option| (option, word));
    apart.or_else(|| word.split_once('=').and_then(|(option, value)| Some((find(option)?, value))))
}
