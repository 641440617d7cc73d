//! Repeating a recorded link, with the code shuffled and padded.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rand::SeedableRng;
use rand::rngs::StdRng;

use super::record::LinkRecord;
use super::{fingerprint, layout_file, link_folder, padding};
use crate::agent::protocol::vary::Relink;
use crate::agent::sys;

/// Most of a larger program is debug information, which no run loads and which is slow to link.
const KEEP_DEBUG_BYTES: u64 = 16 << 20;
/// How many of a link's inputs get padding before them.
const MAX_PADDINGS: usize = 32;
const STRIPPING: [&str; 4] = ["-s", "-S", "--strip-all", "--strip-debug"];
const GO_STRIPPING: [&str; 4] = ["-s", "-w", "-s=true", "-w=true"];

/// Makes the [`layout_file`], and removes the one before it.
pub fn relink(checkout: &Path, link: &str, Relink { seed, symbols }: Relink) -> Result<()> {
    let (folder, output) = (link_folder(checkout, link), layout_file(checkout, link, seed));
    if output.exists() {
        return Ok(());
    }
    let linker = Linker { record: LinkRecord::read(&folder)?, folder: &folder, checkout, symbols };
    let layouts = output.parent().context("no folder")?;
    if layouts.exists() {
        fs::remove_dir_all(layouts)?;
    } else {
        // The build may have changed an input since, and then this would be another program.
        sys::run(&mut linker.command(None, linker.record.words.clone())?)?;
        ensure!(fingerprint(&folder.join("draft"))? == link, "the link gives another program now");
    }
    fs::create_dir(layouts)?;
    match linker.record.is_go {
        true => linker.link_go(seed)?,
        false => linker.link_native(seed)?,
    }
    Ok(fs::rename(folder.join("draft"), output)?)
}

struct Linker<'a> {
    record: LinkRecord,
    folder: &'a Path,
    checkout: &'a Path,
    symbols: bool,
}

impl Linker<'_> {
    fn link_go(&self, seed: u32) -> Result<()> {
        let mut words = self.record.words.clone();
        words.retain(|word| !self.symbols || !GO_STRIPPING.contains(&word.as_str()));
        words.splice(..0, (seed > 0).then(|| format!("-randlayout={seed}")));
        words.insert(0, if self.symbols { "-compressdwarf=false" } else { "-w" }.to_owned());
        sys::run(&mut self.command(None, words)?)
    }

    /// Only lld and mold can shuffle functions. With any linker, padding moves each input.
    fn link_native(&self, seed: u32) -> Result<()> {
        let LinkRecord { program, lld, size, .. } = &self.record;
        let mut words = if seed > 0 { self.padded_words(seed)? } else { self.record.words.clone() };
        words.extend((*size > KEEP_DEBUG_BYTES).then(|| "--strip-debug".to_owned()));
        words.retain(|word| !self.symbols || !STRIPPING.contains(&word.as_str()));
        let chosen = words.iter().rev().find_map(|word| word.strip_prefix("-fuse-ld="));
        let shuffled = |how: String| [&words[..], &[format!("--shuffle-sections={how}")]].concat();
        let by_lld = shuffled(format!(".text*={seed}"));
        let shuffling = match chosen.or(program.rsplit('.').next()) {
            _ if seed == 0 => None,
            Some("lld") => Some(self.command(None, by_lld)?),
            Some("mold") => Some(self.command(None, shuffled(seed.to_string()))?),
            _ => lld.as_deref().map(|lld| self.command(Some(lld), by_lld)).transpose()?,
        };
        match shuffling.map(|mut command| sys::run(&mut command)) {
            Some(Ok(())) => Ok(()),
            _ => sys::run(&mut self.command(None, words)?),
        }
    }

    fn padded_words(&self, seed: u32) -> Result<Vec<String>> {
        let (mut words, mut rng) = (Vec::new(), StdRng::seed_from_u64(seed.into()));
        let is_input = |word: &&String| [".o", ".a", ".rlib"].iter().any(|it| word.ends_with(it));
        let every = self.record.words.iter().filter(is_input).count().div_ceil(MAX_PADDINGS);
        let mut inputs = 0;
        for word in &self.record.words {
            if is_input(&word) && !word.starts_with('-') {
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

    /// Links to the file `draft`, with the build's own linker unless `lld` is given.
    fn command(&self, lld: Option<&Path>, mut words: Vec<String>) -> Result<Command> {
        let LinkRecord { program, env, folder, is_go, checkout: old, .. } = &self.record;
        let here = |text: &str| text.replace(old, &self.checkout.to_string_lossy());
        let mut command = Command::new(lld.unwrap_or(Path::new(&here(program))));
        if lld.is_some() {
            command.args(["-flavor", "gnu"]);
            words.retain(|word| !word.starts_with("-fuse-ld="));
        }
        if *is_go {
            let (saved, list) = (self.folder.join("importcfg"), self.folder.join("packages"));
            _ = fs::remove_file(&list);
            fs::write(&list, here(&fs::read_to_string(saved)?))?;
            command.arg("-importcfg").arg(list);
        }
        _ = fs::remove_file(self.folder.join("draft"));
        command.arg("-o").arg(self.folder.join("draft")).args(words.iter().map(|word| here(word)));
        let folder = here(folder);
        command.envs(env).current_dir(if Path::new(&folder).is_dir() {
            Path::new(&folder)
        } else {
            self.folder
        });
        Ok(command)
    }
}
