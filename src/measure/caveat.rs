//! Reasons to doubt a run, each with its cause and a next step.

use crate::model::Caveat;
use crate::rig::Counters;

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

impl CaveatKind {
    pub fn about_machine(before: &Counters, after: &Counters) -> Vec<CaveatKind> {
        let share = after.steal_since(before);
        let stolen = after.steal.saturating_sub(before.steal) >= FEWEST_STOLEN_TICKS;
        let steal = (stolen && share >= NOTABLE_STEAL).then_some(CaveatKind::Steal { share });
        let throttled = (after.throttled > before.throttled).then_some(CaveatKind::Throttled);
        let since = |count: fn(&Counters) -> u64| count(after).saturating_sub(count(before));
        let others =
            since(|totals| totals.busy).saturating_sub(since(|totals| totals.steal + totals.ours));
        let share = others as f64 / since(|totals| totals.ticks).max(1) as f64;
        let is_busy = share >= NOTABLE_OTHER_WORK.0 && others >= NOTABLE_OTHER_WORK.1;
        steal
            .into_iter()
            .chain(throttled)
            .chain(is_busy.then_some(CaveatKind::OtherWork { share }))
            .collect()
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
                "Use a dedicated machine for more precise results.",
            ),
            CaveatKind::Throttled => (
                "throttled",
                "Heat or a CPU quota slowed the rig during the run.",
                "Lift the quota, or improve the cooling or turn off turbo.",
            ),
            CaveatKind::OtherWork { .. } => (
                "other_work",
                "The rig was busy with other work, which took",
                "Run it on an idle rig for more precise results.",
            ),
            CaveatKind::OneBuild => (
                "one_build",
                "benchbot could not link this program in other layouts, so the verdict is about this one build. Where the linker happens to put the code can change a time by several percent.",
                "The page on layouts in benchbot's manual lists the builds that can be relinked. Set `layouts = false` to hide this warning.",
            ),
            CaveatKind::RelinkFailed => (
                "relink_failed",
                "benchbot could not link working copies of the program in other layouts, so the verdict is about this one build. Where the linker happens to put the code can change a time by several percent.",
                "Look in the job's log for what the linker said, or set `layouts = false` to hide this warning.",
            ),
            CaveatKind::RelinkDiffers => (
                "relink_failed",
                "In other layouts the program took a clearly different time than as your build linked it, so benchbot measured it as linked. The verdict is about this one build, and where the linker happens to put the code can change a time by several percent.",
                "Set `layouts = false` to save the time of trying.",
            ),
            CaveatKind::SlowFirstRound => (
                "slow_first_round",
                "The first round was much slower than the rest, probably from a cold cache.",
                "Raise `warmup`, or fill the cache in `before`.",
            ),
            CaveatKind::TooShort => (
                "too_short",
                "The command is too short to time well: it takes under 2 ms, and much of that is starting the process.",
                "Give it more work, or set `mode = \"instructions\"`.",
            ),
            CaveatKind::ManyCores => (
                "not_single_threaded",
                "The command is not single-threaded, but duet mode keeps it on one core.",
                "Set `mode = \"paired\"` to measure how well it uses several.",
            ),
            CaveatKind::Waits => (
                "not_cpu_bound",
                "The command is not CPU-bound, and duet mode counts only CPU time, not the time that it waits.",
                "Set `mode = \"paired\"` to measure all of its time.",
            ),
            CaveatKind::HarnessKeptPaired => (
                "harness_paired",
                "Some of its benchmarks were timed in paired mode instead of the suite's mode. That mode measures a whole process, so it needs a harness that starts quickly and can run a benchmark a fixed number of times.",
                "Remove its `format` to measure the whole command in the suite's mode.",
            ),
            CaveatKind::SaturatedLoader => (
                "saturated_loader",
                "A loader was busy nearly all the time, so the figures show the loader's limit and not the service's.",
                "Add loaders, give them more threads or cores, or lower the rate.",
            ),
            CaveatKind::LoadErrors => (
                "load_errors",
                "Some requests failed. Errors are often quick, so the side that had them is not called faster.",
                "Fix the errors or lower the load, then run again.",
            ),
            CaveatKind::OutOfRounds { .. } => (
                "out_of_rounds",
                "The rounds that are allowed were too few for a clear answer.",
                "Raise `max_rounds`, or `rounds` if you gave it. It takes four times as many rounds to see a change half the size.",
            ),
            CaveatKind::OutOfBudget { .. } => (
                "out_of_budget",
                "The budget ran out before the answer was clear.",
                "Raise `budget`, or make the benchmark shorter. It takes four times as many rounds to see a change half the size.",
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
