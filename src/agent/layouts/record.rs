//! Keeping a link's command, and those of its inputs that the compiler is about to delete.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Fingerprint, link_folder};
use crate::agent::protocol::Env;

/// Starts of the names of programs that only serve a build.
const HELPERS: [&str; 4] = ["build_script_", "cmTC_", "conftest", "sanitycheck"];
/// Starts of the options of a build that chooses its own layout, or whose linker compiles.
const LEFT_ALONE: [&str; 7] = [
    "-T",
    "--script",
    "--symbol-ordering-file",
    "--section-ordering-file",
    "--call-graph-ordering-file",
    "--emit-relocs",
    "-plugin-opt=mcpu",
];
/// The variables that a linker reads. A record goes into the build cache, so it holds no other.
const VARIABLES: [&str; 21] = [
    "COLLECT_GCC",
    "COLLECT_GCC_OPTIONS",
    "COLLECT_LTO_WRAPPER",
    "COMPILER_PATH",
    "GNUTARGET",
    "GOAMD64",
    "GOARCH",
    "GOARM64",
    "GOEXPERIMENT",
    "GOFIPS140",
    "GOOS",
    "GOROOT",
    "GOROOT_FINAL",
    "GO_EXTLINK_ENABLED",
    "GO_LDSO",
    "LDEMULATION",
    "LD_LIBRARY_PATH",
    "LD_RUN_PATH",
    "LIBRARY_PATH",
    "PATH",
    "SOURCE_DATE_EPOCH",
];

#[derive(Serialize, Deserialize)]
pub struct LinkRecord {
    pub program: String,
    /// Without the output.
    pub words: Vec<String>,
    pub env: Env,
    pub folder: String,
    pub is_go: bool,
    /// An lld that can stand in for a linker that cannot shuffle.
    pub lld: Option<PathBuf>,
    /// Where the checkout was at the time.
    pub checkout: String,
    /// Of the output.
    pub size: u64,
    /// Of the output's [`Fingerprint`].
    pub extras: BTreeSet<String>,
}

impl LinkRecord {
    pub fn read(folder: &Path) -> Result<LinkRecord> {
        Ok(serde_json::from_slice(&fs::read(folder.join("record.json"))?)?)
    }
}

/// `command` has just linked.
pub fn keep(checkout: &Path, command: &Command, is_go: bool) -> Result<()> {
    let mut words = words(command, is_go)?;
    let output = take_output(&mut words);
    let name = output.file_name().unwrap_or_default().to_string_lossy();
    ensure!(!HELPERS.iter().any(|helper| name.starts_with(helper)));
    ensure!(is_go || !is_partial(&words) && !is_left_alone(&words));
    // GCC names its plugin for link-time optimisation in every link, with files that will be gone.
    take_option(&mut words, "-plugin");
    words.retain(|word| !word.starts_with("-plugin-opt"));

    let Fingerprint { loaded, extras } = Fingerprint::of(&output)?;
    let folder = link_folder(checkout, &loaded);
    _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder)?;
    let mut inputs = Inputs { checkout, folder: &folder, kept: 0 };
    if let Some(list) = take_option(&mut words, "-importcfg") {
        let packages = fs::read_to_string(list)?;
        let packages =
            packages.lines().map(|line| inputs.keep(line)).collect::<Result<Vec<_>>>()?;
        fs::write(folder.join("importcfg"), packages.join("\n"))?;
    }
    let variable = |name: &str| {
        let changed = command.get_envs().find(|(changed, _)| *changed == name);
        let value = changed.map_or(env::var_os(name), |(_, value)| value.map(Into::into))?;
        Some((name.to_owned(), value.into_string().ok()?))
    };
    let record = LinkRecord {
        program: command.get_program().to_string_lossy().into_owned(),
        words: words.iter().map(|word| inputs.keep(word)).collect::<Result<_>>()?,
        env: VARIABLES.into_iter().filter_map(variable).collect(),
        folder: env::current_dir()?.to_string_lossy().into_owned(),
        is_go,
        lld: which::which("ld.lld").or_else(|_| which::which("rust-lld")).ok(),
        checkout: checkout.to_string_lossy().into_owned(),
        size: output.metadata()?.len(),
        extras,
    };
    Ok(fs::write(folder.join("record.json"), serde_json::to_vec(&record)?)?)
}

/// The arguments, with those that are passed in files.
pub fn words(command: &Command, is_go: bool) -> Result<Vec<String>> {
    let mut words = Vec::new();
    for word in command.get_args().map(|word| word.to_string_lossy()) {
        match word.strip_prefix('@') {
            Some(file) if is_go => {
                words.extend(fs::read_to_string(file)?.lines().map(String::from))
            }
            Some(file) => {
                words.extend(shlex::split(&fs::read_to_string(file)?).context("bad quoting")?)
            }
            None => words.push(word.into_owned()),
        }
    }
    Ok(words)
}

pub fn take_output(words: &mut Vec<String>) -> PathBuf {
    take_option(words, "-o").unwrap_or("a.out".to_owned()).into()
}

/// Whether a native link gives an object file for a later link.
pub fn is_partial(words: &[String]) -> bool {
    words.iter().any(|word| word == "-r" || word == "--relocatable")
}

fn take_option(words: &mut Vec<String>, option: &str) -> Option<String> {
    let at = words.iter().position(|word| word == option).filter(|at| at + 1 < words.len())?;
    words.drain(at..at + 2).next_back()
}

fn is_left_alone(words: &[String]) -> bool {
    let flags = ["COLLECT_GCC_OPTIONS", "RUSTFLAGS", "CARGO_ENCODED_RUSTFLAGS"];
    let flags: String = flags.into_iter().flat_map(env::var).collect();
    ["'-flto", "profile-use"].iter().any(|flag| flags.contains(flag))
        || words.iter().any(|word| LEFT_ALONE.iter().any(|option| word.starts_with(option)))
}

struct Inputs<'a> {
    checkout: &'a Path,
    folder: &'a Path,
    kept: usize,
}

impl Inputs<'_> {
    /// `word`, where a temporary file that it names, alone or after `=`, has been replaced by a lasting one.
    fn keep(&mut self, word: &str) -> Result<String> {
        let start = word.rfind('=').filter(|_| !Path::new(word).is_file()).map_or(0, |at| at + 1);
        let (option, file) = (&word[..start], Path::new(&word[start..]));
        if !file.is_file() || !is_temporary(file) {
            return Ok(word.to_owned());
        }
        // Linkers pick some inputs by name, so that stays.
        self.kept += 1;
        let folder = self.folder.join(self.kept.to_string());
        let kept = folder.join(file.file_name().unwrap_or_default());
        fs::create_dir(folder)?;
        // A new link marks a file as changed, so the system's own are copied.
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
        let rest = |start| name.strip_prefix(start).unwrap_or_default();
        rest("rustc").len() == 6
            || ["go-build", "go-link-"].iter().any(|it| rest(it).parse::<u64>().is_ok())
    };
    file.extension().is_some_and(|ending| ending == "o")
        || file.parent() == Some(&env::temp_dir())
        || file.ancestors().skip(1).any(is_scratch)
}
