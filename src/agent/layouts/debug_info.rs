//! Having the project's own code compiled with line tables, which a profile needs to name inlined
//! functions. They change no instruction, and each link leaves them out as it would have. Only a link
//! that is repeated for a profile takes them in.

use std::ffi::OsString;
use std::path::Path;
use std::{env, fs};

use addr2line::gimli::{self, DebugAbbrev, DebugAbbrevOffset, NativeEndian};
use object::{Object, ObjectSection};

/// For the compilers that GCC finds through `COMPILER_PATH`. Its assembler has not been told of version 5.
const FOR_GCC: [&str; 2] = ["-gdwarf-4", "-g1"];
/// Clang puts this before its other options, so that any `-g` of the build's own wins.
pub const FOR_CLANG: (&str, &str) = ("CCC_OVERRIDE_OPTIONS", "#^-gline-tables-only ");
/// Line tables alone would lack the names of modules and types.
const FOR_RUSTC: [&str; 1] = ["-Cdebuginfo=1"];

fn any(words: &[OsString], is: impl Fn(&str) -> bool) -> bool {
    words.iter().filter_map(|word| word.to_str()).any(is)
}

pub fn gcc_options(checkout: &Path, words: &[OsString]) -> &'static [&'static str] {
    let is_own = env::current_dir().is_ok_and(|folder| folder.starts_with(checkout));
    let is_settled = any(words, |it| it == "-E" || it.starts_with("-g") || it.starts_with("-flto"));
    if is_own && !is_settled { &FOR_GCC } else { &[] }
}

/// Only where Cargo strips, as it does by default when a profile has no debug information.
pub fn rustc_options(checkout: &Path, words: &[OsString]) -> &'static [&'static str] {
    let is_own =
        env::var_os("CARGO_MANIFEST_DIR").is_some_and(|it| Path::new(&it).starts_with(checkout));
    let has = |start: &str| any(words, |word| word.trim_start_matches("-C").starts_with(start));
    let is_wanted = has("opt-level=") && has("strip=") && !has("strip=none") && !has("debuginfo=");
    if is_own && is_wanted { &FOR_RUSTC } else { &[] }
}

/// Whether a link of C or C++ has our debug information and none of the build's own, which describes types.
pub fn should_strip(words: &[String]) -> bool {
    let is_input = |word: &&String| {
        let is_system = word.starts_with("/usr/") || word.starts_with("/lib");
        !is_system && [".o", ".os", ".a"].iter().any(|ending| word.ends_with(ending))
    };
    let inputs = || words.iter().filter(is_input).flat_map(fs::read);
    !words.iter().any(|word| word == "-r" || word.ends_with(".rlib") || word.ends_with(".rcgu.o"))
        && inputs().any(|bytes| has_ours(&bytes))
        && !inputs().any(|bytes| describes_types(&bytes).unwrap_or(false))
}

/// GCC records its options, and Clang only its name.
fn has_ours(bytes: &[u8]) -> bool {
    let has = |text: &str| memchr::memmem::find(bytes, text.as_bytes()).is_some();
    has(&FOR_GCC.join(" ")) || has("clang version") && has(".debug_line") && !has(".dwo\0")
}

fn describes_types(bytes: &[u8]) -> Option<bool> {
    let file = object::File::parse(bytes).ok()?;
    let section = file.section_by_name(".debug_abbrev")?;
    let data = section.uncompressed_data().ok()?;
    let kinds = DebugAbbrev::new(&data, NativeEndian).abbreviations(DebugAbbrevOffset(0)).ok()?;
    Some((1..).map_while(|code| kinds.get(code)).any(|kind| kind.tag() == gimli::DW_TAG_base_type))
}
