//! How each branch has moved: adding commits to a timeline, finding its steps, and reading it.

mod change_points;
mod query;
mod record;

pub use self::query::{
    commits, note_noise, outcomes, points, series, series_by_id, suspects, timelines,
};
pub use self::record::{CommitInfo, drop_commits, record};
pub use crate::store::timelines::{
    ChangePoint, CommitStatus, Evidence, MeasuredCommit, Noise, Point, Series, Timeline,
};
