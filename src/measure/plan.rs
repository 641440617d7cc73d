//! What to compare, and what to tell the caller on the way.

use crate::commit::{Side, Sides};
use crate::config::Suite;
use crate::git::Source;

#[derive(Clone, Debug)]
pub struct Plan {
    /// The suite's name.
    pub name: String,
    pub suite: Suite,
    pub sources: Sides<Source>,
    /// A glob for the benchmarks to measure.
    pub filter: Option<String>,
    /// Exactly this many rounds, whatever `max_rounds` and `budget` say. `timeout` still holds.
    pub rounds: Option<u32>,
    pub seed: u64,
    /// Measure the head against itself, to learn how small a change each mode can see.
    pub calibrate: bool,
}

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
    /// Text for the job's log. It may be the measured code's own.
    Log(String),
}
