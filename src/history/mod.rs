//! How each branch has moved: adding commits to a timeline, finding its steps, and reading it.

mod change_points;
mod query;
mod record;
mod setup;

pub use self::query::{
    commits, note_noise, outcomes, points, series, series_by_id, suspects, timelines,
};
pub use self::record::{CommitInfo, drop_commits, name_setups, record};
pub use self::setup::setups;
pub use crate::store::timelines::{
    ChangePoint, CommitStatus, Evidence, MeasuredCommit, Noise, Point, Series, Timeline,
};
