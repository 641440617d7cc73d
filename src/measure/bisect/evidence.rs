//! Whether comparisons of two commits show the change that a bisection is looking for.

use serde::{Deserialize, Serialize};

use crate::model::{Row, Verdict};

/// What one comparison said of the row being followed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub verdict: Verdict,
    pub change: Option<f64>,
    interval: Option<[f64; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Present,
    Absent,
    Unclear,
}

impl Evidence {
    /// None unless both sides were measured and judged.
    pub fn of(row: &Row) -> Option<Evidence> {
        use Verdict::{Improved, Inconclusive, Regressed, Unchanged};
        let compared =
            |verdict: &Verdict| matches!(verdict, Regressed | Improved | Unchanged | Inconclusive);
        Some(Evidence {
            verdict: row.verdict.filter(compared)?,
            change: row.change,
            interval: row.interval,
        })
    }

    /// Whether `runs`, all of the same two commits, show this change. To blame a commit takes a
    /// verdict, so when `confirming` nothing less will do.
    pub fn shown_by(self, runs: &[Evidence], confirming: bool) -> Presence {
        let Some(latest) = runs.last() else {
            return Presence::Unclear;
        };
        let sizes = self.along(self).zip(self.pooled(runs));
        match (latest.verdict, sizes) {
            // A smaller change of its own, which lies before the one being looked for.
            (_, Some(([least, ..], [.., most]))) if most < least / 2.0 => Presence::Absent,
            (verdict, _) if verdict == self.verdict => Presence::Present,
            (Verdict::Inconclusive, Some(([_, whole, _], [least, found, most]))) => {
                if most < whole && found < whole / 2.0 && least <= 0.0 {
                    Presence::Absent
                } else if least > 0.0 && found >= whole / 2.0 && !confirming {
                    Presence::Present
                } else {
                    Presence::Unclear
                }
            }
            (Verdict::Inconclusive, None) => Presence::Unclear,
            _ => Presence::Absent,
        }
    }

    /// The least, the estimate and the most of `other`, in the direction of this change.
    fn along(self, other: Evidence) -> Option<[f64; 3]> {
        let (found, [low, high]) = (other.change?, other.interval?);
        Some(match self.change? > 0.0 {
            true => [low, found, high],
            false => [-high, -found, -low],
        })
    }

    /// Independent runs narrow an interval by the root of their number.
    fn pooled(self, runs: &[Evidence]) -> Option<[f64; 3]> {
        let runs: Vec<[f64; 3]> = runs.iter().map(|run| self.along(*run)).collect::<Option<_>>()?;
        let count = runs.len() as f64;
        let [least, found, most] =
            [0, 1, 2].map(|part| runs.iter().map(|run| run[part]).sum::<f64>() / count);
        Some([least, found, most].map(|end| found + (end - found) / count.sqrt()))
    }
}
