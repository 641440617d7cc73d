//! Finding the commit that brought a change. The caller makes each comparison that `next` asks
//! for, hands its run file to `learn`, and may store the search in between.
//!
//! The two ends are compared first. A suspect is only named once a comparison of its own, against
//! the commit before it, has shown the change: so one wrong turn cannot blame an innocent commit.

mod evidence;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use self::evidence::{Evidence, Presence};
use crate::model::{Finding, Row, RowKey, RunFile, Sha, Verdict};

/// Of one pair of commits, before its answer is given up as unclear.
const MAX_REPEATS: usize = 3;
/// However many commits fail to build, a search ends after this many comparisons.
const MAX_COMPARISONS: usize = 60;

#[derive(Clone, Debug, PartialEq)]
pub enum Next {
    Compare { base: Sha, head: Sha },
    Done(Finding),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bisection {
    commits: Vec<Sha>,
    row: Option<RowKey>,
    /// The change between the two ends, once it is confirmed.
    whole: Option<Evidence>,
    stage: BisectStage,
    /// Indices into `commits`.
    good: usize,
    bad: usize,
    skipped: BTreeSet<usize>,
    /// What the comparison now being asked for gave before.
    repeats: Vec<Evidence>,
    restarted: bool,
    comparisons: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum BisectStage {
    /// Do `good` and `bad` really differ?
    Confirming,
    Probing(usize),
    Done(Finding),
}

impl Bisection {
    /// `commits` runs from the good commit to the bad one. Without a `row`, the search follows
    /// the row that regressed most between them, or else the one that improved most.
    pub fn new(commits: Vec<Sha>, row: Option<RowKey>) -> Bisection {
        Bisection {
            stage: match commits.len() {
                0 | 1 => BisectStage::Done(Finding::NotReproduced),
                _ => BisectStage::Confirming,
            },
            good: 0,
            bad: commits.len().saturating_sub(1),
            commits,
            row,
            whole: None,
            skipped: BTreeSet::new(),
            repeats: Vec::new(),
            restarted: false,
            comparisons: 0,
        }
    }

    pub fn next(&self) -> Next {
        let head = match &self.stage {
            BisectStage::Done(finding) => return Next::Done(finding.clone()),
            BisectStage::Confirming => self.bad,
            BisectStage::Probing(commit) => *commit,
        };
        Next::Compare { base: self.commits[self.good].clone(), head: self.commits[head].clone() }
    }

    /// Whether the comparison that `next` asks for can give the finding.
    pub fn may_end(&self) -> bool {
        self.stage == BisectStage::Confirming && self.middle().is_none()
    }

    /// Known once the ends have been compared. A caller can filter later runs down to it.
    pub fn row(&self) -> Option<&RowKey> {
        self.row.as_ref()
    }

    #[cfg(any(test, feature = "internals"))]
    pub fn comparisons(&self) -> usize {
        self.comparisons
    }

    /// A run of any other commits than those that `next` asked for is ignored.
    pub fn learn(&mut self, run: &RunFile) {
        let (base, head) = (run.base.sha.clone(), run.head.sha.clone());
        if self.next() != (Next::Compare { base, head }) {
            return;
        }
        self.comparisons += 1;
        let Some(showing) = self.weigh(run) else {
            return;
        };
        self.repeats.clear();
        self.stage = self.advance(showing);
        if self.comparisons >= MAX_COMPARISONS && matches!(self.stage, BisectStage::Probing(_)) {
            self.stage = BisectStage::Done(self.range(self.good, self.bad));
        }
    }

    /// None when the same commits should be measured again.
    fn weigh(&mut self, run: &RunFile) -> Option<Presence> {
        let row = match &self.row {
            Some(key) => run.rows.iter().find(|row| row.key == *key),
            None => run.rows.iter().max_by(|a, b| interest(a).total_cmp(&interest(b))),
        };
        let Some((row, evidence)) = row.and_then(|row| Some((row, Evidence::of(row)?))) else {
            return Some(Presence::Unclear);
        };
        self.repeats.push(evidence);
        let showing = match (self.whole, evidence.verdict) {
            (Some(whole), _) => {
                whole.shown_by(&self.repeats, self.stage == BisectStage::Confirming)
            }
            (None, Verdict::Regressed | Verdict::Improved) => {
                (self.whole, self.row) = (Some(evidence), Some(row.key.clone()));
                Presence::Present
            }
            (None, Verdict::Unchanged) => Presence::Absent,
            (None, _) => Presence::Unclear,
        };
        (showing != Presence::Unclear || self.repeats.len() >= MAX_REPEATS).then_some(showing)
    }

    fn advance(&mut self, showing: Presence) -> BisectStage {
        let last = self.commits.len() - 1;
        match (&self.stage, showing) {
            (BisectStage::Probing(commit), Presence::Present) => self.bad = *commit,
            (BisectStage::Probing(commit), Presence::Absent) => self.good = *commit,
            (BisectStage::Probing(commit), Presence::Unclear) => _ = self.skipped.insert(*commit),
            (_, Presence::Present) if self.middle().is_none() => {
                return BisectStage::Done(self.culprit());
            }
            (_, Presence::Present) => (),
            _ if self.whole.is_none() => return BisectStage::Done(Finding::NotReproduced),
            _ if self.restarted => return BisectStage::Done(self.range(0, last)),
            // Some turn on the way was wrong.
            _ => (self.good, self.bad, self.restarted) = (0, last, true),
        }
        self.middle().map_or(BisectStage::Confirming, BisectStage::Probing)
    }

    /// The commit nearest the middle, but well away from any that could not be measured, since a
    /// broken build tends to stay broken for a while.
    fn middle(&self) -> Option<usize> {
        let walls: Vec<usize> = [self.good]
            .into_iter()
            .chain(self.skipped.range(self.good..self.bad).copied())
            .chain([self.bad])
            .collect();
        let widest = walls.windows(2).max_by_key(|gap| gap[1] - gap[0])?;
        (widest[1] - widest[0] > 1).then(|| widest[0].midpoint(widest[1]))
    }

    fn culprit(&self) -> Finding {
        match self.bad - self.good {
            1 => Finding::Commit {
                sha: self.commits[self.bad].clone(),
                parent: self.commits[self.good].clone(),
            },
            _ => self.range(self.good, self.bad),
        }
    }

    fn range(&self, good: usize, bad: usize) -> Finding {
        Finding::Range { good: self.commits[good].clone(), bad: self.commits[bad].clone() }
    }
}

/// By verdict, and within one by the size of the change.
fn interest(row: &Row) -> f64 {
    let size = row.change.map_or(1.0, f64::abs);
    let class = match row.verdict {
        Some(Verdict::Regressed) => 4.0,
        Some(Verdict::Improved) => 3.0,
        Some(Verdict::Inconclusive) => 2.0,
        Some(Verdict::Unchanged) => 1.0,
        _ => 0.0,
    };
    class + size / (1.0 + size)
}
