//! How much of each side's time lies outside its stacks: in waiting, or in the kernel.
//!
//! A harness also waits and calls the kernel in work that it does not time. That is the same on both sides,
//! but its share moves with how long the harness chose to run, so a share alone proves nothing.

use super::stacks::Stacks;
use crate::model::{Side, Sides};
use crate::stats::{Share, ShareChange};

/// Of the change. The kernel or waiting wavers by less.
const LEAST_SHARE: f64 = 0.25;
/// One side has clearly more than the other with so many times as much, in the mean.
const CLEARLY_MORE: f64 = 1.2;
/// Where the kernel has this much of the time, it is taken to have its part in any change.
const MOSTLY_KERNEL: f64 = 0.6;
/// Sampling wakes a waiting interpreter, which takes the rest.
const ONLY_WAITING: f64 = 0.85;
/// So much time tells as much as one sample does.
const KERNEL_SAMPLE_NS: f64 = 125e3;
const WAIT_SAMPLE_NS: f64 = 1e6;
/// No operation that waits each time is quicker.
const SHORTEST_WAIT_NS: f64 = 20e3;
/// The agent may miss the waits between bursts of work that are shorter.
const RESOLUTION_NS: f64 = 4e6;
/// A harness times for longer than this, so timed code with less CPU time must have waited.
const LEAST_WORK_NS: f64 = 1.5e6;
const LEAST_TURN_NS: f64 = 10e6;
const SPREAD: f64 = 0.025;

/// What the row's time is the time of.
#[derive(Clone, Copy, PartialEq)]
pub enum Timed {
    Process,
    NativeCode,
    InterpretedCode,
}

#[derive(Clone, Copy, Default)]
pub struct Waiting {
    pub time: Sides<f64>,
    /// It may explain much of the change, though the rounds do not show that it does.
    pub is_in_doubt: bool,
}

/// One side's round, in nanoseconds.
#[derive(Clone, Copy, Default)]
struct Part {
    outside: f64,
    rest: f64,
}

/// `whole` is each side's time for one operation.
pub fn waiting(rounds: &[Sides<Stacks>], whole: Sides<f64>, timed: Timed) -> Waiting {
    let slow = slower(whole);
    let may_wait = whole[slow] >= SHORTEST_WAIT_NS;
    let mean = |side: Side, of: fn(&Stacks) -> f64| {
        rounds.iter().map(|round| of(&round[side])).sum::<f64>() / rounds.len() as f64
    };
    // Such code gives too few samples to tell when it ran.
    let only_waits = Sides::from_fn(|side| {
        may_wait
            && mean(side, |stacks| stacks.user * stacks.timed) < LEAST_WORK_NS
            && mean(side, |stacks| within(stacks, stacks.span).0.outside) >= LEAST_TURN_NS
    });
    let timed_part = |round: &Sides<Stacks>, side: Side| {
        let stacks = &round[side];
        let (all, waits) = within(stacks, stacks.span);
        match stacks.timed_span {
            _ if timed == Timed::Process => (all, waits),
            _ if only_waits[side] => (Part { rest: all.rest * stacks.timed, ..all }, waits),
            // The first and the last operation may start or end with a wait.
            Some([first, last]) => within(stacks, [first - whole[slow], last + whole[slow]]),
            None => Default::default(),
        }
    };
    let parts: Vec<_> =
        rounds.iter().map(|round| Sides::from_fn(|side| timed_part(round, side).0)).collect();
    let (shares, margin) = shares(&parts, WAIT_SAMPLE_NS);
    let has_moved = shares[slow] - shares[slow.other()] > margin;
    let waits_each_time = may_wait
        && rounds
            .iter()
            .map(|round| timed_part(round, slow))
            .all(|(part, waits)| part.rest <= waits * (2.0 * whole[slow] + RESOLUTION_NS));
    let is_surely_timed = timed == Timed::Process
        || only_waits[slow]
        || timed == Timed::InterpretedCode && waits_each_time && shares[slow] >= ONLY_WAITING;
    if !is_surely_timed && !waits_each_time {
        let excess = excess(&parts, whole).filter(|_| has_moved);
        return Waiting { time: excess.unwrap_or_default(), is_in_doubt: false };
    }
    let times = Sides::from_fn(|side| shares[side] * whole[side]);
    let (growth, doubt) = (times[slow] - times[slow.other()], margin * whole[slow]);
    let has_changed = has_moved || is_surely_timed && growth > doubt;
    let most = (growth + doubt).min(times[slow]);
    Waiting {
        time: settle(times, whole, has_changed),
        is_in_doubt: !has_changed && most >= (whole.head - whole.base).abs() / 2.0,
    }
}

/// `waiting` is that part of the `whole`.
pub fn kernel(rounds: &[Sides<Stacks>], whole: Sides<f64>, waiting: Sides<f64>) -> Sides<f64> {
    let slow = slower(whole);
    let is_mostly_harness = rounds.iter().all(|round| round.base.timed < 0.5);
    let part = |stacks: &Stacks| Part {
        outside: stacks.kernel,
        rest: stacks.user * if is_mostly_harness { stacks.timed } else { 1.0 },
    };
    let parts: Vec<_> =
        rounds.iter().map(|round| Sides::from_fn(|side| part(&round[side]))).collect();
    let (shares, margin) = shares(&parts, KERNEL_SAMPLE_NS);
    let has_moved = shares[slow] - shares[slow.other()] > margin;
    let running = Sides::from_fn(|side| (whole[side] - waiting[side]).max(0.0));
    if is_mostly_harness {
        let excess = excess(&parts, whole).filter(|_| has_moved).unwrap_or_default();
        return Sides::from_fn(|side| excess[side].min(running[side]));
    }
    let times = Sides::from_fn(|side| shares[side] * running[side]);
    settle(times, whole, has_moved || shares.base >= MOSTLY_KERNEL)
}

/// The waiting in a span of the command's run, and the number of its waits.
fn within(stacks: &Stacks, [from, to]: [f64; 2]) -> (Part, f64) {
    let (from, to) = (from.max(stacks.span[0]), to.min(stacks.span[1]));
    let waits = stacks.waits.iter().map(|[start, end]| end.min(to) - start.max(from));
    let waits: Vec<f64> = waits.filter(|length| *length > 0.0).collect();
    let outside = waits.iter().sum::<f64>();
    (Part { outside, rest: (to - from - outside).max(0.0) }, waits.len() as f64)
}

fn slower(whole: Sides<f64>) -> Side {
    if whole.head > whole.base { Side::Head } else { Side::Base }
}

/// With the margin of their difference.
fn shares(parts: &[Sides<Part>], one_sample: f64) -> (Sides<f64>, f64) {
    let share = |Part { outside, rest }| Share {
        value: outside / (outside + rest).max(1.0),
        samples: (outside + rest) / one_sample,
    };
    let pairs: Vec<_> = parts.iter().map(|part| [share(part.base), share(part.head)]).collect();
    let ShareChange { base, head, margin } =
        ShareChange::of(&pairs, SPREAD / (parts.len() as f64).sqrt());
    (Sides { base, head }, margin)
}

/// What the slower side has beyond the other in every round. What both have is the harness's.
fn excess(parts: &[Sides<Part>], whole: Sides<f64>) -> Option<Sides<f64>> {
    let (slow, fast) = (slower(whole), slower(whole).other());
    let sum = |side: Side| parts.iter().map(|part| part[side].outside).sum::<f64>();
    let is_clear = parts.iter().all(|part| part[slow].outside > part[fast].outside)
        && sum(slow) > CLEARLY_MORE * sum(fast);
    let (more, rest) =
        (sum(slow) - sum(fast), parts.iter().map(|part| part[slow].rest).sum::<f64>());
    let mut times = Sides::<f64>::default();
    times[slow] = (whole[slow] * more / (more + rest)).min(whole[slow] - whole[fast]);
    (is_clear && times[slow] >= LEAST_SHARE * (whole[slow] - whole[fast])).then_some(times)
}

/// The estimates as far as they can be believed. They explain at most the whole change.
fn settle(times: Sides<f64>, whole: Sides<f64>, has_changed: bool) -> Sides<f64> {
    let (slow, fast) = (slower(whole), slower(whole).other());
    let (change, growth) = (whole[slow] - whole[fast], times[slow] - times[fast]);
    let mut settled = Sides::from_fn(|_| times[fast]);
    if has_changed && growth >= LEAST_SHARE * change {
        settled[slow] += growth.min(change);
    } else if growth > times[fast] / whole[fast] * change / 2.0 {
        // What keeps pace with the whole, as the cost of sampling does, is left with the functions.
        return Sides::default();
    }
    settled
}
