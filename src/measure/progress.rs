//! What a run tells its caller on the way.

use crate::model::{Outlook, RunFile, Side};

pub type Observer<'a> = &'a mut (dyn FnMut(Progress) + Send);

/// What [`compare`](crate::compare) tells its caller on the way.
#[derive(Clone, Debug, PartialEq)]
pub enum Progress {
    Building(Side),
    Measuring {
        /// The name of the `[[benchmark]]`.
        group: String,
        /// The round that starts now, from 1. Warm-up is round 0.
        round: usize,
        /// Rows with a clear answer, out of all the `rows` that get one.
        settled: usize,
        rows: usize,
    },
    /// Now and then, once every benchmark has had a round.
    Outlook(Outlook),
    /// The result, before the profiler adds the causes. It comes only if there is something to profile.
    Verdict(Box<RunFile>),
    /// This benchmark's change is being looked into.
    Profiling(String),
    /// Text for the job's log. It may be the measured code's own.
    Log(String),
    /// A file to keep with the job. Its bytes are untrusted.
    Artifact {
        name: &'static str,
        bytes: Vec<u8>,
    },
}
