//! Sampling stacks by the kernel's CPU clock, which needs neither root nor hardware counters.

use std::collections::VecDeque;
use std::time::Duration;
use std::{fs, io};

use perf_event::data::Record;
use perf_event::events::Software;
use perf_event::{Builder, Clock, SampleFlag};

use super::unwind::{Processes, REGISTERS};
use super::{Address, NativeStacks};

/// How much of each stack is copied, from its innermost frame.
const STACK_BYTES: u32 = 24 << 10;
/// The sizes to try for each core's buffer. Any user may have the smallest, and `MAPPINGS_BYTES` too.
const BUFFER_BYTES: [usize; 5] = [8 << 20, 4 << 20, 2 << 20, 1 << 20, 256 << 10];
const MAPPINGS_BYTES: usize = 128 << 10;

/// Covers the next program that starts, with all its threads and children.
pub struct Sampler {
    /// The kernel shares a buffer among processes only if it is for one core.
    cores: Vec<perf_event::Sampler>,
    /// Mappings and forks, apart from the samples. Those can fill a buffer, and to lose one mapping is to
    /// lose every sample in its code.
    mappings: Vec<perf_event::Sampler>,
    pub period: Duration,
    processes: Processes,
    keep_last: Duration,
    /// Each with its time and process.
    stacks: VecDeque<(f64, u32, Vec<Address>)>,
    /// The count includes samples for which a buffer had no room.
    samples: u64,
}

impl Sampler {
    pub fn open(period: Duration, keep_last: Duration) -> io::Result<Sampler> {
        // Near this rate the kernel starts to leave samples out.
        let most = fs::read_to_string("/proc/sys/kernel/perf_event_max_sample_rate")?;
        let period = period.max(Duration::from_secs(2) / most.trim().parse().unwrap_or(u32::MAX));
        let mut event = Builder::new(Software::CPU_CLOCK);
        event.inherit(true).enable_on_exec(true);
        event.sample(SampleFlag::TID | SampleFlag::REGS_USER | SampleFlag::STACK_USER);
        event.sample(SampleFlag::TIME).clockid(Clock::MONOTONIC);
        event.sample_regs_user(REGISTERS).sample_stack_user(STACK_BYTES);
        event.sample_period(period.as_nanos() as u64);
        let numbers = crate::agent::sys::allowed_cores()?;
        let mut notice = Builder::new(Software::DUMMY);
        notice.inherit(true).enable_on_exec(true).mmap(true).task(true);
        notice.sample(SampleFlag::TIME).sample_id_all(true).clockid(Clock::MONOTONIC);
        let mappings =
            numbers.iter().map(|core| notice.one_cpu(*core).build()?.sampled(MAPPINGS_BYTES));
        let mappings = mappings.collect::<io::Result<_>>()?;
        let mut open = |bytes| -> io::Result<Vec<_>> {
            numbers.iter().map(|core| event.one_cpu(*core).build()?.sampled(bytes)).collect()
        };
        let cores = BUFFER_BYTES.into_iter().find_map(|bytes| open(bytes).ok());
        let cores = cores.ok_or(io::ErrorKind::PermissionDenied)?;
        Ok(Sampler {
            cores,
            mappings,
            period,
            processes: Processes::default(),
            keep_last,
            stacks: VecDeque::new(),
            samples: 0,
        })
    }

    /// Empties the buffers.
    pub fn read(&mut self) {
        let mut taken = Vec::new();
        for core in &mut self.cores {
            while let Some(record) = core.next_record() {
                match record.parse_record() {
                    Ok(Record::Lost(lost)) => self.samples += lost.lost,
                    Ok(Record::Sample(sample)) => taken.extend((|| {
                        let (at, registers) = (sample.time()?, sample.regs_user()?.regs.to_vec());
                        Some((at as f64, sample.pid()?, registers, sample.stack_user()?.to_vec()))
                    })()),
                    _ => {}
                }
            }
        }
        // Mappings are read after the samples, so that the code of every sample is known.
        self.read_mappings();
        self.samples += taken.len() as u64;
        let keep_last = self.keep_last.as_nanos() as f64;
        for (now, pid, registers, stack) in taken {
            while self.stacks.pop_front_if(|(at, ..)| now - *at > keep_last).is_some() {}
            self.stacks.push_back((now, pid, self.processes.unwind(pid, &registers, &stack)));
        }
    }

    fn read_mappings(&mut self) {
        let mut notices = Vec::new();
        for core in &mut self.mappings {
            while let Some(record) = core.next_record() {
                // Each ends in its time, which orders those of several cores.
                let at = record.to_contiguous().last_chunk().copied().map(u64::from_ne_bytes);
                match record.parse_record() {
                    Ok(Record::Mmap(mapping)) => {
                        notices.push((at, Record::Mmap(mapping.into_owned())))
                    }
                    Ok(Record::Fork(fork)) => notices.push((at, Record::Fork(fork))),
                    _ => {}
                }
            }
        }
        notices.sort_by_key(|(at, _)| *at);
        for (_, notice) in notices {
            match notice {
                Record::Mmap(mapping) => self.processes.map(&mapping),
                Record::Fork(fork) => self.processes.fork(fork.ppid, fork.pid),
                _ => {}
            }
        }
    }

    /// Also gives the number of samples that fell in user space.
    pub fn finish(mut self) -> (NativeStacks, u64) {
        self.read();
        let mut native = NativeStacks { files: self.processes.paths, ..NativeStacks::default() };
        for (at, pid, stack) in self.stacks {
            native.seen.entry(pid).or_default().entry(stack).or_default().push(at);
        }
        (native, self.samples)
    }
}
