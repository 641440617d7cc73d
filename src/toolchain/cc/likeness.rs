//! What two links must have in common to be one program, wherever its code lies.
//!
//! Linkers differ in which members of archives they take, which sections they collect, in what order
//! constructors run and which libraries they ask for.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;
use memmap2::Mmap;
use object::read::elf::{ElfFile64, ElfSection64};
use object::{
    NativeEndian, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget,
    SymbolKind, elf,
};

use crate::toolchain::layouts::fingerprint;

/// Tables of the functions that run before and after `main`.
const CALLED: [&str; 5] = [".preinit_array", ".init_array", ".fini_array", ".ctors", ".dtors"];

type Elf<'a> = ElfFile64<'a, NativeEndian>;

pub struct Likeness {
    /// Lists that must be equal, each under the name of what it is about.
    facts: BTreeMap<String, Vec<String>>,
    /// The sizes of the symbols of each name. A linker may leave out one that nothing refers to.
    sizes: BTreeMap<String, Vec<u64>>,
}

/// A function or a variable.
struct Symbol<'a> {
    name: &'a str,
    /// The source file of a local symbol.
    file: &'a str,
    address: u64,
    size: u64,
}

impl Likeness {
    /// `program` has its symbols, and was linked from `objects`.
    pub fn of(program: &Path, objects: &[PathBuf]) -> Result<Likeness> {
        // SAFETY: the link has ended, and nothing else writes to its output.
        let bytes = unsafe { Mmap::map(&File::open(program)?)? };
        let elf = Elf::parse(&bytes)?;
        let own = symbols(elf.symbols());
        let objects = objects.iter().map(|object| object.display().to_string());
        let mut facts = BTreeMap::from([
            ("objects".to_owned(), sorted(objects)),
            ("exports".to_owned(), exports(&elf)),
            ("loading".to_owned(), loading(&elf)?),
        ]);
        for section in elf.sections().filter(|section| section.address() != 0 && section.size() > 0)
        {
            let (name, start) = (section.name()?, section.address());
            let places = if CALLED.contains(&name) {
                pointers(&elf, &section)?
            } else if !name.contains('.') {
                // A program can walk such a section, from `__start_NAME` to `__stop_NAME`.
                let places = own.iter().filter(|symbol| symbol.size > 0);
                let places = places.map(|symbol| symbol.address);
                sorted(places.filter(|place| (start..start + section.size()).contains(place)))
            } else {
                continue;
            };
            let size = format!("{} bytes", section.size());
            facts.insert(name.to_owned(), [vec![size], names(&places, &own)].concat());
        }
        let mut sizes = BTreeMap::<_, Vec<_>>::new();
        for symbol in own.iter().filter(|symbol| symbol.size > 0) {
            sizes.entry(symbol.name.to_owned()).or_default().push(symbol.size);
        }
        sizes.values_mut().for_each(|sizes| sizes.sort_unstable());
        // These are the linker's own.
        sizes.retain(|name, _| name != "_DYNAMIC" && name != "_GLOBAL_OFFSET_TABLE_");
        Ok(Likeness { facts, sizes })
    }

    /// The first subject or symbol in which they differ.
    pub fn difference<'a>(&'a self, other: &'a Likeness) -> Option<&'a str> {
        let mut subjects = self.facts.keys().chain(other.facts.keys());
        let changed =
            subjects.find(|subject| self.facts.get(*subject) != other.facts.get(*subject));
        let resized = self
            .sizes
            .iter()
            .find(|(name, sizes)| other.sizes.get(*name).is_some_and(|theirs| theirs != *sizes));
        changed.or(resized.map(|(name, _)| name)).map(String::as_str)
    }
}

fn sorted<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut items: Vec<_> = items.collect();
    items.sort_unstable();
    items
}

fn symbols<'a>(table: impl Iterator<Item = impl ObjectSymbol<'a>>) -> Vec<Symbol<'a>> {
    let (mut symbols, mut file) = (Vec::new(), "");
    for symbol in table {
        // Only GNU ld adds the version to a name.
        let name = symbol.name().unwrap_or_default().split('@').next().unwrap_or_default();
        match symbol.kind() {
            SymbolKind::File => file = name,
            SymbolKind::Text | SymbolKind::Data | SymbolKind::Tls if !symbol.is_undefined() => {
                let file = if symbol.is_local() { file } else { "" };
                symbols.push(Symbol { name, file, address: symbol.address(), size: symbol.size() })
            }
            _ => {}
        }
    }
    symbols
}

/// Leaves out what the linker defines itself, which has no size, and the copies of a library's variables.
fn exports(elf: &Elf<'_>) -> Vec<String> {
    let r_type =
        if cfg!(target_arch = "aarch64") { elf::R_AARCH64_COPY } else { elf::R_X86_64_COPY };
    let relocations = elf.dynamic_relocations().into_iter().flatten();
    let copies: HashSet<u64> = relocations
        .filter(|(_, relocation)| relocation.flags() == RelocationFlags::Elf { r_type })
        .map(|(place, _)| place)
        .collect();
    let symbols = symbols(elf.dynamic_symbols()).into_iter();
    let own = symbols.filter(|symbol| symbol.size > 0 && !copies.contains(&symbol.address));
    sorted(own.map(|symbol| symbol.name.to_owned()))
}

/// What the program asks of the dynamic loader.
fn loading(elf: &Elf<'_>) -> Result<Vec<String>> {
    let (table, mut strings, mut is_eager) = (elf.elf_dynamic_table()?, Vec::new(), false);
    for entry in table.iter() {
        if entry.is_string() {
            let text = String::from_utf8_lossy(table.string(entry)?);
            strings.push((format!("{:?}", entry.tag), text));
        }
        is_eager |= entry.tag == elf::DT_BIND_NOW
            || entry.tag == elf::DT_FLAGS
                && elf::DynamicFlags(entry.val).contains(elf::DF_BIND_NOW);
    }
    // The libraries keep their order, which decides whose symbols are used.
    strings.sort_by(|a, b| a.0.cmp(&b.0));
    let stack = fingerprint::stack(elf.elf_program_headers());
    let strings = strings.iter().map(|(tag, text)| format!("{tag} {text}"));
    Ok(strings.chain([format!("stack {stack:?}"), format!("binds at once: {is_eager}")]).collect())
}

/// The addresses in a table, once the loader has filled it in.
fn pointers(elf: &Elf<'_>, section: &ElfSection64<'_, '_, NativeEndian>) -> Result<Vec<u64>> {
    let (words, _) = section.data()?.as_chunks();
    let mut pointers: Vec<_> = words.iter().copied().map(u64::from_ne_bytes).collect();
    for (place, relocation) in elf.dynamic_relocations().into_iter().flatten() {
        let index = place.wrapping_sub(section.address()) / 8;
        if let Some(pointer) = pointers.get_mut(index as usize)
            && !relocation.has_implicit_addend()
        {
            let start = match relocation.target() {
                RelocationTarget::Symbol(index) => {
                    elf.dynamic_symbols().find(|symbol| symbol.index() == index)
                }
                _ => None,
            };
            let start = start.map_or(0, |symbol| symbol.address());
            *pointer = start.wrapping_add_signed(relocation.addend());
        }
    }
    Ok(pointers)
}

/// The name of the symbol at each of `places`. Linkers disagree about a hidden symbol's source file,
/// so the file is added only to a name that occurs twice.
fn names(places: &[u64], symbols: &[Symbol<'_>]) -> Vec<String> {
    let mut at = HashMap::<u64, &Symbol<'_>>::new();
    for symbol in symbols {
        let first = at.entry(symbol.address).or_insert(symbol);
        if (symbol.size, symbol.name) > (first.size, first.name) {
            *first = symbol;
        }
    }
    let mut counts = HashMap::<&str, usize>::new();
    for symbol in places.iter().filter_map(|place| at.get(place)) {
        *counts.entry(symbol.name).or_default() += 1;
    }
    let name = |place| match at.get(place) {
        Some(Symbol { name, file, .. }) if counts[name] > 1 => format!("{name} of {file}"),
        Some(symbol) => symbol.name.to_owned(),
        None => "no symbol".to_owned(),
    };
    places.iter().map(name).collect()
}
