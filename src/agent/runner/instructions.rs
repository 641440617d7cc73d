//! Counting a command's instructions, with the processor's counter or with Cachegrind.

use std::fs::{
    File, {self},
};
use std::io::{
    BufRead, BufReader, Read, {self},
};
use std::os::fd::FromRawFd;
use std::path::Path;

use nix::errno::Errno;
use tempfile::TempDir;

use crate::agent::protocol::InstructionCounter;

/// A `perf_event_attr`'s type and config.
type Event = (u32, u64);
const INSTRUCTIONS: Event = (0, 1);

pub fn hardware_works() -> bool {
    // On a processor with two kinds of core, one counter misses whatever runs on the other kind.
    !Path::new("/sys/devices/cpu_atom").exists() && open(INSTRUCTIONS).is_ok()
}

/// Covers the programs that start after it is made, with all their threads and children.
pub enum Count {
    Hardware(File),
    Cachegrind(TempDir),
}

impl Count {
    pub fn begin(counter: InstructionCounter) -> io::Result<Count> {
        Ok(match counter {
            InstructionCounter::Hardware => Count::Hardware(open(INSTRUCTIONS)?),
            InstructionCounter::Cachegrind => Count::Cachegrind(tempfile::tempdir()?),
        })
    }

    /// What the command must be run under.
    pub fn wrapper(&self) -> Vec<String> {
        let Count::Cachegrind(folder) = self else {
            return Vec::new();
        };
        let valgrind =
            "valgrind -q --tool=cachegrind --cache-sim=no --trace-children=yes --vgdb=no";
        let output = format!("--cachegrind-out-file={}/%p", folder.path().display());
        valgrind.split(' ').map(String::from).chain([output]).collect()
    }

    pub fn total(self) -> Option<u64> {
        match self {
            Count::Hardware(counter) => read(counter),
            Count::Cachegrind(folder) => {
                let files = fs::read_dir(folder.path()).ok()?.flatten();
                files.filter_map(|file| summary(&file.path())).reduce(u64::saturating_add)
            }
        }
    }
}

/// The first figure on a Cachegrind file's last line.
fn summary(path: &Path) -> Option<u64> {
    let mut file = BufReader::new(super::open_file(path).ok()?);
    let start = file.get_ref().metadata().ok()?.len().saturating_sub(256);
    file.seek_relative(start as i64).ok()?;
    let line = file.take(256).split(b'\n').map_while(Result::ok).last()?;
    let figures = str::from_utf8(&line).ok()?.strip_prefix("summary:")?;
    figures.split_whitespace().next()?.parse().ok()
}

/// A counter on this process that stays off here, and starts in each child when it execs.
fn open((kind, config): Event) -> io::Result<File> {
    #[repr(C)]
    #[derive(Default)]
    struct Attributes {
        kind: u32,
        size: u32,
        config: u64,
        sampling: [u64; 2],
        read_format: u64,
        flags: u64,
        rest: [u64; 2],
    }
    const WITH_TIMES_ENABLED_AND_RUNNING: u64 = 0b11;
    const DISABLED_AND_INHERITED: u64 = 0b11;
    const USER_SPACE_ONLY: u64 = 0b11 << 5;
    const ENABLE_ON_EXEC: u64 = 1 << 12;
    const CLOSE_ON_EXEC: libc::c_ulong = 8;
    let attributes = Attributes {
        kind,
        size: size_of::<Attributes>() as u32,
        config,
        read_format: WITH_TIMES_ENABLED_AND_RUNNING,
        flags: DISABLED_AND_INHERITED | USER_SPACE_ONLY | ENABLE_ON_EXEC,
        ..Attributes::default()
    };
    // SAFETY: `attributes` has the layout of perf_event_open(2)'s first version, and the call
    // returns a descriptor that nothing else owns.
    unsafe {
        let fd = libc::syscall(libc::SYS_perf_event_open, &attributes, 0, -1, -1, CLOSE_ON_EXEC);
        Ok(File::from_raw_fd(Errno::result(fd)? as i32))
    }
}

/// Scaled up for any time in which the kernel lent the counter to someone else.
fn read(mut counter: File) -> Option<u64> {
    let mut words = [[0; 8]; 3];
    counter.read_exact(words.as_flattened_mut()).ok()?;
    let [count, enabled, running] = words.map(|word| u128::from(u64::from_ne_bytes(word)));
    (count * enabled).checked_div(running)?.try_into().ok()
}
