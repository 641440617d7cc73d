//! How long a command's threads waited for a core. That is the machine's doing, and not a lock's or a disk's.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use procfs::process::Process;

const LOOK_EVERY: Duration = Duration::from_millis(5);

/// The kernel forgets a thread's figure when it ends, so this is a little short of the truth.
#[derive(Default)]
pub struct CoreWait {
    by_thread: HashMap<i32, u64>,
    last_look: Option<Instant>,
}

impl CoreWait {
    pub fn look(&mut self, command: u32) {
        if self.last_look.is_some_and(|last| last.elapsed() < LOOK_EVERY) {
            return;
        }
        let mut processes = vec![command];
        while let Some(pid) = processes.pop() {
            let threads = Process::new(pid as i32).and_then(|process| process.tasks());
            for thread in threads.into_iter().flatten().flatten() {
                processes.extend(thread.children().unwrap_or_default());
                self.by_thread
                    .extend(thread.schedstat().map(|times| (thread.tid, times.run_delay)));
            }
        }
        self.last_look = Some(Instant::now());
    }

    pub fn nanoseconds(&self) -> f64 {
        self.by_thread.values().sum::<u64>() as f64
    }
}
