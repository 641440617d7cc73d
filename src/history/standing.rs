//! What is left of each step. It follows from the steps alone, as the level does.

use super::pairs::LEAP;
use super::{ChangePoint, Evidence, Series, Standing};

/// What is left of a step on the log scale, and how far that may be off.
#[derive(Clone, Copy)]
struct Rest {
    size: f64,
    margin: f64,
}

/// Each step takes back as much as it can of those that went the other way: first of one that it
/// mirrors, then of the newest. So what is left adds up to the distance from the best level.
pub fn update(series: &mut Series, is_of_releases: bool) {
    let threshold = series.threshold.ln_1p();
    let mut steps = Vec::from_iter(series.steps.iter_mut().filter(|step| step.standing.is_some()));
    let whole = |step: &ChangePoint| Rest { size: step.rise.abs(), margin: step.margin };
    let mut rests = Vec::from_iter(steps.iter().map(|step| whole(step)));
    let gap = |a: Rest, b: Rest| (a.size - b.size).abs();
    let mirrors = |a: Rest, b: Rest| gap(a, b) <= threshold.max(a.margin.hypot(b.margin));
    let mut rebounds = vec![false; steps.len()];
    for (number, step) in steps.iter().enumerate() {
        let is_open = |old: &usize| steps[*old].is_worse != step.is_worse && rests[*old].size > 0.0;
        let (open, own) = (Vec::from_iter((0..number).rev().filter(is_open)), rests[number]);
        let mirrored = open.iter().filter(|old| mirrors(rests[**old], own));
        let mirrored =
            mirrored.min_by(|a, b| gap(rests[**a], own).total_cmp(&gap(rests[**b], own)));
        // A gain that the very next commit loses again was an outlier, and mends nothing.
        if let Some(next) = steps.get(number + 1).filter(|_| mirrored.is_none() && !is_of_releases)
            && (step.is_worse, next.is_worse, next.evidence) == (false, true, Evidence::Paired)
            && next.good == step.at
            && mirrors(own, whole(next))
        {
            take_back(&mut rests[number], &mut whole(next));
            take_back(&mut rests[number + 1], &mut whole(step));
            rebounds[number + 1] = true;
        }
        let mut unspent = rests[number];
        for old in mirrored.into_iter().chain(&open) {
            take_back(&mut rests[*old], &mut unspent);
        }
    }

    // A rest under the threshold does not stand, but is carried to the next, so that they cannot pile up.
    let mut carried = [0.0; 2];
    for ((step, Rest { mut size, margin }), is_rebound) in steps.iter_mut().zip(rests).zip(rebounds)
    {
        let (is_whole, carry) = (size == step.rise.abs(), &mut carried[usize::from(step.is_worse)]);
        if step.change.is_none() && size < LEAP / 2.0 {
            // Only a return to zero undoes a step from it, and then the machine's speed is all that is left.
            size = 0.0;
        } else if !is_whole && size > 0.0 {
            size += std::mem::take(carry);
            if size < threshold {
                *carry = std::mem::take(&mut size);
            }
        }
        let is_unclear = !is_whole && size > 0.0 && size <= margin;
        step.standing = Some(Standing { left: size, is_unclear, is_rebound });
    }
}

fn take_back(old: &mut Rest, new: &mut Rest) {
    let taken = old.size.min(new.size);
    if taken > 0.0 {
        *old = Rest { size: old.size - taken, margin: old.margin.hypot(new.margin) };
        new.size -= taken;
    }
}

/// The regressions that stand, of one or more series, in sum.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    pub count: usize,
    /// False if each may be within the noise.
    pub is_clear: bool,
    /// What they add up to in the worst series. None if all are from zero.
    pub change: Option<f64>,
}

impl Tally {
    /// `steps` are of one more series.
    pub fn add<'a>(&mut self, steps: impl IntoIterator<Item = &'a ChangePoint>) {
        let steps = Vec::from_iter(steps.into_iter().filter(|step| step.is_worse && step.stands()));
        self.count += steps.len();
        self.is_clear |= steps.iter().any(|step| !step.is_unclear());
        let own = steps.iter().filter_map(|step| step.remaining()).reduce(|a, b| a + b + a * b);
        let size = |change: &f64| change.max(-1.0).ln_1p().abs();
        self.change = own.into_iter().chain(self.change).max_by(|a, b| size(a).total_cmp(&size(b)));
    }
}
