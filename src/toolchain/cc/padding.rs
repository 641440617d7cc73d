//! An object file of nothing but unused space, which moves whatever is linked after it.

use anyhow::Result;
use object::write::Object;
use object::{Architecture, BinaryFormat, Endianness, FileFlags, SectionFlags, SectionKind, elf};
use rand::{Rng, RngExt};

/// One page is enough, because caches and branch predictors use only an address's lower bits.
const MOST_BYTES: usize = 4096;
/// What compilers align a function to.
const STEP: usize = 16;

const ARCHITECTURE: Architecture =
    if cfg!(target_arch = "aarch64") { Architecture::Aarch64 } else { Architecture::X86_64 };

pub fn object_file(rng: &mut impl Rng) -> Result<Vec<u8>> {
    let mut file = Object::new(BinaryFormat::Elf, ARCHITECTURE, Endianness::Little);
    // GNU ld honours the flag that keeps an unused section only in a file that says it is for GNU.
    file.flags =
        FileFlags::Elf { os_abi: elf::ELFOSABI_GNU, abi_version: 0, e_flags: Default::default() };
    // GNU ld puts `.text.unlikely` first, ahead of `main` and of hot code.
    for (name, kind) in [
        (".text.unlikely", SectionKind::Text),
        (".text", SectionKind::Text),
        (".rodata", SectionKind::ReadOnlyData),
        (".data", SectionKind::Data),
    ] {
        let section = file.add_section(Vec::new(), name.into(), kind);
        let zeros = vec![0; STEP * rng.random_range(1..=MOST_BYTES / STEP)];
        file.append_section_data(section, &zeros, STEP as u64);
        if let SectionFlags::Elf { sh_flags, .. } = file.section_flags_mut(section) {
            *sh_flags |= elf::SHF_GNU_RETAIN;
        }
    }
    // Without this the program would get an executable stack.
    file.add_section(Vec::new(), ".note.GNU-stack".into(), SectionKind::Other);
    Ok(file.write()?)
}
