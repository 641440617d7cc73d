//! Keeping a link's command, and those of its inputs that the compiler is about to delete.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Fingerprint, link_folder, linkings};
use crate::toolchain::Toolchain;

#[derive(Serialize, Deserialize)]
pub struct LinkRecord {
    pub toolchain: String,
    pub program: String,
    /// The linker's arguments, without the output.
    pub words: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub folder: String,
    /// Another linker, which can shuffle if `program` cannot.
    pub stand_in: Option<PathBuf>,
    /// Where the checkout was at the time.
    pub checkout: String,
    /// The size of the output, and the `extras` of its [`Fingerprint`].
    pub size: u64,
    pub extras: BTreeSet<String>,
}

impl LinkRecord {
    pub fn read(folder: &Path) -> Result<LinkRecord> {
        Ok(serde_json::from_slice(&fs::read(folder.join("record.json"))?)?)
    }
}

/// The arguments of `command`, with each `@FILE` replaced by the words that `split` finds in it.
pub fn words(command: &Command, split: fn(&str) -> Option<Vec<String>>) -> Result<Vec<String>> {
    let mut words = Vec::new();
    for word in command.get_args().map(|word| word.to_string_lossy()) {
        match word.strip_prefix('@') {
            Some(file) => words.extend(split(&fs::read_to_string(file)?).context("bad quoting")?),
            None => words.push(word.into_owned()),
        }
    }
    Ok(words)
}

pub fn take_output(words: &mut Vec<String>) -> PathBuf {
    take_option(words, "-o").unwrap_or("a.out".to_owned()).into()
}

pub fn take_option(words: &mut Vec<String>, option: &str) -> Option<String> {
    let at = words.iter().position(|word| word == option).filter(|at| at + 1 < words.len())?;
    words.drain(at..at + 2).next_back()
}

/// Records a link that has just ended.
pub struct Recorder<'a> {
    checkout: &'a Path,
    pub folder: PathBuf,
    size: u64,
    extras: BTreeSet<String>,
    inputs_kept: usize,
}

impl<'a> Recorder<'a> {
    pub fn begin(checkout: &'a Path, output: &Path) -> Result<Recorder<'a>> {
        let name = output.file_name().unwrap_or_default().to_string_lossy();
        let mut helpers = linkings().flat_map(|linking| linking.build_helpers);
        ensure!(!helpers.any(|helper| name.starts_with(helper)), "{name} only serves the build");
        let Fingerprint { loaded, extras } = Fingerprint::of(output)?;
        let folder = link_folder(checkout, &loaded);
        _ = fs::remove_dir_all(&folder);
        fs::create_dir_all(&folder)?;
        Ok(Recorder { checkout, folder, size: output.metadata()?.len(), extras, inputs_kept: 0 })
    }

    pub fn finish(
        mut self,
        toolchain: &Toolchain,
        linker: &Command,
        words: &[String],
        stand_in: Option<PathBuf>,
    ) -> Result<()> {
        let variable = |name: &&str| {
            let changed = linker.get_envs().find(|(changed, _)| changed == name);
            let value = changed.map_or(env::var_os(name), |(_, value)| value.map(Into::into))?;
            Some((name.to_string(), value.into_string().ok()?))
        };
        let record = LinkRecord {
            toolchain: toolchain.name.to_owned(),
            program: linker.get_program().to_string_lossy().into_owned(),
            words: self.keep_inputs(words.iter().map(String::as_str))?,
            // One toolchain's linker may call another's, as Go's does for C code.
            env: linkings().flat_map(|linking| linking.variables).filter_map(variable).collect(),
            folder: env::current_dir()?.to_string_lossy().into_owned(),
            stand_in,
            checkout: self.checkout.to_string_lossy().into_owned(),
            size: self.size,
            extras: self.extras,
        };
        Ok(fs::write(self.folder.join("record.json"), serde_json::to_vec(&record)?)?)
    }

    /// Copies each temporary file that a word names, alone or after `=`, and makes the word name the copy.
    pub fn keep_inputs<'w>(&mut self, words: impl Iterator<Item = &'w str>) -> Result<Vec<String>> {
        words.map(|word| self.keep_input(word)).collect()
    }

    fn keep_input(&mut self, word: &str) -> Result<String> {
        let start = word.rfind('=').filter(|_| !Path::new(word).is_file()).map_or(0, |at| at + 1);
        let (option, file) = (&word[..start], Path::new(&word[start..]));
        if !file.is_file() || !is_temporary(file) {
            return Ok(word.to_owned());
        }
        // Linkers pick some inputs by name, so each copy keeps its name and gets a folder of its own.
        self.inputs_kept += 1;
        let folder = self.folder.join(self.inputs_kept.to_string());
        let kept = folder.join(file.file_name().unwrap_or_default());
        fs::create_dir(folder)?;
        // A hard link updates a file's change time, so the system's own files are copied instead.
        let file = file.canonicalize()?;
        let is_own = file.starts_with(self.checkout) || file.starts_with(env::temp_dir());
        if !is_own || fs::hard_link(&file, &kept).is_err() {
            fs::copy(file, &kept)?;
        }
        Ok(format!("{option}{}", kept.display()))
    }
}

fn is_temporary(file: &Path) -> bool {
    let is_scratch = |folder: &Path| {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        linkings().any(|linking| (linking.is_scratch_folder)(&name))
    };
    file.extension().is_some_and(|ending| ending == "o")
        || file.parent() == Some(&env::temp_dir())
        || file.ancestors().skip(1).any(is_scratch)
}
