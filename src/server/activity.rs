//! What a job on a rig is doing at this moment. It changes with every round, so it is never stored.

use std::time::Duration;

use jiff::Timestamp;

use crate::clock::between;
use crate::measure::Progress;
use crate::model::Outlook;

#[derive(Clone, Default)]
pub struct Activity {
    /// The latest build, round or profile that began.
    pub step: Option<Progress>,
    /// Of the rounds that are under way, and when it came.
    outlook: Option<(Outlook, Timestamp)>,
    measuring_since: Option<Timestamp>,
}

impl Activity {
    pub fn hear(&mut self, progress: &Progress, now: Timestamp) {
        match progress {
            Progress::Measuring { .. } => {
                self.step = Some(progress.clone());
                self.measuring_since.get_or_insert(now);
            }
            Progress::Outlook(outlook) => self.outlook = Some((outlook.clone(), now)),
            // A bisection builds and measures many times.
            Progress::Building(_) | Progress::Profiling(_) => {
                *self = Activity { step: Some(progress.clone()), ..Activity::default() }
            }
            _ => {}
        }
    }

    /// With its time left counted from `now`. None once a slow round has shown it to be wrong.
    pub fn outlook(&self, now: Timestamp) -> Option<Outlook> {
        let (outlook, told) = self.outlook.clone()?;
        let seconds_left = outlook.seconds_left - between(told, now).as_secs_f64();
        (seconds_left >= 0.0).then_some(Outlook { seconds_left, ..outlook })
    }

    /// How much of the time that its limits allow the measuring has taken, from 0 to 1.
    pub fn share_done(&self, now: Timestamp) -> Option<f64> {
        let spent = between(self.measuring_since?, now).max(Duration::from_millis(1)).as_secs_f64();
        Some(spent / (spent + self.outlook(now)?.seconds_left))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Side;

    #[test]
    fn the_time_left_runs_down_between_rounds_and_starts_anew_with_the_next_build() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let round = Progress::Measuring { group: "micro".into(), round: 1, settled: 0, rows: 2 };
        let mut activity = Activity::default();
        activity.hear(&round, at(100));
        assert_eq!(activity.share_done(at(105)), None);
        activity.hear(&round, at(110));
        activity.hear(
            &Progress::Outlook(Outlook { seconds_left: 30.0, ..Outlook::default() }),
            at(110),
        );
        let shares = [110, 130, 900].map(|second| activity.share_done(at(second)));
        assert_eq!(shares, [Some(0.25), Some(0.75), None]);
        activity.hear(&Progress::Building(Side::Head), at(130));
        assert_eq!((activity.share_done(at(130)), activity.outlook(at(130))), (None, None));
    }
}
