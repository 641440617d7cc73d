//! Leaving out the time that a sample waited for a core, on a machine that is busy with other work.

use std::collections::HashSet;
use std::time::Duration;

use super::rules::Rules;
use crate::formats::{Parsed, Steadied};
use crate::model::{Reading, Side, Sides};
use crate::rig::{Outcome, Usage};

/// Of a process's time: a wait that is worth leaving out, and one that shows the machine to be busy.
const NOTABLE_WAIT: f64 = 0.05;
const BUSY_WAIT: f64 = 0.2;
/// This shows it too, for a first thread that mostly sleeps while a worker runs the benchmarks.
const LONG_WAIT: Duration = Duration::from_millis(200);
/// Of a process's CPU time, what other threads and processes may use, and how long it may sleep.
const NEGLIGIBLE: f64 = 0.02;
/// Starting and ending a process can look like sleep.
const START: Duration = Duration::from_micros(500);

/// What a batch does about the wait.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Waits {
    /// There is little of it.
    #[default]
    Few,
    /// The harness times many short slices, and one that had its core stands for the sample.
    Avoided,
    /// Slices gave another result than long samples did, so the wait stays in.
    Kept,
}

/// Follows the machine's load from round to round, since one round says little.
#[derive(Default)]
pub struct LoadWatch {
    /// Whether each of the latest rounds had to wait for a core.
    crowded: [bool; 3],
    pub is_busy: bool,
}

impl LoadWatch {
    /// For a batch whose tuning has already seen the load.
    pub fn starting(is_busy: bool) -> LoadWatch {
        LoadWatch { crowded: [is_busy; 3], is_busy }
    }

    /// The machine is busy once most of those rounds waited, and until none did.
    pub fn record(&mut self, outcomes: &Sides<Option<Outcome>>) {
        self.crowded.rotate_right(1);
        // One side is enough, as a program's first thread may have left the work to another.
        self.crowded[0] = outcomes.base.iter().chain(&outcomes.head).any(is_crowded);
        let crowded = self.crowded.iter().filter(|was| **was).count();
        self.is_busy = crowded >= if self.is_busy { 1 } else { 2 };
    }
}

fn is_crowded(&Outcome { usage, .. }: &Outcome) -> bool {
    let is_long = usage.waited > usage.wall.mul_f64(BUSY_WAIT).min(LONG_WAIT);
    !usage.wall.is_zero() && stretch(usage) > 1.0 && is_long
}

/// How much each side's readings may still be stretched by the wait, after [`leave_out`] said `how`.
pub fn stretches(outcomes: &Sides<Option<Outcome>>, how: Option<Steadied>) -> Sides<f64> {
    Sides::from_fn(|side| match (&outcomes[side], how) {
        (Some(outcome), None) => stretch(outcome.usage),
        _ => 1.0,
    })
}

/// How many times as long other work made a process take. It is 1 unless that is a good deal. For a
/// launcher such as `go test`, its own first thread stands for the programs that it starts.
pub fn stretch(Usage { wall, cpu, main_cpu, waited, .. }: Usage) -> f64 {
    // A process whose own threads crowd it has used a whole core at least.
    let [of_thread, of_all] = [(main_cpu.saturating_add(waited), main_cpu), (wall, cpu)]
        .map(|(time, on_core)| time.div_duration_f64(on_core));
    // For one that was cut short, only the first is known.
    let of_all = if wall.is_zero() { of_thread } else { of_all };
    let is_much = |stretch: f64| stretch.is_finite() && stretch > 1.0 / (1.0 - BUSY_WAIT);
    if is_much(of_thread) && is_much(of_all) { of_all.min(2.0 * of_thread) } else { 1.0 }
}

/// Gives each row its values without the wait, on both sides or on neither. Says how, if it did.
pub fn leave_out(
    rules: Rules<'_>,
    round: &mut Sides<Parsed>,
    outcomes: &Sides<Option<Outcome>>,
    waits: Waits,
) -> Option<Steadied> {
    let usage = |side: Side| outcomes[side].as_ref().map(|outcome| outcome.usage);
    let usages = Sides::from_fn(|side| usage(side).unwrap_or_default());
    let ran =
        Vec::from_iter(Side::BOTH.into_iter().filter(|side| !round[*side].readings.is_empty()));
    let how = round[*ran.first()?].steadied.filter(|_| rules.leaves_out_waits())?;
    let has_waited = |side: &Side| usages[*side].waited > usages[*side].wall.mul_f64(NOTABLE_WAIT);
    let is_sound = |side: &Side| {
        let Usage { wall, cpu, main_cpu, waited, .. } = usages[*side];
        let has_one_thread = cpu.saturating_sub(main_cpu) <= cpu.mul_f64(NEGLIGIBLE);
        let asleep = wall.saturating_sub(main_cpu).saturating_sub(waited);
        match how {
            Steadied::LessWait => has_one_thread,
            Steadied::CpuTime => has_one_thread && asleep <= START + cpu.mul_f64(NEGLIGIBLE),
            Steadied::MedianSlice | Steadied::MeanSlice | Steadied::FastestSlice => {
                waits == Waits::Avoided
            }
        }
    };
    if !(how.is_slice() || ran.iter().any(has_waited)) || !ran.iter().all(is_sound) {
        return None;
    }
    let key = |reading: &Reading| (reading.benchmark.clone(), reading.metric.clone());
    let readings = round.base.readings.iter().chain(&round.head.readings);
    let lacking = HashSet::<_>::from_iter(readings.filter(|it| it.steady.is_none()).map(key));
    // A harness that was left to time one long slice has the same value either way.
    let mut has_changed = false;
    for reading in round.base.readings.iter_mut().chain(&mut round.head.readings) {
        if let Some(steady) = reading.steady.filter(|_| !lacking.contains(&key(reading))) {
            has_changed |= steady != reading.value;
            reading.value = steady;
        }
    }
    has_changed.then_some(how)
}
