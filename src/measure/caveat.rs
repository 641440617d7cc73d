//! Reasons to doubt a run, each with its cause and a next step.

use std::time::Duration;

use super::group::StopReason;
use super::load::{LOADER_BUSY, SATURATED};
use super::rules::Rules;
use crate::model::{Caveat, Mode, Row, Sides, Summary, Verdict};
use crate::rig::{Counters, Usage};

/// Below this, starting and ending a process is much of what is timed.
const SHORTEST_COMMAND_NS: f64 = 2e6;
const NOTABLE_STEAL: f64 = 0.03;
/// Of all the rig's cores, and in clock ticks.
const NOTABLE_OTHER_WORK: (f64, u64) = (0.15, 500);
/// Steal is counted in clock ticks, and a few of them prove nothing.
const FEWEST_STOLEN_TICKS: u64 = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CaveatKind {
    Steal { share: f64 },
    Throttled,
    OtherWork { share: f64 },
    OneBuild,
    RelinkFailed,
    RelinkDiffers,
    SlowFirstRound,
    TooShort,
    ManyCores,
    Waits,
    HarnessKeptPaired,
    LoadErrors,
    SaturatedLoader,
    OutOfRounds { could_duet: bool },
    OutOfBudget { could_duet: bool },
    OutOfTime,
    Full,
}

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

impl CaveatKind {
    pub fn about_machine(before: &Counters, after: &Counters) -> Vec<CaveatKind> {
        let share = after.steal_since(before);
        let stolen = after.steal.saturating_sub(before.steal) >= FEWEST_STOLEN_TICKS;
        let steal = (stolen && share >= NOTABLE_STEAL).then_some(CaveatKind::Steal { share });
        let throttled = (after.throttled > before.throttled).then_some(CaveatKind::Throttled);
        let since = |count: fn(&Counters) -> u64| count(after).saturating_sub(count(before));
        let others = since(|it| it.busy).saturating_sub(since(|it| it.steal) + since(|it| it.ours));
        let share = others as f64 / since(|it| it.ticks).max(1) as f64;
        let is_busy = share >= NOTABLE_OTHER_WORK.0 && others >= NOTABLE_OTHER_WORK.1;
        steal
            .into_iter()
            .chain(throttled)
            .chain(is_busy.then_some(CaveatKind::OtherWork { share }))
            .collect()
    }

    /// Of one `[[benchmark]]`.
    pub fn about(
        rows: &[Row],
        rules: Rules,
        ending: Option<StopReason>,
        cpu: CpuUse,
    ) -> Vec<CaveatKind> {
        if ending == Some(StopReason::Failed) {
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
                && rules.suite.measure.mode != rules.mode
                && rules.mode == Mode::Paired)
                .then_some(CaveatKind::HarnessKeptPaired),
            ending
                .filter(|_| rows.iter().any(is_unclear))
                .and_then(|ending| CaveatKind::after(ending, could_duet)),
        ];
        caveats.into_iter().flatten().collect()
    }

    fn after(ending: StopReason, could_duet: bool) -> Option<CaveatKind> {
        match ending {
            StopReason::Rounds => Some(CaveatKind::OutOfRounds { could_duet }),
            StopReason::Budget => Some(CaveatKind::OutOfBudget { could_duet }),
            StopReason::Timeout => Some(CaveatKind::OutOfTime),
            StopReason::Full => Some(CaveatKind::Full),
            StopReason::Settled | StopReason::Failed => None,
        }
    }

    /// A calibration is not after a clear answer, so these do not apply to it.
    pub fn is_about_limits(self) -> bool {
        matches!(self, CaveatKind::OutOfRounds { .. } | CaveatKind::OutOfBudget { .. })
    }

    pub fn explain(self, groups: Vec<String>) -> Caveat {
        let (kind, cause, next_step) = self.words();
        let cause = match self {
            CaveatKind::Steal { share } | CaveatKind::OtherWork { share } => {
                format!("{cause} {:.0}% of the CPU time.", 100.0 * share)
            }
            _ => cause.to_owned(),
        };
        let next_step = match self {
            CaveatKind::OutOfRounds { could_duet: true }
            | CaveatKind::OutOfBudget { could_duet: true } => {
                format!("{next_step} Or try `mode = \"duet\"`, which suits this command.")
            }
            _ => next_step.to_owned(),
        };
        Caveat { kind: kind.to_owned(), groups, cause, next_step }
    }

    fn words(self) -> (&'static str, &'static str, &'static str) {
        match self {
            CaveatKind::Steal { .. } => (
                "steal",
                "The hypervisor gave other machines",
                "A dedicated machine would give narrower intervals.",
            ),
            CaveatKind::Throttled => (
                "throttled",
                "Heat or a CPU quota slowed the rig during the run.",
                "Lift the quota, or improve the cooling or turn off turbo.",
            ),
            CaveatKind::OtherWork { .. } => (
                "other_work",
                "The rig was busy with other work, which took",
                "An idle rig would give narrower intervals.",
            ),
            CaveatKind::OneBuild => (
                "one_build",
                "A side could not be relinked, so the verdict is about this one build, where the place of the code alone can change a time by several percent.",
                "docs/layouts.md says which builds can be relinked; `layouts = false` drops this note.",
            ),
            CaveatKind::RelinkFailed => (
                "relink_failed",
                "benchbot could not link working copies of the program in other layouts. So the verdict is about this one build, where the place of the code alone can change a time by several percent.",
                "The job's log says why; `layouts = false` drops this note.",
            ),
            CaveatKind::RelinkDiffers => (
                "relink_failed",
                "In other layouts the program took a clearly different time than as your build linked it, so benchbot measured it as linked. The verdict is about this one build, where the place of the code alone can change a time by several percent.",
                "`layouts = false` skips the attempt.",
            ),
            CaveatKind::SlowFirstRound => (
                "slow_first_round",
                "The first round was much slower than the rest, probably from a cold cache.",
                "Raise `warmup`, or fill the cache in `before`.",
            ),
            CaveatKind::TooShort => (
                "too_short",
                "The command is too short to time well: starting a process is much of its 2 ms or less.",
                "Give it more work, or set `mode = \"instructions\"`.",
            ),
            CaveatKind::ManyCores => (
                "not_single_threaded",
                "The command is not single-threaded, and a duet holds it to one core.",
                "Set `mode = \"paired\"` to measure how well it uses several.",
            ),
            CaveatKind::Waits => (
                "not_cpu_bound",
                "The command is not CPU-bound, and a duet does not see the time that it waits.",
                "Set `mode = \"paired\"` to measure all of its time.",
            ),
            CaveatKind::HarnessKeptPaired => (
                "harness_paired",
                "Some of its benchmarks ran in paired mode, as they cannot fill a process with a fixed count of iterations.",
                "Remove its `format` to measure the whole command in the suite's mode.",
            ),
            CaveatKind::SaturatedLoader => (
                "saturated_loader",
                "A loader was busy nearly all the time, so it is the loader that was measured and not the service.",
                "Add loaders, give them more threads or cores, or lower the rate.",
            ),
            CaveatKind::LoadErrors => (
                "load_errors",
                "Some requests failed. Errors are often quick, so the side that had them is not called faster.",
                "Mend the errors or lower the load, then run again.",
            ),
            CaveatKind::OutOfRounds { .. } => (
                "out_of_rounds",
                "The rounds ran out before the answer was clear.",
                "Raise `max_rounds`, or `rounds` if you gave it: four times the rounds see a change half the size.",
            ),
            CaveatKind::OutOfBudget { .. } => (
                "out_of_budget",
                "The budget ran out before the answer was clear.",
                "Raise `budget` or shorten a round: four times the rounds see a change half the size.",
            ),
            CaveatKind::OutOfTime => (
                "out_of_time",
                "The suite's `timeout` ended the run before the answer was clear.",
                "Raise `timeout`, so that it covers both builds and the `budget`.",
            ),
            CaveatKind::Full => (
                "too_many_samples",
                "The run reached its limit of stored samples before the answer was clear.",
                "Split the suite, or pick fewer benchmarks with a filter.",
            ),
        }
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
