//! From a thread's registers and a copy of its stack to the calls that it is in.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use framehop::{
    CacheNative, ExplicitModuleSectionInfo, MayAllocateDuringUnwind, Module, UnwindRegsNative,
    Unwinder, UnwinderNative,
};
use indexmap::IndexSet;
use memmap2::Mmap;
use object::{Object, ObjectSection, ObjectSegment};

use super::Address;

/// As the kernel numbers them: the frame pointer, on Arm the link register, the stack pointer and the
/// instruction pointer.
pub const REGISTERS: u64 = if cfg!(target_arch = "aarch64") { 0b1111 << 29 } else { 0b111 << 6 };
const MAX_DEPTH: usize = 128;

type Bytes = &'static [u8];

#[derive(Default)]
pub struct Processes {
    all: HashMap<u32, Process>,
    /// By their numbers in `paths`. None for code that is no ELF file's.
    files: Vec<Option<Elf>>,
    cache: CacheNative<MayAllocateDuringUnwind>,
    pub paths: IndexSet<PathBuf>,
}

#[derive(Clone, Default)]
struct Process {
    /// A later one hides those that it overlaps.
    mappings: Vec<Mapping>,
    unwinder: UnwinderNative<Bytes, MayAllocateDuringUnwind>,
}

#[derive(Clone)]
struct Mapping {
    range: Range<u64>,
    file: usize,
    /// From an address in the file's own terms to that in the process.
    bias: u64,
}

struct Elf {
    /// Each segment's place in the file, and its address.
    segments: Vec<(Range<u64>, u64)>,
    sections: ExplicitModuleSectionInfo<Bytes>,
    /// Modules are cached, since making one may index the whole file, and a program often starts at the same address.
    last_module: Option<Module<Bytes>>,
}

impl Processes {
    pub fn map(&mut self, event: &perf_event::data::Mmap<'_>) {
        // The parser leaves the record's time on the end of the name.
        let name = event.filename.split(|byte| *byte == 0).next().unwrap_or_default();
        let (file, is_new) = self.paths.insert_full(OsStr::from_bytes(name).into());
        if is_new {
            self.files.push(Elf::open(&self.paths[file]));
        }
        let (range, mut bias) = (event.addr..event.addr.saturating_add(event.len), event.addr);
        let process = self.all.entry(event.pid).or_default();
        let overlaps =
            |mapped: &mut Mapping| mapped.range.start < range.end && range.start < mapped.range.end;
        for hidden in process.mappings.extract_if(.., overlaps) {
            process.unwinder.remove_module(hidden.range.start);
        }
        if let Some(elf) = &mut self.files[file] {
            // A mapping starts on a page, so it may take in the end of the segment before its own.
            let mapped = event.pgoff..event.pgoff.saturating_add(event.len);
            let shared =
                |at: &Range<u64>| at.end.min(mapped.end).saturating_sub(at.start.max(mapped.start));
            if let Some((at, address)) = elf.segments.iter().max_by_key(|(at, _)| shared(at)) {
                bias = bias.wrapping_sub(event.pgoff).wrapping_add(at.start).wrapping_sub(*address);
            }
            elf.last_module.take_if(|module| module.avma_range() != range);
            // The unwinder counts from this address, in 32 bits.
            let base_svma = range.start.wrapping_sub(bias);
            let sections = ExplicitModuleSectionInfo { base_svma, ..elf.sections.clone() };
            let new = || Module::new(String::new(), range.clone(), range.start, sections);
            process.unwinder.add_module(elf.last_module.get_or_insert_with(new).clone());
        }
        process.mappings.push(Mapping { range, file, bias });
    }

    /// A child that has mapped something already has started a program of its own.
    pub fn fork(&mut self, parent: u32, child: u32) {
        if !self.all.contains_key(&child) {
            self.all.insert(child, self.all.get(&parent).cloned().unwrap_or_default());
        }
    }

    pub fn unwind(&mut self, pid: u32, registers: &[u64], stack: &[u8]) -> Vec<Address> {
        let (Some(process), &[frame, .., top, at]) = (self.all.get(&pid), registers) else {
            return Vec::new();
        };
        #[cfg(target_arch = "aarch64")]
        let registers = process.arm_registers(registers[1], top, frame);
        #[cfg(not(target_arch = "aarch64"))]
        let registers = UnwindRegsNative::new(at, top, frame);
        let mut read = |address: u64| {
            let bytes =
                stack.get(address.wrapping_sub(top) as usize..).and_then(<[u8]>::first_chunk);
            bytes.copied().map(u64::from_ne_bytes).ok_or(())
        };
        let mut frames = process.unwinder.iter_frames(at, registers, &mut self.cache, &mut read);
        let addresses = std::iter::from_fn(|| frames.next().ok()?).map_while(|frame| {
            let address = frame.address_for_lookup();
            let mapping =
                process.mappings.iter().rfind(|mapped| mapped.range.contains(&address))?;
            Some((mapping.file, address.wrapping_sub(mapping.bias)))
        });
        addresses.take(MAX_DEPTH).collect()
    }
}

#[cfg(any(target_arch = "aarch64", test))]
impl Process {
    /// Arm signs a return address in the upper bits that no mapped code needs.
    fn arm_registers(
        &self,
        link: u64,
        top: u64,
        frame: u64,
    ) -> framehop::aarch64::UnwindRegsAarch64 {
        use framehop::aarch64::{PtrAuthMask, UnwindRegsAarch64};
        let highest = self.mappings.iter().map(|mapping| mapping.range.end - 1).fold(1, u64::max);
        let mask = PtrAuthMask::from_max_known_address(highest);
        UnwindRegsAarch64::new_with_ptr_auth_mask(mask, link, top, frame)
    }
}

impl Elf {
    /// Its bytes are kept for as long as this short process lives.
    fn open(path: &Path) -> Option<Elf> {
        // SAFETY: if the file is cut short meanwhile, only this profile fails.
        let bytes: Bytes = Box::leak(Box::new(unsafe { Mmap::map(&File::open(path).ok()?) }.ok()?));
        let file = object::File::parse(bytes).ok()?;
        let range = |name| {
            file.section_by_name(name)
                .map(|section| section.address()..section.address() + section.size())
        };
        let data = |name| match file.section_by_name(name)?.uncompressed_data().ok()? {
            Cow::Borrowed(data) => Some(data),
            Cow::Owned(data) => Some(&*data.leak()),
        };
        // Go describes its frames in `.debug_frame`. Its `.eh_frame` covers only the C code that it links.
        let is_go = file.section_by_name(crate::toolchain::go::LINE_TABLE_SECTION).is_some();
        let sections = ExplicitModuleSectionInfo {
            text_svma: range(".text"),
            got_svma: range(".got"),
            eh_frame_svma: range(".eh_frame"),
            eh_frame: data(".eh_frame").filter(|_| !is_go),
            eh_frame_hdr_svma: range(".eh_frame_hdr"),
            eh_frame_hdr: data(".eh_frame_hdr"),
            debug_frame: data(".debug_frame"),
            ..ExplicitModuleSectionInfo::default()
        };
        let is_code = |segment: &object::Segment<'_, '_>| segment.permissions().executable();
        let segments = file.segments().filter(is_code).map(|segment| {
            let (start, size) = segment.file_range();
            (start..start.saturating_add(size), segment.address())
        });
        Some(Elf { segments: segments.collect(), sections, last_module: None })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signed_return_address_on_arm_leads_back_into_its_code() {
        let mappings = [0xaaaa_0000_0000..0xaaaa_0001_0000, 0xffff_8000_0000..0xffff_8002_0000];
        let mappings = mappings.map(|range| Mapping { range, file: 0, bias: 0 }).into();
        let process = Process { mappings, ..Process::default() };
        for address in [0xaaaa_0000_1234, 0xffff_8001_5678] {
            assert_eq!(process.arm_registers(0x5b << 48 | address, 0, 0).lr(), address);
        }
    }
}
