//! GCC, Clang, their linkers and ccache.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

/// GCC links through it, even where rustc names its own linker.
pub const GCC_LINKER: &str = "collect2";
pub const GCC_COMPILERS: [&str; 2] = ["cc1", "cc1plus"];
/// Clang calls one of these itself.
pub const CLANG_LINKERS: [&str; 5] = ["ld", "ld.bfd", "ld.gold", "ld.lld", "ld.mold"];
/// ccache answers to the names of compilers too.
pub const CCACHE_NAMES: [&str; 7] = ["ccache", "cc", "c++", "gcc", "g++", "clang", "clang++"];

/// Makes a linker print each input that it takes. Only the second gets GNU ld to name an archive's members.
pub const TRACE: [&str; 2] = ["--trace"; 2];
/// GNU ld keeps a section that a program finds through `__start_NAME`, and lld only if told to.
pub const LLD_AS_GNU: [&str; 4] = ["-flavor", "gnu", "-z", "nostart-stop-gc"];

pub fn is_clang(program: &Path) -> bool {
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    name.strip_prefix("clang").is_some_and(|rest| {
        rest.trim_start_matches(['+', '-']).chars().all(|c| c.is_ascii_digit() || c == '.')
    })
}

/// Those that a Clang on `path` would find. It also looks beside itself, where Debian's `lld-N` is.
pub fn clang_linkers(path: &str) -> Vec<&'static str> {
    let mut folders: Vec<_> = std::env::split_paths(path).collect();
    let entries = folders.iter().flat_map(|folder| folder.read_dir()).flatten().flatten();
    let clangs = entries.map(|entry| entry.path()).filter(|file| is_clang(file));
    let homes: Vec<_> =
        clangs.filter_map(|file| Some(file.canonicalize().ok()?.parent()?.to_owned())).collect();
    folders.extend(homes);
    let is_there = |name: &&str| folders.iter().any(|folder| folder.join(name).is_file());
    CLANG_LINKERS.into_iter().filter(is_there).collect()
}

/// The names under which ccache is on `path`.
pub fn ccache_names(path: &str) -> Vec<&'static str> {
    let is_ccache = |name: &&str| {
        let file = which::which_in(name, Some(path), "/").ok();
        file.and_then(|file| file.canonicalize().ok()).is_some_and(|file| file.ends_with("ccache"))
    };
    CCACHE_NAMES.into_iter().filter(is_ccache).collect()
}

/// What the compiler `driver` runs for `name`. A bare name is left for `PATH`.
pub fn program_of(driver: &mut Command, name: &str) -> Result<PathBuf> {
    let found = driver.arg(format!("-print-prog-name={name}")).output()?;
    ensure!(found.status.success(), "{}", String::from_utf8_lossy(&found.stderr));
    Ok(String::from_utf8(found.stdout)?.trim_end().into())
}

/// The objects that a link in `folder` took, from what it printed for [`TRACE`], the same for any linker.
pub fn traced_objects(trace: &str, folder: &Path) -> Vec<PathBuf> {
    let find = |path: &Path| folder.join(path).canonicalize().ok();
    let object = |line: &str| {
        let line = line.strip_prefix("trace: ").unwrap_or(line);
        let gnu = line.strip_prefix('(').and_then(|rest| rest.rsplit_once(')'));
        match gnu.or_else(|| line.strip_suffix(')')?.rsplit_once('(')) {
            None => find(line.as_ref()).filter(|file| file.extension() == Some(OsStr::new("o"))),
            Some((archive, member)) => match find(archive.as_ref())? {
                // GNU ld names such a member as it does any file.
                thin if is_thin(&thin) => {
                    find(&thin.with_file_name(member)).or_else(|| find(member.as_ref()))
                }
                archive => Some(archive.join(member)),
            },
        }
    };
    trace.lines().filter_map(object).collect()
}

fn is_thin(archive: &Path) -> bool {
    let mut magic = [0; 8];
    _ = File::open(archive).and_then(|mut file| file.read_exact(&mut magic));
    magic == *b"!<thin>\n"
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
