//! Asking for a profile of a task's command, and what the profiler writes down.

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use crate::toolchain::profile::Gap;

/// The file in the checkout to which each profiled command adds a line of JSON: a [`Recording`] or a [`Gap`].
pub const RECORDINGS_FILE: &str = ".git/benchbot/recordings";
/// The most that is read of that file.
pub const MAX_RECORDINGS_BYTES: usize = 16 << 20;
/// The limit for all of a recording's stacks together.
pub const MAX_RECORDED_FRAMES: usize = 400_000;
pub const MAX_WAITS: usize = 50_000;

/// A start and an end, in nanoseconds of the rig's monotonic clock.
pub type Span = [f64; 2];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProfileOrder {
    /// The lifecycle's step to profile, counted from 0. Otherwise it is `run`, or a load test's service.
    pub step: Option<usize>,
    /// The command is run again until this has passed.
    pub repeat_for: Duration,
    /// Earlier samples, such as those of a service's start, are dropped.
    pub keep_last: Duration,
    /// The time from one sample to the next.
    pub period: Duration,
    pub profiler: Profiler,
    /// The benchmark to pick out, in a harness that has no option for that.
    pub only: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Profiler {
    /// The kernel's sampling, and that of each runtime.
    Native,
    /// Each runtime's sampling, and the kernel's where the rig allows it.
    Runtime,
    Callgrind,
}

/// The profile of one command. It is untrusted, as the side's code can write to its file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Recording {
    pub frames: Vec<StackFrame>,
    /// For each stack: its indices in `frames`, outermost first; its weight; and when it was first and last seen.
    pub stacks: Vec<(Vec<usize>, f64, Span)>,
    /// How many samples `stacks` is made of.
    pub samples: u64,
    /// CPU time in nanoseconds.
    pub user: f64,
    pub kernel: f64,
    /// When the command started and ended.
    pub span: Span,
    /// When it waited for anything but a core.
    pub waits: Vec<Span>,
    /// Why the profile is incomplete.
    pub gap: Option<Gap>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StackFrame {
    pub function: String,
    /// Whether it is the project's code, and not a library's.
    pub is_own: bool,
    /// Given only if the commit has this file.
    pub file: Option<String>,
    pub line: Option<u32>,
}
