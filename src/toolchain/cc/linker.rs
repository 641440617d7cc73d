//! Repeating a link of GNU ld, gold, lld or mold, with the code shuffled and padded.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, bail};
use rand::SeedableRng;
use rand::rngs::StdRng;

use super::likeness::Likeness;
use super::{CC, padding};
use crate::files::has_magic;
use crate::toolchain::cargo;
use crate::toolchain::layouts::Relink;
use crate::toolchain::layouts::record::{self, LinkRecord, Recorder};
use crate::toolchain::layouts::relink::{Linker, Replay, Way, option_value};

pub const LINKER: Linker = Linker { choose_way, link: link_layout, suits_callgrind: true };

/// Above this size a program is mostly debug information, which no run loads and which is slow to link.
const KEEP_DEBUG_BYTES: u64 = 16 << 20;
/// How many of a link's inputs get padding before them.
const MAX_PADDINGS: usize = 32;
const STRIPPING: [&str; 6] = ["-s", "-S", "-x", "--strip-all", "--strip-debug", "--discard-all"];
/// Options whose values end up in the program.
const EMBEDDED: [&str; 5] = ["rpath", "R", "soname", "h", "dynamic-linker"];
/// A link with an option that starts like this chooses its own layout, or compiles, and is not repeated.
#[rustfmt::skip]
const LEFT_ALONE: [&str; 7] = ["-T", "--script", "--symbol-ordering-file", "--section-ordering-file",
    "--call-graph-ordering-file", "--emit-relocs", "-plugin-opt=mcpu"];
/// Makes a linker print each input that it takes. GNU ld names an archive's members only if asked twice.
const TRACE: [&str; 2] = ["--trace"; 2];
/// GNU ld keeps a section that a program finds through `__start_NAME`. lld does so only if told to.
const LLD_AS_GNU: [&str; 4] = ["-flavor", "gnu", "-z", "nostart-stop-gc"];

pub fn record_link(checkout: &Path, linker: &Command) -> Result<()> {
    let mut words = record::words(linker, shlex::split)?;
    let output = record::take_output(&mut words);
    let variables = ["COLLECT_GCC_OPTIONS"].into_iter().chain(cargo::FLAG_VARIABLES);
    let flags: String = variables.flat_map(env::var).collect();
    if ["'-flto", "profile-use"].iter().any(|flag| flags.contains(flag))
        || words.iter().any(|word| LEFT_ALONE.iter().any(|option| word.starts_with(option)))
    {
        return Ok(());
    }
    // GCC names its plugin for link-time optimisation in every link, with files that it then deletes.
    record::take_option(&mut words, "-plugin");
    words.retain(|word| !word.starts_with("-plugin-opt"));
    let lld = which::which("ld.lld").or_else(|_| which::which("rust-lld")).ok();
    Recorder::begin(checkout, &output)?.finish(&CC, linker, &words, lld)
}

/// Only lld and mold can shuffle functions. With any linker, padding moves each input.
fn choose_way(replay: &Replay<'_>) -> Result<Way> {
    let built = try_out(replay, Way::AsBuilt)?;
    replay.check_draft()?;
    let shuffled = match kind(&replay.record) {
        "lld" | "mold" => Some(Way::Shuffled),
        _ => replay.record.stand_in.as_ref().map(|_| Way::ShuffledByStandIn),
    };
    let is_alike = |way| try_out(replay, way).is_ok_and(|new| built.difference(&new).is_none());
    if let Some(way) = shuffled.filter(|way| is_alike(*way)) {
        return Ok(way);
    }
    match built.difference(&try_out(replay, Way::Padded)?) {
        Some(part) => {
            bail!("in another layout, the program differs from the build's own in `{part}`")
        }
        None => Ok(Way::Padded),
    }
}

fn try_out(replay: &Replay<'_>, way: Way) -> Result<Likeness> {
    let mut words = words(replay, way, 1)?;
    words.retain(|word| !STRIPPING.contains(&word.as_str()));
    words.extend(TRACE.map(String::from));
    // mold may drop the symbols too.
    words.extend((kind(&replay.record) != "mold").then(|| "--strip-debug".to_owned()));
    let mut objects = traced_objects(&link(replay, way, words)?, &replay.working_folder());
    objects.retain(|object| object.parent() != Some(replay.folder));
    Likeness::of(&replay.draft(), &objects)
}

/// Which linker it is, such as `lld`.
fn kind(LinkRecord { words, program, .. }: &LinkRecord) -> &str {
    let chosen = words.iter().rev().find_map(|word| word.strip_prefix("-fuse-ld="));
    chosen.or(program.rsplit('.').next()).unwrap_or_default()
}

fn link_layout(replay: &Replay<'_>, way: Way, Relink { seed, symbols }: Relink) -> Result<()> {
    let way = if seed == 0 { Way::AsBuilt } else { way };
    let mut words = words(replay, way, seed)?;
    words.extend((replay.record.size > KEEP_DEBUG_BYTES).then(|| "--strip-debug".to_owned()));
    words.retain(|word| !symbols || !STRIPPING.contains(&word.as_str()));
    link(replay, way, words).map(drop)
}

fn words(replay: &Replay<'_>, way: Way, seed: u32) -> Result<Vec<String>> {
    let shuffle = match way {
        Way::AsBuilt => return Ok(replay.record.words.clone()),
        Way::Padded => None,
        Way::Shuffled if kind(&replay.record) == "mold" => {
            Some(format!("--shuffle-sections={seed}"))
        }
        Way::Shuffled | Way::ShuffledByStandIn => Some(format!("--shuffle-sections=.text*={seed}")),
    };
    Ok(padded_words(replay, seed)?.into_iter().chain(shuffle).collect())
}

fn padded_words(replay: &Replay<'_>, seed: u32) -> Result<Vec<String>> {
    let (mut words, mut rng) = (Vec::new(), StdRng::seed_from_u64(seed.into()));
    // `--exclude-libs libz.a` names no file.
    let is_input = |word: &&String| {
        [".o", ".a", ".rlib"].iter().any(|ending| word.ends_with(ending))
            && replay.working_folder().join(replay.moved(word)).is_file()
    };
    let every = replay.record.words.iter().filter(is_input).count().div_ceil(MAX_PADDINGS);
    let mut inputs = 0;
    for word in &replay.record.words {
        if is_input(&word) {
            if inputs % every == 0 {
                let file = replay.folder.join(format!("padding-{inputs}.o"));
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

/// Inputs are read from where the checkout is now. Paths that end up in the program stay as they were.
fn link(replay: &Replay<'_>, way: Way, mut words: Vec<String>) -> Result<String> {
    let mut command = replay.linker();
    if let Some(lld) = replay.record.stand_in.as_ref().filter(|_| way == Way::ShuffledByStandIn) {
        command = Command::new(lld);
        command.args(LLD_AS_GNU);
        words.retain(|word| !word.starts_with("-fuse-ld="));
    }
    let (mut moved, mut before) = (Vec::new(), "");
    for word in &words {
        match option_value(&EMBEDDED, before, word) {
            // GNU ld also searches this path for the libraries that other libraries need.
            Some(("rpath" | "R", path)) if replay.moved(path) != path => {
                moved.extend([word.clone(), "-rpath-link".to_owned(), replay.moved(path)])
            }
            Some(_) => moved.push(word.clone()),
            None => moved.push(replay.moved(word)),
        }
        before = word;
    }
    replay.run(&mut command, moved)
}

/// The objects that a link in `folder` took, read from its [`TRACE`] and named alike for every linker.
fn traced_objects(trace: &str, folder: &Path) -> Vec<PathBuf> {
    let find = |path: &Path| folder.join(path).canonicalize().ok();
    let object = |line: &str| {
        let line = line.strip_prefix("trace: ").unwrap_or(line);
        let gnu = line.strip_prefix('(').and_then(|rest| rest.rsplit_once(')'));
        match gnu.or_else(|| line.strip_suffix(')')?.rsplit_once('(')) {
            None => find(line.as_ref()).filter(|file| file.extension() == Some(OsStr::new("o"))),
            Some((archive, member)) => match find(archive.as_ref())? {
                // GNU ld names the member of a thin archive as a plain file.
                thin if has_magic(&thin, b"!<thin>\n") => {
                    find(&thin.with_file_name(member)).or_else(|| find(member.as_ref()))
                }
                archive => Some(archive.join(member)),
            },
        }
    };
    trace.lines().filter_map(object).collect()
}
