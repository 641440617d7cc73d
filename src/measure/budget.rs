//! The time that one build may be measured for, and the part of it that each stage may use.

use std::time::Duration;

use tokio::time::Instant;

/// Each kind of work stops once this many percent of the budget are spent, on whatever.
#[derive(Clone, Copy)]
pub enum Work {
    /// Running the suite's own command, to check the shortcuts against it.
    Reference = 25,
    /// Trying a further batch. One that is not tried is not measured.
    NewBatch = 45,
    /// Comparing a busy machine's slices with long samples.
    Slices = 50,
    /// Running at their usual length the benchmarks that the suite's own command did not reach.
    LateReference = 60,
    /// Anything but the rounds.
    Preparing = 70,
}

#[derive(Clone, Copy)]
pub struct Budget {
    pub total: Duration,
    started: Instant,
}

impl Budget {
    pub fn start(total: Duration) -> Budget {
        Budget { total, started: Instant::now() }
    }

    pub fn left(&self) -> Duration {
        self.total.saturating_sub(self.started.elapsed())
    }

    pub fn left_for(&self, work: Work) -> Duration {
        (self.total / 100 * work as u32).saturating_sub(self.started.elapsed())
    }

    /// Takes out the time from `began` until now, which went to building.
    pub fn excuse(&mut self, began: Instant) {
        self.started += began.elapsed();
    }
}
