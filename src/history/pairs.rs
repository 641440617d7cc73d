//! What the paired runs of a series say of its commits.
//!
//! A run's base is mostly the point before it. After a failure, or where commits were filled in
//! later, many runs share an older base, and only their differences belong to their own commits.

use std::collections::HashMap;

use super::{MeasuredCommit, Point};
use crate::model::{Sha, Verdict};

/// How far the value 1 lies above zero on the log scale.
pub const LEAP: f64 = 50.0;

/// A series' points, in order.
pub type Track<'a> = [(&'a MeasuredCommit, Point)];

/// A change on the scale of [`height`].
#[derive(Clone, Copy)]
pub struct Rise {
    pub by: f64,
    pub margin: Option<f64>,
}

/// A step that paired runs have shown at one commit.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    /// The newest commit that is known not to have it.
    pub good: Option<&'a Sha>,
    pub rise: Rise,
    pub change: Option<f64>,
}

/// A log scale that goes on through zero.
pub fn height(value: f64) -> f64 {
    if value == 0.0 { 0.0 } else { value.signum() * (value.abs().ln() + LEAP).max(1.0) }
}

/// None where a value is zero or has changed its sign.
pub fn log_of(change: Option<impl Into<f64>>) -> Option<f64> {
    change.map(|change| change.into().ln_1p()).filter(|log| log.is_finite())
}

pub fn places<'a>(commits: impl Iterator<Item = &'a MeasuredCommit>) -> HashMap<&'a Sha, usize> {
    commits.map(|commit| &commit.sha).zip(0..).collect()
}

/// None where the commit was paired with itself, which shows nothing about its code.
pub fn verdict((commit, point): &(&MeasuredCommit, Point)) -> Option<Verdict> {
    point.verdict.filter(|_| commit.base.as_ref() != Some(&commit.sha))
}

/// None where the run says nothing. A row that is only shown has no verdict, so its interval decides.
fn has_moved(entry: &(&MeasuredCommit, Point), threshold: f64) -> Option<bool> {
    let by_interval =
        || own_rise(entry).and_then(|own| Some(own.by.abs() > own.margin?.max(threshold)));
    verdict(entry).map(Verdict::is_called).or_else(by_interval)
}

/// Against the run's own base.
fn own_rise((commit, point): &(&MeasuredCommit, Point)) -> Option<Rise> {
    // A fall to zero from a noisy base is not quite -100%.
    let has_ratio = point.median != 0.0 && commit.base.as_ref() != Some(&commit.sha);
    let by = log_of(point.change).filter(|_| has_ratio)?;
    Some(Rise { by: by * point.median.signum(), margin: point.margin.map(f64::from) })
}

fn both(one: Option<f64>, other: Option<f64>) -> Option<f64> {
    Some(one?.hypot(other?))
}

/// Of each point over the one before it, where runs link the two.
pub fn rises(track: &Track<'_>) -> Vec<Option<Rise>> {
    let (mut chain, mut level) = (HashMap::new(), 0.0);
    let rise = |(at, entry): (usize, &(&'_ MeasuredCommit, Point))| {
        let (base, before) = (track[at].0.base.as_ref(), at.checked_sub(1).map(|at| &track[at]));
        let rise = own_rise(entry).and_then(|own| {
            let Some(base) =
                base.filter(|base| before.is_none_or(|earlier| earlier.0.sha != **base))
            else {
                level += own.by;
                return Some(own);
            };
            let (is_linked, old) = (chain.contains_key(base), level);
            level = *chain.entry(base).or_insert(level) + own.by;
            let margin = both(own.margin, before?.1.margin.map(f64::from));
            is_linked.then_some(Rise { by: level - old, margin })
        });
        chain.insert(&track[at].0.sha, level);
        rise
    };
    track.iter().enumerate().map(rise).collect()
}

/// One for each point. Both sides of a run had one setup, so its call holds whatever came before.
pub fn calls<'a>(track: &Track<'a>, threshold: f64) -> Vec<Option<Call<'a>>> {
    let (mut levels, mut level, mut last_margin) = (HashMap::new(), 0.0, None);
    let call = |at: usize| {
        let commit = track[at].0;
        let is_known = commit.base.as_ref().is_some_and(|base| levels.contains_key(base));
        let at_base =
            commit.base.as_ref().map_or(level, |base| *levels.entry(base).or_insert(level));
        let call = match level - at_base {
            // A release need not contain the one before it, so only its own run speaks of it.
            _ if commit.label.is_some() => own_call(track, at, false, threshold),
            0.0 => own_call(track, at, is_known, threshold),
            since => call_beyond(track, at, Rise { by: since, margin: last_margin }, threshold),
        };
        if let Some(call) = call {
            (level, last_margin) = (level + call.rise.by, track[at].1.margin.map(f64::from));
        }
        levels.insert(&commit.sha, level);
        call
    };
    (0..track.len()).map(call).collect()
}

/// Where nothing has been called since the run's base.
fn own_call<'a>(
    track: &Track<'a>,
    at: usize,
    is_base_known: bool,
    threshold: f64,
) -> Option<Call<'a>> {
    let ((commit, point), before) = (track[at], at.checked_sub(1).map(|at| &track[at]));
    if !has_moved(&track[at], threshold)? {
        return None;
    }
    let is_good = |earlier: &&(_, _)| {
        commit.base.is_none() || is_base_known && verdict(earlier) == Some(Verdict::Unchanged)
    };
    let good = before.filter(is_good).map(|earlier| &earlier.0.sha).or(commit.base.as_ref());
    let leap = || {
        let from = point.change.map_or(0.0, |_| before.map_or(1.0, |earlier| earlier.1.median));
        Rise { by: height(point.median) - height(from), margin: None }
    };
    let rise = own_rise(&track[at]).unwrap_or_else(leap);
    Some(Call { good, rise, change: point.change.map(f64::from) })
}

/// Where the level has moved `since` the run's base, and the run may only show that again.
fn call_beyond<'a>(track: &Track<'a>, at: usize, since: Rise, threshold: f64) -> Option<Call<'a>> {
    let ((before, old), (_, new)) = (track[at - 1], track[at]);
    let is_called = has_moved(&track[at], threshold)?;
    let (rise, error) = match own_rise(&track[at]).filter(|_| since.by.abs() < LEAP / 2.0) {
        Some(own) => {
            let error = both(own.margin, since.margin).unwrap_or(since.by.abs() / 2.0);
            let is_off = (own.by - since.by).abs() > error.max(threshold);
            (is_off.then_some(if is_called { own.by } else { 0.0 })? - since.by, 0.0)
        }
        None => (height(new.median) - height(old.median), threshold),
    };
    let change = match rise.abs() < LEAP / 2.0 {
        true => Some((rise * new.median.signum()).exp_m1()),
        false => Some(new.median / old.median - 1.0).filter(|change| change.is_finite()),
    };
    let rise = Rise { by: rise, margin: both(new.margin.map(f64::from), since.margin) };
    (rise.by.abs() > error).then_some(Call { good: Some(&before.sha), rise, change })
}
