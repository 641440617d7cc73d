//! When a command waited: none of its threads ran, and none was ready to. A thread that lacks only a core
//! is ready, so a busy machine adds nothing here.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use procfs::process::Process;

use super::now;
use crate::agent::protocol::profile::{MAX_WAITS, Span};

const LOOK_EVERY: Duration = Duration::from_millis(1);
/// Looking at many threads is slow, so it may use only one part in this many of a core.
const PAUSES_PER_LOOK: u32 = 4;
/// A wait began or ended somewhere between two looks, and is given at most this much of that time.
const MAX_EDGE_NS: f64 = 2e6;
/// The threads of V8 and the JVM that take our samples.
const SAMPLERS: [&str; 2] = ["v8:ProfEvntProc", "JFR Thread Samp"];

/// Looks at the process `command` and all below it, until it `has_ended`.
pub fn watch(command: u32, has_ended: &AtomicBool) -> Vec<Span> {
    let (mut waits, mut last) = (Vec::<Span>::new(), (now(), false));
    while !has_ended.load(Ordering::Relaxed) && waits.len() < MAX_WAITS {
        let began = Instant::now();
        // One look can miss work that passes from thread to thread.
        let is_waiting = is_waiting(command) && is_waiting(command);
        let (at, (before, was_waiting)) = (now(), last);
        let edge = ((at - before) / 2.0).min(MAX_EDGE_NS);
        match waits.last_mut().filter(|_| was_waiting) {
            Some([_, end]) => *end = if is_waiting { at } else { before + edge },
            None if is_waiting => waits.push([at - edge, at]),
            None => {}
        }
        last = (at, is_waiting);
        std::thread::sleep(LOOK_EVERY.max(PAUSES_PER_LOOK * began.elapsed()).min(10 * LOOK_EVERY));
    }
    waits
}

fn is_waiting(command: u32) -> bool {
    let (mut processes, mut any_sleeps) = (vec![command], false);
    while let Some(pid) = processes.pop() {
        let threads = Process::new(pid as i32).and_then(|process| process.tasks());
        for thread in threads.into_iter().flatten().flatten() {
            let Ok(stat) = thread.stat() else { continue };
            if stat.state == 'R' && !SAMPLERS.iter().any(|name| stat.comm.starts_with(name)) {
                return false;
            }
            any_sleeps |= "SD".contains(stat.state);
            processes.extend(thread.children().unwrap_or_default());
        }
    }
    any_sleeps
}
