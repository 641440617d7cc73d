//! What a load test's services use during a stage, and how hard its loaders work.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use nix::unistd::Pid;

use super::process_tree::ProcessTree;

/// Before this, a loader's share of the time is mostly its own start.
const SETTLING: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct LoadUsage {
    began: Option<(Instant, Duration)>,
    service_cpu: Duration,
    service_rss: u64,
    /// Each thread's latest busy share, by its loader and its own id.
    threads: HashMap<(Pid, i32), f64>,
}

impl LoadUsage {
    pub fn begin(processes: &ProcessTree) -> LoadUsage {
        let mut load_usage = LoadUsage::default();
        load_usage.take(processes, &[]);
        LoadUsage { began: Some((Instant::now(), load_usage.service_cpu)), ..load_usage }
    }

    /// Whatever is not one of `loaders`, or below one, is taken for a service.
    pub fn take(&mut self, processes: &ProcessTree, loaders: &[Pid]) {
        let elapsed = self.began.map(|(time, _)| time.elapsed()).unwrap_or_default();
        let (mut cpu, mut rss) = (Duration::ZERO, 0);
        for (ancestor, process) in processes.members() {
            if !loaders.contains(&ancestor) {
                (cpu, rss) = (cpu + process.cpu, rss + process.resident);
            } else if elapsed >= SETTLING {
                for (thread, time) in runnable_times(process.pid) {
                    self.threads.insert((ancestor, thread), time.div_duration_f64(elapsed));
                }
            }
        }
        self.service_cpu = self.service_cpu.max(cpu);
        self.service_rss = self.service_rss.max(rss);
    }

    /// Their CPU time since the beginning, and their peak memory.
    pub fn services(&self) -> (Duration, u64) {
        let before = self.began.map(|(_, cpu)| cpu).unwrap_or_default();
        (self.service_cpu.saturating_sub(before), self.service_rss)
    }

    pub fn busy(&self, loader: Pid) -> f64 {
        let own = self.threads.iter().filter(|((ancestor, _), _)| *ancestor == loader);
        own.map(|(_, share)| *share).fold(0.0, f64::max)
    }
}

/// For each thread, the time that it has run or waited for a core. A loader that shares its core is
/// the limit too, though its CPU time would not show it.
fn runnable_times(pid: Pid) -> impl Iterator<Item = (i32, Duration)> {
    let threads = procfs::process::Process::new(pid.as_raw()).and_then(|process| process.tasks());
    threads.into_iter().flatten().flatten().filter_map(|thread| {
        let times = thread.schedstat().ok()?;
        Some((thread.tid, Duration::from_nanos(times.sum_exec_runtime + times.run_delay)))
    })
}
