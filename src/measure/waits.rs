//! Leaving out the time that a sample waited for a core, on a machine that is busy with other work.

use std::time::Duration;

use crate::formats::{Parsed, Steadied};
use crate::model::{Side, Sides};
use crate::rig::{Outcome, Usage};

/// Of a process's time: a wait that is worth leaving out, and one that shows the machine to be busy.
const NOTABLE_WAIT: f64 = 0.05;
const BUSY_WAIT: f64 = 0.2;
/// Of a process's CPU time, what other threads and processes may use, and how long it may sleep.
const NEGLIGIBLE: f64 = 0.02;
/// Starting and ending a process can look like sleep.
const START: Duration = Duration::from_micros(500);
/// The machine counts as busy, or as idle again, after so many rounds in a row.
const ROUNDS_TO_SWITCH: usize = 3;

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

/// Follows the machine's load over a batch's rounds.
#[derive(Default)]
pub struct LoadWatch {
    contrary_rounds: usize,
}

impl LoadWatch {
    pub fn next(&mut self, waits: Waits, outcomes: &Sides<Option<Outcome>>) -> Waits {
        let seen = if are_crowded(outcomes) { Waits::Avoided } else { Waits::Few };
        self.contrary_rounds = if seen == waits { 0 } else { self.contrary_rounds + 1 };
        if waits == Waits::Kept || self.contrary_rounds < ROUNDS_TO_SWITCH {
            return waits;
        }
        self.contrary_rounds = 0;
        seen
    }
}

/// Whether other work kept the sides from their cores. One is enough, as a program's first thread may
/// have left the work to another.
pub fn are_crowded(outcomes: &Sides<Option<Outcome>>) -> bool {
    let mut usages = outcomes.base.iter().chain(&outcomes.head).map(|outcome| outcome.usage);
    usages.any(|usage| {
        !usage.wall.is_zero()
            && stretch(usage) > 1.0
            && usage.waited > usage.wall.mul_f64(BUSY_WAIT)
    })
}

pub fn stretches(outcomes: &Sides<Option<Outcome>>) -> Sides<f64> {
    Sides::from_fn(|side| outcomes[side].as_ref().map_or(1.0, |outcome| stretch(outcome.usage)))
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

/// Gives both sides their readings without the wait, or neither. Says how, if it did.
pub fn leave_out(
    round: &mut Sides<Parsed>,
    outcomes: &Sides<Option<Outcome>>,
    waits: Waits,
) -> Option<Steadied> {
    let usage = |side: Side| outcomes[side].as_ref().map(|outcome| outcome.usage);
    let usages = Sides::from_fn(|side| usage(side).unwrap_or_default());
    let ran =
        Vec::from_iter(Side::BOTH.into_iter().filter(|side| !round[*side].readings.is_empty()));
    let how = round[*ran.first()?].steadied?;
    let has_waited = |side: &Side| usages[*side].waited > usages[*side].wall.mul_f64(NOTABLE_WAIT);
    let is_sound = |side: &Side| {
        let Usage { wall, cpu, main_cpu, waited, .. } = usages[*side];
        let has_one_thread = cpu.saturating_sub(main_cpu) <= cpu.mul_f64(NEGLIGIBLE);
        let asleep = wall.saturating_sub(main_cpu).saturating_sub(waited);
        match how {
            Steadied::LessWait => has_one_thread,
            Steadied::CpuTime => has_one_thread && asleep <= START + cpu.mul_f64(NEGLIGIBLE),
            Steadied::MedianSlice | Steadied::FastestSlice => waits == Waits::Avoided,
        }
    };
    if !(how.is_slice() || ran.iter().any(has_waited)) || !ran.iter().all(is_sound) {
        return None;
    }
    for side in ran {
        for reading in &mut round[side].readings {
            reading.value = reading.steady.unwrap_or(reading.value);
        }
    }
    Some(how)
}
