//! Having the project's own code compiled with line tables, which a profile needs to name inlined
//! functions. They change no instruction. The build's links strip them again, and only a link that is
//! repeated for a profile keeps them.

use std::borrow::Cow;
use std::env;
use std::fs::File;
use std::path::{Path, PathBuf};

use addr2line::gimli::{self, Abbreviation, DwarfSections, EndianSlice, NativeEndian};
use anyhow::Result;
use memmap2::Mmap;
use object::{Object, ObjectSection};

use crate::toolchain::layouts::hooks::Call;
use crate::toolchain::layouts::own_folder;

/// The options for GCC's compilers. Its assembler has not been told to expect DWARF 5, so this asks for 4.
/// GCC writes them into the object, where the needless `-g0` tells them from a build's own.
const FOR_GCC: [&str; 3] = ["-g0", "-gdwarf-4", "-g1"];

pub fn gcc_options(call: &Call<'_>) -> &'static [&'static str] {
    let is_own = env::current_dir().is_ok_and(|folder| folder.starts_with(call.checkout));
    let is_settled =
        call.has_word(|word| word == "-E" || word.starts_with("-g") || word.starts_with("-flto"));
    if is_own && !is_settled { &FOR_GCC } else { &[] }
}

/// Edits for `CCC_OVERRIDE_OPTIONS`. Our option comes first, so that any `-g` of the build's own wins.
///
/// Clang does not record its options. So if the build asks for line tables itself, its option is
/// replaced by an equivalent that also creates the [`own_lines_file`].
pub fn clang_edits(checkout: &Path) -> String {
    let same = "-Wp,-debug-info-kind=line-tables-only,-diagnostic-log-file";
    let file = own_lines_file(checkout);
    format!("s/^-g(1|gdb1|mlt|line-tables-only)$/{same},{}/ ^-gline-tables-only", file.display())
}

/// A file that exists if the build itself may have asked Clang for line tables.
pub fn own_lines_file(checkout: &Path) -> PathBuf {
    own_folder(checkout).join("own-lines")
}

/// Whether `program` has debug information, and none that the build asked for.
pub fn has_only_ours(checkout: &Path, program: &Path) -> Result<bool> {
    // SAFETY: the link has ended, and the build is still waiting for it.
    let bytes = unsafe { Mmap::map(&File::open(program)?)? };
    let file = object::File::parse(&*bytes)?;
    let sections = DwarfSections::load(|id| match file.section_by_name(id.name()) {
        Some(section) => section.uncompressed_data(),
        None => Ok(Cow::default()),
    })?;
    let dwarf = sections.borrow(|data| EndianSlice::new(data, NativeEndian));
    let (mut headers, mut has_any) = (dwarf.units(), false);
    while let Some(header) = headers.next()? {
        let unit = dwarf.unit(header)?;
        let mut entries = unit.entries();
        let producer = entries.next_dfs()?.and_then(|root| root.attr_value(gimli::DW_AT_producer));
        let Some(producer) = producer else { return Ok(false) };
        let producer = dwarf.attr_string(&unit, producer)?.to_string_lossy();
        let is_ours = if producer.contains("clang version") {
            let folder = unit.comp_dir.map(|folder| folder.to_string_lossy()).unwrap_or_default();
            let mut kinds = (1..).map_while(|code| unit.abbreviations.get(code));
            checkout.join(&*folder).starts_with(checkout)
                && !own_lines_file(checkout).exists()
                && !kinds.any(is_more_than_lines)
        } else {
            producer.contains(&FOR_GCC.join(" "))
        };
        if !is_ours {
            return Ok(false);
        }
        has_any = true;
    }
    Ok(has_any)
}

/// Clang's line tables describe no type, and give a function little more than its name.
fn is_more_than_lines(kind: &Abbreviation) -> bool {
    let has = |name| kind.attributes().iter().any(|attribute| attribute.name() == name);
    has(gimli::DW_AT_type) || kind.tag() == gimli::DW_TAG_subprogram && has(gimli::DW_AT_decl_line)
}

pub fn has_symbols(program: &Path) -> Result<bool> {
    let headers = object::ReadCache::new(File::open(program)?);
    Ok(object::File::parse(&headers)?.symbol_table().is_some())
}
