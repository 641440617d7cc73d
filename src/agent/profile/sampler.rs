//! Sampling stacks by the kernel's CPU clock, which needs neither root nor hardware counters.

use std::collections::VecDeque;
use std::time::{Duration, Instant};
use std::{fs, io};

use perf_event::data::Record;
use perf_event::events::Software;
use perf_event::{Builder, SampleFlag};

use super::unwind::{Processes, REGISTERS};
use super::{Address, NativeStacks};

/// Of each stack, from its innermost frame.
const STACK_BYTES: u32 = 24 << 10;
/// For each core. The last is what the kernel grants any user.
const BUFFER_BYTES: [usize; 4] = [8 << 20, 4 << 20, 2 << 20, 512 << 10];

/// Covers the next program that starts, with all its threads and children.
pub struct Sampler {
    /// The kernel shares a buffer among processes only if it is for one core.
    cores: Vec<perf_event::Sampler>,
    pub period: Duration,
    processes: Processes,
    keep_last: Duration,
    /// Each with its time and process.
    stacks: VecDeque<(Instant, u32, Vec<Address>)>,
    /// With those for which a buffer had no room.
    samples: u64,
}

impl Sampler {
    pub fn open(period: Duration, keep_last: Duration) -> io::Result<Sampler> {
        // Near this rate the kernel starts to leave samples out.
        let most = fs::read_to_string("/proc/sys/kernel/perf_event_max_sample_rate")?;
        let period = period.max(Duration::from_secs(2) / most.trim().parse().unwrap_or(u32::MAX));
        let mut event = Builder::new(Software::CPU_CLOCK);
        event.inherit(true).enable_on_exec(true).mmap(true).task(true);
        event.sample(SampleFlag::TID | SampleFlag::REGS_USER | SampleFlag::STACK_USER);
        event.sample_regs_user(REGISTERS).sample_stack_user(STACK_BYTES);
        event.sample_period(period.as_nanos() as u64);
        let numbers = crate::agent::sys::allowed_cores()?;
        let mut open = |bytes| -> io::Result<Vec<_>> {
            numbers.iter().map(|core| event.one_cpu(*core).build()?.sampled(bytes)).collect()
        };
        let cores = BUFFER_BYTES.into_iter().find_map(|bytes| open(bytes).ok());
        let cores = cores.ok_or(io::ErrorKind::PermissionDenied)?;
        Ok(Sampler {
            cores,
            period,
            processes: Processes::default(),
            keep_last,
            stacks: VecDeque::new(),
            samples: 0,
        })
    }

    /// Empties the buffers.
    pub fn read(&mut self) {
        // A process may have mapped its code on one core and run it on another.
        let mut taken = Vec::new();
        for core in &mut self.cores {
            while let Some(record) = core.next_record() {
                match record.parse_record() {
                    Ok(Record::Mmap(mapping)) => self.processes.map(&mapping),
                    Ok(Record::Fork(fork)) => self.processes.fork(fork.ppid, fork.pid),
                    Ok(Record::Lost(lost)) => self.samples += lost.lost,
                    Ok(Record::Sample(sample)) => taken.extend((|| {
                        let registers = sample.regs_user()?.regs.to_vec();
                        Some((sample.pid()?, registers, sample.stack_user()?.to_vec()))
                    })()),
                    _ => {}
                }
            }
        }
        self.samples += taken.len() as u64;
        let now = Instant::now();
        for (pid, registers, stack) in taken {
            while self.stacks.pop_front_if(|(at, ..)| now - *at > self.keep_last).is_some() {}
            self.stacks.push_back((now, pid, self.processes.unwind(pid, &registers, &stack)));
        }
    }

    /// With the number of samples that fell in user space.
    pub fn finish(mut self) -> (NativeStacks, u64) {
        self.read();
        let mut native = NativeStacks { files: self.processes.paths, ..NativeStacks::default() };
        for (_, pid, stack) in self.stacks {
            *native.counts.entry(pid).or_default().entry(stack).or_default() += 1;
        }
        (native, self.samples)
    }
}
