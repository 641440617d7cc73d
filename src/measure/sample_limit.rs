//! How long one sample may take, so that a slow or hanging benchmark does not use up the others' time.

use std::time::Duration;

use crate::rig::Fault;

/// A sample may take the larger of these times as long as usual, or the smaller if time is short.
const FACTORS: (u32, u32) = (4, 20);
/// A busy machine can hold up the quickest sample for this long.
const STALL: Duration = Duration::from_secs(2);
/// For a harness that has already run, and so has nothing left to compile or download.
const WARM: Duration = Duration::from_secs(10);
/// After a benchmark's first round, when a hang is unlikely and a sample may include a link.
const LATER: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub struct SampleLimit {
    /// For as long as no sample has shown what is usual.
    unknown: Duration,
    usual: Duration,
    least: Duration,
    /// Only the smaller factor goes beyond this.
    most: Duration,
}

impl SampleLimit {
    /// For a command's first round, in which the base goes first and may take the `unknown` time. The
    /// head may have a cache to fill that the base found full, so it gets a good part of the suite's `budget`.
    pub fn first(unknown: Duration, budget: Duration, left: Duration) -> SampleLimit {
        let least = STALL.max(budget / 8);
        SampleLimit { unknown, usual: Duration::ZERO, least, most: left / 2 }
    }

    /// The longest sample that leaves the `budget` time for the three rounds that any verdict needs.
    pub fn affordable(budget: Duration) -> Duration {
        budget / 6
    }

    /// Finding the benchmark that hangs takes several such waits, so each gets less of the budget.
    pub fn warm(self) -> SampleLimit {
        SampleLimit { least: self.least.min(WARM), most: self.most / 4, ..self }
    }

    /// For a trial that is only repeated in parts if it is stopped.
    pub fn hasty(self) -> SampleLimit {
        SampleLimit { least: STALL / 2, most: Duration::ZERO, ..self }
    }

    /// For a benchmark whose rounds have taken up to the `usual` time.
    pub fn later(self, usual: Duration) -> SampleLimit {
        SampleLimit { least: self.least.max(LATER), ..self.after(usual) }
    }

    /// Once the other side has taken this long.
    pub fn after(self, other: Duration) -> SampleLimit {
        SampleLimit { usual: self.usual.max(other), ..self }
    }

    /// The limit, and what a sample that reaches it has failed with.
    pub fn get(self) -> (Duration, Fault) {
        if self.usual.is_zero() {
            return (self.unknown, Fault::OverBudget);
        }
        let [low, high] = [FACTORS.0, FACTORS.1].map(|factor| self.usual.saturating_mul(factor));
        let limit = self.most.clamp(low, high).max(self.least);
        (limit, Fault::TooSlow(limit))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_head_may_be_twenty_times_as_slow_unless_that_would_leave_the_others_no_time() {
        let seconds = Duration::from_secs;
        let first = SampleLimit::first(seconds(150), seconds(800), seconds(600));
        assert_eq!(first.get(), (seconds(150), Fault::OverBudget));
        let limit = |limit: SampleLimit, base| limit.after(seconds(base)).get().0.as_secs();
        assert_eq!([1, 10, 30, 100].map(|base| limit(first, base)), [100, 200, 300, 400]);
        assert_eq!([first.warm(), first.hasty()].map(|kind| limit(kind, 1)), [20, 4]);
    }
}
