//! What a runtime needs to sample its own stacks, and what comes of it.

use std::path::Path;

use nix::sys::time::TimeValLike;
use nix::time::ClockId;
use serde::{Deserialize, Serialize};

pub struct Runtime {
    /// The name and text of a file for the profile's folder, to which the runtime writes its results too.
    pub file: (&'static str, &'static str),
    /// Variables that make it load that file: the name, our value, and what separates it from the
    /// user's value. `{folder}` stands for the profile's folder.
    pub variables: &'static [(&'static str, &'static str, &'static str)],
    /// The extension and reader of its results, unless they are in benchbot's own `.stacks` format.
    pub format: Option<(&'static str, Reader)>,
}

type Reader = fn(&Path) -> Result<Vec<RuntimeStack>, Gap>;

pub struct RuntimeStack {
    /// The innermost comes first.
    pub frames: Vec<RawFrame>,
    /// The time and the weight of each sample.
    pub samples: Vec<(f64, f64)>,
}

/// A frame as a profiler gives it. A path that is not known is empty.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RawFrame {
    pub function: String,
    pub path: String,
    pub line: Option<u32>,
}

/// In nanoseconds of the monotonic clock, which every sampler uses.
pub fn now() -> f64 {
    ClockId::CLOCK_MONOTONIC.now().map_or(0.0, |time| time.num_nanoseconds() as f64)
}

/// What a profile lacked, and how to get it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Gap {
    #[error(
        "The rig does not let benchbot sample stacks. Set `kernel.perf_event_paranoid` to 2 there, and let any container call `perf_event_open`."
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
