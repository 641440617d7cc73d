//! Noticing what makes one benchmark's rounds doubtful.

use std::time::Duration;

use super::stop::StopReason;
use crate::measure::caveat::CaveatKind;
use crate::measure::load::{LOADER_BUSY, SATURATED};
use crate::measure::rules::Rules;
use crate::model::{Mode, Row, Sides, Summary, Verdict};
use crate::rig::Usage;

/// Below this, starting and ending a process is much of what is timed.
const SHORTEST_COMMAND_NS: f64 = 2e6;

/// How busy a command kept the CPU. Other load only ever lowers these, so the highest is kept.
#[derive(Clone, Copy, Debug, Default)]
pub struct CpuUse {
    /// In cores, by each side on its own.
    alone: Sides<f64>,
    /// By both sides of a duet, of their one core.
    together: f64,
}

impl CpuUse {
    pub fn record(&mut self, Sides { base, head }: Sides<Usage>, together: bool) {
        let cores = |cpu: Duration, wall: Duration| cpu.div_duration_f64(wall);
        if together {
            let both = cores(base.cpu.saturating_add(head.cpu), base.wall.max(head.wall));
            self.together = self.together.max(both);
        } else {
            self.alone.base = self.alone.base.max(cores(base.cpu, base.wall));
            self.alone.head = self.alone.head.max(cores(head.cpu, head.wall));
        }
    }

    /// Why CPU time on one core would not stand for the command's time.
    fn objection(self) -> Option<CaveatKind> {
        let Sides { base, head } = self.alone;
        if base.max(head) > 1.2 {
            Some(CaveatKind::ManyCores)
        } else {
            (base.min(head).max(self.together) < 0.5).then_some(CaveatKind::Waits)
        }
    }
}

pub fn about(
    rows: &[Row],
    rules: Rules,
    ending: Option<StopReason>,
    cpu: CpuUse,
) -> Vec<CaveatKind> {
    if matches!(ending, Some(StopReason::Failed | StopReason::NoTime)) {
        return Vec::new();
    }
    let is_command = rules.benchmark.is_one_command();
    let times = rows.iter().filter(|row| match rules.mode {
        Mode::Duet => row.key.metric == "cpu",
        _ => row.key.metric == "time",
    });
    let times: Vec<[&Summary; 2]> =
        times.filter_map(|row| Some([row.base.as_ref()?, row.head.as_ref()?])).collect();
    let is_short = |side: &&Summary| side.min < SHORTEST_COMMAND_NS;
    let slow_starts = times.iter().filter(|sides| sides.iter().any(starts_slowly));
    let is_unclear = |row: &Row| row.verdict == Some(Verdict::Inconclusive);
    let could_duet = is_command && rules.mode == Mode::Paired && cpu.objection().is_none();
    let loaders = rows.iter().filter(|row| row.key.metric == LOADER_BUSY);
    let mut loaders = loaders.flat_map(|row| row.base.iter().chain(&row.head));
    let caveats = [
        loaders.any(|busy| busy.median >= SATURATED).then_some(CaveatKind::SaturatedLoader),
        (2 * slow_starts.count() > times.len()).then_some(CaveatKind::SlowFirstRound),
        (is_command && times.iter().flatten().any(is_short)).then_some(CaveatKind::TooShort),
        cpu.objection().filter(|_| rules.mode == Mode::Duet),
        (rules.benchmark.format.is_some()
            && rules.suite.measure.mode.unwrap_or_default() != rules.mode
            && rules.mode == Mode::Paired)
            .then_some(CaveatKind::HarnessKeptPaired),
        ending.filter(|_| rows.iter().any(is_unclear)).and_then(|ending| after(ending, could_duet)),
    ];
    caveats.into_iter().flatten().collect()
}

fn after(ending: StopReason, could_duet: bool) -> Option<CaveatKind> {
    match ending {
        StopReason::Rounds => Some(CaveatKind::OutOfRounds { could_duet }),
        StopReason::Budget => Some(CaveatKind::OutOfBudget { could_duet }),
        StopReason::Timeout => Some(CaveatKind::OutOfTime),
        StopReason::Full => Some(CaveatKind::Full),
        StopReason::Settled | StopReason::Failed | StopReason::NoTime => None,
    }
}

fn starts_slowly(side: &&Summary) -> bool {
    match &side.samples[..] {
        [first, rest @ ..] if rest.len() >= 2 => {
            *first > 2.0 * side.median && rest.iter().all(|later| later < first)
        }
        _ => false,
    }
}
