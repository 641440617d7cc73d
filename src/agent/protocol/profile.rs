//! Profiling is a command like any other, so that all which reads a build's files runs in its sandbox.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::text::quote;

/// In the checkout. Each profiled command adds a line of JSON: a [`Recording`] or a [`Gap`].
pub const RECORDINGS_FILE: &str = ".git/benchbot/recordings";
/// The most that is read of that file.
pub const MAX_RECORDINGS_BYTES: usize = 16 << 20;
/// In all of a recording's stacks together.
pub const MAX_RECORDED_FRAMES: usize = 400_000;
pub const MAX_WAITS: usize = 50_000;

/// A start and an end, in nanoseconds of the rig's monotonic clock.
pub type Span = [f64; 2];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProfileOrder {
    pub command: String,
    /// The command is run again until this has passed.
    pub repeat_for: Duration,
    /// Earlier samples, such as those of a service's start, are dropped.
    pub keep_last: Duration,
    /// From one sample to the next.
    pub period: Duration,
    pub profiler: Profiler,
    /// The benchmark to pick out, in a harness that has no option for that.
    pub only: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Profiler {
    /// The kernel's sampling, and that of each runtime.
    Native,
    /// The same, but it can do without the kernel's.
    Runtime,
    Callgrind,
}

impl ProfileOrder {
    pub fn to_command(&self) -> String {
        let order = serde_json::to_string(self).unwrap_or_default();
        format!("exec \"$BENCHBOT_AGENT\" agent profile {}", quote(&order))
    }
}

/// Untrusted.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Recording {
    pub frames: Vec<StackFrame>,
    /// Places in `frames`, the outermost first, the weight of that stack, and when it was first and last seen.
    pub stacks: Vec<(Vec<usize>, f64, Span)>,
    /// How many were taken for `stacks`.
    pub samples: u64,
    /// In nanoseconds.
    pub user: f64,
    pub kernel: f64,
    /// Of the whole command.
    pub span: Span,
    /// When it waited for anything but a core.
    pub waits: Vec<Span>,
    /// Why it says less than it might.
    pub gap: Option<Gap>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StackFrame {
    pub function: String,
    /// The project's own, and no library's.
    pub is_own: bool,
    /// Only one that the commit has.
    pub file: Option<String>,
    pub line: Option<u32>,
}

/// What was missing, and how to get it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Gap {
    #[error(
        "The rig allows no sampling. Set `kernel.perf_event_paranoid` to 2 there, and let any container call `perf_event_open`."
    )]
    Sampling,
    #[error(
        "Counting instructions needs the package `valgrind` on the rig. Sampling needs `kernel.perf_event_paranoid` at 2 or less."
    )]
    Valgrind,
    #[error("Reading a JVM's profile needs the tool `jfr` on the rig, which comes with a JDK.")]
    Jfr,
    #[error(
        "The program has no debug information, so inlined functions count as their callers. To get it, build with `-g` and do not strip."
    )]
    DebugInfo,
}
