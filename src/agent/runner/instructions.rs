//! Counting a command's instructions, with the processor's counter or with Cachegrind.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::{fs, io};

use perf_event::events::Hardware;
use perf_event::{Builder, Counter};

use crate::agent::protocol::InstructionCounter;
use crate::files::Scratch;

pub fn hardware_works() -> bool {
    // On a processor with two kinds of core, one counter misses whatever runs on the other kind.
    !Path::new("/sys/devices/cpu_atom").exists() && open().is_ok()
}

/// Covers the programs that start after it is made, with all their threads and children.
pub enum Count {
    Hardware(Counter),
    Cachegrind(Scratch),
}

impl Count {
    pub fn begin(counter: InstructionCounter) -> io::Result<Count> {
        Ok(match counter {
            InstructionCounter::Hardware => Count::Hardware(open()?),
            InstructionCounter::Cachegrind => Count::Cachegrind(Scratch::new()?),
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

/// A counter of user space that stays off in this process, and starts in each child when it execs.
fn open() -> io::Result<Counter> {
    Builder::new(Hardware::INSTRUCTIONS).inherit(true).enable_on_exec(true).build()
}

/// Scaled up for any time in which the kernel lent the counter to someone else.
fn read(mut counter: Counter) -> Option<u64> {
    let read = counter.read_count_and_time().ok()?;
    let scaled = u128::from(read.count) * u128::from(read.time_enabled);
    scaled.checked_div(read.time_running.into())?.try_into().ok()
}
