//! What the paired runs of a series say of its commits.

use std::collections::HashMap;

use super::{MeasuredCommit, Point};
use crate::model::Verdict;

/// A series' points, in order.
pub type Track<'a> = [(&'a MeasuredCommit, Point)];

/// A point's run, as a link to an earlier point.
#[derive(Clone, Copy)]
pub struct Pair {
    /// The base's place in the track.
    pub base: usize,
    /// On the log scale, like the margin.
    pub change: f64,
    pub margin: Option<f64>,
}

/// None where the commit was paired with itself, which shows nothing about its code.
pub fn verdict((commit, point): &(&MeasuredCommit, Point)) -> Option<Verdict> {
    point.verdict.filter(|_| commit.base.as_ref() != Some(&commit.sha))
}

pub fn is_called(entry: &(&MeasuredCommit, Point)) -> bool {
    matches!(verdict(entry), Some(Verdict::Regressed | Verdict::Improved | Verdict::Changed))
}

/// Whether a call only repeats an earlier commit's. That happens when the commits just before were
/// filled in later, as its base then lies further back than they do.
pub fn is_echo(track: &Track<'_>, at: usize) -> bool {
    let (commit, point) = track[at];
    let mut filled_in =
        track[..at].iter().rev().take_while(|(earlier, _)| earlier.slot > commit.slot);
    filled_in.any(|(_, earlier)| earlier.verdict == point.verdict)
}

/// None where a value is zero or has changed its sign.
pub fn log_of(change: Option<impl Into<f64>>) -> Option<f64> {
    change.map(|change| change.into().ln_1p()).filter(|log| log.is_finite())
}

/// One for each point. Format 1 does not name the base, which was mostly the point before.
pub fn pairs(track: &Track<'_>) -> Vec<Option<Pair>> {
    let places = std::cell::LazyCell::new(|| -> HashMap<_, _> {
        track.iter().map(|(commit, _)| &commit.sha).zip(0..).collect()
    });
    let pair = |(at, (commit, point)): (usize, &(&MeasuredCommit, Point))| {
        let before = at.checked_sub(1)?;
        let base = match &commit.base {
            Some(base) if *base != track[before].0.sha => *places.get(base)?,
            None if is_called(&track[at]) && is_echo(track, at) => return None,
            _ => before,
        };
        let margin = point.margin.map(f64::from);
        (base < at).then_some(Pair { base, change: log_of(point.change)?, margin })
    };
    track.iter().enumerate().map(pair).collect()
}

/// All the change from one place to a later one, if runs link the two.
pub fn between(pairs: &[Option<Pair>], good: usize, bad: usize) -> Option<Pair> {
    let (mut ends, mut sum) = ([good, bad], Pair { base: good, change: 0.0, margin: Some(0.0) });
    while ends[0] != ends[1] {
        let (later, sign) = if ends[1] > ends[0] { (1, 1.0) } else { (0, -1.0) };
        let pair = pairs[ends[later]]?;
        sum.change += sign * pair.change;
        sum.margin = sum.margin.zip(pair.margin).map(|(sum, one)| sum.hypot(one));
        ends[later] = pair.base;
    }
    Some(sum)
}

/// A run beside a commit with identical outputs is as good as one beside that commit's own base.
pub fn skip_identical_bases(commits: &mut [MeasuredCommit]) {
    let mut same_as = HashMap::new();
    for commit in commits {
        if let Some(earlier) = commit.base.as_ref().and_then(|base| same_as.get(base)) {
            commit.base.clone_from(earlier);
        }
        if commit.is_identical {
            same_as.insert(commit.sha.clone(), commit.base.clone());
        }
    }
}
