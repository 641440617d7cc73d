//! Repeating a recorded link, with the code shuffled and padded.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Error, Result, bail, ensure};
use rand::SeedableRng;
use rand::rngs::StdRng;
use serde::{Deserialize, Serialize};

use super::likeness::Likeness;
use super::record::LinkRecord;
use super::{Fingerprint, layout_file, link_folder, padding};
use crate::agent::protocol::vary::Relink;
use crate::agent::sys;
use crate::toolchain::cc;

/// Most of a larger program is debug information, which no run loads and which is slow to link.
const KEEP_DEBUG_BYTES: u64 = 16 << 20;
/// How many of a link's inputs get padding before them.
const MAX_PADDINGS: usize = 32;
const STRIPPING: [&str; 6] = ["-s", "-S", "-x", "--strip-all", "--strip-debug", "--discard-all"];
const GO_STRIPPING: [&str; 4] = ["-s", "-w", "-s=true", "-w=true"];
/// Options whose values end up in the program.
const STRINGS: [&str; 5] = ["rpath", "R", "soname", "h", "dynamic-linker"];
const GO_STRINGS: [&str; 4] = ["X", "r", "I", "extldflags"];

/// Makes the [`layout_file`], and removes the one before it.
pub fn relink(checkout: &Path, link: &str, Relink { seed, symbols }: Relink) -> Result<()> {
    let (folder, output) = (link_folder(checkout, link), layout_file(checkout, link, seed));
    if output.exists() {
        return Ok(());
    }
    let linker = Linker { record: LinkRecord::read(&folder)?, folder: &folder, checkout };
    let way = linker.way(link)?;
    let layouts = output.parent().context("no folder")?;
    _ = fs::remove_dir_all(layouts);
    fs::create_dir(layouts)?;
    match linker.record.is_go {
        true => linker.link_go(seed, symbols)?,
        false => linker.link_native(if seed == 0 { Way::AsBuilt } else { way }, seed, symbols)?,
    }
    Ok(fs::rename(linker.draft(), output)?)
}

/// Only lld, mold and Go can shuffle functions. With any linker, padding moves each input.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Way {
    AsBuilt,
    Padded,
    Shuffled,
    /// With lld in place of the build's linker.
    ShuffledByLld,
}

struct Linker<'a> {
    record: LinkRecord,
    folder: &'a Path,
    checkout: &'a Path,
}

impl Linker<'_> {
    fn draft(&self) -> PathBuf {
        self.folder.join("draft")
    }

    /// It is chosen once for each place of the checkout. Some links work only where the build ran, such as
    /// one that names a library by its whole path, and a sample then makes its layout there.
    fn way(&self, link: &str) -> Result<Way> {
        let has_moved = self.checkout != Path::new(&self.record.checkout);
        let file = self.folder.join(if has_moved { "way-moved.json" } else { "way.json" });
        let known = fs::read(&file).ok().and_then(|json| serde_json::from_slice(&json).ok());
        let way: Result<Way, String> = match known {
            Some(way) => way,
            None => {
                let way = self.choose(link).map_err(|error| format!("{error:#}"));
                fs::write(file, serde_json::to_vec(&way)?)?;
                way
            }
        };
        way.map_err(Error::msg)
    }

    /// The most thorough way that gives the build's own program.
    fn choose(&self, link: &str) -> Result<Way> {
        // The build may have changed an input since.
        let is_unchanged = || {
            let now = Fingerprint::of(&self.draft())?.loaded;
            ensure!(now == link, "the link gives another program now");
            Ok(())
        };
        if self.record.is_go {
            self.run(Way::AsBuilt, self.record.words.clone())?;
            return is_unchanged().map(|()| Way::Shuffled);
        }
        let built = self.try_out(Way::AsBuilt)?;
        is_unchanged()?;
        let shuffled = match self.kind() {
            "lld" | "mold" => Some(Way::Shuffled),
            _ => self.record.lld.as_ref().map(|_| Way::ShuffledByLld),
        };
        let is_alike = |way| self.try_out(way).is_ok_and(|new| built.difference(&new).is_none());
        if let Some(way) = shuffled.filter(|way| is_alike(*way)) {
            return Ok(way);
        }
        match built.difference(&self.try_out(Way::Padded)?) {
            Some(difference) => {
                bail!("another layout gives a program that differs in `{difference}`")
            }
            None => Ok(Way::Padded),
        }
    }

    fn try_out(&self, way: Way) -> Result<Likeness> {
        let mut words = self.words(way, 1)?;
        words.retain(|word| !STRIPPING.contains(&word.as_str()));
        words.extend(cc::TRACE.map(String::from));
        // mold may drop the symbols too.
        words.extend((self.kind() != "mold").then(|| "--strip-debug".to_owned()));
        let mut objects = cc::traced_objects(&self.run(way, words)?, &self.working_folder());
        objects.retain(|object| object.parent() != Some(self.folder));
        Likeness::of(&self.draft(), &objects)
    }

    /// Such as `lld`, for a native link.
    fn kind(&self) -> &str {
        let LinkRecord { words, program, .. } = &self.record;
        let chosen = words.iter().rev().find_map(|word| word.strip_prefix("-fuse-ld="));
        chosen.or(program.rsplit('.').next()).unwrap_or_default()
    }

    fn link_go(&self, seed: u32, symbols: bool) -> Result<()> {
        let mut words = self.record.words.clone();
        words.retain(|word| !symbols || !GO_STRIPPING.contains(&word.as_str()));
        words.splice(..0, (seed > 0).then(|| format!("-randlayout={seed}")));
        words.insert(0, if symbols { "-compressdwarf=false" } else { "-w" }.to_owned());
        self.run(Way::Shuffled, words).map(drop)
    }

    fn link_native(&self, way: Way, seed: u32, symbols: bool) -> Result<()> {
        let mut words = self.words(way, seed)?;
        words.extend((self.record.size > KEEP_DEBUG_BYTES).then(|| "--strip-debug".to_owned()));
        words.retain(|word| !symbols || !STRIPPING.contains(&word.as_str()));
        self.run(way, words).map(drop)
    }

    fn words(&self, way: Way, seed: u32) -> Result<Vec<String>> {
        let shuffle = match way {
            Way::AsBuilt => return Ok(self.record.words.clone()),
            Way::Padded => None,
            Way::Shuffled if self.kind() == "mold" => Some(format!("--shuffle-sections={seed}")),
            Way::Shuffled | Way::ShuffledByLld => Some(format!("--shuffle-sections=.text*={seed}")),
        };
        Ok(self.padded_words(seed)?.into_iter().chain(shuffle).collect())
    }

    fn padded_words(&self, seed: u32) -> Result<Vec<String>> {
        let (mut words, mut rng) = (Vec::new(), StdRng::seed_from_u64(seed.into()));
        // `--exclude-libs libz.a` names no file.
        let is_input = |word: &&String| {
            [".o", ".a", ".rlib"].iter().any(|ending| word.ends_with(ending))
                && self.working_folder().join(self.moved(word)).is_file()
        };
        let every = self.record.words.iter().filter(is_input).count().div_ceil(MAX_PADDINGS);
        let mut inputs = 0;
        for word in &self.record.words {
            if is_input(&word) {
                if inputs % every == 0 {
                    let file = self.folder.join(format!("padding-{inputs}.o"));
                    // ext4 writes a file out at once if it is truncated and filled again.
                    _ = fs::remove_file(&file);
                    fs::write(&file, padding::object_file(&mut rng)?)?;
                    words.push(file.to_string_lossy().into_owned());
                }
                inputs += 1;
            }
            words.push(word.clone());
        }
        Ok(words)
    }

    /// `text`, with its paths leading to where the checkout is now.
    fn moved(&self, text: &str) -> String {
        text.replace(&self.record.checkout, &self.checkout.to_string_lossy())
    }

    /// The linker finds its inputs where they are now, and the program's strings stay as the build had them.
    fn moved_words(&self, words: &[String]) -> Vec<String> {
        let strings = if self.record.is_go { &GO_STRINGS[..] } else { &STRINGS };
        let (mut moved, mut before) = (Vec::new(), "");
        for word in words {
            match cc::option_value(strings, before, word) {
                // GNU ld also looks there for what its libraries need.
                Some(("rpath" | "R", path)) if self.moved(path) != path => {
                    moved.extend([word.clone(), "-rpath-link".to_owned(), self.moved(path)])
                }
                Some(_) => moved.push(word.clone()),
                None => moved.push(self.moved(word)),
            }
            before = word;
        }
        moved
    }

    fn working_folder(&self) -> PathBuf {
        let folder = PathBuf::from(self.moved(&self.record.folder));
        if folder.is_dir() { folder } else { self.folder.to_owned() }
    }

    /// Links to the draft, and gives what the linker printed.
    fn run(&self, way: Way, mut words: Vec<String>) -> Result<String> {
        let LinkRecord { program, env, lld, is_go, .. } = &self.record;
        let mut command = Command::new(self.moved(program));
        if let Some(lld) = lld.as_ref().filter(|_| way == Way::ShuffledByLld) {
            command = Command::new(lld);
            command.args(cc::LLD_AS_GNU);
            words.retain(|word| !word.starts_with("-fuse-ld="));
        }
        if *is_go {
            let (saved, list) = (self.folder.join("importcfg"), self.folder.join("packages"));
            _ = fs::remove_file(&list);
            fs::write(&list, self.moved(&fs::read_to_string(saved)?))?;
            command.arg("-importcfg").arg(list);
        }
        _ = fs::remove_file(self.draft());
        command.arg("-o").arg(self.draft()).args(self.moved_words(&words));
        command.envs(env).current_dir(self.working_folder()).stdin(Stdio::null());
        let mut output = command.output();
        let printed = output.as_mut().map(|output| std::mem::take(&mut output.stdout));
        let printed = printed.unwrap_or_default();
        sys::succeeded(&command, output)?;
        Ok(String::from_utf8_lossy(&printed).into_owned())
    }
}
