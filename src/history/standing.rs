//! What a series says of itself without its points: its recent level, and whether each step stands.

use super::level::Level;
use super::pairs::{LEAP, Track, places};
use super::{Checkpoint, Evidence, Series, Standing};

const RECENT_POINTS: usize = 40;
/// Well within the commits that the next record looks back on.
const CHECKPOINT_POINTS: usize = 200;

/// `track` is not empty. Unless `is_whole`, it is only the end of the series.
pub fn update(series: &mut Series, track: &Track<'_>, level: &Level, is_whole: bool) {
    let (heights, places, last) =
        (&level.heights, places(track.iter().map(|it| it.0)), track.len() - 1);
    let checkpoint =
        track.iter().position(|it| it.0.depth >= series.checkpoint.depth).unwrap_or(last);
    let mut steps = std::mem::take(&mut series.steps);
    for step in &mut steps {
        let direction = if series.is_up(step) { 1.0 } else { -1.0 };
        // A step may be undone to within the threshold, and one from zero only by a return to it.
        let slack = if step.change.is_some() {
            series.threshold.min(step.log_size() / 2.0)
        } else {
            LEAP / 2.0
        };
        let standing = |before: f64, from: usize, slack: f64| {
            let rises = heights[from..].iter().map(|height| direction * (height - before));
            let least = Some(rises.fold(f64::MAX, f64::min)).filter(|least| *least > slack);
            Standing {
                now: (direction * (heights[last] - before)) as f32,
                least: least.unwrap_or(0.0) as f32,
            }
        };
        step.standing =
            match places.get(&step.at).filter(|_| is_whole || places.contains_key(&step.good)) {
                Some(&at) => {
                    let size = match step.evidence {
                        Evidence::Drift => step.log_size(),
                        Evidence::Machine => 0.0,
                        _ => direction * level.steps[at],
                    };
                    // A large one has a larger error, and so has the step that undoes it.
                    let error = 1.5 * track[at].1.margin.map_or(0.0, f64::from);
                    let slack = slack.max(error.min(size / 2.0));
                    (size > 0.0).then(|| standing(heights[at] - direction * size, at, slack))
                }
                None => step.standing.map(|old| {
                    let then = heights[checkpoint] + series.checkpoint.rise;
                    let new = standing(then - direction * f64::from(old.now), checkpoint, slack);
                    Standing { least: new.least.min(old.least), ..new }
                }),
            };
    }
    series.steps = steps;
    let checkpoint = last.saturating_sub(CHECKPOINT_POINTS);
    series.checkpoint =
        Checkpoint { depth: track[checkpoint].0.depth, rise: heights[last] - heights[checkpoint] };

    let (commit, newest) = track[last];
    series.newest = commit.position();
    series.unit = series.unit_of(&newest).to_owned();
    let readings = track.iter().zip(level.readings(track));
    let recent = readings.skip(track.len().saturating_sub(RECENT_POINTS));
    let recent = recent.filter(|((_, point), _)| point.unit == newest.unit);
    series.recent = recent.map(|(_, it)| (it.value as f32).clamp(f32::MIN, f32::MAX)).collect();
}
