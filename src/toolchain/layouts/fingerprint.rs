//! Telling whether a file is still the program that a link made.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::Result;
use aws_lc_rs::digest::{Context, SHA256};
use object::read::elf::{ElfFile64, FileHeader, ProgramHeader};
use object::{NativeEndian, Object, ObjectSection, ReadCache, SectionKind, elf};

/// Starts of the names of the sections that `strip`, `objcopy` and `go build` rewrite, and that no run reads.
const FOR_TOOLS: [&str; 10] = [
    ".debug",
    ".zdebug",
    ".gdb_index",
    ".gnu_debug",
    ".gnu.build.attributes",
    ".note.gnu.build-id",
    ".note.go.buildid",
    ".shstrtab",
    ".strtab",
    ".symtab",
];

/// It stays the same when the program is copied, stripped or given a new build id.
pub struct Fingerprint {
    /// A digest of the code and data.
    pub loaded: String,
    /// Each other thing that a run may read: a section, the stack's settings, and what follows the last section.
    pub extras: BTreeSet<String>,
}

impl Fingerprint {
    /// Reads in small pieces, as the runner must stay small.
    pub fn of(program: &Path) -> Result<Fingerprint> {
        let (headers, file) = (ReadCache::new(File::open(program)?), File::open(program)?);
        let elf = ElfFile64::<NativeEndian, _>::parse(&headers)?;
        let (mut loaded, mut extras) = (Context::new(&SHA256), BTreeSet::new());
        let mut extra = |name: &str, range| -> io::Result<()> {
            let mut hash = Context::new(&SHA256);
            feed(&mut hash, &file, range)?;
            extras.insert(format!("{name} {}", short(hash)));
            Ok(())
        };
        let (header, sections) = (elf.elf_header(), elf.elf_section_table().len() as u64);
        let mut end =
            header.e_shoff(NativeEndian) + sections * u64::from(header.e_shentsize(NativeEndian));
        for section in elf.sections() {
            let (name, Some(range)) = (section.name()?, section.file_range()) else { continue };
            end = end.max(range.0.saturating_add(range.1));
            if section.address() != 0 && section.kind() != SectionKind::Note {
                feed(&mut loaded, &file, range)?;
            } else if !FOR_TOOLS.iter().any(|start| name.starts_with(start)) {
                extra(name, range)?;
            }
        }
        if file.metadata()?.len() > end {
            extra("end", (end, u64::MAX))?;
        }
        extras.insert(format!("entry {}", elf.entry()));
        extras.insert(format!("stack {:?}", stack(elf.elf_program_headers())));
        Ok(Fingerprint { loaded: short(loaded), extras })
    }
}

/// Whether the stack is executable, and how large a program asks it to be.
pub fn stack(segments: &[elf::ProgramHeader64<NativeEndian>]) -> Option<(bool, u64)> {
    let stack =
        segments.iter().find(|segment| segment.p_type(NativeEndian) == elf::PT_GNU_STACK)?;
    Some((stack.p_flags(NativeEndian).contains(elf::PF_X), stack.p_memsz(NativeEndian)))
}

fn feed(hash: &mut Context, mut file: &File, (start, size): (u64, u64)) -> io::Result<()> {
    file.seek(SeekFrom::Start(start))?;
    let (mut bytes, mut chunk) = (file.take(size), [0; 16 << 10]);
    while let length @ 1.. = bytes.read(&mut chunk)? {
        hash.update(&chunk[..length]);
    }
    Ok(())
}

fn short(hash: Context) -> String {
    hex::encode(&hash.finish().as_ref()[..16])
}
