//! A harness's own functions in a profile, where its reader does not name them.

use super::{Format, Frames};

impl Format {
    pub fn frames(&self) -> Option<Frames> {
        match self {
            Format::Asv => Some(Frames {
                timing: r"^(timeit|asv_runner)\.(.*\.)?timeit$",
                all: r"^(asv|asv_runner|timeit)\.",
            }),
            Format::BenchmarkJs => {
                Some(Frames { timing: r"^clock \(benchmark\)$", all: r"\(benchmark\)$" })
            }
            Format::Pyperf => {
                Some(Frames { timing: r"^pyperf\..*_compute_values$", all: r"^pyperf\." })
            }
            _ => self.harness()?.frames,
        }
    }

    /// Whether the profiler itself can pick out one benchmark, as the harness has no option for that.
    pub fn is_picked_by_profiler(&self) -> bool {
        matches!(self, Format::BenchmarkJs | Format::Pyperf)
    }
}

impl Frames {
    /// Set-up that a harness calls from within its timing function, with the clock stopped.
    pub const UNTIMED: &str = r"^asv_runner\..*(redo_setup|do_setup|do_teardown)$";
}
